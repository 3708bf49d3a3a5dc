//! When to grow: once an overload has cost about as much as a restart would, or utilization has stayed near its ceiling.

use crate::engine::{
    ABOUT_THE_SAME, DAY, Diagnosis, Estimate, FAR_MORE, Limits, Load, Measurement, Motive, Policy, Purpose, Rush,
    SLIGHT, Seconds, Shortfall, Sizing, Strategy, Wanted, Why, by_load, per_vertex, scarcity, wanted, with_catching_up,
};

/// As rescales get scarce, a job may fall behind by ever more before it grows: at most by this share of `catchUpWithin`.
const MOST_RIDDEN_OUT: f64 = 1.0 / 3.0;

pub struct Growth {
    pub sizes: Vec<u32>,
    pub next: Result<Wanted, Why>,
    /// The job is held back for good: no rescale would mend it.
    pub is_stuck: bool,
    /// What keeps the job from the sizes that it needs.
    pub limit: Option<Why>,
}

/// `None` when the job has no bottleneck and no vertex near its ceiling. `near_ceiling_for` is how long each has been.
pub fn growth(
    job: &Measurement,
    estimate: &Estimate,
    diagnosis: &Diagnosis,
    limits: &Limits,
    policy: &Policy,
    near_ceiling_for: &[Option<Seconds>],
) -> Option<Growth> {
    let (sizing, lag, has_culprit) = (Sizing::new(job, diagnosis), &estimate.lag, !diagnosis.culprits.is_empty());
    let wait = policy.confirmation_time().max(2.0 * estimate.restart.backlog(1.0));
    // A rise that has lasted that long is as good as that long at the ceiling.
    let outrun = being_outrun(job, estimate, sizing, wait);
    let is_near_ceiling = !outrun.is_empty() || near_ceiling_for.iter().any(Option::is_some);
    if !has_culprit && !is_near_ceiling {
        return None;
    }
    // Its cost is unknown, and so is whether more subtasks would hang too.
    if let Some(vertex) = job.all().find(|&vertex| estimate[vertex].hung_for > 0.0) {
        return Some(Growth {
            sizes: job.sizes.clone(),
            next: Err(Why::Hung { vertex }),
            is_stuck: false,
            limit: None,
        });
    }
    let is_overloaded = has_culprit && lag.clears_in.is_none_or(|time| time > allowance(estimate, policy));
    let load = if is_overloaded || !is_near_ceiling { &estimate.usual.coming } else { &estimate.recent.coming };
    let may_grow = |vertex: usize| policy.strategy == Strategy::LookAhead || estimate[vertex].pressure.is_limit();
    let may_grow: Vec<bool> = job.all().map(may_grow).collect();
    let grown_after = |wait: Seconds| {
        let Rush { load: rush, is_bounded } = with_catching_up(job, estimate, load, policy, wait);
        (Grown::of(sizing, load, &rush, limits, policy.target_utilization, &may_grow), is_bounded)
    };
    let at_once = grown_after(0.0);
    // The backlog goes on growing until new TaskManagers are there.
    let awaited = estimate.restarts.task_managers.as_ref().filter(|all| all.shortage(&at_once.0.sizes).is_some());
    let (grown, is_bounded) = awaited.map_or(at_once, |all| grown_after(all.pod_times.likely.last));

    // Whether the new sizes add real capacity to a vertex that this work would keep so busy.
    let helps = |at: usize, work: &[Option<f64>], utilization: f64| {
        sizing.fullest(at, job.sizes[at]) >= sizing.fullest(at, grown.sizes[at]) * (1.0 + SLIGHT)
            && sizing.strains(at, work, utilization)
    };
    // The backlog is the bottlenecks' doing, so it is no reason to grow any other vertex alone.
    let is_relieved = |&at: &usize| helps(at, &grown.steady_work, 1.0) || helps(at, &grown.rush_work, ABOUT_THE_SAME);
    let longest_wait = lag.behind.iter().filter(|(at, _)| is_relieved(at)).map(|(_, &behind)| behind).reduce(f64::max);
    let relieves = longest_wait.is_some();
    let is_due =
        is_overloaded && longest_wait.is_some_and(|behind| has_cost_a_restart(estimate, behind, &grown.sizes, policy));
    // A job that keeps up can go without its headroom for as long as rescales are scarce.
    let patience = wait.max(DAY * scarcity(estimate, policy));
    let has_lasted = |at: usize| outrun.contains(&at) || near_ceiling_for[at].is_some_and(|time| time >= patience);
    let cools = job.all().any(|at| has_lasted(at) && helps(at, &grown.steady_work, policy.utilization_ceiling()));
    let next = match (grown.shortfall, lag.clears_in) {
        // Sizes for a cost that is about to be corrected would take a second restart.
        _ if (is_due || cools) && estimate.is_cost_in_doubt => Err(Why::ConfirmingOverload),
        _ if is_due || cools => limits.room.out_of_cpu.map_or(Ok(()), |least_load| Err(Why::OutOfCpu { least_load })),
        _ if is_overloaded && relieves => Err(Why::ConfirmingOverload),
        (Some(shortfall), _) if is_overloaded || !has_culprit => Err(Why::Shortfall(shortfall)),
        (_, Some(clears_in)) if has_culprit && !lag.grows => Err(Why::CatchingUp { clears_in }),
        _ if has_culprit => Err(Why::CannotSize),
        _ => Err(Why::NearSaturation { patience }),
    };
    let next = next.map(|()| {
        let ground = by_load(&limits.units, &grown.load, load);
        let mut wanted = wanted(job, estimate, Purpose::Grow, &grown.sizes, &grown.load, ground);
        wanted.proposal.motive = if is_due { Motive::Urgent } else { Motive::Planned };
        let is_vague = |source: usize| estimate[source].lag.now.backlog.is_some_and(|backlog| backlog.doubt > 0.0);
        Wanted { is_guess: lag.is_unknown, is_high_end: job.graph.sources().any(is_vague), ..wanted }
    });
    Some(Growth {
        // A backlog that is draining in time calls for no other sizes.
        sizes: if is_overloaded || is_near_ceiling { grown.sizes } else { job.sizes.clone() },
        next,
        // A TaskManager can be cured, and the other vertices are needed again once it is.
        is_stuck: is_overloaded && !relieves && lag.clears_in.is_none() && !diagnosis.blames_a_host(),
        limit: grown
            .shortfall
            .map(Why::Shortfall)
            .or((is_bounded && is_overloaded && !relieves).then_some(Why::CatchUpBounded)),
    })
}

