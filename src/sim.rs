//! A deterministic stand-in for Flink, in simulated time. `weir replay` and the engine's tests run on it.

mod api;
#[cfg(test)]
mod bursts;
mod cluster;
mod flow;
#[cfg(test)]
mod kafka;
mod pods;
#[cfg(test)]
mod rig;
#[cfg(test)]
mod scenario;
#[cfg(test)]
mod session;
mod shape;
#[cfg(test)]
mod snapshot;

pub use cluster::{REFRESH_EVERY, Refresh, SimCluster, Tick};
#[cfg(test)]
pub use kafka::Kafka;
#[cfg(test)]
pub use rig::{Sent, Sim};
#[cfg(test)]
pub use session::Session;
pub use shape::{Shape, Stage};
