//! One source's estimator. It alone knows the witnesses of a backlog and their faults, and picks the best in each sample.

use crate::engine::{
    Arrivals, Backlog, CLEARLY_MORE, Count, Counted, EventTime, Gauges, Intake, LATELY, LONG_MEMORY, Level, Look,
    Measured, Measurement, Moment, Queue, SIZEABLE, SLIGHT, Sample, SourceLag, VertexSample, Witness, operators,
};

#[derive(Clone, Debug, Default)]
pub struct SourceEstimator {
    pub arrivals: Arrivals,
    pub lag: SourceLag,
    pub queue: Queue,
    /// No record that waits can have come much before this.
    kept_up_at: Option<Moment>,
    event_time: EventTime,
    run: u64,
    count: Count,
    /// In the last interval, the count was fresh and the timestamps did not say that it was too low.
    count_agrees: bool,
    /// The timestamps are not believed until the source has caught up, as its backlog is from a burst.
    is_burst: bool,
    was_pressed: bool,
    /// The most records a second that one subtask has read.
    fastest: f64,
}

impl SourceEstimator {
    /// `earlier_rate` is the mean of the run before Weir first saw it.
    pub fn after(earlier_rate: f64, subtasks: u32) -> Self {
        Self { arrivals: Arrivals::after(earlier_rate), fastest: earlier_rate / f64::from(subtasks), ..Self::default() }
    }

    pub fn record(&mut self, job: &Measurement, at: usize) {
        let (source, read, readers) = (&job[at], job.rates(at).records_in, job.sizes[at]);
        let gauges = in_records(job, at);
        let is_new_run = std::mem::replace(&mut self.run, job.run) != job.run;
        let before = (job.has_previous && !is_new_run).then_some(self.lag.now);
        self.fastest = self.fastest.max(read / f64::from(readers));

        let service = gauges.after.source.time_lag.filter(|lag| lag.is_from_service);
        let is_called_late =
            gauges.after.source.backlog.is_some_and(|records| records > (read * job.span).max(SIZEABLE))
                || service.is_some_and(|lag| lag.mean > job.span);
        let is_pressed = is_called_late || !self.has_time_to_spare(source, &gauges, read / f64::from(readers));
        let look = Look { gauges: &gauges, read, readers, is_pressed };
        if !is_pressed {
            self.count.forget();
        }
        let was_bulk = self.event_time.arrivals_beside_bulk.is_some();
        let timed = self.event_time.record(job, at, &look);
        if !was_bulk && self.event_time.arrivals_beside_bulk.is_some() {
            // What its timestamps have said so far was the pace of that load, and no level of arrivals.
            self.arrivals = Arrivals::default();
        }
        let counted = self.count.record(&look, source.partitions, self.event_time.arrivals_beside_bulk);

        // A count shows a change sooner than timestamps do. One that has only just caught up with them still leaps.
        let agrees = |counted: Counted| {
            counted.is_fresh && timed.is_none_or(|timed| counted.backlog.records * CLEARLY_MORE >= timed.at_least)
        };
        let has_agreed = std::mem::replace(&mut self.count_agrees, counted.is_some_and(agrees)) || before.is_none();
        // Timestamps tell nothing of what has come since the record that is being read, so they miss the end of a burst.
        // A count that is often renewed sees it, and has the say once they claim too much, or if the load is given to bursts.
        let has_paused = self.queue.paused_at.is_some_and(|at| job.ended - at < LONG_MEMORY);
        let overrules = |(counted, timed): (Counted, Backlog)| {
            counted.at_most(read).is_some_and(|most| timed.at_least > most || has_paused)
        };
        self.is_burst = is_pressed && (self.is_burst || counted.zip(timed).is_some_and(overrules));
        let estimated = match (counted.map(|counted| counted.backlog), timed) {
            (Some(counted), Some(_)) if self.count_agrees && has_agreed => Some(counted),
            (Some(counted), Some(_)) if self.is_burst => Some(counted),
            (counted, Some(timed)) => {
                let (records, at_least) = counted.map_or((0.0, 0.0), |counted| (counted.records, counted.at_least));
                Some(Backlog { records: timed.records.max(records), at_least: timed.at_least.max(at_least), ..timed })
            }
            (counted, None) => counted.or((!is_pressed).then(|| Backlog::exactly(Witness::Idleness, 0.0, Some(0.0)))),
        };
        let backlog = from_broker(&gauges, estimated).or(estimated);

        let mut now = Intake { read, backlog };
        // In the interval in which it catches up, it reads more than arrives, and only an exact witness shows that.
        let (last, was_pressed) = (self.lag.now, std::mem::replace(&mut self.was_pressed, is_pressed));
        if let Some(backlog) =
            now.backlog.as_mut().filter(|backlog| backlog.witness != Witness::Broker && !self.count_agrees)
            && was_pressed
            && !is_pressed
            && last.growth().is_some()
        {
            backlog.growth = Some((last.arrivals() - read).min(0.0));
        }
        self.arrivals.record(job.ended, job.span, &now);
        if backlog.is_some_and(|backlog| matches!(backlog.witness, Witness::EventTime | Witness::ConnectorLag)) {
            self.arrivals.revise(self.event_time.rate_holds_for(), now.arrivals());
        }
        // The backlog of a job that kept up until it restarted goes back to its checkpoint, however old that is.
        self.kept_up_at.take_if(|at| *at < job.run_started && self.lag.seconds == Some(0.0));
        let behind_for = self.kept_up_at.map(|at| job.ended - at + job.span);
        self.queue.record(job.ended, job.span, &now, behind_for.is_some());
        let by_timestamps = gauges.after.source.time_lag.map(|lag| lag.mean.max(0.0));
        let seconds = backlog.filter(|backlog| backlog.growth.is_some()).and_then(|backlog| match backlog.records {
            _ if service.is_some() => by_timestamps,
            records if !now.stands(0.0) || (!is_pressed && records < SIZEABLE) => Some(0.0),
            records => {
                // What came before Weir watched is dated by the arrivals since, which a fall of the load must not stretch.
                let level = self.arrivals.current(LATELY).max(self.queue.mean(f64::INFINITY));
                let by_count = || self.queue.age(records).or((level > 0.0).then(|| records / level));
                // Where the backlog was worked out from an age and a rate, dividing gives that age back.
                let fitted =
                    timed.filter(|timed| backlog.witness > Witness::PendingRecords && timed.records >= records);
                let fitted = fitted.and_then(|timed| Some(records / (read + timed.growth?)));
                let age = fitted.or_else(by_count).or(by_timestamps)?;
                // A count is as of the last fetches, so it dates every record too late.
                let latest = timed.filter(|_| backlog.witness != Witness::Broker).and(self.event_time.age_of_latest());
                let age = latest.map_or(age, |latest| age.max(latest));
                Some(behind_for.map_or(age, |time| age.min(time)))
            }
        });
        if seconds == Some(0.0) && !is_pressed {
            self.kept_up_at = Some(job.ended);
        }
        let unknown_for = if now.growth().is_none() { self.lag.unknown_for + job.span } else { 0.0 };
        self.lag = SourceLag { now, before, seconds, unknown_for, shares: self.event_time.shares() };
    }

