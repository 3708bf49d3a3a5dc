//! Which vertices limit the job's throughput. Learning needs that before any cause is known.

use crate::engine::{
    ABOUT_THE_SAME, Backlog, HALF_FULL, Interval, LATELY, Level, Measured, Measurement, Meter, NEVER_RESTS, Rates,
    Reads, SATURATED, SLIGHT, Sample, Ship, SourceLag,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pressure {
    /// It keeps up, or waits on another vertex.
    None,
    /// It looks overloaded, with too little evidence to call it a limit.
    Unexplained,
    /// Its own work limits the job.
    Work,
    /// The network to it does.
    Network,
    /// It is a source with a backlog that reads nothing.
    Silent,
}

impl Pressure {
    pub fn is_limit(self) -> bool {
        matches!(self, Self::Work | Self::Network | Self::Silent)
    }

    /// One for each vertex.
    pub fn of(job: &Measurement, lags: &[SourceLag]) -> Vec<Self> {
        let graph = &job.graph;
        let (mut is_victim, mut delays_barriers) = (vec![false; graph.len()], vec![false; graph.len()]);
        for &at in graph.sources_first().iter().rev() {
            let holds_back = |child: usize| job[child].is_saturated || is_victim[child];
            is_victim[at] = job[at].level.waits() && graph.children(at).any(holds_back);
        }
        for &at in graph.sources_first() {
            delays_barriers[at] = job[at].is_saturated || graph.inputs(at).any(|(parent, _)| delays_barriers[parent]);
        }
        let clues = Clues { job, lags, is_victim, delays_barriers };
        let otherwise = |vertex| if clues.is_unexplained(vertex) { Self::Unexplained } else { Self::None };
        job.all().map(|vertex| clues.limit(vertex).unwrap_or_else(|| otherwise(vertex))).collect()
    }
}

/// The vertices whose subtasks would tell where pressure comes from, and those that have not been read for a while.
pub fn subtasks_due(sample: &Sample, meter: &Meter, fresh: Option<&Interval>) -> Reads {
    let rates = |vertex: usize| fresh.and_then(|interval| interval.rates[vertex]).unwrap_or_default();
    // Even if all the waiting fell on one subtask, less than this would leave its level OK.
    let may_wait = |vertex: usize| rates(vertex).blocked * f64::from(sample.vertices[vertex].parallelism) > SLIGHT;
    let may_be_saturated = |vertex: usize| {
        let ratio = meter.details[vertex].balance.map_or(1.0, |balance| balance.busy_ratio);
        rates(vertex).busy.is_some_and(|busy| busy * ratio * ABOUT_THE_SAME >= 1.0)
    };
    let may_be_late = |vertex: usize| {
        let Some(gauges) = fresh.and_then(|interval| interval.gauges[vertex].as_ref()) else { return false };
        let (before, after) = (gauges.before.source, gauges.after.source);
        let has_risen = before.time_lag.zip(after.time_lag).is_some_and(|(old, new)| new.longest - old.longest > 1.0);
        has_risen || after.backlog.is_some_and(|records| !Backlog::is_cleared(records, rates(vertex).records_in))
    };
    let is_suspect = |vertex: usize| {
        may_be_saturated(vertex)
            || may_wait(vertex)
            || sample.graph.inputs(vertex).any(|(parent, _)| may_wait(parent))
            || may_be_late(vertex)
    };
    let can_be_read = |&vertex: &usize| !meter.is_unusable && !sample.vertices[vertex].finished;
    let mut due: Vec<usize> = (0..sample.graph.len()).filter(can_be_read).collect();
    due.retain(|&vertex| is_suspect(vertex) || !meter.has_detail(vertex, sample.at, LATELY));
    // A slow JobManager may not get to the last.
    due.sort_by_cached_key(|&vertex| (!may_be_saturated(vertex), !is_suspect(vertex)));
    Reads::Subtasks(due)
}

struct Clues<'a> {
    job: &'a Measurement,
    lags: &'a [SourceLag],
    /// It waits, and the pressure leads to a saturated vertex. However busy it is, it does not set the pace.
    is_victim: Vec<bool>,
    /// It is saturated, or below a vertex that is, so a checkpoint's barriers leave it late.
    delays_barriers: Vec<bool>,
}

