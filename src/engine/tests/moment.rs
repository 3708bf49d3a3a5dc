//! When a job is restarted, and when it is not.

use super::*;

#[test]
fn a_job_that_is_catching_up_in_time_is_left_to_it() {
    let mut sim = Sim::new(simple(stepping(60.0, 120.0, 700.0), 1), 1);
    sim.until_sent(1).run_until(|sim| sim.reasons.contains(&Reason::CatchingUp));
    sim.assert_holds(Reason::CatchingUp, "should clear in about");
    assert_eq!(sim.run(2.0 * HOUR).sent.len(), 1);
}

#[test]
fn a_backlog_that_saws_upward_is_not_said_to_be_clearing() {
    let mut sim = Sim::new(simple(steady(110.0), 1), 1);
    sim.policy.mode = crate::engine::Mode::Recommend;
    let mut is_stale = false;
    sim.flink.tamper = on_samples(move |sample| {
        is_stale = !is_stale;
        let backlog = &mut sample.vertices[0].source.as_mut().unwrap().backlog;
        *backlog = backlog.map(|records| if is_stale { (records - 300.0).max(0.0) } else { records });
    });
    sim.run(2.0 * MINUTE).reasons.clear();
    assert!(!sim.run(10.0 * MINUTE).reasons.contains(&Reason::CatchingUp), "{:?}", sim.reasons);
}

#[test]
fn a_spike_shorter_than_a_restart_changes_nothing() {
    for seed in 0..10 {
        let spike = Stage::source(|time| if (1000.0..1020.0).contains(&time) { 3000.0 } else { 650.0 });
        let mut sim = Sim::new(simple(spike, 10), seed);
        (sim.flink.downtime, sim.policy.catch_up_within) = (180.0, if seed < 5 { 600.0 } else { 120.0 });
        sim.run(HOUR).assert_untouched();
    }
}

#[test]
fn a_window_that_fires_every_minute_neither_grows_nor_starves_its_sink() {
    for (seed, size) in (0..12).flat_map(|seed| [(seed, 4), (seed, 12)]) {
        let window = Stage { burst_every: Some(60.0), selectivity: 4.0, ..Stage::new("window", 1, 10_000.0) };
        let shape = Shape::chain([steady(1000.0), window, Stage::new("sink", size, 2000.0)]);
        let mut sim = if seed % 2 == 0 { Sim::new(shape, seed) } else { Sim::brisk(shape, seed) };
        sim.run(2.0 * HOUR);
        assert!(
            sim.sent.iter().all(|sent| sent.to[2] >= 3 && sent.finding.reason == Reason::ScalingDown),
            "{:?}",
            sim.sent
        );
    }
}

#[test]
fn a_vertex_whose_records_became_dearer_is_grown_once_that_has_lasted() {
    let mut sim = Sim::new(simple(steady(280.0), 4), 1);
    sim.run(HOUR).flink.shape.0[1].capacity = 40.0;
    sim.flink.lose_task_manager(0);
    sim.run(MINUTE).assert_holds(Reason::ConfirmingOverload, "arrivals do not explain that");
    assert_eq!(sim.run(HOUR).sent.len(), 1, "{:?}", sim.sent);
    assert!(sim.sent[0].at < HOUR + 4.0 * MINUTE && (10..=11).contains(&sim.sent[0].to[1]), "{:?}", sim.sent);
}

#[test]
fn utilization_that_stays_near_its_ceiling_is_mended_before_a_backlog_builds() {
    let mut sim = Sim::new(simple(stepping(700.0, 600.0, 960.0), 10), 1);
    assert_eq!(sim.run(HOUR).requests(), [[1, 14]]);
    assert!(sim.sent[0].at > 600.0 + 2.0 * MINUTE);
}

#[test]
fn a_job_shrinks_to_the_highest_need_of_the_span() {
    let load = |time| {
        if time < HOUR {
            1400.0
        } else if time < 1.1 * HOUR {
            900.0
        } else {
            700.0
        }
    };
    let mut sim = Sim::new(simple(Stage::source(load), 20), 1);
    sim.run(1.4 * HOUR).assert_holds(Reason::ScaleDownPending, "30 min");
    assert_eq!(sim.run(0.2 * HOUR).requests(), [[1, 13]]);
}

