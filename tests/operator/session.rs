//! Jobs that share the slots of a real session cluster.

use std::thread;

use serde_json::{Value, json};
use test_support::{Cluster, Flink, Inbox, Job, Version, Weir, holds_for, secs, wait_until};

use crate::install::{Autoscaler, Namespace, SOON, assert_contains, kube, message};

/// One subtask of `work` takes 100 records a second.
fn description(name: &str, size: u32, rate: u32) -> Value {
    json!({"name": name, "checkpointSeconds": 5, "maxParallelism": 120,
    "flink": {"execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION"},
    "vertices": [
        {"name": "in", "source": {"load": [[0, rate]]}},
        {"name": "work", "parallelism": size, "costMs": 10, "inputs": {"in": "REBALANCE"}},
    ]})
}

fn autoscale<'a>(namespace: Namespace<'a>, job: &Job, priority: i32) -> Autoscaler<'a> {
    let target = json!({"url": job.flink.url, "job": job.name});
    namespace.autoscaler(&job.name, &json!({"target": target, "mode": "Auto", "priority": priority}))
}

fn asked(job: &Job) -> u64 {
    job.try_get("/resource-requirements").map_or(0, |all| {
        all.as_object().unwrap().values().filter_map(|one| one["parallelism"]["upperBound"].as_u64()).max().unwrap()
    })
}

/// The first `jobs` of three surge. Returns how long the first, which has the highest priority, took to catch up.
fn surge(name: &str, flink: &Flink, replicas: usize, jobs: usize, until_it_calms: bool) -> f64 {
    let namespace = Namespace::with_weir(name, &json!({}));
    let all: Vec<Job> =
        ["first", "second", "third"].iter().map(|name| flink.submit(&description(name, 1, 50))).collect();
    let autoscalers: Vec<_> =
        all.iter().zip([5, 0, 0]).map(|(job, priority)| autoscale(namespace, job, priority)).collect();
    let _replicas: Vec<_> = (0..replicas).map(|_| namespace.start_weir()).collect();
    for autoscaler in &autoscalers {
        autoscaler.wait_for_state("KeepingUp");
    }
    let assert_no_slot_twice = || assert!(all.iter().map(asked).sum::<u64>() <= 12, "a slot is promised twice");

    let began = all[0].status().seconds;
    all[..jobs].iter().rev().for_each(|job| job.set_load("in", 560));
    let caught_up = all[0].wait_for("the first to catch up", secs(300), |now| {
        assert_no_slot_twice();
        now.restarts > 0 && now.backlog < 560
    });
    assert_contains(
        &autoscalers[0].wait_for_event("ScalingUp"),
        &format!("work 1 -> {}", caught_up.parallelism["work"]),
    );
    if jobs > 1 {
        let holders = format!("{name}/first (priority 5) has {}", caught_up.parallelism["work"]);
        autoscalers[2].wait_for("who holds the slots", |status| message(status, "Degraded").contains(&holders));
    }
    if until_it_calms {
        all[0].set_load("in", 50);
        wait_until("the others to get the slots", secs(600), || {
            assert_no_slot_twice();
            all[1..].iter().map(|job| job.status().parallelism["work"]).sum::<u32>() >= 10
        });
    }
    for job in &all {
        let now = job.status();
        println!("{name}: {} is at {} after {} restarts", job.name, now.parallelism["work"], now.restarts);
        assert!(now.restarts <= 2, "{} restarted {} times", job.name, now.restarts);
    }
    println!("{name}: the first caught up in {:.0} s", caught_up.seconds - began);
    caught_up.seconds - began
}

#[test]
fn three_jobs_that_surge_together_under_two_replicas_get_one_plan() {
    surge("one-plan", &Cluster::new(Version::V1_20).quick().task_managers(1, 12).start(), 2, 3, false);
}

