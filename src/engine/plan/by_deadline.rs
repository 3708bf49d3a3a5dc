//! When to grow a job that has a `maxLag`: as late as the bound allows, and then once.

use crate::engine::{
    ABOUT_THE_SAME, CLEARLY_MORE, Deadline, Estimate, Ground, Grown, Growth, LONG_MEMORY, Limits, Load, Measurement,
    Motive, Policy, Purpose, SIZED_TO_BE_BUSY, SLIGHT, Seconds, Sizing, Standing, Strategy, Why, by_load, wanted,
    with_catching_up,
};

/// Two scale-ups within this time are for one climb of the load.
const RAMP: Seconds = 3600.0;

/// For a job that has a bottleneck. `ahead` raises a load to what a forecast sees coming.
pub fn growth_by_deadline(
    job: &Measurement,
    estimate: &Estimate,
    sizing: Sizing,
    limits: &Limits,
    policy: &Policy,
    deadline: &Deadline,
    ahead: &dyn Fn(&Load) -> Option<Load>,
) -> Option<Growth> {
    let stay = |why| Some(Growth { sizes: job.sizes.clone(), next: Err(why), is_stuck: false, limit: None });
    if !deadline.is_threatened() {
        return stay(Why::WithinMaxLag);
    }
    // A load that has just paused is likely to pause again, unless it has gone on to outrun a scale-up.
    let is_burst = |source: usize| {
        let Standing { since_pause, wait_grows, .. } = deadline.sources[source];
        let has_gone_on =
            |pause: Seconds| estimate.since_growth.is_some_and(|since| since < pause) && wait_grows > SLIGHT;
        since_pause.is_some_and(|pause| pause < LONG_MEMORY && !has_gone_on(pause))
    };
    let mut present = estimate.usual.coming.clone();
    for source in job.live_sources() {
        let standing = deadline.sources[source];
        present.demand[source] = if is_burst(source) {
            standing.level
        } else {
            present.demand[source].min(standing.most).max(standing.mean)
        };
    }
    let mut rush = with_catching_up(job, estimate, &present, policy, 0.0).load;
    for source in job.live_sources() {
        if let Some(pace) = deadline.sources[source].pace {
            rush.demand[source] = pace * ABOUT_THE_SAME;
        }
    }
    // A job that has to grow again so soon is on a ramp, and without a forecast there is no telling where that ends.
    // A second step within `maxLag` is still for the same rise.
    let (load, utilization) = match ahead(&present) {
        Some(load) => (load, SIZED_TO_BE_BUSY),
        None if estimate.since_growth.is_some_and(|since| (deadline.max_lag..RAMP).contains(&since))
            && !job.live_sources().any(is_burst) =>
        {
            (present.clone(), SIZED_TO_BE_BUSY / CLEARLY_MORE)
        }
        None => (present.clone(), SIZED_TO_BE_BUSY),
    };
    let may_grow = |vertex: usize| policy.strategy == Strategy::LookAhead || estimate[vertex].pressure.is_limit();
    let may_grow: Vec<bool> = job.all().map(may_grow).collect();
    let grown = Grown::of(sizing, &load, &rush, limits, utilization, &may_grow);

    let gains = |at: usize| sizing.fullest(at, job.sizes[at]) >= sizing.fullest(at, grown.sizes[at]) * (1.0 + SLIGHT);
    let limits_of_job = || job.all().filter(|&at| estimate[at].pressure.is_limit());
    if !limits_of_job().any(gains) {
        let will_do = grown.shortfall.is_none() && limits_of_job().all(|at| grown.steady_work[at].is_some());
        // With no size to go to, the usual rules say what holds the job back.
        return if will_do && !deadline.is_passed_within(0.0) { stay(Why::WithinMaxLag) } else { None };
    }
    let next = match limits.room.out_of_cpu {
        _ if !deadline.is_pressing() => Err(Why::WithinMaxLag),
        _ if estimate.is_cost_in_doubt => Err(Why::ConfirmingOverload),
        Some(least_load) => Err(Why::OutOfCpu { least_load }),
        None => {
            let (by_load, foretold, arrive) =
                (by_load(&limits.units, &grown.load, &load), load.flows(), present.flows());
            let ground = |at: usize| match foretold[at].filter(|_| foretold[at] > arrive[at]) {
                Some(peak) => Ground::Climb { arrive: arrive[at].unwrap_or(0.0), peak },
                None => by_load(at),
            };
            // The verdict is on what arrives now, whatever the sizes are for.
            let mut wanted = wanted(
                job,
                estimate,
                Purpose::Grow,
                &grown.sizes,
                &sizing.within_caps(&present, &limits.units),
                ground,
            );
            wanted.proposal.motive = Motive::Urgent;
            Ok(wanted)
        }
    };
    Some(Growth { sizes: grown.sizes, next, is_stuck: false, limit: grown.shortfall.map(Why::Shortfall) })
}
