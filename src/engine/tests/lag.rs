//! Sources that report their lag in other ways, late, or not at all.

use super::*;
use crate::engine::{Assessment, Mode, ProblemKind, Severity, Ship, TimeLag, Witness};

fn assessment(sim: &Sim) -> &Assessment {
    sim.report().assessment.as_ref().expect("the job is not measured")
}

fn alerts(sim: &Sim) -> Vec<ProblemKind> {
    let problems = sim.report().problems().into_iter();
    problems.filter(|problem| problem.severity == Severity::Warning).map(|problem| problem.subject.problem).collect()
}

/// Eight readers fetch 4,000 of 8,000 records/s from 16 shards, and look idle.
fn fetching(load: f64) -> Sim {
    let source = Stage { size: 8, capacity: 500.0, partitions: Some(16), fetches: true, ..steady(load) };
    Sim::brisk(Shape::chain([source, Stage::new("store", 8, 5000.0)]), 1)
}

#[test]
fn a_kinesis_source_that_idles_an_hour_behind_is_named_and_grown_to_its_shards() {
    let mut sim = fetching(7000.0);
    sim.flink.add_backlog(0, 7000.0 * HOUR);
    sim.flink.tamper = on_samples(|sample| {
        let source = sample.vertices[0].source.as_mut().unwrap();
        let Some(lag) = source.backlog.take().map(|records| records / 7000.0) else { return };
        source.time_lag = Some(TimeLag { mean: lag, longest: lag, is_from_service: true });
    });
    assert_eq!(sim.until_sent(1).bottlenecks(), [("source", Cause::Underprovisioned)]);
    assert!((assessment(&sim).lag_seconds.unwrap() / HOUR - 1.0).abs() < 0.01);
    assert_eq!(assessment(&sim).lag_source, Some(Witness::ConnectorLag));
    assert!(sim.run(HOUR).requests().iter().all(|sizes| sizes[0] == 16), "{:?}", sim.sent);
}

#[test]
fn a_scale_down_that_loses_throughput_is_undone_though_the_source_reports_nothing() {
    let mut sim = fetching(8000.0);
    sim.flink.tamper = on_samples(|sample| sample.vertices[0].source.as_mut().unwrap().backlog = None);
    let sources: Vec<u32> = sim.run(HOUR).requests().iter().map(|sizes| sizes[0]).collect();
    assert!(sources[0] < 8 && sources[1..].iter().all(|&size| size == 8), "{:?}", sim.sent);
}

/// A legacy source, chained to an operator that takes 200 records/s.
fn legacy(source: Stage, has_watermarks: bool) -> Sim {
    let mut sim = Sim::brisk(Shape::chain([Stage { capacity: 200.0, ..source }, Stage::new("store", 8, 5000.0)]), 1);
    sim.flink.tamper = on_samples(move |sample| {
        let vertex = &mut sample.vertices[0];
        let (totals, source) = (vertex.totals.as_mut().unwrap(), vertex.source.as_mut().unwrap());
        let Some(behind) = source.backlog.take().map(|records| records / 200.0) else { return };
        source.watermark = has_watermarks.then_some(sample.at.0 - behind);
        (totals.busy, totals.idle, source.clock, vertex.subtasks) = (None, 0.0, None, None);
    });
    sim
}

#[test]
fn a_legacy_source_that_shows_nothing_is_never_called_healthy_or_shrunk() {
    for has_watermarks in [false, true] {
        let mut sim = legacy(steady(600.0), has_watermarks);
        sim.run(HOUR).assert_holds(Reason::PressureUnexplained, "cannot tell whether it keeps up");
        sim.assert_untouched();
        assert!(assessment(&sim).inconclusive && assessment(&sim).lag_seconds.is_none());
    }
}

#[test]
fn a_legacy_source_keeps_up_by_its_watermark_or_by_having_read_far_faster() {
    for mut sim in [legacy(steady(100.0), true), legacy(stepping(190.0, 2.0 * MINUTE, 20.0), false)] {
        assert_eq!(sim.run(20.0 * MINUTE).flink.sizes[1], 1);
        sim.assert_holds(Reason::KeepingUp, "keeps up");
    }
}

#[test]
fn a_job_that_lives_on_a_trickle_gives_its_subtasks_back_after_a_burst() {
    for (trickle, reports_no_backlog) in [(2.0, false), (0.05, false), (2.0, true), (0.05, true)] {
        let load = move |time| if (5.0 * MINUTE..15.0 * MINUTE).contains(&time) { 900.0 } else { trickle };
        let mut sim = Sim::brisk(simple(Stage { reports_no_backlog, ..Stage::source(load) }, 1), 1);
        assert!(sim.run(15.0 * MINUTE).flink.sizes[1] >= 9);
        sim.run(15.0 * MINUTE);
        assert_eq!(sim.flink.sizes[1], 1, "{trickle}: {}", sim.report().finding);
    }
}

