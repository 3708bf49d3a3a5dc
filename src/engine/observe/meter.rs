//! Turns cumulative counters into rates, timed by the tasks' own clock.
//!
//! Flink serves counters from a cache, and each JobManager behind a Service has its own. So a reply may repeat the one
//! before it, be older than that, or belong to an earlier run. None of these counts as a sample.

use std::sync::Arc;

use itertools::Itertools;

use crate::engine::{
    A_FEW_SAMPLES, BUSY_ERROR, Balance, BrokerSample, Buffers, Counters, LATELY, Moment, Offsets, Peers, Reads,
    SATURATED, SHORTEST_SPAN, Sample, Seconds, SourceSample, Subtask, VertexSample,
};

/// An average over more than this says little of the present.
pub const LONGEST_SPAN: Seconds = 120.0;
/// Flink 1.18 counts some idle time twice, so a quiet vertex can have this many times the time that it has existed.
const OVERCOUNT: f64 = 1.15;
/// Each TaskManager that is read costs a request.
pub const MOST_HOSTS: usize = 16;

/// One vertex between two samples. Times are shares of the span, averaged over the subtasks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rates {
    /// For a source, what it reads from outside.
    pub records_in: f64,
    pub records_out: f64,
    pub bytes_in: f64,
    pub bytes_out: f64,
    pub busy: Option<f64>,
    pub idle: Option<f64>,
    pub blocked: f64,
}

impl Rates {
    fn between(before: &VertexSample, after: &VertexSample, span: Seconds) -> Option<Self> {
        let (old, new) = (before.totals?, after.totals?);
        let span = own_span(vertex_span(before, after), span)?;
        let rate = |count: fn(&Counters) -> f64| Some((count(&new) - count(&old)) / span).filter(|rate| *rate >= 0.0);
        let share = |old: Seconds, new: Seconds| ((new - old) / span / f64::from(after.parallelism)).clamp(0.0, 1.0);
        let busy = old.busy.zip(new.busy).map(|(old, new)| share(old, new));
        Some(Self {
            records_in: rate(|counters| counters.records_in)?,
            records_out: rate(|counters| counters.records_out)?,
            bytes_in: rate(|counters| counters.bytes_in)?,
            bytes_out: rate(|counters| counters.bytes_out)?,
            busy,
            idle: busy.map(|_| share(old.idle, new.idle)),
            blocked: share(old.blocked, new.blocked),
        })
    }
}

/// What a source showed of its input at both ends of an interval.
#[derive(Clone, Debug, Default)]
pub struct Gauges {
    pub span: Seconds,
    pub before: Reading,
    pub after: Reading,
}

#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub source: SourceSample,
    pub offsets: Option<Offsets>,
    pub broker: Option<BrokerSample>,
}

impl Reading {
    fn of(vertex: &VertexSample) -> Self {
        Self {
            source: vertex.source.as_deref().copied().unwrap_or_default(),
            offsets: vertex.offsets.clone(),
            broker: vertex.broker,
        }
    }
}

/// How far the clock of a vertex's running subtasks has gone on.
fn vertex_span(before: &VertexSample, after: &VertexSample) -> Option<Seconds> {
    let running = after.parallelism.saturating_sub(after.finished_subtasks).max(1);
    Some(after.totals?.clock(running)? - before.totals?.clock(running)?)
}

/// `None` when this clock stood still while the job's went on: its TaskManager did not answer the fetch.
fn own_span(own: Option<Seconds>, job_span: Seconds) -> Option<Seconds> {
    Some(own.unwrap_or(job_span)).filter(|span| *span >= SHORTEST_SPAN / 2.0)
}

