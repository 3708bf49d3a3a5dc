//! Fits the arrivals of a source that was already behind when Weir first saw it.
//!
//! As a reader works through one partition's fetch, its timestamps sweep over the time in which those records came. That
//! gives one partition's rate, and the others are taken to be like it. Nothing tells the timestamps' own offset, so the
//! lag is believed only as far as other evidence allows.

use std::collections::VecDeque;

use itertools::Itertools;

use super::line::{Line, Mark, Read};
use crate::engine::{BUSY_ERROR, MOST_READINGS, Moment, Seconds, TIMES_ITS_ERROR, count, mean, of_all_partitions};

/// A rate from this many readings is off by about this share.
const DOUBT_OF_FOUR: f64 = 0.15;
/// Readings that fall in step with the sweeps span little of one, and make the rate up to this many times too high.
const IN_STEP: f64 = 6.0;
/// Kafka's count leaves out what a reader has fetched, and is some rounds of fetches old.
const HIDDEN_ROUNDS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
struct Reading {
    /// The position, and when the record there was written.
    written: Mark,
    lag: Seconds,
    /// The position at which all that Kafka has counted would be read.
    counted_end: f64,
    /// The records and the event time of its interval, as if all partitions had moved as those that were read. It
    /// has them if each reader stayed within one partition.
    sweep: Option<(f64, Seconds)>,
}

#[derive(Clone, Debug, Default)]
pub struct FromSweeps {
    /// Newest first.
    readings: VecDeque<Reading>,
    /// How many readings ago each partition's offset last moved.
    still_for: Vec<usize>,
}

impl FromSweeps {
    /// `age` is the run's, of which the readers have idled for `rested`. `None` if the timestamps explain no backlog.
    pub fn add(&mut self, read: &Read, age: Seconds, rested: Seconds) -> Option<Line> {
        self.note(read);
        let (oldest, readings) = (self.readings.back()?, count(self.readings.len()));
        let moments = || self.readings.iter().map(|reading| reading.written.at.0);
        let spread = moments().minmax().into_option().map(|(first, last)| last - first)?;
        let sweeps = self.readings.iter().filter_map(|reading| reading.sweep).collect_vec();
        let moved = self.still_for.iter().filter(|&&still| still + 1 < self.readings.len()).count();
        let (rate, doubt) = if sweeps.is_empty() {
            // The readings fall anywhere within a sweep, and so they span only a part of it.
            let records = (read.mark.records - oldest.written.records) * self.times_all(moved);
            (records / (spread * (readings + 1.0) / (readings - 1.0)), 2.0 * DOUBT_OF_FOUR / (readings - 1.0).sqrt())
        } else {
            let (records, time) = sweeps.iter().fold((0.0, 0.0), |sum, sweep| (sum.0 + sweep.0, sum.1 + sweep.1));
            (records / time, DOUBT_OF_FOUR / count(sweeps.len()))
        };
        if !rate.is_finite() || rate <= 0.0 {
            return None;
        }

        let lag = mean(self.readings.iter().map(|reading| reading.lag));
        let least_lag = self.readings.iter().map(|reading| reading.lag).fold(lag, f64::min);
        let (worked, counted) = (age - rested, of_all_partitions(&read.gauges.after));
        let by_count = if lag > worked { self.rate_by_count(read) } else { 0.0 };
        let is_in_step = sweeps.is_empty() && rate < IN_STEP * by_count;
        let rate = if is_in_step { by_count } else { rate.max(by_count) };
        let hidden = match read.gauges.after.source.backlog {
            Some(_) => worked.min(HIDDEN_ROUNDS * spread * (rate / read.rate).max(1.0)),
            None => worked,
        };
        let is_believed = read.lag.is_from_service || (0.0..=hidden + 2.0 * counted / rate).contains(&lag);
        // A lag that has built up since the run last kept up has taken at most the time that it has worked.
        let has_built_up =
            is_believed && !read.lag.is_from_service && rested >= TIMES_ITS_ERROR * BUSY_ERROR && lag < worked;
        let rate = if has_built_up { rate.max(read.rate / (1.0 - lag / worked).max(0.25)) } else { rate };

        let zero = if is_believed { 0.0 } else { least_lag };
        let records = mean(self.readings.iter().map(|reading| reading.written.records));
        let through = Mark { at: Moment(mean(moments()) + zero), records };
        let unproven =
            if is_believed && !read.lag.is_from_service { (rate * least_lag - counted).max(0.0) } else { 0.0 };
        let explains_pressure = is_believed || rate > read.rate;
        explains_pressure.then_some(Line { through, rate, doubt, unproven, longest_partition: 0.0 })
    }

    /// For a backlog that is older than the run: what Kafka counts has come since the oldest record that was read.
    /// Timestamps that are older than their records make this too low.
    fn rate_by_count(&self, read: &Read) -> f64 {
        let end = self.readings.iter().map(|reading| reading.counted_end).fold(f64::MAX, f64::min);
        (end - read.mark.records) / self.readings.iter().map(|reading| reading.lag).fold(0.0, f64::max)
    }

    fn note(&mut self, read: &Read) {
        let offsets = read.offsets().unwrap_or_default();
        self.still_for.resize(offsets.len(), MOST_READINGS);
        for (still, (old, new)) in self.still_for.iter_mut().zip(&offsets) {
            *still = if new > old { 0 } else { still.saturating_add(1) };
        }
        let (span, records) = (read.gauges.span, read.rate * read.gauges.span);
        let written = |lag: Seconds, ago: Seconds| Mark {
            at: read.mark.at + -(ago + lag),
            records: read.mark.records - read.rate * ago,
        };
        let counted_end = read.mark.records + of_all_partitions(&read.gauges.after);
        let before = read.gauges.before.source.time_lag.map(|lag| lag.mean);
        if let Some(lag) = before.filter(|_| self.readings.is_empty()) {
            self.readings.push_front(Reading { written: written(lag, span), lag, counted_end, sweep: None });
        }
        let moved = self.still_for.iter().filter(|&&still| still == 0).count();
        let swept = before
            .map(|before| span + before - read.lag.mean)
            .filter(|&swept| swept > 0.0 && moved <= read.readers as usize);
        let sweep = swept.map(|swept| (records * self.times_all(moved), swept));
        self.readings.push_front(Reading {
            written: written(read.lag.mean, 0.0),
            lag: read.lag.mean,
            counted_end,
            sweep,
        });
        self.readings.truncate(MOST_READINGS);
    }

    /// How many times this many partitions there are.
    fn times_all(&self, partitions: usize) -> f64 {
        count(self.still_for.len().max(1)) / count(partitions.max(1))
    }
}
