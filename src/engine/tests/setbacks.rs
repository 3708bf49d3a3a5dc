//! A second mishap comes on top of a rescale.

use super::*;
use crate::engine::{Failure, Memory, Ship};

/// It grows from 8 subtasks to about 70, at which it keeps failing.
fn failing_when_grown() -> Sim {
    let mut sim = Sim::brisk(simple(stepping(500.0, MINUTE, 5000.0), 8), 1);
    sim.flink.fails_at = Box::new(|sizes| sizes[1] > 50);
    sim
}

fn oversized() -> Sim {
    Sim::brisk(simple(steady(300.0), 24), 1)
}

/// It has just been grown from 2 subtasks, which an outside limit makes useless.
fn in_a_futile_trial() -> Sim {
    let limited = Stage { shared_limit: 200.0, ..Stage::new("work", 2, 100.0) };
    let mut sim = Sim::brisk(Shape::chain([steady(600.0), limited]), 1);
    sim.until_applied();
    sim
}

#[test]
fn a_freeze_does_not_withdraw_the_undoing_of_a_rescale_that_broke_checkpoints() {
    let mut sim = Sim::brisk(simple(stepping(500.0, MINUTE, 5000.0), 8), 1);
    (sim.flink.checkpoints_fail_at, sim.flink.cluster.cooldown) =
        (Box::new(|sizes: &[u32]| sizes[1] > 8), 3.0 * MINUTE);
    sim.until_applied();
    sim.policy.frozen_until = Some(Moment(f64::MAX));
    assert_eq!((sim.run(20.0 * MINUTE).sent.len(), sim.flink.sizes[1]), (2, 8));
}

#[test]
fn an_undoing_that_does_not_get_through_is_sent_until_it_does() {
    let mut sim = failing_when_grown();
    sim.until_sent(1).drops_requests = true;
    sim.run(20.0 * MINUTE).drops_requests = false;
    assert_eq!(sim.run(MINUTE).flink.sizes[1], 8);
}

#[test]
fn an_undoing_that_is_refused_is_tried_again_after_a_wait() {
    let mut sim = failing_when_grown();
    sim.until_sent(1).refuses_requests = true;
    let sent_at = sim.until_sent(2).flink.time;
    sim.refuses_requests = false;
    assert!(sim.until_sent(3).flink.time >= sent_at + 30.0 && sim.sent[2].to[1] == 8, "{:?}", sim.sent);
}

#[test]
fn a_minimum_does_not_creep_up_to_the_size_that_failed() {
    let mut sim = Sim::brisk(simple(steady(500.0), 8), 1);
    (sim.flink.fails_at, sim.policy.rules) =
        (Box::new(|sizes: &[u32]| sizes[1] > 60), vec![rule("work", Some(64), None)]);
    assert_eq!(sim.run(12.0 * HOUR).requests(), [[1, 64], [1, 8], [1, 36]]);
}

#[test]
fn a_scale_down_that_keeps_killing_task_managers_is_undone() {
    let mut sim = oversized();
    sim.run_until(|sim| sim.flink.sizes[1] < 24);
    for _ in 0..3 {
        sim.run(25.0).flink.lose_task_manager(0);
    }
    assert_eq!(sim.run(2.0 * MINUTE).flink.sizes[1], 24);
}

#[test]
fn slots_that_are_lost_before_the_verdict_do_not_pin_the_job_small() {
    let mut sim = Sim::brisk(simple(stepping(500.0, MINUTE, 2000.0), 8), 1);
    sim.until_applied();
    let grown = sim.flink.sizes[1];
    sim.flink.lose_task_manager(996);
    sim.run(HOUR).assert_holds(Reason::NotEnoughSlots, "add TaskManagers");
    assert_eq!((sim.sent.len(), sim.flink.asked["work"].upper), (1, grown));
}

#[test]
fn a_redeploy_during_a_scale_down_restores_the_size_that_was_known_to_work() {
    let mut sim = Sim::brisk(simple(stepping(1500.0, 10.0 * MINUTE, 300.0), 2), 1);
    let grown = sim.until_sent(1).sent[0].to[1];
    let requests = sim.until_sent(2).sent.len();
    sim.flink.redeploy(sim.flink.shape.clone());
    assert_eq!(sim.until_sent(requests + 1).sent[requests].to[1], grown);
}

#[test]
fn a_persons_rescale_is_not_taken_for_a_request_that_was_once_sent_twice() {
    let mut sim = Sim::new(simple(steady(500.0), 1), 1);
    sim.drops_requests = true;
    sim.until_sent(1).drops_requests = false;
    let grown = sim.run(10.0 * MINUTE).flink.sizes[1];
    sim.flink.ask_for(&[4, grown]);
    assert_eq!(sim.run(5.0 * MINUTE).flink.sizes, [4, grown]);
}

