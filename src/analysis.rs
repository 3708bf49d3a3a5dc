//! Questions about a job that take more than one step: diagnose, scan, predict, probe, replay and tune. Each runs `control`'s loop.

#[cfg(test)]
mod estimators;
mod glimpse;
mod predict;
mod probe;
mod probe_plan;
mod replay;
mod scan;
mod tally;
#[cfg(test)]
mod traces;
mod tune;
mod watch;

pub use glimpse::{Glimpse, Health, Progress};
pub use predict::{Answer, Burst, Planned, Question, Tariff, ask};
pub use probe::Probe;
pub use probe_plan::ProbePlan;
pub use replay::{Comparison, RentedRun, Replay};
pub use scan::{Candidate, Footprint, GIB, Lookback, Prices, Scan, Scanned};
#[cfg(test)]
pub use tally::Counter;
pub use tally::{Stretch, Tally};
pub use tune::{ROUNDS, Tuned, Tuner};
pub use watch::Watch;
