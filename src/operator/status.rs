//! From what one step found to the resource's status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::status_problems;
use crate::api::{
    ActualCost, BottleneckStatus, FlinkAutoscalerStatus as Status, JobStatus, PlanStatus, PredictedCost, RescaleStatus,
    VertexStatus,
};
use crate::board::is_blip;
use crate::control::now;
use crate::engine::{
    Actual, Assessment, Bottleneck, Finding, LastRescale, Level, Moment, Reason, Report, Seconds, whole, words,
};

pub const READY: &str = "Ready";
pub const BOTTLENECK: &str = "Bottleneck";
pub const RESCALING: &str = "Rescaling";
pub const DEGRADED: &str = "Degraded";
pub const WITHIN_MAX_LAG: &str = "WithinMaxLag";
pub const READY_FOR_AUTO: &str = "ReadyForAuto";
pub const SIZES_IN_SPEC: &str = "SizesInSpec";

const MOST_VERTICES: usize = 50;
const LONGEST_NAME: usize = 200;
/// Room for the overrides of 200 vertices.
const LONGEST_MESSAGE: usize = 8192;

/// A healthy job is often this far behind for a moment.
const NO_LAG: Seconds = 10.0;

/// A step's report, and what the operator adds to it.
pub struct Outcome {
    pub report: Report,
    pub job: Option<JobStatus>,
    pub is_rescaling: bool,
    /// Whether the next deploy would keep the job's sizes. `None` leaves the last word on it standing.
    pub sizes_in_spec: Option<Finding>,
    /// Why the job's resource cannot be redeployed. Whoever is mending that waits for the next word on it.
    pub refusal: Option<Finding>,
}

impl From<Finding> for Outcome {
    /// A step that did not get as far as Flink.
    fn from(finding: Finding) -> Self {
        Self {
            report: Report::of(finding, Moment(now())),
            job: None,
            is_rescaling: false,
            sizes_in_spec: None,
            refusal: None,
        }
    }
}

pub fn condition<'a>(status: &'a Status, kind: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.type_ == kind)
}

