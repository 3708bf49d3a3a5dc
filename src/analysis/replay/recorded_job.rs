//! Builds a simulated job that behaves like a recorded one.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::polls;
use crate::engine::{Division, Edge, JobGraph, MOST_SUBTASKS, Moment, Seconds, Ship, SlotGroups, Vertex, whole, words};
use crate::past::{Layout, Measure, Outline, Past, Snapshot};
use crate::sim::{REFRESH_EVERY, Shape, SimCluster, Stage};

/// A vertex this busy shows its capacity.
const SATURATED: f64 = 0.9;
/// What a subtask is taken to handle if it was never measurably busy.
const EFFORTLESS: f64 = 1e9;
/// Ticks grow with the period, from the shortest up to the longest, to stay near this many.
const TICKS: f64 = 200_000.0;

pub struct RecordedJob<'a> {
    past: &'a Past,
    layout: &'a Layout,
    /// Those since the job's vertices last changed.
    pub snapshots: &'a [Snapshot],
    pub period: (Seconds, Seconds),
    /// Its stages are named by their ids, in the graph's order. Its time is the real one.
    pub shape: Shape,
    graph: Arc<JobGraph>,
    backlogs: Vec<f64>,
}

/// One vertex's measures, each with the moment at which its counters were fetched.
type Record<'a> = Vec<(Seconds, &'a Measure)>;

impl<'a> RecordedJob<'a> {
    pub fn of(past: &'a Past) -> Result<Self, String> {
        let too_little =
            || "fewer than two samples of the job were recorded in that time; widen it with --since".to_owned();
        let layout = past.layout.as_ref().ok_or_else(too_little)?;
        let graph = Arc::new(graph(layout)?);
        let is_other =
            |snapshot: &Snapshot| snapshot.vertices.iter().any(|(vertex, _)| graph.index_of(&vertex.id).is_none());
        let after = past.snapshots.iter().rposition(is_other).map_or(0, |index| index + 1);
        let whole_from = past.snapshots[after..].iter().position(|snapshot| snapshot.vertices.len() == graph.len());
        let snapshots = &past.snapshots[after + whole_from.ok_or_else(too_little)?..];
        let [first, .., last] = snapshots else { return Err(too_little()) };

        let mut records = vec![Record::new(); graph.len()];
        for (snapshot, poll) in snapshots.iter().zip(polls::recorded(snapshots)) {
            measures(&graph, snapshot).for_each(|(index, measure)| records[index].push((poll.counted, measure)));
        }
        let (period, shape) = ((first.at - first.span(), last.at), shape(layout, &graph, &records)?);
        let backlogs = records.iter().map(|record| record.first().map_or(0.0, |(_, first)| backlog_before(first)));
        Ok(Self { past, layout, snapshots, period, shape, graph, backlogs: backlogs.collect() })
    }

    pub fn caveats(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.snapshots.len() < self.past.snapshots.len() {
            notes.push("The replay begins where the job's vertices last changed".to_owned());
        }
        let unseen: Seconds =
            self.snapshots.windows(2).map(|pair| pair[1].at - pair[0].at - pair[1].stands_for(pair.first())).sum();
        if unseen > 1.0 {
            let unseen = words::duration(unseen);
            notes.push(format!("{unseen} have no samples, and are filled with the load that followed"));
        }
        for (index, stage) in self.shape.0.iter().enumerate() {
            let name = self.graph.vertex(index).label();
            if stage.reports_no_backlog {
                notes.push(format!(
                    "{name} reports no backlog, so its load is what it read, which may be less than arrived"
                ));
            }
            if stage.shared_limit.is_finite() {
                let limit = words::amount(stage.shared_limit);
                notes.push(format!(
                    "{name} is taken to handle at most {limit} records/s, as more subtasks gained nothing"
                ));
            }
        }
        notes
    }

    pub fn slots_in(&self, snapshot: &Snapshot) -> u32 {
        let mut sizes = vec![0; self.graph.len()];
        measures(&self.graph, snapshot).for_each(|(index, measure)| sizes[index] = size(measure));
        SlotGroups::of(&self.graph).slots(&sizes)
    }

