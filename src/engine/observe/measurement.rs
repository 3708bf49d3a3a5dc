//! One interval of a job, vertex by vertex: its rates, how saturated it was, and its backpressure.

use std::ops::Index;
use std::sync::Arc;

use serde::Serialize;

use crate::engine::{
    Balance, Detail, Division, Gauges, Interval, JobGraph, Lulls, Memory, Meter, Moment, Rates, SATURATED, Sample,
    Seconds, Ship, SubtaskRates,
};

/// Counters that have stood still for this long no longer describe the job.
const STALE_AFTER: Seconds = 90.0;
/// While a checkpoint's barriers crawl through a straggler's queue, alignment stalls the whole job, and it too rests.
const STALLED_STRAGGLER: f64 = 0.6;
/// A vertex that has written this many records for each that it has read gets them from elsewhere.
const OWN_RECORDS: f64 = 100.0;

/// How much of its time a vertex's most blocked subtask waits for output buffers. HIGH marks a victim, not a culprit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    #[default]
    Unknown,
    Ok,
    Low,
    High,
}

impl Level {
    fn of(blocked: f64) -> Self {
        match blocked {
            ..=0.1 => Self::Ok,
            ..=0.5 => Self::Low,
            _ => Self::High,
        }
    }

    pub fn waits(self) -> bool {
        self >= Self::Low
    }
}

pub enum Unmeasured {
    NotYet,
    NoFreshMetrics,
    MetricsOff,
}

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a finding of its own")]
pub struct Measured {
    /// `None` for a vertex that has finished.
    pub rates: Option<Rates>,
    /// Of the interval before.
    pub previous: Option<Rates>,
    pub level: Level,
    /// The busy share of the busiest subtask, of the time that its overhead leaves for records.
    pub busiest: Option<f64>,
    /// The share of its time for which a subtask is busy however few records it gets, as far as a trial has shown that.
    pub overhead: f64,
    pub is_saturated: bool,
    /// The share of its time that the subtask with the most to do neither worked nor was blocked.
    pub resting: Option<f64>,
    /// The same since the run began, in seconds and as a mean of all subtasks.
    pub has_rested_for: Seconds,
    pub division: Division,
    /// Only a source has these three.
    pub gauges: Option<Arc<Gauges>>,
    pub partitions: Option<u32>,
    pub is_aligned: bool,
    pub has_written: bool,
    pub lulls: Lulls,
    pub detail: Arc<Detail>,
    /// Its subtasks were read for this very sample.
    pub is_detail_fresh: bool,
}

/// Index it by a vertex.
#[derive(Debug)]
pub struct Measurement {
    /// The moment of the decision that it is for.
    pub at: Moment,
    /// Wherever records begin, it has a source.
    pub graph: Arc<JobGraph>,
    pub sizes: Vec<u32>,
    pub run: u64,
    pub run_started: Moment,
    pub ended: Moment,
    pub span: Seconds,
    /// How long the tasks had run at its end.
    pub run_age: Seconds,
    pub has_previous: bool,
    vertices: Vec<Measured>,
}

impl Index<usize> for Measurement {
    type Output = Measured;

    fn index(&self, vertex: usize) -> &Measured {
        &self.vertices[vertex]
    }
}

impl Measurement {
    /// The meter has read this sample.
    pub fn of(sample: &Sample, meter: &Meter, memory: &Memory, now: Moment) -> Result<Self, Unmeasured> {
        let is_young = now - sample.run_started < STALE_AFTER / 2.0;
        if (meter.is_unusable && !is_young) || now - meter.waiting_since > STALE_AFTER {
            return Err(Unmeasured::NoFreshMetrics);
        }
        let (Some(interval), false) = (&meter.latest, meter.is_unusable) else { return Err(Unmeasured::NotYet) };
        let (&Sample { run, run_started, .. }, &Interval { ended, span, run_age, .. }) = (sample, interval);
        let (mut graph, sizes, has_previous) = (Arc::clone(&sample.graph), sample.sizes(), meter.previous.is_some());
        let overhead = |at| memory.vertices.get(&graph.vertex(at).id).map_or(0.0, |known| known.curve.overhead(now));
        let mut vertices: Vec<_> =
            (0..sizes.len()).map(|at| measure(sample, meter, interval, at, overhead(at))).collect();
        let origins: Vec<usize> = (0..sizes.len()).filter(|&at| begins_records(sample, &vertices, at)).collect();
        if !origins.is_empty() {
            graph = Arc::new(graph.with_sources(&origins));
        }
        for origin in origins {
            let Measured { rates, previous, .. } = &mut vertices[origin];
            rates.iter_mut().chain(previous).for_each(|rates| rates.records_in = rates.records_out);
        }
        let mut job = Self { at: now, graph, sizes, run, run_started, ended, span, run_age, has_previous, vertices };
        if let Some(vertex) = job.stalled_straggler() {
            job.vertices[vertex].is_saturated = true;
        }
        Ok(job)
    }

    pub fn all(&self) -> std::ops::Range<usize> {
        0..self.sizes.len()
    }

    /// The sources that have not finished.
    pub fn live_sources(&self) -> impl Iterator<Item = usize> {
        self.graph.sources().filter(|&source| self[source].rates.is_some())
    }

    pub fn label(&self, vertex: usize) -> String {
        self.graph.vertex(vertex).label()
    }

    /// All zero for a vertex that has finished.
    pub fn rates(&self, vertex: usize) -> Rates {
        self[vertex].rates.unwrap_or_default()
    }

