//! Answers `weir predict`: the cost of sizes or of an input rate that the user names, and of renting further slots.

use serde::Serialize;

use super::limits::Unit;
use super::model::Horizon;
use super::prediction::{CatchUp, Prediction, Stage, predict, tenths};
use super::situation::{Load, Situation};
use super::slots::{self, Groups};
use super::{Selector, sizing, words};

/// The amounts of burst that are shown, besides none.
const BURST_STEPS: u32 = 8;

#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The first that matches a vertex sets its size.
    pub sizes: Vec<(Selector, u32)>,
    /// Records a second, over all sources.
    pub rate: Option<f64>,
    pub tariff: Option<Tariff>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tariff {
    pub own_slots: u32,
    /// For one further slot and one hour.
    pub price: f64,
}

/// From none to `most` further slots, in at most [`BURST_STEPS`] even steps.
pub fn bursts(most: u32) -> Vec<u32> {
    let mut amounts: Vec<u32> = (0..=BURST_STEPS).map(|step| most.saturating_mul(step).div_ceil(BURST_STEPS)).collect();
    amounts.dedup();
    amounts
}

/// The field names are those of `weir predict -o json`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub arrivals_per_second: f64,
    pub backlog: f64,
    #[serde(flatten)]
    pub prediction: Prediction,
    pub vertices: Vec<Planned>,
    pub burst: Vec<Burst>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Planned {
    pub name: String,
    pub id: String,
    pub parallelism: u32,
    #[serde(rename = "plannedParallelism")]
    pub size: u32,
    /// Of the fullest subtask, once the job has caught up. Above 1, it never does.
    pub utilization: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Burst {
    pub rented_slots: u32,
    pub catch_up: Option<CatchUp>,
    pub cost_per_hour: f64,
    /// Until the upper bound.
    pub cost: Option<f64>,
}

/// `recommended` is what Weir would choose for the present load. The error says what is wrong with the question.
pub fn answer(job: &Situation, recommended: Vec<u32>, question: &Question) -> Result<Answer, String> {
    let (units, mut load) = (Unit::all(job), job.present_load(Horizon::Long));
    let mut sizes = if question.sizes.is_empty() { recommended } else { job.sizes.clone() };
    if let Some(rate) = question.rate {
        let present: f64 = load.demand.iter().sum();
        if present <= 0.0 {
            return Err("no records arrive now, so there is no telling what one costs; try again under load".into());
        }
        load.demand.iter_mut().for_each(|demand| *demand *= rate / present);
        let target = job.policy.target_utilization;
        let (steady, rush) =
            (needs(job, &units, &load, target), needs(job, &units, &sizing::with_catching_up(job, &load), 1.0));
        sizes = steady.into_iter().zip(rush).map(|(steady, rush)| steady.max(rush)).collect();
    }
    name_sizes(job, &units, &question.sizes, &mut sizes)?;

    let (prediction, work) = (predict(job, &sizes, &load, Stage::Supposed).prediction, job.work(&load));
    let planned = |&vertex: &usize| Planned {
        name: job.graph.vertex(vertex).name.clone(),
        id: job.graph.vertex(vertex).id.clone(),
        parallelism: job.sizes[vertex],
        size: sizes[vertex],
        utilization: work[vertex].map(|work| (work * job.fullest(vertex, sizes[vertex]) * 1000.0).round() / 1000.0),
    };
    Ok(Answer {
        arrivals_per_second: tenths(load.demand.iter().sum()),
        backlog: job.graph.sources().map(|source| job.backlog(source)).sum(),
        prediction,
        vertices: job.graph.sources_first().iter().map(planned).collect(),
        burst: question.tariff.map_or_else(Vec::new, |tariff| burst(job, &units, &load, tariff, prediction.slots)),
        notes: notes(job, &load, &prediction),
    })
}

/// Within each vertex's bounds, but whatever the slots.
fn needs(job: &Situation, units: &[Unit], load: &Load, utilization: f64) -> Vec<u32> {
    let work = job.work(&sizing::within_caps(job, load, units));
    let need =
        |&vertex: &usize| work[vertex].map_or(job.sizes[vertex], |work| sizing::need(job, vertex, work, utilization));
    slots::per_vertex(units, |unit| unit.clamp(unit.sized.iter().map(need).max().unwrap_or(unit.size)))
}

fn name_sizes(job: &Situation, units: &[Unit], named: &[(Selector, u32)], sizes: &mut [u32]) -> Result<(), String> {
    let matches =
        |selector: &Selector, at: usize| selector.matches(&job.graph.vertex(at).id, &job.graph.vertex(at).name);
    if let Some((typo, _)) = named.iter().find(|(selector, _)| !(0..sizes.len()).any(|at| matches(selector, at))) {
        let known = words::some_of(job.graph.vertices().map(|vertex| format!("\"{}\"", vertex.label())), 8, ", ");
        return Err(format!("no vertex matches \"{}\"; the job has {known}", words::label(typo.text())));
    }
    for unit in units {
        let wanted = named.iter().find(|(selector, _)| unit.members.iter().any(|&member| matches(selector, member)));
        let Some(&(_, size)) = wanted else { continue };
        for &member in &unit.members {
            let most = job.graph.vertex(member).max_parallelism;
            if size > most {
                return Err(format!("{} cannot run at {size}: its maximum parallelism is {most}", job.label(member)));
            }
            sizes[member] = size;
        }
    }
    Ok(())
}

/// For each amount of burst, the sizes that catch up soonest within it.
fn burst(job: &Situation, units: &[Unit], load: &Load, tariff: Tariff, planned_slots: u32) -> Vec<Burst> {
    let groups = Groups::of(job.graph);
    let at_pace = |pace: f64| {
        let demand = load.demand.iter().map(|demand| demand * pace).collect();
        needs(job, units, &Load { demand, ..load.clone() }, 1.0)
    };
    let fastest_within = |budget: u32| {
        // The logarithm of the pace, as a multiple of the arrivals.
        let (mut fits, mut too_many) = (-12.0_f64, 12.0_f64);
        for _ in 0..20 {
            let middle = fits.midpoint(too_many);
            *if groups.slots(&at_pace(middle.exp())) <= budget { &mut fits } else { &mut too_many } = middle;
        }
        at_pace(fits.exp())
    };
    let most = planned_slots.max(tariff.own_slots).saturating_mul(2) - tariff.own_slots;
    let row = |rented: u32| {
        let prediction = predict(job, &fastest_within(tariff.own_slots + rented), load, Stage::Supposed).prediction;
        let rented_slots = prediction.slots.saturating_sub(tariff.own_slots);
        let cost_per_hour = f64::from(rented_slots) * tariff.price;
        let time = prediction.catch_up.and_then(|bounds| bounds.upper_seconds);
        Burst {
            rented_slots,
            catch_up: prediction.catch_up,
            cost_per_hour,
            cost: time.map(|time| cost_per_hour * time / 3600.0),
        }
    };
    let mut rows: Vec<Burst> = bursts(most).into_iter().map(row).collect();
    rows.dedup_by_key(|row| row.rented_slots);
    rows
}

fn notes(job: &Situation, load: &Load, prediction: &Prediction) -> Vec<String> {
    let available = Groups::of(job.graph).slots(&job.sizes).saturating_add(job.facts.cluster.free_slots);
    let short = (prediction.slots > available).then(|| {
        let available = words::count(available, "slot");
        format!("The job can get {available} now; the time that further TaskManagers take to come is not counted")
    });
    let is_unmeasured = |&vertex: &usize| load.costs[vertex].is_none() && job.interval.rates[vertex].is_some();
    let unmeasured =
        words::some_of((0..job.graph.len()).filter(is_unmeasured).map(|vertex| job.label(vertex)), 3, ", ");
    let unmeasured =
        (!unmeasured.is_empty()).then(|| format!("Taken to hold nothing up, as no cost is known: {unmeasured}"));
    let lacks_backlog = |&source: &usize| job.interval.rates[source].is_some_and(|rates| rates.backlog.is_none());
    let blind = words::some_of(job.graph.sources().filter(lacks_backlog).map(|source| job.label(source)), 3, ", ");
    let blind = (!blind.is_empty()).then(|| {
        format!("No backlog is reported by {blind}, so its arrivals are an estimate and nothing is counted as waiting")
    });
    let verdicts = job.policy.hindsight.estimator.as_ref().map_or_else(
        || vec!["Downtime and slowdown: the plain estimate; with --history Weir learns them from past rescales".into()],
        |estimator| estimator.verdicts.to_vec(),
    );
    short.into_iter().chain(unmeasured).chain(blind).chain(verdicts).collect()
}