#[derive(Clone, Debug)]
pub struct Interval {
    pub ended: Moment,
    pub span: Seconds,
    /// How long the tasks had run at its end.
    pub run_age: Seconds,
    /// `None` for a vertex that has finished.
    pub rates: Vec<Option<Rates>>,
    /// Only a source has them.
    pub gauges: Vec<Option<Arc<Gauges>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Detail {
    pub subtasks: Vec<Subtask>,
    read_at: Option<Moment>,
    pub balance: Option<Balance>,
    pub peers: Peers,
    pub buffers: Option<Buffers>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Lulls {
    /// For how long it has read no record.
    pub silent_for: Seconds,
    /// When it last read less than a record a second.
    pub last: Option<Moment>,
    /// For a source: how long its watermark has been missing or has stood still, and whether it has risen in this run.
    pub watermark_still_for: Seconds,
    pub has_watermark_risen: bool,
}

/// Holds one run of the job.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    run: Option<(u64, Vec<u32>)>,
    base: Option<Sample>,
    pub latest: Option<Interval>,
    pub previous: Option<Interval>,
    pub details: Vec<Arc<Detail>>,
    pub lulls: Vec<Lulls>,
    /// Since when samples have brought nothing new.
    pub waiting_since: Moment,
    /// The last sample's counters were missing, or were not this run's.
    pub is_unusable: bool,
    last_read: Moment,
    /// The run began no later than this. Only the first look goes by Flink's time, which may step.
    started: Moment,
    last_clock: Option<Seconds>,
}

impl Meter {
    /// Returns whether the sample has closed a new interval.
    pub fn read(&mut self, sample: &Sample) -> bool {
        let run = Some((sample.run, sample.sizes()));
        if self.run != run {
            let (details, lulls) = sample.vertices.iter().map(|_| <(Arc<Detail>, Lulls)>::default()).unzip();
            *self = Self { run, details, lulls, started: sample.run_started, ..Self::default() };
        }
        if sample.at - std::mem::replace(&mut self.last_read, sample.at) > LONGEST_SPAN {
            (self.waiting_since, self.latest, self.previous) = (sample.at, None, None);
        }
        // An earlier run's counters stand still, so a clock that goes on is this run's, whatever Flink's time says.
        let clock = job_clock(sample);
        if let Some((old, new)) = std::mem::replace(&mut self.last_clock, clock).zip(clock)
            && (SHORTEST_SPAN..LONGEST_SPAN).contains(&(new - old))
        {
            self.started = self.started.min(sample.at + -new);
        }
        self.is_unusable = !is_usable(sample, sample.at - self.started);
        let span = self.base.as_ref().map(|base| span_between(base, sample));
        // Counters that stay behind for longer than a cache could have really gone back, and measuring starts anew.
        let may_be_cached = self.base.as_ref().is_some_and(|base| sample.at - base.at < LATELY);
        let is_stale = |span: Seconds| span < SHORTEST_SPAN && (span >= -SHORTEST_SPAN || may_be_cached);
        if self.is_unusable || span.is_some_and(is_stale) {
            return false;
        }
        let span = span.filter(|span| (0.0..=LONGEST_SPAN).contains(span));
        let interval = self.base.as_ref().zip(span).map(|(base, span)| interval(base, sample, span));
        match interval {
            Some(None) => return false,
            Some(Some(interval)) => {
                self.note_lulls(&interval);
                (self.waiting_since, self.previous) = (sample.at, self.latest.replace(interval));
            }
            None => (self.latest, self.previous) = (None, None),
        }
        let totals = |vertex: &VertexSample| VertexSample {
            subtasks: None,
            reader: None,
            source: vertex.source.clone(),
            offsets: vertex.offsets.clone(),
            ..*vertex
        };
        let vertices = sample.vertices.iter().map(totals).collect();
        self.base = Some(Sample { vertices, graph: sample.graph.clone(), ..*sample });
        self.latest.is_some()
    }

    fn note_lulls(&mut self, interval: &Interval) {
        for ((lulls, rates), gauges) in self.lulls.iter_mut().zip(&interval.rates).zip(&interval.gauges) {
            let has_risen = gauges.as_ref().is_some_and(|of| of.after.source.watermark > of.before.source.watermark);
            lulls.watermark_still_for = if has_risen { 0.0 } else { lulls.watermark_still_for + interval.span };
            lulls.has_watermark_risen |= has_risen;
            let read = rates.map_or(0.0, |rates| rates.records_in);
            lulls.silent_for = if read > 0.0 { 0.0 } else { lulls.silent_for + interval.span };
            if read < 1.0 {
                lulls.last = Some(interval.ended);
            }
        }
    }

    /// Takes in the per-subtask counters and buffer usage that the sample last read has gained.
    pub fn read_details(&mut self, sample: &Sample) {
        let age = sample.at - self.started;
        for (index, (detail, vertex)) in self.details.iter_mut().zip(&sample.vertices).enumerate() {
            let of_this_run = |subtask: &Subtask| subtask.counters.clock(1).is_none_or(|clock| fits(age, clock));
            let are_whole = |all: &&Vec<_>| all.len() == vertex.parallelism as usize && all.iter().all(of_this_run);
            let Some(subtasks) = vertex.subtasks.as_ref().filter(are_whole) else { continue };
            let detail = Arc::make_mut(detail);
            detail.buffers = vertex.buffers;
            let clock = |all: &[Subtask]| all.iter().filter_map(|one| one.counters.clock(1)).reduce(f64::max);
            let is_older = clock(subtasks) < clock(&detail.subtasks);
            if detail.read_at.is_some_and(|at| sample.at - at < if is_older { LATELY } else { SHORTEST_SPAN }) {
                continue;
            }
            if let Some(balance) = Balance::between(&detail.subtasks, subtasks, sample.graph.is_source(index)) {
                detail.balance = Some(balance);
                detail.peers = Peers::between(&detail.subtasks, subtasks, sample.graph.is_source(index));
            }
            detail.subtasks.clone_from(subtasks);
            detail.read_at = Some(sample.at);
        }
    }

