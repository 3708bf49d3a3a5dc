//! What follows from a measurement and from all that was learned before it: the load, the lag and each capacity.

use std::ops::Index;
use std::sync::Arc;

use crate::engine::{
    Arrivals, Calm, CapacityCurve, DAY, Deadline, Demands, Evidence, FIRM, Facts, Falloff, Lag, Learned, Load,
    Measurement, Memory, Model, NoDeadline, Policy, Pressure, Reason, RestartCost, Restarts, SLIGHT, Seconds,
    SizeAtRate, SourceLag, TWO_SAMPLES, TrueRate, as_proven, cost, cost_in_flight, cost_leap, demands, saturated_share,
    shown_capacity, shown_cost, standing, waits_on_fetcher,
};

#[derive(Debug)]
pub struct Loads {
    /// As it is now. Doubt about a cost argues against growth.
    pub present: Load,
    /// The same, and what a steady rise is about to add, or a vague estimate may have missed.
    pub coming: Load,
    /// Without its spikes. Doubt about a cost argues against shrinking.
    pub settled: Load,
}

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is a finding of its own")]
pub struct Estimated {
    pub pressure: Pressure,
    pub waits_on_fetcher: bool,
    /// In records a second. Only a vertex that limits the job shows it.
    pub capacity: Option<f64>,
    /// How long it has been a limit that is busy and gets through no record, and whether that is too long for a window.
    pub hung_for: Seconds,
    pub is_stuck: bool,
    pub true_rate: Option<TrueRate>,
    /// Its recent cost rests on enough busy time to drown the counters' error.
    pub has_firm_cost: bool,
    pub calm: Option<Calm>,
    pub curve: CapacityCurve,
    pub falloff: Option<Falloff>,
    pub has_levelled_off_before: bool,
    /// The size that its load called for, where it was given more in order to catch up.
    pub steady: Option<u32>,
    /// The size that a redeploy took away.
    pub restore: Option<u32>,
    pub lag: SourceLag,
    /// For a source: whether nothing arrives, and for how long each sample has been higher than the one before.
    pub has_stopped: bool,
    pub rising_for: Seconds,
}

/// Index it by a vertex.
#[derive(Debug)]
pub struct Estimate {
    /// At the costs of the last minutes, and at those of the last minute.
    pub usual: Loads,
    pub recent: Loads,
    pub lag: Lag,
    /// How long the job has had a bottleneck without a break, in this run.
    pub pressed_for: Seconds,
    /// The load has risen sharply, and its new level is not known yet.
    pub is_mid_leap: bool,
    /// Records cost a bottleneck clearly more than they did, and that has yet to last.
    pub is_cost_in_doubt: bool,
    /// The records a second that arrive at all sources, if each counts them, and none is on a climb or goes up and down.
    pub level: Option<f64>,
    /// What arrived as this run began.
    pub first_level: Option<f64>,
    pub since_rescale: Option<Seconds>,
    /// The same, if it was a scale-up.
    pub since_growth: Option<Seconds>,
    /// In the last 24 hours.
    pub rescales_today: usize,
    /// How long the last rescale took to take effect, with the wait for slots.
    pub rescale_took: Seconds,
    pub restarts: Restarts,
    /// At the present sizes.
    pub restart: RestartCost,
    pub is_warm: bool,
    /// `None` without a `maxLag`.
    pub deadline: Option<Result<Deadline, NoDeadline>>,
    vertices: Vec<Estimated>,
}

impl Index<usize> for Estimate {
    type Output = Estimated;

    fn index(&self, vertex: usize) -> &Estimated {
        &self.vertices[vertex]
    }
}

impl Estimate {
    /// Where the job is scaled by its `maxLag`.
    pub fn deadline(&self) -> Option<&Deadline> {
        self.deadline.as_ref()?.as_ref().ok()
    }

