//! Finds each vertex's bounds: the owner's, Flink's, and those beyond which subtasks are of no use.

use crate::engine::{
    Cap, CapacityCurve, Diagnosis, Estimate, Falloff, FaultKind, Group, JobGraph, Limit, MOST_SUBTASKS, Measurement,
    Policy, Room, Seconds, Sizing, Unit, WORTHWHILE_GAIN, readers_with_input,
};

/// The least time that a slow host gets to recover before its vertex is grown.
const SLOW_HOST_WAIT: Seconds = 300.0;

#[derive(Clone, Debug)]
pub struct Limits {
    pub units: Vec<Unit>,
    pub room: Room,
}

impl Limits {
    pub fn of(
        job: &Measurement,
        estimate: &Estimate,
        diagnosis: &Diagnosis,
        groups: &[Group],
        room: Room,
        policy: &Policy,
    ) -> Self {
        let work = estimate.usual.present.work();
        let unit = |group: &Group| {
            let Group { members, sized, hold } = group.clone();
            let size = members.iter().map(|&member| job.sizes[member]).max().unwrap_or(1);
            if let Some((vertex, hold)) = hold {
                let cap = Cap { size, limit: Limit::Held(hold), vertex };
                return Unit { members, sized, is_held: true, size, min: size, cap };
            }
            let least = |&at: &usize| least(&job.graph, at, estimate[at].restore, policy);
            let cap = Cap { size: u32::MAX, limit: Limit::MaxParallelism, vertex: members[0] };
            let mut unit =
                Unit { min: members.iter().map(least).max().unwrap_or(1), members, sized, is_held: false, size, cap };
            for &vertex in &group.members {
                for (size, limit) in hard_caps(&job.graph, vertex, size, &estimate[vertex].curve, policy) {
                    unit.tighten(Cap { size, limit, vertex });
                }
            }
            // Past these, subtasks are of no use but do no harm: they yield to the owner's minimum and shrink nothing.
            for &vertex in &group.members {
                for (useful, limit) in useful_sizes(job, estimate, diagnosis, vertex, work[vertex], policy) {
                    unit.tighten(Cap { size: useful.max(size).max(unit.min), limit, vertex });
                }
            }
            unit
        };
        Self { units: groups.iter().map(unit).collect(), room }
    }
}

/// The least that the owner asks for, by rule or by schedule, or that a redeploy took away.
fn least(graph: &JobGraph, at: usize, restore: Option<u32>, policy: &Policy) -> u32 {
    let vertex = graph.vertex(at);
    let rule = policy.rule_for(vertex, graph).and_then(|rule| rule.min);
    let floors = policy.floors.iter().filter(|floor| floor.selector.matches(vertex, graph));
    floors.map(|floor| floor.min).chain(rule).chain(restore).fold(1, u32::max)
}

fn hard_caps(
    graph: &JobGraph,
    at: usize,
    size: u32,
    curve: &CapacityCurve,
    policy: &Policy,
) -> impl Iterator<Item = (u32, Limit)> {
    let vertex = graph.vertex(at);
    // One step halfway, however often it is planned: a second would creep up to the size that failed.
    let halfway = |(failed, last_good): (u32, Option<u32>)| {
        (failed > size).then(|| (last_good.unwrap_or(size).midpoint(failed).max(size), Limit::FailedAt(failed)))
    };
    let rule = policy.rule_for(vertex, graph).and_then(|rule| rule.max).map(|max| (max, Limit::Rule));
    [rule, Some((vertex.max_parallelism, Limit::MaxParallelism)), curve.failure().and_then(halfway)]
        .into_iter()
        .flatten()
}

fn useful_sizes(
    job: &Measurement,
    estimate: &Estimate,
    diagnosis: &Diagnosis,
    vertex: usize,
    work: Option<f64>,
    policy: &Policy,
) -> impl Iterator<Item = (u32, Limit)> {
    let (size, partitions, now) = (job.sizes[vertex], job[vertex].partitions, job.at);
    let has_idle_readers =
        job.graph.is_source(vertex) && partitions.is_none() && readers_with_input(&job[vertex].detail, size).is_some();
    // More subtasks would allocate as much as before. They do take work off a slow host, but such trouble often passes.
    let awaits_cure = diagnosis.sighting(vertex).is_some_and(|sighting| match sighting.fault.kind {
        FaultKind::Collecting(_) => true,
        FaultKind::Slow { .. } => now - sighting.first < policy.catch_up_within.max(SLOW_HOST_WAIT),
    });
    let knee = estimate[vertex].curve.knee().map(|(knee, cause, _)| {
        (knee.size, Limit::Ceiling { cause, retry_in: knee.until.map_or(0.0, |until| until - now) })
    });
    let hot_key = work.and_then(|work| hot_key_cap(Sizing::new(job, diagnosis), vertex, work, policy));
    let caps = [
        awaits_cure.then_some((size, Limit::HostFault)),
        partitions.map(|partitions| (partitions, Limit::Partitions)),
        has_idle_readers.then_some((size, Limit::IdleReaders)),
        knee,
        estimate[vertex].falloff.filter(Falloff::is_steep).map(|_| (size.saturating_mul(2), Limit::Falloff)),
        hot_key.map(|cap| (cap, Limit::HotKey)),
    ];
    caps.into_iter().flatten()
}

/// With a hot key, each further subtask takes less off the fullest one.
fn hot_key_cap(sizing: Sizing, vertex: usize, work: f64, policy: &Policy) -> Option<u32> {
    let hot = Some(sizing.divisions[vertex].hot).filter(|&hot| hot > 0.0)?;
    let pays = |size: u32| sizing.fullest(vertex, size) / sizing.fullest(vertex, 2 * size) >= WORTHWHILE_GAIN;
    let double = |&size: &u32| (size < MOST_SUBTASKS && pays(size)).then(|| 2 * size);
    let doublings = std::iter::successors(Some(sizing.sizes[vertex]), double);
    if work * hot * WORTHWHILE_GAIN >= 1.0 {
        // No size will do if it is one key. It may be several that share a subtask, which is worth one trial.
        return doublings.take(2).last();
    }
    doublings.last().max(Some(sizing.need(vertex, work, policy.target_utilization)))
}
