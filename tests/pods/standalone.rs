//! A standalone cluster whose TaskManagers are a Deployment, under Kubernetes' own controllers.

use serde_json::{Value, json};
use test_support::namespace::{SOON, assert_contains};
use test_support::{Bed, Job, Version, holds_for, secs, wait_until};

use crate::jobs::{IN_A_WHILE, TASK_MANAGERS, autoscale, orders, start_weir};

fn deployment(component: &str, replicas: u32, arguments: &[&str]) -> Value {
    let labels = json!({"component": component});
    let container = json!({"name": "flink", "image": "flink:1.20", "args": arguments,
        "volumeMounts": [{"name": "conf", "mountPath": "/opt/flink/conf"}]});
    let pod = json!({"containers": [container], "volumes": [{"name": "conf", "configMap": {"name": "flink"}}]});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": component}, "spec": {
        "replicas": replicas,
        "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }})
}

/// A JobManager with these arguments behind the Service `orders-rest`, and one TaskManager.
pub fn deploy(bed: &Bed, slots: u32, arguments: &[&str]) {
    let namespace = bed.namespace();
    let options = [
        "jobmanager.scheduler: adaptive",
        "jobmanager.rpc.address: orders",
        &format!("taskmanager.numberOfTaskSlots: {slots}"),
        "classloader.resolve-order: parent-first",
        "classloader.check-leaked-classloader: false",
        &format!("state.checkpoints.dir: file://{}/tmp/checkpoints", bed.dir.display()),
    ];
    namespace.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "flink"}, "data": {"config.yaml": options.join("\n")}}));
    let selector = json!({"component": "jobmanager"});
    namespace.service("orders", &json!({"clusterIP": "None", "selector": selector}));
    namespace.service("orders-rest", &json!({"selector": selector, "ports": [{"port": 8081}]}));
    namespace.apply(&deployment("jobmanager", 1, arguments));
    namespace.apply(&deployment("taskmanager", 1, &["taskmanager"]));
}

fn start_cluster(bed: &Bed) -> Job {
    let dir = Job::prepare(&orders(10));
    deploy(bed, 4, &["standalone-job", "--job-classname", "dev.weir.job.Main", dir.to_str().unwrap()]);
    bed.job_of("orders", Version::V1_20, &dir)
}

#[test]
#[ignore = "long suite"]
fn no_pod_is_removed_during_a_rollout_and_an_evicted_one_stops_no_removal() {
    Bed::run(|bed| {
        const WORKLOAD: &str = "deployment/taskmanager";
        let (namespace, job) = (bed.namespace(), start_cluster(bed));
        let replicas = || namespace.get(WORKLOAD)["spec"]["replicas"].as_u64().unwrap();
        let used = bed.pods(TASK_MANAGERS).remove(0);
        namespace.kubectl(&["scale", WORKLOAD, "--replicas=3"]);
        wait_until("two idle TaskManagers", SOON, || job.flink.slots() == 12);
        // The rollout replaces one of the idle pods, and gets no further.
        namespace.kubectl(&["annotate", "pod", &used, "controller.kubernetes.io/pod-deletion-cost=1"]);
        namespace.kubectl(&["set", "image", WORKLOAD, "flink=flink:missing"]);
        wait_until("the rollout to begin", SOON, || job.flink.slots() == 8);

        let _weir = start_weir(bed, &json!({"permissions": {"taskManagers": true}}));
        let target = json!({"url": job.flink.url, "taskManagers": {"name": "taskmanager"}});
        let autoscaler = autoscale(bed, &job, &json!({"target": target, "scaleDown": {"after": "10s"}}));
        assert_contains(&autoscaler.wait_for_condition("Degraded", "True", "TaskManagersKept"), "in a rollout");
        holds_for("all replicas to stay", secs(45), || replicas() == 3);

        let idle = bed
            .pods(TASK_MANAGERS)
            .into_iter()
            .find(|pod| *pod != used && pod[..pod.len() - 5] == used[..used.len() - 5]);
        bed.evict(&idle.unwrap());
        namespace.kubectl(&["rollout", "undo", WORKLOAD]);
        wait_until("the idle pods to go", IN_A_WHILE, || replicas() == 1 && bed.pods(TASK_MANAGERS) == [used.clone()]);
        assert_contains(&namespace.kubectl(&["get", "pods", "--output", "jsonpath={..status.reason}"]), "Evicted");
        autoscaler.wait_for_condition("Degraded", "False", "AsExpected");
        assert_eq!(job.status().restarts, 0);
    });
}