    /// As the job was when the period began, after running for `run_up`.
    pub fn cluster(&self, run_up: Seconds, slots: Option<u32>) -> SimCluster {
        let (layout, epoch) = (self.layout, self.period.0 - run_up);
        let ever_held = self.snapshots.iter().map(|snapshot| self.slots_in(snapshot)).max().unwrap_or(1);
        let groups = SlotGroups::of(&self.graph).slots(&vec![1; self.graph.len()]);
        let real = if layout.elastic { u32::MAX } else { layout.slots.max(ever_held) };
        let total = slots.unwrap_or(real).clamp(groups, 1_000_000);
        let tick = ((self.period.1 - self.period.0) / TICKS).clamp(0.25, 2.0);
        let mut shape = self.shape.clone();
        for stage in &mut shape.0 {
            stage.load =
                stage.load.take().map(|load| Rc::new(move |time: Seconds| load(time + epoch)) as Rc<dyn Fn(_) -> _>);
        }
        let mut flink = SimCluster::of(shape, Arc::clone(&self.graph), 0);
        let downtimes = self.past.rescales.iter().filter_map(|rescale| rescale.actual.downtime_seconds);
        (flink.epoch, flink.tick, flink.downtime) = (Moment(epoch), tick, median(downtimes).unwrap_or(layout.downtime));
        flink.cluster.slots = total;
        flink.cluster.task_managers = (total / layout.slots_per_task_manager.max(1)).max(1);
        flink.cluster.elastic = layout.elastic && slots.is_none();
        flink.cluster.rescales_at_checkpoint = layout.rescales_at_checkpoint;
        flink.cluster.cooldown = layout.cooldown;
        flink.cluster.heap_per_slot = layout.heap_per_slot;
        flink.checkpoints.interval = layout.checkpoint_interval;
        flink.checkpoints.state_on_heap = layout.state_on_heap;
        flink.fit_into_slots();
        while flink.time < run_up {
            flink.advance();
        }
        self.graph.sources().for_each(|source| flink.set_backlog(source, self.backlogs[source]));
        flink.ticks.clear();
        let spans = self.snapshots.iter().map(Snapshot::span).filter(|span| (4.0..=20.0).contains(span));
        let polls = polls::all(polls::recorded(self.snapshots), self.period.0, median(spans).unwrap_or(REFRESH_EVERY));
        flink.refreshes = Iterator::peekable(Box::new(polls));
        flink
    }
}

/// Each with its vertex's index.
fn measures<'a>(graph: &JobGraph, snapshot: &'a Snapshot) -> impl Iterator<Item = (usize, &'a Measure)> {
    snapshot.vertices.iter().filter_map(|(vertex, measure)| Some((graph.index_of(&vertex.id)?, measure)))
}

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted = values.into_iter().sorted_by(f64::total_cmp);
    sorted.nth(sorted.len() / 2)
}

fn size(measure: &Measure) -> u32 {
    whole(measure.parallelism.round()).clamp(1, MOST_SUBTASKS)
}

fn backlog_before(measure: &Measure) -> f64 {
    let growth = measure.arrivals_per_second.zip(measure.records_in_per_second).map_or(0.0, |(came, read)| came - read);
    measure.backlog.map_or(0.0, |backlog| (backlog - growth * measure.span_seconds).max(0.0))
}

fn graph(layout: &Layout) -> Result<JobGraph, String> {
    let vertex = |outline: &Outline| Vertex {
        id: outline.id.clone(),
        name: outline.name.clone(),
        max_parallelism: outline.max_parallelism.clamp(1, MOST_SUBTASKS),
        slot_group: Some(outline.slot_group.clone().unwrap_or_default()),
    };
    let mut edges = Vec::new();
    for outline in &layout.vertices {
        for (from, ship) in outline.inputs.iter().cloned() {
            // The simulator deals every edge's records out, so a broadcast counts as an even edge.
            let ship = if ship == Ship::Broadcast { Ship::Even } else { ship };
            edges.push(Edge { from, to: outline.id.clone(), ship });
        }
    }
    JobGraph::new(layout.vertices.iter().map(vertex).collect(), &edges)
        .map_err(|error| format!("the recorded job makes no sense: {error}"))
}

