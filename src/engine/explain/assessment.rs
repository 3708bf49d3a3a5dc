//! The job's state as people read it.

use std::cmp::Reverse;

use crate::engine::{
    Bottleneck, Cause, Checkup, Diagnosis, Estimate, Finding, JobGraph, JobProblem, Level, Measurement, Peers, Rank,
    Reason, Safety, Seconds, Witness, has_full_queue, ranks, tenths, words,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    /// Nearest to the sources first.
    pub bottlenecks: Vec<Bottleneck>,
    /// Each after all that feed it.
    pub vertices: Vec<VertexReport>,
    /// What arrives at all sources together.
    pub input_per_second: Option<f64>,
    /// The lag of the source that is furthest behind, and what says so. While a source cannot tell, the others can
    /// show that the job is late, but not that it is on time.
    pub lag_seconds: Option<Seconds>,
    pub lag_source: Option<Witness>,
    /// Further samples would tell it better.
    pub is_lag_vague: bool,
    /// Something looks overloaded, but the evidence names no bottleneck.
    pub inconclusive: bool,
    /// How long there has been a bottleneck without a break, since the job last restarted.
    pub pressed_for: Seconds,
    /// The slots that the job holds, and those that would carry its present load for good.
    pub slots: u32,
    pub needed_slots: u32,
}

/// Shares run from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VertexReport {
    pub name: String,
    pub id: String,
    pub level: Level,
    pub parallelism: u32,
    pub recommended_parallelism: u32,
    /// The ids of the vertices that feed it.
    pub inputs: Vec<String>,
    pub records_in_per_second: Option<f64>,
    pub records_out_per_second: Option<f64>,
    /// What its sinks write to the outside.
    pub records_written_per_second: Option<f64>,
    pub bytes_in_per_second: Option<f64>,
    pub bytes_out_per_second: Option<f64>,
    /// Means over the subtasks.
    pub busy: Option<f64>,
    pub idle: Option<f64>,
    pub backpressured: Option<f64>,
    /// The busy share of the busiest subtask.
    pub busiest: Option<f64>,
    pub input_buffer_usage: Option<f64>,
    pub output_buffer_usage: Option<f64>,
    /// Only a source has these four, and only as far as anything tells: what arrives, the records that wait to be
    /// read, how long the oldest has waited, and what says so.
    pub arrivals_per_second: Option<f64>,
    pub backlog: Option<f64>,
    pub lag_seconds: Option<Seconds>,
    pub lag_source: Option<Witness>,
    /// The busiest subtask's busy time against the median.
    pub straggler_ratio: Option<f64>,
    /// The higher, the more it stands in the job's way.
    pub score: Option<f64>,
    /// The job's input at which its fullest subtask has no time left.
    pub saturates_at_input_per_second: Option<f64>,
    pub subtasks: Peers,
}

impl VertexReport {
    /// What it passes on, or else what it writes to the outside.
    pub fn records_leaving(&self) -> Option<f64> {
        let passed_on = self.records_out_per_second;
        if passed_on > Some(0.0) { passed_on } else { self.records_written_per_second.or(passed_on) }
    }
}

impl Assessment {
    pub fn bottleneck(&self, vertex: &VertexReport) -> Option<&Bottleneck> {
        self.bottlenecks.iter().find(|bottleneck| bottleneck.id == vertex.id)
    }

    /// Records that wait at all sources together.
    pub fn backlog(&self) -> Option<f64> {
        self.vertices.iter().filter_map(|vertex| vertex.backlog).reduce(|sum, backlog| sum + backlog)
    }

    /// A warning, if the job is later than this and no bottleneck's alert would tell of it.
    pub fn lagging(&self, allowed: Seconds, finding: &Finding) -> Option<Finding> {
        let is_untold = self.bottlenecks.is_empty() || finding.reason == Reason::CatchingUp;
        let (lag, allowed) =
            (words::duration(self.lag_seconds.filter(|&lag| is_untold && lag > allowed)?), words::duration(allowed));
        Some(
            Reason::Lagging.because(format!(
                "the job is {lag} behind its input, which is more than its catchUpWithin of {allowed}"
            )),
        )
    }

    /// Of the vertices that are no bottleneck, the one that a rising load would saturate first, in a sentence.
    pub fn outlook(&self) -> Option<String> {
        let sound = self.vertices.iter().filter(|vertex| self.bottleneck(vertex).is_none());
        let limits = sound.filter_map(|vertex| Some((vertex, vertex.saturates_at_input_per_second?)));
        let (next, rate) = limits.min_by(|left, right| left.1.total_cmp(&right.1))?;
        let input = self.input_per_second?;
        let fate = if rate > input { "saturates next, at" } else { "cannot take the load either: it saturates at" };
        let (name, rate, input) = (words::label(&next.name), words::amount(rate), words::amount(input));
        Some(format!("{name} {fate} about {rate} records/s into the job; {input} arrive now."))
    }

    /// At most this many vertices, in their order: the bottlenecks, then those to resize, then the most blocked.
    pub fn worst(&self, most: usize) -> impl Iterator<Item = &VertexReport> {
        let mut worst: Vec<_> = self.vertices.iter().enumerate().collect();
        worst.sort_by_cached_key(|(_, vertex)| {
            let is_bottleneck = self.bottleneck(vertex).is_some();
            Reverse((is_bottleneck, vertex.recommended_parallelism != vertex.parallelism, vertex.level))
        });
        worst.truncate(most);
        worst.sort_by_key(|&(position, _)| position);
        worst.into_iter().map(|(_, vertex)| vertex)
    }

