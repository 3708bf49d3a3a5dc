//! One job's loop: it finds the job, takes a step, and rests until the next.

use super::profiler::Profiler;
use super::step::{Seen, Step, Stepped};
use super::{Actuator, Flink, Keeper, Recorder};
use crate::engine::{
    Environment, Inputs, Memory, Moment, News, Observation, Policy, Reason, Report, Seconds, TWO_SAMPLES, Tracker,
};
use crate::flink::Depth;
use crate::past::Layout;

const RETRY_AFTER: Seconds = 10.0;
/// Also the time until the next try while a rescale is on trial, as Flink may refuse questions between two runs.
const LEAST_REST: Seconds = 1.0;
/// A sample would fill Flink's cache of exceptions just as the new run starts, and hide its first failures.
const REST_AFTER_REQUEST: Seconds = 3.0;
/// A job that has been stopped, and has not failed, is missed only after this long.
const DEPLOY_TAKES: Seconds = 120.0;

#[derive(Default)]
pub struct JobLoop {
    pub tracker: Tracker,
    profiler: Profiler,
    pub memory: Memory,
    /// `None` once a rest has ended, until a step says when the next is due.
    next_step: Option<Moment>,
    has_just_changed: bool,
    last_seen: Option<Moment>,
    /// The actuator and the recorder keep it up to date.
    pub environment: Environment,
    /// Each step reads every subtask and fresh facts, and samples no threads, as a command that measures must.
    pub is_thorough: bool,
    /// Where there is a history.
    pub recorder: Option<Box<Recorder>>,
    /// Whether what an exception says may leave the job's namespace: in alerts, the history, the pages and the log.
    pub shares_exceptions: bool,
}

impl JobLoop {
    /// `memory` is what the keeper holds.
    pub fn new(memory: Memory) -> Self {
        Self { memory, ..Self::default() }
    }

    /// Returns when the next step is due, which is at once if the job fails or gets slots while a rescale is on trial.
    /// It may be cancelled and called again.
    pub async fn rest(&mut self, flink: &mut impl Flink) {
        let due = *self.next_step.get_or_insert_with(|| flink.now() + RETRY_AFTER / 2.0);
        if self.memory.is_on_trial() && !self.has_just_changed {
            let slots = self.memory.awaited_slots().map(|awaited| awaited.present);
            // Boxed, or every resting job of a fleet would hold the room for its requests.
            self.has_just_changed = Box::pin(flink.changes_before(due, slots)).await;
        } else {
            flink.sleep_until(due).await;
        }
        self.next_step = None;
    }

    /// Looks at the job once, and acts if that is called for. It may be cancelled at any point: the memory that was
    /// kept is enough to go on from.
    pub async fn step(
        &mut self,
        flink: &mut impl Flink,
        policy: &Policy,
        keeper: &mut impl Keeper,
        actuator: &mut impl Actuator,
    ) -> Stepped {
        if let Some(step) = flink.follow_wall_clock() {
            tracing::warn!("the clock has stepped by {step:.0} s; measuring the job anew");
            (self.tracker, self.profiler) = Default::default();
            self.memory.shift(step);
            // If this fails, the next change stores it.
            keeper.keep(&self.memory).await.ok();
        }
        let mut report = Report::of(Reason::Measuring.because("looking for the job"), flink.now());
        if let Some(recorder) = &mut self.recorder {
            self.environment.priors = recorder.priors(policy);
        }
        actuator.survey(&mut self.environment).await;
        let (was_on_trial, submission) = (self.memory.is_on_trial(), self.memory.submission.clone());
        // A glance takes a change to be new. After time away, only a sample shows whether Flink has acted on it already.
        let was_watching = self.last_seen.is_some_and(|at| flink.now() - at < TWO_SAMPLES);
        let depth = if std::mem::take(&mut self.has_just_changed) && was_watching {
            Depth::Glance
        } else if self.is_thorough || self.memory.intent.is_some() {
            Depth::Close
        } else {
            Depth::Routine
        };
        let (Self { tracker, memory, environment, is_thorough, .. }, mut seen) = (&mut *self, None);
        let mut step = Step { flink, keeper, actuator, tracker, memory, policy, environment, report: &mut report };
        let outcome = Box::pin(step.run(depth, *is_thorough, &mut seen)).await;
        step.report.job = step.flink.job();
        if let Err(why) = outcome {
            step.flink.forget_job();
            let end = if why.reason == Reason::JobNotFound { step.end_of_rescale().await } else { None };
            let is_recent = self.last_seen.is_some_and(|at| flink.now() - at < DEPLOY_TAKES);
            let stopped =
                submission.as_ref().filter(|_| why.reason == Reason::JobNotFound && end.is_none() && is_recent);
            let has_been_stopped = match stopped {
                Some(last) => flink.fatal_failures(&last.id).await.is_none(),
                None => false,
            };
            report.finding = end.unwrap_or(if has_been_stopped { News::Stopped.finding() } else { why });
        } else {
            self.last_seen = Some(flink.now());
        }
        if let Some(Seen { slot_entry: Some(entry), .. }) = &seen {
            actuator.claim_slots(entry).await;
        }
        if let Some(Seen { workings: Some(workings), .. }) = &seen {
            self.tracker.keep(workings);
        }
        let retry_after = if self.memory.is_on_trial() { LEAST_REST } else { RETRY_AFTER };
        let least = if self.memory.is_on_trial() && !was_on_trial { REST_AFTER_REQUEST } else { LEAST_REST };
        let next_sample = flink.next_sample().unwrap_or(flink.now() + retry_after).max(flink.now() + least);
        // Slots reach the job a moment after they reach the cluster, and Flink 2.x then needs a checkpoint.
        let slots_have_come =
            depth == Depth::Glance && self.memory.intent.as_ref().is_some_and(|of| of.awaited.is_some());
        self.next_step = Some(if slots_have_come { flink.now() + REST_AFTER_REQUEST } else { next_sample });

        report.new_restarts = self.tracker.new_restarts.take();
        report.warnings.extend(flink.warnings());
        report.last_rescale.clone_from(&self.memory.last_rescale);
        if self.memory.submission != submission {
            self.profiler = Profiler::default();
        }
        if !self.is_thorough {
            self.profile(flink, &mut report).await;
        }
        if self.shares_exceptions {
            report = report.disclosed();
        }
        if let Some(recorder) = &mut self.recorder {
            let inputs = |observation| Inputs { observation, policy, environment: &self.environment, now: flink.now() };
            let layout = || Layout::of(inputs(&seen.as_ref()?.observation), &self.tracker, &self.memory);
            recorder.record(&mut report, seen.as_ref(), layout);
        }
        Stepped { report, seen }
    }

    /// `None` while the job does not run.
    pub fn layout(&self, observation: &Observation, policy: &Policy, now: Moment) -> Option<Layout> {
        Layout::of(Inputs { observation, policy, environment: &self.environment, now }, &self.tracker, &self.memory)
    }

    /// Adds the hot functions to a report. Returns whether some are still to come, for a later step or a further call.
    pub async fn profile(&mut self, flink: &mut impl Flink, report: &mut Report) -> bool {
        let Some(assessment) = report.assessment.as_mut().filter(|_| flink.job().is_some()) else { return false };
        // A restart would cut the sampling short.
        if self.memory.intent.as_ref().is_none_or(|intent| intent.applied.is_some()) {
            self.profiler.sample(flink, assessment).await;
        }
        report.events.extend(self.profiler.annotate(assessment));
        report.warnings.extend(self.profiler.note(assessment).filter(|note| !report.warnings.contains(note)));
        self.profiler.is_waiting()
    }
}
