//! Turns sightings that come and go into episodes with one beginning and one end. It reads no clock and does no I/O.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Kind;
use crate::engine::{Problem, ProblemKind, Report, Seconds, Severity, Subject, drop_unreadable, words};

/// An episode opens at this weight, which a window that fires every minute never reaches.
const OPENS_AT: Seconds = 30.0;
/// And so the time that a problem must be seen to be gone.
const FULL_WEIGHT: Seconds = 60.0;
/// A longer gap between steps was not watched, and counts for no more.
const LONGEST_STEP: Seconds = 30.0;
/// While a receiver is down, the oldest ended episodes give way.
const MOST_ENDED: usize = 5;
const LONGEST_MESSAGE: usize = 1200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Firing,
    Resolved,
}

/// It is stored once it fires, so a field may be added but never changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Episode {
    #[serde(flatten)]
    pub subject: Subject,
    /// As of the moment that it fired.
    pub message: String,
    pub since: Seconds,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Seconds>,
    /// The last rescale that Weir sent while it lasted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rescale: Option<String>,
    /// What each receiver has confirmed.
    #[serde(default)]
    pub told: BTreeMap<Kind, Phase>,
    #[serde(skip)]
    stage: Stage,
    /// The time that it was seen, less the time that it was seen to be gone.
    #[serde(skip)]
    weight: Seconds,
    /// The time that it has lasted while there was any telling.
    #[serde(skip)]
    lasted: Seconds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    Suspected,
    /// It shows in the metrics.
    Open,
    #[default]
    Fired,
}

pub struct Episodes {
    after: Seconds,
    /// The oldest first.
    all: Vec<Episode>,
    last_step: Option<Seconds>,
}

impl Episodes {
    /// `stored` is what [`Self::stored`] gave. For an alert that cannot be read, the worst outcome is to be told twice.
    pub fn new(after: Seconds, stored: Option<&str>) -> Self {
        let unread =
            |error: &serde_json::Error| tracing::warn!(%error, "cannot read a stored alert; going on without it");
        let read = |mut stored: Value| {
            if let Some(told) = stored.get_mut("told") {
                for receiver in drop_unreadable::<BTreeMap<Kind, Phase>>(told, &json!({})) {
                    tracing::warn!(receiver, "cannot read what a stored alert has told a receiver");
                }
            }
            Some(Episode { weight: FULL_WEIGHT.min(after), ..serde_json::from_value(stored).inspect_err(unread).ok()? })
        };
        let stored: Vec<Value> = serde_json::from_str(stored.unwrap_or("[]")).inspect_err(unread).unwrap_or_default();
        let all = stored.into_iter().filter_map(read).collect();
        Self { after, all, last_step: None }
    }

    /// It changes only when an episode fires, sees a rescale, ends or is told.
    pub fn stored(&self) -> Option<String> {
        let fired: Vec<_> = self.fired().collect();
        (!fired.is_empty()).then(|| json!(fired).to_string())
    }

    pub fn open(&self) -> impl Iterator<Item = &Subject> {
        let open = self.all.iter().filter(|episode| episode.stage != Stage::Suspected && episode.ended.is_none());
        open.map(|episode| &episode.subject)
    }

    pub(super) fn fired(&self) -> impl Iterator<Item = &Episode> {
        self.all.iter().filter(|episode| episode.stage == Stage::Fired)
    }