    /// A legacy source has no busy time. It shows that it keeps up by its watermark, or by having read far faster.
    fn has_time_to_spare(&self, source: &Measured, gauges: &Gauges, each_reads: f64) -> bool {
        if let Some(resting) = source.resting {
            return resting >= SLIGHT;
        }
        let watermarks = gauges.before.source.watermark.zip(gauges.after.source.watermark);
        let keeps_pace = watermarks.is_some_and(|(old, new)| ((new - old) / gauges.span - 1.0).abs() < 2.0 * SLIGHT);
        let has_none_waiting =
            gauges.after.source.backlog.is_some_and(|records| Backlog::is_cleared(records, each_reads));
        source.level == Level::Ok && (keeps_pace || has_none_waiting || each_reads <= self.fastest / 2.0)
    }
}

/// A source's gauges. A backlog that it counts only in bytes is divided by the size of the records that it writes, unless
/// an operator in its chain may have changed them.
fn in_records(job: &Measurement, at: usize) -> Gauges {
    let (mut gauges, rates) = (job[at].gauges.as_deref().cloned().unwrap_or_default(), job.rates(at));
    if operators(&job.graph.vertex(at).name).count() == 1 && rates.bytes_out > 0.0 {
        for source in [&mut gauges.before.source, &mut gauges.after.source] {
            let records = source.backlog_bytes.map(|bytes| bytes * rates.records_out / rates.bytes_out);
            source.backlog = source.backlog.or(records);
        }
    }
    gauges
}

/// The records that wait at all sources together, where one sample is enough to tell.
pub fn exact_backlog(sample: &Sample) -> Option<f64> {
    let exact = |vertex: &VertexSample| {
        let counted = vertex.source.as_ref().filter(|source| !source.is_backlog_stale && source.records > Some(0.0));
        vertex.broker.map(|broker| broker.backlog).or(counted.and_then(|source| source.backlog))
    };
    sample.graph.sources().map(|source| &sample.vertices[source]).filter(|source| !source.finished).map(exact).sum()
}

/// After a sample that the broker has missed, the growth is that of the other witnesses.
fn from_broker(Gauges { span, before, after }: &Gauges, estimated: Option<Backlog>) -> Option<Backlog> {
    let new = after.broker?;
    let share = new.longest_backlog / new.backlog.max(1.0);
    let (growth, doubt) = match (before.broker, estimated) {
        (Some(old), _) => (Some((new.backlog - old.backlog) / span), 0.0),
        (None, Some(estimated)) => (estimated.growth, estimated.doubt),
        (None, None) => (None, 0.0),
    };
    Some(Backlog {
        doubt,
        with_one_reader: share,
        in_one_partition: share,
        ..Backlog::exactly(Witness::Broker, new.backlog, growth)
    })
}
