//! A simulated cluster with one job: its scheduler, checkpoints, restarts with replay, and metric cache.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use super::flow::Run;
use super::pods::Pods;
use super::shape::{Shape, Stage};
use crate::control::Flink;
use crate::engine::{
    Bounds, Checkpoint, Checkpoints, Cluster, Counters, CpuLoad, Facts, Failure, Finding, JobGraph, Moment,
    Observation, Reason, Requirements, Sample, Seconds, SourceSample, Submission, VertexSample,
};

/// Simulated time starts here, so that nothing depends on a moment being near zero.
const EPOCH: Moment = Moment(1.8e9);
const CORES: f64 = 1.8;

/// Flink's metric cache lasts 10 s, and a sample takes a moment more.
pub const REFRESH_EVERY: Seconds = 10.35;

/// One renewal of Flink's metric cache.
#[derive(Clone, Copy, Debug)]
pub struct Refresh {
    /// When Flink fetches the counters, and when it first serves them.
    pub counted: Seconds,
    pub served: Seconds,
}

/// The job as it really was during one step of the simulation.
pub struct Tick {
    pub span: Seconds,
    pub backlog: f64,
    pub rate: f64,
    pub subtasks: f64,
    pub slots: u32,
}

type SizeTest = Box<dyn Fn(&[u32]) -> bool>;

#[derive(smart_default::SmartDefault)]
pub struct SimCluster {
    #[default("job")]
    pub name: Arc<str>,
    pub shape: Shape,
    /// The moment from which `time` counts.
    #[default(EPOCH)]
    pub epoch: Moment,
    pub time: Seconds,
    #[default(1.0)]
    pub tick: Seconds,
    pub random: fastrand::Rng,
    pub sizes: Vec<u32>,
    pub asked: Requirements,
    /// The slots, TaskManagers and version. Free slots and CPU load are filled in.
    #[default(Cluster { slots: 1000, task_managers: 1, cooldown: 30.0, heap_per_slot: Some(1e9), ..Cluster::default() })]
    pub cluster: Cluster,
    #[default(Checkpoints { interval: Some(10.0), timeout: 600.0, state_on_heap: true, ..Checkpoints::default() })]
    pub checkpoints: Checkpoints,
    #[default(1.0)]
    pub downtime: Seconds,
    /// What a checkpoint takes besides its barriers' way through the queues.
    #[default(0.2)]
    pub checkpoint_delay: Seconds,
    /// The standard deviation of the arrivals, drawn anew every 10 s.
    pub load_noise: f64,
    /// How often a reply repeats the one before it.
    pub stale_share: f64,
    #[default(Box::new(|_| false))]
    pub fails_at: SizeTest,
    #[default(Box::new(|_| false))]
    pub checkpoints_fail_at: SizeTest,
    /// In this time no checkpoint completes, and each one that fails takes the job with it, as on Flink's defaults.
    pub store_is_out: Range<Seconds>,
    /// If set, TaskManagers come and go with the job.
    pub pods: Option<Pods>,
    /// Why no subtasks can be read.
    pub missing_details: Option<Finding>,
    pub are_brokers_silent: bool,
    /// Alters what Weir is told.
    #[default(Box::new(|_| {}))]
    pub tamper: Box<dyn FnMut(&mut Observation)>,
    #[default(Iterator::peekable(Box::new(std::iter::empty())))]
    pub refreshes: Peekable<Box<dyn Iterator<Item = Refresh>>>,
    /// All since they were last taken.
    pub ticks: Vec<Tick>,
    pub restarts: u64,
    /// A step of the clock that the loop has yet to hear of.
    pub clock_step: Option<Seconds>,
    pub(super) graph: Arc<JobGraph>,
    #[default(Submission { id: "first".into(), started: 0 })]
    pub(super) submission: Submission,
    pub(super) run: Run,
    slots_held: u32,
    /// Since when the scheduler could have changed a vertex.
    could_rescale_since: Option<Seconds>,
    /// Until when Flink 1.x, having stopped the job, waits for the rest of its slots.
    down_until: Option<Seconds>,
    /// What the next sample finds in Flink's cache.
    pub(super) counted: Option<Result<Sample, Finding>>,
    /// The last sample, with all that can be read of it.
    pub(super) unread: Option<Sample>,
    pub(super) failures_seen: usize,
    run_started: Seconds,
    pub(super) failures: Vec<Failure>,
    #[default(1.0)]
    noise: f64,
    /// What each source has read since the latest completed checkpoint began, and since the one under way did.
    replay: Vec<f64>,
    /// When the checkpoint under way began and will end, and what had been read by then.
    checkpoint: Option<(Seconds, Seconds, Vec<f64>)>,
    #[default(5.0)]
    next_checkpoint: Seconds,
    cached: Option<Vec<VertexSample>>,
}

