//! When to shrink: all vertices at once, to the highest need of a long span, for a saving that is worth a restart.

use std::collections::VecDeque;

use crate::engine::{
    Estimate, Estimated, FAR_MORE, LATELY, LONGEST_SPAN, Limits, Load, Measurement, Moment, NEVER_RESTS, Policy,
    Pressure, Purpose, SLIGHT, Seconds, Sizing, WORTHWHILE_GAIN, Wanted, Why, by_load, count, per_vertex, wanted,
    whole,
};

/// The share of the bill that a scale-down must save.
pub const WORTHWHILE_SAVING: f64 = 0.25;

/// Each vertex's highest need within the span.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Falling from front to back, so the front is the highest.
    peaks: Vec<VecDeque<(Moment, u32)>>,
    /// Since when the job has been watched at its present sizes, or else the start of the span.
    pub since: Moment,
    last: Moment,
}

impl Needs {
    fn record(&mut self, needs: Vec<u32>, span: Seconds, now: Moment) {
        // A long gap in the samples could hide a peak, so the span starts again.
        if self.peaks.len() != needs.len() || now - self.last > LONGEST_SPAN {
            *self = Self { peaks: vec![VecDeque::new(); needs.len()], since: now, last: now };
        }
        (self.since, self.last) = (self.since.max(now + -span), now);
        for (peaks, need) in self.peaks.iter_mut().zip(needs) {
            peaks.retain(|&(at, peak)| peak > need && now - at < span);
            peaks.push_back((now, need));
        }
    }

    fn highest_within(&self, vertex: usize, span: Seconds) -> Option<u32> {
        self.peaks.get(vertex)?.iter().find(|&&(at, _)| self.last - at <= span.max(0.0)).map(|&(_, need)| need)
    }
}

pub struct Shrinkage {
    /// What the job would be given if the load stayed as it has been.
    pub sizes: Vec<u32>,
    /// What it could go down to now, for a neighbour that is short of slots.
    pub lately_needed: Vec<u32>,
    pub next: Result<Wanted, Why>,
}