/// Without an assessment, the last known bottlenecks stand: not seeing a job is no sign that it is well.
pub fn compose(before: &Status, outcome: &Outcome, generation: Option<i64>) -> Status {
    let Outcome { report: report @ Report { finding, .. }, .. } = outcome;
    let is_other_job = (outcome.job.as_ref().zip(before.job.as_ref()))
        .is_some_and(|(job, known)| (&job.url, &job.name) != (&known.url, &known.name));
    let forget = is_other_job || finding.reason == Reason::TargetSuspended;
    let standing = |kind| condition(before, kind).filter(|_| !forget).cloned();
    let new = |kind: &str, truth: Option<bool>, reason: &dyn ToString, message: &str| {
        let status = truth.map_or("Unknown", |truth| if truth { "True" } else { "False" });
        let since =
            condition(before, kind).filter(|old| old.status == status).map(|old| old.last_transition_time.clone());
        Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_string(),
            message: words::printable(message, LONGEST_MESSAGE),
            observed_generation: generation,
            last_transition_time: since.unwrap_or_else(|| Time(Timestamp::now())),
        }
    };

    let ready = if report.assessment.is_some() || matches!(finding.reason, Reason::Measuring | Reason::Verifying) {
        new(READY, Some(true), &"Watching", "Weir can see the job")
    } else {
        new(READY, Some(false), &finding.reason, &finding.message)
    };
    let unknown = || new(BOTTLENECK, None, &"NotMeasured", "there is no measurement to tell by");
    let bottleneck = match report.assessment.as_ref().map(|assessment| (assessment, assessment.bottlenecks.first())) {
        Some((_, Some(_))) if is_blip(report) => standing(BOTTLENECK).unwrap_or_else(unknown),
        Some((assessment, Some(first))) => {
            let told = |one: &Bottleneck| format!("{} ({}): {}", short(&one.name), one.cause, one.story());
            new(BOTTLENECK, Some(true), &first.cause, &words::some_of(assessment.bottlenecks.iter().map(told), 3, ". "))
        }
        Some((assessment, None)) if !assessment.inconclusive => {
            new(BOTTLENECK, Some(false), &"NoBottleneck", "no vertex holds the job back")
        }
        _ => standing(BOTTLENECK).filter(|old| old.status == "True").unwrap_or_else(unknown),
    };
    let notes = report.warnings.iter().map(|one| format!("Note: {}", one.message));
    let notes = std::iter::once("nothing needs attention".to_owned()).chain(notes);
    let problems = status_problems::problems(if forget { &[] } else { &before.problems }, report);
    let standing_problem = problems.iter().find(|problem| problem.symptom_of.is_none());
    let degraded = match (report.trouble(), standing_problem) {
        (Some(trouble), _) => new(DEGRADED, Some(true), &trouble.reason, &trouble.message),
        (None, Some(old)) => new(DEGRADED, Some(true), &old.kind, &format!("{}. Advice: {}", old.evidence, old.advice)),
        (None, None) => new(DEGRADED, Some(false), &"AsExpected", &words::some_of(notes, 4, ". ")),
    };
    let sizes = match &outcome.sizes_in_spec {
        Some(sizes) => {
            Some(new(SIZES_IN_SPEC, Some(sizes.reason == Reason::SizesInSpec), &sizes.reason, &sizes.message))
        }
        None => standing(SIZES_IN_SPEC).filter(|_| report.assessment.is_none() || outcome.is_rescaling),
    };
    let within_max_lag = match report.assessment.as_ref().zip(report.max_lag) {
        Some((all, _)) => {
            let (truth, why) = against_max_lag(report, all.lag_seconds.is_some());
            Some(new(WITHIN_MAX_LAG, truth, &why.reason, &why.message))
        }
        None => standing(WITHIN_MAX_LAG).filter(|_| report.assessment.is_none()),
    };
    let ready_for_auto = match report.holds_in_auto.as_deref().map(against_auto) {
        Some((truth, reason, message)) => Some(new(READY_FOR_AUTO, Some(truth), &reason, &message)),
        None => standing(READY_FOR_AUTO).filter(|_| report.assessment.is_none()),
    };
    let rescaling = new(RESCALING, Some(outcome.is_rescaling), &finding.reason, &finding.message);

    let (is_held_back, is_same_spec) = (bottleneck.status == "True", before.observed_generation == generation);
    let lag = report.assessment.as_ref().and_then(|all| all.lag_seconds);
    let lag_seconds = lag.map(|lag| rounded_lag(lag, before.lag_seconds));
    let mut status = Status {
        observed_generation: generation,
        state: Some(finding.reason.to_string()),
        conditions: [ready, bottleneck, rescaling, degraded]
            .into_iter()
            .chain(sizes)
            .chain(within_max_lag)
            .chain(ready_for_auto)
            .collect(),
        // A job that cannot be seen just now is still the one that is meant, unless the spec has changed.
        job: outcome.job.clone().or(if is_same_spec && !forget { before.job.clone() } else { None }),
        level: Some(Level::Unknown.to_string()),
        lag_seconds,
        lag: lag_seconds.map(|lag| words::duration(i32::try_from(lag).unwrap_or(i32::MAX).into()).replace(' ', "")),
        bottlenecks: if is_held_back { before.bottlenecks.clone() } else { Vec::new() },
        problems,
        vertices: if forget { Vec::new() } else { before.vertices.clone() },
        plan: plan(report),
        mode: before.mode.clone(),
        limited: before.limited.clone(),
        next_window: before.next_window.clone(),
        last_rescale: report.last_rescale.as_ref().and_then(rescale).or_else(|| before.last_rescale.clone()),
        memory: before.memory.clone(),
        alerts: before.alerts.clone(),
        served_by: before.served_by.clone(),
    };
    match &report.assessment {
        Some(assessment) => describe(assessment, &mut status),
        None => status.vertices.iter_mut().for_each(|vertex| vertex.level = Level::Unknown.to_string()),
    }
    status
}

