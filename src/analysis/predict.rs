//! Answers `weir predict`: the cost of sizes or of an input rate that the user names, and of renting further slots.

use serde::Serialize;

use super::watch::Watch;
use crate::control::Flink;
use crate::engine::{
    COUNTING_ERROR, CatchUp, Cluster, Estimate, Facts, Limits, Load, Measurement, Policy, Prediction, ProblemKind,
    Reason, Request, Selector, Sizing, SlotGroups, Unit, Workings, fewer_restarts, per_vertex, predict, tenths,
    vertex_names, with_catching_up, words,
};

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

impl Answer {
    /// Whether these sizes would ever catch up with the load.
    pub fn carries_the_load(&self) -> bool {
        self.vertices.iter().all(|vertex| vertex.utilization.is_none_or(|share| share <= 1.0 + COUNTING_ERROR))
    }
}

/// Measures two warm intervals, and answers from them. The error is a sentence.
pub async fn ask(watch: &mut Watch<impl Flink>, question: &Question) -> Result<Answer, String> {
    let mut first = None;
    let is_second = |of: &Workings| of.estimate.is_warm && of.job.ended > *first.get_or_insert(of.job.ended);
    let (report, observation, workings) = watch.measure(is_second).await?;
    let mut answer = answer(&workings, &observation.facts, &watch.policy, question)?;
    let obstacles = report.warnings.iter().filter(|warning| {
        let is_forbidden =
            matches!(warning.reason.problem(), Some(ProblemKind::CannotRescale | ProblemKind::CheckpointsFailing));
        is_forbidden || matches!(warning.reason, Reason::VertexLeftAlone | Reason::BrokerUnavailable)
    });
    answer.notes.splice(0..0, obstacles.map(ToString::to_string));
    match &watch.weir.environment.priors.restarts {
        Some(model) => answer.notes.extend_from_slice(model.verdicts()),
        None => answer.notes.push(
            "Downtime and slowdown: the plain estimate; with --history Weir learns them from past rescales".into(),
        ),
    }
    Ok(answer)
}

fn answer(workings: &Workings, facts: &Facts, policy: &Policy, question: &Question) -> Result<Answer, String> {
    let Workings { job, estimate, diagnosis, limits: Limits { units, .. }, plan, .. } = workings;
    let (sizing, mut load) = (Sizing::new(job, diagnosis), estimate.usual.present.clone());
    let mut sizes = if question.sizes.is_empty() { &plan.recommended } else { &job.sizes }.clone();
    if let Some(rate) = question.rate {
        let present: f64 = load.demand.iter().sum();
        if present <= 0.0 {
            return Err("no records arrive now, so there is no telling what one costs; try again under load".into());
        }
        load = load.times(rate / present);
        let steady = needs(sizing, units, &load, policy.target_utilization);
        let rush = needs(sizing, units, &with_catching_up(job, estimate, &load, policy, 0.0).load, 1.0);
        sizes = steady.into_iter().zip(rush).map(|(steady, rush)| steady.max(rush)).collect();
    }
    name_sizes(job, units, &question.sizes, &mut sizes)?;

    let cost_of = |sizes: &[u32]| predict(job, estimate, sizing, facts, sizes, &load, Request::Supposed).predicted;
    let (prediction, work) = (cost_of(&sizes), load.work());
    let planned = |&vertex: &usize| Planned {
        name: job.graph.vertex(vertex).name.clone(),
        id: job.graph.vertex(vertex).id.clone(),
        parallelism: job.sizes[vertex],
        size: sizes[vertex],
        utilization: work[vertex].map(|work| (work * sizing.fullest(vertex, sizes[vertex]) * 1000.0).round() / 1000.0),
    };
    let at_pace = |pace: f64| cost_of(&needs(sizing, units, &load.times(pace), 1.0));
    Ok(Answer {
        arrivals_per_second: tenths(load.demand.iter().sum()),
        backlog: job.graph.sources().map(|source| estimate[source].lag.now.waiting()).sum(),
        prediction,
        vertices: job.graph.sources_first().iter().map(planned).collect(),
        burst: question.tariff.map_or_else(Vec::new, |tariff| burst(at_pace, tariff, prediction.slots)),
        notes: notes(job, estimate, &facts.cluster, &load, &prediction),
    })
}

