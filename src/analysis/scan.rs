//! Many jobs at once: what is wrong with each, whether Auto would be safe, and what it holds against what it needs.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::Glimpse;
use crate::control::LiveFlink;
use crate::engine::{Finding, Policy, ProblemKind, Reason, Seconds, words};
use crate::flink::{Job, TaskManager};
use crate::history::Period;
use crate::past::Past;
use crate::prometheus::{Prometheus, Wanted};

const HOURS_A_MONTH: f64 = 730.0;
pub const GIB: f64 = 1024.0 * 1024.0 * 1024.0;
/// A peak is the mean over this long.
const PEAK_LASTS: Seconds = 300.0;

/// A job that has been found, or a cluster that does not say which it runs.
pub struct Candidate {
    /// Empty for an address from the command line.
    pub namespace: String,
    /// That of its resource, or else its name in Flink, or else its cluster's host.
    pub name: String,
    pub url: Url,
    pub job: Result<Job, Finding>,
    /// Other jobs run on its cluster too.
    pub is_shared: bool,
    pub other_autoscaler: Option<Finding>,
    /// A FlinkAutoscaler, for a job that has none.
    pub proposal: Option<Value>,
}

/// On a shared cluster, it is the part that the job's slots make up.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Footprint {
    pub slots: f64,
    pub task_managers: f64,
    pub cores: f64,
    pub memory_bytes: f64,
}

#[derive(Clone, Copy)]
pub struct Prices {
    pub core_hour: f64,
    pub gib_hour: f64,
}

pub struct Lookback<'a> {
    pub prometheus: &'a Prometheus,
    pub labels: &'a [(String, String)],
    pub period: Period,
}

pub struct Scanned {
    pub candidate: Candidate,
    pub look: Glimpse,
    /// Why the job could not be looked at.
    pub error: Option<String>,
    /// What it holds, and what it needs. `None` if that could not be measured.
    pub footprints: Option<(Footprint, Footprint)>,
    /// Why the need is that of this one look, though the past was asked for.
    pub no_past: Option<String>,
}

pub struct Scan {
    /// The worst first.
    pub jobs: Vec<Scanned>,
    pub prices: Option<Prices>,
    /// Since when each need is the peak's.
    pub since: Option<Seconds>,
}

impl Scanned {
    pub async fn of(candidate: Candidate, lookback: Option<&Lookback<'_>>) -> Self {
        let looked = match &candidate.job {
            Ok(job) => {
                Glimpse::of(LiveFlink::new(job.client.clone(), Some(job.id.clone())), Policy::default(), &()).await
            }
            Err(why) => Err(why.message.clone()),
        };
        let error = looked.as_ref().err().cloned();
        let look = looked.unwrap_or_else(|why| Glimpse::of_nothing(Reason::FlinkUnreachable.because(why)));
        let (mut footprints, mut no_past) = (None, None);
        if let (Ok(job), Some(measured)) = (&candidate.job, &look.report.assessment) {
            // Missing evidence is no sign that a job could do with less.
            let is_in_doubt = measured.inconclusive || !look.problems.is_empty();
            let mut needed = f64::from(measured.needed_slots.max(if is_in_doubt { measured.slots } else { 1 }));
            if let Some(Lookback { prometheus, labels, period }) = lookback {
                let period = Period { step: Some(PEAK_LASTS.min((period.until - period.since) / 20.0)), ..*period };
                match prometheus.past(Wanted { job: &job.name, labels, period, layout: look.layout.clone() }).await {
                    Ok(scraped) => needed = needed.max(slots_at_the_peak(&scraped.past)),
                    Err(error) => no_past = Some(format!("{error:#}")),
                }
            }
            let hosts = job.client.task_managers().await.unwrap_or_default();
            footprints = Footprint::held_and_needed(&hosts, candidate.is_shared, measured.slots.into(), needed);
        }
        Self { candidate, look, error, footprints, no_past }
    }

    /// What would keep Weir from rescaling it in Auto mode.
    pub fn obstacles(&self) -> Vec<Finding> {
        let forbids = |kind| {
            use ProblemKind::{CannotRescale, CheckpointsFailing, RestartLoop, Stuck};
            matches!(kind, CannotRescale | CheckpointsFailing | RestartLoop | Stuck)
        };
        let problems =
            self.look.problems.iter().filter(|one| one.symptom_of.is_none()).map(crate::engine::JobProblem::finding);
        let all =
            problems.chain(self.look.notes.iter().cloned()).filter(|why| why.reason.problem().is_some_and(forbids));
        all.chain(self.candidate.other_autoscaler.clone()).collect()
    }