/// The job is on the default scheduler, does not run, and has failed so many times.
fn down(failures: usize) -> Box<dyn FnMut(&mut Observation)> {
    Box::new(move |observation| {
        observation.sample = Err(Reason::JobNotReady.because("deploying"));
        observation.facts.requirements = Err(Reason::NotRescalable.because("the default scheduler"));
        let failure = Failure {
            id: 0,
            at: Moment(f64::MAX),
            exception: "a.NoBuffers".into(),
            message: None,
            ..Failure::default()
        };
        observation.facts.failures = vec![failure; failures];
    })
}

#[test]
fn a_job_that_never_runs_again_needs_attention_and_a_redeploy_that_keeps_failing_is_undone() {
    let mut sim = Sim::brisk(simple(steady(500.0), 1), 1);
    sim.until_sent(1).flink.tamper = down(0);
    sim.run(HOUR).assert_holds(Reason::RescaleFailed, "do not all run");
    (sim.flink.tamper, sim.weir.environment.redeploys, sim.drops_requests) = (down(3), true, true);
    sim.until_sent(2).drops_requests = false;
    assert_eq!(sim.run(HOUR).requests()[1..], [[1, 1], [1, 1]], "the lost write is made again, and only that one");
}

#[test]
fn an_undoing_that_was_written_is_not_written_again_by_the_next_weir() {
    let mut sim = Sim::brisk(simple(steady(500.0), 1), 1);
    sim.until_sent(1).weir.environment.redeploys = true;
    sim.flink.tamper = down(3);
    sim.until_sent(2).restart_weir();
    assert_eq!(sim.run(HOUR).sent.len(), 2);
}

#[test]
fn failures_that_the_job_got_over_during_a_pause_undo_nothing() {
    let mut sim = Sim::brisk(simple(steady(500.0), 1), 1);
    sim.policy.scale_down_after = None;
    sim.until_sent(1).policy.paused = true;
    let failure = Failure {
        id: 0,
        at: sim.flink.now() + 1.0,
        exception: "a.SinkIsDown".into(),
        message: None,
        ..Failure::default()
    };
    sim.flink.tamper = Box::new(move |observation| observation.facts.failures = vec![failure.clone(); 3]);
    sim.run(MINUTE).assert_holds(Reason::RescaleFailed, "a.SinkIsDown");
    sim.run(HOUR).policy.paused = false;
    assert_eq!((sim.run(HOUR).sent.len(), sim.report().finding.reason), (1, Reason::KeepingUp));
}

#[test]
fn weirs_own_redeploy_to_the_submitted_size_is_not_restored() {
    let mut sim = Sim::brisk(simple(stepping(300.0, 10.0 * MINUTE, 50.0), 2), 1);
    sim.weir.environment.redeploys = true;
    sim.policy.rules = vec![rule("work", Some(2), None)];
    // Each restart is a new submission under the same id, as with `upgradeMode: last-state`.
    sim.flink.tamper = Box::new(|observation| {
        observation.facts.requirements = Err(Reason::NotRescalable.because("the default scheduler"));
        observation.submission.started = observation.sample.as_ref().map_or(0, |sample| sample.run.cast_signed());
    });
    sim.run(3.0 * HOUR);
    assert!(sim.sent.iter().all(|sent| sent.finding.reason != Reason::Restoring), "{:?}", sim.sent);
    assert!(sim.sent.len() >= 2 && sim.flink.sizes[1] == 2, "{:?}", sim.sent);
}

#[test]
fn an_outage_of_one_source_shrinks_nothing_though_weir_restarts_during_it() {
    let join = Stage::new("join", 16, 100.0).reading(0, Ship::Even).reading(1, Ship::Even);
    let rules = Stage { name: "rules".into(), ..steady(1.0) };
    let mut sim = Sim::new(Shape::chain([stepping(1000.0, 5.0 * HOUR, 0.0), rules, join]), 1);
    sim.run(5.2 * HOUR).restart_weir();
    sim.run(2.0 * HOUR).assert_untouched();
}

#[test]
fn one_vertex_whose_counters_stand_still_is_reported_for_as_long_as_they_do() {
    let mut sim = Sim::new(simple(steady(50.0), 1), 1);
    let mut frozen = None;
    sim.flink.tamper =
        on_samples(move |sample| sample.vertices[1] = frozen.get_or_insert(sample.vertices[1].clone()).clone());
    sim.run(HOUR).assert_holds(Reason::MetricsUnavailable, "no fresh metrics");
}

#[test]
fn a_stored_intent_with_an_impossible_size_is_dropped() {
    let mut stored = serde_json::json!(Sim::brisk(simple(steady(500.0), 1), 1).until_sent(1).weir.memory);
    stored["intent"]["changes"]["work"]["from"] = 0.into();
    let memory = Memory::from_json(stored).unwrap();
    assert_eq!((memory.intent, memory.unread, memory.vertices.len()), (None, vec!["intent".into()], 2));
}

