//! Something between Weir and Flink misbehaves, from the moment of the rescale request.

use test_support::{Fault, secs};

use super::rig::Rig;
use crate::install::assert_contains;

fn from_the_request_on(mut rig: Rig, fault: Fault, reason: &str, words: &str) {
    rig.surge_into(fault, Some(fault));
    assert_contains(&rig.autoscaler.wait_for_condition("Ready", "False", reason), words);
    assert_eq!(crate::install::condition(&rig.autoscaler.status(), "Rescaling")["status"], "True");
    rig.proxy.set(None);
    rig.assert_recovers_with(1);
    assert_eq!(rig.job.status().restarts, 1);
}

#[test]
fn a_request_that_is_applied_but_whose_reply_is_lost() {
    from_the_request_on(Rig::paced("lost-reply"), Fault::LoseReply, "FlinkUnreachable", "cannot reach");
}

#[test]
#[ignore = "long suite"]
fn on_kafka_a_request_that_is_applied_but_whose_reply_is_lost() {
    from_the_request_on(Rig::start("lost-reply-kafka"), Fault::LoseReply, "FlinkUnreachable", "cannot reach");
}

#[test]
#[ignore = "long suite: slow, and a lost reply takes the same course"]
fn a_login_page_that_answers_200_in_flinks_place() {
    from_the_request_on(Rig::start("login-page"), Fault::LoginPage, "NotFlink", "an HTML page");
}

#[test]
#[ignore = "long suite"]
fn delays_past_the_time_limit() {
    from_the_request_on(Rig::start("delays"), Fault::Delay(secs(13)), "FlinkUnreachable", "no full reply in 10 s");
}

#[test]
#[ignore = "long suite"]
fn resets() {
    from_the_request_on(Rig::start("resets"), Fault::Reset, "FlinkUnreachable", "reset");
}

#[test]
#[ignore = "long suite"]
fn a_gateway_that_answers_503() {
    from_the_request_on(Rig::start("unavailable"), Fault::Unavailable, "FlinkUnreachable", "503");
}

#[test]
#[ignore = "long suite"]
fn truncated_replies() {
    from_the_request_on(Rig::start("truncated"), Fault::Truncate, "FlinkUnreachable", "cannot reach");
}

#[test]
#[ignore = "long suite"]
fn endless_replies() {
    from_the_request_on(Rig::start("endless"), Fault::Endless, "FlinkUnreachable", "no full reply in 10 s");
}

#[test]
#[ignore = "long suite"]
fn oversized_replies() {
    from_the_request_on(Rig::start("oversized"), Fault::Oversize, "JobTooLarge", "32 MiB");
}

fn with_flinks_clock(name: &str, ahead: i64, since: i64) {
    let mut rig = Rig::start(name);
    let clock = Fault::Clock { ahead, since };
    rig.surge_into(clock, Some(clock));
    rig.assert_recovers_with(1);
    rig.autoscaler.wait_for_event("RescaleVerified");
}

const HOURS: i64 = 3 * 3_600_000;

#[test]
#[ignore = "long suite"]
fn a_clock_that_is_hours_behind() {
    with_flinks_clock("clock-behind", -HOURS, 1_000_000_000_000);
}

#[test]
#[ignore = "long suite"]
fn a_clock_that_leaps_hours_ahead() {
    with_flinks_clock("clock-leaps", HOURS, jiff::Timestamp::now().as_millisecond() + 20_000);
}
