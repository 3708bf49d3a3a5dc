//! A restart comes at a good moment, is watched closely, and obeys the owner to the last.

use super::*;
use crate::engine::{Counters, Failure, Mode};

fn overloaded() -> Sim {
    Sim::brisk(simple(steady(500.0), 1), 1)
}

/// It has run for five minutes when its load rises fivefold.
fn surging() -> Sim {
    Sim::brisk(simple(stepping(60.0, 5.0 * MINUTE, 300.0), 1), 1)
}

impl Sim {
    fn since_checkpoint(&self) -> Seconds {
        self.flink.now() - self.flink.checkpoints.completed_at().unwrap()
    }

    /// From now on Flink reports one failure, at this moment.
    fn fail_once(&mut self, host_lost: bool) -> &mut Self {
        let (exception, message) = ("a.Rejected in work".into(), Some("row 4111".into()));
        let failure = Failure {
            id: self.flink.restarts.cast_signed(),
            at: self.flink.now(),
            exception,
            message,
            host_lost,
            ..Failure::default()
        };
        self.flink.tamper = Box::new(move |observation| observation.facts.failures = vec![failure.clone()]);
        self
    }
}

#[test]
fn a_new_run_is_undone_at_its_first_failure_unless_a_task_manager_was_lost() {
    let mut sim = overloaded();
    sim.until_applied().fail_once(false).run(11.0);
    assert_eq!(sim.requests()[1..], [[1, 1]]);

    let mut sim = overloaded();
    sim.policy.scale_down_after = None;
    assert_eq!(sim.until_applied().fail_once(true).run(10.0 * MINUTE).sent.len(), 1);
}

#[test]
fn what_an_exception_says_is_in_no_message_until_it_is_disclosed() {
    let mut sim = overloaded();
    sim.until_applied().fail_once(false).run(5.0 * MINUTE);
    for finding in [&sim.sent[1].finding, &sim.report().finding] {
        assert!(finding.message.contains("a.Rejected in work") && !finding.message.contains("4111"), "{finding}");
        assert!(finding.disclosed().message.contains("row 4111"), "{finding}");
    }
}

#[test]
fn a_job_that_gives_up_early_and_then_keeps_no_checkpoint_is_held() {
    for (attempts, are_retained, may_lose_state, grows) in [
        (3, false, false, false),
        (0, false, false, false),
        (3, true, false, true),
        (3, false, true, true),
        (1000, false, false, true),
    ] {
        let mut sim = overloaded();
        (sim.flink.checkpoints.are_retained, sim.policy.allow_state_loss) = (are_retained, may_lose_state);
        sim.flink.tamper = Box::new(move |observation| observation.facts.restart_attempts = Some(attempts));
        assert_eq!(!sim.run(2.0 * MINUTE).sent.is_empty(), grows, "{attempts} {are_retained} {may_lose_state}");
        if !grows {
            sim.assert_holds(Reason::CheckpointsNotRetained, "externalized-checkpoint-retention");
        }
    }
}

#[test]
fn a_job_that_ends_after_a_rescale_is_reported_as_that_and_its_next_submission_is_spared() {
    let mut sim = overloaded();
    let fatal = sim.until_applied().flink.sizes[1];
    let failure =
        Failure { id: 0, at: Moment(0.0), exception: "a.CannotRestore".into(), message: None, ..Failure::default() };
    let why = sim.weir.memory.note_end(Some(&failure), sim.flink.now()).unwrap();
    assert_says(&why, Reason::RescaleFailed, "the job ended as FAILED with a.CannotRestore");
    let noted = sim.weir.memory.clone();
    sim.weir.memory.note_end(Some(&failure), sim.flink.now() + 10.0);
    assert_eq!(sim.weir.memory, noted, "each look at the ended job would double the wait");

    sim.flink.redeploy(sim.flink.shape.clone());
    assert_eq!(sim.run(25.0 * MINUTE).sent.len(), 1);
    assert!(sim.run(HOUR).sent[1..].iter().all(|sent| sent.to[1] < fatal), "{:?}", sim.sent);
}