#[test]
fn the_markers_that_transactions_leave_on_a_quiet_topic_are_no_lag() {
    let mut sim = Sim::brisk(simple(steady(0.05), 8), 1);
    sim.flink.tamper = on_samples(|sample| sample.vertices[0].source.as_mut().unwrap().backlog = Some(96.0));
    assert_eq!(sim.run(HOUR).flink.sizes[1], 1);
    assert_eq!((assessment(&sim).lag_seconds, alerts(&sim)), (Some(0.0), vec![]));
}

#[test]
fn a_backlog_metric_that_misses_a_sample_while_the_job_catches_up_causes_no_guess() {
    let mut sim = Sim::new(simple(steady(500.0), 1), 1);
    sim.flink.add_backlog(0, 1e5);
    sim.until_sent(1).run(4.0 * MINUTE);
    sim.flink.tamper = on_samples(|sample| sample.vertices[0].source.as_mut().unwrap().backlog = None);
    sim.run(11.0).flink.tamper = Box::new(|_| {});
    assert!(sim.flink.backlog() > 1e4 && sim.run(10.0 * MINUTE).sent.len() == 1, "{:?}", sim.sent);
}

#[test]
fn a_level_that_lasts_after_a_silent_night_is_believed() {
    let load = |time: f64| match time / HOUR {
        ..1.0 => 100.0,
        1.0..13.0 => 0.0,
        _ => 1000.0,
    };
    let mut sim = Sim::new(simple(Stage::source(load), 2), 1);
    sim.flink.tick = 2.0;
    sim.run(13.0 * HOUR).assert_untouched();
    assert!(sim.run(15.0 * MINUTE).flink.sizes[1] >= 14, "{:?}", sim.sent);
}

#[test]
fn a_backlog_of_zero_from_a_run_that_has_read_nothing_is_no_reading() {
    let mut sim = Sim::brisk(simple(steady(300.0), 1), 1);
    sim.policy.mode = Mode::Recommend;
    let mut run = 0;
    sim.flink.tamper = on_samples(move |sample| {
        if std::mem::replace(&mut run, sample.run) != sample.run {
            let source = sample.vertices[0].source.as_mut().unwrap();
            (source.backlog, source.records) = (Some(0.0), Some(0.0));
        }
    });
    sim.run(10.0 * MINUTE).flink.lose_task_manager(0);
    for _ in 0..60 {
        let arrivals = sim.run(1.0).report().assessment.as_ref().and_then(|all| all.input_per_second);
        assert!(arrivals.is_none_or(|rate| rate < 400.0), "{arrivals:?}");
    }
}

#[test]
fn a_bottleneck_at_its_max_alerts_though_its_source_has_no_lag_metric_and_is_only_low() {
    let source = Stage { reports_no_backlog: true, capacity: 130.0, ..steady(300.0) };
    let mut sim = Sim::brisk(simple(source, 1), 1);
    sim.policy.rules = vec![rule("work", None, Some(1)), rule("source", None, Some(1))];
    sim.run(10.0 * MINUTE).assert_holds(Reason::LimitReached, "its rule allows 1");
    assert!(alerts(&sim).contains(&ProblemKind::LimitReached) && !sim.reasons.contains(&Reason::CatchingUp));
}

#[test]
fn a_backfill_is_sized_for_its_deadline_and_gives_that_back_in_one_step() {
    for arrivals in [0.0, 10.0] {
        let mut sim = Sim::brisk(simple(steady(arrivals), 1), 1);
        sim.flink.add_backlog(0, 300_000.0);
        let size = sim.until_sent(1).sent[0].to[1];
        assert!((45..=60).contains(&size), "{:?}", sim.sent);
        assert!((assessment(&sim).input_per_second.unwrap() - arrivals).abs() < 1.0);
        assert!(sim.run(75.0).flink.backlog() < 100.0);
        assert_eq!(sim.run(HOUR).requests(), [[1, size], [1, 1]]);
    }
}

#[test]
fn a_job_that_will_miss_its_deadline_names_the_bound_and_alerts() {
    let mut sim = Sim::new(simple(steady(700.0), 2), 1);
    sim.flink.add_backlog(0, 700.0 * 5.0 * HOUR);
    sim.run(10.0 * MINUTE).assert_warns(Reason::LimitReached, "catching up buys at most");
    sim.assert_warns(Reason::Lagging, "5 h behind");
    assert_eq!(alerts(&sim), [ProblemKind::Lagging]);
}

