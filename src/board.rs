//! What the live pages and the metrics show: each job's latest step, and its recent past.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::api::FlinkAutoscalerStatus;
use crate::engine::{LONG_MEMORY, Reason, Report, RestartKind, Seconds, Subject};
use crate::trace::Trace;

/// Half an hour, at Flink's default pace.
const MOST_POINTS: usize = 180;
pub const MOST_EVENTS: usize = 10;
const BLIP: Seconds = 30.0;

pub const OUTCOMES: [(Reason, &str); 5] = [
    (Reason::RescaleVerified, "Verified"),
    (Reason::RollingBack, "RolledBack"),
    (Reason::Withdrawing, "Withdrawn"),
    (Reason::RescaleAbandoned, "Abandoned"),
    (Reason::RescaleRejected, "Rejected"),
];

/// Whose alerts and series these are. Outside Kubernetes the namespace may be empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub namespace: String,
    pub autoscaler: String,
}

/// The resource's own, for its alerts and series. Each name comes once.
pub type Labels = BTreeMap<String, String>;

impl Owner {
    pub fn title(&self) -> String {
        if self.namespace.is_empty() {
            self.autoscaler.clone()
        } else {
            format!("{}/{}", self.namespace, self.autoscaler)
        }
    }
}

#[derive(Clone, Debug)]
pub struct Card {
    pub owner: Owner,
    pub labels: Labels,
    pub report: Arc<Report>,
    /// The latest report in which the job was measured.
    pub measured: Option<Arc<Report>>,
    /// Whether it has a bottleneck. The last word stands through a blip, and while the job cannot be measured.
    pub is_held_back: Option<bool>,
    pub recent: Trace,
    /// The problems that have lasted.
    pub open: Vec<Subject>,
    pub counts: Counts,
}

/// Since this process has watched the job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// How many have ended in each of the [`OUTCOMES`].
    pub rescales: [u64; OUTCOMES.len()],
    /// For each [`RestartKind`].
    pub restarts: [u64; RestartKind::ALL.len()],
    /// The time for which its slots are known, and those slots summed over that time.
    pub watched: Seconds,
    pub slot_seconds: f64,
}

impl Counts {
    /// `before` is the last report in which the job was measured. It holds its slots through a restart.
    fn add(&mut self, report: &Report, before: Option<&Report>) {
        for event in &report.events {
            if let Some(outcome) = OUTCOMES.iter().position(|&(reason, _)| reason == event.reason) {
                self.rescales[outcome] += 1;
            }
        }
        if let Some((kind, times)) = report.new_restarts {
            self.restarts[kind as usize] += u64::from(times);
        }
        if let Some((before, job)) = before.zip(report.assessment.as_ref())
            && (0.0..LONG_MEMORY).contains(&(report.at - before.at))
        {
            self.watched += report.at - before.at;
            self.slot_seconds += (report.at - before.at) * f64::from(job.slots);
        }
    }
}

/// The statuses of all FlinkAutoscalers, whichever replica watches them.
pub trait Roster: Send + Sync {
    fn visit(&self, visitor: &mut dyn FnMut(Owner, &FlinkAutoscalerStatus));
}

/// Pressure that passes at once, as when a window fires, or that `maxLag` allows for, is not shown as a bottleneck.
pub fn is_blip(report: &Report) -> bool {
    let is_brief = report.assessment.as_ref().is_some_and(|job| job.pressed_for < BLIP);
    report.finding.reason == Reason::WithinMaxLag || (report.finding.reason == Reason::ConfirmingOverload && is_brief)
}

static CARDS: Mutex<BTreeMap<Owner, Arc<Card>>> = Mutex::new(BTreeMap::new());

pub fn card(owner: &Owner) -> Option<Arc<Card>> {
    CARDS.lock().get(owner).cloned()
}

/// A copy, so that no job waits for whoever reads them.
pub fn cards() -> Vec<Arc<Card>> {
    CARDS.lock().values().cloned().collect()
}

/// One job's place on the board, which it leaves when this is dropped.
pub struct Pin {
    owner: Owner,
    last: Option<Arc<Card>>,
}

impl Pin {
    pub fn new(owner: Owner) -> Self {
        Self { owner, last: None }
    }

    pub fn update(&mut self, report: &Report, labels: &Labels, open: Vec<Subject>) {
        let at = report.at.0;
        let mut counts = self.last.as_ref().map(|last| last.counts).unwrap_or_default();
        counts.add(report, self.last.as_ref().and_then(|last| last.measured.as_deref()));
        let is_held_back = match report.assessment.as_ref().filter(|_| !is_blip(report)) {
            Some(job) => (!job.bottlenecks.is_empty() || !job.inconclusive).then_some(!job.bottlenecks.is_empty()),
            None => self.last.as_ref().and_then(|last| last.is_held_back),
        };
        let report = Arc::new(report.clone());
        let measured = report.assessment.is_some().then(|| Arc::clone(&report));
        let measured = measured.or_else(|| self.last.as_ref()?.measured.clone());
        let (owner, labels) = (self.owner.clone(), labels.clone());

        // The recent past moves on from card to card. A copy at each step would leave a fleet's heap full of holes.
        let mut cards = CARDS.lock();
        cards.remove(&self.owner);
        let mut recent = self.last.take().map(|last| Arc::unwrap_or_clone(last).recent).unwrap_or_default();
        if let Some(job) = &report.assessment {
            let point = recent.next_point(at, job);
            push(&mut recent.points, point, MOST_POINTS);
        }
        for event in &report.events {
            push(&mut recent.events, (at, event.into()), MOST_EVENTS);
        }
        let card = Arc::new(Card { owner, labels, report, measured, is_held_back, recent, open, counts });
        cards.insert(self.owner.clone(), Arc::clone(&card));
        self.last = Some(card);
    }
}

fn push<T>(items: &mut VecDeque<T>, item: T, most: usize) {
    if items.len() == most {
        items.pop_front();
    }
    items.reserve_exact(most - items.len());
    items.push_back(item);
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut cards = CARDS.lock();
        // A resource of the same name may have taken the place already.
        if cards.get(&self.owner).zip(self.last.as_ref()).is_some_and(|(shown, own)| Arc::ptr_eq(shown, own)) {
            cards.remove(&self.owner);
        }
    }
}