#[test]
fn a_rescale_after_which_records_stop_while_input_waits_is_undone_even_in_a_freeze() {
    let mut sim = overloaded();
    sim.flink.shape.0[1].penalty = std::rc::Rc::new(|size| if size > 1 { 1e9 } else { 1.0 });
    let applied = sim.until_applied().flink.time;
    sim.policy.frozen_until = Some(Moment(f64::MAX));
    assert!(sim.until_sent(2).flink.time - applied < MINUTE && sim.sent[1].to == [1, 1], "{:?}", sim.sent);
    assert_says(&sim.sent[1].finding, Reason::RollingBack, "though input waits");
    assert!(!sim.reasons[..sim.reasons.len() - 1].contains(&Reason::RescaleVerified), "{:?}", sim.reasons);
}

#[test]
fn a_rescale_after_which_results_stop_while_input_waits_is_undone() {
    let mut sim =
        Sim::brisk(Shape::chain([steady(500.0), Stage::new("work", 1, 100.0), Stage::new("sink", 1, 1e5)]), 1);
    sim.policy.rules = vec![rule("work", None, Some(2))];
    sim.until_sent(1).flink.shape.0[1].selectivity = 0.0;
    assert_says(&sim.until_sent(2).sent[1].finding, Reason::RollingBack, "sink has had no records");
}

#[test]
fn input_that_stops_and_a_window_that_is_silent_are_no_fault_of_a_rescale() {
    let window = Stage { burst_every: Some(HOUR), ..Stage::new("window", 1, 100.0) };
    let mut windowed = Sim::brisk(Shape::chain([steady(500.0), window, Stage::new("sink", 1, 1e5)]), 1);
    windowed.policy.rules = vec![rule("window", None, Some(2))];
    let mut stopped = overloaded();
    stopped.until_sent(1).flink.shape.0[0].load = Stage::source(|_| 0.0).load;
    for sim in [&mut windowed, &mut stopped] {
        sim.run(10.0 * MINUTE);
        assert!(sim.sent.len() == 1 && sim.reasons.contains(&Reason::RescaleVerified), "{:?}", sim.reasons);
    }
}

#[test]
fn brokers_that_do_not_answer_hold_a_verdict_only_while_the_job_gets_nothing_from_them_either() {
    let verdicts = |are_silent: bool, reads_nothing: bool| {
        let mut sim = Sim::brisk(Shape::chain([Stage { capacity: 100.0, ..stepping(60.0, MINUTE, 300.0) }]), 1);
        sim.policy.scale_down_after = None;
        sim.until_sent(1).flink.are_brokers_silent = are_silent;
        sim.flink.tamper = on_samples(move |sample| {
            let vertex = &mut sample.vertices[0];
            if reads_nothing && vertex.parallelism > 1 {
                let (totals, source) = (vertex.totals.as_mut().unwrap(), vertex.source.as_mut().unwrap());
                *totals = Counters { busy: Some(0.0), idle: totals.clock(1).unwrap(), ..Counters::default() };
                (source.records, source.backlog, vertex.subtasks) = (Some(0.0), None, None);
            }
        });
        let reasons = &sim.run(5.0 * MINUTE).reasons;
        [Reason::RescaleVerified, Reason::RollingBack].into_iter().find(|verdict| reasons.contains(verdict))
    };
    assert_eq!(verdicts(true, true), None);
    assert_eq!(verdicts(true, false), Some(Reason::RescaleVerified));
    assert_eq!(verdicts(false, true), Some(Reason::RollingBack));
}

#[test]
fn every_restart_of_a_job_that_is_well_follows_a_fresh_checkpoint_and_the_plan_says_what_it_replays() {
    let futile = Stage { shared_limit: 200.0, ..Stage::new("work", 2, 100.0) };
    for (interval, seed) in [10.0, MINUTE, HOUR].into_iter().zip(1..) {
        // The first restart is wanted within Flink's cooldown, and the second undoes it.
        let mut sim = Sim::brisk(Shape::chain([steady(600.0), futile.clone()]), seed);
        sim.flink.checkpoints.interval = Some(interval);
        for restarts in 1..=2 {
            let mut age = 0.0;
            while sim.flink.restarts < restarts {
                age = sim.flink.checkpoints.completed_at().map_or(f64::MAX, |_| sim.since_checkpoint());
                sim.run(1.0);
            }
            assert!(age <= 1.0, "restart {restarts} came {age} s after a checkpoint, with one every {interval} s");
        }
        assert_says(&sim.sent[0].finding, Reason::ScalingUp, "s of input replayed");
    }
}

