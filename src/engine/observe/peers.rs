//! Sets one vertex's subtasks against each other: which is far busier than the rest, and which of its features stand out.

use std::sync::Arc;

use crate::engine::{
    ABOUT_THE_SAME, CLEARLY_MORE, COUNTING_ERROR, Counters, FAR_MORE, LEAST_BUSY, SLIGHT, Seconds, Subtask, count,
};

/// A feature stands out when it reaches this quantile of all subtasks, and is clearly above its peers' mean.
const HIGH_QUANTILE: f64 = 0.75;

/// One subtask between two readings. Times are shares of the span.
#[derive(Clone, Debug, PartialEq)]
pub struct SubtaskRates {
    pub index: usize,
    pub task_manager: Arc<str>,
    pub busy: f64,
    /// What it takes in; for a source, what it emits.
    pub records: f64,
    pub bytes: f64,
    /// The time for which garbage collection stops its TaskManager.
    pub collecting: Option<f64>,
    /// The share of its cores that its TaskManager's JVM uses.
    pub host_load: Option<f64>,
}

impl SubtaskRates {
    /// With no earlier reading it measures from the start of the run.
    fn between(index: usize, before: Option<&Subtask>, after: &Subtask, is_source: bool) -> Option<Self> {
        let gained = |read: fn(&Counters) -> Option<f64>| {
            Some((read(&after.counters)? - before.map_or(Some(0.0), |before| read(&before.counters))?).max(0.0))
        };
        let span: Seconds = gained(|counters| counters.clock(1)).filter(|span| *span >= 1.0)?;
        let (records, bytes) = if is_source {
            (gained(|counters| Some(counters.records_out))?, gained(|counters| Some(counters.bytes_out))?)
        } else {
            (gained(|counters| Some(counters.records_in))?, gained(|counters| Some(counters.bytes_in))?)
        };
        let collected = before.and_then(|before| before.host.collecting).zip(after.host.collecting);
        Some(Self {
            index,
            task_manager: Arc::clone(&after.task_manager),
            busy: (gained(|counters| counters.busy)? / span).min(1.0),
            records: records / span,
            bytes: bytes / span,
            collecting: collected.map(|(before, after)| ((after - before) / span).clamp(0.0, 1.0)),
            host_load: after.host.cpu_load,
        })
    }

    /// Busy seconds for a record.
    fn cost(&self) -> Option<f64> {
        (self.records > 0.0).then(|| self.busy / self.records)
    }
}

/// The subtasks of one vertex that have work to do, the busiest first. Its clones share them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peers(Arc<[SubtaskRates]>);

impl Peers {
    pub fn between(before: &[Subtask], after: &[Subtask], is_source: bool) -> Self {
        let rates = |(index, after)| SubtaskRates::between(index, before.get(index), after, is_source);
        let mut all: Vec<SubtaskRates> = after.iter().enumerate().filter_map(rates).collect();
        // A reader without a partition is no peer: one active reader is not skew. A job of one vertex counts no records.
        if is_source && all.iter().any(|subtask| subtask.records > 0.0) {
            all.retain(|subtask| subtask.records > 0.0);
        }
        all.sort_by(|left, right| right.busy.total_cmp(&left.busy));
        Self(all.into())
    }

    pub fn all(&self) -> &[SubtaskRates] {
        &self.0
    }

    pub fn busiest(&self) -> Option<&SubtaskRates> {
        self.0.first()
    }

    /// The busiest subtask against the median. Of two middle ones the less busy counts, so that half may straggle.
    pub fn ratio(&self) -> Option<f64> {
        let (busiest, median) = (self.busiest()?.busy, self.0[self.0.len() / 2].busy);
        Some(if busiest < LEAST_BUSY { 1.0 } else { busiest / median.max(SLIGHT) })
    }

    pub fn straggler_ratio(&self) -> Option<f64> {
        self.ratio().filter(|ratio| *ratio >= FAR_MORE)
    }

    /// How many times its peers' mean the straggler has of a feature, if that stands out. Its peers are the subtasks
    /// that do not straggle with it.
    pub fn standing_out(&self, feature: impl Fn(&SubtaskRates) -> Option<f64>) -> Option<f64> {
        let straggler = self.busiest()?;
        let own = feature(straggler).filter(|own| *own > 0.0)?;
        let all: Vec<f64> = self.0.iter().filter_map(&feature).collect();
        // Subtasks that share its trouble differ from it only by chance.
        let is_high = count(all.iter().filter(|&&other| other <= own * ABOUT_THE_SAME).count())
            >= HIGH_QUANTILE * count(all.len());
        let peers = self.0.iter().filter(|peer| peer.busy * CLEARLY_MORE <= straggler.busy).filter_map(&feature);
        let factor = own / mean(peers)?.max(own * COUNTING_ERROR);
        (is_high && factor >= CLEARLY_MORE).then_some(factor)
    }

    /// What a record costs each of this TaskManager's subtasks, as a multiple of its cost on the others.
    pub fn costs_on(&self, task_manager: &str) -> Vec<f64> {
        let (there, elsewhere): (Vec<_>, Vec<_>) = self.0.iter().partition(|one| *one.task_manager == *task_manager);
        let records: f64 = elsewhere.iter().map(|peer| peer.records).sum();
        let busy: f64 = elsewhere.iter().map(|peer| peer.busy.max(SLIGHT)).sum();
        let measurable = there.into_iter().filter(|one| one.busy >= LEAST_BUSY && records > 0.0);
        measurable.filter_map(|one| Some(one.cost()? * records / busy)).collect()
    }

    pub fn is_costly(factor: f64) -> bool {
        factor >= CLEARLY_MORE
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, number) = values.fold((0.0, 0.0), |(sum, number), value| (sum + value, number + 1.0));
    (number > 0.0).then(|| sum / number)
}
