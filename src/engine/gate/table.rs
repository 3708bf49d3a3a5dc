//! Which guards a change must pass, by its motive, and what the gate then says.

use crate::engine::{Finding, JobGraph, Loss, Moment, Motive, Seconds, Selector, Vertex};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// The spec is sound, and every rule matches a vertex. What is mistyped may be what was meant to protect the job.
    Rules,
    /// The mode is Auto, and nothing is paused.
    Owner,
    Rival,
    Freeze,
    Savepoint,
    /// The job can be rescaled, a restart would lose nothing, nobody keeps reversing Weir's rescales, and
    /// they do not multiply its input.
    Obstacles,
    /// No problem of the job explains its lag, or makes the change unsafe.
    Problems,
    /// A vertex's totals can hide a subtask that is full, so none is shrunk on them alone.
    Details,
    BackOff,
    /// The same, only after a correction of the rescale under way was refused.
    Refusal,
    DailyCap,
    /// This Weir is the job's, and the resource that runs the job can take a request.
    Reach,
    /// That resource has become stable.
    Stability,
    /// The restart would restore a fresh checkpoint.
    Checkpoint,
}

/// No freeze, budget or problem of the job stands in the way of a rescue, since a failing job restarts anyway.
#[rustfmt::skip]
pub fn guards_of(motive: Motive) -> &'static [Guard] {
    use Guard::{BackOff, DailyCap, Details, Freeze, Obstacles, Owner, Problems, Reach, Refusal, Rival, Rules, Savepoint, Stability};
    match motive {
        Motive::Planned | Motive::Urgent =>
            &[Rules, Owner, Rival, Freeze, Savepoint, Obstacles, Problems, Details, BackOff, DailyCap, Reach, Stability, Guard::Checkpoint],
        Motive::Probe    => &[Rules, Owner, Rival, Freeze, Savepoint, Obstacles, Problems, Reach, Stability, Guard::Checkpoint],
        Motive::Resend   => &[Owner, Rival, Freeze, Savepoint, Obstacles, Reach],
        Motive::Undo     => &[Refusal, Owner, Rival, Freeze, Savepoint, Obstacles, Reach, Guard::Checkpoint],
        Motive::Rescue   => &[Owner, Refusal, Reach],
        Motive::Withdraw => &[Refusal, Reach],
        Motive::Return   => &[Savepoint, Reach, Guard::Checkpoint],
        Motive::Upkeep   => &[Owner, Rival, Freeze, Reach],
    }
}

pub enum Verdict {
    Go,
    Hold(Hold),
    /// Ask for a checkpoint, wait a while for it, and decide again at once.
    CheckpointFirst(Hold),
}

/// `Told` is in the words of whoever found it. So is `NotNow`, for something that passes by itself.
pub enum Hold {
    Mistake(String),
    UnmatchedRules(Vec<Selector>, Arc<JobGraph>),
    RecommendOnly,
    Paused,
    UnknownAnnotation(String),
    Frozen { until: Moment },
    Savepoint,
    CheckpointingOff,
    SourceNotReplayable(Vertex, Loss),
    CheckpointsNotRetained { attempts: u32 },
    Contested { reversals: usize },
    LoadJumps { rescales: u32 },
    BackingOff { why: Finding, until: Moment },
    Refused { why: Finding, until: Moment },
    DailyCap { done: usize, cap: u32 },
    NoCheckpointYet,
    CheckpointsFailing { failed: usize, goes_back_to: Option<Moment> },
    Cooldown { left: Seconds },
    StaleCheckpoint { age: Seconds },
    Told(Finding),
    NotNow(Finding),
}
