//! What a source is like while it keeps up. Its lag then is the zero of all lag: it holds the producer's delay, the
//! timestamps' own offset, and whatever the clocks disagree by.

use std::collections::VecDeque;

use super::line::{Mark, Read};
use crate::engine::{
    A_HANDFUL, ABOUT_THE_SAME, LATELY, Offsets, READINGS, Seconds, Shares, TIMING_ERROR, count, mean, median,
};

/// Counts of records that fall at random have a variance of their mean, and seldom of this many times that.
const BY_CHANCE: f64 = 2.0;

#[derive(Clone, Debug, Default)]
pub struct Calm {
    /// At the last reading, when all that had arrived had been read.
    pub mark: Mark,
    pub rate: f64,
    pub idle: f64,
    pub offsets: Option<Offsets>,
    lags: VecDeque<Seconds>,
    /// How much the lag changed in an interval, and that interval's span.
    changes: VecDeque<(Seconds, Seconds)>,
    /// The recent gain of each partition's offset, and of the records read.
    gains: Vec<f64>,
    records: f64,
}

fn push<T>(recent: &mut VecDeque<T>, value: T) {
    recent.push_front(value);
    // An odd number, for a median.
    recent.truncate(READINGS + 1);
}

impl Calm {
    /// An interval that does not follow a calm one may hold the end of a backlog, which says nothing of the usual.
    pub fn record(&mut self, read: &Read, follows_calm: bool) {
        let is_usual = follows_calm || self.lags.is_empty();
        (self.mark, self.offsets) = (read.mark, read.gauges.after.offsets.clone());
        if !is_usual {
            return;
        }
        // While nothing is read, the gauge stays at the lag of the last record, which may have been a backlog's.
        if read.rate > 0.0 || self.lags.is_empty() {
            push(&mut self.lags, read.lag.mean);
        }
        (self.rate, self.idle) = (read.rate, read.idle);
        self.note_pace(read);
        // Where a partition has only now got an offset, its gain is unknown.
        let is_whole =
            |offsets: &Vec<(Option<f64>, Option<f64>)>| offsets.iter().all(|(old, new)| old.is_some() == new.is_some());
        let Some(offsets) = read.offsets().filter(is_whole) else { return };
        if self.gains.len() != offsets.len() {
            (self.gains, self.records) = (vec![0.0; offsets.len()], 0.0);
        }
        let fade = (-read.gauges.span / (2.0 * LATELY)).exp();
        self.records = self.records * fade + read.rate * read.gauges.span;
        for (gain, (old, new)) in self.gains.iter_mut().zip(offsets) {
            *gain = *gain * fade + old.zip(new).map_or(0.0, |(old, new)| (new - old).max(0.0));
        }
    }

    pub fn note_pace(&mut self, read: &Read) {
        if let Some(before) = read.gauges.before.source.time_lag {
            push(&mut self.changes, (read.lag.mean - before.mean, read.gauges.span));
        }
    }

    pub fn zero(&self) -> Seconds {
        median(self.lags.iter().copied())
    }

    /// How far the moment of one record may be off.
    pub fn error(&self) -> Seconds {
        TIMING_ERROR + median(self.changes.iter().map(|(change, _)| change.abs()))
    }

    pub fn is_exceeded_by(&self, lag: Seconds) -> bool {
        lag - self.zero() > self.error()
    }

    /// Whether event time has run as fast as the clock, which that of a replay does not. A replay is off in nearly every
    /// interval, and always the same way. A job's start, or a crowded machine, moves the lag for one or two.
    pub fn keeps_time(&self) -> bool {
        let off = |sign: f64| {
            self.changes.iter().filter(|(change, span)| sign * change / span >= ABOUT_THE_SAME - 1.0).count()
        };
        off(1.0).max(off(-1.0)) < READINGS
    }

    /// `None` if the partitions differ by no more than chance makes them.
    pub fn shares(&self) -> Option<Shares> {
        let each = mean(self.gains.iter().copied());
        let variance = mean(self.gains.iter().map(|gain| (gain - each).powi(2))) - BY_CHANCE * each;
        let largest = self.gains.iter().copied().fold(0.0, f64::max) - (BY_CHANCE * each).sqrt();
        (variance > 0.0).then(|| Shares { deviation: variance.sqrt() / each, largest: (largest / each).max(1.0) })
    }

    /// How far a partition's offset moves for each record that the source gets. Each begins with a handful, so that
    /// partitions count as equal until their traffic says otherwise.
    pub fn share(&self, partition: usize) -> Option<f64> {
        Some((self.gains.get(partition)? + A_HANDFUL) / (self.records + A_HANDFUL * count(self.gains.len())))
    }
}
