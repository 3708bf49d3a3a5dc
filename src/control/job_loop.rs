//! One step of a job's loop.

use std::time::Duration;

use super::profiler::Profiler;
use super::{Actuator, Failure, JobName, Keeper, Recorder, Report, now};
use crate::engine::{Action, Decision, Finding, Memory, Observation, Policy, Reason, Rescale, Tracker};
use crate::flink::{self, Client, Depth, Job, Watcher};

const RETRY_AFTER: Duration = Duration::from_secs(10);
/// A checkpoint that takes longer is picked up by a later step.
const CHECKPOINT_WAIT: Duration = Duration::from_secs(8);
/// A checkpoint, a rescale, and the checkpoint at which Flink 2.x applies it.
const MOST_ACTIONS: usize = 3;

pub struct JobLoop {
    client: Client,
    wanted: Option<String>,
    watcher: Option<Watcher>,
    tracker: Tracker,
    profiler: Profiler,
    memory: Memory,
    /// Where there is a history.
    pub recorder: Option<Box<Recorder>>,
}

impl JobLoop {
    /// `wanted` is the job's name or id. `memory` is what the keeper holds.
    pub fn new(client: Client, wanted: Option<String>, memory: Memory) -> Self {
        let (tracker, profiler) = Default::default();
        Self { client, wanted, watcher: None, tracker, profiler, memory, recorder: None }
    }

    /// How long to sleep before the next step.
    pub fn pause(&self) -> Duration {
        self.watcher.as_ref().map_or(RETRY_AFTER, Watcher::pause)
    }

    /// Looks at the job once, and acts if that is called for. It may be cancelled at any point: the memory that was
    /// kept is enough to go on from.
    pub async fn step(&mut self, policy: &Policy, keeper: &mut impl Keeper, actuator: &mut impl Actuator) -> Report {
        let mut report = Report::of(Reason::Measuring.because("looking for the job"));
        let informed = self.recorder.as_mut().map(|recorder| recorder.inform(policy));
        let (policy, mut seen) = (informed.as_ref().unwrap_or(policy), None);
        let outcome = async {
            let mut watcher = match self.watcher.take() {
                Some(watcher) => watcher,
                None => Watcher::new(Job::find(&self.client, self.wanted.as_deref()).await?).await?,
            };
            report.job = Some(JobName { id: watcher.job.id.clone(), name: watcher.job.name.clone() });
            let (tracker, memory) = (&mut self.tracker, &mut self.memory);
            Step { watcher: &mut watcher, tracker, memory, policy, keeper, report: &mut report }
                .run(actuator, &mut seen)
                .await?;
            // After any error the job is looked up again, as it may have been replaced.
            self.watcher = Some(watcher);
            Ok::<(), Stop>(())
        };
        if let Err(Stop(why)) = outcome.await {
            report.finding = why;
        }
        report.last_rescale.clone_from(&self.memory.last_rescale);
        self.profile(&mut report).await;
        if let Some(recorder) = &mut self.recorder {
            recorder.record(&mut report, seen.as_ref(), &self.tracker, policy);
        }
        report
    }

    /// Adds the hot functions to a report. Returns whether some are still to come, for a later step or a further call.
    pub async fn profile(&mut self, report: &mut Report) -> bool {
        let Some((assessment, watcher)) = report.assessment.as_mut().zip(self.watcher.as_ref()) else { return false };
        // A restart would cut the sampling short.
        if self.memory.intent.as_ref().is_none_or(|intent| intent.applied.is_some()) {
            self.profiler.sample(&watcher.job, assessment).await;
        }
        report.events.extend(self.profiler.annotate(assessment));
        report.warnings.extend(self.profiler.note(assessment).filter(|note| !report.warnings.contains(note)));
        self.profiler.is_waiting()
    }
}

/// Why a step ended early.
struct Stop(Finding);

impl From<flink::Error> for Stop {
    fn from(error: flink::Error) -> Self {
        Self(error.finding())
    }
}

struct Step<'a, K> {
    watcher: &'a mut Watcher,
    tracker: &'a mut Tracker,
    memory: &'a mut Memory,
    policy: &'a Policy,
    keeper: &'a mut K,
    report: &'a mut Report,
}