    pub fn of(
        job: &Measurement,
        model: &Model,
        facts: &Facts,
        restarts: Restarts,
        policy: &Policy,
        memory: &Memory,
    ) -> Self {
        let now = job.at;
        let lags = model.lags();
        let (pressure, restart) = (Pressure::of(job, &lags), restarts.to(&job.sizes));
        let doubt = |source: usize| lags[source].now.doubt();
        let is_warm = model.is_warm && restart.is_warm(job);
        let limits: Vec<usize> = job.all().filter(|&vertex| pressure[vertex].is_limit()).collect();
        let pressed = job.graph.sources_of(limits.iter().copied());
        let leap_share = saturated_share(job, &limits, model.pressed_for);

        let Demands { present, coming, settled } = demands(job, model, &lags, &pressed, leap_share, policy);
        let known = |vertex: usize| memory.vertices.get(&job.graph.vertex(vertex).id);
        let curve = |vertex: usize| {
            let is_settled = pressure[vertex].is_limit() && model.pressed_for >= policy.confirmation_time();
            let settled =
                is_settled.then_some(SizeAtRate { size: job.sizes[vertex], rate: job.rates(vertex).records_in });
            known(vertex).map(|known| standing(known, settled, now)).unwrap_or_default()
        };
        let curves: Vec<CapacityCurve> = job.all().map(curve).collect();
        let true_rates: Vec<_> = model.vertices.iter().map(|learned| learned.efforts.true_rate()).collect();
        let noise = |vertex: usize| true_rates[vertex].map_or(0.0, |own| own.noise);
        let horizons: [fn(&Learned) -> &Evidence; 2] = [|of| &of.long, |of| &of.short];
        let [usual, recent] = horizons.map(|horizon| {
            let evidence = |vertex: usize| horizon(&model.vertices[vertex]);
            let at_most = |at: usize| {
                let cost =
                    as_proven(job, at, &curves[at], job[at].rates.and(evidence(at).cost_at_most(job.sizes[at]))?);
                Some(cost.max(cost_in_flight(job, at, &curves[at], model.vertices[at].fastest).unwrap_or(0.0)))
            };
            let costs = job.all().map(|at| {
                let cost = cost(job, at, pressure[at], evidence(at), noise(at), is_warm)?;
                let proven = as_proven(job, at, &curves[at], cost);
                // What a limit takes now outranks what it once did.
                let cost = if pressure[at].is_limit() { proven.min(cost.max(shown_cost(job, at))) } else { proven };
                // Under pressure it reads its inputs in turn, and not as they arrive, so its cheap records weigh too much.
                let is_mixed = pressure[at].is_limit() && job.graph.inputs(at).nth(1).is_some();
                Some(model.vertices[at].calm.filter(|_| is_mixed).map_or(cost, |calm| cost.max(calm.cost)))
            });
            let costs = costs.collect();
            let graph = Arc::clone(&job.graph);
            let present = Load { graph, transfers: model.transfers(horizon), demand: present.clone(), costs };
            let settled = Load { demand: settled.clone(), costs: job.all().map(at_most).collect(), ..present.clone() };
            Loads { coming: Load { demand: coming.clone(), ..present.clone() }, settled, present }
        });

        let estimated = |(vertex, curve): (usize, CapacityCurve)| {
            let (pressure, size) = (pressure[vertex], job.sizes[vertex]);
            let (learned, known) = (&model.vertices[vertex], known(vertex));
            Estimated {
                pressure,
                waits_on_fetcher: waits_on_fetcher(job, vertex, pressure),
                capacity: shown_capacity(job, vertex, pressure, &learned.episode),
                hung_for: learned.hung_for,
                is_stuck: learned.hung_for >= policy.confirmation_time(),
                true_rate: true_rates[vertex],
                has_firm_cost: learned.short.is_firm(size),
                calm: learned.calm,
                falloff: Falloff::of(&curve, job[vertex].division),
                curve,
                has_levelled_off_before: known.is_some_and(|known| known.curve.knee().is_some()),
                steady: known.and_then(|known| known.steady),
                restore: known.and_then(|known| known.restore).filter(|lost| now < lost.until).map(|lost| lost.size),
                lag: lags[vertex],
                has_stopped: model.arrivals(vertex).is_none_or(Arrivals::has_stopped),
                rising_for: model.arrivals(vertex).map_or(0.0, Arrivals::rising_for),
            }
        };
        // Each further sample that is waited for adds to the backlog, so the wait gets less exacting.
        let tolerated = FIRM * (model.pressed_for / TWO_SAMPLES).max(1.0);
        let is_in_doubt = |&source: &usize| {
            doubt(source) > tolerated
                || (leap_share.is_none() && model.arrivals(source).and_then(Arrivals::level_before_leap).is_some())
        };
        let (lag, pressed_for) = (Lag::of(job, model, &lags, &limits, &usual.present), model.pressed_for);
        let is_mid_leap = pressed.iter().any(is_in_doubt);
        let is_cost_in_doubt = pressed_for < policy.confirmation_time() + job.span
            && limits.iter().any(|&at| cost_leap(job, at, &model.vertices[at].long, noise(at)).is_some());
        let level = |source: usize| {
            let is_counted =
                lags[source].now.growth().is_some() && doubt(source) <= 0.0 && !model.queue(source)?.has_fallen();
            (is_counted && !is_mid_leap && model.arrivals(source)?.lead() <= SLIGHT * present[source])
                .then_some(present[source])
        };
        let last = memory.last_rescale.as_ref();
        let vertices = curves.into_iter().enumerate().map(estimated).collect();
        Self {
            usual,
            recent,
            lag,
            pressed_for,
            is_mid_leap,
            is_cost_in_doubt,
            level: job.live_sources().map(level).sum(),
            first_level: job.live_sources().map(|source| model.arrivals(source)?.soon_after(job.run_started)).sum(),
            since_rescale: last.map(|last| now - last.at),
            since_growth: last.filter(|last| last.reason == Reason::ScalingUp).map(|last| now - last.at),
            rescales_today: memory.rescales.iter().filter(|&&at| now - at < DAY).count(),
            rescale_took: last.and_then(|last| last.waited).unwrap_or(0.0),
            deadline: policy
                .max_lag
                .map(|max_lag| Deadline::of(job, model, &lags, restart, Deadline::waits(facts, &restarts), max_lag)),
            restarts,
            restart,
            is_warm,
            vertices,
        }
    }
}
