//! When the records that wait for a source came. A backlog is read in that order, so this gives its age and its deadlines.

use itertools::Itertools;

use crate::engine::{CLEARLY_MORE, Intake, LATELY, LONG_MEMORY, MOST_READINGS, Moment, SLIGHT, Seconds};

#[derive(Clone, Debug, Default)]
pub struct Queue {
    /// How many records had come by each moment, the oldest first. Older moments are kept further apart.
    arrived: Vec<(Moment, f64)>,
    waiting: f64,
    /// When the load last all but stopped.
    pub paused_at: Option<Moment>,
}

impl Queue {
    /// The rates also stand for any time since the last sample that was not measured, such as a restart.
    ///
    /// An estimate of the arrival rate trails the start and the end of a burst. So where the whole backlog has built up
    /// under watch, what has arrived is what has been read and what waits, and an earlier claim of more is taken back.
    pub fn record(&mut self, at: Moment, span: Seconds, intake: &Intake, has_seen_it_begin: bool) {
        if self.arrived.last().is_none_or(|&(last, _)| last >= at) {
            self.arrived = vec![(at + -span, 0.0)];
        }
        let (last, before) = self.arrived[self.arrived.len() - 1];
        let (time, backlog) = (at - last, intake.growth().map(|_| intake.surely_waiting()));
        let total = match backlog.filter(|_| has_seen_it_begin) {
            Some(backlog) => before + intake.read * time + backlog - self.waiting,
            None => before + intake.arrivals().max(0.0) * time,
        };
        if backlog.is_some() && intake.arrivals() < SLIGHT * self.mean(LATELY) {
            self.paused_at = Some(at);
        }
        self.waiting = backlog.unwrap_or(self.waiting);
        let arrived = &mut self.arrived;
        for (_, by_then) in &mut *arrived {
            *by_then = by_then.min(total);
        }
        arrived.push((at, total));
        if arrived.len() > MOST_READINGS {
            let blur = |index: &usize| (arrived[index + 1].0 - arrived[index - 1].0) / (at - arrived[*index].0);
            let needless = (1..arrived.len() - 1).min_by(|left, right| blur(left).total_cmp(&blur(right)));
            arrived.remove(needless.unwrap_or(0));
        }
    }

    /// Each moment's age, with the records that have come since, the newest first.
    fn back(&self) -> impl Iterator<Item = (Seconds, f64)> {
        let (now, total) = self.arrived.last().copied().unwrap_or_default();
        self.arrived.iter().rev().map(move |&(at, by_then)| (now - at, total - by_then))
    }

    /// Of the oldest of this many records. `None` if more wait than it has seen come.
    pub fn age(&self, backlog: f64) -> Option<Seconds> {
        let ((newer, fewer), (older, more)) =
            self.back().zip(self.back().skip(1)).find(|(_, older)| older.1 >= backlog)?;
        Some(newer + (older - newer) * (backlog - fewer) / (more - fewer).max(f64::MIN_POSITIVE))
    }

    /// The records a second that have come in this time, or in as much of it as it knows.
    pub fn mean(&self, window: Seconds) -> f64 {
        let mut steps = self.back().zip(self.back().skip(1));
        match steps.find(|(_, older)| older.0 >= window) {
            Some(((newer, fewer), (older, more))) => {
                (fewer + (more - fewer) * (window - newer) / (older - newer)) / window
            }
            None => self.back().last().map_or(0.0, |(time, records)| records / time.max(f64::MIN_POSITIVE)),
        }
    }

    /// Whether the load has clearly fallen at some point of the last half hour, from one stretch of minutes to the next.
    pub fn has_fallen(&self) -> bool {
        let (stretch, known) = (LONG_MEMORY / 2.0, self.back().last().map_or(0.0, |(age, _)| age));
        let ends = (0..=6).map(|stretches| f64::from(stretches) * stretch).take_while(|&age| age <= known);
        let totals = ends.map(|age| if age > 0.0 { self.mean(age) * age } else { 0.0 });
        totals.tuple_windows().any(|(now, middle, start)| (middle - now) * CLEARLY_MORE < start - middle)
    }

    /// The least steady rate at which all that has come within `window` would have been read after at most `wait`.
    pub fn least_rate(&self, window: Seconds, wait: Seconds) -> f64 {
        let lately = self.back().take_while(|&(age, _)| age <= window);
        lately.map(|(age, records)| records / (age + wait)).fold(0.0, f64::max)
    }

    /// The longest that any record of a backlog will have waited, if it is read at this rate.
    pub fn longest_wait(&self, backlog: f64, rate: f64) -> Seconds {
        let waiting = self.back().take_while(|&(_, newer)| newer < backlog);
        waiting.map(|(age, newer)| age + (backlog - newer) / rate).fold(0.0, f64::max)
    }

    /// The records a second at which a backlog must be read for none of it to get older than `allowed`. No record is
    /// given less than `least` time.
    pub fn pace(&self, backlog: f64, allowed: Seconds, least: Seconds) -> f64 {
        self.back().map(|(age, newer)| (backlog - newer) / (allowed - age).max(least)).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 10 records a second for an hour, then 1,000 for a minute, then 10 for two minutes.
    fn after_a_spike() -> Queue {
        let mut queue = Queue::default();
        for step in 1..=378 {
            let read = if (361..=366).contains(&step) { 1000.0 } else { 10.0 };
            queue.record(Moment(f64::from(step) * 10.0), 10.0, &Intake { read, backlog: None }, false);
        }
        queue
    }

    #[test]
    fn the_backlog_of_a_spike_is_as_old_as_the_spike() {
        let queue = after_a_spike();
        assert!(queue.age(31_200.0).is_some_and(|age| (age - 150.0).abs() < 15.0), "{:?}", queue.age(31_200.0));
        assert_eq!(queue.age(600.0), Some(60.0));
        assert_eq!(queue.age(1e6), None);
        assert!((queue.mean(300.0) - 208.0).abs() < 5.0, "{}", queue.mean(300.0));
    }

    #[test]
    fn the_pace_is_set_by_the_records_with_the_least_time_left() {
        let pace = after_a_spike().pace(61_200.0, 240.0, 30.0);
        assert!((450.0..=550.0).contains(&pace), "{pace}");
    }
}