    /// The share of a vertex's work that its fullest subtask gets.
    pub fn fullest(&self, vertex: usize) -> f64 {
        self[vertex].division.fullest(self.sizes[vertex])
    }

    /// Whether the vertex, or one of its subtasks, was hard at work and got through no record.
    pub fn is_busy_in_vain(&self, vertex: usize) -> bool {
        let own = &self[vertex];
        let is_hung = |subtask: &SubtaskRates| subtask.busy >= SATURATED && subtask.records <= 0.0;
        // A source's subtasks show only what they write.
        let has_hung_subtask =
            own.is_detail_fresh && !self.graph.is_source(vertex) && own.detail.peers.all().iter().any(is_hung);
        own.is_saturated && (self.rates(vertex).records_in <= 0.0 || has_hung_subtask)
    }

    /// The records a second that a vertex's parents write.
    pub fn sent_to(&self, vertex: usize, rates: fn(&Measured) -> Option<Rates>) -> Option<f64> {
        self.graph.inputs(vertex).map(|(parent, _)| Some(rates(&self[parent])?.records_out)).sum()
    }

    /// The parent that waits on a vertex the most, if any does.
    pub fn waiting_parent(&self, vertex: usize) -> Option<usize> {
        let parents = self.graph.inputs(vertex).map(|(parent, _)| parent);
        parents.filter(|&parent| self[parent].level.waits()).max_by_key(|&parent| self[parent].level)
    }

    /// The busiest vertex of a job that waits though nothing in it is saturated, if it has a straggler.
    fn stalled_straggler(&self) -> Option<usize> {
        let busy = |vertex: usize| self[vertex].busiest.unwrap_or(0.0);
        let busiest = self.all().max_by(|&left, &right| busy(left).total_cmp(&busy(right)))?;
        let is_suspect = (STALLED_STRAGGLER..SATURATED).contains(&busy(busiest))
            && self.vertices.iter().any(|vertex| vertex.level == Level::High)
            && self.waiting_parent(busiest).is_some()
            && self[busiest].detail.peers.straggler_ratio().is_some();
        is_suspect.then_some(busiest)
    }
}

/// Whether a vertex that is no source in Flink brings in records of its own, as Beam's readers do.
fn begins_records(sample: &Sample, vertices: &[Measured], at: usize) -> bool {
    let is_unfed = |rates: Option<Rates>| rates.is_some_and(|rates| rates.records_in <= 0.0 && rates.records_out > 0.0);
    let totals = sample.vertices[at].totals.unwrap_or_default();
    !sample.graph.is_source(at)
        && is_unfed(vertices[at].rates)
        && vertices[at].previous.is_none_or(|previous| is_unfed(Some(previous)))
        && totals.records_out > OWN_RECORDS * totals.records_in
        && sample.graph.inputs(at).all(|(parent, _)| !vertices[parent].level.waits())
}

fn measure(sample: &Sample, meter: &Meter, interval: &Interval, index: usize, overhead: f64) -> Measured {
    let rates = interval.rates[index];
    let (graph, vertex, detail) = (&sample.graph, &sample.vertices[index], &meter.details[index]);
    let (is_keyed, is_source) = (graph.reads(index, Ship::Hash), graph.is_source(index));
    let partitions = vertex.source.as_ref().and_then(|source| source.partitions);
    let pieces = if is_source {
        partitions.or(readers_with_input(detail, vertex.parallelism))
    } else {
        is_keyed.then_some(graph.vertex(index).max_parallelism)
    };
    let mut inputs = graph.inputs(index);
    let senders = match (inputs.next(), inputs.next()) {
        (Some((parent, Ship::Pointwise)), None) => Some(sample.vertices[parent].parallelism),
        _ => None,
    };
    let even = Division::new(pieces, senders);
    let ratio = |of: fn(Balance) -> f64| detail.balance.map_or(1.0, of);
    let busiest = rates.and_then(|rates| rates.busy).map(|busy| (busy * ratio(|of| of.busy_ratio)).min(1.0));
    let blocked = rates.map(|rates| rates.blocked * ratio(|of| of.blocked_ratio));
    let on_records = busiest.map(|busy| without_overhead(busy, overhead));
    Measured {
        rates,
        previous: meter.previous.as_ref().and_then(|previous| previous.rates[index]),
        level: blocked.map_or(Level::Unknown, Level::of),
        busiest: on_records,
        overhead,
        is_saturated: on_records.is_some_and(|busy| busy >= SATURATED),
        resting: busiest.zip(blocked).map(|(busy, blocked)| (1.0 - busy - blocked).max(0.0)),
        has_rested_for: vertex.totals.map_or(0.0, |totals| totals.idle / f64::from(vertex.parallelism)),
        gauges: interval.gauges[index].clone(),
        division: even.measured(vertex.parallelism, ratio(|of| of.work_ratio), is_keyed || is_source),
        partitions,
        is_aligned: vertex.source.as_ref().is_some_and(|source| source.aligned),
        has_written: vertex.totals.is_none_or(|totals| totals.records_out > 0.0),
        lulls: meter.lulls[index],
        detail: Arc::clone(detail),
        is_detail_fresh: meter.has_detail(index, sample.at, 1.0),
    }
}

pub fn without_overhead(busy: f64, overhead: f64) -> f64 {
    (busy - overhead).max(0.0) / (1.0 - overhead)
}

/// How many of a source's subtasks read anything, where some do not.
pub fn readers_with_input(detail: &Detail, parallelism: u32) -> Option<u32> {
    detail.balance?.active.filter(|&active| active < parallelism)
}