impl SimCluster {
    /// Flink 1.20 on a fixed cluster with slots to spare, and a checkpoint every 10 s. The graph is the shape's.
    pub fn of(shape: Shape, graph: Arc<JobGraph>, seed: u64) -> Self {
        let sizes: Vec<u32> = shape.0.iter().map(|stage| stage.size).collect();
        let (run, replay) = (Run::new(&shape, &sizes, CORES), vec![0.0; sizes.len()]);
        let random = fastrand::Rng::with_seed(seed);
        let mut flink = Self { shape, random, sizes, graph, run, replay, ..Self::default() };
        #[cfg(test)]
        for (stage, task) in flink.shape.0.iter().zip(&mut flink.run.tasks) {
            task.topic = stage.kafka.clone().map(|kafka| super::kafka::Topic::new(kafka, stage.size, seed));
        }
        flink.ask_for(&flink.sizes.clone());
        flink.slots_held = flink.widths(&flink.sizes).values().sum();
        flink
    }

    pub fn backlog(&self) -> f64 {
        let sources = self.run.tasks.iter().zip(&self.shape.0).filter(|(_, stage)| stage.load.is_some());
        sources.map(|(task, _)| task.queue).sum()
    }

    pub fn input_rate(&self) -> f64 {
        self.shape.0.iter().filter_map(|stage| stage.load.as_ref()).map(|load| load(self.time)).sum()
    }

    pub fn set_backlog(&mut self, source: usize, records: f64) {
        self.run.tasks[source].queue = records;
    }

    fn resize(&mut self) {
        self.sizes = self.granted();
        self.slots_held = self.widths(&self.sizes).values().sum();
    }

    /// Before the first tick: starts the job at no more than its cluster has room for.
    pub fn fit_into_slots(&mut self) {
        self.resize();
        self.ask_for(&self.sizes.clone());
        self.run = Run::new(&self.shape, &self.sizes, CORES);
    }

    /// As someone other than Weir would.
    pub fn ask_for(&mut self, sizes: &[u32]) {
        let ask = |(stage, &upper): (&Stage, _)| (stage.name.clone(), Bounds { lower: 1, upper });
        self.asked = self.shape.0.iter().zip(sizes).map(ask).collect();
    }

    pub fn begin_checkpoint(&mut self) {
        if self.checkpoint.is_none() && self.time >= self.run_started {
            let takes = self.checkpoint_delay + self.run.barrier_delay(&self.shape);
            self.checkpoint = Some((self.time, self.time + takes, self.replay.clone()));
        }
    }

    pub fn is_running(&self) -> bool {
        self.run.clock > 0.0
    }

    pub fn is_checkpointing(&self) -> bool {
        self.checkpoint.is_some()
    }

    fn wanted(&self) -> Vec<u32> {
        self.shape.0.iter().map(|stage| self.asked[&stage.name].upper).collect()
    }

    /// Takes slots from the widest group until the job fits, as Flink's even split does.
    fn granted(&self) -> Vec<u32> {
        let wanted = self.wanted();
        let mut widths = self.widths(&wanted);
        while widths.values().sum::<u32>() > self.cluster.slots {
            let Some(widest) = widths.values_mut().max().filter(|widest| **widest > 1) else { break };
            *widest -= 1;
        }
        self.shape.0.iter().zip(wanted).map(|(stage, size)| size.min(widths[stage.slot_group.as_str()])).collect()
    }

    fn widths(&self, sizes: &[u32]) -> BTreeMap<&str, u32> {
        let mut widths = BTreeMap::new();
        for (stage, &size) in self.shape.0.iter().zip(sizes) {
            let width = widths.entry(stage.slot_group.as_str()).or_insert(size);
            *width = size.max(*width);
        }
        widths
    }

    pub(super) fn restart(&mut self) {
        self.restarts += 1;
        self.begin_run();
    }

    fn begin_run(&mut self) {
        (self.could_rescale_since, self.down_until) = (None, None);
        self.resize();
        let mut run = Run::new(&self.shape, &self.sizes, CORES);
        for source in self.graph.sources() {
            run.tasks[source].queue = self.run.tasks[source].queue + self.replay[source];
            #[cfg(test)]
            if let Some(topic) = self.run.tasks[source].topic.take() {
                run.tasks[source].queue =
                    run.tasks[source].topic.insert(topic).restart(self.sizes[source], self.replay[source]);
            }
        }
        self.replay = vec![0.0; self.sizes.len()];
        (self.run, self.checkpoint, self.cached) = (run, None, None);
        self.run_started = self.time + self.downtime;
        self.next_checkpoint = self.run_started + self.checkpoints.interval.unwrap_or(0.0) * self.random.f64();
        self.checkpoints.restored_at = self.checkpoints.latest.as_ref().map(|_| self.now());
    }