fn total(record: &Record, rate: impl Fn(&Measure) -> Option<f64>) -> f64 {
    record.iter().filter_map(|(_, measure)| Some(rate(measure)? * measure.span_seconds)).sum()
}

fn shape(layout: &Layout, graph: &JobGraph, records: &[Record]) -> Result<Shape, String> {
    let written: Vec<f64> =
        records.iter().map(|record| total(record, |measure| measure.records_out_per_second)).collect();
    let is_keyed = |index: usize| graph.reads(index, Ship::Hash);
    let keyed = (0..graph.len()).filter(|&index| is_keyed(index)).map(|_| 1.0).sum::<f64>();
    let mut stages = Vec::new();
    for (index, (outline, record)) in layout.vertices.iter().zip(records).enumerate() {
        let (vertex, inputs) = (graph.vertex(index), graph.inputs(index).collect::<Vec<_>>());
        let Some((_, first)) = record.first().filter(|_| inputs.iter().all(|&(parent, _)| parent < index)) else {
            return Err("the recorded job makes no sense: its vertices are out of order".into());
        };
        // A simulated vertex gets all that its parents write, which with side outputs is more than the real one read.
        let read = total(record, |measure| measure.records_in_per_second);
        let offered: f64 = inputs.iter().map(|&(parent, _)| written[parent]).sum();
        let stretch =
            if read > 0.0 && offered > 0.0 && (offered / read - 1.0).abs() > 0.05 { offered / read } else { 1.0 };
        let partitions = outline.partitions.filter(|&partitions| partitions > 0);
        let pieces = partitions.or(is_keyed(index).then_some(vertex.max_parallelism));
        let limit = shared_limit(record, pieces);
        let rates = record.iter().filter_map(|(_, one)| one.arrivals_per_second.or(one.records_in_per_second));
        stages.push(Stage {
            reports_no_backlog: inputs.is_empty()
                && record.iter().any(|(_, measure)| measure.backlog.is_none())
                && record.iter().all(|(_, measure)| measure.backlog.unwrap_or(0.0) <= 0.0),
            load: inputs.is_empty().then(|| load(record)),
            inputs,
            partitions,
            key_groups: vertex.max_parallelism,
            slot_group: vertex.slot_group.clone().unwrap_or_default(),
            selectivity: if read > 0.0 { written[index] / read / stretch } else { 1.0 },
            hot_share: hot_share(record, pieces),
            shared_limit: limit.map_or(f64::INFINITY, |(_, rate)| rate * stretch),
            most_flow: 8.0 * rates.fold(1.0, f64::max) * stretch,
            state_bytes: if is_keyed(index) { layout.state_bytes / keyed } else { 0.0 },
            ..Stage::new(&vertex.id, size(first), capacity(record, limit) * stretch)
        });
    }
    Ok(Shape(stages))
}

/// Each sample's rate holds back to the sample before it, and so through a restart.
fn load(record: &Record) -> Rc<dyn Fn(Seconds) -> f64> {
    // Kafka's backlog leaps, so a sample can read less than nothing. The next ones make up for it.
    let mut owed = 0.0;
    let rate = |(at, measure): &(Seconds, &Measure)| {
        let records = measure.arrivals_per_second.unwrap_or(0.0) * measure.span_seconds + owed;
        owed = f64::min(records, 0.0);
        (*at, records.max(0.0) / measure.span_seconds.max(1.0))
    };
    let points = with_leaps_dated(&record.iter().map(rate).collect::<Vec<_>>());
    Rc::new(move |time| {
        points.get(points.partition_point(|&(at, _)| at <= time)).or(points.last()).map_or(0.0, |&(_, rate)| rate)
    })
}

