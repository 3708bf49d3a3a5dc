//! A job's past, from what Flink's own Prometheus reporter has stored.

mod client;
mod graph;
mod past;

pub use client::Prometheus;
pub use past::{Scraped, Wanted};
