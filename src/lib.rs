//! Weir finds the bottleneck of an Apache Flink job, says why it is slow, and rescales it.
//!
//! The library offers the `weir` command's entry point and the FlinkAutoscaler types, and nothing else.

mod alert;
mod analysis;
pub mod api;
mod board;
mod cli;
mod control;
mod credential;
mod engine;
mod flink;
mod history;
mod http;
mod kafka;
mod learn;
mod operator;
mod past;
mod prometheus;
mod report;
mod sim;
mod telemetry;
mod trace;
mod web;
mod words;

pub use cli::run;