#[test]
fn a_producer_that_is_down_shrinks_nothing_and_its_return_buys_bounded_growth() {
    let load = |time: f64| match time / HOUR {
        1.0..3.0 => 0.0,
        3.0..3.1 => 21.0 * 700.0,
        _ => 700.0,
    };
    let mut sim = Sim::new(simple(Stage::source(load), 10), 1);
    sim.run(2.9 * HOUR).assert_untouched();
    sim.assert_holds(Reason::InputStopped, "outage");
    sim.run(0.4 * HOUR).assert_holds(Reason::CatchingUp, "min");
    assert!(sim.sent.len() <= 2 && sim.flink.sizes[1] <= 21, "{:?}", sim.sent);
    let promised: f64 = sim.report().finding.message.rsplit(' ').nth(1).unwrap().parse().unwrap();
    let start = sim.flink.time;
    let took = (sim.run_until(|sim| sim.flink.backlog() < 100.0).flink.time - start) / MINUTE;
    assert!((took / promised - 1.0).abs() < 0.1, "promised {promised} min, took {took}");
}

#[test]
fn a_scale_down_must_free_a_task_manager_where_they_come_and_go() {
    for (elastic, expected) in [(true, vec![]), (false, vec![vec![1, 5, 2]])] {
        let mut sim =
            Sim::new(Shape::chain([steady(350.0), Stage::new("wide", 8, 100.0), Stage::new("narrow", 4, 250.0)]), 1);
        (sim.flink.cluster.elastic, sim.flink.cluster.slots, sim.flink.cluster.task_managers) = (elastic, 8, 2);
        assert_eq!(sim.run(2.0 * HOUR).requests(), expected);
    }
}

#[test]
fn narrow_vertices_alone_are_not_worth_a_restart() {
    let mut sim = Sim::new(
        Shape::chain([
            steady(560.0),
            Stage::new("wide", 8, 100.0),
            Stage::new("a", 6, 1000.0),
            Stage::new("b", 6, 1000.0),
        ]),
        1,
    );
    sim.run(2.0 * HOUR).assert_untouched();
    sim.assert_holds(Reason::SavingTooSmall, "too few slots");
}

#[test]
fn no_scale_down_is_sent_that_is_predicted_to_fall_behind() {
    for back_at in (0..20).map(|step| 29.0 * MINUTE + 7.0 * f64::from(step)) {
        let mut sim = Sim::new(simple(stepping(20.0, back_at, 600.0), 8), 1);
        sim.flink.tick = 2.0;
        for sent in &sim.run(33.0 * MINUTE).sent {
            assert!(!sent.finding.message.contains("never caught up"), "{back_at}: {}", sent.finding);
        }
    }
}

#[test]
fn a_job_behind_two_job_managers_with_a_cache_each_is_measured_and_mended_as_with_one() {
    for seed in 0..10 {
        let mut sim = Sim::new(simple(stepping(60.0, 10.0 * MINUTE, 700.0), 1), seed);
        let (mut caches, mut random) = ([None, None], fastrand::Rng::with_seed(seed));
        let mut served: Option<Sample> = None;
        // The one that is asked answers with what it fetched when it was last asked.
        sim.flink.tamper = on_samples(move |sample| {
            if served.as_ref().is_none_or(|served| served.at != sample.at) {
                let fetched: Option<Sample> = caches[usize::from(random.bool())].replace(sample.clone());
                let vertices = fetched.filter(|old| old.run == sample.run).unwrap_or_else(|| sample.clone()).vertices;
                served = Some(Sample { vertices, ..sample.clone() });
            }
            sample.clone_from(served.as_ref().unwrap());
        });
        sim.run(2.0 * MINUTE).reasons.clear();
        assert_eq!(sim.run(7.0 * MINUTE).reasons, [Reason::KeepingUp], "seed {seed}");
        assert_eq!(sim.run(20.0 * MINUTE).sent.len(), 1, "seed {seed}: {:?}", sim.sent);
        assert!(sim.flink.backlog() < 100.0, "seed {seed}");
    }
}

#[test]
fn when_rescales_are_scarce_a_job_that_keeps_up_waits_for_its_headroom_and_one_that_falls_behind_does_not() {
    for (used, load, grows) in [(0, 950.0, true), (6, 950.0, false), (6, 1300.0, true)] {
        let mut sim = Sim::new(simple(steady(load), 10), 1);
        sim.weir.memory.rescales = vec![sim.flink.now() + -HOUR; used];
        assert_eq!(!sim.run(30.0 * MINUTE).sent.is_empty(), grows, "{used}, {load}: {:?}", sim.sent);
        assert!(sim.flink.backlog() < load);
    }
}