    /// `None` if that could not be told.
    pub fn is_safe_for_auto(&self) -> Option<bool> {
        if self.obstacles().is_empty() { self.look.report.assessment.as_ref().map(|_| true) } else { Some(false) }
    }

    pub fn title(&self) -> String {
        let Candidate { namespace, name, .. } = &self.candidate;
        if namespace.is_empty() { words::label(name) } else { format!("{namespace}/{}", words::label(name)) }
    }
}

/// At the default utilization. A vertex that was saturated needed at least what it had.
fn slots_at_the_peak(past: &Past) -> f64 {
    let mut widths: HashMap<Option<&String>, f64> = HashMap::new();
    for outline in past.layout.iter().flat_map(|layout| &layout.vertices) {
        let measures =
            past.snapshots.iter().flat_map(|snapshot| &snapshot.vertices).filter(|(vertex, _)| vertex.id == outline.id);
        let need = |measure: &crate::past::Measure| match measure.busy.filter(|_| outline.is_held != Some(true)) {
            Some(busy) => (busy * measure.parallelism / Policy::default().target_utilization).ceil(),
            None => measure.parallelism,
        };
        let width = widths.entry(outline.slot_group.as_ref()).or_default();
        *width = measures.map(|(_, measure)| need(measure)).fold(*width, f64::max);
    }
    widths.into_values().sum()
}

impl Footprint {
    /// A job that has its cluster to itself pays for whole TaskManagers, the idle ones too.
    fn held_and_needed(hosts: &[TaskManager], is_shared: bool, held: f64, needed: f64) -> Option<(Self, Self)> {
        let one = |host: &TaskManager| Self {
            slots: host.slots.into(),
            task_managers: 1.0,
            cores: host.total_resource.as_ref().and_then(|all| all.cpu_cores).unwrap_or(0.0),
            memory_bytes: host.memory_configuration.as_ref().and_then(|all| all.total_process_memory).unwrap_or(0.0),
        };
        let all = hosts.iter().map(one).reduce(Self::plus).filter(|all| all.slots > 0.0)?;
        let part = |slots: f64, share: f64| Self {
            slots,
            task_managers: all.task_managers * share,
            cores: all.cores * share,
            memory_bytes: all.memory_bytes * share,
        };
        if is_shared {
            return Some((part(held, held / all.slots), part(needed, needed / all.slots)));
        }
        Some((part(held, 1.0), part(needed, (needed / all.slots * all.task_managers).ceil() / all.task_managers)))
    }

    fn plus(self, other: Self) -> Self {
        Self {
            slots: self.slots + other.slots,
            task_managers: self.task_managers + other.task_managers,
            cores: self.cores + other.cores,
            memory_bytes: self.memory_bytes + other.memory_bytes,
        }
    }
}

impl Prices {
    /// What going from the first to the second would save in a month. It is negative for a job that must grow.
    pub fn saving(self, (held, needed): (Footprint, Footprint)) -> f64 {
        let hourly = |of: Footprint| of.cores * self.core_hour + of.memory_bytes / GIB * self.gib_hour;
        (hourly(held) - hourly(needed)) * HOURS_A_MONTH
    }
}

impl Scan {
    /// Of jobs that are as well, the later one comes first, and then the one with more slots to spare.
    pub fn new(mut jobs: Vec<Scanned>, prices: Option<Prices>, since: Option<Seconds>) -> Self {
        jobs.sort_by_cached_key(|job| {
            let lag = job.look.assessment.lag_seconds.unwrap_or(0.0);
            let spare = job.footprints.map_or(0.0, |(held, needed)| held.slots - needed.slots);
            (job.look.health(), Reverse([lag / 10.0, spare].map(crate::engine::whole)), job.title())
        });
        Self { jobs, prices, since }
    }

    /// Over the jobs that could be measured.
    pub fn totals(&self) -> (Footprint, Footprint) {
        let all = self.jobs.iter().filter_map(|job| job.footprints);
        all.fold(Default::default(), |(held, needed), one| (held.plus(one.0), needed.plus(one.1)))
    }
}
