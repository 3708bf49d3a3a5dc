//! One step of a job's loop: observe, decide, act.

use super::{Actuator, Flink, Keeper, RequestError};
use crate::engine::{
    Action, CHECKPOINT_WAIT, Decision, Direction, Environment, Finding, Inputs, Intent, Memory, Moment, Observation,
    Policy, Reads, Reason, Report, Rescale, Sample, Seconds, Sharing, SlotEntry, Tracker, Workings,
};
use crate::flink::Depth;

/// A checkpoint, a rescale, and the checkpoint at which Flink 2.x applies it.
const MOST_ACTIONS: usize = 3;
/// A decision that has waited longer, as in a process that was stopped, is made again.
const DECISION_STANDS: Seconds = 10.0;

/// What came of one step.
pub struct Stepped {
    pub report: Report,
    /// `None` if Flink could not be asked.
    pub seen: Option<Seen>,
}

pub struct Seen {
    pub observation: Observation,
    /// Of the last decision, as is `allows_upkeep`.
    pub workings: Option<Box<Workings>>,
    pub allows_upkeep: bool,
    pub slot_entry: Option<SlotEntry>,
}

pub struct Step<'a, F, K, A> {
    pub flink: &'a mut F,
    pub keeper: &'a mut K,
    pub actuator: &'a mut A,
    pub tracker: &'a mut Tracker,
    pub memory: &'a mut Memory,
    pub policy: &'a Policy,
    pub environment: &'a mut Environment,
    pub report: &'a mut Report,
}

