//! What the engine is told of a job. What Flink did not report is `None`; moments are on Weir's clock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::{Checkpoint, Checkpoints, Finding, JobGraph, Moment, Release, Seconds, words};

/// Major, minor and patch.
pub type Version = (u32, u32, u32);

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct JobName {
    pub id: String,
    pub name: String,
}

/// One submission of a job. A redeploy or a JobManager failover makes a new one; a rescale does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submission {
    pub id: String,
    pub started: i64,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub submission: Submission,
    pub job_name: Arc<str>,
    /// The counters, or why the job is not in a state to be measured.
    pub sample: Result<Sample, Finding>,
    pub facts: Facts,
}

impl Observation {
    /// The parallelism that Flink is asked for. Under a scheduler that takes no requests, it is what runs.
    pub fn asked(&self, id: &str) -> Option<u32> {
        match &self.facts.requirements {
            Ok(requirements) => requirements.get(id).map(|bounds| bounds.upper),
            Err(_) => self.running(id),
        }
    }

    /// The free slots that are kept for the deploys of other jobs.
    pub fn kept_for_others(&self) -> u32 {
        let own = words::label(&self.job_name);
        self.facts.kept_slots.iter().filter(|kept| kept.job_name != own).map(|kept| kept.slots).sum()
    }

    pub fn running(&self, id: &str) -> Option<u32> {
        let sample = self.sample.as_ref().ok()?;
        sample.graph.index_of(id).map(|index| sample.vertices[index].parallelism)
    }
}

/// A look at a job whose tasks all run, or have finished.
#[derive(Clone, Debug)]
pub struct Sample {
    pub at: Moment,
    /// Differs after every rescale and failover, which is when counters start again from zero.
    pub run: u64,
    pub run_started: Moment,
    pub graph: Arc<JobGraph>,
    pub vertices: Vec<VertexSample>,
}

impl Sample {
    pub fn sizes(&self) -> Vec<u32> {
        self.vertices.iter().map(|vertex| vertex.parallelism).collect()
    }
}

#[derive(Clone, Debug, Default)]
pub struct VertexSample {
    pub parallelism: u32,
    /// All its subtasks have finished, or else this many of them.
    pub finished: bool,
    pub finished_subtasks: u32,
    /// Sums over the subtasks.
    pub totals: Option<Counters>,
    /// Boxed, as few vertices are sources, and it is as large as all the rest.
    pub source: Option<Box<SourceSample>>,
    pub offsets: Option<Offsets>,
    pub broker: Option<BrokerSample>,
    pub reader: Option<Arc<Reader>>,
    pub subtasks: Option<Vec<Subtask>>,
    pub buffers: Option<Buffers>,
}

/// Counted since the tasks began to run. Records and bytes cover network edges only.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub records_in: f64,
    pub records_out: f64,
    pub bytes_in: f64,
    pub bytes_out: f64,
    /// A legacy source has none.
    pub busy: Option<Seconds>,
    pub idle: Seconds,
    pub blocked: Seconds,
}

impl Counters {
    /// How long these subtasks had run when Flink fetched the counters, by their own clock.
    pub fn clock(&self, subtasks: u32) -> Option<Seconds> {
        self.busy.map(|busy| (busy + self.idle + self.blocked) / f64::from(subtasks))
    }
}

/// The source operator's own counters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SourceSample {
    pub records: Option<f64>,
    /// What the connector counts as waiting, such as `pendingRecords`: in all, and for the reader with the most.
    pub backlog: Option<f64>,
    pub longest_backlog: Option<f64>,
    /// `pendingBytes`, which is all that Beam's readers count.
    pub backlog_bytes: Option<f64>,
    /// Kafka's consumer counts that as of its last fetch, so it may be far too low. It has read this many fetches.
    pub is_backlog_stale: bool,
    pub fetches: Option<f64>,
    pub time_lag: Option<TimeLag>,
    /// Its watermark, in seconds of event time.
    pub watermark: Option<f64>,
    /// Read in the same request as those above, which can be a fetch later than the vertex's totals.
    pub clock: Option<Seconds>,
    pub partitions: Option<u32>,
    /// Watermark alignment is on, so the source may be holding back on purpose.
    pub aligned: bool,
}

/// How old the records are that a source's readers have just read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeLag {
    pub mean: Seconds,
    pub longest: Seconds,
    /// The service has measured it, as Kinesis does. Otherwise it goes by the records' timestamps, which may be anything.
    pub is_from_service: bool,
}

/// The offset that a source last read of each partition, if it has read any in this run. Their order stays the same.
pub type Offsets = Arc<[Option<f64>]>;

/// What a source's broker says, as of the moment at which Flink fetched the source's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BrokerSample {
    /// The end offsets less the source's positions, over all its partitions.
    pub backlog: f64,
    /// The same for the partition that is furthest behind.
    pub longest_backlog: f64,
}

