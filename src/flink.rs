//! Flink's REST API, translated into the engine's terms.

mod access;
mod body;
mod chains;
mod checkpoint_stats;
mod checkpoint_times;
mod client;
mod clock;
mod deploys;
mod error;
mod examiner;
mod facts;
mod failed_tasks;
mod failures;
mod flame;
#[cfg(test)]
mod fuzz;
mod hosts;
mod job;
mod legacy_sources;
mod memory;
mod metrics;
mod offsets;
mod operator_metrics;
mod options;
mod release;
mod replies;
mod restart_strategy;
mod sample;
mod service_proxy;
mod source_metrics;
#[cfg(test)]
mod tests;
mod thrown;
mod watcher;

pub use access::Access;
pub use client::Client;
pub use clock::Clock;
pub use error::Error;
pub use flame::{Flame, Threads};
pub use job::Job;
pub use legacy_sources::LegacySources;
pub use offsets::{KafkaSource, Partition, Progress};
pub use options::Options;
pub use replies::TaskManager;
pub use service_proxy::ServiceProxy;
pub use thrown::masked;
pub use watcher::{Depth, Watcher};