    /// These suspects, and the TaskManagers of the vertices that are hard at work, the busiest subtask's first.
    pub fn strained_hosts(&self, sample: &Sample, suspects: impl Iterator<Item = String>) -> Reads {
        let mut strained = Vec::new();
        for (index, (detail, vertex)) in self.details.iter().zip(&sample.vertices).enumerate() {
            let subtasks = vertex.subtasks.as_deref().unwrap_or_default();
            let peers = Peers::between(&detail.subtasks, subtasks, sample.graph.is_source(index));
            // The first reading is an average over the whole run, which may have been calm for long.
            let threshold = if detail.read_at.is_some() { SATURATED } else { SATURATED / 2.0 };
            if peers.busiest().is_some_and(|busiest| busiest.busy >= threshold) {
                strained.extend_from_slice(peers.all());
            }
        }
        strained.sort_by(|left, right| right.busy.total_cmp(&left.busy));

        let hosts = suspects.chain(strained.into_iter().map(|subtask| subtask.task_manager.to_string()));
        Reads::Hosts(hosts.filter(|host| !host.is_empty()).unique().take(MOST_HOSTS).collect())
    }

    /// Whether the vertex's subtasks were read within this time.
    pub fn has_detail(&self, index: usize, now: Moment, within: Seconds) -> bool {
        self.details.get(index).and_then(|detail| detail.read_at).is_some_and(|at| now - at <= within)
    }

    /// How long the slowest subtask of this run took to start.
    pub fn startup(&self) -> Option<Seconds> {
        self.details.iter().flat_map(|detail| &detail.subtasks).filter_map(|subtask| subtask.startup).reduce(f64::max)
    }
}

fn fits(age: Seconds, clock: Seconds) -> bool {
    clock > 0.0 && clock <= age * OVERCOUNT + SHORTEST_SPAN + BUSY_ERROR
}

fn running(sample: &Sample) -> impl Iterator<Item = &VertexSample> {
    sample.vertices.iter().filter(|vertex| !vertex.finished)
}

fn is_usable(sample: &Sample, age: Seconds) -> bool {
    running(sample).all(|vertex| {
        vertex.totals.is_some_and(|totals| totals.clock(vertex.parallelism).is_none_or(|clock| fits(age, clock)))
    })
}

/// How long the tasks have run.
pub fn run_age(sample: &Sample) -> Seconds {
    job_clock(sample).unwrap_or(sample.at - sample.run_started)
}

/// The most that any vertex's clock reads.
fn job_clock(sample: &Sample) -> Option<Seconds> {
    running(sample).filter_map(|vertex| vertex.totals?.clock(vertex.parallelism)).reduce(f64::max)
}

fn span_between(before: &Sample, after: &Sample) -> Seconds {
    let pairs = before.vertices.iter().zip(&after.vertices).filter(|(_, new)| !new.finished);
    let spans = pairs.filter_map(|(old, new)| vertex_span(old, new)).sorted_by(f64::total_cmp).collect_vec();
    // The median, so that no one vertex's odd clock sets it.
    if let Some(&span) = spans.get(spans.len().saturating_sub(1) / 2) {
        return span;
    }
    // A job of legacy sources alone has no clock, and only changed counters show a new fetch.
    let waited = after.at - before.at;
    let same =
        running(before).zip(running(after)).all(|(old, new)| (old.totals, &old.source) == (new.totals, &new.source));
    if same && waited < A_FEW_SAMPLES { 0.0 } else { waited }
}

fn interval(before: &Sample, after: &Sample, span: Seconds) -> Option<Interval> {
    let (mut all, mut gauges) = (vec![None; after.vertices.len()], vec![None; after.vertices.len()]);
    for (index, (old, new)) in
        before.vertices.iter().zip(&after.vertices).enumerate().filter(|(_, (_, new))| !new.finished)
    {
        let rates = all[index].insert(Rates::between(old, new, span)?);
        if after.graph.is_source(index) {
            gauges[index] = Some(Arc::new(read_source(rates, old, new, span)?));
        }
    }
    Some(Interval { ended: after.at, span, run_age: run_age(after), rates: all, gauges })
}

/// Sets what the source has read.
fn read_source(rates: &mut Rates, old: &VertexSample, new: &VertexSample, job_span: Seconds) -> Option<Gauges> {
    let (before, after) = (Reading::of(old), Reading::of(new));
    // Flink's mean of the subtasks' clocks may or may not count those that have finished.
    let clocks = before.source.clock.zip(after.source.clock).filter(|_| new.finished_subtasks == 0);
    let span = own_span(clocks.map(|(old, new)| new - old), job_span)?;
    let read = before.source.records.zip(after.source.records).map(|(old, new)| (new - old) / span);
    let Some(read) = read.filter(|rate| *rate >= 0.0) else {
        // Without the operator's count, a filter in the chain would make the backlog and the rate disagree in unit.
        rates.records_in = rates.records_out;
        return Some(Gauges { span, ..Gauges::default() });
    };
    rates.records_in = read;
    Some(Gauges { span, before, after })
}
