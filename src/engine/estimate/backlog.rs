//! What is known of the input that waits for one source, and what the other stages may ask of that.

use serde::{Deserialize, Serialize};

use crate::engine::{
    A_FEW_SAMPLES, A_HANDFUL, COUNTING_ERROR, Level, Measured, SAMPLE_EVERY, SHORTEST_SPAN, Seconds, Shares,
    TIMING_ERROR,
};

/// A quiet source can show a few records for each partition for good, such as the markers of transactions.
pub const SIZEABLE: f64 = 1000.0;

/// Where an estimate comes from, the most exact first. The names are public, as `lagSource`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
pub enum Witness {
    /// The end offsets of Kafka's partitions.
    Broker,
    /// The connector's count of the records that wait.
    PendingRecords,
    /// The service's own measure of time, such as Kinesis' `millisBehindLatest`.
    ConnectorLag,
    /// The age of the records that the source has just read.
    EventTime,
    /// The source has time to spare, and nothing says that it is late.
    Idleness,
}

#[derive(Clone, Copy, Debug)]
pub struct Backlog {
    pub witness: Witness,
    /// The best estimate, and the least that it could be.
    pub records: f64,
    pub at_least: f64,
    /// Records a second, negative while it drains. `None` if the witness gives only a lower bound.
    pub growth: Option<f64>,
    /// How far the arrival rate may be off, as a share. Where that is much, the next sample will know better.
    pub doubt: f64,
    /// The shares of it that lie with one reader, and in one partition, as far as the witness shows.
    pub with_one_reader: f64,
    pub in_one_partition: f64,
}

impl Backlog {
    pub fn exactly(witness: Witness, records: f64, growth: Option<f64>) -> Self {
        Self { witness, records, at_least: records, growth, doubt: 0.0, with_one_reader: 0.0, in_one_partition: 0.0 }
    }

    /// Whether this many records are as good as none, at this rate of arrivals.
    pub fn is_cleared(records: f64, arrivals: f64) -> bool {
        records <= arrivals.max(A_HANDFUL)
    }
}

/// One source in one interval.
#[derive(Clone, Copy, Debug, Default)]
pub struct Intake {
    /// Records a second.
    pub read: f64,
    /// `None` when nothing tells.
    pub backlog: Option<Backlog>,
}

impl Intake {
    /// What it reads, and what it leaves waiting. Where that is unknown, it is only the least that arrives.
    pub fn arrivals(&self) -> f64 {
        self.read + self.growth().unwrap_or(0.0)
    }

    pub fn growth(&self) -> Option<f64> {
        self.backlog?.growth
    }

    pub fn doubt(&self) -> f64 {
        self.backlog.map_or(0.0, |backlog| backlog.doubt)
    }

    pub fn waiting(&self) -> f64 {
        self.backlog.map_or(0.0, |backlog| backlog.records)
    }

    pub fn surely_waiting(&self) -> f64 {
        self.backlog.map_or(0.0, |backlog| backlog.at_least)
    }

    /// Whether the backlog holds more than this many seconds of reading.
    pub fn stands(&self, seconds: Seconds) -> bool {
        self.waiting() > (seconds * self.read).max(A_HANDFUL)
    }

    fn grows(&self, seconds: Seconds) -> bool {
        self.growth().is_some_and(|growth| growth > COUNTING_ERROR * self.read) && self.stands(seconds)
    }
}

/// A source's latest two intervals. For any other vertex it is empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceLag {
    pub now: Intake,
    pub before: Option<Intake>,
    /// How long the oldest record has waited.
    pub seconds: Option<Seconds>,
    pub shares: Option<Shares>,
    /// How long no witness has told its arrivals.
    pub unknown_for: Seconds,
}

impl SourceLag {
    /// Whether a source that waits on no other vertex reads less than it should.
    pub fn is_the_limit(&self, source: &Measured) -> bool {
        let now = &self.now;
        if source.is_saturated {
            let never_rests = source.busiest.is_some_and(|busy| busy >= 1.0 - 2.0 * COUNTING_ERROR);
            let is_bound_only = now.backlog.is_some() && now.growth().is_none();
            return now.grows(1.0)
                || now.stands(SAMPLE_EVERY)
                || (never_rests && (now.stands(TIMING_ERROR) || is_bound_only));
        }
        // A source that waits on its fetcher reads idle. Backlog metrics jitter, so this takes two samples.
        let Some(before) = &self.before else { return false };
        let falls_behind = before.grows(1.0) && now.grows(SAMPLE_EVERY / 2.0);
        let stays_behind = before.stands(A_FEW_SAMPLES) && now.stands(A_FEW_SAMPLES);
        source.level == Level::Ok && !source.is_aligned && now.waiting() >= SIZEABLE && (falls_behind || stays_behind)
    }

    /// Whether it cannot be said to keep up, though it is not held back by another vertex.
    pub fn raises_doubt(&self, source: &Measured) -> bool {
        let is_late =
            (source.level == Level::Ok && self.now.grows(SAMPLE_EVERY / 2.0)) || self.now.stands(A_FEW_SAMPLES);
        source.rates.is_some() && (self.now.backlog.is_none() || (is_late && self.now.waiting() >= SIZEABLE))
    }

    /// Whether it may be behind, and cannot say by how much.
    pub fn is_unknown(&self, source: &Measured) -> bool {
        source.rates.is_some() && self.now.growth().is_none()
    }

    /// Whether it is too far behind, or may be, for its job to shrink.
    pub fn is_behind(&self, source: &Measured) -> bool {
        (self.now.stands(SAMPLE_EVERY) && self.seconds != Some(0.0)) || self.is_unknown(source)
    }

    /// Whether it is far enough behind for a probe to measure the job, and not its input.
    pub fn lasts_for_a_probe(&self, source: &Measured) -> bool {
        (self.is_unknown(source) && (source.level == Level::High || source.is_saturated))
            || self.now.stands(SHORTEST_SPAN)
    }

    /// Whether records wait for it. `was_behind` says that some did before the job last restarted.
    pub fn input_waits(&self, source: &Measured, was_behind: bool) -> bool {
        match self.now.backlog.filter(|backlog| backlog.witness != Witness::Idleness) {
            Some(backlog) => {
                backlog.growth.is_none_or(|growth| growth >= 0.0) && (source.level.waits() || self.now.stands(1.0))
            }
            // Kafka reports no backlog until it has read a record.
            None => source.level.waits() || (!source.has_written && self.now.read <= 0.0 && was_behind),
        }
    }
}
