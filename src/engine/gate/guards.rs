//! What can forbid a change to the job, however much it needs one. Every change, by any command, passes [`Gate::judge`].

use crate::engine::{
    BackOff, CHECKPOINT_WAIT, Checkpoints, DAY, Direction, Environment, Finding, Guard, Hold, Loss, Memory, Mode,
    Moment, Motive, Observation, Policy, Requests, SAME_MOMENT, SAMPLE_EVERY, STABLE_FOR, Safety, Sample, Seconds,
    Trouble, Verdict, count, guards_of,
};

/// A checkpoint that completed this recently is as good as a new one.
const FRESH: Seconds = 1.0;
/// Rather than do more than this much work again, a restart waits for a checkpoint for as long as that takes.
const LONGEST_REPLAY: Seconds = 60.0;
/// A job that is falling behind may pass its daily cap, up to this multiple of it.
const URGENT_MULTIPLE: u32 = 2;
/// Flink does not say how many of its restart attempts a job has used, so it takes this many to leave time for an undoing.
const ENOUGH_ATTEMPTS: u32 = 20;
/// After this many reversals of its rescales within a day, Weir leaves the job to whoever makes them.
const MOST_REVERSALS: usize = 2;

pub struct Gate<'a> {
    pub observation: &'a Observation,
    /// `None` while the job cannot be measured.
    pub safety: Option<&'a Safety>,
    pub policy: &'a Policy,
    pub environment: &'a Environment,
    pub memory: &'a Memory,
    /// Each with the words for it.
    pub troubles: &'a [(&'a Trouble, Finding)],
    pub requests: Requests,
    /// The mode is Auto only for the one plan that the owner has approved.
    pub is_approved: bool,
    pub now: Moment,
}

