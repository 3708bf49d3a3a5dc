//! Why Weir does what it does. One enum feeds the condition, the Event, the metric label and the terminal.

use serde::{Deserialize, Serialize};

use crate::engine::ProblemKind;

/// The names are public: people search for them and alert on them.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    derive_more::Display,
    strum::EnumString,
)]
pub enum Reason {
    // The job cannot be seen.
    InvalidSpec,
    AddressNotAllowed,
    TargetNotFound,
    TargetNotStable,
    TargetSuspended,
    TargetFailed,
    SecretUnusable,
    MemoryUnreadable,
    FlinkUnreachable,
    NotFlink,
    FlinkError,
    JobNotFound,
    JobAmbiguous,
    JobTooLarge,
    JobNotReady,
    MetricsUnavailable,
    Measuring,

    // No rescale is called for.
    KeepingUp,
    CatchingUp,
    WithinMaxLag,
    InputStopped,
    ConfirmingOverload,
    ScaleDownPending,
    SavingTooSmall,
    ScaleDownDisabled,
    Released,

    // The job is held back, and a rescale would not mend that.
    LimitReached,
    Lagging,
    MaxLagExceeded,
    MaxLagAtRisk,
    NotEnoughSlots,
    ScalingDoesNotHelp,
    OutOfCpu,
    TaskManagerAiling,
    Stuck,
    PressureUnexplained,

    // Something else is wrong with the job.
    RestartLoop,
    WatermarkStalled,
    LateRecords,
    SinkErrors,
    CheckpointsSlow,
    StateGrowing,
    MemoryPressure,
    AsyncQueueFull,

    // A rescale is called for, and something forbids it.
    RecommendOnly,
    Paused,
    Frozen,
    DailyCapReached,
    NotRescalable,
    CheckpointingOff,
    SourceNotReplayable,
    CheckpointsNotRetained,
    AwaitingCheckpoint,
    CheckpointsFailing,
    MemoryNotSaved,
    OtherAutoscaler,
    ClaimedTwice,
    InputMultiplies,
    RivalsUnknown,
    OverridesRefused,
    AwaitingTurn,
    AwaitingSlots,
    SupplyFailed,
    RescaleRejected,

    // A rescale is sent.
    ScalingUp,
    ScalingDown,
    Restoring,
    GivingWay,
    RollingBack,
    Withdrawing,

    // A rescale is under way, or over.
    Applying,
    Verifying,
    RescaleVerified,
    RescaleUndone,
    RescaleAbandoned,
    RescaleFailed,

    // Things to know, beside the decision.
    PlanProposed,
    ApprovalIgnored,
    JobRestarted,
    LookTooShort,
    ChangeAdopted,
    MemoryReset,
    StartingAfresh,
    DetailsMissing,
    RuleMatchesNothing,
    RuleNeverApplies,
    FloorCannotBeMet,
    VertexLeftAlone,
    HotFunction,
    FlameGraphsOff,
    SizesInSpec,
    SizesNotInSpec,
    SpecRejected,
    PodsPending,
    TaskManagersRemoved,
    TaskManagersFreed,
    TaskManagersKept,
    ClaimedElsewhere,
    NoForecast,
    MaxLagNotUsed,
    HistoryNotStored,
    BrokerUnavailable,
}

/// What a reason means to whoever watches the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The job keeps up, and drifts between these.
    Quiet,
    /// A rescale is wanted and is not sent, though nothing is wrong.
    Held,
    /// Something is under way, or is merely good to know.
    Passing,
    /// Flink or the job could not be found or understood.
    OutOfSight,
    Problem(ProblemKind),
}

