//! From Flink's description of a job to the engine's sample.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::Error;
use super::chains::chain;
use super::clock::Clock;
use super::replies::{IoMetrics, JobDetails, JobVertex, StatusDuration, SubtaskDetails};
use crate::engine::{
    Counters, Edge, Finding, JobGraph, LONGEST_NAME, MOST_SUBTASKS, Reason, Sample, Ship, Subtask, Vertex,
    VertexSample, words,
};

const MOST_VERTICES: usize = 2000;
const MOST_EDGES: usize = 20_000;
const MOST_SUBTASKS_IN_ALL: usize = 100_000;
const LONGEST_ID: usize = 64;

/// Why the job is in no state to be measured, if it is not. Between runs, Flink lists the submitted sizes and no plan.
pub fn not_ready(details: &JobDetails) -> Option<Finding> {
    if details.plan.kind == "BATCH" {
        return Some(Reason::NotRescalable.because(
            "this is a batch job, whose stages Flink's own scheduler sizes; Weir needs execution.runtime-mode: STREAMING",
        ));
    }
    let missing = |vertex: &JobVertex| {
        vertex.parallelism.saturating_sub(i64::from(vertex.tasks.running) + i64::from(vertex.tasks.finished)).max(0)
    };
    let why = match details.vertices.iter().map(missing).fold(0, i64::saturating_add) {
        _ if details.state != "RUNNING" => format!("the job is {}", words::printable(&details.state, 20)),
        _ if details.plan.nodes.is_empty() || details.vertices.is_empty() => "the job has no plan yet".into(),
        0 => return None,
        missing => format!("{missing} of the job's tasks are not running yet"),
    };
    Some(Reason::JobNotReady.because(why))
}

/// `last` lends its graph and its start if the job has not restarted since.
pub fn sample(details: &JobDetails, clock: Clock, last: Option<&Sample>) -> Result<Sample, Error> {
    check_size(details)?;
    let mut hasher = DefaultHasher::new();
    details.timestamps.running.to_bits().hash(&mut hasher);
    for vertex in &details.vertices {
        (&vertex.id, vertex.start_time.to_bits(), vertex.parallelism).hash(&mut hasher);
    }
    let run = hasher.finish();
    // After a failover of one region, the others still count from their own start.
    let starts = details.vertices.iter().map(|vertex| vertex.start_time).filter(|&start| start > 0.0);
    let (graph, run_started) = match last.filter(|last| last.run == run) {
        Some(last) => (last.graph.clone(), last.run_started),
        None => (Arc::new(graph(details)?), clock.moment(starts.fold(details.timestamps.running, f64::min))),
    };
    let vertices = (details.vertices.iter())
        .map(|vertex| {
            let parallelism = size(vertex.parallelism)?;
            let finished = vertex.tasks.finished == parallelism;
            let (finished_subtasks, totals) = (vertex.tasks.finished, counters(&vertex.metrics));
            Ok(VertexSample { parallelism, finished, finished_subtasks, totals, ..VertexSample::default() })
        })
        .collect::<Result<_, Error>>()?;
    Ok(Sample { at: clock.now(), run, run_started, graph, vertices })
}

fn check_size(details: &JobDetails) -> Result<(), Error> {
    let subtasks = details.vertices.iter().map(|vertex| usize::try_from(vertex.parallelism).unwrap_or(0));
    let counts = [
        ("vertices", details.vertices.len(), MOST_VERTICES),
        ("edges", details.plan.nodes.iter().map(|node| node.inputs.len()).sum(), MOST_EDGES),
        ("subtasks", subtasks.fold(0, usize::saturating_add), MOST_SUBTASKS_IN_ALL),
    ];
    let excess = counts.into_iter().find(|(_, found, limit)| found > limit);
    excess.map_or(Ok(()), |(what, found, limit)| Err(Error::TooMany { what, found, limit }))
}

fn size(value: i64) -> Result<u32, Error> {
    let size = u32::try_from(value).ok().filter(|size| (1..=MOST_SUBTASKS).contains(size));
    size.ok_or_else(|| Error::Inconsistent(format!("it has a parallelism of {value}")))
}

fn graph(details: &JobDetails) -> Result<JobGraph, Error> {
    let vertices = (details.vertices.iter())
        .map(|vertex| {
            if vertex.id.len() > LONGEST_ID || !vertex.id.bytes().all(|letter| letter.is_ascii_alphanumeric()) {
                return Err(Error::Inconsistent("a vertex has a malformed id".into()));
            }
            let max_parallelism = size(vertex.max_parallelism.max(vertex.parallelism))?;
            let name = vertex.name.chars().take(LONGEST_NAME).collect();
            let slot_group = vertex.slot_sharing_group_id.clone();
            Ok(Vertex { id: vertex.id.clone(), name, max_parallelism, slot_group })
        })
        .collect::<Result<_, _>>()?;
    let inputs = details.plan.nodes.iter().flat_map(|node| node.inputs.iter().map(move |input| (input, &node.id)));
    let edges =
        inputs.map(|(input, to)| Edge { from: input.id.clone(), to: to.clone(), ship: ship(&input.ship_strategy) });
    let graph =
        JobGraph::new(vertices, &edges.collect::<Vec<_>>()).map_err(|error| Error::Inconsistent(error.to_string()))?;
    let descriptions: HashMap<_, _> =
        details.plan.nodes.iter().map(|node| (&node.id, node.description.as_str())).collect();
    let chains = graph.vertices().map(|vertex| Arc::new(chain(descriptions.get(&vertex.id).unwrap_or(&"")))).collect();
    Ok(graph.with_chains(chains))
}

fn ship(strategy: &str) -> Ship {
    match strategy {
        "FORWARD" => Ship::Forward,
        "HASH" => Ship::Hash,
        "REBALANCE" | "SHUFFLE" => Ship::Even,
        "RESCALE" => Ship::Pointwise,
        "BROADCAST" => Ship::Broadcast,
        _ => Ship::Opaque,
    }
}

/// Until its first fetch after a restart, Flink sends zeros and flags them incomplete.
fn counters(metrics: &IoMetrics) -> Option<Counters> {
    metrics.read_records_complete.then_some(())?;
    Some(Counters {
        records_in: metrics.read_records?,
        records_out: metrics.write_records?,
        bytes_in: metrics.read_bytes?,
        bytes_out: metrics.write_bytes?,
        busy: metrics.accumulated_busy_time.map(|millis| millis / 1000.0),
        idle: metrics.accumulated_idle_time? / 1000.0,
        blocked: metrics.accumulated_backpressured_time? / 1000.0,
    })
}

pub fn subtask(details: SubtaskDetails) -> Option<Subtask> {
    let took = |millis: Option<f64>| millis.filter(|millis| (0.0..1e9).contains(millis));
    let StatusDuration { deploying, initializing, .. } = details.status_duration;
    let startup =
        took(deploying).zip(took(initializing)).map(|(deploying, restoring)| (deploying + restoring) / 1000.0);
    let counters = counters(&details.metrics)?;
    let has_finished = details.status == "FINISHED";
    Some(Subtask { counters, has_finished, task_manager: details.taskmanager_id.into(), startup, ..Subtask::default() })
}
