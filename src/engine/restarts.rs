//! Records each restart of the job once, with its cause and its downtime.

use itertools::Itertools;

use super::{
    A_FEW_SAMPLES, Finding, KnownRun, LATELY, Memory, Moment, Observation, RestartCause, RestartKind, SAME_MOMENT,
    Seconds, count, restart_loop, whole,
};

/// `startup` is how long this run's tasks took to start, and `last_running` when an earlier run was last seen. Returns the
/// news, its cause, and how many restarts it tells of.
pub fn record(
    memory: &mut Memory,
    observation: &Observation,
    startup: Option<Seconds>,
    last_running: Option<Moment>,
    now: Moment,
) -> Option<(Finding, RestartKind, u32)> {
    let (failures, sample) = (&observation.facts.failures, observation.sample.as_ref().ok());
    let (submitted, failure) = (observation.submission.started, failures.iter().map(|failure| failure.id).max());
    let present =
        sample.map(|sample| KnownRun { submitted, id: sample.run, started: sample.run_started.round(), failure });
    let known = memory.run.or(present)?;
    memory.run = Some(known);
    // Flink's timestamps are of two JobManagers across a deploy, so they are not compared.
    let is_deploy = known.submitted != submitted;
    let new = failures
        .iter()
        .filter(|failure| is_deploy || Some(failure.id) > known.failure)
        .sorted_by_key(|failure| failure.id)
        .collect_vec();
    let run = present.filter(|run| is_deploy || (run.id != known.id && run.started - known.started > SAME_MOMENT));
    if run.is_none() && new.is_empty() {
        return None;
    }
    // A loop's failures are told a minute's worth at a time, and a single one once the job runs again.
    let has_waited = new.first().is_some_and(|first| now - first.at >= LATELY);
    let is_timed = run.is_some_and(|run| startup.is_some() || now - run.started >= A_FEW_SAMPLES);
    if !has_waited && (!is_timed || (!new.is_empty() && restart_loop(failures, true, now).is_some())) {
        return None;
    }
    memory.run = Some(present.unwrap_or(KnownRun { submitted, failure, ..known }));
    let own = memory.last_rescale.as_ref().filter(|last| {
        memory.intent.is_some() || run.is_some_and(|run| (-SAME_MOMENT..LATELY).contains(&(run.started - last.at)))
    });
    let until_running =
        |stopped: Moment| Some(run?.started - stopped + startup.unwrap_or(0.0)).filter(|time| *time >= 0.0);
    // A job can stay down for so long that its failure is told before it runs again.
    let ended_the_run = failures
        .iter()
        .max_by_key(|failure| failure.id)
        .filter(|last| !is_deploy && last.at > known.started + SAME_MOMENT);
    let new = if new.is_empty() { Vec::from_iter(ended_the_run.filter(|_| own.is_none())) } else { new };
    let (downtime, cause) = match (new.last(), own) {
        (Some(last), _) => (until_running(last.at), RestartCause::Failures(new.clone())),
        (None, Some(last)) => {
            let timed = last.timed.and_then(|timed| timed.actual.downtime_seconds);
            (timed.or(startup), RestartCause::Rescale(&last.summary))
        }
        (None, None) if is_deploy => (last_running.and_then(until_running), RestartCause::Deploy),
        (None, None) => (startup, RestartCause::Unasked),
    };
    // Under the default scheduler one region can fail and start again while the others run on.
    let restarted = run.map(|run| run.started).or(sample.and(new.last()).map(|last| last.at));
    let (kind, times) = match &cause {
        RestartCause::Failures(failures) => (RestartKind::Failure, whole(count(failures.len()))),
        RestartCause::Rescale(_) => (RestartKind::Rescale, 1),
        RestartCause::Deploy => (RestartKind::Deploy, 1),
        RestartCause::Unasked => (RestartKind::Other, 1),
    };
    Some((cause.finding(restarted.map(|at| (at, downtime))), kind, times))
}
