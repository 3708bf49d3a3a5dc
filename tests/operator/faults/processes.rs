//! A process dies or freezes: Weir, the API server, a broker, a TaskManager or the JobManager.

use serde_json::json;
use test_support::{Cluster, Fault, Kafka, KubeApi, Version, holds_for, secs, wait_until};

use super::rig::{Rig, SURGE, kafka, orders, orders_on};
use crate::install::{Namespace, SOON, assert_contains, flink, kube};

#[test]
fn weir_is_killed_between_its_intent_and_its_request() {
    kill_weir_between_its_intent_and_its_request(Rig::paced("kill-before"));
}

#[test]
#[ignore = "long suite"]
fn on_kafka_weir_is_killed_between_its_intent_and_its_request() {
    kill_weir_between_its_intent_and_its_request(Rig::start("kill-before-kafka"));
}

fn kill_weir_between_its_intent_and_its_request(mut rig: Rig) {
    rig.surge_into(Fault::Reset, None);
    rig.kill_and_replace_weir();
    rig.assert_recovers_with(1);
    rig.autoscaler.wait_for_event("RescaleVerified");
}

#[test]
fn weir_is_killed_as_its_request_arrives() {
    kill_weir_as_its_request_arrives(Rig::paced("kill-during"));
}

#[test]
#[ignore = "long suite"]
fn on_kafka_weir_is_killed_as_its_request_arrives() {
    kill_weir_as_its_request_arrives(Rig::start("kill-during-kafka"));
}

fn kill_weir_as_its_request_arrives(mut rig: Rig) {
    rig.surge_into(Fault::Delay(secs(2)), None);
    rig.kill_and_replace_weir();
    rig.assert_recovers_with(1);
    rig.autoscaler.wait_for_event("RescaleVerified");
}

#[test]
#[ignore = "long suite"]
fn weir_is_killed_before_its_verdict_and_again_as_it_undoes_a_futile_rescale() {
    let mut description = orders_on(kafka(), "kill-after");
    description["vertices"][1]["sharedLimit"] = json!(100);
    let mut rig = Rig::of(Namespace::with_weir("kill-after", &json!({})), flink().submit(&description));
    rig.surge_until_applied();
    rig.proxy.await_put(Fault::Reset, None);
    rig.kill_and_replace_weir();
    wait_until("the request that undoes it", secs(300), || rig.proxy.has_met_put());
    rig.kill_and_replace_weir();
    rig.autoscaler.wait_for_condition("Bottleneck", "True", "ExternalLimit");
    assert_eq!(rig.job.wait_for("the old size", SOON, |now| now.restarts == 2).parallelism["enrich"], 1);
    rig.autoscaler.wait_for_state("ScalingDoesNotHelp");
    rig.job.set_load("orders", 1);
    assert!(rig.job.wait_for("the backlog", secs(900), |now| now.backlog < 100).restarts == 2);
    assert!(rig.proxy.rescales() == 2 && rig.job.counted_exactly_once("store"));
}

#[test]
#[ignore = "long suite"]
fn a_replica_is_frozen_past_its_lease_and_its_late_request_is_repaired() {
    let mut rig = Rig::start("frozen");
    rig.surge_into(Fault::Hold, None);
    rig.weir.signal("STOP");
    let mut frozen = std::mem::replace(&mut rig.weir, rig.namespace.start_weir());
    rig.autoscaler.wait_for_event("RescaleVerified");
    rig.autoscaler.change(&json!({"vertices": [{"name": "enrich", "min": 20}]}));
    wait_until("a second verdict", SOON, || rig.autoscaler.events("RescaleVerified").len() == 2);

    frozen.signal("CONT");
    rig.proxy.release();
    assert_contains(&rig.autoscaler.wait_for_event("Restoring"), "reached Flink late");
    // Two rescales, the late request, and its repair.
    rig.assert_recovers_with(4);
    assert!(frozen.is_running() && rig.job.requested("enrich").1 == 20);
}

