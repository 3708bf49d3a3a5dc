//! Finds what holds a job back: a breadth-first search from the sources, along the backpressure.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::balance::Division;
use super::causes::{Ailment, Sighting, Skew};
use super::meter::{Detail, Interval, Meter, Rates};
use super::{JobGraph, Sample, Ship};

/// A subtask this busy has no time left for more.
pub const SATURATED: f64 = 0.8;
const NEVER_RESTS: f64 = 0.95;
/// While a checkpoint's barriers crawl through a straggler's queue, alignment stalls the whole job, and it too rests.
const STALLED_STRAGGLER: f64 = 0.6;

/// How much of its time a vertex's most blocked subtask waits for output buffers. HIGH marks a victim, not a culprit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_uppercase())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cause {
    Underprovisioned,
    Skew,
    SlowHost,
    GarbageCollection,
    ExternalLimit,
    Network,
    #[default]
    Unknown,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Health {
    pub level: Level,
    /// The busy share of the busiest subtask.
    pub busiest: Option<f64>,
    pub division: Division,
    /// It has a straggler that is the only thing to explain the job's backpressure.
    sets_the_pace: bool,
}

impl Health {
    pub fn is_saturated(&self) -> bool {
        self.sets_the_pace || self.busiest.is_some_and(|busy| busy >= SATURATED)
    }

    fn never_rests(&self) -> bool {
        self.busiest.is_some_and(|busy| busy >= NEVER_RESTS)
    }
}

#[derive(Clone, Debug)]
pub struct Culprit {
    pub vertex: usize,
    pub cause: Cause,
    /// From a closer look at the subtasks, after the search.
    pub skew: Option<Skew>,
    /// The way that the pressure takes, from its furthest victim to this vertex.
    pub path: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub health: Vec<Health>,
    /// Nearest to the sources first.
    pub culprits: Vec<Culprit>,
    /// Vertices that look overloaded, with too little evidence to name a bottleneck.
    pub unexplained: Vec<usize>,
    /// By vertex, what is wrong with the TaskManager that makes it a bottleneck, or did a moment ago.
    pub ailments: BTreeMap<usize, Sighting>,
}

impl Diagnosis {
    pub fn blames(&self, vertex: usize) -> bool {
        self.culprit(vertex).is_some()
    }

    pub fn culprit(&self, vertex: usize) -> Option<&Culprit> {
        self.culprits.iter().find(|culprit| culprit.vertex == vertex)
    }

    pub fn ailment(&self, vertex: usize) -> Option<&Ailment> {
        self.ailments.get(&vertex).map(|sighting| &sighting.ailment)
    }
}

pub fn diagnose(sample: &Sample, meter: &Meter, interval: &Interval) -> Diagnosis {
    let graph = &sample.graph;
    let mut health: Vec<Health> =
        (0..graph.len()).map(|at| health(sample, at, interval.rates[at], &meter.details[at])).collect();
    if let Some(vertex) = stalled_straggler(graph, meter, &health) {
        health[vertex].sets_the_pace = true;
    }
    let mut is_victim = vec![false; graph.len()];
    for &at in graph.sources_first().iter().rev() {
        let holds_back = |child: usize| health[child].is_saturated() || is_victim[child];
        is_victim[at] = health[at].level.waits() && graph.children(at).any(holds_back);
    }
    let mut delays_barriers = vec![false; graph.len()];
    for &at in graph.sources_first() {
        delays_barriers[at] = health[at].is_saturated() || graph.inputs(at).any(|(parent, _)| delays_barriers[parent]);
    }
    let search = Search { sample, meter, interval, health, is_victim, delays_barriers };
    let (mut culprits, mut unexplained) = (Vec::new(), Vec::new());

    let mut queue: VecDeque<usize> = graph.sources().collect();
    let mut seen: Vec<bool> = (0..graph.len()).map(|at| graph.is_source(at)).collect();
    while let Some(vertex) = queue.pop_front() {
        if let Some(cause) = search.cause(vertex) {
            culprits.push(Culprit { vertex, cause, skew: None, path: search.path_to(vertex) });
        } else if search.is_unexplained(vertex) {
            unexplained.push(vertex);
        }
        for child in graph.children(vertex) {
            if !std::mem::replace(&mut seen[child], true) {
                queue.push_back(child);
            }
        }
    }
    Diagnosis { health: search.health, culprits, unexplained, ailments: BTreeMap::new() }
}

