//! Where a job stands against its `maxLag`.

use crate::engine::{
    ABOUT_THE_SAME, FAR_MORE, Facts, LONG_MEMORY, Measurement, Model, RestartCost, Restarts, Seconds, SourceLag,
    TWO_SAMPLES,
};

/// A burst is ridden out within about one `maxLag`, so a mean over this many holds the pauses around it too.
const BOUNDS_AVERAGED: f64 = 3.0;

#[derive(Clone, Debug)]
pub struct Deadline {
    pub max_lag: Seconds,
    /// From the moment at which Weir could decide on a rescale until the job reads again.
    pub rescale_takes: Seconds,
    /// By vertex. Those that are no source have zeros.
    pub sources: Vec<Standing>,
}

/// Rates are in records a second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// How long the oldest unread record has waited, and the longest that any will if the job reads no faster.
    pub age: Seconds,
    pub wait: Seconds,
    /// By how many seconds that wait grows in each second.
    pub wait_grows: f64,
    /// The mean of the arrivals over `maxLag`.
    pub mean: f64,
    /// The steady load that is as demanding as the latest bursts and the pauses between them.
    pub level: f64,
    /// The most that the present arrivals count for. A burst that has only just begun is no level.
    pub most: f64,
    /// How long ago the load last all but stopped.
    pub since_pause: Option<Seconds>,
    /// The pace that gets the backlog read in time, after a rescale. `None` once it is too late for that.
    pub pace: Option<f64>,
    pub is_silent: bool,
}

/// Why Weir goes by utilization, in spite of a `maxLag`.
#[derive(Clone, Copy, Debug)]
pub enum NoDeadline {
    RescaleTakes(Seconds),
    LagUnknown { source: usize },
}

impl Deadline {
    pub fn of(
        job: &Measurement,
        model: &Model,
        lags: &[SourceLag],
        restart: RestartCost,
        waits: Seconds,
        max_lag: Seconds,
    ) -> Result<Self, NoDeadline> {
        let rescale_takes = TWO_SAMPLES + waits + restart.backlog(1.0);
        if rescale_takes >= max_lag {
            return Err(NoDeadline::RescaleTakes(rescale_takes));
        }
        let (mut sources, lately) = (vec![Standing::default(); job.sizes.len()], BOUNDS_AVERAGED * max_lag);
        for source in job.live_sources() {
            let SourceLag { now, seconds, .. } = lags[source];
            let (queue, age) = model.queue(source).zip(seconds).ok_or(NoDeadline::LagUnknown { source })?;
            let (backlog, read) = (now.surely_waiting(), now.read.max(f64::MIN_POSITIVE));
            // The last part of the bound is left for what cannot be foreseen.
            let allowed = max_lag / ABOUT_THE_SAME.sqrt() - (rescale_takes - TWO_SAMPLES);
            let is_behind = age > 0.0;
            // A witness that is slow to see records come makes each seem younger by this much.
            let late = queue.age(backlog).map_or(0.0, |seen| (age - seen).max(0.0));
            sources[source] = Standing {
                age,
                wait: if is_behind { queue.longest_wait(backlog, read) + late } else { 0.0 },
                wait_grows: if is_behind { now.arrivals() / read - 1.0 } else { 0.0 },
                mean: queue.mean(max_lag),
                level: queue.mean(lately).max(queue.least_rate(lately, max_lag - rescale_takes) * ABOUT_THE_SAME),
                most: FAR_MORE * queue.mean(age.max(job.span)),
                since_pause: queue.paused_at.map(|at| job.ended - at),
                pace: (age < max_lag).then(|| queue.pace(backlog, allowed - late, TWO_SAMPLES)),
                is_silent: queue.mean(max_lag.max(LONG_MEMORY)) <= 0.0,
            };
        }
        Ok(Self { max_lag, rescale_takes, sources })
    }

    /// What a rescale waits for before it restarts the job: a checkpoint on Flink 2.x, and pods where it may need some.
    pub fn waits(facts: &Facts, restarts: &Restarts) -> Seconds {
        let pods = restarts.task_managers.as_ref().map_or(0.0, |all| all.pod_times.likely.last);
        pods + facts.latest_checkpoint().map_or(0.0, |latest| latest.took)
    }

    /// Whether the records that come by the time a rescale has taken effect would be too late without one.
    pub fn is_threatened(&self) -> bool {
        self.sources.iter().any(|source| self.threatens(source))
    }

    /// The same, once waiting any longer would leave a rescale too little time. Until then the spike may pass, and a
    /// ramp shows how far it goes.
    pub fn is_pressing(&self) -> bool {
        self.sources.iter().any(|source| self.threatens(source) && source.age * FAR_MORE >= self.slack())
    }

    fn threatens(&self, source: &Standing) -> bool {
        // Only a wait that grows must leave time for a rescale.
        let allowed = if source.wait_grows > 0.0 { self.slack() } else { self.max_lag };
        (source.wait + source.wait_grows.max(0.0) * self.rescale_takes) * ABOUT_THE_SAME >= allowed
    }

    fn slack(&self) -> Seconds {
        self.max_lag - self.rescale_takes
    }

    /// Whether the bound will be passed within this time, if the load and the sizes stay as they are.
    pub fn is_passed_within(&self, time: Seconds) -> bool {
        self.sources.iter().any(|source| source.wait + source.wait_grows.max(0.0) * time > self.max_lag)
    }
}