#[test]
#[ignore = "long suite"]
fn the_api_server_is_down_before_the_intent_and_again_after_it() {
    let kube = KubeApi::start();
    let namespace = Namespace::create(&kube, "api-down");
    namespace.helm(&["install"], &json!({"allowHosts": ["127.0.0.1"]}));
    kube.kubectl(&["wait", "--for", "condition=Established", "crd", "--all"]).success();
    let mut rig = Rig::of(namespace, flink().submit(&orders_on(kafka(), "api-down")));

    rig.proxy.await_put(Fault::Hold, None);
    kube.while_down(|| {
        rig.job.set_load("orders", SURGE);
        holds_for("no request without an intent", secs(40), || !rig.proxy.has_met_put());
    });
    wait_until("Weir's request", SOON, || rig.proxy.has_met_put());
    kube.while_down(|| {
        rig.proxy.release();
        let restarted = rig.job.wait_for("the rescale", SOON, |now| now.restarts > 0);
        rig.job.wait_for("the Lease to lapse", SOON, |now| now.seconds > restarted.seconds + 20.0);
    });
    rig.assert_recovers_with(1);
}

#[test]
#[ignore = "long suite"]
fn a_task_manager_is_killed_before_the_verdict() {
    let cluster = Cluster::new(Version::V1_20).quick().set("heartbeat.interval", "2000").for_named_task_managers(16);
    let flink = cluster.start();
    let [doomed, _survivor] = ["doomed", "survivor"].map(|name| flink.add_named_task_manager(name));
    let mut rig =
        Rig::of(Namespace::with_weir("tm-killed", &json!({})), flink.submit(&orders_on(kafka(), "tm-killed")));
    rig.surge_until_applied();
    drop(doomed);
    rig.job.wait_for("the failover", SOON, |now| now.restarts > 1);
    rig.assert_recovers_with(1);
    assert!(!rig.autoscaler.status()["memory"].as_str().unwrap().contains("ceiling"));
}

#[test]
#[ignore = "long suite"]
fn the_job_manager_is_killed_before_the_verdict_and_restarted() {
    let namespace = Namespace::with_weir("jm-killed", &json!({}));
    let cluster = (Cluster::new(Version::V1_20).quick().set("heartbeat.interval", "2000"))
        .set("high-availability.type", "kubernetes")
        .set("high-availability.storageDir", &format!("file://{}", test_support::scratch("ha").display()))
        .set("kubernetes.config.file", &kube().kubeconfig().to_string_lossy())
        .set("kubernetes.namespace", namespace.name)
        .set("kubernetes.cluster-id", "orders");
    let mut rig = Rig::of(namespace, cluster.run_application(&orders("jm-killed")));
    rig.surge_until_applied();
    let sizes = rig.job.requested("enrich");
    rig.job.flink.while_job_manager_is_down(|| {
        rig.autoscaler.wait_for_condition("Ready", "False", "FlinkUnreachable");
    });
    rig.autoscaler.wait_for_state("KeepingUp");
    rig.assert_recovers_with(1);
    assert_eq!(rig.job.requested("enrich"), sizes);
}

#[test]
#[ignore = "long suite"]
fn the_broker_hangs_from_the_request_on() {
    let kafka = Kafka::start();
    let job = flink().submit(&orders_on(&kafka, "broker-hangs"));
    let mut rig = Rig::of(Namespace::with_weir("broker-hangs", &json!({})), job);
    rig.name_the_broker(&kafka);
    rig.surge_into(Fault::Hold, None);
    kafka.while_it_hangs(|| {
        rig.proxy.release();
        rig.autoscaler.wait_for("the warning", |status| status["conditions"].to_string().contains("did not answer"));
        holds_for("the job to stay as it is without input", secs(25), || rig.proxy.rescales() == 1);
    });
    rig.assert_recovers_with(1);
}
