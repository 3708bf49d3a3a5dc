//! When to shrink: all vertices at once, to the highest need of the last while, for a saving that is worth a restart.

use crate::engine::{
    ABOUT_THE_SAME, Estimate, Estimated, LATELY, LONGEST_SPAN, Limits, Load, Measurement, Needs, Policy, Purpose,
    SLIGHT, Seconds, Sizing, WORTHWHILE_GAIN, Wanted, Why, by_load, count, has_stopped, lasting, need, per_vertex,
    wanted, whole,
};

/// The share of the bill that a scale-down must save.
pub const WORTHWHILE_SAVING: f64 = 0.25;

pub struct Shrinkage {
    /// What the job would be given if the load stayed as it has been.
    pub sizes: Vec<u32>,
    /// What it could go down to now, for a neighbour that is short of slots.
    pub lately_needed: Vec<u32>,
    pub next: Result<Wanted, Why>,
}

/// `ahead` raises a load to what a forecast sees coming, if there is one to go by.
pub fn shrinkage(
    job: &Measurement,
    estimate: &Estimate,
    sizing: Sizing,
    limits: &Limits,
    policy: &Policy,
    needs: &Needs,
    ahead: &dyn Fn(&Load) -> Option<Load>,
) -> Shrinkage {
    let (Limits { units, room }, watched) = (limits, job.at - needs.since + 1.0);
    let settled = lasting(estimate, &estimate.usual.settled);
    let load = needs.carried(&settled, sizing, limits);
    let flows = load.flows();
    let floors: Vec<u32> =
        job.all().map(|at| floor(job, at, &estimate[at], flows[at]).max(room.state_floors[at])).collect();
    let at_least = |least: &dyn Fn(usize) -> u32| {
        per_vertex(units, |unit| {
            let each = unit.sized.iter().map(|&at| least(at).max(floors[at].clamp(1, job.sizes[at])));
            unit.clamp(each.max().unwrap_or(unit.size)).min(unit.size)
        })
    };
    let size_over = |span: Seconds| at_least(&|at| needs.highest_within(at, span).unwrap_or(job.sizes[at]));
    // The owner pays for whole TaskManagers where they come and go with the job, and otherwise for slots.
    let task_managers = estimate.restarts.task_managers.as_ref();
    let bill = |sizes: &[u32]| task_managers.map_or_else(|| room.groups.slots(sizes), |all| all.at_most(sizes));
    let is_worthwhile = |from: u32, to: u32| f64::from(to) <= (1.0 - WORTHWHILE_SAVING) * f64::from(from);
    let present = size_over(0.0);
    let (holds, fits, by_task_manager) = (bill(&job.sizes), bill(&present), task_managers.is_some());

    // The sample in which the load fell is part old and part new. Waiting for it to leave the span saves a second step.
    let is_about_to_fall = |span: Seconds| {
        f64::from(bill(&size_over(span - 2.0 * job.span))) * WORTHWHILE_GAIN < f64::from(bill(&size_over(span)))
    };
    // The needs leave spikes out, and the load may be coming back in this very sample.
    let work = needs.carried(&estimate.usual.present, sizing, limits).work();
    let would_fall_behind = |sizes: &[u32]| {
        job.all()
            .any(|at| sizes[at] < job.sizes[at] && work[at].is_some_and(|work| sizing.need(at, work, 1.0) > sizes[at]))
    };
    let is_ripe =
        |span: Seconds, sizes: &[u32]| watched >= span && !is_about_to_fall(span) && !would_fall_behind(sizes);

    // Each rescale doubles the wait, so that a job whose load comes and goes soon stops lending its slots.
    let after = policy.scale_down_after.unwrap_or(LONGEST_SPAN);
    let lately = (LATELY * count(estimate.rescales_today).exp2()).min(after);
    let lately_needed =
        Some(size_over(lately)).filter(|sizes| is_ripe(lately, sizes)).unwrap_or_else(|| job.sizes.clone());

    // What a smaller job would have saved so far is the best guess of what it will.
    let price = needs.usual.price_of_a_restart(estimate, policy);
    let saved = |span: &Seconds| span * f64::from(job.sizes.iter().sum::<u32>() - size_over(*span).iter().sum::<u32>());
    let longer = |span: &Seconds| {
        Some(span * ABOUT_THE_SAME).filter(|span| price > 0.0 && *span <= watched && is_worthwhile(holds, fits))
    };
    let span = std::iter::successors(Some(after), longer)
        .max_by(|left, right| saved(left).total_cmp(&saved(right)))
        .unwrap_or(after);
    let has_paid = policy.scale_down_after.is_some() && saved(&span) >= price && watched >= span;
    // The first part of that time may be the load's way down. A job with a `maxLag` runs full, so without a forecast it
    // is sized for more of it.
    let coming = if has_paid { ahead(&load).map(|coming| coming.work()) } else { None };
    let telling = if estimate.deadline().is_some() && coming.is_none() { after.max(span / 2.0) } else { after };
    let past = size_over(telling);
    let foretold = |at: usize| coming.as_ref()?[at].map(|work| need(estimate, sizing, policy, at, work));
    let sizes = at_least(&|at| past[at].max(foretold(at).unwrap_or(0)));

    let next = if has_paid && is_ripe(telling, &sizes) && is_worthwhile(holds, bill(&sizes)) {
        Ok(wanted(job, estimate, Purpose::Shrink, &sizes, &load, by_load(units, &load, &settled)))
    } else if has_stopped(job, estimate) && !is_worthwhile(holds, fits) {
        Err(Why::InputStopped)
    } else if is_worthwhile(holds, fits) {
        Err(Why::CouldShrink { fits, holds, by_task_manager, has_price: price > 0.0 })
    } else if let Some(all) = task_managers.filter(|all| is_worthwhile(holds, all.if_packed(&present))) {
        Err(Why::StaysSpread { packing: all.packing, fits: all.if_packed(&present), holds })
    } else if is_worthwhile(job.sizes.iter().sum(), sizes.iter().sum()) {
        Err(Why::SavingTooSmall { by_task_manager })
    } else {
        Err(Why::KeepingUp)
    };
    Shrinkage { sizes, lately_needed, next }
}

/// The fewest subtasks that a vertex may be given in one step, whatever its load says.
fn floor(job: &Measurement, vertex: usize, known: &Estimated, flow: Option<f64>) -> u32 {
    let (size, flow) = (job.sizes[vertex], flow.unwrap_or(0.0));
    if job[vertex].is_saturated {
        return size;
    }
    // Cost does not always scale, so a step at most halves the fewest subtasks that have carried such a load.
    let shown = known.curve.shown_to_carry(flow).map_or(size, |shown| shown.min(size));
    let step = shown.div_ceil(2).min(shown.saturating_sub(3)).min(known.steady.unwrap_or(size));
    let learned = known.curve.floor().map_or(0, |floor| {
        let share = if floor.rate > 0.0 { ((1.0 + SLIGHT) * flow / floor.rate).min(1.0) } else { 1.0 };
        whole((f64::from(floor.size) * share).ceil())
    });
    step.max(learned)
}
