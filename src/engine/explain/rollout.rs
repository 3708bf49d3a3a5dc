//! Where a rescale stands and what it has cost, in words.

use crate::engine::{
    Actual, Awaited, Blame, CatchUp, Cause, Change, Changes, Curve, Delay, Finding, Gain, Hold, Motive,
    NewTaskManagers, Prediction, Proposal, Reason, Setback, Source, Stall, Status, Suspicion, Undone, Unmeasured,
    summary, words,
};
use std::fmt;

impl Status {
    /// `changes` are those of the rescale.
    pub fn finding(&self, changes: &Changes) -> Finding {
        let steps = summary(changes);
        let applying = |what: &str| Reason::Applying.because(format!("{steps}: {what}"));
        let verifying = |what: &str| Reason::Verifying.because(format!("{steps} is applied; {what}"));
        let abandoned = |message: String| Reason::RescaleAbandoned.because(message);
        match self {
            Self::OnItsWay => applying("waiting for Flink to take the request"),
            Self::SentAgain => applying("sent again, as Flink does not hold the request"),
            Self::WrittenAgain => applying("written again, as the last write may have been lost"),
            Self::NotRunning => applying("waiting for all tasks to run"),
            Self::LongDown(time) => Reason::RescaleFailed.because(format!(
                "{} after {steps}, the job's tasks do not all run; see Flink's logs",
                words::duration(*time)
            )),
            Self::SlotsCame => applying("new slots have come, so the other vertices' sizes are asked for too"),
            Self::NotApplied(gaps, delay) => Reason::Applying.because(format!("{}{delay}", not_applied(gaps))),
            Self::Verifying(Awaited::Metrics) => {
                let why = Unmeasured::NoFreshMetrics.finding();
                why.reworded(format!("{steps} has no verdict yet: {}", why.message))
            }
            Self::Verifying(Awaited::Records(stall)) => verifying(&stalled(stall)),
            Self::Verifying(Awaited::Gain) => verifying("measuring what it gained"),
            Self::Verifying(Awaited::Checkpoint) => verifying("waiting for a checkpoint at the new sizes"),
            Self::Verifying(Awaited::SteadyRun) => verifying("the job has failed since, and must first run steadily"),
            Self::SetBack(why) => why.finding(&steps),
            Self::NeverArrived => abandoned(format!("{steps} never reached Flink")),
            Self::OverridesIgnored => {
                abandoned(format!("the job was redeployed for {steps}, and Flink ignored the overrides that ask for it"))
            }
            Self::Overtaken => abandoned(format!("someone else resized the job before Weir had checked {steps}")),
            Self::TooOld(age) => abandoned(format!(
                "{steps} was asked for {} ago, which is too long ago to judge it; the job stays as it is",
                words::duration(*age)
            )),
            Self::SlotsLost(gaps) => abandoned(not_applied(gaps) + LOST_SLOTS),
            Self::RequestStands(why) => abandoned(format!("{}; the request stands", why.finding(&steps).message)),
            Self::Verified(gain) => Reason::RescaleVerified.because(format!("{steps}: {}", gained(gain, &steps))),
            Self::Undone(outcome) => Reason::RescaleUndone.because(format!("{steps}: {}", match outcome {
                Undone::Runs => "the job runs at these sizes",
                Undone::Cured(Suspicion::Strong) => "the job is well again, so Weir keeps clear of the sizes that it undid",
                Undone::Cured(Suspicion::Weak) => {
                    "checkpoints complete again; that trouble may have passed by itself, so Weir may try those sizes once more"
                }
                Undone::DidNotCure => "the job is no better at these sizes, so the rescale was not to blame",
            })),
        }
    }

    /// What to say for as long as a back-off lasts that begins with it.
    pub fn setback(&self, changes: &Changes) -> Finding {
        match self {
            Self::Verified(Gain::TooLittle(why)) => why.finding(&summary(changes)),
            _ => self.finding(changes),
        }
    }
}

const LOST_SLOTS: &str = ", as the job has lost slots";