    /// Adds what the examinations have shown of its vertices.
    pub fn add_checkup(&mut self, graph: &JobGraph, checkup: &Checkup, problems: &[JobProblem]) {
        for (report, vertex) in self.vertices.iter_mut().zip(graph.sources_first()) {
            let written = checkup.vertices.get(vertex).and_then(|followed| followed.gain(|signs| signs.written));
            report.records_written_per_second = rounded(written.map(|(records, span)| records / span));
        }
        for bottleneck in &mut self.bottlenecks {
            bottleneck.has_full_queue = graph.index_of(&bottleneck.id).is_some_and(|at| has_full_queue(checkup, at));
            let is_its = |one: &&JobProblem| one.reason == Reason::Stuck && one.subject.vertex_id == bottleneck.id;
            if let Some(stuck) = problems.iter().find(is_its) {
                (bottleneck.cause, bottleneck.could_also_be) = (Cause::Stuck, None);
                bottleneck.advice.clone_from(&stuck.advice);
            }
        }
    }

    /// `sizes` are the recommended ones.
    pub fn of(job: &Measurement, estimate: &Estimate, diagnosis: &Diagnosis, safety: &Safety, sizes: &[u32]) -> Self {
        let ranks = ranks(job, estimate);
        let report = |&vertex: &usize| report(job, estimate, vertex, sizes[vertex], ranks[vertex]);
        let arrivals = job.live_sources().map(|source| estimate[source].lag.now.arrivals());
        let lags = job.live_sources().map(|source| estimate[source].lag);
        let known: Vec<_> = lags.filter_map(|lag| Some((lag.seconds?, lag.now.backlog?.witness))).collect();
        let is_whole = known.len() == job.live_sources().count();
        let longest = known
            .into_iter()
            .max_by(|left, right| left.0.total_cmp(&right.0))
            .filter(|lag| is_whole || lag.0 > job.span);
        Self {
            lag_seconds: longest.map(|(seconds, _)| tenths(seconds)),
            is_lag_vague: job.live_sources().any(|source| {
                estimate[source]
                    .lag
                    .now
                    .backlog
                    .is_some_and(|backlog| backlog.witness == Witness::EventTime || backlog.growth.is_none())
            }),
            lag_source: longest.map(|(_, witness)| witness),
            bottlenecks: (diagnosis.culprits.iter())
                .map(|culprit| Bottleneck::of(job, estimate, diagnosis, safety, culprit, sizes[culprit.vertex]))
                .collect(),
            vertices: job.graph.sources_first().iter().map(report).collect(),
            input_per_second: rounded(arrivals.reduce(|sum, rate| sum + rate).map(|sum| sum.max(0.0))),
            inconclusive: !diagnosis.unexplained.is_empty(),
            pressed_for: estimate.pressed_for,
            ..Self::default()
        }
    }
}

fn rounded(value: Option<f64>) -> Option<f64> {
    value.map(|value| (value * 1000.0).round() / 1000.0)
}

fn report(
    job: &Measurement,
    estimate: &Estimate,
    index: usize,
    recommended_parallelism: u32,
    rank: Rank,
) -> VertexReport {
    let (vertex, rates, measured) = (job.graph.vertex(index), job[index].rates, &job[index]);
    let (buffers, peers) = (measured.detail.buffers, &measured.detail.peers);
    let lag = estimate[index].lag;
    // A lower bound that may be a twentieth of the truth is no estimate.
    let backlog = lag.now.backlog.filter(|backlog| backlog.growth.is_some() || lag.now.stands(1.0));
    VertexReport {
        name: vertex.name.clone(),
        id: vertex.id.clone(),
        level: measured.level,
        parallelism: job.sizes[index],
        recommended_parallelism,
        inputs: job.graph.inputs(index).map(|(parent, _)| job.graph.vertex(parent).id.clone()).collect(),
        records_in_per_second: rounded(rates.map(|rates| rates.records_in)),
        records_out_per_second: rounded(rates.map(|rates| rates.records_out)),
        records_written_per_second: None,
        bytes_in_per_second: rounded(rates.map(|rates| rates.bytes_in)),
        bytes_out_per_second: rounded(rates.map(|rates| rates.bytes_out)),
        busy: rounded(rates.and_then(|rates| rates.busy)),
        idle: rounded(rates.and_then(|rates| rates.idle)),
        backpressured: rounded(rates.map(|rates| rates.blocked)),
        busiest: rounded(measured.busiest),
        input_buffer_usage: rounded(buffers.map(|buffers| buffers.input)),
        output_buffer_usage: rounded(buffers.map(|buffers| buffers.output)),
        arrivals_per_second: rounded(rates.filter(|_| job.graph.is_source(index)).map(|_| lag.now.arrivals().max(0.0))),
        backlog: backlog.map(|backlog| backlog.records.round()),
        lag_seconds: lag.seconds.map(tenths),
        lag_source: backlog.map(|backlog| backlog.witness),
        straggler_ratio: rounded(peers.ratio()),
        score: rounded(rank.score),
        saturates_at_input_per_second: rank.saturates_at.map(f64::round),
        subtasks: peers.clone(),
    }
}