/// The time in which a backlog must clear. A rescale is sized to catch up just in time, so for a while after one it is
/// longer, also by the time that a second would take before it began to help.
fn allowance(estimate: &Estimate, policy: &Policy) -> Seconds {
    let extended = policy.catch_up_within * FAR_MORE + estimate.rescale_took + estimate.restart.lost_while_cold;
    if estimate.since_rescale.is_some_and(|since| since < 2.0 * extended) { extended } else { policy.catch_up_within }
}

fn has_cost_a_restart(estimate: &Estimate, behind: Seconds, sizes: &[u32], policy: &Policy) -> bool {
    let restart = estimate.restarts.to(sizes).backlog(estimate.lag.handled);
    if estimate.lag.is_unknown {
        // A witness that misses one sample is no reason to guess.
        return estimate.pressed_for.min(estimate.lag.unknown_for) >= policy.confirmation_time().max(restart);
    }
    let share = (3.0 * scarcity(estimate, policy)).clamp(SLIGHT, MOST_RIDDEN_OUT);
    !estimate.is_mid_leap && behind >= restart.max(share * policy.catch_up_within)
}

/// Whether each vertex runs at the utilization ceiling, by the model and by its own busy time alike.
pub fn near_ceiling(job: &Measurement, estimate: &Estimate, sizing: Sizing, ceiling: f64) -> Vec<bool> {
    let work = estimate.recent.settled.work();
    let is_busy = |vertex: usize| job[vertex].busiest.is_some_and(|busy| busy > ceiling / 2.0);
    job.all().map(|at| estimate[at].has_firm_cost && sizing.strains(at, &work, ceiling) && is_busy(at)).collect()
}

/// The saturated vertices that a load which has risen steadily for this long is about to overrun.
fn being_outrun(job: &Measurement, estimate: &Estimate, sizing: Sizing, wait: Seconds) -> Vec<usize> {
    let work = estimate.usual.coming.work();
    let is_rising = job.graph.sources().any(|source| estimate[source].rising_for >= wait);
    job.all().filter(|&at| is_rising && job[at].is_saturated && sizing.strains(at, &work, 1.0)).collect()
}

pub struct Grown {
    pub sizes: Vec<u32>,
    /// The demand that these sizes serve, which a limit may have lowered.
    pub load: Load,
    /// Subtasks' worth of work: at that demand, and while catching up.
    pub steady_work: Vec<Option<f64>>,
    pub rush_work: Vec<Option<f64>>,
    /// The limit that holds the job back the most.
    pub shortfall: Option<Shortfall>,
}

impl Grown {
    /// `rush` is the load while the job catches up.
    pub fn of(sizing: Sizing, load: &Load, rush: &Load, limits: &Limits, target: f64, may_grow: &[bool]) -> Self {
        let wanted = |vertex: usize, steady: &[Option<f64>], rush: &[Option<f64>]| {
            let steady = steady[vertex].map(|work| sizing.need(vertex, work, target));
            steady.max(rush[vertex].map(|work| sizing.need(vertex, work, 1.0))).unwrap_or(1)
        };
        let mut units = limits.units.clone();
        let sizes = limits.room.fit(&mut units, |units| {
            let (steady, rush) = (sizing.within_caps(load, units).work(), sizing.within_caps(rush, units).work());
            per_vertex(units, |unit| {
                let most = unit.sized.iter().map(|&vertex| wanted(vertex, &steady, &rush)).max().unwrap_or(1);
                sizing.without_waste(unit, if unit.members.iter().any(|&at| may_grow[at]) { most } else { unit.size })
            })
        });

        let (whole_work, whole_rush) = (load.work(), rush.work());
        let shortfalls = (units.iter())
            .flat_map(|unit| unit.sized.iter().map(|&vertex| (vertex, unit.cap)))
            .map(|(vertex, cap)| Shortfall { vertex, wanted: wanted(vertex, &whole_work, &whole_rush), cap })
            .filter(|shortfall| shortfall.wanted > shortfall.cap.size);
        let strain =
            |short: &Shortfall| whole_work[short.vertex].unwrap_or(0.0) * sizing.fullest(short.vertex, short.cap.size);
        let shortfall = shortfalls.max_by(|left, right| strain(left).total_cmp(&strain(right)));
        let load = sizing.within_caps(load, &units);
        Self { sizes, steady_work: load.work(), rush_work: sizing.within_caps(rush, &units).work(), load, shortfall }
    }
}
