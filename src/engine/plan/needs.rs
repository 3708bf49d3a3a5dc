//! The subtasks that each vertex has needed, over the last day.

use std::collections::VecDeque;

use crate::engine::{
    DAY, Estimate, FAR_MORE, LONGEST_SPAN, Limits, Load, Measurement, Moment, NEVER_RESTS, Policy, Pressure,
    SIZED_TO_BE_BUSY, Seconds, Sizing, UsualSize, per_vertex,
};

#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Falling from front to back, so the front is the highest.
    peaks: Vec<VecDeque<(Moment, u32)>>,
    /// Since when the job has been watched at its present sizes.
    pub since: Moment,
    last: Moment,
    pub usual: UsualSize,
    /// The job's bottleneck cannot grow, so that the others need only carry what it lets through.
    is_stuck: bool,
}

impl Needs {
    pub fn follow(
        &mut self,
        job: &Measurement,
        estimate: &Estimate,
        sizing: Sizing,
        limits: &Limits,
        policy: &Policy,
        is_stuck: bool,
    ) {
        self.is_stuck = is_stuck;
        let is_behind = match estimate.deadline() {
            Some(deadline) => deadline.is_threatened(),
            None => {
                estimate.pressed_for > FAR_MORE * job.span
                    || job.graph.sources().any(|at| estimate[at].lag.is_behind(&job[at]))
            }
        };
        let is_in_doubt = job.all().any(|vertex| estimate[vertex].pressure == Pressure::Unexplained);
        // Whatever is unknown needs the size that it has.
        let present: Vec<u32> = if !estimate.is_warm || is_in_doubt || (is_behind && !is_stuck) {
            job.sizes.clone()
        } else if has_stopped(job, estimate) {
            // Silence may be an outage, so only what was added to catch up goes back.
            job.all().map(|at| estimate[at].steady.unwrap_or(job.sizes[at])).collect()
        } else {
            let [usual, recent] = [&estimate.usual, &estimate.recent]
                .map(|loads| self.carried(&lasting(estimate, &loads.settled), sizing, limits).work());
            let work = |at| spare_work(job, estimate, at, usual[at].map(|usual| usual.max(recent[at].unwrap_or(0.0))));
            job.all()
                .map(|at| work(at).map_or(job.sizes[at], |work| need(estimate, sizing, policy, at, work)))
                .collect()
        };
        self.usual.record(present.iter().sum(), 2.0 * job.span, job.at);
        self.record(present, policy.scale_down_after.map_or(LONGEST_SPAN, |after| after.max(DAY)), job.at);
    }

    pub fn carried(&self, load: &Load, sizing: Sizing, limits: &Limits) -> Load {
        if self.is_stuck { sizing.within_caps(load, &limits.units) } else { load.clone() }
    }

    fn record(&mut self, needs: Vec<u32>, span: Seconds, now: Moment) {
        // A long gap in the samples could hide a peak, so the watch starts again.
        if self.peaks.len() != needs.len() || now - self.last > LONGEST_SPAN {
            (self.peaks, self.since) = (vec![VecDeque::new(); needs.len()], now);
        }
        (self.since, self.last) = (self.since.max(now + -span), now);
        for (peaks, need) in self.peaks.iter_mut().zip(needs) {
            peaks.retain(|&(at, peak)| peak > need && now - at < span);
            peaks.push_back((now, need));
        }
    }

    /// The latest need always counts.
    pub fn highest_within(&self, vertex: usize, span: Seconds) -> Option<u32> {
        let peaks = self.peaks.get(vertex)?;
        peaks.iter().find(|&&(at, _)| self.last - at < span).or(peaks.back()).map(|&(_, need)| need)
    }
}

pub fn has_stopped(job: &Measurement, estimate: &Estimate) -> bool {
    job.live_sources().all(|source| match estimate.deadline() {
        // The pauses of a load that comes in bursts are part of its mean.
        Some(deadline) => deadline.sources[source].is_silent,
        None => estimate[source].has_stopped,
    })
}

/// The load that the job must carry for good.
pub fn lasting(estimate: &Estimate, settled: &Load) -> Load {
    match estimate.deadline() {
        Some(deadline) => {
            Load { demand: deadline.sources.iter().map(|source| source.level).collect(), ..settled.clone() }
        }
        None => settled.clone(),
    }
}

/// The subtasks that a scale-down leaves a vertex for this work.
pub fn need(estimate: &Estimate, sizing: Sizing, policy: &Policy, vertex: usize, work: f64) -> u32 {
    let utilization = if estimate.deadline().is_some() { SIZED_TO_BE_BUSY } else { policy.target_utilization };
    let restart = 1.0 + estimate.restart.backlog(1.0) / policy.catch_up_within;
    sizing.need(vertex, work, utilization).max(sizing.need(vertex, work * restart, 1.0))
}

/// How many subtasks a vertex would keep busy, unless it must keep all that it has. `work` is what its load comes to.
fn spare_work(job: &Measurement, estimate: &Estimate, vertex: usize, work: Option<f64>) -> Option<f64> {
    let Some(rates) = job[vertex].rates else { return Some(0.0) };
    // With a `maxLag`, it is meant to be saturated at times.
    if estimate.deadline().is_some() && work.is_some() {
        return work;
    }
    let busiest = job[vertex].busiest.filter(|&busy| busy < NEVER_RESTS && !estimate[vertex].pressure.is_limit())?;
    // A vertex that gets no records has no cost, but may still have timers to fire.
    work.or((rates.records_in < 1.0).then(|| busiest * f64::from(job.sizes[vertex])))
}

/// The sizes that would carry the present load for good, however the job got to them.
pub fn lasting_sizes(
    job: &Measurement,
    estimate: &Estimate,
    sizing: Sizing,
    limits: &Limits,
    policy: &Policy,
) -> Vec<u32> {
    let work = lasting(estimate, &estimate.usual.present).work();
    let needed = |&at: &usize| work[at].map_or(job.sizes[at], |work| need(estimate, sizing, policy, at, work));
    per_vertex(&limits.units, |unit| unit.clamp(unit.sized.iter().map(needed).max().unwrap_or(unit.size)))
}
