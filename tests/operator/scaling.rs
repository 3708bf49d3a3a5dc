//! From `kubectl apply` to a rescaled job.

use serde_json::{Value, json};
use test_support::{Cluster, Fault, Flink, Proxy, Version, holds_for, metrics, secs};

use crate::install::{Namespace, SOON, assert_contains, at_least, condition, easy, entry, flink, message, target};

/// `enrich` handles 200 records/s a subtask and `store` 400, so `enrich` hides `store` until it is grown.
fn orders(name: &str, rate: u32) -> Value {
    json!({"name": name, "checkpointSeconds": 3, "vertices": [
        {"name": "orders", "costMs": 0.2, "source": {"load": [[0, rate]]}},
        {"name": "enrich", "costMs": 5, "inputs": {"orders": "REBALANCE"}},
        {"name": "store", "costMs": 2.5, "inputs": {"enrich": "HASH"}},
    ]})
}

fn a_surge_and_a_fall(name: &str, flink: &Flink) {
    let namespace = Namespace::with_weir(name, &json!({}));
    let job = flink.submit(&orders(name, 120));
    let spec = json!({"target": target(&job), "mode": "Auto", "catchUpWithin": "60s", "scaleDown": {"after": "30s"}});
    let autoscaler = namespace.autoscaler("orders", &spec);
    let weir = namespace.start_weir();
    autoscaler.wait_for_state("KeepingUp");

    job.set_load("orders", 900);
    let grown = job.wait_for("a rescale", SOON, |now| now.restarts > 0);
    assert_contains(&autoscaler.wait_for_event("ScalingUp"), &format!("enrich 1 -> {}", grown.parallelism["enrich"]));
    assert_contains(&autoscaler.wait_for_event("BottleneckFound"), "enrich");
    let drained =
        job.wait_for("the backlog to drain", SOON, |now| now.seconds > grown.seconds + 5.0 && now.backlog < 900);
    let status = autoscaler.wait_for("the size that runs, and no bottleneck", |status| {
        entry(&status["vertices"], "name", "enrich")["parallelism"] == job.status().parallelism["enrich"]
            && condition(status, "Bottleneck")["status"] == "False"
    });
    assert_contains(status["lastRescale"]["message"].as_str().unwrap(), " -> ");

    job.set_load("orders", 120);
    job.wait_for("a scale-down", secs(240), |now| now.parallelism["enrich"] < drained.parallelism["enrich"]);
    autoscaler.wait_for_event("ScalingDown");
    let verified = format!(r#"weir_job_rescales_total{{namespace="{name}",autoscaler="orders",outcome="Verified"}} "#);
    assert!(metrics(&weir).lines().any(|line| line.strip_prefix(&verified).is_some_and(|count| count != "0")));
    namespace.kubectl(&["delete", &autoscaler.path]);
    assert!(job.counted_exactly_once("store"));
}

#[test]
fn on_flink_1_20_a_job_grows_with_a_surge_and_shrinks_after_it() {
    a_surge_and_a_fall("surge-1-20", flink());
}

#[test]
#[ignore = "long suite: a cluster of its own, for what 1.20 shows"]
fn on_flink_2_3_a_job_grows_with_a_surge_and_shrinks_after_it() {
    a_surge_and_a_fall("surge-2-3", &Cluster::new(Version::V2_3).quick().start());
}

#[test]
fn a_lasting_bottleneck_is_reported_once_and_outlasts_an_outage() {
    let namespace = Namespace::with_weir("recommend", &json!({}));
    let mut description = orders("recommend", 0);
    let wobble = (0..200).map(|step| json!([step * 3, if step % 2 == 0 { 310 } else { 370 }]));
    description["vertices"][0]["source"]["load"] = wobble.collect();
    let job = flink().submit(&description);
    let proxy = Proxy::before(&job.flink.url);
    let autoscaler = namespace.autoscaler("orders", &json!({"target": {"url": proxy.url, "job": "recommend"}}));
    let weir = namespace.start_weir();

    assert_contains(&autoscaler.wait_for_state("RecommendOnly"), "enrich 1 -> ");
    assert_contains(&autoscaler.wait_for_condition("Bottleneck", "True", "Underprovisioned"), "enrich");
    let status = autoscaler.status();
    assert!(entry(&status["vertices"], "name", "enrich")["recommendedParallelism"].as_u64().unwrap() >= 3, "{status}");
    let table = namespace.kubectl(&["get", "fas", "--no-headers"]);
    let columns: Vec<_> = table.split_whitespace().collect();
    assert_eq!(columns[..5], ["orders", "Recommend", "RecommendOnly", "enrich", "Underprovisioned"]);
    assert!(columns[6].trim_end_matches('s').parse::<u32>().is_ok_and(|lag| lag >= 10), "{table}");

    // Memory may be stored meanwhile; what people read is rewritten at most once, when the levels have settled.
    let mut versions = Vec::new();
    holds_for("the status stays still", secs(40), || {
        let mut status = autoscaler.status();
        status["memory"].take();
        versions.push(status);
        versions.dedup();
        versions.len() <= 2
    });

    drop(weir);
    proxy.set(Some(Fault::LoginPage));
    let _weir = namespace.start_weir();
    let blind = autoscaler.wait_for("the outage", |status| condition(status, "Ready")["status"] == "False");
    assert_eq!((&condition(&blind, "Bottleneck")["status"], &blind["level"]), (&json!("True"), &json!("UNKNOWN")));
    proxy.set(None);
    job.set_load("orders", 1);
    job.request(&[("enrich", 8), ("store", 4)]);
    autoscaler.wait_for_event("BottleneckCleared");
    assert_eq!(autoscaler.events("BottleneckFound").len(), 1);
    assert!(proxy.requests().iter().all(|request| request.starts_with("GET ")));
}

#[test]
fn a_job_without_checkpoints_is_left_alone_and_needs_attention() {
    let namespace = Namespace::with_weir("no-checkpoints", &json!({}));
    let mut description = easy("no-checkpoints");
    description["checkpointSeconds"] = json!(0);
    let job = flink().submit(&description);
    let autoscaler = namespace.autoscaler("orders", &at_least(2, &target(&job)));
    let _weir = namespace.start_weir();

    assert_contains(&autoscaler.wait_for_condition("Degraded", "True", "CheckpointingOff"), "allowStateLoss");
    assert_eq!(job.requested("work").1, 1);
    autoscaler.change(&json!({"allowStateLoss": true}));
    job.wait_for("the rescale", SOON, |now| now.parallelism["work"] == 2);
}

#[test]
fn every_kind_of_hold_stops_a_rescale_until_it_is_lifted() {
    let values = |paused| json!({"watchNamespace": "holds", "allowHosts": ["127.0.0.1"], "paused": paused});
    let namespace = Namespace::with_weir("holds", &values(true));
    let job = flink().submit(&easy("holds"));
    let always = |vertices| json!([{"schedule": "* * * * *", "duration": "1h", "vertices": vertices}]);
    let spec = json!({"target": target(&job), "mode": "Auto", "floors": always(json!([{"name": "work", "min": 3}]))});
    let first = namespace.autoscaler("first", &spec);
    let mut weir = namespace.start_weir();
    assert_contains(&first.wait_for_state("Paused"), "every rescale");
    weir.signal("TERM");
    weir.wait_for_exit(SOON);

    first.change(&json!({"freezes": [{"schedule": "* * * * *", "duration": "1h"}]}));
    namespace.helm(&["upgrade"], &values(false));
    let _weir = namespace.start_weir();
    first.wait_for_state("Frozen");

    namespace.kubectl(&["annotate", &first.path, "weir.dev/paused=true"]);
    first.change(&json!({"freezes": null}));
    first.wait_for_state("Paused");
    assert_eq!(first.status()["mode"], "Paused");

    let second =
        namespace.autoscaler("second", &json!({"target": {"url": job.flink.url, "job": "holds"}, "mode": "Auto"}));
    let claimed =
        second.wait_for("the rival claim", |status| condition(status, "Degraded")["reason"] == "ClaimedTwice");
    assert_contains(&message(&claimed, "Degraded"), "holds/first");
    namespace.kubectl(&["annotate", &first.path, "weir.dev/paused-"]);
    assert_contains(&first.wait_for_state("ClaimedTwice"), "holds/second");
    assert_eq!(job.requested("work").1, 1);

    second.change(&json!({"mode": "Recommend"}));
    job.wait_for("the floor", SOON, |now| now.parallelism["work"] == 3);
    namespace.kubectl(&["annotate", &first.path, "weir.dev/reset=now"]);
    first.wait_for_event("MemoryReset");
}

#[test]
fn an_approval_rescales_a_job_once_in_recommend_mode_and_a_stale_one_does_not() {
    let namespace = Namespace::with_weir("approval", &json!({}));
    let job = flink().submit(&orders("approval", 500));
    let autoscaler = namespace.autoscaler("orders", &json!({"target": target(&job)}));
    let _weir = namespace.start_weir();
    let approve = |id: &str| {
        namespace.kubectl(&["annotate", "--overwrite", &autoscaler.path, &format!("weir.dev/approve={id}")]);
    };
    let plan = || autoscaler.wait_for("a plan", |status| status["plan"]["id"].is_string())["plan"].clone();

    plan();
    approve("p00000000");
    assert_contains(&autoscaler.wait_for_event("ApprovalIgnored"), "names no plan on offer");
    assert_eq!(job.status().restarts, 0);

    // The command is pasted as the status gives it.
    let plan = plan();
    let (_, command) = plan["message"].as_str().unwrap().split_once("run: kubectl ").unwrap();
    assert_contains(&autoscaler.events("PlanProposed").concat(), command);
    namespace.kubectl(&command.split(' ').collect::<Vec<_>>());
    autoscaler.wait_for_event("RescaleVerified");

    job.set_load("orders", 3000);
    autoscaler
        .wait_for("another plan", |status| status["plan"]["id"].is_string() && status["plan"]["id"] != plan["id"]);
    approve("p00000001");
    autoscaler.wait_for("that answer", |status| status["memory"].as_str().unwrap().contains("p00000001"));
    approve(plan["id"].as_str().unwrap());
    autoscaler.wait_for("the used approval to be refused", |_| autoscaler.events("ApprovalIgnored").len() == 3);
    assert_eq!(job.status().restarts, 1);
}