fn health(sample: &Sample, index: usize, rates: Option<Rates>, detail: &Detail) -> Health {
    let (graph, vertex) = (&sample.graph, &sample.vertices[index]);
    let (keyed, is_source) = (graph.reads(index, Ship::Hash), graph.is_source(index));
    let pieces = if is_source {
        vertex.source.and_then(|source| source.partitions).or(readers_with_input(detail, vertex.parallelism))
    } else {
        keyed.then_some(graph.vertex(index).max_parallelism)
    };
    let mut inputs = graph.inputs(index);
    let senders = match (inputs.next(), inputs.next()) {
        (Some((parent, Ship::Pointwise)), None) => Some(sample.vertices[parent].parallelism),
        _ => None,
    };
    let (busy_ratio, blocked_ratio, work_ratio) = detail
        .balance
        .map_or((1.0, 1.0, 1.0), |balance| (balance.busy_ratio, balance.blocked_ratio, balance.work_ratio));
    Health {
        level: rates.map_or(Level::Unknown, |rates| Level::of(rates.blocked * blocked_ratio)),
        busiest: rates.and_then(|rates| rates.busy).map(|busy| (busy * busy_ratio).min(1.0)),
        division: Division::new(pieces, senders).measured(vertex.parallelism, work_ratio, keyed || is_source),
        sets_the_pace: false,
    }
}

/// The busiest vertex of a job that waits though nothing in it is saturated, if it has a straggler.
fn stalled_straggler(graph: &JobGraph, meter: &Meter, health: &[Health]) -> Option<usize> {
    let busy = |vertex: usize| health[vertex].busiest.unwrap_or(0.0);
    let busiest = (0..graph.len()).max_by(|&left, &right| busy(left).total_cmp(&busy(right)))?;
    let is_suspect = (STALLED_STRAGGLER..SATURATED).contains(&busy(busiest))
        && health.iter().any(|vertex| vertex.level == Level::High)
        && graph.inputs(busiest).any(|(parent, _)| health[parent].level.waits())
        && meter.details[busiest].peers.straggler_ratio().is_some();
    is_suspect.then_some(busiest)
}

/// How many of a source's subtasks read anything, where some do not.
pub fn readers_with_input(detail: &Detail, parallelism: u32) -> Option<u32> {
    detail.balance?.active.filter(|&active| active < parallelism)
}

struct Search<'a> {
    sample: &'a Sample,
    meter: &'a Meter,
    interval: &'a Interval,
    health: Vec<Health>,
    /// It waits, and the pressure leads to a saturated vertex. However busy it is, it does not set the pace.
    is_victim: Vec<bool>,
    /// It is saturated, or below a vertex that is, so a checkpoint's barriers leave it late.
    delays_barriers: Vec<bool>,
}

