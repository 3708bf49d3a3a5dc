//! What Weir learns of a job while it runs: each vertex's cost for a record, and how records multiply on their way.

use std::sync::Arc;

use crate::engine::{
    Arrivals, CLEARLY_MORE, Effort, Efforts, Evidence, LATELY, LONG_MEMORY, LONGEST_WARM_UP, Measurement, Memory,
    Pressure, Queue, Ratio, RestartCost, SAMPLE_EVERY, Sample, Seconds, SourceEstimator, SourceLag, TIMES_ITS_ERROR,
    Transfer, Work, cost_leap, evidence_of, flows, run_age, waits_on_fetcher, without_overhead,
};

#[derive(Clone, Debug, Default)]
pub struct Learned {
    pub long: Evidence,
    pub short: Evidence,
    /// Since the job came under pressure.
    pub episode: Evidence,
    /// While its costs rest on a remembered one: what this run has shown by itself.
    own: Option<Evidence>,
    /// The most records a second that its fullest subtask has read.
    pub fastest: f64,
    /// How long it has been a limit of the job that is busy and gets through no record.
    pub hung_for: Seconds,
    pub efforts: Efforts,
    parallelism: u32,
    /// What its costs are net of.
    overhead: f64,
    /// The records that should have reached it while it has been saturated, and were not handled. Unlike a source's backlog, this
    /// counts those that wait in network buffers.
    pub deficit: f64,
    /// Only a source has one.
    pub source: Option<Box<SourceEstimator>>,
    pub calm: Option<Calm>,
}

/// A vertex as it was while the job last had no bottleneck.
#[derive(Clone, Copy, Debug)]
pub struct Calm {
    /// Records a second, over the minutes before.
    pub flow: f64,
    pub cost: f64,
    pub size: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub vertices: Vec<Learned>,
    /// How long the job has had a bottleneck without a break, in this run.
    pub pressed_for: Seconds,
    /// Whether this run's records have come to cost what they usually do.
    pub is_warm: bool,
    /// The working time that cold state has cost the last run that was seen to have it.
    pub lost_while_cold: Seconds,
    cold_run: u64,
    run: u64,
}

impl Model {
    /// Starts from the run's cumulative counters, which tell the past at a glance, or else from remembered costs.
    pub fn seeded(sample: &Sample, memory: &Memory, warm_up: Seconds) -> Self {
        let age = run_age(sample).max(1.0);
        let work: Vec<Work> = (sample.vertices.iter().enumerate())
            .map(|(index, vertex)| {
                let totals = vertex.totals.filter(|_| !vertex.finished).unwrap_or_default();
                let read = vertex.source.as_ref().and_then(|source| source.records).unwrap_or(totals.records_out);
                let records_in = if sample.graph.is_source(index) { read } else { totals.records_in };
                Work {
                    records_in,
                    records_out: totals.records_out,
                    busy: totals.busy.filter(|_| age > TIMES_ITS_ERROR * warm_up),
                }
            })
            .collect();
        let vertices = (sample.vertices.iter().enumerate())
            .map(|(index, vertex)| {
                let whole = evidence_of(&sample.graph, &work, index, vertex.parallelism);
                let mut long = whole.scaled((LONG_MEMORY / age).min(1.0));
                let mut short = whole.scaled((LATELY / age).min(1.0));
                let remembered = memory.vertices.get(&sample.graph.vertex(index).id).and_then(|known| known.cost);
                let remembered = remembered.filter(|cost| *cost > 0.0 && long.cost.value().is_none());
                if let Some(cost) = remembered {
                    long.cost = Ratio::assumed(cost, vertex.parallelism);
                    short.cost = long.cost;
                }
                let estimator = || Box::new(SourceEstimator::after(work[index].records_in / age, vertex.parallelism));
                let source = sample.graph.is_source(index).then(estimator);
                Learned {
                    long,
                    short,
                    own: remembered.map(|_| Evidence::default()),
                    parallelism: vertex.parallelism,
                    source,
                    ..Learned::default()
                }
            })
            .collect();
        Self { vertices, run: sample.run, ..Self::default() }
    }

