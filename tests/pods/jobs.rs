//! What the tests of this suite deploy.

use std::time::Duration;

use serde_json::{Value, json};
use test_support::namespace::Autoscaler;
use test_support::{Bed, Job, Process, Weir, secs};

/// Ample for a rescale with late pods, or for Flink to give one back.
pub const IN_A_WHILE: Duration = secs(480);
pub const TASK_MANAGERS: &str = "component=taskmanager";

/// `enrich` takes 400 records a second, and `store` 440.
pub fn orders(checkpoint_seconds: u32) -> Value {
    json!({"name": "orders", "checkpointSeconds": checkpoint_seconds, "maxParallelism": 120, "vertices": [
        {"name": "orders", "source": {"load": [[0, 260]]}},
        {"name": "enrich", "parallelism": 4, "costMs": 10, "inputs": {"orders": "REBALANCE"}},
        {"name": "store", "parallelism": 2, "costMs": 4.5, "inputs": {"enrich": "HASH"}},
    ]})
}

/// Installs the chart, and runs Weir beside the cluster with the arguments and the rights of its pod.
pub fn start_weir(bed: &Bed, values: &Value) -> Process {
    let (namespace, mut all) = (bed.namespace(), json!({"replicas": 0}));
    all.as_object_mut().unwrap().extend(values.as_object().unwrap().clone());
    namespace.helm(&["install"], &all);
    start_weir_again(bed)
}

pub fn start_weir_again(bed: &Bed) -> Process {
    let in_pod = bed.namespace().weir_command();
    let arguments = in_pod.get_args().filter_map(|one| one.to_str()).filter(|one| !one.starts_with("--listen=127."));
    let mut command = Weir::command(&[]);
    // Beside the cluster, the release's own Service has that port.
    command.args(arguments.map(|one| one.replace(":8080", ":8099")));
    Weir::spawn(command.envs(in_pod.get_envs().filter_map(|(name, value)| Some((name, value?)))))
}

/// In Auto mode, with `more` added to its spec.
pub fn autoscale<'a>(bed: &'a Bed, job: &Job, more: &Value) -> Autoscaler<'a> {
    let mut spec = json!({"target": {"url": job.flink.url}, "mode": "Auto"});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    bed.namespace().autoscaler("orders", &spec)
}