#[test]
fn a_slow_checkpoint_is_waited_for_rather_than_a_long_replay_and_not_rather_than_a_short_one() {
    for (interval, waits) in [(HOUR, true), (10.0, false)] {
        let mut sim = surging();
        sim.flink.checkpoints.interval = Some(interval);
        sim.run(5.0 * MINUTE).flink.checkpoint_delay = 4.0 * MINUTE;
        let waited = sim.until_sent(1).flink.time - 5.0 * MINUTE;
        assert!(
            sim.since_checkpoint() <= 90.0 && (waited > 4.0 * MINUTE) == waits,
            "{waited} {}",
            sim.since_checkpoint()
        );
    }
}

/// Its request waits for slots that have not come.
fn waiting_for_slots() -> Sim {
    let mut sim = surging();
    (sim.flink.cluster.slots, sim.weir.environment.elastic) = (1, Some(true));
    sim.flink.checkpoints.interval = Some(HOUR);
    sim.until_sent(1).run(2.0 * MINUTE);
    sim
}

#[test]
fn a_request_that_waits_for_slots_keeps_its_checkpoint_recent() {
    let mut sim = waiting_for_slots();
    assert!(sim.run(10.0 * MINUTE).since_checkpoint() < MINUTE);
}

#[test]
fn a_pause_or_recommend_mode_withdraws_an_open_request_even_if_the_first_withdrawal_is_lost() {
    for is_paused in [true, false] {
        let mut sim = waiting_for_slots();
        (sim.policy.paused, sim.policy.mode) = (is_paused, if is_paused { Mode::Auto } else { Mode::Recommend });
        sim.drops_requests = true;
        assert_says(&sim.until_sent(2).sent[1].finding, Reason::Withdrawing, "taking the request back");
        sim.drops_requests = false;
        sim.run(MINUTE).flink.cluster.slots = 100;
        assert_eq!(sim.run(HOUR).flink.restarts, 0);
    }
}

#[test]
fn after_two_reversals_weir_leaves_the_job_to_the_other_controller_until_it_is_reset() {
    let mut sim = overloaded();
    for reversal in 1..=2 {
        sim.until_sent(reversal).run(15.0).flink.ask_for(&[1, 2]);
    }
    sim.run(MINUTE).restart_weir();
    assert_eq!(sim.run(3.0 * HOUR).sent.len(), 2);
    sim.assert_holds(Reason::OtherAutoscaler, "reversed Weir's rescales 2 times");
    sim.policy.reset = Some("stopped the other".into());
    assert_eq!(sim.run(MINUTE).sent.len(), 3);
}

#[test]
fn someone_who_goes_further_in_weirs_direction_is_no_rival() {
    let mut sim = Sim::new(simple(Stage::source(|time| 300.0 * (1.0 + (time / HOUR).floor()).powi(2)), 1), 1);
    for request in 1..=3 {
        let grown = sim.until_sent(request).run(5.0 * MINUTE).flink.sizes[1];
        sim.flink.ask_for(&[1, grown + 1]);
    }
    assert!(sim.run(MINUTE).weir.memory.reversals.is_empty());
}

#[test]
fn a_rescale_after_which_event_time_stands_still_is_undone() {
    for (stands_from, requests) in [(2, 2), (100, 1)] {
        let mut sim = Sim::brisk(Shape::chain([Stage { capacity: 100.0, ..stepping(60.0, MINUTE, 300.0) }]), 1);
        sim.policy.scale_down_after = None;
        // A subtask that gets no partition has no watermark.
        sim.flink.tamper = on_samples(move |sample| {
            let source = &mut sample.vertices[0];
            source.source.as_mut().unwrap().watermark = (source.parallelism < stands_from).then_some(sample.at.0);
        });
        assert_eq!(sim.run(15.0 * MINUTE).sent.len(), requests, "{:#?}", sim.sent);
        if let Some(undoing) = sim.sent.get(1) {
            assert_says(&undoing.finding, Reason::RollingBack, "the watermark of source has stood still");
        }
    }
}