    /// Costs count only once restored state and the JIT are warm. Pressure that has lasted for `confirmation_time` is
    /// believed over all that came before it.
    pub fn learn(&mut self, job: &Measurement, restart: RestartCost, confirmation_time: Seconds) {
        let is_new_run = std::mem::replace(&mut self.run, job.run) != job.run;
        if is_new_run || !self.is_warm {
            self.follow_warm_up(job, restart);
        }
        let is_warm = self.is_warm;
        for (index, learned) in self.vertices.iter_mut().enumerate() {
            if job.graph.is_source(index) && job[index].rates.is_some() {
                if learned.source.is_none() {
                    // It turns out to begin records, so what it was seen to read says nothing of its cost or its output.
                    (learned.long, learned.short, learned.episode) = Default::default();
                }
                learned.source.get_or_insert_default().record(job, index);
            } else {
                learned.source = None;
            }
        }
        let lags = self.lags();
        let pressure = Pressure::of(job, &lags);
        let is_pressed = pressure.iter().any(|own| own.is_limit());
        if is_new_run || !is_pressed {
            self.pressed_for = 0.0;
        }
        let work = |vertex: usize| {
            let rates = job.rates(vertex);
            let busy = rates.busy.filter(|_| is_warm).map(|busy| without_overhead(busy, job[vertex].overhead));
            let busy = busy.map(|busy| busy * job.span * f64::from(job.sizes[vertex]));
            Work { records_in: rates.records_in * job.span, records_out: rates.records_out * job.span, busy }
        };
        let work: Vec<Work> = job.all().map(work).collect();
        // What little flows while a vertex is stuck says nothing of any other either.
        let is_stuck = self.vertices.iter().any(|own| own.hung_for >= confirmation_time);
        let begins = self.pressed_for <= 0.0 || is_stuck;
        if is_pressed {
            self.pressed_for += job.span;
        }
        let arrivals: Vec<f64> = lags.iter().map(|lag| lag.now.arrivals()).collect();
        let due = flows(&job.graph, &self.transfers(|of| &of.long), &arrivals);
        for (index, learned) in self.vertices.iter_mut().enumerate() {
            let unhandled = due[index].map_or(0.0, |due| due * job.span - work[index].records_in);
            let carried_over = if begins || !job[index].is_saturated { 0.0 } else { learned.deficit };
            learned.deficit = (carried_over + unhandled).max(0.0);
            let parallelism = job.sizes[index];
            if std::mem::replace(&mut learned.parallelism, parallelism) != parallelism {
                // The cost may differ at the new size, so the old one stays only as a first guess.
                learned.long.cost = learned.short.cost;
                learned.short.cost = learned.short.cost.scaled(SAMPLE_EVERY / LATELY);
            }
            if std::mem::replace(&mut learned.overhead, job[index].overhead).total_cmp(&job[index].overhead).is_ne() {
                (learned.long.cost, learned.short.cost, learned.calm) = Default::default();
            }
            if is_new_run {
                learned.efforts = Efforts::default();
            }
            if is_warm && let Some(busiest) = job[index].busiest {
                let busy = if waits_on_fetcher(job, index, pressure[index]) { 1.0 } else { busiest };
                let (records_per_second, is_limit) = (job.rates(index).records_in, pressure[index].is_limit());
                learned.efforts.record(Effort { records_per_second, busy, is_limit });
            }
            let mut new = evidence_of(&job.graph, &work, index, parallelism);
            let is_hung = pressure[index].is_limit() && job.is_busy_in_vain(index);
            if is_stuck {
                // No window fires for that long. So this time is no record's cost, up to the sample in which it ends.
                let cost = learned.calm.map_or(Ratio::default(), |calm| Ratio::assumed(calm.cost, parallelism));
                (learned.long.cost, learned.short.cost) = (cost, cost);
                (new.cost, learned.efforts) = Default::default();
            }
            learned.hung_for = if is_hung { job.span + if is_new_run { 0.0 } else { learned.hung_for } } else { 0.0 };
            if begins && is_pressed {
                // Buffers fill as pressure begins, so less is read than is written.
                new.intake = Ratio::default();
            }
            let fade = |memory: Seconds| (-job.span / memory).exp();
            learned.long = learned.long.scaled(fade(LONG_MEMORY)).plus(new);
            learned.short = learned.short.scaled(fade(LATELY)).plus(new);
            learned.own = learned.own.map(|own| own.plus(new));
            if let Some(own) = learned.own.take_if(|own| own.is_firm(parallelism) && own.cost.value().is_some()) {
                (learned.long.cost, learned.short.cost) = (own.cost, own.cost);
            }
            learned.fastest = learned.fastest.max(job.rates(index).records_in * job.fullest(index));
            learned.episode =
                if begins { Evidence::default() } else { learned.episode.scaled(fade(LONG_MEMORY)).plus(new) };
            let is_carried = |flow: &f64| !is_pressed && *flow <= job.rates(index).records_in * CLEARLY_MORE;
            if let Some((flow, cost)) = due[index].filter(is_carried).zip(learned.long.cost.value()) {
                let before = learned.calm.map_or(flow, |calm| calm.flow);
                learned.calm = Some(Calm { flow: flow + (before - flow) * fade(LONG_MEMORY), cost, size: parallelism });
            }
            if self.pressed_for >= confirmation_time + job.span && learned.episode.cost.value().is_some() {
                learned.long = learned.episode;
            }
        }
    }