fn plan(report: &Report) -> Option<PlanStatus> {
    let (plan, hold) = (report.plan.as_ref()?, report.holds_in_auto.iter().flatten().next());
    let caveat = hold.map(|why| format!("It would have to wait ({}). ", why.reason)).unwrap_or_default();
    let message = words::printable(&format!("{}. {caveat}{}", plan.message, plan.invitation), LONGEST_MESSAGE);
    Some(PlanStatus { id: plan.id.clone(), message })
}

fn against_auto(holds: &[Finding]) -> (bool, String, String) {
    match holds.first() {
        Some(first) => (false, first.reason.to_string(), words::some_of(holds.iter().map(Finding::to_string), 8, ". ")),
        None => (true, "AsExpected".into(), "nothing would hold a rescale in Auto mode".into()),
    }
}

fn against_max_lag(report: &Report, is_lag_known: bool) -> (Option<bool>, Finding) {
    let warning = |reason| report.warnings.iter().find(|warning| warning.reason == reason).cloned();
    if let Some(why) = warning(Reason::MaxLagExceeded).or_else(|| warning(Reason::MaxLagAtRisk)) {
        return (Some(false), why);
    }
    match warning(Reason::MaxLagNotUsed) {
        Some(why) => (is_lag_known.then_some(true), why),
        None if is_lag_known => (Some(true), Reason::WithinMaxLag.because("the job is no later than its maxLag")),
        None => (None, Reason::Measuring.because("Weir cannot tell the job's lag just now")),
    }
}

/// Two digits of it, or the stored value while that is close enough.
fn rounded_lag(lag: Seconds, stored: Option<i64>) -> i64 {
    let lag = if lag < NO_LAG { 0 } else { i64::from(whole(lag)) };
    let step = 10_i64.pow(lag.max(10).ilog10() - 1);
    stored.filter(|stored| stored.abs_diff(lag) < stored.unsigned_abs() / 4).unwrap_or(lag / step * step)
}

pub fn short(name: &str) -> String {
    words::printable(name, LONGEST_NAME)
}

fn rescale(last: &LastRescale) -> Option<RescaleStatus> {
    let since_epoch = jiff::SignedDuration::try_from_secs_f64(last.at.0.floor()).ok()?;
    let time = Time(Timestamp::from_duration(since_epoch).ok()?);
    let whole =
        |seconds: Seconds| jiff::SignedDuration::try_from_secs_f64(seconds.round()).unwrap_or_default().as_secs();
    let predicted = last.timed.map(|timed| timed.predicted).map(|predicted| PredictedCost {
        slots: predicted.slots.into(),
        restarts: predicted.restarts.map(i64::from),
        new_task_managers: predicted.new_task_managers.map(|new| new.count.into()),
        freed_task_managers: predicted.freed_task_managers.map(i64::from),
        downtime_seconds: whole(predicted.downtime_seconds),
        catch_up_lower_seconds: predicted.catch_up.and_then(|bounds| bounds.lower_seconds).map(whole),
        catch_up_upper_seconds: predicted.catch_up.and_then(|bounds| bounds.upper_seconds).map(whole),
        estimator: format!("{:?}", predicted.estimator),
    });
    let measured = last.timed.map(|timed| timed.actual).unwrap_or_default();
    let actual = (measured != Actual::default()).then(|| ActualCost {
        restarts: measured.restarts.map(i64::from),
        freed_task_managers: last.freed.map(i64::from),
        downtime_seconds: measured.downtime_seconds.map_or(0, whole),
        catch_up_seconds: measured.catch_up_seconds.map(whole),
    });
    Some(RescaleStatus { time, message: format!("{}: {}", last.reason, last.summary), predicted, actual })
}

