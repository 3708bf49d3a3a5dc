//! Faults while a rescale waits for its pods. `docs/faults.md` has the table.

use serde_json::json;
use test_support::namespace::SOON;
use test_support::{Bed, Process, Version, holds_for, secs, wait_until};

use crate::jobs::{IN_A_WHILE, TASK_MANAGERS, autoscale, orders, start_weir, start_weir_again};

/// `fault` strikes once Flink has asked for two more pods, which come 40 s late. Returns how often the job restarted.
fn restarts_after(bed: &Bed, fault: impl FnOnce(&mut Process)) -> u32 {
    let mut weir = start_weir(bed, &json!({}));
    let options = ["taskmanager.numberOfTaskSlots=2", "heartbeat.interval=2000", "heartbeat.timeout=15000"];
    let job = bed.run_natively("orders", Version::V2_3, &orders(10), &options);
    let autoscaler = autoscale(bed, &job, &json!({"maxSlots": 8, "catchUpWithin": "2m"}));
    autoscaler.wait_for_state("KeepingUp");
    let before = job.status().restarts;
    bed.delay_pods(&[40, 40]);
    job.set_load("orders", 540);
    wait_until("two more pods", SOON, || bed.pods(TASK_MANAGERS).len() == 4);
    fault(&mut weir);

    let is_mended =
        |now: &test_support::Status| now.parallelism["enrich"] == 8 && f64::from(now.backlog) < 2.0 * now.rate;
    let restarts = job.wait_for("the job to catch up", IN_A_WHILE, is_mended).restarts;
    autoscaler.wait_for_state("KeepingUp");
    holds_for("no further restart", secs(15), || job.status().restarts == restarts);
    assert!(job.counted_exactly_once("store") && autoscaler.events("RollingBack").is_empty());
    assert_eq!(autoscaler.events("ScalingUp").len(), 1);
    restarts - before
}

#[test]
#[ignore = "long suite"]
fn weir_is_killed_while_the_pods_are_on_their_way() {
    Bed::run(|bed| {
        let restarts = restarts_after(bed, |weir| {
            weir.signal("KILL");
            *weir = start_weir_again(bed);
        });
        assert_eq!(restarts, 1);
    });
}

#[test]
#[ignore = "long suite"]
fn a_running_task_manager_is_evicted_while_the_pods_are_on_their_way() {
    Bed::run(|bed| {
        let restarts = restarts_after(bed, |_| bed.evict(bed.pods(TASK_MANAGERS).iter().min().unwrap()));
        assert!((1..=3).contains(&restarts), "{restarts}");
    });
}
