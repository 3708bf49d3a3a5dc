//! The figures of docs/measurements.md on real loads. `WEIR_TRACES` names the folder that holds them.

use std::path::PathBuf;
use std::time::Instant;
use std::{env, thread};

use itertools::Itertools;
use serde_json::json;

use super::{PEAK, Trace, VERTICES, policy, size};
use crate::analysis::tally::Counter;
use crate::control::Flink;
use crate::engine::{DAY, Mode, Policy, Seconds, Ship, count, whole};
use crate::learn::{RENEW_EVERY, Traffic};
use crate::past::Past;
use crate::sim::{Kafka, Shape, Sim, Stage};

/// Each load's name, its file, and the time at which its last bucket begins.
fn files() -> Vec<(String, PathBuf, Seconds)> {
    let folder = PathBuf::from(env::var_os("WEIR_TRACES").expect("run scripts/bench-traces"));
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let describe = |path: PathBuf| {
        let last: (Seconds, f64) = csv::Reader::from_path(&path).unwrap().deserialize().last()?.unwrap();
        Some((path.file_stem().unwrap().display().to_string(), path, last.0))
    };
    paths.filter(|path| path.extension().is_some_and(|kind| kind == "csv")).sorted().filter_map(describe).collect()
}

/// Each file of at least three days, cut to the fortnight that begins on day `WEIR_FIRST_DAY`.
fn traces() -> Vec<(String, Trace)> {
    let first_day: u32 = env::var("WEIR_FIRST_DAY").map_or(0, |day| day.parse().unwrap());
    let read = |(name, path, length): (String, PathBuf, Seconds)| {
        let days = whole(length / DAY).saturating_sub(first_day).min(14);
        (days >= 3).then(|| (name, Trace::read(&path, f64::from(first_day) * DAY, f64::from(days) * DAY)))
    };
    files().into_iter().filter_map(read).collect()
}

fn for_each_trace(row: fn(&Trace) -> Vec<String>) {
    thread::scope(|scope| {
        let start = |(name, trace): (String, Trace)| {
            let work =
                move || row(&trace).iter().map(|row| format!("| `{name}` | {row} |\n")).collect::<Vec<_>>().concat();
            thread::Builder::new().name("traces::benchmark".into()).spawn_scoped(scope, work).unwrap()
        };
        let running: Vec<_> = traces().into_iter().map(start).collect();
        assert!(!running.is_empty(), "the folder holds no trace of three days");
        for one in running {
            print!("{}", one.join().unwrap());
        }
    });
}

#[test]
#[ignore = "benchmark"]
fn benchmark_replay() {
    println!("| Trace | Policy | Rescales a day | Cost | Foresight's | Ratio | Within the bound | Forecast on |");
    for_each_trace(|trace| {
        let row = |(name, spec)| {
            let outcome = trace.replay(&spec);
            let (tally, fullest) = (&outcome.replayed, outcome.recorded.subtask_hours);
            let within = tally.over_max_lag_seconds.map(|over| format!("{:.2}%", 100.0 - over / trace.days() / 864.0));
            format!(
                "{name} | {:.2} | {:.3} | {:.3} | {:.3} | {} | {:.0}%",
                count(tally.rescales) / trace.days(),
                tally.subtask_hours / fullest,
                trace.foresight() / fullest,
                tally.subtask_hours / trace.foresight(),
                within.unwrap_or_default(),
                100.0 * outcome.forecast_share,
            )
        };
        [("`maxLag: 5m`", json!({"maxLag": "5m"})), ("Defaults", json!({}))].map(row).into()
    });
}