    pub fn advance(&mut self) {
        self.flow();
        if let Some(mut pods) = self.pods.take() {
            let wanted = self.widths(&self.wanted()).values().sum();
            pods.follow(&mut self.cluster, self.slots_held.max(wanted), self.time);
            self.pods = Some(pods);
        }
        let (subtasks, slots) = (self.sizes.iter().sum::<u32>().into(), self.slots_held);
        self.ticks.push(Tick { span: self.tick, backlog: self.backlog(), rate: self.input_rate(), subtasks, slots });
        let now = self.now().0;
        if self.counted.is_none()
            && self.refreshes.peek().is_some_and(|next| (next.counted..next.served).contains(&now))
        {
            self.counted = Some(self.present_sample());
        }
    }

    fn flow(&mut self) {
        if self.load_noise > 0.0 && self.time % 10.0 < self.tick {
            // The sum of three uniform draws has a standard deviation of one half.
            let draw = self.random.f64() + self.random.f64() + self.random.f64() - 1.5;
            self.noise = (1.0 + 2.0 * self.load_noise * draw).max(0.0);
        }
        let mut queued = vec![0.0; self.sizes.len()];
        for (at, ((stage, task), queued)) in self.shape.0.iter().zip(&mut self.run.tasks).zip(&mut queued).enumerate() {
            let copies = if stage.copies { f64::from(self.sizes[at]) / f64::from(stage.size) } else { 1.0 };
            let arrived = stage.load.as_ref().map_or(0.0, |load| load(self.time) * copies * self.noise * self.tick);
            task.queue += arrived;
            #[cfg(test)]
            task.topic.iter_mut().for_each(|topic| topic.append(self.time + self.tick, arrived));
            *queued = task.records_in;
        }
        self.time += self.tick;
        if self.down_until.is_some_and(|until| self.time >= until || self.granted() == self.wanted()) {
            self.begin_run();
        }
        if self.time <= self.run_started || self.down_until.is_some() {
            return;
        }
        self.run.advance(&self.shape, self.time, self.tick);
        for ((replay, task), before) in self.replay.iter_mut().zip(&self.run.tasks).zip(queued) {
            *replay += task.records_in - before;
        }
        let has_checkpointed = self.follow_checkpoints();
        if self.run.clock >= 2.0 && (self.fails_at)(&self.sizes) {
            self.fail("Insufficient number of network buffers", false);
        } else {
            self.schedule(has_checkpointed);
        }
    }

    /// Restarts the job if it can come closer to the sizes that are asked for.
    fn schedule(&mut self, has_checkpointed: bool) {
        let is_unmet = self.shape.0.iter().zip(&self.sizes).any(|(stage, &size)| self.asked[&stage.name].upper != size);
        let could_rescale = is_unmet && self.granted() != self.sizes;
        self.could_rescale_since = could_rescale.then(|| self.could_rescale_since.unwrap_or(self.time));
        let Some(since) = self.could_rescale_since.filter(|_| self.run.clock >= self.cluster.cooldown) else { return };
        let waits = if self.granted() == self.wanted() { 0.0 } else { self.cluster.stabilization };
        if !self.cluster.rescales_at_checkpoint {
            self.restart();
            self.down_until = (waits > 0.0).then_some(self.time + waits);
        } else if has_checkpointed && self.time - since >= waits {
            self.restart();
        }
    }

    fn fail(&mut self, message: &str, is_of_checkpoints: bool) {
        let (id, exception, message) =
            (self.restarts.cast_signed(), "java.io.IOException".into(), Some(message.into()));
        self.failures.push(Failure { id, at: self.now(), exception, message, is_of_checkpoints, ..Failure::default() });
        self.restart();
    }

