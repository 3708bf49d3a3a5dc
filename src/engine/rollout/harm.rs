//! Whether a rescale has left the job failing, stopped or without checkpoints.

use crate::engine::{
    A_FEW_SAMPLES, Change, Direction, Estimate, Facts, Intent, LATELY, LONG_MEMORY, Lesson, Measured, Measurement,
    Memory, Moment, Observation, Policy, Purpose, Sample, Seconds, Setback, Shown, Stall, Suspicion, TWO_SAMPLES,
};

/// This many failed checkpoints since a rescale are its fault.
pub const FAILED_CHECKPOINTS: usize = 3;
/// After a rescale that did harm or met an ailing TaskManager, and one whose slots never came.
pub const SETBACK_BACK_OFF: Seconds = 1800.0;

pub fn find_harm(observation: &Observation, intent: &Intent, now: Moment) -> Option<Setback> {
    if intent.purpose == Purpose::Undo {
        return None;
    }
    let (facts, sample) = (&observation.facts, observation.sample.as_ref().ok());
    // A lost TaskManager says nothing about a size, unless fewer subtasks keep running theirs out of memory.
    let counted = intent.failures(facts).filter(|failure| !failure.host_lost || intent.purpose == Purpose::Shrink);
    // A pause, or Weir's absence, can outlast the failures. Undoing it then would restart a healthy job.
    let has_recovered = sample
        .is_some_and(|sample| now - sample.run_started > LONG_MEMORY && !awaits_checkpoint(intent, sample, facts));
    // A job may have only a few restart attempts, so the first failure must do.
    if !has_recovered && let Some(latest) = counted.max_by(|left, right| left.at.0.total_cmp(&right.at.0)) {
        return Some(Setback::Failed(latest.clone()));
    }
    let (checkpoints, sample) = (facts.checkpoints.as_ref()?, sample?);
    let since = intent.applied?.max(sample.run_started);
    let failed = checkpoints.failed_since.iter().filter(|&&began| began >= sample.run_started).count();
    let is_overdue = now - since > checkpoints.interval?.min(checkpoints.timeout) + checkpoints.timeout + LATELY;
    (awaits_checkpoint(intent, sample, facts) && (failed >= FAILED_CHECKPOINTS || (is_overdue && failed > 0)))
        .then_some(Setback::NoCheckpoint)
}

pub fn awaits_checkpoint(intent: &Intent, sample: &Sample, facts: &Facts) -> bool {
    intent.checkpointed && facts.latest_checkpoint().is_none_or(|latest| latest.began < sample.run_started)
}

pub fn suspicion(harm: &Setback, intent: &Intent, memory: &Memory) -> Suspicion {
    let is_of_checkpoints =
        matches!(harm, Setback::NoCheckpoint) || matches!(harm, Setback::Failed(failure) if failure.is_of_checkpoints);
    let has_failed_before = |(id, change): (&String, &Change)| {
        let mut points = memory.vertices.get(id).into_iter().flat_map(|known| &known.curve.0);
        points.any(|point| point.is_failure_of(change.from, change.to))
    };
    if is_of_checkpoints && !intent.changes.iter().any(has_failed_before) { Suspicion::Weak } else { Suspicion::Strong }
}

/// Whether the job fails at its old sizes too, after this undoing.
pub fn is_still_failing(observation: &Observation, undoing: &Intent) -> bool {
    let facts = &observation.facts;
    let failures = || undoing.failures(facts).filter(|failure| !failure.host_lost);
    let has_failed_since = |applied: Moment| {
        let mut failed_checkpoints = facts.checkpoints.iter().flat_map(|all| &all.failed_since);
        failures().any(|failure| failure.at > applied) || failed_checkpoints.any(|&began| began > applied)
    };
    // A job that fails as it starts may never be seen to run. Its first failures may still be at the sizes being undone.
    undoing.applied.is_some_and(has_failed_since) || failures().count() > FAILED_CHECKPOINTS
}

