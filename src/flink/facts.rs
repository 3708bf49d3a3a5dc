//! What changes slowly: the cluster's settings and slots, the job's requirements, its checkpoints and its failures.

use std::collections::BTreeMap;

use super::checkpoint_stats::{SIZEABLE_STATE, checkpoints};
use super::clock::Clock;
use super::failed_tasks::FailedTasks;
use super::options::Options;
use super::release::release;
use super::replies::{
    Aggregate, CheckpointConfig, CheckpointEntry, CheckpointStats, Overview, Requirement, TaskManagerDetails,
};
use super::{Error, Job, deploys, restart_strategy};
use crate::engine::{
    Bounds, Checkpoints, Cluster, CpuLoad, Facts, Finding, JobGraph, MOST_SUBTASKS, Reason, Release, Requirements,
    Seconds, Version, words,
};

/// Counting a job's slots takes a request for each TaskManager.
const MOST_TASK_MANAGERS: usize = 32;
/// What a scheduler other than the adaptive one says when it is asked for the requirements.
const FIXED_SIZES: &str = "does not support changing the parallelism";

/// What stays the same for as long as a job runs.
#[derive(Clone)]
pub struct Settings {
    pub metrics_every: Seconds,
    version_name: String,
    version: Version,
    elastic: bool,
    release: Release,
    reactive: bool,
    cooldown: Option<Seconds>,
    stabilization: Seconds,
    compresses_snapshots: bool,
    /// The cluster's, until the job's own have been read with its `checkpoint_config`.
    restart_attempts: Option<u32>,
    checkpoint_config: Option<CheckpointConfig>,
    /// Empty until a checkpoint has shown it.
    keeps_state: BTreeMap<String, bool>,
    /// The id of the checkpoint that was restored, and its bytes. Flink's history soon drops it.
    restored: Option<(u64, f64)>,
}

impl Settings {
    pub async fn read(job: &Job) -> Result<Self, Error> {
        let overview: Overview = job.client.get(&["overview"]).await?;
        let options = Options::read(&job.client).await?;
        let mut numbers = overview.flink_version.split(['.', '-']).map(|number| number.parse().ok());
        let mut number = || numbers.next().flatten();
        let version = number().zip(number()).map(|(major, minor)| (major, minor, number().unwrap_or(0)));
        // A build that does not say is taken for 1.20.0, which asks the more care before a rescale.
        let version = version.unwrap_or((1, 20, 0));
        let scheduler = |key: &str| options.duration(&format!("jobmanager.adaptive-scheduler.{key}"));
        Ok(Self {
            metrics_every: options.duration("metrics.fetcher.update-interval").unwrap_or(10.0),
            version_name: words::printable(&overview.flink_version, 20),
            version,
            release: release(&options, version),
            elastic: options.text("kubernetes.internal.jobmanager.entrypoint.class").is_some()
                || options.text("high-availability.cluster-id").is_some_and(|id| id.starts_with("application_")),
            reactive: options.text("scheduler-mode").is_some_and(|mode| mode.eq_ignore_ascii_case("reactive")),
            cooldown: scheduler("executing.cooldown-after-rescaling").or(scheduler("scaling-interval.min")),
            stabilization: if version >= (2, 0, 0) {
                scheduler("executing.resource-stabilization-timeout").unwrap_or(60.0)
            } else {
                scheduler("resource-stabilization-timeout").unwrap_or(10.0)
            },
            compresses_snapshots: options.switch("execution.checkpointing.snapshot-compression") == Some(true),
            restart_attempts: restart_strategy::of_cluster(&options.0),
            checkpoint_config: None,
            keeps_state: BTreeMap::new(),
            restored: None,
        })
    }

    /// `graph` is there while the job runs. `closely` adds what only a rescale or its verdict needs.
    pub async fn facts(
        &mut self,
        job: &Job,
        graph: Option<&JobGraph>,
        failed_tasks: &FailedTasks,
        clock: Clock,
        closely: bool,
    ) -> Result<Facts, Error> {
        let overview: Overview = job.client.get(&["overview"]).await?;
        let mut cluster = Cluster {
            version: self.version,
            slots: overview.slots_total,
            free_slots: overview.slots_available.min(overview.slots_total),
            task_managers: overview.taskmanagers,
            is_shared: overview.jobs_running > 1,
            job_slots: None,
            elastic: self.elastic,
            release: self.release,
            rescales_at_checkpoint: self.version >= (2, 0, 0),
            cooldown: self.cooldown.unwrap_or(if self.version >= (1, 19, 0) { 30.0 } else { 0.0 }),
            stabilization: self.stabilization,
            heap_per_slot: None,
            cpu: None,
        };
        let checkpoints = match graph {
            Some(graph) => Some(self.checkpoints(job, graph, clock).await?),
            None => None,
        };
        if checkpoints.iter().flat_map(|all| &all.latest).any(|latest| latest.bytes > SIZEABLE_STATE) {
            cluster.heap_per_slot = heap_per_slot(job).await?;
        }
        let failures = job.recent_failures(failed_tasks, clock).await?;
        if cluster.is_shared && graph.is_some_and(|graph| graph.vertices().any(|one| one.slot_group.is_none())) {
            cluster.job_slots = slots_of(job).await?;
        }
        let mut kept_slots = Vec::new();
        if closely {
            cluster.cpu = cpu_load(job).await?;
            if !self.elastic && cluster.free_slots > 0 {
                kept_slots = deploys::kept_slots(&job.client).await?;
            }
        }
        let requirements = self.requirements(job, graph).await?;
        Ok(Facts {
            requirements,
            cluster,
            kept_slots,
            waits_for_slots: false,
            checkpoints,
            failures,
            restart_attempts: self.restart_attempts,
            has_metrics_off: self.metrics_every <= 0.0,
        })
    }

