//! Delivers one job's episodes, in order and beside the job's loop, until each receiver has confirmed or refused them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::episodes::{Episode, Phase};
use super::message::Message;
use super::receivers::Undelivered;
use super::{Episodes, Kind, Settings};
use crate::board::{Labels, Owner};
use crate::engine::Seconds;
use crate::telemetry;

/// Alertmanager keeps alerts in memory only, and expects to hear of each again and again.
const REMIND_EVERY: Seconds = 60.0;
/// Jitter adds up to as much again, so that the jobs of a fleet do not all come back at once.
const LONGEST_BACK_OFF: Duration = Duration::from_mins(1);

/// The way to one receiver. It carries one message at a time.
#[derive(Default)]
struct Line {
    is_busy: bool,
    failures: usize,
    reminded: Seconds,
}

struct Attempt {
    receiver: Kind,
    news: Vec<(Episode, Phase)>,
    /// It has arrived, or has been refused for good.
    is_settled: bool,
}

pub struct Outbox {
    settings: Arc<Settings>,
    owner: Owner,
    pub labels: Labels,
    lines: BTreeMap<Kind, Line>,
    /// Dropping it stops them, so a replica that has lost a job says no more of it.
    attempts: JoinSet<Attempt>,
}

impl Outbox {
    pub fn new(settings: Arc<Settings>, owner: Owner) -> Self {
        Self { settings, owner, labels: Labels::new(), lines: BTreeMap::new(), attempts: JoinSet::new() }
    }

    /// Starts to send what is due, and waits for one attempt to end. It is false at once if there is nothing to send.
    /// Cancelling it loses nothing: the attempts go on, and the next call takes in their outcomes.
    pub async fn deliver(&mut self, episodes: &mut Episodes, now: Seconds) -> bool {
        let receivers = self.settings.receivers.kinds();
        for &receiver in &receivers {
            self.start(receiver, episodes, now);
        }
        let ended = self.attempts.join_next().await;
        if let Some(Ok(Attempt { receiver, news, is_settled })) = &ended {
            let line = self.lines.entry(*receiver).or_default();
            (line.is_busy, line.failures) = (false, if *is_settled { 0 } else { line.failures.saturating_add(1) });
            for (episode, phase) in news.iter().filter(|_| *is_settled) {
                episodes.note_told(episode, *receiver, *phase);
            }
        }
        episodes.forget_told(&receivers);
        ended.is_some()
    }

    fn start(&mut self, receiver: Kind, episodes: &Episodes, now: Seconds) {
        let line = self.lines.entry(receiver).or_default();
        if line.is_busy {
            return;
        }
        let mut news =
            Vec::from_iter(episodes.fired().find_map(|one| one.news_for(receiver).map(|phase| (one.clone(), phase))));
        if news.is_empty()
            && receiver == Kind::Alertmanager
            && (now - line.reminded >= REMIND_EVERY || line.failures > 0)
        {
            line.reminded = now;
            news.extend(episodes.fired().filter(|one| one.ended.is_none()).map(|one| (one.clone(), Phase::Firing)));
        }
        let labels: Vec<_> = self.labels.clone().into_iter().chain(self.settings.labels.clone()).collect();
        let (owner, extra_labels) = (&self.owner, labels.as_slice());
        let bodies: Vec<_> = (news.iter())
            .map(|(episode, phase)| Message { owner, extra_labels, episode, phase: *phase, now }.body(receiver))
            .collect();
        if bodies.is_empty() {
            return;
        }
        line.is_busy = true;
        let delays = ExponentialBuilder::new().with_max_delay(LONGEST_BACK_OFF).without_max_times();
        let mut delays = delays.with_jitter().with_jitter_seed(fastrand::u64(..)).build();
        let back_off = delays.nth(line.failures.min(10)).unwrap_or(LONGEST_BACK_OFF);
        let settings = Arc::clone(&self.settings);
        let attempt = async move {
            let name = receiver.name();
            for body in bodies {
                let outcome = settings.receivers.post(receiver, &body).await;
                telemetry::count_delivery(name, outcome.is_ok());
                if let Err(Undelivered::ForNow(cause)) = outcome {
                    tracing::warn!(receiver = name, cause, "cannot deliver an alert; trying again in {back_off:.0?}");
                    tokio::time::sleep(back_off).await;
                    return Attempt { receiver, news, is_settled: false };
                }
            }
            Attempt { receiver, news, is_settled: true }
        };
        self.attempts.spawn(attempt.in_current_span());
    }
}