impl<K: Keeper> Step<'_, K> {
    /// Leaves what it observed in `seen`, however it ends.
    async fn run(&mut self, actuator: &mut impl Actuator, seen: &mut Option<Observation>) -> Result<(), Stop> {
        let depth = if self.memory.intent.is_some() { Depth::Close } else { Depth::Routine };
        let observation = seen.insert(self.watcher.observe(depth, now).await?);
        if let Ok(sample) = &mut observation.sample {
            let due = self.tracker.read(&observation.submission, sample);
            self.watcher.add_details(sample, due).await?;
            let hosts = self.tracker.hosts_due(sample);
            self.watcher.add_hosts(sample, hosts).await?;
        }
        let mut decision = self.decide(observation);
        let is_pressed = decision.assessment.as_ref().is_some_and(|assessment| !assessment.bottlenecks.is_empty());
        if decision.action.is_some() || (is_pressed && depth == Depth::Routine) {
            // Nothing is done on old facts, or with a vertex's subtasks unseen.
            if let Some(sample) = observation.sample.as_mut().ok().filter(|_| decision.action.is_some()) {
                self.watcher.add_details(sample, (0..sample.graph.len()).collect()).await?;
            }
            self.accept(decision).await?;
            decision = self.decide_afresh(observation).await?;
        }

        let mut sent = None;
        for _ in 0..MOST_ACTIONS {
            let Some(action) = self.accept(decision).await? else { break };
            match &action {
                Action::Checkpoint => {
                    self.tracker.acted(&action, now());
                    let wait = if self.memory.intent.is_some() { Duration::ZERO } else { CHECKPOINT_WAIT };
                    self.watcher.job.checkpoint(wait).await?;
                }
                Action::Rescale(rescale) => {
                    if let Err(why) = actuator.prepare(&self.watcher.job, rescale).await {
                        self.report.finding =
                            why.reason.because(format!("{}. Wanted: {}", why.message, self.report.finding.message));
                        break;
                    }
                    self.tracker.acted(&action, now());
                    self.send(rescale, actuator).await?;
                    sent = Some(self.report.finding.clone());
                }
            }
            decision = self.decide_afresh(observation).await?;
        }
        if let Some(sent) = sent {
            self.report.finding = sent;
        }
        Ok(())
    }

    fn decide(&mut self, observation: &Observation) -> Decision {
        self.tracker.decide(observation, self.policy, self.memory, now())
    }

    async fn decide_afresh(&mut self, observation: &mut Observation) -> Result<Decision, Stop> {
        observation.facts = self.watcher.facts(Depth::Close, now()).await?;
        Ok(self.decide(observation))
    }

    /// Takes in all of a decision but its action.
    async fn accept(&mut self, decision: Decision) -> Result<Option<Action>, Stop> {
        (self.report.assessment, self.report.warnings) = (decision.assessment, decision.warnings);
        self.keep(decision.memory).await?;
        self.report.finding = decision.finding;
        self.report.events.extend(decision.events);
        Ok(decision.action)
    }

    async fn keep(&mut self, memory: Memory) -> Result<(), Stop> {
        if memory != *self.memory {
            let unsaved = |cause| {
                Stop(
                    Reason::MemoryNotSaved
                        .because(format!("nothing is rescaled while memory cannot be stored: {cause}")),
                )
            };
            self.keeper.keep(&memory).await.map_err(unsaved)?;
            *self.memory = memory;
        }
        Ok(())
    }

    /// The intent is stored first, so that a crash at any point neither repeats nor forgets the rescale.
    async fn send(&mut self, rescale: &Rescale, actuator: &mut impl Actuator) -> Result<(), Stop> {
        let before = self.memory.clone();
        self.keep(rescale.memory.clone()).await?;
        match actuator.apply(&self.watcher.job, rescale).await {
            Ok(()) => {
                self.report.events.push(self.report.finding.clone());
                self.keep(rescale.memory_once_taken()).await
            }
            Err(Failure::Uncertain(why)) => {
                self.report.events.push(self.report.finding.clone());
                Err(Stop(why))
            }
            Err(Failure::Refused(why)) => {
                self.report.events.push(why.clone());
                self.keep(before.after_refusal(why.clone(), now())).await?;
                Err(Stop(why))
            }
        }
    }
}
