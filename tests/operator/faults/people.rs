//! Someone changes the job or the resource in the middle of a rescale.

use serde_json::json;
use test_support::{Fault, holds_for, secs};

use super::rig::{Rig, orders, spec};
use crate::install::{Namespace, SOON, assert_contains, flink};

#[test]
fn the_job_is_rescaled_by_hand() {
    rescale_by_hand(Rig::paced("by-hand"));
}

#[test]
#[ignore = "long suite"]
fn on_kafka_the_job_is_rescaled_by_hand() {
    rescale_by_hand(Rig::start("by-hand-kafka"));
}

fn rescale_by_hand(mut rig: Rig) {
    rig.surge_into(Fault::LoseReply, Some(Fault::Unavailable));
    rig.job.wait_for("the rescale", SOON, |now| now.restarts > 0);
    rig.job.request(&[("enrich", 19), ("store", 9)]);
    rig.proxy.set(None);
    assert_contains(&rig.autoscaler.wait_for_event("ChangeAdopted"), "19");
    rig.assert_recovers_with(1);
    assert_eq!(rig.job.status().parallelism["enrich"], 19);
}

#[test]
#[ignore = "long suite"]
fn the_job_is_cancelled_and_resubmitted_from_its_checkpoint() {
    let mut description = orders("resubmitted");
    description["flink"] =
        json!({"execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION"});
    let mut rig = Rig::of(Namespace::with_weir("resubmitted", &json!({})), flink().submit(&description));
    rig.surge_until_applied();
    rig.job.resubmit_from_checkpoint();
    rig.autoscaler.wait_for("the new job", |status| status["job"]["id"] == rig.job.id);
    // One for each submission.
    rig.assert_recovers_with(2);
}

#[test]
#[ignore = "long suite"]
fn the_resource_is_switched_to_recommend_while_a_request_is_lost() {
    let mut rig = Rig::start("edited");
    rig.surge_into(Fault::Reset, Some(Fault::Reset));
    rig.autoscaler.change(&json!({"mode": "Recommend"}));
    rig.autoscaler.wait_for_state("FlinkUnreachable");
    rig.proxy.set(None);
    assert_contains(&rig.autoscaler.wait_for_event("RescaleAbandoned"), "never reached Flink");
    rig.autoscaler.wait_for_state("RecommendOnly");
    assert_eq!(rig.proxy.rescales(), 0);
    rig.autoscaler.change(&json!({"mode": "Auto"}));
    rig.assert_recovers_with(1);
}

#[test]
#[ignore = "long suite"]
fn the_resource_is_deleted_while_a_request_is_on_its_way_and_made_again() {
    let mut rig = Rig::start("deleted");
    rig.surge_into(Fault::Hold, None);
    rig.namespace.kubectl(&["delete", &rig.autoscaler.path]);
    rig.proxy.release();
    rig.job.wait_for("the rescale", SOON, |now| now.restarts > 0);
    holds_for("the job to stay as it is", secs(15), || rig.job.status().restarts == 1);
    rig.autoscaler = rig.namespace.autoscaler("orders", &spec(&rig.proxy, &rig.job));
    rig.autoscaler.wait_for_event("StartingAfresh");
    rig.assert_recovers_with(1);
}
