//! Searches for a better policy by simulated annealing, and tests the best on days that the search has not seen.

use std::collections::HashMap;
use std::thread;

use serde_json::{Map, Value, json};

use super::{Replay, Tally};
use crate::api::{Fleet, FlinkAutoscaler};
use crate::engine::{DAY, Policy, Seconds, count, whole};
use crate::learn::Traffic;
use crate::past::{Past, timestamp};

/// Each tries this many policies at once. It is fixed, so that the result does not depend on the machine.
pub const ROUNDS: u32 = 14;
const AT_ONCE: usize = 6;
/// The share of the past that is searched.
const SEARCHED: f64 = 2.0 / 3.0;
/// A restart counts as much as running the job for this long, at the size that the owner's own policy gives it.
const RESTART_COUNTS_AS: Seconds = 1800.0;
/// The share of time for which a job may be over its bound, unless the owner's own policy has it there for longer.
const TOLERATED: f64 = 0.001;
/// At first, a policy that is worse by this share is still taken one time in three.
const FIRST_TEMPERATURE: f64 = 0.05;
/// Less is within what the simulator gets wrong.
const LEAST_GAIN: f64 = 0.02;

pub struct Tuner<'a> {
    pub past: &'a Past,
    pub traffic: &'a Traffic,
    /// The spec as its owner wrote it.
    pub spec: &'a Value,
    pub seed: u64,
}

pub struct Tuned {
    /// `None` if nothing that was found is better on the days that were not searched.
    pub spec: Option<Value>,
    /// As a share of the cost, restarts included: on the searched days, and on the others.
    pub gain_searched: f64,
    pub gain: f64,
    /// The days that were not searched, and what the owner's policy and the best one came to on them.
    pub since: Seconds,
    pub until: Seconds,
    pub before: Tally,
    pub after: Tally,
}

/// A field, as a JSON pointer's parts, and the values to try for it, in their order. Null leaves the owner's.
struct Knob {
    field: &'static [&'static str],
    values: Vec<Value>,
    own: usize,
}

/// An index into each knob's values.
type Choice = Vec<usize>;

/// No value loosens what the owner has set to protect the job: its lag, its time to catch up or its daily cap.
fn knobs(policy: &Policy) -> Vec<Knob> {
    let knob = |field, own: f64, others: &[f64], write: &dyn Fn(f64) -> Value| {
        let (below, above) = (others.iter().filter(|&&one| one < own), others.iter().filter(|&&one| one > own));
        let mut values: Vec<Value> = below.map(|&one| write(one)).chain([Value::Null]).collect();
        let own = values.len() - 1;
        values.extend(above.map(|&one| write(one)));
        Knob { field, values, own }
    };
    let (number, time) = (
        |value: f64| json!(whole(value.round())),
        |seconds: f64| {
            let seconds = whole(seconds.max(10.0));
            json!(if seconds.is_multiple_of(60) { format!("{}m", seconds / 60) } else { format!("{seconds}s") })
        },
    );
    let cap = f64::from(policy.max_rescales_per_day);
    let mut knobs = vec![knob(
        &["maxRescalesPerDay"],
        cap,
        &[(cap / 4.0).ceil(), (cap / 2.0).ceil(), (cap * 0.75).ceil()],
        &number,
    )];
    if let Some(after) = policy.scale_down_after {
        let minutes = [2.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 240.0, 480.0, 1440.0];
        knobs.push(knob(&["scaleDown", "after"], after, &minutes.map(|minutes| minutes * 60.0), &time));
    }
    if let Some(max_lag) = policy.max_lag {
        knobs.push(knob(&["maxLag"], max_lag, &[max_lag / 2.0, max_lag * 0.75], &time));
    } else {
        let (percent, within) = ((policy.target_utilization * 100.0).round(), policy.catch_up_within);
        knobs.push(knob(
            &["targetUtilizationPercent"],
            percent,
            &[40.0, 50.0, 60.0, 70.0, 80.0, 85.0, 90.0, 95.0],
            &number,
        ));
        knobs.push(knob(&["catchUpWithin"], within, &[within / 4.0, within / 2.0], &time));
        knobs.push(Knob { field: &["forecast"], values: vec![Value::Null, json!(!policy.forecasts)], own: 0 });
    }
    knobs
}

fn resource(spec: &Value) -> Result<FlinkAutoscaler, String> {
    let (mut spec, _) = Fleet::default().apply(spec).map_err(|error| error.to_string())?;
    spec.target.url.get_or_insert_with(|| "http://localhost".into());
    Ok(FlinkAutoscaler::new("tuned", spec))
}

