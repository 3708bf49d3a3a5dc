//! What is wrong with a job. Alerts, metrics, status and the pages all follow from these.

use serde::{Deserialize, Serialize};

/// Those that can be a [`Severity::Warning`] are public: each is a label's value and, after `Weir`, an alert's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
pub enum ProblemKind {
    Bottleneck,
    ScalingCannotHelp,
    LimitReached,
    Lagging,
    RolledBack,
    SlotsTaken,
    RestartLoop,
    Stuck,
    WatermarkStalled,
    LateRecords,
    SinkErrors,
    CheckpointsFailing,
    CheckpointsSlow,
    StateGrowing,
    MemoryPressure,
    AsyncQueueFull,
    FlinkUnreachable,
    OtherAutoscaler,
    InputMultiplies,
    /// Something about the job, or its spec, would forbid a rescale.
    CannotRescale,
    Other,
}

impl ProblemKind {
    /// It is something that Weir has done, and no measurement that may waver.
    pub fn is_a_deed(self) -> bool {
        matches!(self, Self::RolledBack | Self::SlotsTaken)
    }

    /// The problems that it brings with it. While it lasts they raise no alerts of their own.
    pub fn symptoms(self) -> &'static [Self] {
        use ProblemKind::{
            Bottleneck, CheckpointsFailing, CheckpointsSlow, FlinkUnreachable, Lagging, LateRecords, LimitReached,
            MemoryPressure, ScalingCannotHelp, StateGrowing, WatermarkStalled,
        };
        match self {
            Self::RestartLoop | Self::Stuck => &[
                Bottleneck,
                ScalingCannotHelp,
                LimitReached,
                Lagging,
                WatermarkStalled,
                LateRecords,
                CheckpointsFailing,
                CheckpointsSlow,
                StateGrowing,
                FlinkUnreachable,
            ],
            Self::WatermarkStalled => &[Lagging, StateGrowing, MemoryPressure],
            Self::CheckpointsFailing => &[CheckpointsSlow],
            Self::StateGrowing => &[MemoryPressure, CheckpointsSlow],
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Status and the pages show it.
    Notice,
    /// It also raises an alert, once it has lasted.
    Warning,
}

/// What a problem is about. An alert stores it, and takes its labels from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub problem: ProblemKind,
    /// Both are empty for a problem of the whole job.
    pub vertex: String,
    pub vertex_id: String,
    /// A bottleneck's cause, or else the reason that Weir gives.
    pub cause: String,
}

/// Why a job has restarted. The names are public, as a label's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum RestartKind {
    /// Weir asked for it.
    Rescale,
    Failure,
    Deploy,
    /// Flink rescaled it for slots that came, or at someone else's request.
    Other,
}

impl RestartKind {
    pub const ALL: [Self; 4] = [Self::Rescale, Self::Failure, Self::Deploy, Self::Other];
}
