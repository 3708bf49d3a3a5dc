//! What a run comes to, whether it was recorded or simulated.

use std::collections::VecDeque;

use serde::Serialize;

use crate::engine::{A_HANDFUL, Seconds};
use crate::sim::Tick;

/// A job is behind while its backlog holds more than this much input.
const BEHIND: Seconds = 5.0;
/// For a plot.
const MOST_POINTS: f64 = 720.0;

/// The field names here are those of `weir replay -o json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub rescales: usize,
    /// The backlog in records, summed over the seconds.
    pub backlog_seconds: f64,
    pub peak_backlog: f64,
    pub behind_seconds: Seconds,
    /// The time for which the oldest unread record was older than `maxLag`. `None` without one.
    pub over_max_lag_seconds: Option<Seconds>,
    pub peak_lag_seconds: Seconds,
    pub subtask_hours: f64,
    pub slot_hours: f64,
    pub peak_slots: u32,
    /// Beyond the owner's own slots.
    #[serde(skip)]
    pub rented_slot_hours: f64,
    /// Over equal parts of the run.
    #[serde(skip)]
    pub course: Vec<Stretch>,
}

/// The highest values of one part of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stretch {
    pub arrivals: f64,
    pub lag: Seconds,
    pub subtasks: f64,
}

pub struct Counter {
    pub tally: Tally,
    own_slots: u32,
    max_lag: Option<Seconds>,
    length: Seconds,
    time: Seconds,
    /// Of the ticks whose records may still wait, the oldest first: when each ended, and all that had come by then.
    arrived: VecDeque<(Seconds, f64)>,
}

impl Counter {
    /// For a run of this length.
    pub fn new(length: Seconds, own_slots: u32, max_lag: Option<Seconds>) -> Self {
        let tally = Tally { over_max_lag_seconds: max_lag.map(|_| 0.0), ..Tally::default() };
        Self { tally, own_slots, max_lag, length, time: 0.0, arrived: [(0.0, 0.0)].into() }
    }

    pub fn add(&mut self, tick: &Tick) {
        let (lag, time) = (self.lag_after(tick), tick.span);
        let tally = &mut self.tally;
        tally.backlog_seconds += tick.backlog * time;
        tally.peak_backlog = tally.peak_backlog.max(tick.backlog);
        tally.behind_seconds += if tick.backlog > (BEHIND * tick.rate).max(A_HANDFUL) { time } else { 0.0 };
        if self.max_lag.is_some_and(|max_lag| lag > max_lag) {
            tally.over_max_lag_seconds = tally.over_max_lag_seconds.map(|over| over + time);
        }
        tally.peak_lag_seconds = tally.peak_lag_seconds.max(lag.round());
        tally.subtask_hours += tick.subtasks * time / 3600.0;
        tally.slot_hours += f64::from(tick.slots) * time / 3600.0;
        tally.peak_slots = tally.peak_slots.max(tick.slots);
        tally.rented_slot_hours += f64::from(tick.slots.saturating_sub(self.own_slots)) * time / 3600.0;

        let now = Stretch { arrivals: tick.rate, lag, subtasks: tick.subtasks };
        let part = crate::engine::whole((self.time / self.length * MOST_POINTS).min(MOST_POINTS - 1.0)) as usize;
        tally.course.resize(tally.course.len().max(part + 1), now);
        let Stretch { arrivals, lag, subtasks } = &mut tally.course[part];
        (*arrivals, *lag, *subtasks) = (arrivals.max(now.arrivals), lag.max(now.lag), subtasks.max(now.subtasks));
    }

    /// Records are read in the order in which they came. Those from before the run count as having come at its rate.
    fn lag_after(&mut self, tick: &Tick) -> Seconds {
        let total = self.arrived.back().map_or(0.0, |&(_, total)| total) + tick.rate.max(0.0) * tick.span;
        self.time += tick.span;
        self.arrived.push_back((self.time, total));
        let read = total - tick.backlog;
        while self.arrived.get(1).is_some_and(|&(_, by_then)| by_then <= read) {
            self.arrived.pop_front();
        }
        let (Some(&(began, before)), Some(&(ended, after))) = (self.arrived.front(), self.arrived.get(1)) else {
            return 0.0;
        };
        let rate = if read < before {
            tick.rate.max((after - before) / (ended - began))
        } else {
            (after - before) / (ended - began)
        };
        if tick.backlog > A_HANDFUL && rate > 0.0 { self.time - began - (read - before) / rate } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lag_is_the_age_of_the_oldest_record_and_not_the_backlog_over_the_rate() {
        // 1,000 records come in each of 10 s, and none after. 100 are read each second.
        let mut counter = Counter::new(100.0, 0, Some(60.0));
        for second in 1..=100 {
            let (rate, backlog) =
                (if second <= 10 { 1000.0 } else { 0.0 }, f64::from(1000 * second.min(10) - 100 * second));
            counter.add(&Tick { span: 1.0, backlog, rate, subtasks: 1.0, slots: 1 });
        }
        assert_eq!((counter.tally.peak_lag_seconds, counter.tally.over_max_lag_seconds), (89.0, Some(33.0)));
    }
}