/// A sample between two steady levels is a mean of both. It becomes a leap at the moment that keeps its records.
fn with_leaps_dated(points: &[(Seconds, f64)]) -> Vec<(Seconds, f64)> {
    let split = |index: usize| {
        let &[(began, before), (ended, mean), (_, after), (_, later)] =
            points.get(index.checked_sub(1)?..=index + 2)?
        else {
            return None;
        };
        let earlier = points[index.saturating_sub(2)].1;
        let is_leap = (before - earlier).abs().max((later - after).abs()) < 0.1 * (after - before).abs();
        let share = (mean - before) / (after - before);
        (is_leap && (0.0..1.0).contains(&share))
            .then(|| vec![(ended - share * (ended - began), before), (ended, after)])
    };
    (0..points.len()).flat_map(|index| split(index).unwrap_or_else(|| vec![points[index]])).collect()
}

fn is_saturated(measure: &Measure) -> bool {
    measure.busy.is_some_and(|busy| busy >= SATURATED)
}

/// The size from which more subtasks gained nothing though all were busy, and the rate there.
fn shared_limit(record: &Record, pieces: Option<u32>) -> Option<(u32, f64)> {
    let mut rates: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for (_, measure) in record.iter().filter(|(_, measure)| is_saturated(measure)) {
        rates.entry(size(measure)).or_default().extend(measure.records_in_per_second);
    }
    let shown: Vec<(u32, f64)> = rates.into_iter().filter_map(|(size, rates)| Some((size, median(rates)?))).collect();
    let (&(fewest, least), &(most, rate)) = (shown.first()?, shown.last()?);
    let division = Division::new(pieces, None);
    let promised = least * division.fair(fewest) / division.fair(most);
    let highest = record.iter().filter_map(|(_, measure)| measure.records_in_per_second).fold(0.0, f64::max);
    let knee = shown.iter().find(|&&(_, shown)| shown >= 0.9 * rate)?.0;
    (rate > 0.0 && rate < 0.7 * promised && highest < 1.25 * rate).then_some((knee, rate))
}

/// What one subtask handles in a second. Waiting at a shared limit reads as busy, so such samples are left out.
fn capacity(record: &Record, limit: Option<(u32, f64)>) -> f64 {
    let fewest = record.iter().map(|(_, measure)| size(measure)).min().unwrap_or(1);
    let waits = |measure: &Measure| {
        limit.is_some_and(|(knee, _)| size(measure) >= knee.max(fewest + 1)) && is_saturated(measure)
    };
    // An open wait reads as busy too, which matters less the busier the vertex is.
    let weight = |measure: &Measure| measure.busy.filter(|_| !waits(measure));
    let records = total(record, |measure| Some(weight(measure)? * measure.records_in_per_second?));
    let busy = total(record, |measure| Some(weight(measure)? * measure.busy? * measure.parallelism));
    if records > 0.0 && busy > 0.0 { (records / busy).min(EFFORTLESS) } else { EFFORTLESS }
}

/// The share of the work that stays on one subtask, from the samples in which that one worked hard.
fn hot_share(record: &Record, pieces: Option<u32>) -> f64 {
    let mut by_size: HashMap<u32, Vec<f64>> = HashMap::new();
    for (_, measure) in record.iter().filter(|(_, measure)| size(measure) > 1) {
        let ratio = measure.busiest.filter(|busiest| *busiest > 0.5).zip(measure.busy.filter(|busy| *busy > 0.0));
        by_size.entry(size(measure)).or_default().extend(ratio.map(|(busiest, busy)| busiest / busy));
    }
    let Some((size, ratios)) = by_size.into_iter().max_by_key(|(size, ratios)| (ratios.len(), *size)) else {
        return 0.0;
    };
    let hot = median(ratios).map(|ratio| Division::new(pieces, None).measured(size, ratio, pieces.is_some()).hot);
    hot.filter(|hot| hot.is_finite()).unwrap_or(0.0).clamp(0.0, 1.0)
}