impl<F: Flink, K: Keeper, A: Actuator> Step<'_, F, K, A> {
    /// Leaves what it observed in `seen`, however it ends. The error says why it ended early.
    pub async fn run(&mut self, depth: Depth, is_thorough: bool, seen: &mut Option<Seen>) -> Result<(), Finding> {
        let observation = self.flink.observe(depth).await?;
        let seen = seen.insert(Seen { observation, workings: None, allows_upkeep: false, slot_entry: None });
        if let Ok(sample) = &mut seen.observation.sample {
            let due = self.tracker.read(&seen.observation.submission, sample);
            self.flink.read(sample, if is_thorough { all_subtasks(sample) } else { due }).await?;
            let hosts = self.tracker.hosts_due(sample);
            self.flink.read(sample, hosts).await?;
            self.take_in_details(sample);
            let wanted = self.tracker.examination_due(sample, &seen.observation.facts, self.environment.is_one_look);
            let signs = self.flink.examine(sample, wanted).await;
            self.tracker.read_signs(signs, sample);
        }
        if self.flink.are_brokers_silent() {
            self.environment.brokers_silent_at = Some(self.flink.now());
        }
        let mut memory = self.memory.clone();
        let (observation, now) = (&seen.observation, self.flink.now());
        let inputs = Inputs { observation, policy: self.policy, environment: self.environment, now };
        let news = self.tracker.learn(inputs, &mut memory);
        let mut decision = self.tracker.decide(inputs, &memory);
        decision.report.events.splice(0..0, news);
        let is_pressed =
            decision.report.assessment.as_ref().is_some_and(|assessment| !assessment.bottlenecks.is_empty());
        let is_contended = self.environment.sharing.as_ref().is_some_and(Sharing::is_contended);
        if decision.action.is_some() || ((is_pressed || is_contended) && depth == Depth::Routine) {
            // Nothing is done on old facts, or before each vertex's subtasks have been asked for.
            if let (Ok(sample), Some(_)) = (&mut seen.observation.sample, &decision.action) {
                self.flink.read(sample, all_subtasks(sample)).await?;
                self.take_in_details(sample);
            }
            self.accept(decision, seen).await?;
            decision = self.decide_afresh(&mut seen.observation).await?;
        }

        let mut sent = None;
        for _ in 0..MOST_ACTIONS {
            let decided = self.flink.now();
            let Some(action) = self.accept(decision, seen).await? else { break };
            if let Action::CheckpointFirst(rescale) | Action::Rescale(rescale) = &action
                && let Err(why) = self.actuator.prepare(rescale, seen.slot_entry.as_ref()).await
            {
                self.report.finding = why.instead_of(&rescale.finding);
                break;
            }
            self.tracker.acted(&action, self.flink.now());
            match &action {
                Action::Checkpoint => self.checkpoint(0.0, None).await?,
                Action::CheckpointFirst(rescale) => self.checkpoint(CHECKPOINT_WAIT, Some(rescale)).await?,
                Action::Rescale(rescale) => {
                    // What was booked must stand, also if the step ends before it can decide again.
                    seen.slot_entry = None;
                    self.send(rescale, decided).await?;
                    sent = Some(self.report.finding.clone());
                }
            }
            decision = self.decide_afresh(&mut seen.observation).await?;
        }
        if let Some(sent) = sent {
            self.report.finding = sent;
        }
        Ok(())
    }

    fn take_in_details(&mut self, sample: &Sample) {
        self.tracker.read_details(sample);
        self.environment.missing_details = self.flink.missing_details();
    }

    /// `before` is the rescale that it is taken for, if that has yet to be sent.
    async fn checkpoint(&mut self, wait: Seconds, before: Option<&Rescale>) -> Result<(), Finding> {
        match (self.flink.checkpoint(wait).await, before) {
            (Ok(()), _) => Ok(()),
            (Err(RequestError::Refused(why)), Some(rescale)) => self.refused(rescale, self.memory.clone(), why).await,
            (Err(RequestError::Refused(why) | RequestError::Uncertain(why)), _) => Err(why),
        }
    }

    /// `before` is the memory from before the rescale.
    async fn refused(&mut self, rescale: &Rescale, before: Memory, why: Finding) -> Result<(), Finding> {
        self.report.events.push(why.clone());
        let direction = rescale.memory.intent.as_ref().map_or(Direction::Back, Intent::direction);
        self.keep(before.after_refusal(direction, &why, self.flink.now())).await?;
        Err(why)
    }

    async fn decide_afresh(&mut self, observation: &mut Observation) -> Result<Decision, Finding> {
        observation.facts = self.flink.facts().await?;
        self.actuator.survey(self.environment).await;
        let inputs = Inputs { observation, policy: self.policy, environment: self.environment, now: self.flink.now() };
        Ok(self.tracker.decide(inputs, self.memory))
    }

    /// Takes in all of a decision but its action.
    async fn accept(&mut self, decision: Decision, seen: &mut Seen) -> Result<Option<Action>, Finding> {
        let Report { finding, events, .. } = decision.report;
        // What Weir does and what has happened are told only once the memory of them is stored.
        let (told, happened) = (self.report.finding.clone(), std::mem::take(&mut self.report.events));
        *self.report = Report { at: self.report.at, finding: told, events: happened, ..decision.report };
        (seen.workings, seen.slot_entry) = (decision.workings, decision.slot_entry);
        self.keep(decision.memory).await?;
        seen.allows_upkeep = decision.allows_upkeep;
        self.report.finding = finding;
        self.report.events.extend(events);
        Ok(decision.action)
    }

    /// Holds it once the keeper has stored it.
    async fn keep(&mut self, memory: Memory) -> Result<(), Finding> {
        if memory != *self.memory {
            let unsaved = |cause| {
                format!("Weir cannot save what it knows of the job, and rescales nothing until it can: {cause}")
            };
            self.keeper.keep(&memory).await.map_err(|cause| Reason::MemoryNotSaved.because(unsaved(cause)))?;
            *self.memory = memory;
        }
        Ok(())
    }

    /// What to say of a job that is gone, if it has ended as FAILED in the middle of a rescale.
    pub async fn end_of_rescale(&mut self) -> Option<Finding> {
        let submission = self.memory.intent.as_ref().and(self.memory.submission.as_ref())?;
        let failures = self.flink.fatal_failures(&submission.id).await?;
        let mut memory = self.memory.clone();
        let why = memory.note_end(failures.first(), self.flink.now())?;
        if memory != *self.memory && self.keep(memory).await.is_ok() {
            self.report.events.push(why.clone());
        }
        Some(why)
    }

    /// The intent is stored first, so that a crash at any point neither repeats nor forgets the rescale.
    async fn send(&mut self, rescale: &Rescale, decided: Moment) -> Result<(), Finding> {
        let before = self.memory.clone();
        self.keep(rescale.memory.clone()).await?;
        let overtaken = match self.actuator.reread().await {
            Err(why) => Some(why),
            Ok(latest) if !latest.has_same_controls(self.policy) => {
                let reason = if latest.paused { Reason::Paused } else { Reason::Measuring };
                Some(reason.because("the job's settings changed just before the request, so nothing was changed"))
            }
            Ok(_) => (self.flink.now() - decided > DECISION_STANDS).then(|| {
                Reason::Measuring.because("Weir was held up just before the request, and looks at the job again")
            }),
        };
        if let Some(why) = overtaken {
            // An intent that cannot be taken back is one that never reached Flink, which the next step sees.
            self.keep(before).await.ok();
            return Err(why);
        }
        match self.actuator.apply(self.flink, rescale).await {
            Ok(()) => {
                self.report.events.push(self.report.finding.clone());
                self.keep(rescale.memory_once_taken()).await
            }
            Err(RequestError::Uncertain(why)) => {
                self.report.events.push(self.report.finding.clone());
                Err(why)
            }
            Err(RequestError::Refused(why)) => self.refused(rescale, before, why).await,
        }
    }
}

fn all_subtasks(sample: &Sample) -> Reads {
    Reads::Subtasks((0..sample.graph.len()).collect())
}