    pub fn observe(&mut self, report: &Report, now: Seconds) {
        let step = self.last_step.replace(now).map_or(0.0, |last| (now - last).clamp(0.0, LONGEST_STEP));
        let warnings = report.problems().into_iter().filter(|problem| problem.severity == Severity::Warning);
        let told = |one: Problem| {
            let invitation = one.invitation.map(|sentence| format!(". {sentence}")).unwrap_or_default();
            (one.subject, words::printable(&one.message, LONGEST_MESSAGE) + &invitation)
        };
        let mut found: Vec<_> = warnings.map(told).collect();
        // An alert that says why a bottleneck stays makes one on the bottleneck itself needless.
        let is_explained =
            self.open().any(|open| matches!(open.problem, ProblemKind::ScalingCannotHelp | ProblemKind::LimitReached));
        for episode in self.all.iter_mut().filter(|episode| episode.ended.is_none()) {
            if let Some(position) = found.iter().position(|(subject, _)| episode.is_about(subject)) {
                let (subject, message) = found.remove(position);
                episode.weight = (episode.weight + step).min(FULL_WEIGHT.min(self.after));
                episode.lasted += step;
                if episode.stage == Stage::Suspected {
                    episode.subject = subject;
                }
                if episode.stage != Stage::Fired {
                    episode.message = message;
                    episode.advance(self.after, is_explained);
                }
            } else if report.rules_out(episode.subject.problem) {
                episode.weight -= step;
                episode.lasted += step;
                episode.ended = (episode.weight <= 0.0 && step > 0.0).then_some(now.floor());
            }
            if let Some(last) = report.last_rescale.as_ref().filter(|last| last.at.0 >= episode.since) {
                episode.rescale = Some(last.summary.clone());
            }
        }
        self.all.retain(|episode| episode.ended.is_none() || episode.stage == Stage::Fired);
        self.all.extend(found.into_iter().map(|(subject, message)| Episode::begin(subject, message, now)));
    }

    /// For a job that is no longer Weir's to watch.
    pub fn end_all(&mut self, now: Seconds) {
        for episode in &mut self.all {
            episode.ended.get_or_insert(now.floor());
        }
    }

    pub(super) fn note_told(&mut self, sent: &Episode, receiver: Kind, phase: Phase) {
        let is_it = |known: &&mut Episode| known.subject == sent.subject && known.since.total_cmp(&sent.since).is_eq();
        if let Some(episode) = self.all.iter_mut().find(is_it) {
            episode.told.insert(receiver, phase);
        }
    }

    /// Drops the episodes whose end all these receivers know of.
    pub(super) fn forget_told(&mut self, receivers: &[Kind]) {
        let is_told = |episode: &Episode| receivers.iter().all(|kind| episode.told.get(kind) == Some(&Phase::Resolved));
        self.all.retain(|episode| episode.ended.is_none() || !is_told(episode));
        let excess = self.all.iter().filter(|episode| episode.ended.is_some()).count().saturating_sub(MOST_ENDED);
        for _ in 0..excess {
            // One that nobody has heard of leaves nobody waiting for its end.
            let ended = self.all.iter().enumerate().filter(|(_, episode)| episode.ended.is_some());
            if let Some((position, _)) =
                ended.min_by_key(|(_, episode)| episode.told.values().any(|&told| told == Phase::Firing))
            {
                self.all.remove(position);
            }
        }
    }
}

impl Episode {
    fn begin(subject: Subject, message: String, now: Seconds) -> Self {
        let stage = if subject.problem.is_a_deed() { Stage::Fired } else { Stage::Suspected };
        let told = BTreeMap::new();
        Self { subject, message, since: now.floor(), ended: None, rescale: None, told, stage, weight: 0.0, lasted: 0.0 }
    }

    /// A bottleneck at another vertex is another episode. One whose cause wavers is not.
    fn is_about(&self, subject: &Subject) -> bool {
        let Subject { problem, vertex_id, .. } = &self.subject;
        *problem == subject.problem && (*problem != ProblemKind::Bottleneck || *vertex_id == subject.vertex_id)
    }

    fn advance(&mut self, after: Seconds, is_explained: bool) {
        if self.weight >= OPENS_AT.min(after) {
            let is_covered = is_explained && self.subject.problem == ProblemKind::Bottleneck;
            // With a short `after`, one that has only just opened waits a step for its explanation to open too.
            let is_due = self.lasted >= after && self.stage == Stage::Open;
            self.stage = if is_due && !is_covered { Stage::Fired } else { Stage::Open };
        }
    }
}

#[cfg(test)]
mod tests;