/// As a CRD of release 0.1.0 stores it.
pub fn without_counts(rescale: RescaleStatus) -> RescaleStatus {
    let predicted = rescale.predicted.map(|all| PredictedCost {
        restarts: None,
        new_task_managers: None,
        freed_task_managers: None,
        ..all
    });
    let actual = rescale.actual.map(|all| ActualCost { restarts: None, freed_task_managers: None, ..all });
    RescaleStatus { predicted, actual, ..rescale }
}

fn named(bottleneck: &Bottleneck) -> BottleneckStatus {
    BottleneckStatus { name: short(&bottleneck.name), id: bottleneck.id.clone(), cause: bottleneck.cause.to_string() }
}

fn describe(assessment: &Assessment, status: &mut Status) {
    let levels = assessment.vertices.iter().map(|vertex| vertex.level);
    status.level = levels.max().map(|level| level.to_string());
    if !assessment.bottlenecks.is_empty() && condition(status, BOTTLENECK).is_some_and(|one| one.status == "True") {
        status.bottlenecks = assessment.bottlenecks.iter().take(MOST_VERTICES).map(named).collect();
    }

    let each = assessment.worst(MOST_VERTICES).map(|vertex| VertexStatus {
        name: short(&vertex.name),
        id: vertex.id.clone(),
        level: vertex.level.to_string(),
        parallelism: vertex.parallelism.into(),
        recommended_parallelism: vertex.recommended_parallelism.into(),
    });
    status.vertices = each.collect();
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::engine::{Cause, VertexReport};

    fn vertex(number: usize, level: Level) -> VertexReport {
        VertexReport {
            name: format!("vertex {number} {}", "x".repeat(5000)),
            id: number.to_string(),
            level,
            parallelism: 1,
            recommended_parallelism: 1,
            ..VertexReport::default()
        }
    }

    /// The last of `vertices` is the bottleneck.
    pub fn pressed(vertices: usize, level: Level, rate: u32) -> Outcome {
        let vertices: Vec<_> = (0..vertices).map(|number| vertex(number, level)).collect();
        let VertexReport { name, id, .. } = vertices.last().unwrap().clone();
        let evidence = format!("it is busy at {rate} records/s");
        let bottlenecks = vec![Bottleneck { name, id, cause: Cause::Skew, evidence, ..Bottleneck::default() }];
        let assessment = Some(Assessment { bottlenecks, vertices, ..Assessment::default() });
        let mut outcome = Outcome::from(Reason::RecommendOnly.because(format!("{rate} records/s arrive")));
        outcome.report.assessment = assessment;
        outcome
    }

    #[test]
    fn a_bottleneck_stands_while_the_job_cannot_be_measured() {
        let before = compose(&Status::default(), &pressed(3, Level::High, 900), Some(1));
        let blind = compose(&before, &Reason::MetricsUnavailable.because("none").into(), Some(1));
        assert_eq!(
            (condition(&blind, BOTTLENECK), &blind.bottlenecks),
            (condition(&before, BOTTLENECK), &before.bottlenecks)
        );
        assert_eq!(condition(&blind, DEGRADED).unwrap().reason, "MetricsUnavailable");
        assert!(blind.vertices.iter().all(|vertex| vertex.level == "UNKNOWN"));
    }

    #[test]
    fn a_job_that_is_starting_is_neither_degraded_nor_held_back() {
        let status = compose(&Status::default(), &Reason::JobNotReady.because("starting").into(), Some(1));
        let truths: Vec<_> = status.conditions.iter().map(|condition| condition.status.as_str()).collect();
        assert_eq!(truths, ["False", "Unknown", "False", "False"]);
    }

    #[test]
    fn the_status_of_a_huge_job_is_small_and_holds_its_bottleneck() {
        let status = compose(&Status::default(), &pressed(1000, Level::High, 900), Some(1));
        assert_eq!((status.vertices.len(), status.vertices[49].id.as_str()), (50, "999"));
        assert!(serde_json::to_string(&status).unwrap().len() < 20_000);
    }
}
