//! Jobs that read Kafka on the consumer's defaults, where the backlog that Flink reports is stale.

use std::ops::RangeInclusive;
use std::rc::Rc;

use itertools::Itertools;

use super::*;
use crate::engine::{Assessment, Mode, Witness, count};
use crate::sim::Kafka;

const SEEDS: u64 = 12;
const SURGE: Seconds = 60.0;

/// One vertex, whose readers handle 200 records/s each.
fn job(kafka: Kafka, readers: u32, load: impl Fn(Seconds) -> f64 + 'static, seed: u64) -> Sim {
    let partitions = u32::try_from(kafka.weights.len()).ok();
    let kafka = Some(Kafka { has_group: seed % 2 == 1, ..kafka });
    let source = Stage { size: readers, capacity: 200.0, partitions, kafka, ..Stage::source(load) };
    let mut sim = Sim::brisk(Shape::chain([source]), seed);
    sim.flink.tick = 0.5;
    sim
}

fn even(partitions: usize) -> Kafka {
    Kafka { weights: vec![1.0; partitions], ..Kafka::default() }
}

fn unequal() -> Kafka {
    Kafka { weights: [3.0, 1.0, 1.0, 1.0, 2.0, 1.0, 2.0, 1.0].repeat(3), ..Kafka::default() }
}

fn surge(before: f64, after: f64) -> impl Fn(Seconds) -> f64 {
    move |time| if time < SURGE { before } else { after }
}

fn watching(mut sim: Sim) -> Sim {
    sim.policy.mode = Mode::Recommend;
    sim
}

impl Sim {
    fn assessment(&self) -> &Assessment {
        self.report().assessment.as_ref().expect("the job is not measured")
    }

    /// The backlog that the next sample gives, against the true one.
    fn next_estimate(&mut self) -> f64 {
        let last = self.report().at;
        self.run_until(|sim| sim.report().at > last && sim.report().assessment.is_some());
        self.assessment().backlog().unwrap_or(0.0) / self.flink.backlog()
    }
}

#[track_caller]
fn assert_all_within(name: &str, values: impl IntoIterator<Item = f64>, allowed: RangeInclusive<f64>) {
    let values: Vec<f64> = values.into_iter().collect();
    let (least, most) = values.iter().fold((f64::MAX, f64::MIN), |(least, most), &one| (least.min(one), most.max(one)));
    println!("{name}: {least:.2} to {most:.2}, {:.2} on average", values.iter().sum::<f64>() / count(values.len()));
    assert!(allowed.contains(&least) && allowed.contains(&most), "{name}: {values:.2?}");
}

