//! Shows what each step found to those who watch from outside: as series, as alerts, and on the live pages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::now;
use crate::alert::{Episodes, Outbox, Settings};
use crate::board::{Labels, Owner, Pin};
use crate::engine::Report;
use crate::telemetry;

/// How long the last resolutions of a deleted resource are tried.
const FAREWELL: Duration = Duration::from_mins(15);

pub struct Monitor {
    episodes: Episodes,
    outbox: Outbox,
    last_step: Option<Instant>,
    pin: Pin,
}

impl Monitor {
    /// `stored` is what [`Self::stored`] last gave, in this process or another.
    pub fn new(settings: &Arc<Settings>, owner: Owner, stored: Option<&str>) -> Self {
        let (episodes, pin) = (Episodes::new(settings.after, stored), Pin::new(owner.clone()));
        Self { episodes, pin, outbox: Outbox::new(Arc::clone(settings), owner), last_step: None }
    }

    pub fn set_labels(&mut self, labels: &Labels) {
        self.outbox.labels.clone_from(labels);
    }

    pub fn observe(&mut self, report: &Report) {
        self.last_step.replace(Instant::now()).inspect(|last| telemetry::note_interval(last.elapsed().as_secs_f64()));
        self.episodes.observe(report, now());
        self.pin.update(report, &self.outbox.labels, self.episodes.open().cloned().collect());
    }

    /// To be stored after each step and each delivery, so that a restart neither repeats nor forgets an alert.
    pub fn stored(&self) -> Option<String> {
        self.episodes.stored()
    }

    /// Sends what is due, and returns when [`Self::stored`] has changed, which may be never. It is meant to be raced
    /// against the pause between two steps.
    pub async fn delivered(&mut self) {
        let before = self.stored();
        loop {
            let is_busy = self.outbox.deliver(&mut self.episodes, now()).await;
            if self.stored() != before {
                return;
            } else if !is_busy {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Resolves the alerts of a job that Weir will not watch again.
    pub async fn close(mut self) {
        self.episodes.end_all(now());
        let deliver_all = async { while self.outbox.deliver(&mut self.episodes, now()).await {} };
        tokio::time::timeout(FAREWELL, deliver_all).await.ok();
    }
}