    /// The inner error says which setting would let the job be rescaled in place.
    pub async fn requirements(
        &self,
        job: &Job,
        graph: Option<&JobGraph>,
    ) -> Result<Result<Requirements, Finding>, Error> {
        let cannot = |why: String| Ok(Err(Reason::NotRescalable.because(why)));
        if self.version < (1, 18, 0) {
            let version = &self.version_name;
            return cannot(format!(
                "Flink {version} cannot rescale in place; upgrade to 1.18 or later and set jobmanager.scheduler: adaptive"
            ));
        }
        if self.reactive {
            return cannot("in reactive mode Flink fills every slot by itself; replace scheduler-mode: reactive with jobmanager.scheduler: adaptive".into());
        }
        let asked: BTreeMap<String, Requirement> = match job.get(&["resource-requirements"]).await {
            Err(Error::Refused { cause, .. }) if cause.to_string().contains(FIXED_SIZES) => {
                return cannot(
                    "the job's scheduler cannot rescale in place; set jobmanager.scheduler: adaptive and redeploy once"
                        .into(),
                );
            }
            other => other?,
        };
        let most = |id: &str| graph.and_then(|graph| Some(graph.vertex(graph.index_of(id)?).max_parallelism));
        let bound = |value: i64| u32::try_from(value).ok().filter(|bound| (1..=MOST_SUBTASKS).contains(bound));
        let bounds = |(id, Requirement { parallelism }): (String, Requirement)| {
            // While the job is down there is no telling what -1 stands for, and a guess must not be sent back.
            let upper = if parallelism.upper_bound == -1 { most(&id) } else { bound(parallelism.upper_bound) }?;
            Some((id, Bounds { lower: bound(parallelism.lower_bound).unwrap_or(1), upper }))
        };
        let requirements: Option<Requirements> = asked.into_iter().map(bounds).collect();
        let mut vertices = graph.into_iter().flat_map(JobGraph::vertices);
        match requirements {
            Some(asked) if vertices.all(|vertex| asked.contains_key(&vertex.id)) => Ok(Ok(asked)),
            _ => Err(Error::Inconsistent("its resource requirements do not fit its vertices".into())),
        }
    }

    async fn checkpoints(&mut self, job: &Job, graph: &JobGraph, clock: Clock) -> Result<Checkpoints, Error> {
        let config = match self.checkpoint_config.clone() {
            Some(config) => config,
            None => match job.get(&["checkpoints", "config"]).await {
                Err(error) if error.is_not_found() => return Ok(Checkpoints::default()),
                other => {
                    self.restart_attempts = restart_strategy::of_job(job, self.restart_attempts).await?;
                    self.checkpoint_config.insert(other?).clone()
                }
            },
        };
        let mut stats: CheckpointStats = job.get(&["checkpoints"]).await?;
        let needs_details =
            |latest: &&mut CheckpointEntry| latest.state_size > SIZEABLE_STATE || self.keeps_state.is_empty();
        if let Some(latest) = stats.latest.completed.as_mut().filter(needs_details) {
            match job.get::<CheckpointEntry>(&["checkpoints", "details", &latest.id.to_string()]).await {
                Err(error) if error.is_not_found() => {}
                other => latest.tasks = other?.tasks,
            }
            for id in graph.sources().map(|source| &graph.vertex(source).id) {
                let keeps_state = latest.tasks.get(id).map(|vertex| vertex.state_size > vertex.persisted_data);
                self.keeps_state.extend(keeps_state.map(|keeps_state| (id.clone(), keeps_state)));
            }
        }
        let (are_compressed, keeps_state) = (self.compresses_snapshots, self.keeps_state.clone());
        let restored = stats.latest.restored.as_ref().map(|restored| restored.id);
        let entry = stats.history.iter().find(|entry| Some(entry.id) == restored && entry.state_size > SIZEABLE_STATE);
        self.restored =
            entry.map(|entry| (entry.id, entry.state_size)).or(self.restored.filter(|&(id, _)| Some(id) == restored));
        let restored_bytes = self.restored.map(|(_, bytes)| bytes);
        Ok(Checkpoints { are_compressed, keeps_state, restored_bytes, ..checkpoints(&config, stats, clock) })
    }
}

async fn heap_per_slot(job: &Job) -> Result<Option<f64>, Error> {
    let all = job.client.task_managers().await?;
    let each = all
        .iter()
        .filter_map(|host| Some(host.memory_configuration.as_ref()?.task_heap? / f64::from(host.slots.max(1))));
    Ok(each.reduce(f64::min))
}

/// `None` if that would take too many requests, or a TaskManager has just gone.
async fn slots_of(job: &Job) -> Result<Option<u32>, Error> {
    let mut in_use = job.client.task_managers().await?;
    in_use.retain(|host| host.free_slots < host.slots);
    if in_use.len() > MOST_TASK_MANAGERS {
        return Ok(None);
    }
    let mut slots = 0;
    for host in in_use {
        match job.client.get::<TaskManagerDetails>(&["taskmanagers", &host.id]).await {
            Err(Error::Refused { .. }) => return Ok(None),
            details => slots += details?.allocated_slots.iter().filter(|slot| slot.job_id == job.id).count(),
        }
    }
    Ok(slots.try_into().ok())
}

async fn cpu_load(job: &Job) -> Result<Option<CpuLoad>, Error> {
    let found: Vec<Aggregate> =
        job.client.get_with(&["taskmanagers", "metrics"], &[("get", "Status.JVM.CPU.Load")]).await?;
    Ok(found.first().and_then(|load| Some(CpuLoad { least: load.min?, most: load.max? })))
}
