//! A job's past, as a history keeps it. It is stored, so a field may be added but never changed.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::{Itertools, chain};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::engine::{
    Assessment, Backlog, Curve, Finding, Identity, Inputs, Measurement, Memory, Reason, Safety, Seconds, Ship,
    SlotGroups, TimedRescale, Tracker, Vertex, VertexReport, first_operator_key, has_same_operators, tenths,
};

/// Samples this far apart have a restart between them. Further apart, Weir was not watching.
const LONGEST_RESTART: Seconds = 900.0;

/// A replay takes coarser samples rather than more than these, so that its memory does not grow with the days.
pub const MOST_REPLAYED: usize = 250_000;

/// All that a simulation needs of a job and does not find in its samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Layout {
    pub job_id: String,
    /// When the job with that id was submitted, in Flink's milliseconds.
    pub started: Option<i64>,
    pub job: Option<Identity>,
    /// Each after all that feed it.
    pub vertices: Vec<Outline>,
    /// Those that the job holds, and the free ones.
    pub slots: u32,
    pub slots_per_task_manager: u32,
    pub elastic: bool,
    pub rescales_at_checkpoint: bool,
    pub cooldown: Seconds,
    pub heap_per_slot: Option<f64>,
    pub checkpoint_interval: Option<Seconds>,
    pub state_on_heap: bool,
    pub state_bytes: f64,
    pub downtime: Seconds,
}

impl Layout {
    /// `None` while the job does not run.
    pub fn of(inputs: Inputs, tracker: &Tracker, memory: &Memory) -> Option<Self> {
        let Inputs { observation, policy, environment, now } = inputs;
        let (sample, facts) = (observation.sample.as_ref().ok()?, &observation.facts);
        let (graph, cluster, groups) =
            (&sample.graph, &facts.cluster, Safety::of(sample, facts, policy, memory).groups);
        let held: HashSet<usize> = groups.iter().filter_map(|group| Some(group.hold?.0)).collect();
        let outline = |&index: &usize| {
            let Vertex { id, name, max_parallelism, slot_group } = graph.vertex(index).clone();
            let inputs = graph.inputs(index).map(|(parent, ship)| (graph.vertex(parent).id.clone(), ship)).collect();
            let partitions = sample.vertices[index].source.as_ref().and_then(|source| source.partitions);
            Outline { id, name, max_parallelism, slot_group, inputs, partitions, is_held: Some(held.contains(&index)) }
        };
        Some(Self {
            job_id: observation.submission.id.clone(),
            started: Some(observation.submission.started),
            job: memory.job.clone(),
            vertices: graph.sources_first().iter().map(outline).collect(),
            slots: SlotGroups::of(graph).slots(&sample.sizes()).saturating_add(cluster.free_slots),
            slots_per_task_manager: cluster.slots / cluster.task_managers.max(1),
            elastic: environment.is_elastic(cluster),
            rescales_at_checkpoint: cluster.rescales_at_checkpoint,
            cooldown: cluster.cooldown,
            heap_per_slot: cluster.heap_per_slot,
            checkpoint_interval: facts.checkpoint_interval(),
            state_on_heap: facts.checkpoints.as_ref().is_none_or(|all| all.state_on_heap),
            state_bytes: facts.latest_checkpoint().map_or(0.0, |latest| latest.bytes),
            downtime: tracker.plain_restart(facts, now).downtime,
        })
    }

    /// Whether it is the very submission of `earlier`, or a redeploy of it.
    pub fn is_of_the_same_job(&self, earlier: &Self) -> bool {
        let before =
            earlier.vertices.iter().map(|vertex| (vertex.id.as_str(), first_operator_key(&vertex.name))).collect();
        let now = self.vertices.iter().map(|vertex| (vertex.id.as_str(), vertex.name.as_str()));
        (self.job_id == earlier.job_id && self.started == earlier.started)
            || ((earlier.job.is_none() || self.job == earlier.job) && has_same_operators(&before, now))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outline {
    pub id: String,
    pub name: String,
    pub max_parallelism: u32,
    pub slot_group: Option<String>,
    /// By the parent's id.
    pub inputs: Vec<(String, Ship)>,
    pub partitions: Option<u32>,
    /// Whether the safety table or its owner kept it at its size, which a simulation of it cannot tell.
    pub is_held: Option<bool>,
}

/// One vertex, over a span that ends at its snapshot. Each number is a mean over that span.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Measure {
    pub span_seconds: Seconds,
    pub parallelism: f64,
    pub recommended_parallelism: Option<f64>,
    pub records_in_per_second: Option<f64>,
    pub records_out_per_second: Option<f64>,
    /// Only a source has these two.
    pub arrivals_per_second: Option<f64>,
    pub backlog: Option<f64>,
    pub busy: Option<f64>,
    pub busiest: Option<f64>,
    pub backpressured: Option<f64>,
}

type Number = fn(&Measure) -> Option<f64>;

impl Measure {
    /// Each number's column in a store, in their order there, and its name in an export.
    pub const NUMBERS: [(&str, &str, Number); 10] = [
        ("span", "spanSeconds", |measure| Some(measure.span_seconds)),
        ("parallelism", "parallelism", |measure| Some(measure.parallelism)),
        ("recommended", "recommendedParallelism", |measure| measure.recommended_parallelism),
        ("records_in", "recordsInPerSecond", |measure| measure.records_in_per_second),
        ("records_out", "recordsOutPerSecond", |measure| measure.records_out_per_second),
        ("arrivals", "arrivalsPerSecond", |measure| measure.arrivals_per_second),
        ("backlog", "backlog", |measure| measure.backlog),
        ("busy", "busy", |measure| measure.busy),
        ("busiest", "busiest", |measure| measure.busiest),
        ("backpressured", "backpressured", |measure| measure.backpressured),
    ];