/// The same job reads Kafka on default settings, so its backlog gauge is as stale as a real consumer's.
#[test]
#[ignore = "benchmark"]
fn benchmark_behind_kafkas_gauge() {
    println!("| Trace | Rescales a day | Cost over foresight's | Within the bound |");
    for_each_trace(|trace| {
        let (rates, bucket) = (trace.rates.clone(), trace.bucket);
        let load = move |time: Seconds| rates[(whole(time / bucket) as usize).min(rates.len() - 1)];
        let source = Stage { partitions: Some(12), kafka: Some(Kafka::default()), ..Stage::source(load) };
        let stage = |at: usize| {
            let (name, cost) = VERTICES[at];
            Stage::new(name, whole(size(trace.rates[0] * cost)), 1.0 / cost).reading(at - 1, Ship::Hash)
        };
        let mut sim = Sim::new(Shape::chain([source, stage(1), stage(2)]), 1);
        sim.policy = Policy { mode: Mode::Auto, ..policy(&json!({"maxLag": "5m"})) };
        (sim.flink.tick, sim.flink.downtime, sim.flink.checkpoints.interval) = (2.0, 20.0, Some(60.0));
        let (length, mut traffic) = (trace.days() * DAY, Traffic::default());
        let mut counter = Counter::new(length, u32::MAX, sim.policy.max_lag);
        while sim.flink.time < length {
            (sim.past, sim.ticks) = (Some(Past::default()), Some(Vec::new()));
            sim.run(RENEW_EVERY)
                .past
                .iter()
                .flat_map(|past| &past.snapshots)
                .for_each(|snapshot| traffic.add(snapshot));
            sim.ticks.iter().flatten().for_each(|tick| counter.add(tick));
            sim.weir.environment.priors.forecast = Some(traffic.forecast(sim.flink.now().0, &sim.policy.time_zone));
        }
        let within = 100.0 * (1.0 - counter.tally.over_max_lag_seconds.unwrap() / length);
        let ratio = counter.tally.subtask_hours / trace.foresight();
        vec![format!("{:.1} | {ratio:.2} | {within:.2}%", count(sim.sent.len()) / trace.days())]
    });
}

/// The job of `scripts/bench --trace`, on each load of less than a day. The seed sets the moments of Flink's samples.
#[test]
#[ignore = "benchmark"]
fn benchmark_short_loads() {
    println!("| Trace | Seed | Sizes | Subtask-seconds | Longest lag |");
    for ((name, path, length), seed) in files().into_iter().filter(|file| file.2 < DAY).cartesian_product(0..5) {
        let Trace { bucket, rates } = Trace::read(&path, 0.0, length);
        let load =
            move |time: Seconds| rates.get(whole(time / bucket) as usize).map_or(0.0, |rate| rate * 3200.0 / PEAK);
        let mut sim = Sim::of_bursts(load, seed);
        let tally = sim.tally(length + bucket);
        let sizes = sim.sent.iter().map(|sent| sent.to[1]).join(", ");
        let (cost, lag) = (tally.subtask_hours * 3600.0, tally.peak_lag_seconds);
        println!("| `{name}` | {seed} | {sizes} | {cost:.0} | {lag} s |");
    }
}

#[test]
#[ignore = "benchmark"]
fn benchmark_tuning() {
    println!("| Trace | Gain on the searched days | On the others | Changed to |");
    for (name, trace) in traces() {
        let tuned = trace.tune(&json!({"maxLag": "5m"}));
        let spec = tuned.spec.unwrap_or_default();
        println!("| `{name}` | {:.1}% | {:.1}% | {spec} |", 100.0 * tuned.gain_searched, 100.0 * tuned.gain);
    }
}

/// The load stays within a few percent of one level for hours, so it needs none of the default's 30% of headroom.
#[test]
#[ignore = "benchmark"]
fn benchmark_tuning_finds_nine_tenths_of_a_known_gain() {
    let trace = Trace::of(14, |time| if (time % DAY) / 3600.0 < 9.0 { 8000.0 } else { 40_000.0 });
    let began = Instant::now();
    let tuned = trace.tune(&json!({}));
    let took = began.elapsed();
    let unseen = Trace { rates: trace.rates[trace.rates.len() * 2 / 3..].to_vec(), ..trace };
    let [own, known] = [json!({}), json!({"targetUtilizationPercent": 90, "scaleDown": {"after": "5m"}})]
        .map(|spec| unseen.replay(&spec).replayed);
    let restart = own.subtask_hours / unseen.days() / 48.0;
    let known_gain = 1.0
        - (known.subtask_hours + restart * count(known.rescales)) / (own.subtask_hours + restart * count(own.rescales));
    println!("Found {:.1}% of a known {:.1}% in {took:.0?}: {:?}", 100.0 * tuned.gain, 100.0 * known_gain, tuned.spec);
    assert!(known_gain > 0.1 && tuned.gain >= 0.9 * known_gain);
}