/// To let the rescale that this undoing took back be tried again. The short wait doubles, so that a job which fails at
/// any size is not rescaled to and fro.
pub fn lessons_of_acquittal(undoing: &Intent) -> Vec<Lesson> {
    let cleared =
        |(id, change): (&String, &Change)| Lesson::Of(id.clone(), Shown::Cleared { from: change.to, to: change.from });
    let had_grown = undoing.changes.values().any(|change| change.from > change.to);
    let direction = if had_grown { Direction::Up } else { Direction::Down };
    undoing.changes.iter().map(cleared).chain([Lesson::Shorten(direction, A_FEW_SAMPLES)]).collect()
}

/// To keep clear of the sizes at which the job failed, and to hold such rescales for a while. They are learned as the
/// undoing is sent, so that they stand if its outcome is never seen.
pub fn lessons_of_harm(intent: &Intent) -> Vec<Lesson> {
    let failed =
        |(id, &Change { from, to, .. }): (&String, &Change)| Lesson::Of(id.clone(), Shown::Failed { from, to });
    intent.changes.iter().map(failed).chain([Lesson::BackOff(intent.direction(), SETBACK_BACK_OFF)]).collect()
}

/// Whether nothing but the lack of input keeps it from reading.
fn is_free_to_read(source: &Measured) -> bool {
    !source.level.waits() && !source.is_saturated
}

/// Whether the brokers have lately served neither Weir nor a source. The job then shows nothing of a rescale, and its
/// readers take a while to connect again.
pub fn is_cut_off(job: &Measurement, brokers_silent_at: Option<Moment>) -> bool {
    let is_recent = |at: Option<Moment>| at.is_some_and(|at| job.at - at < LATELY);
    let is_starved = |source: usize| is_recent(job[source].lulls.last) && is_free_to_read(&job[source]);
    is_recent(brokers_silent_at) && job.live_sources().any(is_starved)
}

/// The vertex, of those that flowed before the rescale, that best shows a stop.
pub fn find_stall(job: &Measurement, estimate: &Estimate, intent: &Intent, policy: &Policy) -> Option<Stall> {
    let flowed = intent.flowing.iter().filter_map(|id| job.graph.index_of(id));
    let silent = flowed.filter(|&vertex| job[vertex].rates.is_some() && job[vertex].lulls.silent_for > 0.0);
    let stalls = silent.filter_map(|vertex| {
        let has_input =
            |&source: &usize| estimate[source].lag.input_waits(&job[source], intent.purpose == Purpose::Grow);
        let source = job.graph.sources_of([vertex]).into_iter().find(has_input)?;
        // While the sources read, a window may be waiting for its watermark, which takes longer after a restart.
        let allowed = if vertex == source { TWO_SAMPLES } else { policy.confirmation_time() };
        let silent_for = job[vertex].lulls.silent_for;
        // A source that has the readers that it had, and waits for nothing but its input, is not stopped by the rescale.
        let is_starved = job[source].lulls.silent_for > 0.0
            && is_free_to_read(&job[source])
            && !intent.changes.contains_key(&job.graph.vertex(source).id);
        Some(Stall {
            label: job.label(vertex),
            silent_for,
            is_of_event_time: false,
            has_lasted: !is_starved && silent_for >= allowed + estimate.restart.warm_up(),
        })
    });
    let timely = intent.timely.iter().filter_map(|id| job.graph.index_of(id));
    let is_still = |&source: &usize| !job[source].lulls.has_watermark_risen && job.rates(source).records_in > 0.0;
    let still = timely.filter(is_still).map(|source| {
        // A reader that is behind takes its partitions in turn, and has no watermark until it has read from each.
        let is_behind = estimate[source].lag.is_behind(&job[source]);
        let allowed = if is_behind { LONG_MEMORY } else { policy.confirmation_time() + estimate.restart.warm_up() };
        let silent_for = job[source].lulls.watermark_still_for;
        Stall { label: job.label(source), silent_for, is_of_event_time: true, has_lasted: silent_for >= allowed }
    });
    stalls.chain(still).max_by_key(|stall| stall.has_lasted)
}