impl Reason {
    #[expect(clippy::match_same_arms, reason = "each line is a family of reasons")]
    pub fn class(self) -> Class {
        use ProblemKind as Kind;
        match self {
            Self::KeepingUp
            | Self::WithinMaxLag
            | Self::ConfirmingOverload
            | Self::ScaleDownPending
            | Self::SavingTooSmall
            | Self::ScaleDownDisabled => Class::Quiet,
            Self::RecommendOnly | Self::Paused | Self::Frozen | Self::AwaitingTurn | Self::Released => Class::Held,
            Self::JobNotReady | Self::Measuring | Self::CatchingUp | Self::AwaitingCheckpoint | Self::AwaitingSlots => {
                Class::Passing
            }
            Self::ScalingUp
            | Self::ScalingDown
            | Self::Restoring
            | Self::Applying
            | Self::Verifying
            | Self::RescaleVerified
            | Self::RescaleUndone => Class::Passing,
            Self::ChangeAdopted
            | Self::MemoryReset
            | Self::StartingAfresh
            | Self::VertexLeftAlone
            | Self::HotFunction
            | Self::FlameGraphsOff => Class::Passing,
            Self::TargetNotStable | Self::TargetSuspended | Self::SizesInSpec | Self::TaskManagersRemoved => {
                Class::Passing
            }
            Self::PlanProposed | Self::ApprovalIgnored | Self::TaskManagersFreed | Self::DetailsMissing => {
                Class::Passing
            }
            Self::JobRestarted
            | Self::LookTooShort
            | Self::ClaimedElsewhere
            | Self::NoForecast
            | Self::HistoryNotStored => Class::Passing,
            Self::FlinkUnreachable | Self::NotFlink | Self::FlinkError => Class::OutOfSight,
            Self::JobNotFound | Self::JobAmbiguous | Self::JobTooLarge => Class::OutOfSight,
            Self::MetricsUnavailable | Self::InvalidSpec | Self::AddressNotAllowed => {
                Class::Problem(Kind::FlinkUnreachable)
            }
            Self::SecretUnusable | Self::TargetNotFound | Self::TargetFailed => Class::Problem(Kind::FlinkUnreachable),
            Self::MemoryUnreadable | Self::RescaleFailed => Class::Problem(Kind::FlinkUnreachable),
            Self::ScalingDoesNotHelp | Self::OutOfCpu | Self::TaskManagerAiling => {
                Class::Problem(Kind::ScalingCannotHelp)
            }
            Self::LimitReached | Self::NotEnoughSlots | Self::DailyCapReached | Self::PodsPending => {
                Class::Problem(Kind::LimitReached)
            }
            Self::InputMultiplies => Class::Problem(Kind::InputMultiplies),
            Self::RestartLoop => Class::Problem(Kind::RestartLoop),
            Self::Stuck => Class::Problem(Kind::Stuck),
            Self::WatermarkStalled => Class::Problem(Kind::WatermarkStalled),
            Self::LateRecords => Class::Problem(Kind::LateRecords),
            Self::SinkErrors => Class::Problem(Kind::SinkErrors),
            Self::CheckpointsSlow => Class::Problem(Kind::CheckpointsSlow),
            Self::StateGrowing => Class::Problem(Kind::StateGrowing),
            Self::MemoryPressure => Class::Problem(Kind::MemoryPressure),
            Self::AsyncQueueFull => Class::Problem(Kind::AsyncQueueFull),
            Self::Lagging | Self::MaxLagExceeded | Self::MaxLagAtRisk => Class::Problem(Kind::Lagging),
            Self::CheckpointsFailing => Class::Problem(Kind::CheckpointsFailing),
            Self::OtherAutoscaler | Self::ClaimedTwice => Class::Problem(Kind::OtherAutoscaler),
            Self::NotRescalable | Self::CheckpointingOff | Self::SourceNotReplayable => {
                Class::Problem(Kind::CannotRescale)
            }
            Self::CheckpointsNotRetained | Self::RuleMatchesNothing => Class::Problem(Kind::CannotRescale),
            Self::InputStopped | Self::PressureUnexplained | Self::MemoryNotSaved | Self::RivalsUnknown => {
                Class::Problem(Kind::Other)
            }
            Self::OverridesRefused | Self::SupplyFailed | Self::RescaleRejected | Self::SizesNotInSpec => {
                Class::Problem(Kind::Other)
            }
            Self::RuleNeverApplies | Self::FloorCannotBeMet | Self::MaxLagNotUsed => Class::Problem(Kind::Other),
            Self::BrokerUnavailable | Self::TaskManagersKept | Self::SpecRejected => Class::Problem(Kind::Other),
            Self::RollingBack | Self::GivingWay | Self::Withdrawing | Self::RescaleAbandoned => {
                Class::Problem(Kind::Other)
            }
        }
    }

    pub fn problem(self) -> Option<ProblemKind> {
        match self.class() {
            Class::Quiet | Class::Held | Class::Passing => None,
            Class::OutOfSight => Some(ProblemKind::FlinkUnreachable),
            Class::Problem(kind) => Some(kind),
        }
    }

    pub fn is_out_of_sight(self) -> bool {
        self.class() == Class::OutOfSight
    }

    pub fn because(self, message: impl Into<String>) -> Finding {
        Finding { reason: self, message: message.into(), exception: None }
    }
}

/// A reason, with the sentence that gives this job's names and numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{reason}: {message}")]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
    /// What an exception says, which can quote a record. It is kept out of the message, so that it reaches only those
    /// who are shown the [disclosed](Self::disclosed) finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
}

/// Why a bottleneck is slow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
pub enum Cause {
    Underprovisioned,
    Skew,
    SlowHost,
    GarbageCollection,
    ExternalLimit,
    Network,
    Stuck,
    #[default]
    Unknown,
}