impl fmt::Display for Delay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::LostSlots => formatter.write_str(LOST_SLOTS),
            Self::Cooldown => formatter.write_str("; Flink lets a restart cool down first"),
            Self::Checkpoint => formatter.write_str("; Flink rescales at its next checkpoint"),
            Self::Slots => formatter.write_str("; waiting for Flink to find the slots and restart"),
            Self::TaskManagers { slots, waited } => {
                let (slots, waited) = (words::count(slots, "more slot"), words::duration(waited));
                write!(formatter, "; Flink has been waiting {waited} for new TaskManagers with {slots}")
            }
        }
    }
}

fn not_applied(gaps: &[Change]) -> String {
    let each =
        gaps.iter().map(|Change { label, from, to, .. }| format!("{label} runs at {from} and is to run at {to}"));
    words::some_of(each, 3, ", ")
}

fn stalled(stall: &Stall) -> String {
    let (name, time) = (&stall.label, words::duration(stall.silent_for));
    if stall.is_of_event_time {
        format!("the watermark of {name} has stood still for {time}, though it reads records, so no window can fire")
    } else {
        format!("{name} has had no records for {time}, though input waits")
    }
}

fn gained(gain: &Gain, steps: &str) -> String {
    match gain {
        Gain::IsHealthy => "the job runs at its new sizes, and has not failed".into(),
        Gain::KeepsUp => "the job keeps up".into(),
        Gain::LoadHasRisen => "the load has risen since".into(),
        Gain::Throughput { label, was, is } if is < was => {
            format!("the load has fallen since, and {label} keeps up with {} records/s", words::amount(*is))
        }
        Gain::Throughput { label, was, is } => {
            format!("{label} handles {} records/s, against {} before", words::amount(*is), words::amount(*was))
        }
        Gain::TooLittle(why) => why.finding(steps).message,
    }
}

impl Setback {
    fn finding(&self, steps: &str) -> Finding {
        let failed = |what: &str| Reason::RescaleFailed.because(format!("after {steps}, {what}"));
        let held =
            |gaps: &[Change], why: &str| Reason::Withdrawing.because(format!("{}, but {why}", not_applied(gaps)));
        match self {
            Self::Failed(failure) => failure.told_as(&failed("the job failed").message),
            Self::NoCheckpoint => failed("no checkpoint has completed since"),
            Self::Stalled(stall) => failed(&stalled(stall)),
            Self::Futile { change: Change { label, from, to, .. }, was, is, blame } => {
                let (reason, blame) = match blame {
                    Blame::Overhead(share) => return Reason::ScalingDoesNotHelp.because(format!(
                        "{label} keeps up with {from} subtasks as with {to}, and each is busy for {} of its time whatever \
                         its records; checkpoints or timers take that time",
                        words::percent(*share)
                    )),
                    Blame::Skew => (Reason::ScalingDoesNotHelp, "one subtask gets most of its records".into()),
                    Blame::Host(fault) => (Reason::TaskManagerAiling, fault.describe()),
                    Blame::Cpu => (Reason::OutOfCpu, "a TaskManager is out of CPU".into()),
                    Blame::Outside => (Reason::ScalingDoesNotHelp, "something outside Flink limits it".into()),
                };
                let (was, is) = (words::amount(*was), words::amount(*is));
                reason.because(format!(
                    "with {to} subtasks {label} takes {is} records/s, and with {from} it took {was}; {blame}"
                ))
            }
            Self::TooFew { change: Change { label, to, .. }, takes, arrive } => {
                let (takes, arrive) = (words::amount(*takes), words::amount(*arrive));
                Reason::RollingBack
                    .because(format!("with {to} subtasks {label} takes {takes} records/s, and {arrive} arrive"))
            }
            Self::SlotsNeverCame(gaps, time) => {
                let why = format!("the slots did not come in {}", words::duration(*time));
                Finding { reason: Reason::NotEnoughSlots, ..held(gaps, &why) }
            }
            Self::Paused(gaps) => held(gaps, "rescaling has been paused"),
            Self::NowRecommending(gaps) => held(gaps, "the mode is now Recommend"),
            Self::Frozen(gaps) => held(gaps, "a freeze has begun"),
        }
    }
}

