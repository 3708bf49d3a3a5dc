//! The shared Flink cluster, its jobs, and specs for them.

use std::sync::LazyLock;

use serde_json::{Value, json};
pub use test_support::namespace::*;
use test_support::{Cluster, Flink, Job, Version};

pub fn flink() -> &'static Flink {
    // Weir keeps the slots of each job that a test has just stopped, in case it is being redeployed.
    static SHARED: LazyLock<Flink> =
        LazyLock::new(|| Cluster::new(Version::V1_20).quick().task_managers(1, 400).start());
    &SHARED
}

/// A job that keeps up. A test makes Weir want to rescale it with [`at_least`].
pub fn easy(name: &str) -> Value {
    json!({"name": name, "checkpointSeconds": 3, "vertices": [
        {"name": "in", "source": {"load": [[0, 40]]}},
        {"name": "work", "costMs": 5, "inputs": {"in": "HASH"}},
    ]})
}

/// A running job for the tests that only look.
pub fn watched_job() -> &'static Job {
    static SHARED: LazyLock<Job> = LazyLock::new(|| flink().submit(&easy("watched")));
    &SHARED
}

pub fn target(job: &Job) -> Value {
    json!({"url": job.flink.url, "job": job.id})
}

/// A spec in Auto mode that wants `min` subtasks for the vertex `work`.
pub fn at_least(min: u32, target: &Value) -> Value {
    json!({"target": target, "mode": "Auto", "vertices": [{"name": "work", "min": min}]})
}
