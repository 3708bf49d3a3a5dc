//! The planner's reasons, as values: why it wants a vertex at another size, or why it wants no rescale.

use crate::engine::{Packing, Proposal, Seconds, Shortfall};

#[derive(Clone, Debug)]
pub struct Wanted {
    pub proposal: Proposal,
    /// For each vertex that changes, the bottlenecks first.
    pub grounds: Vec<(usize, Ground)>,
    /// A source reports no backlog, so the arrivals are not known.
    pub is_guess: bool,
    /// They are the high end of an estimate.
    pub is_high_end: bool,
}

/// Rates are in records a second. `passes` is what a limit lets through, if that is less than what arrives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ground {
    Load { arrive: f64, passes: Option<f64>, each_handles: f64, is_tied: bool },
    Tied,
    NearlyIdle,
    Forecast { peak: f64, within: Seconds },
    Climb { arrive: f64, peak: f64 },
    Restored,
    Spare,
    GivenUp,
    Minimum,
    Maximum,
}

/// `CannotSize` is a bottleneck with neither a plan nor a limit to show for it. `fits` and `holds` count what the
/// owner pays for.
#[derive(Clone, Copy, Debug)]
pub enum Why {
    KeepingUp,
    InputStopped,
    CouldShrink {
        fits: u32,
        holds: u32,
        by_task_manager: bool,
        has_price: bool,
    },
    SavingTooSmall {
        by_task_manager: bool,
    },
    StaysSpread {
        packing: Packing,
        fits: u32,
        holds: u32,
    },
    WarmingUp,
    CatchingUp {
        clears_in: Seconds,
    },
    CatchUpBounded,
    WithinMaxLag,
    ConfirmingOverload,
    /// A vertex is near its ceiling, and must stay there for this long.
    NearSaturation {
        patience: Seconds,
    },
    CannotSize,
    Hung {
        vertex: usize,
    },
    Unexplained {
        vertex: usize,
    },
    OutOfCpu {
        least_load: f64,
    },
    Shortfall(Shortfall),
    AwaitsNeighbours {
        on_their_way: u32,
    },
    UnmetMinimum {
        vertex: usize,
        min: u32,
    },
    UnmetRequest {
        vertex: usize,
        asked: u32,
        lacks_slots: bool,
    },
}

impl Why {
    /// Whether Weir is only waiting to be sure, so that an earlier plan may well come back.
    pub fn is_pending(self) -> bool {
        matches!(
            self,
            Self::CouldShrink { .. }
                | Self::WithinMaxLag
                | Self::AwaitsNeighbours { .. }
                | Self::WarmingUp
                | Self::ConfirmingOverload
                | Self::NearSaturation { .. }
        )
    }
}

#[derive(Clone, Debug)]
pub enum NoForecast {
    NoHistory,
    /// In the forecaster's own words.
    NoPattern(String),
    LoadTooLow,
    OutOfDate,
}
