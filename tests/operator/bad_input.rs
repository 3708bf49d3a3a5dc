//! What the API server cannot refuse becomes a condition, and troubles no other job.

use serde_json::json;
use test_support::{JobManager, KubeApi, RawServer};

use crate::install::{Namespace, SOON, assert_contains, at_least, condition, easy, flink, target, watched_job};

#[test]
fn each_mistake_is_a_condition_with_its_cause_while_other_jobs_go_on() {
    let namespace = Namespace::with_weir("mistakes", &json!({}));
    let (job, _another) = (watched_job(), flink().submit(&easy("another")));
    let (page, hung) = (RawServer::always("200 OK", "<html>Sign in</html>"), RawServer::hung());
    let not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("http://{}", not_listening.local_addr().unwrap());
    let cases = [
        (json!({"target": {"url": hung.url}}), "FlinkUnreachable", hung.url.as_str()),
        (json!({"target": {"url": closed}}), "FlinkUnreachable", &closed),
        (json!({"target": {"url": page.url}}), "NotFlink", &page.url),
        (json!({"target": {"url": job.flink.url, "job": "wached"}}), "JobNotFound", "wached"),
        (json!({"target": {"url": job.flink.url}}), "JobAmbiguous", "\"another\""),
        (json!({"target": {"flinkDeployment": "absent"}}), "TargetNotFound", "no FlinkDeployment absent"),
    ];
    let wrong: Vec<_> =
        (0..).zip(&cases).map(|(at, case)| namespace.autoscaler(&format!("wrong-{at}"), &case.0)).collect();
    let misnamed =
        namespace.autoscaler("misnamed", &json!({"target": target(job), "vertices": [{"name": "wrok", "min": 2}]}));
    let _weir = namespace.start_weir();

    for (autoscaler, (_, reason, cause)) in wrong.iter().zip(&cases) {
        assert_contains(&autoscaler.wait_for_condition("Ready", "False", reason), cause);
        assert_contains(&autoscaler.wait_for_event(reason), cause);
        assert_eq!(condition(&autoscaler.status(), "Degraded")["status"], "True");
    }
    assert_contains(&misnamed.wait_for_condition("Degraded", "True", "RuleMatchesNothing"), "wrok");
    misnamed.wait_for_state("KeepingUp");

    wrong[3].change(&json!({"target": {"job": "watched"}}));
    wrong[3].wait_for_condition("Ready", "True", "Watching");
    assert_eq!(job.status().restarts, 0);
}

#[test]
fn the_memory_of_a_newer_weir_is_neither_used_nor_overwritten() {
    let namespace = Namespace::with_weir("newer-memory", &json!({}));
    let orders = namespace.autoscaler("orders", &json!({"target": target(watched_job())}));
    let memory = json!({"version": 999}).to_string();
    namespace.set_status(&orders.path, &json!({"memory": memory}));
    let _weir = namespace.start_weir();

    assert_contains(&orders.wait_for_state("MemoryUnreadable"), "a newer Weir");
    assert_eq!(orders.status()["memory"], memory);
    namespace.set_status(&orders.path, &json!({"memory": null}));
    orders.wait_for_state("KeepingUp");
}

#[test]
fn a_field_of_the_status_that_weir_cannot_read_is_named_and_costs_no_other() {
    let namespace = Namespace::with_weir("unreadable-field", &json!({}));
    let flink = JobManager::start(&["Source: orders", "work"], 2, 2);
    let orders = namespace.autoscaler("orders", &json!({"target": {"url": flink.url}}));
    // The API server takes any two digits for the hours of an offset.
    let last_rescale = json!({"time": "2026-03-02T18:00:00+99:00", "message": "work 1 -> 2"});
    let memory = json!({"version": 1, "vertices": {}, "reset": "monday"}).to_string();
    namespace.set_status(&orders.path, &json!({"lastRescale": last_rescale, "memory": memory}));
    let weir = namespace.start_weir();

    assert_contains(&weir.wait_for_line("status.lastRescale", SOON), "orders");
    let status = orders.wait_for("a memory of the job", |status| status["memory"].to_string().contains("submission"));
    assert_contains(status["memory"].as_str().unwrap(), "monday");
}

#[test]
fn a_resource_that_weir_cannot_read_stops_no_other() {
    let kube = KubeApi::start();
    let namespace = Namespace::create(&kube, "weir");
    namespace.helm(&["install"], &json!({"allowHosts": ["127.0.0.1"]}));
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/mode/enum/-";
    let newer_crd = json!([{"op": "add", "path": path, "value": "Predictive"}]).to_string();
    namespace.kubectl(&["patch", "crd/flinkautoscalers.weir.dev", "--type", "json", "--patch", &newer_crd]);
    let job = watched_job();
    let mut spec = at_least(2, &target(job));
    spec["mode"] = json!("Predictive");
    let (newer, plain) = (namespace.autoscaler("a", &spec), namespace.autoscaler("b", &json!({"target": target(job)})));
    let _weir = namespace.start_weir();

    assert_contains(&newer.wait_for_state("InvalidSpec"), "Predictive");
    plain.wait_for_state("KeepingUp");
    assert_eq!(job.requested("work").1, 1);
}
