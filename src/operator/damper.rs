//! Whether a new status is worth a write.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use tokio::time::Instant;

use super::status::{Outcome, READY, RESCALING, SIZES_IN_SPEC, condition};
use super::status_problems;
use crate::api::FlinkAutoscalerStatus as Status;
use crate::engine::{Class, Finding, Reason};

/// A detail must differ from the stored one for this long, without a break, to be written for its own sake.
const SETTLING: Duration = Duration::from_secs(45);

/// The spec names something in Kubernetes that cannot be used.
const REFERENCES: [Reason; 4] =
    [Reason::AddressNotAllowed, Reason::SecretUnusable, Reason::TargetNotFound, Reason::TargetNotStable];

/// What the messages of a status say beyond their reasons and their numbers: the warnings, the hottest functions and
/// the refusal.
type Gist = (Vec<Reason>, Vec<String>, Option<Finding>);

/// Decides when a status differs enough from the stored one.
#[derive(Default)]
pub struct Damper {
    details_differ_since: Option<Instant>,
    /// Of the status that was last written.
    gist: Option<Gist>,
}

impl Damper {
    pub fn is_due(&mut self, stored: &Status, new: &Status, outcome: &Outcome, now: Instant) -> bool {
        let Outcome { report, refusal, .. } = outcome;
        let frames = report.assessment.iter().flat_map(|all| &all.bottlenecks).filter_map(|one| one.hot_frames.first());
        let gist = (
            report.warnings.iter().map(|one| one.reason).collect(),
            frames.map(|hot| hot.frame.clone()).collect(),
            refusal.clone(),
        );
        let is_refused_anew = stored != new && self.gist.as_ref().is_some_and(|old| old.2 != gist.2);
        let differ =
            details(stored) != details(new) || (stored != new && self.gist.as_ref().is_some_and(|old| *old != gist));
        let since = self.details_differ_since.take().unwrap_or(now);
        let is_due = ((is_refused_anew || differ_in_substance(stored, new)) && !is_resuming(stored, new))
            || (differ && now - since >= SETTLING);
        self.details_differ_since = (differ && !is_due).then_some(since);
        if is_due || (self.gist.is_none() && report.assessment.is_some()) {
            self.gist = Some(gist);
        }
        is_due
    }
}

/// A replica that has just got a job is measuring it, and until it has, what the last one found is the better word.
fn is_resuming(stored: &Status, new: &Status) -> bool {
    new.state == Some(Reason::Measuring.to_string())
        && condition(stored, READY).is_some_and(|ready| ready.status == "True")
        && (stored.observed_generation, &stored.job) == (new.observed_generation, &new.job)
}

fn differ_in_substance(stored: &Status, new: &Status) -> bool {
    let is_quiet = |reason: &str| reason.parse().is_ok_and(|reason: Reason| reason.class() == Class::Quiet);
    let gist =
        |one: &Condition| (one.type_.clone(), one.status.clone(), (!is_quiet(&one.reason)).then(|| one.reason.clone()));
    let is_resized = new.vertices.iter().any(|vertex| {
        stored.vertices.iter().any(|known| known.id == vertex.id && known.parallelism != vertex.parallelism)
    });
    // Whoever is mending a reference waits for the next word on it. What Flink says may vary from poll to poll.
    let obstacle = |status| {
        let is_reference = |ready: &&Condition| REFERENCES.iter().any(|reason| reason.to_string() == ready.reason);
        condition(status, READY).filter(is_reference).map(|ready| &ready.message)
    };
    is_resized
        || stored.alerts != new.alerts
        || (&stored.plan, &stored.mode, &stored.limited) != (&new.plan, &new.mode, &new.limited)
        || stored.problems.iter().map(status_problems::gist).ne(new.problems.iter().map(status_problems::gist))
        || obstacle(stored) != obstacle(new)
        || stored.vertices.len() != new.vertices.len()
        || stored.conditions.iter().map(gist).ne(new.conditions.iter().map(gist))
        || (stored.observed_generation, &stored.job, &stored.bottlenecks, &stored.last_rescale)
            != (new.observed_generation, &new.job, &new.bottlenecks, &new.last_rescale)
}

/// Without the messages whose numbers are only measurements. Those that tell how something is getting on stay.
fn details(status: &Status) -> Status {
    let is = |kind, truth| condition(status, kind).is_some_and(|one| one.status == truth);
    let is_under_way =
        is(RESCALING, "True") || is(READY, "False") || status.state == Some(Reason::CatchingUp.to_string());
    let mut status = Status { problems: Vec::new(), ..status.clone() };
    for condition in &mut status.conditions {
        if condition.type_ != SIZES_IN_SPEC && !(condition.type_ == RESCALING && is_under_way) {
            condition.message.clear();
        }
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Level;
    use crate::operator::status::compose;
    use crate::operator::status::tests::pressed;

    /// How often the status is written, at one outcome every 10 s.
    fn writes(outcomes: impl Iterator<Item = Outcome>) -> usize {
        let (mut stored, mut damper, mut now) = (Status::default(), Damper::default(), Instant::now());
        let written = outcomes.filter(|outcome| {
            now += Duration::from_secs(10);
            let new = compose(&stored, outcome, Some(1));
            damper.is_due(&stored, &new, outcome, now).then(|| stored = new).is_some()
        });
        written.count()
    }

    #[test]
    fn two_hours_of_wobbling_numbers_are_one_write() {
        let level = |step: u32| if step % 4 == 3 { Level::Low } else { Level::High };
        assert_eq!(writes((0..720).map(|step| pressed(3, level(step), 900 + step % 17))), 1);
    }

    #[test]
    fn a_lag_is_written_only_once_it_has_changed_by_enough_to_matter() {
        let lagging = |lag: u32| {
            let mut outcome = pressed(3, Level::High, 900);
            outcome.report.assessment.as_mut().unwrap().lag_seconds = Some(lag.into());
            outcome
        };
        assert_eq!(writes((0..720).map(|step| lagging(step % 9))), 1);
        assert_eq!(writes((0..720).map(|step| lagging(300 + step % 40))), 1);
        assert!((10..25).contains(&writes((0..720).map(|step| lagging(7 * step)))));
        let status = compose(&Status::default(), &lagging(257), Some(1));
        assert_eq!((status.lag_seconds, status.lag.as_deref()), (Some(250), Some("4min")));
    }

    #[test]
    fn a_restart_of_weir_rewrites_nothing() {
        let measuring = || Reason::Measuring.because("waiting").into();
        assert_eq!(
            writes([pressed(3, Level::High, 900), measuring(), measuring(), pressed(3, Level::High, 910)].into_iter()),
            1
        );
    }

    #[test]
    fn a_level_that_stays_changed_is_written() {
        assert_eq!(writes((0..20).map(|step| pressed(3, if step < 5 { Level::Low } else { Level::High }, 900))), 2);
    }

    #[test]
    fn a_window_that_fires_every_minute_is_no_bottleneck() {
        let step = |step: u32| {
            let mut outcome = pressed(3, Level::High, 900);
            outcome.report.finding = Reason::ConfirmingOverload.because("wait");
            if step % 6 != 5 {
                outcome.report.finding = Reason::KeepingUp.because("well");
                outcome.report.assessment.as_mut().unwrap().bottlenecks.clear();
            }
            outcome
        };
        assert_eq!(writes((0..720).map(step)), 1);
    }
}
