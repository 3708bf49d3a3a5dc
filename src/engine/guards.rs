//! What can forbid a rescale, however much the job needs one.

use super::proposal::Proposal;
use super::restart::Restart;
use super::{Checkpoints, Facts, Finding, Memory, Mode, Policy, Reason, Seconds, words};

/// The least time between two checkpoints that Weir asks for, and the least that it waits for one.
const CHECKPOINT_WAIT: Seconds = 30.0;
/// A job that is falling behind may pass its daily cap, up to this multiple of it.
const URGENT_MULTIPLE: u32 = 2;

pub enum Verdict {
    Go,
    Hold(Finding),
    /// Ask for a checkpoint, then decide again.
    CheckpointFirst(Finding),
}

pub struct Guards<'a> {
    pub policy: &'a Policy,
    pub facts: &'a Facts,
    pub memory: &'a Memory,
    pub now: Seconds,
    /// When Weir last asked for a checkpoint.
    pub checkpoint_asked: Option<Seconds>,
}

impl Guards<'_> {
    /// The owner's word. Nothing passes it, not even the undoing of a rescale.
    pub fn hands_off(&self) -> Option<Finding> {
        if self.policy.mode == Mode::Recommend {
            Some(Reason::RecommendOnly.because("only recommending, so nothing was changed"))
        } else {
            self.policy.paused.then(|| Reason::Paused.because("rescaling is paused, so nothing was changed"))
        }
    }

    /// What forbids restarting a healthy job.
    pub fn no_restart(&self) -> Option<Finding> {
        let frozen = self.policy.frozen_until.map(|until| {
            Reason::Frozen
                .because(format!("a freeze forbids rescales for another {}", words::duration(until - self.now)))
        });
        self.hands_off().or_else(|| self.policy.veto.clone()).or(frozen).or_else(|| self.savepoint())
    }

    /// What about the job itself rules a rescale out. Owners hear of it before they need one.
    pub fn obstacles(&self) -> impl Iterator<Item = Finding> {
        let in_place = self.facts.requirements.as_ref().err().filter(|_| !self.policy.redeploys).cloned();
        let is_off = self.facts.checkpoints.as_ref().is_none_or(|checkpoints| checkpoints.interval.is_none());
        let off = (is_off && !self.policy.allow_state_loss).then(|| {
            Reason::CheckpointingOff.because(
                "checkpointing is off, so a rescale would lose the job's state and source positions; \
                 set execution.checkpointing.interval, or allowStateLoss",
            )
        });
        in_place.into_iter().chain(off)
    }

    pub fn failing_checkpoints(&self) -> Option<Finding> {
        let checkpoints = self.facts.checkpoints.as_ref().filter(|checkpoints| checkpoints.are_failing())?;
        let last = checkpoints.safe_point().map_or_else(
            || "none has ever completed".into(),
            |at| format!("a restart would go back {}", words::duration(self.now - at)),
        );
        let failed = checkpoints.failed_since.len();
        Some(Reason::CheckpointsFailing.because(format!("the last {failed} checkpoints failed, and {last}")))
    }

    pub fn may_ask_for_checkpoint(&self) -> bool {
        let is_idle = |checkpoints: &Checkpoints| checkpoints.interval.is_some() && !checkpoints.in_progress;
        self.hands_off().is_none()
            && self.facts.checkpoints.as_ref().is_some_and(is_idle)
            && self.checkpoint_asked.is_none_or(|asked| self.now - asked >= CHECKPOINT_WAIT)
    }

    pub fn judge(&self, proposal: &Proposal, restart: &Restart) -> Verdict {
        let wanted =
            |why: Finding| why.reason.because(format!("{}. Wanted: {}", why.message, proposal.finding.message));
        let forbidden = (self.no_restart())
            .or_else(|| self.obstacles().next())
            .or_else(|| self.backing_off())
            .or_else(|| self.daily_cap(proposal));
        if let Some(why) = forbidden {
            return Verdict::Hold(wanted(why));
        }
        let Some(checkpoints) = self.facts.checkpoints.as_ref().filter(|checkpoints| checkpoints.interval.is_some())
        else {
            return Verdict::Go;
        };
        let why = if checkpoints.safe_point().is_none() && !self.policy.allow_state_loss {
            let none_yet = "no checkpoint has completed yet, and a rescale without one would lose the job's state";
            self.failing_checkpoints().unwrap_or_else(|| Reason::AwaitingCheckpoint.because(none_yet))
        } else if let Some(why) =
            self.failing_checkpoints().filter(|_| !proposal.urgent && !self.policy.allow_state_loss)
        {
            // Only an overload has been weighed against the replay.
            return Verdict::Hold(wanted(why));
        } else if self.should_shorten_replay(checkpoints, restart, proposal) {
            Reason::AwaitingCheckpoint.because("a fresh checkpoint comes first, so that the job replays less")
        } else {
            return Verdict::Go;
        };
        if self.may_ask_for_checkpoint() { Verdict::CheckpointFirst(wanted(why)) } else { Verdict::Hold(wanted(why)) }
    }

    /// Flink 1.x restores whichever checkpoint came last. Weir asks for one more, once, and waits a bounded time.
    fn should_shorten_replay(&self, checkpoints: &Checkpoints, restart: &Restart, proposal: &Proposal) -> bool {
        if self.facts.cluster.rescales_at_checkpoint
            || (self.policy.redeploys && self.facts.requirements.is_err())
            || !restart.checkpoint_pays(proposal.handled)
        {
            return false;
        }
        let wait = CHECKPOINT_WAIT.max(3.0 * restart.checkpoint_takes.unwrap_or(0.0));
        match self.checkpoint_asked.filter(|asked| self.now - asked < 3.0 * wait) {
            Some(asked) => self.now - asked < wait && checkpoints.safe_point().is_none_or(|at| at < asked - 2.0),
            // One that is under way will do, unless it has hung.
            None => !checkpoints.in_progress || restart.replay < checkpoints.interval.unwrap_or(0.0) + wait,
        }
    }

    pub fn backing_off(&self) -> Option<Finding> {
        let back_off = self.memory.back_off.as_ref().filter(|back_off| self.now < back_off.until)?;
        let wait = words::duration(back_off.until - self.now);
        Some(back_off.why.reason.because(format!("{}; the next try is in {wait}", back_off.why.message)))
    }

    /// It may be the first step of an upgrade. Flink's checkpoint timeout bounds the wait.
    fn savepoint(&self) -> Option<Finding> {
        let why = || Reason::AwaitingCheckpoint.because("a savepoint is being taken, and a restart would abort it");
        self.facts.checkpoints.as_ref()?.is_taking_savepoint.then(why)
    }

    fn daily_cap(&self, proposal: &Proposal) -> Option<Finding> {
        let cap = self.policy.max_rescales_per_day;
        let allowed = if proposal.urgent { cap.saturating_mul(URGENT_MULTIPLE) } else { cap };
        let done = self.memory.rescales_today(self.now);
        (u32::try_from(done).unwrap_or(u32::MAX) >= allowed).then(|| {
            let times = words::count(done, "time");
            Reason::DailyCapReached
                .because(format!("the job was rescaled {times} in the last day, and maxRescalesPerDay is {cap}"))
        })
    }
}
