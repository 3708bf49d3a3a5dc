//! Replays load traces, and sets the outcome against foresight. `scripts/bench-traces` runs the benchmarks.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Comparison, Replay, Tuned, Tuner};
use crate::api::{Fleet, FlinkAutoscaler};
use crate::engine::{DAY, Policy, Seconds, Ship, count, whole};
use crate::learn::Traffic;
use crate::past::{Layout, Measure, Named, Outline, Past, Snapshot, timestamp};

mod benchmark;

/// A Tuesday, at midnight.
const START: Seconds = 1_798_502_400.0;
const PEAK: f64 = 60_000.0;
/// The job: each vertex's name, and the seconds that a record costs it.
const VERTICES: [(&str, f64); 3] = [("source", 1e-6), ("enrich", 1e-3), ("store", 2e-4)];

/// Records a second, in buckets of one length.
pub struct Trace {
    bucket: Seconds,
    rates: Vec<f64>,
}

impl Trace {
    /// A part of a file with the columns `seconds,rate`, scaled to [`PEAK`]. A missing bucket repeats the last.
    fn read(path: &Path, from: Seconds, length: Seconds) -> Self {
        let rows: Vec<(Seconds, f64)> =
            csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect();
        let bucket = rows[1].0 - rows[0].0;
        let rate = |index| rows[rows.partition_point(|row| row.0 <= from + f64::from(index) * bucket) - 1].1;
        let rates: Vec<f64> = (0..whole(length / bucket)).map(rate).collect();
        let peak = rates.iter().copied().fold(0.0, f64::max);
        Self { bucket, rates: rates.iter().map(|rate| rate * PEAK / peak).collect() }
    }

    fn of(days: u32, load: impl Fn(Seconds) -> f64) -> Self {
        Self { bucket: 300.0, rates: (0..days * 288).map(|index| load(f64::from(index) * 300.0)).collect() }
    }

    fn days(&self) -> f64 {
        count(self.rates.len()) * self.bucket / DAY
    }

    /// As the history of a job that was always as full as whole subtasks allow.
    fn past(&self) -> Past {
        let named = VERTICES.map(|(name, _)| Arc::new(Named { name: name.into(), id: name.into() }));
        let snapshot = |(index, rate): (usize, f64)| {
            let measure = |at: usize| {
                let (work, is_source) = (rate * VERTICES[at].1, at == 0);
                let busy = Some(work / size(work));
                Measure {
                    span_seconds: 60.0,
                    parallelism: size(work),
                    records_in_per_second: Some(rate),
                    records_out_per_second: Some(if at < 2 { rate } else { 0.0 }),
                    arrivals_per_second: is_source.then_some(rate),
                    backlog: is_source.then_some(0.0),
                    busy,
                    busiest: busy,
                    ..Measure::default()
                }
            };
            let vertices = (0..3).map(|at| (Arc::clone(&named[at]), measure(at))).collect();
            Snapshot { at: START + count(index + 1) * 60.0, vertices }
        };
        let minutes = self.rates.iter().flat_map(|&rate| std::iter::repeat_n(rate, whole(self.bucket / 60.0) as usize));
        let outline = |at: usize| Outline {
            id: VERTICES[at].0.into(),
            name: VERTICES[at].0.into(),
            max_parallelism: 720,
            inputs: Vec::from_iter(at.checked_sub(1).map(|parent| (VERTICES[parent].0.into(), Ship::Hash))),
            ..Outline::default()
        };
        let layout = Layout {
            vertices: (0..3).map(outline).collect(),
            slots: 128,
            slots_per_task_manager: 1,
            cooldown: 30.0,
            checkpoint_interval: Some(60.0),
            state_on_heap: true,
            downtime: 20.0,
            ..Layout::default()
        };
        Past { layout: Some(layout), snapshots: minutes.enumerate().map(snapshot).collect(), ..Past::default() }
    }

    fn replay(&self, spec: &Value) -> Comparison {
        let (past, policy) = (self.past(), policy(spec));
        let traffic = Traffic::of(&past.snapshots);
        Replay { past: &past, traffic: &traffic, policy_at: &|_| policy.clone(), tariff: None, judged_by: None }
            .compare()
            .unwrap()
    }