#[test]
#[ignore = "long suite: three clusters, on Flink's default timings"]
fn the_highest_priority_catches_up_as_if_alone_and_the_others_get_its_slots_when_it_calms() {
    let run = |name: &'static str, replicas, jobs| {
        let work =
            move || surge(name, &Cluster::new(Version::V1_20).task_managers(1, 12).start(), replicas, jobs, jobs > 1);
        thread::Builder::new().name(name.into()).spawn(work).unwrap()
    };
    let runs = [run("plan-alone", 1, 1), run("plan-together", 1, 3), run("plan-replicas", 2, 3)];
    let [alone, together, with_replicas] = runs.map(|run| run.join().unwrap());
    assert!(together.max(with_replicas) <= alone + 15.0, "{together} s and {with_replicas} s, against {alone} s alone");
}

#[test]
fn a_jobs_slots_are_kept_through_its_deploy_and_a_job_that_cannot_start_is_told_who_holds_them() {
    let flink = Cluster::new(Version::V1_20).quick().task_managers(1, 6).start();
    let (namespace, webhook) = (Namespace::with_weir("deploy", &json!({"alerts": {"after": "5s"}})), Inbox::start());
    let (mut neighbour, short) =
        (flink.submit(&description("neighbour", 4, 300)), flink.submit(&description("short", 2, 500)));
    let needy = autoscale(namespace, &short, 0);
    let _weir = Weir::spawn(namespace.weir_command().env("WEIR_WEBHOOK_URL", &webhook.url));
    assert_contains(&needy.wait_for_state("NotEnoughSlots"), "other jobs have 4");

    wait_until("a checkpoint", SOON, || neighbour.checkpoints("completed") > 0);
    neighbour.resubmit_from_checkpoint_after(|| {
        holds_for("the slots stay the neighbour's", secs(40), || asked(&short) == 2);
    });
    wait_until("the neighbour to run again", SOON, || neighbour.state() == "RUNNING");
    assert_eq!(
        (asked(&short), short.status().restarts, flink.get("/overview")["slots-available"].as_u64()),
        (2, 0, Some(0))
    );

    flink.submit_without_waiting(&description("latecomer", 1, 10));
    namespace.autoscaler("latecomer", &json!({"target": {"url": flink.url, "job": "latecomer"}}));
    let alert = webhook.wait_for(&["WeirLimitReached", "cannot start"]).to_string();
    assert_contains(&alert, "deploy/short (priority 0) has 2; other jobs have 4");
}

#[test]
fn diagnose_finds_the_job_of_a_resource_and_names_the_right_that_it_lacks() {
    let namespace = Namespace::create(kube(), "by-name");
    namespace.autoscaler("direct", &json!({"target": crate::install::target(crate::install::watched_job())}));
    namespace.autoscaler("orders", &json!({"target": {"url": "http://orders-rest:8081"}}));
    namespace.rest_service("orders-rest");
    namespace.kubectl(&["create", "serviceaccount", "reader"]);
    let config = kube().kubeconfig_of(namespace.name, "reader");
    let diagnose = |name| Weir::run(&["diagnose", name, "--kubeconfig", config.to_str().unwrap()]);
    let grant = |role: &str, resource: &str| {
        namespace.kubectl(&["create", "role", role, "--verb=get", "--resource", resource]);
        namespace.kubectl(&["create", "rolebinding", role, "--role", role, "--serviceaccount=by-name:reader"]);
    };
    let says = |name, words: &str| wait_until(words, SOON, || diagnose(name).stderr.contains(words));

    says("by-name/orders", "you may not get flinkautoscalers in namespace by-name");
    grant("resources", "flinkautoscalers");
    says("by-name/orders", "the right to get services/proxy");
    says("by-name/ordres", "there is no FlinkAutoscaler by-name/ordres");
    grant("proxy", "services/proxy");
    says("by-name/orders", "cannot reach http://orders-rest:8081");
    assert_contains(&diagnose("by-name/direct").stdout, "work");
}