impl Search<'_> {
    fn cause(&self, vertex: usize) -> Option<Cause> {
        let (health, rates) = (self.health[vertex], self.interval.rates[vertex].filter(|_| !self.is_victim[vertex])?);
        let by_own_work = if health.division.hot > 0.0 { Cause::Skew } else { Cause::Underprovisioned };
        if !self.sample.graph.is_source(vertex) {
            let Some(parent) = self.waiting_parent(vertex) else {
                return self.fills_its_buffers(vertex).then_some(by_own_work);
            };
            if health.is_saturated() {
                return Some(by_own_work);
            }
            return self.is_behind_full_network(parent, vertex).then_some(Cause::Network);
        }
        if health.is_saturated() {
            // Kafka's backlog is as of the last fetch, so for a slow reader it can be short and even fall.
            let never_rests = health.busiest.is_some_and(|busy| busy >= 0.98) && backlog_stands(&rates, 0.5);
            return (backlog_grows(&rates, 1.0) || backlog_stands(&rates, 10.0) || never_rests).then_some(by_own_work);
        }
        // A source that waits on its fetcher reads idle. Backlog metrics jitter, so this takes two samples.
        let aligned = self.sample.vertices[vertex].source.is_some_and(|source| source.aligned);
        let before = self.meter.previous.as_ref().and_then(|previous| previous.rates[vertex])?;
        let falls_behind = backlog_grows(&before, 1.0) && backlog_grows(&rates, 5.0);
        let stays_behind = backlog_stands(&before, 30.0) && backlog_stands(&rates, 30.0);
        let cause = if rates.records_in > 0.0 { by_own_work } else { Cause::Unknown };
        (health.level == Level::Ok && !aligned && is_sizeable(&rates) && (falls_behind || stays_behind))
            .then_some(cause)
    }

    /// Network buffers can hold minutes of small or slow records. Until they are full, no parent waits.
    fn fills_its_buffers(&self, vertex: usize) -> bool {
        let falls_behind = |interval: &Interval| self.falls_behind(vertex, interval);
        let stays_behind = falls_behind(self.interval) && self.meter.previous.as_ref().is_some_and(falls_behind);
        let never_rests = self.health[vertex].never_rests();
        if self.meter.details[vertex].buffers.is_some_and(|buffers| buffers.input >= 0.5) {
            (stays_behind && self.health[vertex].is_saturated()) || (never_rests && self.meter.previous.is_some())
        } else {
            stays_behind && never_rests && self.is_only_child(vertex)
        }
    }

    fn falls_behind(&self, vertex: usize, interval: &Interval) -> bool {
        let read = interval.rates[vertex].map(|rates| rates.records_in);
        read.zip(sent_to(&self.sample.graph, interval, vertex)).is_some_and(|(read, sent)| read < 0.93 * sent)
    }

    /// What a parent with several children writes may be meant for a side output.
    fn is_only_child(&self, vertex: usize) -> bool {
        let graph = &self.sample.graph;
        graph.inputs(vertex).all(|(parent, _)| graph.children(parent).nth(1).is_none())
    }

    fn waiting_parent(&self, vertex: usize) -> Option<usize> {
        let parents = self.sample.graph.inputs(vertex).map(|(parent, _)| parent);
        parents.filter(|&parent| self.health[parent].level.waits()).max_by_key(|&parent| self.health[parent].level)
    }

    fn path_to(&self, vertex: usize) -> Vec<usize> {
        let mut path: Vec<usize> = std::iter::successors(Some(vertex), |&at| self.waiting_parent(at)).collect();
        path.reverse();
        path
    }

    /// HIGH, though nothing below it waits or is saturated.
    fn pressure_ends_at(&self, vertex: usize) -> bool {
        let is_calm = |child: usize| !self.health[child].level.waits() && !self.health[child].is_saturated();
        self.health[vertex].level == Level::High && self.sample.graph.children(vertex).all(is_calm)
    }

    /// The input pool counts remote channels only, so an empty one means nothing on a single TaskManager. A receiver
    /// that waits for a late barrier on one channel blocks the others, which looks the same as a full network.
    fn is_behind_full_network(&self, sender: usize, receiver: usize) -> bool {
        let (from, to) = (&self.meter.details[sender], &self.meter.details[receiver]);
        let mut hosts = from.subtasks().iter().chain(to.subtasks()).map(|subtask| &subtask.task_manager);
        let first = hosts.next();
        self.pressure_ends_at(sender)
            && self.health[receiver].busiest.is_some_and(|busy| busy < 0.5)
            && from.buffers.zip(to.buffers).is_some_and(|(from, to)| from.output >= 0.9 && to.input <= 0.2)
            && self
                .sample
                .graph
                .inputs(receiver)
                .all(|(parent, ship)| ship != Ship::Forward && !self.delays_barriers[parent])
            && hosts.any(|host| Some(host) != first)
    }

    fn is_unexplained(&self, vertex: usize) -> bool {
        let graph = &self.sample.graph;
        if self.pressure_ends_at(vertex) {
            return !graph.children(vertex).any(|child| self.is_behind_full_network(vertex, child));
        }
        let Some(rates) = self.interval.rates[vertex] else { return false };
        let health = self.health[vertex];
        if !graph.is_source(vertex) {
            // One such interval is too little to blame it, and too much to say that the job keeps up.
            return health.never_rests() && self.falls_behind(vertex, self.interval) && self.is_only_child(vertex);
        }
        // A backlog metric can be stale, so it does not clear a source that never rests.
        health.never_rests()
            || (is_sizeable(&rates) && health.level == Level::Ok && backlog_grows(&rates, 5.0))
            || (is_sizeable(&rates) && backlog_stands(&rates, 30.0) && !self.is_victim[vertex])
    }
}

/// The records a second that a vertex's parents write.
pub fn sent_to(graph: &JobGraph, interval: &Interval, vertex: usize) -> Option<f64> {
    graph.inputs(vertex).map(|(parent, _)| Some(interval.rates[parent]?.records_out)).sum()
}

/// A quiet source can show a few records for each partition for good, such as the markers of transactions.
fn is_sizeable(rates: &Rates) -> bool {
    rates.backlog.is_some_and(|backlog| backlog.records >= 1000.0)
}

/// Whether the backlog grows, and holds at least this many seconds of reading.
pub fn backlog_grows(rates: &Rates, seconds: f64) -> bool {
    rates.backlog.is_some_and(|backlog| backlog.growth > 0.01 * rates.records_in) && backlog_stands(rates, seconds)
}

pub fn backlog_stands(rates: &Rates, seconds: f64) -> bool {
    // A handful of records on a quiet source is no backlog, however many seconds they stand for.
    rates.backlog.is_some_and(|backlog| backlog.records > (seconds * rates.records_in).max(20.0))
}