    fn tune(&self, spec: &Value) -> Tuned {
        let past = self.past();
        Tuner { past: &past, traffic: &Traffic::of(&past.snapshots), spec: &with_target(spec), seed: 1 }
            .run(|| ())
            .unwrap()
    }

    /// The subtask-hours of the cheapest schedule that knows the future, takes four free rescales a day, and is never
    /// over 90% busy at any half hour's peak.
    fn foresight(&self) -> f64 {
        let half_hours = self.rates.chunks(whole(1800.0 / self.bucket) as usize);
        let peaks = half_hours.map(|rates| rates.iter().copied().fold(0.0, f64::max));
        let needs: Vec<f64> =
            peaks.map(|peak| VERTICES.iter().map(|(_, cost)| size(peak * cost / 0.9)).sum()).collect();
        // The least that the first so many half hours cost, with one more stretch at one size in each pass.
        let mut least = vec![f64::INFINITY; needs.len() + 1];
        least[0] = 0.0;
        for _ in 0..=whole(4.0 * self.days()) {
            for end in (1..=needs.len()).rev() {
                let mut highest: f64 = 0.0;
                for start in (0..end).rev() {
                    highest = highest.max(needs[start]);
                    least[end] = least[end].min(least[start] + highest * count(end - start) / 2.0);
                }
            }
        }
        least[needs.len()]
    }
}

fn size(work: f64) -> f64 {
    (work - 1e-9).ceil().max(1.0)
}

fn with_target(spec: &Value) -> Value {
    let mut spec = spec.clone();
    spec["target"] = json!({"url": "http://flink"});
    spec
}

fn policy(spec: &Value) -> Policy {
    FlinkAutoscaler::new("trace", Fleet::default().apply(&with_target(spec)).unwrap().0)
        .policy(timestamp(START))
        .unwrap()
}

/// It climbs from 06:00 to 10:00 to eight times its level at night, and falls back from 20:00 to 24:00.
fn working_day(time: Seconds) -> f64 {
    let hour = time % DAY / 3600.0;
    5000.0 + 35_000.0 * ((hour - 6.0) / 4.0).min((24.0 - hour) / 4.0).clamp(0.0, 1.0)
}

#[test]
fn foresight_holds_one_size_where_the_load_is_level_and_follows_a_day_with_its_four_rescales() {
    assert!((Trace::of(2, |_| 9000.0).foresight() - 13.0 * 48.0).abs() < 1e-6);
    let two_levels = Trace::of(2, |time| if time % DAY < DAY / 2.0 { 900.0 } else { 9000.0 });
    assert!((two_levels.foresight() - (3.0 + 13.0) * 24.0).abs() < 1e-6);
}

#[test]
fn with_max_lag_a_daily_ramp_takes_few_rescales_at_about_foresights_cost_once_the_forecast_is_on() {
    let trace = Trace::of(6, working_day);
    let outcome = trace.replay(&json!({"maxLag": "5m"}));
    let on_the_last_day = outcome.rescales.iter().filter(|(at, _)| *at > START + 5.0 * DAY);
    let (up, down): (Vec<_>, Vec<_>) = on_the_last_day.partition(|(_, note)| note.reason == "ScalingUp");
    assert!(up.len() <= 2 && down.len() <= 2 && up[0].1.message.contains("the forecast expects"), "{up:#?} {down:#?}");
    assert_eq!(outcome.replayed.over_max_lag_seconds, Some(0.0));
    assert!(
        outcome.replayed.subtask_hours <= 1.15 * trace.foresight(),
        "{:?}",
        outcome.replayed.subtask_hours / trace.foresight()
    );
}

#[test]
fn tuning_says_so_where_it_gains_nothing_and_refuses_too_short_a_past() {
    let level = Trace::of(3, |_| 500.0);
    assert!(
        level.tune(&json!({"maxLag": "5m", "scaleDown": {"enabled": false}, "maxRescalesPerDay": 1})).spec.is_none()
    );
    let past = Trace::of(2, |_| 500.0).past();
    let tuner = Tuner { past: &past, traffic: &Traffic::default(), spec: &with_target(&json!({})), seed: 1 };
    assert!(tuner.run(|| ()).is_err_and(|why| why.contains("three days")));
}