impl Tuner<'_> {
    /// `progress` is called after each of the [`ROUNDS`]. The error is a sentence.
    pub fn run(&self, progress: impl Fn()) -> Result<Tuned, String> {
        let own = resource(self.spec)?.policy(timestamp(0.0)).map_err(|error| error.to_string())?;
        let (knobs, bound) = (knobs(&own), own.max_lag.unwrap_or(own.catch_up_within));
        let [searched, unseen] = self.split()?;
        let spec_of = |choice: &Choice| self.spec_with(&knobs, choice);
        let simulate = |past: &Past, choices: &[Choice]| {
            thread::scope(|scope| {
                let each = |choice| {
                    let spec = spec_of(choice);
                    scope.spawn(move || self.simulate(past, &spec, bound))
                };
                let running: Vec<_> = choices.iter().map(each).collect();
                let finish =
                    |one: thread::ScopedJoinHandle<_>| one.join().unwrap_or_else(|_| Err("a simulation failed".into()));
                running.into_iter().map(finish).collect::<Result<Vec<Tally>, String>>()
            })
        };

        let start: Choice = knobs.iter().map(|knob| knob.own).collect();
        let baseline = simulate(&searched, std::slice::from_ref(&start))?.remove(0);
        let mut costs = HashMap::from([(start.clone(), 1.0)]);
        let (mut random, mut present, mut best) = (fastrand::Rng::with_seed(self.seed), start.clone(), start.clone());
        for round in 0..ROUNDS {
            let heat = 1.0 - f64::from(round) / f64::from(ROUNDS);
            let mut tried: Vec<Choice> = Vec::new();
            for choice in std::iter::repeat_with(|| neighbour(&knobs, &present, heat, &mut random)).take(10 * AT_ONCE) {
                if tried.len() < AT_ONCE && !costs.contains_key(&choice) && !tried.contains(&choice) {
                    tried.push(choice);
                }
            }
            for (choice, tally) in tried.iter().zip(simulate(&searched, &tried)?) {
                costs.insert(choice.clone(), cost(&tally, &baseline, &searched));
            }
            if let Some(next) = tried.into_iter().min_by(|left, right| costs[left].total_cmp(&costs[right])) {
                if costs[&next] < costs[&best] {
                    best.clone_from(&next);
                }
                let is_taken = random.f64() < ((costs[&present] - costs[&next]) / (FIRST_TEMPERATURE * heat)).exp();
                present = if is_taken { next } else { best.clone() };
            }
            progress();
        }

        let [before, after]: [Tally; 2] =
            simulate(&unseen, &[start, best.clone()])?.try_into().map_err(|_| "a simulation is missing")?;
        let gain = 1.0 - cost(&after, &before, &unseen);
        let (spec, (since, until)) = ((gain >= LEAST_GAIN).then(|| spec_of(&best)), period(&unseen));
        Ok(Tuned { spec, gain_searched: 1.0 - costs[&best], gain, since, until, before, after })
    }

    fn split(&self) -> Result<[Past; 2], String> {
        let (since, until) = period(self.past);
        if until - since < 3.0 * DAY - 3600.0 {
            return Err(format!(
                "tuning needs three days, to search two and test on the third, and the history holds only {} of this job in that time",
                crate::words::duration(until - since)
            ));
        }
        let at = self.past.snapshots.partition_point(|one| one.at < since + SEARCHED * (until - since));
        let (layout, rescales) = (&self.past.layout, &self.past.rescales);
        let part = |snapshots: &[_]| Past {
            layout: layout.clone(),
            snapshots: snapshots.to_vec(),
            rescales: rescales.clone(),
            ..Past::default()
        };
        Ok([part(&self.past.snapshots[..at]), part(&self.past.snapshots[at..])])
    }

    fn spec_with(&self, knobs: &[Knob], choice: &Choice) -> Value {
        let mut spec = self.spec.clone();
        for (knob, value) in
            knobs.iter().zip(choice).map(|(knob, &at)| (knob, &knob.values[at])).filter(|(_, value)| !value.is_null())
        {
            let nest = |inner, name: &&str| Value::Object(Map::from_iter([((*name).to_owned(), inner)]));
            json_patch::merge(&mut spec, &knob.field.iter().rev().fold(value.clone(), nest));
        }
        spec
    }

    fn simulate(&self, past: &Past, spec: &Value, bound: Seconds) -> Result<Tally, String> {
        let resource = resource(spec)?;
        let policy_at = |at| resource.policy(timestamp(at)).unwrap_or_default();
        let replay =
            Replay { past, traffic: self.traffic, policy_at: &policy_at, tariff: None, judged_by: Some(bound) };
        Ok(replay.compare()?.replayed)
    }
}

fn period(past: &Past) -> (Seconds, Seconds) {
    past.snapshots.first().zip(past.snapshots.last()).map_or((0.0, 0.0), |(first, last)| (first.at, last.at))
}

/// It turns one or two knobs, and turns them further while the search is hot.
fn neighbour(knobs: &[Knob], from: &Choice, heat: f64, random: &mut fastrand::Rng) -> Choice {
    let mut choice = from.clone();
    for _ in 0..random.u8(1..=2) {
        let at = random.usize(..knobs.len());
        let (last, reach) = (knobs[at].values.len() - 1, 1 + whole(heat * count(knobs[at].values.len())) as usize);
        choice[at] = random.usize(choice[at].saturating_sub(reach)..=(choice[at] + reach).min(last));
    }
    choice
}

/// As a multiple of the owner's own policy's. Breaking the bound outweighs any saving.
fn cost(tally: &Tally, own: &Tally, past: &Past) -> f64 {
    let (since, until) = period(past);
    let restart = own.subtask_hours * RESTART_COUNTS_AS / (until - since);
    let total = |tally: &Tally| tally.subtask_hours + restart * count(tally.rescales);
    let over = |tally: &Tally| tally.over_max_lag_seconds.unwrap_or(0.0) / (until - since);
    let excess = over(tally) - over(own).max(TOLERATED);
    total(tally) / total(own) + if excess > 0.0 { 1.0 + excess } else { 0.0 }
}