#[test]
fn a_futile_rescale_is_still_undone_after_the_job_manager_has_failed_over() {
    let mut sim = in_a_futile_trial();
    sim.flink.lose_job_manager();
    assert_eq!((sim.run(10.0 * MINUTE).sent.len(), sim.flink.sizes[1]), (2, 2));
}

#[test]
fn a_savepoint_is_not_aborted_for_a_rescale() {
    let mut sim = Sim::brisk(simple(steady(500.0), 1), 1);
    sim.flink.checkpoints.is_taking_savepoint = true;
    sim.run(5.0 * MINUTE).assert_holds(Reason::AwaitingCheckpoint, "savepoint");
    sim.flink.checkpoints.is_taking_savepoint = false;
    assert_eq!((sim.sent.len(), sim.run(MINUTE).sent.len()), (0, 1));
}

#[test]
fn a_savepoint_is_not_aborted_to_undo_a_futile_rescale() {
    let mut sim = in_a_futile_trial();
    sim.flink.checkpoints.is_taking_savepoint = true;
    sim.run(10.0 * MINUTE).assert_holds(Reason::AwaitingCheckpoint, "savepoint");
    sim.flink.checkpoints.is_taking_savepoint = false;
    assert_eq!((sim.sent.len(), sim.run(2.0 * MINUTE).flink.sizes[1]), (1, 2));
}

#[test]
fn a_rescale_that_ends_the_job_each_time_is_tried_ever_more_rarely() {
    let mut sim = Sim::brisk(simple(steady(500.0), 1), 1);
    for _ in 0..8 {
        sim.until_applied();
        sim.flink.redeploy(sim.flink.shape.clone());
        sim.run_until(|sim| sim.weir.memory.intent.is_none());
    }
    assert_eq!(sim.run(HOUR).sent.len(), 8);
    sim.assert_holds(Reason::RescaleAbandoned, "the next try is at 2027-");
}

#[test]
fn a_withdrawal_does_not_ask_for_less_than_the_job_had() {
    let mut sim = Sim::brisk(simple(stepping(500.0, MINUTE, 2000.0), 8), 1);
    sim.flink.cluster.cooldown = 5.0 * MINUTE;
    sim.until_sent(1).flink.lose_task_manager(996);
    sim.run(3.0 * HOUR);
    assert_eq!((sim.sent.len(), sim.flink.asked["work"].upper), (2, 8), "{:?}", sim.sent);
    assert!(sim.weir.memory.intent.is_none());
}

#[test]
fn a_persons_rescale_of_another_vertex_ends_the_trial_and_stays() {
    let mut sim = in_a_futile_trial();
    sim.flink.ask_for(&[3, sim.flink.sizes[1]]);
    sim.run_until(|sim| sim.weir.memory.intent.is_none())
        .assert_holds(Reason::RescaleAbandoned, "someone else resized the job");
    assert_eq!((sim.sent.len(), sim.flink.asked[&sim.flink.shape.0[0].name].upper), (1, 3));
}

#[test]
fn a_verdict_that_waits_for_metrics_says_so_and_comes_when_they_do() {
    let mut sim = Sim::brisk(simple(steady(500.0), 1), 1);
    sim.until_applied().flink.tamper = on_samples(|sample| sample.vertices[1].totals = None);
    sim.run(10.0 * MINUTE).assert_holds(Reason::MetricsUnavailable, "has no verdict yet");
    sim.flink.tamper = on_samples(|_| {});
    sim.run_until(|sim| sim.reasons.contains(&Reason::RescaleVerified));
    assert_eq!(sim.sent.len(), 1);
}

#[test]
fn slots_that_come_late_every_morning_cost_the_same_wait_each_day() {
    let daily = Stage::source(|time| if (HOUR..8.0 * HOUR).contains(&(time % DAY)) { 900.0 } else { 60.0 });
    let mut sim = Sim::new(simple(daily, 1), 1);
    // TaskManagers of one slot each, or the nightly scale-down would free none.
    (sim.flink.cluster.elastic, sim.flink.cluster.task_managers, sim.flink.tick) = (true, 100, 10.0);
    for day in 0..4 {
        sim.flink.cluster.slots = sim.flink.sizes[1];
        let sent = sim.sent.len();
        assert_says(&sim.until_sent(sent + 2).sent[sent + 1].finding, Reason::Withdrawing, "did not come");
        sim.flink.cluster.slots = 100;
        let waited = sim.until_sent(sent + 3).sent[sent + 2].at - sim.sent[sent + 1].at;
        assert!(waited < 32.0 * MINUTE, "{waited} s on day {day}");
        sim.run(DAY - sim.flink.time % DAY);
    }
}

#[test]
fn a_scale_down_that_was_refused_does_not_hold_a_scale_up() {
    let mut sim = oversized();
    sim.refuses_requests = true;
    sim.until_sent(4).refuses_requests = false;
    sim.flink.shape.0[0].load = Stage::source(|_| 5000.0).load;
    assert!(sim.run(MINUTE).flink.sizes[1] > 50, "{:?}", sim.sent);
}