#[test]
fn records_may_begin_in_a_vertex_that_flink_does_not_call_a_source() {
    let reader = Stage { name: "read".into(), size: 2, ..steady(900.0) };
    let score = Stage::new("score", 2, 200.0).reading(1, Ship::Hash);
    let shape =
        Shape::chain([Stage { name: "impulse".into(), reports_no_backlog: true, ..steady(0.0) }, reader, score]);
    let mut with_edge = shape.clone();
    with_edge.0[1].inputs.push((0, Ship::Hash));
    let (mut sim, graph) = (Sim::brisk(shape, 1), std::sync::Arc::new(with_edge.graph()));
    sim.flink.tamper = on_samples(move |sample| (sample.graph, sample.vertices[1].source) = (graph.clone(), None));
    sim.without_weir(10.0 * MINUTE).run(30.0 * MINUTE);
    assert!(sim.sent.iter().all(|sent| sent.to[2] <= 2 * sent.from[2] + 1), "{:?}", sim.sent);
    assert!(sim.flink.sizes[2] >= 5 && sim.flink.backlog() < 900.0, "{}", sim.report().finding);
}

#[test]
fn rates_count_only_the_subtasks_that_still_run() {
    let mut sim = Sim::new(simple(Stage { reports_no_backlog: true, ..steady(300.0) }, 1), 1);
    sim.policy.mode = Mode::Recommend;
    sim.flink.tamper = Box::new(|observation| {
        observation.facts.requirements.as_mut().unwrap().get_mut("source").unwrap().upper = 16;
        let Ok(sample) = &mut observation.sample else { return };
        let source = &mut sample.vertices[0];
        (source.parallelism, source.finished_subtasks) = (16, 15);
        let finished = crate::engine::Subtask { has_finished: true, ..Default::default() };
        source.subtasks.as_mut().unwrap().resize(16, finished);
    });
    assert_eq!(sim.run(2.0 * MINUTE).bottlenecks(), [("work", Cause::Underprovisioned)]);
    assert!((assessment(&sim).vertices[0].records_out_per_second.unwrap() - 100.0).abs() < 2.0);
}

#[test]
fn a_vertex_with_more_time_than_it_has_existed_blinds_no_other() {
    let mut sim = Sim::new(Shape::chain([steady(600.0), Stage::new("work", 1, 200.0), Stage::new("quiet", 1, 1e5)]), 1);
    sim.policy.mode = Mode::Recommend;
    sim.flink.tamper = on_samples(|sample| sample.vertices[2].totals.as_mut().unwrap().idle *= 1.11);
    assert_eq!(sim.without_weir(HOUR).run(25.0).bottlenecks(), [("work", Cause::Underprovisioned)]);
    assert!((assessment(&sim).input_per_second.unwrap() - 600.0).abs() < 6.0);
}

#[test]
fn a_backlog_in_bytes_counts_only_where_the_source_writes_what_it_reads() {
    for (name, is_known) in [("Source: Read", true), ("Source: Read -> Project", false)] {
        let mut sim = Sim::new(simple(Stage { operator: Some(name.into()), ..steady(600.0) }, 2), 1);
        sim.policy.mode = Mode::Recommend;
        sim.flink.tamper = on_samples(|sample| {
            let vertex = &mut sample.vertices[0];
            let (totals, source) = (vertex.totals.as_mut().unwrap(), vertex.source.as_mut().unwrap());
            totals.bytes_out = 200.0 * totals.records_out;
            source.backlog_bytes = source.backlog.take().map(|records| 200.0 * records);
        });
        let lag = assessment(sim.run(5.0 * MINUTE)).lag_seconds;
        assert_eq!(lag.is_some_and(|lag| (190.0..210.0).contains(&lag)), is_known, "{name}: {lag:?}");
    }
}

#[test]
fn a_fall_of_the_load_does_not_age_a_backlog_from_before_weir_watched() {
    let mut sim = Sim::new(simple(stepping(1000.0, 3.0 * MINUTE, 100.0), 2), 1);
    sim.flink.set_backlog(0, 100_000.0);
    sim.policy.mode = crate::engine::Mode::Recommend;
    // The oldest record came 100 s before the start, and 200 records a second have been read since.
    let truth = 4.0 * MINUTE + (100_000.0 - 200.0 * 4.0 * MINUTE) / 1000.0;
    let lag = sim.run(4.0 * MINUTE).report().assessment.as_ref().unwrap().lag_seconds.unwrap();
    assert!((0.8..1.2).contains(&(lag / truth)), "{lag} for {truth}");
}
