//! A job whose owner has said how late it may be. Its subtasks take 100 records a second each.

use super::{HOUR, MINUTE, rule, simple, steady, stepping};
use crate::engine::{Mode, Reason, Seconds, whole};
use crate::sim::{Kafka, Sim, Stage};

fn within(max_lag: Seconds, source: Stage, size: u32) -> Sim {
    let mut sim = Sim::new(simple(source, size), 1);
    (sim.policy.max_lag, sim.flink.checkpoints.interval) = (Some(max_lag), Some(MINUTE));
    sim
}

fn has_warned(sim: &Sim, reason: Reason) -> bool {
    sim.report().warnings.iter().any(|warning| warning.reason == reason)
}

#[test]
fn a_spike_that_the_bound_allows_is_ridden_out() {
    let spike = || Stage::source(|time| if (10.0 * MINUTE..12.0 * MINUTE).contains(&time) { 700.0 } else { 300.0 });
    let mut sim = within(5.0 * MINUTE, spike(), 4);
    sim.run(30.0 * MINUTE).assert_untouched();
    assert!(sim.reasons.contains(&Reason::WithinMaxLag) && sim.flink.backlog() < 300.0, "{:?}", sim.reasons);
    assert!(!Sim::new(simple(spike(), 4), 1).run(30.0 * MINUTE).sent.is_empty());
}

#[test]
fn a_lasting_surge_takes_one_rescale_in_time() {
    for surge in [500.0, 1000.0, 3000.0] {
        let mut sim = within(5.0 * MINUTE, stepping(300.0, 10.0 * MINUTE, surge), 4);
        sim.flink.cluster.slots = 128;
        for _ in 0..240 {
            assert!(!has_warned(sim.run(10.0), Reason::MaxLagExceeded), "{surge}: {:?}", sim.sent);
        }
        assert_eq!(
            sim.sent.iter().filter(|sent| sent.finding.reason == Reason::ScalingUp).count(),
            1,
            "{:?}",
            sim.sent
        );
    }
}

#[test]
fn the_target_utilization_is_no_cap_and_a_floor_still_holds() {
    within(5.0 * MINUTE, steady(950.0), 10).run(2.0 * HOUR).assert_untouched();
    let mut sim = within(5.0 * MINUTE, steady(100.0), 20);
    sim.policy.rules = vec![rule("work", Some(6), None)];
    assert_eq!(sim.run(12.0 * HOUR).flink.sizes[1], 6);
}

#[test]
fn a_bound_below_what_a_rescale_takes_is_said_to_be_one_and_the_job_is_still_mended() {
    let mut sim = within(15.0, stepping(300.0, 5.0 * MINUTE, 900.0), 4);
    sim.run(20.0 * MINUTE).assert_warns(Reason::MaxLagNotUsed, "set a longer maxLag");
    assert!(sim.flink.sizes[1] >= 12 && sim.flink.backlog() < 900.0, "{:?}", sim.sent);
}

#[test]
fn where_weir_cannot_grow_the_job_it_warns_before_the_bound_is_passed_and_then_that_it_is() {
    for is_capped in [true, false] {
        let mut sim = within(5.0 * MINUTE, stepping(300.0, 5.0 * MINUTE, 900.0), 4);
        if is_capped {
            sim.policy.max_slots = Some(4);
        } else {
            sim.policy.mode = Mode::Recommend;
        }
        sim.run(MINUTE)
            .run_until(|sim| has_warned(sim, Reason::MaxLagAtRisk) || has_warned(sim, Reason::MaxLagExceeded));
        sim.assert_warns(Reason::MaxLagAtRisk, "will pass its maxLag of 5 min");
        sim.run(10.0 * MINUTE).assert_warns(Reason::MaxLagExceeded, "has passed its maxLag");
    }
}

#[test]
fn a_burst_on_kafka_after_a_silence_is_never_said_to_be_older_than_it_is() {
    for seed in 0..8 {
        let load = |time: Seconds| if time % 300.0 >= 260.0 { 1200.0 } else { 0.0 };
        let source = Stage { partitions: Some(24), kafka: Some(Kafka::default()), ..Stage::source(load) };
        let mut sim = Sim::new(simple(source, 6), seed);
        (sim.policy.max_lag, sim.policy.mode) = (Some(2.0 * MINUTE), Mode::Recommend);
        for _ in 0..180 {
            assert!(!has_warned(sim.run(10.0), Reason::MaxLagExceeded), "{seed}: {:?}", sim.report().warnings);
        }
    }
}

/// Every 5 minutes, 20 s of one of these rates and a minute of 400. Five subtasks keep the largest within 2 minutes.
fn bursts(time: Seconds) -> f64 {
    let peak = [600.0, 2200.0, 900.0, 2400.0][whole(time / 300.0) as usize % 4];
    match time % 300.0 {
        100.0..120.0 => peak,
        120.0..180.0 => 400.0,
        _ => 0.0,
    }
}

#[test]
fn bursts_on_kafka_are_met_with_about_the_size_that_rides_them_out() {
    for seed in 0..8 {
        let mut sim = Sim::of_bursts(bursts, seed);
        let tally = sim.tally(HOUR);
        let is_frugal = sim.sent.len() <= 4 && tally.peak_slots <= 7;
        assert!(
            is_frugal && tally.over_max_lag_seconds == Some(0.0),
            "{seed}: {} s, {:?}",
            tally.peak_lag_seconds,
            sim.sent
        );
    }
}

#[test]
fn a_rise_that_was_taken_for_one_more_burst_and_lasts_costs_one_more_rescale() {
    for (seed, level) in (0..).zip([700.0, 1200.0, 2400.0]) {
        let mut sim = Sim::of_bursts(move |time| if time < 400.0 { bursts(time) } else { level }, seed);
        let tally = sim.tally(25.0 * MINUTE);
        let ups = sim.sent.iter().filter(|sent| sent.finding.reason == Reason::ScalingUp).count();
        assert!(
            ups <= 2 && tally.over_max_lag_seconds == Some(0.0),
            "{level}: {:?} {:?}",
            tally.peak_lag_seconds,
            sim.sent
        );
    }
}