type Case = (&'static str, fn(u64) -> Sim);

const SURGES: [Case; 7] = [
    ("sixfold, one reader", |seed| job(even(12), 1, surge(120.0, 720.0), seed)),
    ("sixfold, two readers", |seed| job(even(24), 2, surge(240.0, 1440.0), seed)),
    ("sixfold, eight readers", |seed| job(even(96), 8, surge(1000.0, 6000.0), seed)),
    ("half as much again as it can take", |seed| job(even(12), 1, surge(120.0, 300.0), seed)),
    ("large records", |seed| job(Kafka { fetch_records: 1000.0, ..even(12) }, 1, surge(120.0, 720.0), seed)),
    ("unequal partitions", |seed| job(unequal(), 2, surge(200.0, 1000.0), seed)),
    ("a slow vertex behind the source", |seed| {
        let kafka = Some(Kafka { has_group: seed % 2 == 1, ..even(12) });
        let source = Stage { capacity: 1e4, partitions: Some(12), kafka, ..stepping(120.0, SURGE, 720.0) };
        let mut sim = Sim::brisk(Shape::chain([source, Stage::new("work", 1, 200.0)]), seed);
        sim.flink.tick = 0.5;
        sim
    }),
];

#[test]
fn a_surge_is_mended_by_one_scale_up_within_a_minute() {
    for (name, job) in SURGES {
        let run = |seed| {
            let mut sim = job(seed);
            sim.run(SURGE + 4.0 * MINUTE);
            let ups = sim.sent.iter().filter(|sent| sent.finding.reason == Reason::ScalingUp).count();
            [count(ups), sim.sent[0].at - SURGE, sim.totals.last_behind - SURGE]
        };
        let runs: Vec<[f64; 3]> = (0..SEEDS).map(run).collect();
        assert_all_within(&format!("{name}, scale-ups"), runs.iter().map(|run| run[0]), 1.0..=1.0);
        assert_all_within(&format!("{name}, acts after"), runs.iter().map(|run| run[1]), 0.0..=60.0);
        assert_all_within(&format!("{name}, recovers in"), runs.iter().map(|run| run[2]), 0.0..=150.0);
    }
}

/// Ten samples' backlogs against the truth, from 90 s after the job has fallen behind.
fn estimates_of(job: fn(u64) -> Sim) -> Vec<f64> {
    let estimates = |seed| {
        let mut sim = watching(job(seed));
        sim.run_until(|sim| sim.flink.backlog() > sim.flink.input_rate()).run(90.0);
        let estimates = [(); 10].map(|()| sim.next_estimate());
        assert!(!sim.reasons.contains(&Reason::CatchingUp), "{:?}", sim.reasons);
        estimates
    };
    (0..SEEDS).flat_map(estimates).collect()
}

#[test]
fn the_backlog_of_a_job_that_has_fallen_behind_for_90_seconds_is_known_within_a_quarter() {
    let others: [Case; 3] = [
        ("rounds of fetches that grow to a minute", |seed| {
            let source = Stage {
                capacity: 1e4,
                partitions: Some(6),
                kafka: Some(Kafka { fetch_records: 1000.0, ..even(6) }),
                ..stepping(50.0, SURGE, 300.0)
            };
            Sim::brisk(Shape::chain([source, Stage::new("work", 1, 100.0)]), seed)
        }),
        ("timestamps that are an hour old", |seed| {
            job(Kafka { timestamp: Some(Rc::new(|time| time - HOUR)), ..even(12) }, 1, surge(120.0, 720.0), seed)
        }),
        ("a producer's clock that is ahead", |seed| {
            job(Kafka { timestamp: Some(Rc::new(|time| time + 40.0)), ..even(12) }, 1, surge(120.0, 720.0), seed)
        }),
    ];
    for (name, job) in SURGES.into_iter().chain(others) {
        assert_all_within(name, estimates_of(job), 0.75..=1.25);
    }
}

/// Timestamps give the rate of a lag ago, and a small excess over what is read magnifies the rate's error.
#[test]
fn on_a_ramp_or_with_one_reader_just_behind_it_is_known_within_a_factor_of_two() {
    let cases: [Case; 2] = [
        ("a ramp", |seed| job(even(24), 2, |time| 240.0 + 2.0 * (time - 10.0).max(0.0), seed)),
        ("one reader of two behind", |seed| job(unequal(), 2, surge(200.0, 380.0), seed)),
    ];
    for (name, job) in cases {
        assert_all_within(name, estimates_of(job), 0.5..=2.0);
    }
}

#[test]
fn a_steep_ramp_is_followed_through_its_rescales() {
    let run = |seed| {
        let mut sim = job(even(24), 2, |time| 240.0 + 6.7 * (time - SURGE).clamp(0.0, 180.0), seed);
        sim.run(390.0);
        let ups = sim.sent.iter().filter(|sent| sent.finding.reason == Reason::ScalingUp).count();
        [count(ups), sim.flink.backlog() / 1440.0, sim.totals.backlog_seconds / 1e6]
    };
    let runs: Vec<[f64; 3]> = (0..SEEDS).map(run).collect();
    assert_all_within("scale-ups", runs.iter().map(|run| run[0]), 1.0..=3.0);
    assert_all_within("millions of backlog-seconds", runs.iter().map(|run| run[2]), 0.0..=1.0);
    assert_all_within("seconds behind at the end", runs.iter().map(|run| run[1]), 0.0..=5.0);
}

#[test]
fn one_look_at_a_job_that_is_already_behind_nearly_always_has_its_backlog_within_a_factor_of_two() {
    let estimate = |((_, job), seed): (Case, u32)| {
        let mut sim = watching(job(seed.into()));
        sim.run(SURGE + 90.0 + 5.0 * f64::from(seed)).restart_weir();
        sim.run_until(|sim| sim.report().assessment.is_none());
        [(); 4].map(|()| sim.next_estimate())[3]
    };
    let estimates: Vec<f64> = SURGES.into_iter().cartesian_product(0..24).map(estimate).collect();
    let within = estimates.iter().filter(|estimate| (0.5..=2.0).contains(*estimate)).count();
    println!("{within} of {} within a factor of two", estimates.len());
    assert!(count(within) >= 0.98 * count(estimates.len()), "{estimates:.2?}");
}

#[test]
fn with_the_broker_the_backlog_is_exact_from_the_first_measurement() {
    let mut sim = watching(job(Kafka { is_broker_asked: true, ..even(12) }, 1, surge(120.0, 720.0), 0));
    sim.run(SURGE + 90.0).restart_weir();
    sim.run_until(|sim| sim.report().assessment.is_none());
    assert!((sim.next_estimate() - 1.0).abs() < 0.01);
    assert_eq!(sim.assessment().lag_source, Some(Witness::Broker));
    assert!((sim.assessment().lag_seconds.unwrap() - sim.flink.backlog() / 720.0).abs() < 1.0);
}

#[test]
fn a_second_step_is_found_and_mended() {
    let load = |time| if time < SURGE + 25.0 { surge(240.0, 720.0)(time) } else { 1800.0 };
    let run = |seed| {
        let mut sim = job(even(24), 2, load, seed);
        assert!(sim.run(10.0 * MINUTE).flink.backlog() < 1800.0, "{:?}", sim.sent);
        count(sim.sent.iter().filter(|sent| sent.finding.reason == Reason::ScalingUp).count())
    };
    assert_all_within("scale-ups", (0..SEEDS).map(run), 1.0..=3.0);
}

#[test]
fn the_backlog_stays_known_through_a_failover() {
    let estimates = |seed| {
        let mut sim = watching(job(even(24), 2, surge(240.0, 1440.0), seed));
        sim.run(SURGE + 60.0).flink.lose_task_manager(0);
        sim.run(30.0);
        [(); 5].map(|()| sim.next_estimate())
    };
    assert_all_within("after a failover", (0..SEEDS).flat_map(estimates), 0.75..=1.25);
}

#[test]
fn a_job_that_starts_an_hour_behind_says_so_and_grows_once() {
    let run = |seed| {
        let mut sim = job(even(24), 2, |_| 240.0, seed);
        sim.flink.begin_behind(240.0 * HOUR, HOUR);
        sim.policy.catch_up_within = 30.0 * MINUTE;
        let lag = sim.until_sent(1).assessment().lag_seconds.unwrap() / HOUR;
        assert!(sim.run(15.0 * MINUTE).sent.len() == 1 && sim.sent[0].at < 90.0, "{:?}", sim.sent);
        lag
    };
    assert_all_within("hours behind", (0..SEEDS).map(run), 0.75..=1.25);
}

#[test]
fn a_job_that_starts_far_behind_is_nearly_always_sized_by_arrivals_that_are_right_within_a_factor_of_two() {
    // The readers get through these in a quarter of a sample, in half of one, in one, and in several.
    let fetches = [500.0, 1000.0, 2000.0, 9000.0];
    let estimate = |(kafka, fetch_records, behind, seed): (Kafka, f64, Seconds, u64)| {
        let mut sim = job(Kafka { fetch_records, ..kafka }, 2, |_| 300.0, seed);
        sim.flink.begin_behind(300.0 * behind, behind);
        sim.until_sent(1).assessment().input_per_second.unwrap() / 300.0
    };
    let cases = itertools::iproduct!([even(32), unequal()], fetches, [5.0 * MINUTE, HOUR], 0..SEEDS);
    let estimates: Vec<f64> = cases.map(estimate).collect();
    let within = estimates.iter().filter(|estimate| (0.5..=2.0).contains(*estimate)).count();
    println!("{within} of {} within a factor of two", estimates.len());
    assert!(count(within) >= 0.95 * count(estimates.len()), "{estimates:.2?}");
}

#[test]
fn a_backfill_that_was_written_at_once_is_cleared_in_about_the_time_allowed_by_one_scale_up() {
    let run = |seed| {
        let mut sim = job(even(48), 1, |_| 10.0, seed);
        sim.flink.begin_behind(1e6, 2.0);
        sim.policy.catch_up_within = 10.0 * MINUTE;
        sim.run_until(|sim| sim.flink.backlog() < 100.0);
        assert_eq!(
            sim.sent.iter().filter(|sent| sent.finding.reason == Reason::ScalingUp).count(),
            1,
            "{:?}",
            sim.sent
        );
        (sim.flink.time - sim.sent[0].at) / sim.policy.catch_up_within
    };
    assert_all_within("of catchUpWithin", (0..4).map(run), 0.9..=1.1);
}

#[test]
fn timestamps_that_mislead_never_grow_a_job_that_keeps_up() {
    type Timestamp = fn(Seconds) -> Seconds;
    let timestamps: [Option<Timestamp>; 7] = [
        Some(|time| 0.25 * time - 400.0 * DAY),
        Some(|time| 20.0 * time - 400.0 * DAY),
        Some(|_| 0.0),
        Some(|time| time - HOUR),
        Some(|time| time + HOUR),
        Some(|time| time - 300.0 * (time * 977.0).sin().abs()),
        None,
    ];
    for (case, timestamp) in timestamps.into_iter().enumerate() {
        for seed in 0..4 {
            let timestamp = timestamp.map(|timestamp| Rc::new(timestamp) as _);
            let mut sim = job(Kafka { timestamp, ..even(12) }, 2, |_| 250.0, seed);
            (sim.policy.catch_up_within, sim.flink.downtime) = (10.0 * MINUTE, 20.0);
            // A failover leaves it a backlog to work off, and then so does one that Weir comes to late.
            sim.run(5.0 * MINUTE).flink.lose_task_manager(0);
            sim.run(5.0 * MINUTE).flink.lose_task_manager(0);
            sim.restart_weir();
            assert!(sim.run(5.0 * MINUTE).sent.is_empty(), "case {case}: {:?}", sim.sent);
            assert_eq!((sim.report().finding.reason, sim.assessment().lag_seconds), (Reason::KeepingUp, Some(0.0)));
        }
    }
}

#[test]
fn without_timestamps_a_slow_reader_is_named_and_grown_and_is_never_said_to_catch_up() {
    for seed in 0..4 {
        let mut sim = job(Kafka { timestamp: None, ..even(12) }, 1, surge(120.0, 300.0), seed);
        assert_eq!(sim.run(SURGE + 45.0).bottlenecks(), [("source", Cause::Underprovisioned)]);
        assert_eq!(sim.assessment().lag_seconds, None);
        assert!(!sim.until_sent(1).reasons.contains(&Reason::CatchingUp));
        assert!(sim.run(10.0 * MINUTE).flink.backlog() < 300.0, "{:?}", sim.sent);
    }
}

#[test]
fn a_source_with_too_many_partitions_to_ask_for_is_mended_all_the_same() {
    let run = |seed| {
        let mut sim = job(Kafka { hides_offsets: true, ..even(24) }, 2, surge(240.0, 1440.0), seed);
        assert!(sim.run(8.0 * MINUTE).flink.backlog() < 1440.0, "{:?}", sim.sent);
        count(sim.sent.iter().filter(|sent| sent.finding.reason == Reason::ScalingUp).count())
    };
    assert_all_within("scale-ups", (0..SEEDS).map(run), 1.0..=2.0);
}

#[test]
fn the_promised_time_to_catch_up_allows_for_the_reader_with_the_most() {
    let run = |seed| {
        let mut sim = job(unequal(), 2, surge(200.0, 1000.0), seed);
        sim.policy.scale_down_after = None;
        sim.until_sent(1);
        let promised =
            sim.weir.memory.last_rescale.as_ref().and_then(|last| last.timed?.predicted.catch_up?.upper_seconds);
        sim.run_until(|sim| sim.flink.restarts > 0 && sim.flink.backlog() < 1000.0);
        (sim.flink.time - sim.sent[0].at) / promised.unwrap_or(f64::INFINITY)
    };
    assert_all_within("of the promised time", (0..SEEDS).map(run), 0.0..=1.0);
}

#[test]
fn a_surge_just_after_a_slow_start_is_measured_by_its_timestamps() {
    for seed in 0..SEEDS {
        // The first records were 8 s old when they were read.
        let timestamp = |time: Seconds| if time < 12.0 { time - 8.0 } else { time };
        let mut sim = job(
            Kafka { timestamp: Some(Rc::new(timestamp)), ..even(12) },
            1,
            |time| if time < 24.0 { 120.0 } else { 720.0 },
            seed,
        );
        assert!(!sim.until_sent(1).sent[0].finding.message.contains("a guess"), "{seed}: {:?}", sim.sent);
    }
}