impl Clues<'_> {
    fn limit(&self, vertex: usize) -> Option<Pressure> {
        let (job, own) = (self.job, &self.job[vertex]);
        if own.rates.is_none() || self.is_victim[vertex] {
            return None;
        }
        if job.graph.is_source(vertex) {
            let is_working = own.is_saturated || job.rates(vertex).records_in > 0.0;
            return self.lags[vertex].is_the_limit(own).then_some(if is_working {
                Pressure::Work
            } else {
                Pressure::Silent
            });
        }
        match job.waiting_parent(vertex) {
            None => self.fills_its_buffers(vertex).then_some(Pressure::Work),
            Some(_) if own.is_saturated => Some(Pressure::Work),
            Some(parent) => self.is_behind_full_network(parent, vertex).then_some(Pressure::Network),
        }
    }

    fn never_rests(&self, vertex: usize) -> bool {
        self.job[vertex].busiest.is_some_and(|busy| busy >= NEVER_RESTS)
    }

    /// Network buffers can hold minutes of small or slow records. Until they are full, no parent waits.
    fn fills_its_buffers(&self, vertex: usize) -> bool {
        let stays_behind = self.falls_behind(vertex, |of| of.rates) && self.falls_behind(vertex, |of| of.previous);
        if self.job[vertex].detail.buffers.is_some_and(|buffers| buffers.input >= HALF_FULL) {
            (stays_behind && self.job[vertex].is_saturated) || (self.never_rests(vertex) && self.job.has_previous)
        } else {
            stays_behind && self.never_rests(vertex) && self.is_only_child(vertex)
        }
    }

    fn falls_behind(&self, vertex: usize, rates: fn(&Measured) -> Option<Rates>) -> bool {
        let both = rates(&self.job[vertex]).zip(self.job.sent_to(vertex, rates));
        both.is_some_and(|(own, sent)| own.records_in < (1.0 - SLIGHT) * sent)
    }

    /// What a parent with several children writes may be meant for a side output.
    fn is_only_child(&self, vertex: usize) -> bool {
        let graph = &self.job.graph;
        graph.inputs(vertex).all(|(parent, _)| graph.children(parent).nth(1).is_none())
    }

    /// HIGH, though nothing below it waits or is saturated.
    fn pressure_ends_at(&self, vertex: usize) -> bool {
        let is_calm = |child: usize| !self.job[child].level.waits() && !self.job[child].is_saturated;
        self.job[vertex].level == Level::High && self.job.graph.children(vertex).all(is_calm)
    }

    /// The input pool counts remote channels only, so an empty one means nothing on a single TaskManager. A receiver
    /// that waits for a late barrier on one channel blocks the others, which looks the same as a full network.
    fn is_behind_full_network(&self, sender: usize, receiver: usize) -> bool {
        let (job, from, to) = (self.job, &self.job[sender].detail, &self.job[receiver].detail);
        let mut hosts = from.subtasks.iter().chain(&to.subtasks).map(|subtask| &subtask.task_manager);
        let first = hosts.next();
        self.pressure_ends_at(sender)
            && job[receiver].busiest.is_some_and(|busy| busy < HALF_FULL)
            && from
                .buffers
                .zip(to.buffers)
                .is_some_and(|(from, to)| from.output >= SATURATED && to.input + SATURATED <= 1.0)
            && job.graph.inputs(receiver).all(|(parent, ship)| ship != Ship::Forward && !self.delays_barriers[parent])
            && hosts.any(|host| Some(host) != first)
    }

    fn is_unexplained(&self, vertex: usize) -> bool {
        let graph = &self.job.graph;
        if self.pressure_ends_at(vertex) {
            !graph.children(vertex).any(|child| self.is_behind_full_network(vertex, child))
        } else if graph.is_source(vertex) {
            // A backlog metric can be wrong, so it does not clear a source that never rests.
            self.never_rests(vertex) || (!self.is_victim[vertex] && self.lags[vertex].raises_doubt(&self.job[vertex]))
        } else {
            // One such interval is too little to blame it, and too much to say that the job keeps up.
            self.never_rests(vertex) && self.falls_behind(vertex, |of| of.rates) && self.is_only_child(vertex)
        }
    }
}
