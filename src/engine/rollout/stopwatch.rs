//! Times a rescale, to set what it really cost beside what was predicted.

use crate::engine::{
    A_FEW_SAMPLES, Backlog, Counters, FAR_MORE, Facts, LEAST_BUSY, Moment, SAMPLE_EVERY, Sample, Seconds, TimedRescale,
    hundredths, run_age, tenths, warm_up,
};

/// How long a request may still land, and a rescale is timed unless it was predicted to take longer.
pub const FOLLOWED_FOR: Seconds = 3600.0;
/// For want of slots, Flink stops a job at most this long before the next run begins.
const LONGEST_PAUSE: Seconds = 10.0;
/// Flink's clock and Weir's may differ by this much.
pub const SAME_MOMENT: Seconds = 2.0;

/// From the moment that the job stopped, which Flink does not report, until its last task ran again.
pub fn measure_downtime(earliest_stop: Moment, sample: &Sample, facts: &Facts, startup: Seconds) -> Seconds {
    let is_in_place = facts.requirements.is_ok();
    // Flink 2.x lets the job run until a checkpoint completes, however long that takes.
    let stopped = if is_in_place && facts.cluster.rescales_at_checkpoint { sample.run_started } else { earliest_stop };
    let pause = (sample.run_started - stopped).max(0.0);
    tenths(startup + if is_in_place { pause.min(LONGEST_PAUSE) } else { pause }).max(0.1)
}

/// For each sample from the request until the job runs at its new sizes.
pub fn count_restart(timed: &mut TimedRescale, sample: &Sample, facts: &Facts) {
    if sample.run_started < timed.restarted.map_or(timed.sent + -SAME_MOMENT, |counted| counted + SAME_MOMENT) {
        return;
    }
    timed.restarted = Some(sample.run_started.round());
    timed.actual.restarts = Some(timed.actual.restarts.unwrap_or(0).saturating_add(1));
    if sample.sizes().iter().sum::<u32>() != timed.circumstances.subtasks_after {
        timed.stops = timed.stops.max(sample.run_started + facts.cluster.cooldown);
    }
}

/// What it has seen of the run that followed the rescale. Losing it loses only a measurement.
#[derive(Clone, Debug, Default)]
pub struct Stopwatch {
    /// The rescale's moment, and the run.
    of: Option<(Moment, u64)>,
    /// The busiest vertex and its counters, at the first look after the cold time.
    early: Option<(usize, Counters)>,
    is_slowdown_settled: bool,
    /// When the backlog of the last look would be gone, at the pace so far.
    clears_at: Option<Moment>,
}

impl Stopwatch {
    /// The sample is usable, and `startup` is how long the slowest of its subtasks took to start.
    pub fn follow(
        &mut self,
        timed: &mut TimedRescale,
        sample: &Sample,
        facts: &Facts,
        startup: Option<Seconds>,
        backlog: Option<f64>,
    ) {
        let upper = timed.predicted.catch_up.and_then(|bounds| bounds.upper_seconds).unwrap_or(0.0);
        let has_restarted = sample.run_started + SAME_MOMENT >= timed.sent;
        let is_other_run = self.of.is_some_and(|(sent, run)| sent == timed.sent && run != sample.run);
        let is_other_size = sample.sizes().iter().sum::<u32>() != timed.circumstances.subtasks_after;
        timed.is_over |= sample.at - timed.sent > FOLLOWED_FOR.max(2.0 * upper) || (is_other_run && has_restarted);
        if timed.is_over || !has_restarted || is_other_size {
            return;
        }
        let of = Some((timed.sent, sample.run));
        if self.of != of {
            *self = Self { of, ..Self::default() };
        }
        let age = run_age(sample);
        if timed.actual.downtime_seconds.is_none() {
            // Each earlier restart lacked slots, and Flink 1.x waits for those with the job down.
            let earlier = f64::from(timed.actual.restarts.unwrap_or(0).saturating_sub(1));
            let waits = if facts.cluster.rescales_at_checkpoint { 0.0 } else { facts.cluster.stabilization };
            timed.actual.downtime_seconds = startup.map(|startup| {
                tenths(measure_downtime(timed.stops, sample, facts, startup) + earlier * (startup + waits))
            });
        }
        if let Some(downtime) = timed.actual.downtime_seconds.filter(|_| !self.is_slowdown_settled) {
            let has_waited_for_pods = timed.predicted.new_task_managers.is_some();
            let downtime = if has_waited_for_pods { timed.circumstances.plain_downtime_seconds } else { downtime };
            timed.actual.slowdown = timed.actual.slowdown.or(self.slowdown(sample, age, warm_up(downtime)));
        }
        let is_caught_up = timed.actual.catch_up_seconds.is_some()
            || backlog.is_some_and(|backlog| self.has_caught_up(timed, sample, age, backlog));
        timed.is_over = self.is_slowdown_settled && (is_caught_up || backlog.is_none());
    }

    /// The busy time that the first records took beyond their warm cost is time lost while cold.
    fn slowdown(&mut self, sample: &Sample, age: Seconds, cold: Seconds) -> Option<f64> {
        let subtasks = |vertex: usize| sample.vertices[vertex].parallelism;
        let Some((vertex, early)) = self.early else {
            let busy = |vertex: usize| {
                let totals = sample.vertices[vertex].totals.filter(|totals| totals.records_in > 0.0)?;
                Some((totals.busy? / f64::from(subtasks(vertex)), vertex, totals))
            };
            let busiest = (0..sample.vertices.len()).filter_map(busy).max_by(|left, right| left.0.total_cmp(&right.0));
            self.early = busiest.filter(|_| age >= cold).map(|(_, vertex, totals)| (vertex, totals));
            self.is_slowdown_settled = age > cold + A_FEW_SAMPLES;
            return None;
        };
        let late = sample.vertices[vertex].totals?;
        let span = late.clock(subtasks(vertex))? - early.clock(subtasks(vertex))?;
        self.is_slowdown_settled = span >= FAR_MORE * SAMPLE_EVERY;
        let (busy, records) = (late.busy? - early.busy?, late.records_in - early.records_in);
        // A vertex that mostly idles has more error than signal in its busy time.
        if !self.is_slowdown_settled || records <= 0.0 || busy < LEAST_BUSY * span * f64::from(subtasks(vertex)) {
            return None;
        }
        let lost = (early.busy? - early.records_in * busy / records) / f64::from(subtasks(vertex));
        Some(hundredths(1.0 / (1.0 - (lost / cold).clamp(0.0, 0.8))))
    }

    /// The moment falls between two samples, and is found from the pace before it.
    fn has_caught_up(&mut self, timed: &mut TimedRescale, sample: &Sample, age: Seconds, backlog: f64) -> bool {
        let arrivals = timed.circumstances.arrivals_per_second;
        if !Backlog::is_cleared(backlog, arrivals) {
            let read: f64 = sample.vertices.iter().filter_map(|vertex| vertex.source.as_ref()?.records).sum();
            self.clears_at = Some(sample.at + backlog / (read / age - arrivals).max(1e-9));
            return false;
        }
        let moment = self.clears_at.map(|at| at.min(sample.at)).or((age <= A_FEW_SAMPLES).then_some(sample.at));
        timed.actual.catch_up_seconds = moment.map(|moment| tenths(moment - timed.sent));
        true
    }
}
