//! Turns sizes into a proposal, with what its verdict will later be set against.

use crate::engine::{
    Baseline, Change, Changes, Estimate, Ground, LONG_MEMORY, Load, Measurement, Memory, Motive, Order, Proposal,
    Purpose, SLIGHT, Unit, Wanted,
};

/// A vertex that has had a lull in the last minutes, as behind a window, may have another.
fn flowing(job: &Measurement) -> Vec<String> {
    let is_steady = |vertex: &usize| job[*vertex].lulls.last.is_none_or(|at| job.at - at > LONG_MEMORY);
    job.all().filter(is_steady).map(|vertex| job.graph.vertex(vertex).id.clone()).collect()
}

fn timely(job: &Measurement) -> Vec<String> {
    let is_rising =
        |source: &usize| job[*source].lulls.has_watermark_risen && job[*source].lulls.watermark_still_for <= 0.0;
    job.live_sources().filter(is_rising).map(|source| job.graph.vertex(source).id.clone()).collect()
}

/// `load` is what the sizes are to carry, and `ground` gives the reason for one vertex's change.
pub fn wanted(
    job: &Measurement,
    estimate: &Estimate,
    purpose: Purpose,
    sizes: &[u32],
    load: &Load,
    ground: impl Fn(usize) -> Ground,
) -> Wanted {
    let flows = load.flows();
    let is_limit = |vertex: usize| estimate[vertex].pressure.is_limit();
    let mut moved: Vec<usize> = job.graph.sources_first().to_vec();
    moved.retain(|&vertex| sizes[vertex] != job.sizes[vertex]);
    moved.sort_by_key(|&vertex| !is_limit(vertex));
    // A verdict compares like with like: what a bottleneck showed, not what its learned cost promised.
    let shown = |vertex: usize| {
        if is_limit(vertex) { estimate[vertex].true_rate } else { None }
    };
    let change = |&vertex: &usize| {
        let cost =
            [load, &estimate.usual.settled].iter().find_map(|load| load.costs[vertex].filter(|cost| *cost > 0.0));
        let before = flows[vertex].zip(cost).map(|(demand, cost)| Baseline {
            demand,
            throughput: job.rates(vertex).records_in,
            capacity: shown(vertex).map_or(1.0 / (cost * job.fullest(vertex)), |shown| shown.rate),
            noise: estimate[vertex].true_rate.map(|own| own.noise),
            samples: estimate[vertex].true_rate.map(|own| own.samples),
            mean_busy: estimate[vertex].true_rate.map(|own| own.busy),
            mean_throughput: estimate[vertex].true_rate.map(|own| own.busy * own.rate),
            // One whose subtasks take less than they have carried in calm has become slower, and may recover.
            saturated: shown(vertex).is_some_and(|shown| {
                let each_takes = shown.rate / f64::from(job.sizes[vertex]);
                estimate[vertex].calm.is_none_or(|calm| calm.flow / f64::from(calm.size) < each_takes)
            }),
        });
        let change = Change { label: job.label(vertex), from: job.sizes[vertex], to: sizes[vertex], before };
        (job.graph.vertex(vertex).id.clone(), change)
    };
    let changes = moved.iter().map(change).collect();
    let proposal = Proposal {
        motive: Motive::Planned,
        purpose,
        changes,
        flowing: flowing(job),
        timely: timely(job),
        arrivals: estimate.level,
        suspicion: None,
        awaited: None,
    };
    Wanted {
        proposal,
        grounds: moved.into_iter().map(|vertex| (vertex, ground(vertex))).collect(),
        is_guess: false,
        is_high_end: false,
    }
}

/// Explains each change by its vertex's own numbers. A limit may have lowered `load`.
pub fn by_load<'a>(units: &'a [Unit], load: &'a Load, unlimited: &Load) -> impl Fn(usize) -> Ground + use<'a> {
    let (flows, arrivals) = (load.flows(), unlimited.flows());
    move |vertex| {
        let is_tied = units.iter().any(|unit| unit.members.len() > 1 && unit.members.contains(&vertex));
        match (flows[vertex], arrivals[vertex], load.costs[vertex]) {
            (Some(flow), Some(arrive), Some(cost)) if cost > 0.0 => {
                let passes = (flow < (1.0 - SLIGHT) * arrive).then_some(flow);
                Ground::Load { arrive, passes, each_handles: 1.0 / cost, is_tied }
            }
            _ if is_tied => Ground::Tied,
            _ => Ground::NearlyIdle,
        }
    }
}

/// What it takes to meet an order, unless it is met. The job need not be running.
pub fn ordered(order: &Order, job: Option<&Measurement>, memory: &Memory) -> Option<Proposal> {
    let change = |(id, &to): (&String, &u32)| {
        let known = memory.vertices.get(id).filter(|known| known.size != to)?;
        let label = known.operator.clone().unwrap_or_default();
        Some((id.clone(), Change { label, from: known.size, to, before: None }))
    };
    let changes: Changes = order.sizes.iter().filter_map(change).collect();
    let purpose = if matches!(order.motive, Motive::Probe | Motive::Urgent) { Purpose::Comply } else { Purpose::Undo };
    let flowing = job.map(flowing).unwrap_or_default();
    (!changes.is_empty()).then_some(Proposal {
        motive: order.motive,
        purpose,
        changes,
        flowing,
        timely: job.map(timely).unwrap_or_default(),
        arrivals: None,
        suspicion: None,
        awaited: None,
    })
}