/// What a source shows of its connector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reader {
    /// The full name of a legacy source's class, where a thread dump has shown it.
    pub class: Option<String>,
    /// The source operator's metrics, and the outermost groups of them, such as `KafkaSourceReader`.
    pub metrics: BTreeSet<String>,
    /// The names of its partitions, in the order of their offsets.
    pub partitions: Arc<[String]>,
}

#[derive(Clone, Debug, Default)]
pub struct Subtask {
    pub counters: Counters,
    pub has_finished: bool,
    pub task_manager: Arc<str>,
    /// The time that deploying it and restoring its state took.
    pub startup: Option<Seconds>,
    pub host: Host,
}

/// A TaskManager's JVM. It is read only where a subtask is hard at work.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Host {
    /// The time for which garbage collection has stopped it since it started.
    pub collecting: Option<Seconds>,
    /// The share of its cores that it uses.
    pub cpu_load: Option<f64>,
}

/// The share of its network buffers that the fullest subtask uses.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Buffers {
    pub input: f64,
    pub output: f64,
}

/// What changes slowly. It is read seldom, and always again before a rescale.
#[derive(Clone, Debug)]
pub struct Facts {
    /// What the job asks of the scheduler, or why it cannot be rescaled in place.
    pub requirements: Result<Requirements, Finding>,
    pub cluster: Cluster,
    /// Those of the free slots that are kept for jobs in a deploy. They are looked for only before a rescale.
    pub kept_slots: Vec<KeptSlots>,
    /// The job has been submitted, and Flink has been looking for slots for longer than a start takes.
    pub waits_for_slots: bool,
    pub checkpoints: Option<Checkpoints>,
    /// The latest failovers.
    pub failures: Vec<Failure>,
    /// How many failures its restart strategy lets the job survive, where Flink shows a limit.
    pub restart_attempts: Option<u32>,
    /// `metrics.fetcher.update-interval` is 0, so the REST API has no metrics.
    pub has_metrics_off: bool,
}

impl Facts {
    /// `None` when checkpointing is off.
    pub fn checkpoint_interval(&self) -> Option<Seconds> {
        self.checkpoints.as_ref()?.interval
    }

    pub fn latest_checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoints.as_ref()?.latest.as_ref()
    }
}

/// By vertex id.
pub type Requirements = BTreeMap<String, Bounds>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub lower: u32,
    pub upper: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cluster {
    pub version: Version,
    pub slots: u32,
    pub free_slots: u32,
    pub task_managers: u32,
    /// Whether other jobs run on it too.
    pub is_shared: bool,
    /// The slots that this job holds there. They are counted only where Flink does not say how vertices share slots.
    pub job_slots: Option<u32>,
    /// TaskManagers come when the job asks for slots, and go when they are empty.
    pub elastic: bool,
    pub release: Release,
    /// Flink 2.x applies a rescale at the next checkpoint; 1.x applies it at once.
    pub rescales_at_checkpoint: bool,
    /// How long after a restart Flink puts a rescale off.
    pub cooldown: Seconds,
    /// How long it waits for the rest of the slots once it could rescale with some: 1.x with the job down, 2.x running.
    pub stabilization: Seconds,
    pub heap_per_slot: Option<f64>,
    pub cpu: Option<CpuLoad>,
}

impl Cluster {
    /// The most slots that the job can be holding.
    pub fn slots_in_use(&self) -> u32 {
        self.job_slots.unwrap_or(self.slots.saturating_sub(self.free_slots))
    }
}

/// A TaskManager that uses this share of its cores has none to give to further subtasks.
pub const OUT_OF_CPU: f64 = 0.85;

/// The share of its cores that a TaskManager uses.
#[derive(Clone, Copy, Debug)]
pub struct CpuLoad {
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// Flink's own timestamp, in milliseconds, which only tells it from the others.
    pub id: i64,
    pub at: Moment,
    /// The root cause's class and where it was thrown, which anyone may be told.
    pub exception: String,
    /// What it says, which only the job's owner may be told.
    pub message: Option<String>,
    /// A TaskManager went away, which says nothing about the job's sizes.
    pub host_lost: bool,
    /// Too many checkpoints failed, which their store or a backlog brings about as often as a size does.
    pub is_of_checkpoints: bool,
    pub lacks: Option<Resource>,
    /// The name of the vertex that failed, and the id of its TaskManager.
    pub vertex: Option<String>,
    pub task_manager: Option<String>,
}

/// What a TaskManager can run out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Heap,
    Metaspace,
    NetworkBuffers,
    DirectMemory,
    /// All that its container may use.
    Container,
}

/// What is too dear to read for every sample, and is read where a stage asks for it.
#[derive(Clone, Debug)]
pub enum Reads {
    /// The subtasks and the buffers of these vertices.
    Subtasks(Vec<usize>),
    /// The JVMs of these TaskManagers.
    Hosts(Vec<String>),
}

/// Those of a job that has just been stopped, and may be deployed again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptSlots {
    pub job_name: String,
    pub slots: u32,
}