/// `is_stuck` says that the job's bottleneck cannot grow, so that the others need only carry what it lets through.
pub fn shrinkage(
    job: &Measurement,
    estimate: &Estimate,
    sizing: Sizing,
    limits: &Limits,
    policy: &Policy,
    needs: &mut Needs,
    is_stuck: bool,
) -> Shrinkage {
    let (Limits { units, room }, now) = (limits, job.at);
    let carried = |load: &Load| if is_stuck { sizing.within_caps(load, units) } else { load.clone() };
    let (load, recent) = (carried(&estimate.usual.settled), carried(&estimate.recent.settled));
    let has_stopped = job.live_sources().all(|source| estimate[source].has_stopped);
    let is_behind = estimate.pressed_for > FAR_MORE * job.span
        || job.graph.sources().any(|at| estimate[at].lag.is_behind(&job[at]));
    let is_in_doubt = job.all().any(|vertex| estimate[vertex].pressure == Pressure::Unexplained);
    // Whatever is unknown needs the size that it has.
    let present = if !estimate.is_warm || is_in_doubt || (is_behind && !is_stuck) {
        job.sizes.clone()
    } else if has_stopped {
        // Silence may be an outage, so only what was added to catch up goes back.
        job.all().map(|at| estimate[at].steady.unwrap_or(job.sizes[at])).collect()
    } else {
        let (usual, recent) = (load.work(), recent.work());
        let work = |at| spare_work(job, estimate, at, usual[at].map(|usual| usual.max(recent[at].unwrap_or(0.0))));
        let restart = 1.0 + estimate.restart.backlog(1.0) / policy.catch_up_within;
        let need =
            |at, work| sizing.need(at, work, policy.target_utilization).max(sizing.need(at, work * restart, 1.0));
        job.all().map(|at| work(at).map_or(job.sizes[at], |work| need(at, work))).collect()
    };
    needs.record(present, policy.scale_down_after.unwrap_or(LONGEST_SPAN), now);

    let flows = load.flows();
    let floor = |at: usize| floor(job, at, &estimate[at], flows[at]).max(room.state_floors[at]);
    let size_over = |span: Seconds| {
        per_vertex(units, |unit| {
            let need = |at: usize| needs.highest_within(at, span).unwrap_or(unit.size);
            let each = unit.sized.iter().map(|&at| need(at).max(floor(at).clamp(1, job.sizes[at])));
            unit.clamp(each.max().unwrap_or(unit.size)).min(unit.size)
        })
    };
    // The owner pays for whole TaskManagers where they come and go with the job, and otherwise for slots.
    let task_managers = estimate.restarts.task_managers.as_ref();
    let bill = |sizes: &[u32]| task_managers.map_or_else(|| room.groups.slots(sizes), |all| all.at_most(sizes));
    let (sizes, present) = (size_over(Seconds::INFINITY), size_over(0.0));
    // The sample in which the load fell is part old and part new. Waiting for it to leave the span saves a second step.
    let is_about_to_fall = |span: Seconds| {
        f64::from(bill(&size_over(span - 2.0 * job.span))) * WORTHWHILE_GAIN < f64::from(bill(&size_over(span)))
    };
    let is_worthwhile = |from: u32, to: u32| f64::from(to) <= (1.0 - WORTHWHILE_SAVING) * f64::from(from);
    let (holds, fits, by_task_manager) = (bill(&job.sizes), bill(&present), task_managers.is_some());
    let has_lasted = policy.scale_down_after.is_some_and(|after| now - needs.since >= after - 1.0);

    // The needs leave spikes out, and the load may be coming back in this very sample.
    let work = carried(&estimate.usual.present).work();
    let would_fall_behind = |sizes: &[u32]| {
        job.all()
            .any(|at| sizes[at] < job.sizes[at] && work[at].is_some_and(|work| sizing.need(at, work, 1.0) > sizes[at]))
    };
    // Each rescale doubles the wait, so that a job whose load comes and goes soon stops lending its slots.
    let lately = (LATELY * count(estimate.rescales_today).exp2()).min(policy.scale_down_after.unwrap_or(LONGEST_SPAN));
    let mut lately_needed = size_over(lately);
    if now - needs.since < lately - 1.0 || is_about_to_fall(lately) || would_fall_behind(&lately_needed) {
        lately_needed.clone_from(&job.sizes);
    }

    let next = if has_lasted
        && is_worthwhile(holds, bill(&sizes))
        && !is_about_to_fall(policy.scale_down_after.unwrap_or(0.0))
        && !would_fall_behind(&sizes)
    {
        Ok(wanted(job, estimate, Purpose::Shrink, &sizes, &load, by_load(units, &load, &estimate.usual.settled)))
    } else if has_stopped && !is_worthwhile(holds, fits) {
        Err(Why::InputStopped)
    } else if is_worthwhile(holds, fits) {
        Err(Why::CouldShrink { fits, holds, by_task_manager })
    } else if let Some(all) = task_managers.filter(|all| is_worthwhile(holds, all.if_packed(&present))) {
        Err(Why::StaysSpread { packing: all.packing, fits: all.if_packed(&present), holds })
    } else if is_worthwhile(job.sizes.iter().sum(), sizes.iter().sum()) {
        Err(Why::SavingTooSmall { by_task_manager })
    } else {
        Err(Why::KeepingUp)
    };
    Shrinkage { sizes, lately_needed, next }
}

/// How many subtasks a vertex would keep busy, unless it must keep all that it has. `work` is what its load comes to.
fn spare_work(job: &Measurement, estimate: &Estimate, vertex: usize, work: Option<f64>) -> Option<f64> {
    let Some(rates) = job[vertex].rates else { return Some(0.0) };
    let busiest = job[vertex].busiest.filter(|&busy| busy < NEVER_RESTS && !estimate[vertex].pressure.is_limit())?;
    // A vertex that gets no records has no cost, but may still have timers to fire.
    work.or((rates.records_in < 1.0).then(|| busiest * f64::from(job.sizes[vertex])))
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
