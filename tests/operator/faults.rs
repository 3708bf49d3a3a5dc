//! Faults while a job is being scaled, on real Flink and a real API server. `docs/faults.md` has the table.

mod network;
mod people;
mod processes;
mod rig;
mod soak;

pub use rig::orders;