    /// State that is restored to disk can keep a vertex saturated for minutes, at a cost that it will not keep.
    fn follow_warm_up(&mut self, job: &Measurement, restart: RestartCost) {
        let slowdown = job.all().filter_map(|at| cost_leap(job, at, &self.vertices[at].long, 0.0)).reduce(f64::max);
        let slowdown = slowdown.filter(|_| restart.is_state_on_disk && job.run_age < LONGEST_WARM_UP);
        if let Some(slowdown) = slowdown {
            let is_same_run = std::mem::replace(&mut self.cold_run, job.run) == job.run;
            let (before, time) = if is_same_run { (self.lost_while_cold, job.span) } else { (0.0, job.run_age) };
            self.lost_while_cold = before + time * (1.0 - slowdown.recip());
        }
        self.is_warm = restart.is_warm(job) && slowdown.is_none();
    }

    /// One for each vertex.
    pub fn lags(&self) -> Vec<SourceLag> {
        self.vertices
            .iter()
            .map(|learned| learned.source.as_ref().map(|source| source.lag).unwrap_or_default())
            .collect()
    }

    /// The records that wait at all sources together, if each can tell.
    pub fn backlog(&self, job: &Measurement) -> Option<f64> {
        let lags = self.lags();
        job.live_sources().map(|source| lags[source].now.growth().map(|_| lags[source].now.waiting())).sum()
    }

    pub fn arrivals(&self, source: usize) -> Option<&Arrivals> {
        self.vertices[source].source.as_ref().map(|source| &source.arrivals)
    }

    pub fn queue(&self, source: usize) -> Option<&Queue> {
        self.vertices[source].source.as_ref().map(|source| &source.queue)
    }

    pub fn transfers(&self, horizon: fn(&Learned) -> &Evidence) -> Arc<[Transfer]> {
        let transfer = |learned: &Learned| {
            let (own, long) = (horizon(learned), &learned.long);
            let intake = own.intake.value().or(long.intake.value());
            Transfer { intake, selectivity: own.selectivity.value().or(long.selectivity.value()) }
        };
        self.vertices.iter().map(transfer).collect()
    }

    /// The cost of each vertex whose evidence has drowned the counters' error.
    pub fn firm_costs(&self) -> impl Iterator<Item = Option<f64>> {
        let cost = |Learned { long, own, parallelism, .. }: &Learned| {
            if own.is_none() && long.is_firm(*parallelism) { long.cost.value() } else { None }
        };
        self.vertices.iter().map(cost)
    }
}