    /// A source's backlog, in seconds of its arrivals.
    pub fn lag_seconds(&self) -> Option<Seconds> {
        let (backlog, arrivals) = self.backlog.zip(self.arrivals_per_second)?;
        if Backlog::is_cleared(backlog, 0.0) { Some(0.0) } else { (arrivals > 0.0).then(|| tenths(backlog / arrivals)) }
    }

    /// Each vertex's id and measure.
    pub fn all<'a>(job: &Measurement, assessment: &'a Assessment) -> Vec<(&'a str, Self)> {
        let measure = |vertex: &'a VertexReport| {
            let measure = Self {
                span_seconds: (job.span * 1000.0).round() / 1000.0,
                parallelism: vertex.parallelism.into(),
                recommended_parallelism: Some(vertex.recommended_parallelism.into()),
                records_in_per_second: vertex.records_in_per_second,
                records_out_per_second: vertex.records_out_per_second,
                arrivals_per_second: vertex.arrivals_per_second,
                backlog: vertex.backlog,
                busy: vertex.busy,
                busiest: vertex.busiest,
                backpressured: vertex.backpressured,
            };
            (vertex.id.as_str(), measure)
        };
        assessment.vertices.iter().map(measure).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Named {
    pub name: String,
    pub id: String,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub at: Seconds,
    pub vertices: Vec<(Arc<Named>, Measure)>,
}

impl Snapshot {
    /// `None` if no vertex has this number.
    pub fn total(&self, number: impl Fn(&Measure) -> Option<f64>) -> Option<f64> {
        self.vertices.iter().filter_map(|(_, measure)| number(measure)).reduce(|sum, value| sum + value)
    }

    /// That of the source which is furthest behind.
    pub fn lag_seconds(&self) -> Option<Seconds> {
        self.vertices.iter().filter_map(|(_, measure)| measure.lag_seconds()).reduce(f64::max)
    }

    pub fn span(&self) -> Seconds {
        self.vertices.iter().map(|(_, measure)| measure.span_seconds).fold(0.0, f64::max)
    }

    /// The time that it stands for, which takes in a restart since the snapshot before it.
    pub fn stands_for(&self, before: Option<&Self>) -> Seconds {
        let gap = before.map(|before| self.at - before.at);
        gap.filter(|gap| *gap <= self.span() + LONGEST_RESTART).unwrap_or(self.span())
    }
}

/// A diagnosis or a decision. The reason is text, so that a newer Weir may add to them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub reason: String,
    pub message: String,
}

impl Note {
    /// Whether it tells of a request that restarts the job.
    pub fn is_rescale(&self) -> bool {
        let rescales =
            [Reason::ScalingUp, Reason::ScalingDown, Reason::Restoring, Reason::GivingWay, Reason::RollingBack];
        rescales.iter().any(|reason| reason.to_string() == self.reason)
    }
}

impl From<&Finding> for Note {
    fn from(finding: &Finding) -> Self {
        Self { reason: finding.reason.to_string(), message: finding.message.clone() }
    }
}

/// One job over some period. Each list has the oldest first.
#[derive(Clone, Debug, Default)]
pub struct Past {
    /// As it was at the end.
    pub layout: Option<Layout>,
    pub snapshots: Vec<Snapshot>,
    pub notes: Vec<(Seconds, Note)>,
    pub rescales: Vec<TimedRescale>,
    pub probes: Vec<Curve>,
}

impl Past {
    /// The diagnoses and decisions, with each rescale's timing and each probe in its place.
    pub fn events(&self) -> Vec<(Seconds, Note)> {
        let note = |reason: &str, message: String| Note { reason: reason.into(), message };
        let timings = self.rescales.iter().map(|rescale| {
            let message = format!("{}. Weir had predicted: {}", rescale.actual, rescale.predicted);
            (rescale.sent.0 + rescale.actual.catch_up_seconds.unwrap_or(0.0).max(1.0), note("Timed", message))
        });
        let probes = self.probes.iter().map(|curve| (curve.measured_at.0, note("Probed", curve.conclusion())));
        chain!(self.notes.clone(), timings, probes).sorted_by(|left, right| left.0.total_cmp(&right.0)).collect()
    }
}

/// To the millisecond.
pub fn timestamp(moment: Seconds) -> Timestamp {
    let since_epoch = SignedDuration::try_from_secs_f64(moment + 0.0005).unwrap_or_default();
    let exact = Timestamp::from_duration(since_epoch).unwrap_or_default();
    Timestamp::from_millisecond(exact.as_millisecond()).unwrap_or_default()
}