    /// Returns whether a checkpoint has just completed.
    fn follow_checkpoints(&mut self) -> bool {
        if let Some(interval) = self.checkpoints.interval.filter(|_| self.time >= self.next_checkpoint) {
            self.next_checkpoint = self.time + interval;
            self.begin_checkpoint();
        }
        if let Some((_, ends, _)) = &mut self.checkpoint {
            // Its barriers move on once a call that has hung returns.
            *ends = ends.min(self.time + self.checkpoint_delay + self.run.barrier_delay(&self.shape));
        }
        let Some((began, ended, covered)) = self.checkpoint.take_if(|(_, ends, _)| self.time >= *ends) else {
            return false;
        };
        if self.store_is_out.contains(&self.time) {
            self.checkpoints.failed_since.push(self.epoch + began);
            self.fail("The checkpoint's folder cannot be made", true);
            return false;
        } else if (self.checkpoints_fail_at)(&self.sizes) {
            self.checkpoints.failed_since.push(self.epoch + began);
            return false;
        }
        self.replay.iter_mut().zip(covered).for_each(|(replay, covered)| *replay -= covered);
        let bytes = self.shape.0.iter().map(|stage| stage.state_bytes).filter(|&bytes| bytes > 0.0).sum();
        let detailed = self.shape.0.iter().filter(|_| bytes > 0.0);
        let bytes_by_vertex = detailed.map(|stage| (stage.name.clone(), stage.state_bytes)).collect();
        let id = self.checkpoints.latest.as_ref().map_or(1, |latest| latest.id + 1);
        let latest = Checkpoint { id, began: self.epoch + began, took: ended - began, bytes, bytes_by_vertex };
        self.checkpoints.sizes = vec![(latest.began, bytes)];
        self.checkpoints.latest = Some(latest);
        self.checkpoints.failed_since.clear();
        if self.checkpoints.keeps_state.is_empty() {
            self.checkpoints.keeps_state =
                self.graph.sources().map(|source| (self.shape.0[source].name.clone(), true)).collect();
        }
        true
    }

    pub(super) fn present_facts(&self) -> Facts {
        let spinning = self.shape.0.iter().zip(&self.run.tasks).zip(&self.sizes).filter(|((stage, _), _)| stage.spins);
        let cpu = spinning.map(|((_, task), &size)| task.utilization * f64::from(size)).sum::<f64>().min(CORES) / 2.0;
        let cpu = Some(CpuLoad { least: cpu, most: cpu });
        let cluster = Cluster { free_slots: self.cluster.slots.saturating_sub(self.slots_held), cpu, ..self.cluster };
        let checkpoints = Some(Checkpoints { in_progress: self.checkpoint.is_some(), ..self.checkpoints.clone() });
        let failures = self.failures.iter().rev().take(8).cloned().collect();
        Facts {
            requirements: Ok(self.asked.clone()),
            cluster,
            kept_slots: Vec::new(),
            waits_for_slots: false,
            checkpoints,
            failures,
            restart_attempts: None,
            has_metrics_off: false,
        }
    }

    pub(super) fn present_sample(&mut self) -> Result<Sample, Finding> {
        if !self.is_running() {
            return Err(Reason::JobNotReady.because("the job's tasks are not running yet"));
        }
        let stale = self.cached.take().filter(|_| self.random.f64() < self.stale_share);
        let vertices = stale.unwrap_or_else(|| (0..self.sizes.len()).map(|vertex| self.fetch(vertex)).collect());
        self.cached = (self.stale_share > 0.0).then(|| vertices.clone());
        let run_started = self.epoch + self.run_started + -self.downtime;
        Ok(Sample { at: self.now(), run: self.restarts, run_started, graph: self.graph.clone(), vertices })
    }

    fn fetch(&mut self, vertex: usize) -> VertexSample {
        let (stage, task) = (&self.shape.0[vertex], &self.run.tasks[vertex]);
        let mut subtasks = self.run.subtasks(vertex, stage.load.is_some(), &mut self.random);
        let mut totals = Counters { busy: Some(0.0), ..Counters::default() };
        for subtask in &mut subtasks {
            subtask.startup = Some(self.downtime);
            totals.records_in += subtask.counters.records_in;
            totals.records_out += subtask.counters.records_out;
            totals.busy = totals.busy.zip(subtask.counters.busy).map(|(sum, busy)| sum + busy);
            totals.idle += subtask.counters.idle;
            totals.blocked += subtask.counters.blocked;
        }
        if stage.copies {
            totals.busy = None;
        }
        let (records, clock, partitions) = (Some(task.records_in.floor()), Some(self.run.clock), stage.partitions);
        let backlog = (!stage.reports_no_backlog).then(|| task.queue.floor());
        let counted = || SourceSample { records, backlog, clock, partitions, ..SourceSample::default() };
        let source = stage.load.as_ref().map(|_| Box::new(counted()));
        let (totals, subtasks) = (Some(totals), Some(subtasks));
        let sample =
            VertexSample { parallelism: self.sizes[vertex], totals, source, subtasks, ..VertexSample::default() };
        #[cfg(test)]
        if let Some((topic, mut source)) = task.topic.as_ref().zip(sample.source.clone()) {
            let (offsets, broker) = topic.report(self.time, &mut source);
            return VertexSample { source: Some(source), offsets, broker, ..sample };
        }
        sample
    }
}