impl Gate<'_> {
    pub fn judge(&self, motive: Motive, direction: Direction) -> Verdict {
        let guards = guards_of(motive);
        match guards.iter().find_map(|&guard| self.check(guard, motive, direction)) {
            Some(hold) => Verdict::Hold(hold),
            None if guards.contains(&Guard::Checkpoint) => self.restore_point(motive),
            None => Verdict::Go,
        }
    }

    /// Whether such a change would pass, at the latest once the job has a fresh checkpoint.
    pub fn allows(&self, motive: Motive, direction: Direction) -> bool {
        guards_of(motive).iter().all(|&guard| self.check(guard, motive, direction).is_none())
    }

    /// All that would hold a scale-up now, if the mode were Auto. Short waits, as for a checkpoint, are left out.
    pub fn holds_in_auto(&self) -> Vec<Hold> {
        let gate = Gate { policy: &Policy { mode: Mode::Auto, ..self.policy.clone() }, ..*self };
        let others =
            guards_of(Motive::Planned).iter().filter(|guard| !matches!(guard, Guard::Savepoint | Guard::Obstacles));
        let others = others.filter_map(|&guard| gate.check(guard, Motive::Planned, Direction::Up));
        others.chain(gate.obstacles()).chain(gate.failing_checkpoints()).collect()
    }

    fn check(&self, guard: Guard, motive: Motive, direction: Direction) -> Option<Hold> {
        let Self { observation: Observation { facts, .. }, policy, environment, memory, now, .. } = *self;
        let back_off = || memory.back_off(direction, now).cloned();
        match guard {
            Guard::Rules => self.wrong_rules(),
            Guard::Owner if policy.mode == Mode::Recommend => Some(Hold::RecommendOnly),
            Guard::Owner if policy.unknown_annotation.is_some() => {
                policy.unknown_annotation.clone().map(Hold::UnknownAnnotation)
            }
            Guard::Owner => policy.paused.then_some(Hold::Paused),
            Guard::Rival => environment.rival.clone().map(Hold::Told),
            Guard::Freeze => policy.frozen_until.map(|until| Hold::Frozen { until }),
            // It may be the first step of an upgrade. Flink's checkpoint timeout bounds the wait.
            Guard::Savepoint => facts.checkpoints.as_ref()?.is_taking_savepoint.then_some(Hold::Savepoint),
            Guard::Obstacles => self.obstacles().next(),
            Guard::Problems => self
                .troubles
                .iter()
                .find(|(trouble, _)| trouble.forbids(direction))
                .map(|(_, why)| Hold::Told(why.clone())),
            Guard::Details => {
                environment.missing_details.clone().filter(|_| direction == Direction::Down).map(Hold::Told)
            }
            Guard::BackOff => back_off().map(|BackOff { why, until, .. }| Hold::BackingOff { why, until }),
            Guard::Refusal if !memory.is_on_trial() => None,
            Guard::Refusal => back_off().map(|BackOff { why, until, .. }| Hold::Refused { why, until }),
            Guard::DailyCap => {
                let (done, cap) = (self.in_the_last_day(&memory.rescales), policy.max_rescales_per_day);
                let allowed = if motive == Motive::Urgent { cap.saturating_mul(URGENT_MULTIPLE) } else { cap };
                (count(done) >= f64::from(allowed)).then_some(Hold::DailyCap { done, cap })
            }
            Guard::Reach if environment.out_of_reach.is_some() => environment.out_of_reach.clone().map(Hold::NotNow),
            Guard::Reach if facts.requirements.is_ok() || motive == Motive::Upkeep => None,
            Guard::Reach if environment.redeploys => environment.redeploy_refused.clone().map(Hold::NotNow),
            Guard::Reach => facts.requirements.clone().err().map(Hold::Told),
            Guard::Stability => environment.unstable.clone().map(Hold::NotNow),
            // It may ask for one, so it comes after all that could make that needless.
            Guard::Checkpoint => None,
        }
    }

    fn in_the_last_day(&self, moments: &[Moment]) -> usize {
        moments.iter().filter(|&&at| self.now - at < DAY).count()
    }

    pub fn wrong_rules(&self) -> Option<Hold> {
        if let Some(mistake) = &self.policy.mistake {
            return Some(Hold::Mistake(mistake.clone()));
        }
        let graph = &self.safety.and(self.observation.sample.as_ref().ok())?.graph;
        let selectors = self.policy.rules.iter().map(|rule| &rule.selector);
        let unmatched: Vec<_> = selectors.filter(|selector| selector.matches_none(graph)).cloned().collect();
        (!unmatched.is_empty()).then(|| Hold::UnmatchedRules(unmatched, graph.clone()))
    }

    /// What about a running job rules a rescale out. Owners hear of it before they need one.
    pub fn obstacles(&self) -> impl Iterator<Item = Hold> {
        let mut found = Vec::new();
        if let Ok(sample) = &self.observation.sample {
            if !self.environment.redeploys {
                found.extend(self.observation.facts.requirements.clone().err().map(Hold::Told));
            }
            if !self.policy.allow_state_loss {
                found.extend(self.loss(sample));
            }
            let reversals = self.in_the_last_day(&self.memory.reversals);
            found.extend((reversals >= MOST_REVERSALS).then_some(Hold::Contested { reversals }));
            found
                .extend(self.memory.load_jumps.filter(|&jumps| jumps > 1).map(|rescales| Hold::LoadJumps { rescales }));
        }
        found.into_iter()
    }

    /// What a restart would lose, or could.
    fn loss(&self, sample: &Sample) -> Option<Hold> {
        let Some(checkpoints) = self.checkpoints() else { return Some(Hold::CheckpointingOff) };
        match (self.safety.and_then(|safety| safety.loss), self.observation.facts.restart_attempts) {
            (Some((source, loss)), _) if loss != Loss::NotKnownYet => {
                Some(Hold::SourceNotReplayable(sample.graph.vertex(source).clone(), loss))
            }
            (_, Some(attempts)) if attempts < ENOUGH_ATTEMPTS && !checkpoints.are_retained => {
                Some(Hold::CheckpointsNotRetained { attempts })
            }
            _ => None,
        }
    }

    /// `None` when checkpointing is off.
    fn checkpoints(&self) -> Option<&Checkpoints> {
        self.observation.facts.checkpoints.as_ref().filter(|all| all.interval.is_some())
    }

    pub fn failing_checkpoints(&self) -> Option<Hold> {
        let checkpoints = self.observation.facts.checkpoints.as_ref().filter(|all| all.are_failing())?;
        Some(Hold::CheckpointsFailing {
            failed: checkpoints.failed_since.len(),
            goes_back_to: checkpoints.safe_point(),
        })
    }

    pub fn may_ask_for_checkpoint(&self) -> bool {
        // One that was taken before the last slots had reached the job could not make Flink rescale.
        let last_came = self.memory.intent.as_ref().and_then(|intent| intent.awaited.as_ref()?.last_came);
        let is_due = |asked: Moment| {
            let was_too_early =
                last_came.is_some_and(|came| asked < came + SAME_MOMENT && self.now >= came + SAME_MOMENT);
            was_too_early || self.now - asked >= CHECKPOINT_WAIT
        };
        !self.policy.is_hands_off()
            && self.checkpoints().is_some_and(|checkpoints| !checkpoints.in_progress)
            && self.requests.checkpoint.is_none_or(is_due)
    }

    fn restore_point(&self, motive: Motive) -> Verdict {
        let (Some(checkpoints), facts) = (self.checkpoints(), &self.observation.facts) else { return Verdict::Go };
        let may_lose_state = self.policy.allow_state_loss;
        let is_source_unproven = matches!(self.safety.and_then(|safety| safety.loss), Some((_, Loss::NotKnownYet)));
        if !may_lose_state && (checkpoints.safe_point().is_none() || is_source_unproven) {
            return self.await_checkpoint(self.failing_checkpoints().unwrap_or(Hold::NoCheckpointYet));
        }
        // The others have been weighed against the replay that failing checkpoints would leave them.
        let can_wait = matches!(motive, Motive::Planned | Motive::Probe) && !may_lose_state;
        match self.failing_checkpoints() {
            Some(failing) if can_wait || self.fails_with_its_checkpoints() => Verdict::Hold(failing),
            Some(_) => Verdict::Go,
            None if facts.cluster.rescales_at_checkpoint && facts.requirements.is_ok() => Verdict::Go,
            None => self.after_fresh_checkpoint(checkpoints),
        }
    }

    /// Such a job would fail again at any size, and the rescale would be undone.
    fn fails_with_its_checkpoints(&self) -> bool {
        let mut failures = self.observation.facts.failures.iter();
        failures.any(|failure| failure.is_of_checkpoints && self.now - failure.at < STABLE_FOR)
    }

    /// Flink 1.x, and a redeploy, restore whichever checkpoint came last. What the job has done since, it does again.
    fn after_fresh_checkpoint(&self, checkpoints: &Checkpoints) -> Verdict {
        let facts = &self.observation.facts;
        let run_started = self.observation.sample.as_ref().ok().map(|sample| sample.run_started);
        let cooldown = run_started.map_or(0.0, |started| started + facts.cluster.cooldown - self.now);
        let age = checkpoints.completed_at().or(run_started).map_or(0.0, |at| self.now - at);
        let is_quick = checkpoints.latest.as_ref().is_none_or(|latest| latest.took <= CHECKPOINT_WAIT);
        let asked = self.requests.checkpoint_before_restart;
        let has_waited = asked.is_some_and(|asked| self.now - asked < CHECKPOINT_WAIT + SAMPLE_EVERY);
        if cooldown > 0.0 && facts.requirements.is_ok() {
            Verdict::Hold(Hold::Cooldown { left: cooldown })
        } else if age > LONGEST_REPLAY {
            self.await_checkpoint(Hold::StaleCheckpoint { age })
        } else if age > FRESH && is_quick && !has_waited {
            Verdict::CheckpointFirst(Hold::StaleCheckpoint { age })
        } else {
            Verdict::Go
        }
    }

    fn await_checkpoint(&self, why: Hold) -> Verdict {
        if self.may_ask_for_checkpoint() { Verdict::CheckpointFirst(why) } else { Verdict::Hold(why) }
    }
}