/// Within each vertex's bounds, but whatever the slots.
fn needs(sizing: Sizing, units: &[Unit], load: &Load, utilization: f64) -> Vec<u32> {
    let work = sizing.within_caps(load, units).work();
    let need =
        |&vertex: &usize| work[vertex].map_or(sizing.sizes[vertex], |work| sizing.need(vertex, work, utilization));
    per_vertex(units, |unit| unit.clamp(unit.sized.iter().map(need).max().unwrap_or(unit.size)))
}

fn name_sizes(job: &Measurement, units: &[Unit], named: &[(Selector, u32)], sizes: &mut [u32]) -> Result<(), String> {
    let matches = |selector: &Selector, at: usize| selector.matches(job.graph.vertex(at), &job.graph);
    if let Some((typo, _)) = named.iter().find(|(selector, _)| !(0..sizes.len()).any(|at| matches(selector, at))) {
        let known = vertex_names(&job.graph);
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
fn burst(at_pace: impl Fn(f64) -> Prediction, tariff: Tariff, planned_slots: u32) -> Vec<Burst> {
    let fastest_within = |budget: u32| {
        // The logarithm of the pace, as a multiple of the arrivals.
        let (mut fits, mut too_many) = (-12.0_f64, 12.0_f64);
        for _ in 0..20 {
            let middle = fits.midpoint(too_many);
            *if at_pace(middle.exp()).slots <= budget { &mut fits } else { &mut too_many } = middle;
        }
        at_pace(fits.exp())
    };
    let most = planned_slots.max(tariff.own_slots).saturating_mul(2) - tariff.own_slots;
    let row = |rented: u32| {
        let prediction = fastest_within(tariff.own_slots + rented);
        let rented_slots = prediction.slots.saturating_sub(tariff.own_slots);
        let cost_per_hour = f64::from(rented_slots) * tariff.price;
        let time = prediction.catch_up.and_then(|bounds| bounds.upper_seconds);
        let cost = time.map(|time| cost_per_hour * time / 3600.0);
        Burst { rented_slots, catch_up: prediction.catch_up, cost_per_hour, cost }
    };
    let mut rows: Vec<Burst> = bursts(most).into_iter().map(row).collect();
    rows.dedup_by_key(|row| row.rented_slots);
    rows
}

fn notes(
    job: &Measurement,
    estimate: &Estimate,
    cluster: &Cluster,
    load: &Load,
    prediction: &Prediction,
) -> Vec<String> {
    let available = SlotGroups::of(&job.graph).slots(&job.sizes).saturating_add(cluster.free_slots);
    let short = (prediction.slots > available && prediction.new_task_managers.is_none()).then(|| {
        let available = words::count(available, "slot");
        format!("The job can get {available} now; the time that further TaskManagers take to come is not counted")
    });
    let is_unmeasured = |&vertex: &usize| load.costs[vertex].is_none() && job[vertex].rates.is_some();
    let unmeasured =
        words::some_of((0..job.graph.len()).filter(is_unmeasured).map(|vertex| job.label(vertex)), 3, ", ");
    let unmeasured =
        (!unmeasured.is_empty()).then(|| format!("Taken to hold nothing up, as no cost is known: {unmeasured}"));
    let lacks_backlog = |&source: &usize| estimate[source].lag.is_unknown(&job[source]);
    let blind = words::some_of(job.graph.sources().filter(lacks_backlog).map(|source| job.label(source)), 3, ", ");
    let blind = (!blind.is_empty()).then(|| {
        format!("No backlog is reported by {blind}, so its arrivals are an estimate and nothing is counted as waiting")
    });
    short.into_iter().chain(fewer_restarts(prediction, cluster)).chain(unmeasured).chain(blind).collect()
}