/// What to say of a request that takes a rescale back. `why` tells of the setback, and `hold` is what forbids it.
pub fn correction(proposal: &Proposal, why: &Finding, hold: Option<&Hold>) -> Finding {
    let steps = summary(&proposal.changes);
    let wanted = match proposal.motive {
        Motive::Withdraw => Reason::Withdrawing.because(format!("{}; taking the request back: {steps}", why.message)),
        _ => Finding { reason: Reason::RollingBack, ..why.reworded(format!("{steps}: {}", why.message)) },
    };
    match hold {
        // That the job is failing matters more than the pause.
        Some(owner @ (Hold::Paused | Hold::UnknownAnnotation(_) | Hold::RecommendOnly))
            if proposal.motive == Motive::Rescue =>
        {
            why.reworded(format!("{}; {}", why.message, owner.finding().message))
        }
        Some(hold) => hold.instead_of(&wanted),
        None => wanted,
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Plain { "plain estimate" } else { "learned from past rescales" })
    }
}

impl fmt::Display for CatchUp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lower_seconds.map(words::duration), self.upper_seconds.map(words::duration)) {
            (Some(lower), Some(upper)) if lower == upper => formatter.write_str(&lower),
            (Some(lower), Some(upper)) => write!(formatter, "{lower} to {upper}"),
            (Some(lower), None) => write!(formatter, "{lower} to never"),
            (None, _) => formatter.write_str("never"),
        }
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let catch_up = match self.catch_up {
            Some(CatchUp { lower_seconds: None, .. }) => "never caught up".into(),
            Some(bounds) => format!("caught up in {bounds}"),
            None => "no backlog metric to tell the catching up by".into(),
        };
        let (slots, downtime) = (words::count(self.slots, "slot"), words::duration(self.downtime_seconds));
        let replay =
            self.replay_seconds.map(|replay| format!(", up to {} of input replayed", words::duration(replay.ceil())));
        let freed = self.freed_task_managers.map(|freed| format!(", {} freed", words::count(freed, "TaskManager")));
        let new = self.new_task_managers.map(|NewTaskManagers { count, seconds, learned }| {
            let restarts = match self.restarts.unwrap_or(1) {
                1 => "1 restart".to_owned(),
                several => format!("up to {several} restarts"),
            };
            let (count, time) = (words::count(count, "new TaskManager"), words::duration(seconds));
            format!(", {count} in {time} ({}), {restarts}", if learned { "as before" } else { "a guess" })
        });
        let slots = slots + &freed.unwrap_or_default() + &new.unwrap_or_default();
        write!(formatter, "{slots}, down for {downtime}{}, {catch_up} ({})", replay.unwrap_or_default(), self.estimator)
    }
}

impl fmt::Display for Actual {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(restarts @ 2..) = self.restarts {
            write!(formatter, "{restarts} restarts, ")?;
        }
        match (self.downtime_seconds.map(words::duration), self.catch_up_seconds.map(words::duration)) {
            (Some(down), Some(caught_up)) => write!(formatter, "down for {down}, caught up in {caught_up}"),
            (Some(down), None) => write!(formatter, "down for {down}, not seen to catch up"),
            (None, _) => formatter.write_str("not seen to restart"),
        }
    }
}

impl Curve {
    pub fn conclusion(&self) -> String {
        let name = words::label(&self.name);
        let Some((knee, limit)) = self.knee.zip(self.limit_per_second) else {
            let best = words::amount(self.steps.iter().map(|step| step.records_per_second).fold(0.0, f64::max));
            return format!("{name} takes at least {best} records/s; these steps show no knee");
        };
        let why =
            if self.cause() == Cause::Skew { "its load is skewed" } else { "something outside it sets the limit" };
        format!("{name} levels off at {} records/s, from {knee} subtasks on: {why}", words::amount(limit))
    }
}
