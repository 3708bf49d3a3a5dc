//! A connector's own count of the records that wait, such as `pendingRecords`.
//!
//! Kafka's is as of each partition's last fetch, and leaves out the partitions that a run has yet to read from. While a slow
//! reader works through one fetch, it falls by just what is read, as if nothing arrived, and it leaps at the next.

use std::collections::VecDeque;

use crate::engine::{
    A_FEW_SAMPLES, Backlog, Gauges, Look, Offsets, READINGS, Reading, Seconds, Witness, begun, count, of_all_partitions,
};

/// The share of the partitions that counts as all of them, as a few may be empty.
const NEARLY_ALL: f64 = 0.8;
/// The fetches for each reader after which Kafka's count has surely been renewed.
const FETCHES: f64 = 2.0;
/// A fetch waits a round for its turn, and its count stands for the next. It also leaves out the round that is held.
const STALE_ROUNDS: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Counted {
    pub backlog: Backlog,
    /// It was renewed within this interval. Otherwise its growth is a mean since the last renewal, or unknown.
    pub is_fresh: bool,
    /// How long the readers take to get through their partitions, where they do so often.
    pub round: Option<Seconds>,
}

impl Counted {
    /// With all that it may have yet to see, for a source that reads this many records a second.
    pub fn at_most(&self, read: f64) -> Option<f64> {
        Some(self.backlog.records + STALE_ROUNDS * self.round? * (read + self.backlog.growth?.max(0.0)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Count {
    /// At the last renewal of a stale count: the records read or counted, and the fetches. And the time since.
    renewed: Option<(f64, f64, Seconds)>,
    arrivals: Option<f64>,
    /// The last readings of what had arrived in all partitions, with what had been read by then. Newest first.
    ends: VecDeque<(f64, f64)>,
    rounds: Rounds,
}

/// How fast the readers get through all of their partitions.
#[derive(Clone, Debug, Default)]
struct Rounds {
    /// The offsets as the present round began, and the time since.
    present: Option<(Offsets, Seconds)>,
    last_took: Seconds,
    done: f64,
}

impl Rounds {
    fn record(&mut self, Gauges { span, before, after }: &Gauges) {
        let (Some(old), Some(new)) = (&before.offsets, &after.offsets) else { return *self = Self::default() };
        let (began, time) = self.present.get_or_insert_with(|| (old.clone(), 0.0));
        *time += span;
        if have_nearly_all_moved(began, new) {
            *self = Self { present: None, last_took: *time, done: self.done + 1.0 };
        }
    }

    /// `None` until there have been two, and if they take more than a few samples of this span.
    fn each_takes(&self, span: Seconds) -> Option<Seconds> {
        let took = self.last_took.max(self.present.as_ref().map_or(0.0, |(_, time)| *time));
        (self.done >= 2.0 && took < A_FEW_SAMPLES + span / 2.0).then_some(took)
    }
}

impl Count {
    /// `assumed` stands for the arrivals until a stale count has been renewed.
    pub fn record(&mut self, look: &Look, partitions: Option<u32>, assumed: Option<f64>) -> Option<Counted> {
        let Gauges { span, before, after } = look.gauges;
        let counted = after.source.backlog?;
        // Up to one fetch behind, it shows only the rest of that fetch.
        let is_past_a_fetch = counted > look.read * span / 2.0;
        // Until more waits than a round of fetches takes, each round is longer than the last.
        if counted > look.read * self.rounds.last_took.max(*span) {
            self.rounds.record(look.gauges);
        }
        let round = self.rounds.each_takes(*span);
        // Until a run has read a record, its count is 0, or is the last run's.
        let had_read = before.source.records > Some(0.0) || after.source.records == before.source.records;
        let growth = before.source.backlog.filter(|_| had_read).map(|old| (counted - old) / span);
        let mut backlog = Backlog::exactly(Witness::PendingRecords, counted, growth);
        if !after.source.is_backlog_stale || (is_renewed(look) && is_past_a_fetch) {
            backlog.with_one_reader = after.source.longest_backlog.unwrap_or(0.0) / counted.max(1.0);
            backlog.in_one_partition =
                partitions.map_or(0.0, |all| backlog.with_one_reader / f64::from(all.div_ceil(look.readers)));
            self.arrivals = growth.map(|growth| (look.read + growth).max(0.0)).or(self.arrivals);
            return Some(Counted { backlog, round, is_fresh: true });
        }
        let mut records = counted;
        if is_past_a_fetch {
            records = self.steadied(after).max(counted);
            self.arrivals = self.arrivals_between_renewals(look, records).or(self.arrivals).or(assumed);
        }
        let arrivals = if look.is_pressed { self.arrivals } else { Some(look.read) };
        let growth = arrivals.map(|arrivals| arrivals - look.read);
        let backlog = Backlog { records, growth, ..backlog };
        Some(Counted { backlog, round, is_fresh: false })
    }

    /// The consumer counts a partition some polls before Flink has an offset for it, so one reading may be too high.
    fn steadied(&mut self, reading: &Reading) -> f64 {
        let read = reading.source.records.unwrap_or(0.0);
        self.ends.retain(|&(_, earlier)| earlier <= read);
        self.ends.push_front((of_all_partitions(reading) + read, read));
        self.ends.truncate(READINGS);
        self.ends.iter().map(|&(end, _)| end).fold(f64::MAX, f64::min) - read
    }

    fn arrivals_between_renewals(&mut self, look: &Look, backlog: f64) -> Option<f64> {
        let Gauges { span, after: Reading { source, .. }, .. } = look.gauges;
        let (end, fetches) = (source.records? + backlog, source.fetches?);
        let renewed = self
            .renewed
            .filter(|&(_, earlier, _)| earlier <= fetches)
            .map(|(end, fetches, time)| (end, fetches, time + span));
        let mut arrivals = None;
        self.renewed = match renewed {
            _ if begun(&look.gauges.after) < NEARLY_ALL => None,
            Some((_, earlier, _)) if fetches - earlier < FETCHES * f64::from(look.readers) => renewed,
            Some((earlier, _, time)) => {
                arrivals = Some(((end - earlier) / time).max(0.0));
                Some((end, fetches, 0.0))
            }
            None => Some((end, fetches, 0.0)),
        };
        arrivals
    }

    /// The source has caught up, so its next backlog has other arrivals.
    pub fn forget(&mut self) {
        *self = Self::default();
    }
}

/// Whether the readers have fetched anew, and got through all partitions. What is unknown counts for it.
fn is_renewed(look: &Look) -> bool {
    let Gauges { before, after, .. } = look.gauges;
    let fetches = before.source.fetches.zip(after.source.fetches);
    let offsets = before.offsets.as_ref().zip(after.offsets.as_ref());
    fetches.is_none_or(|(old, new)| new - old >= FETCHES * f64::from(look.readers))
        && offsets.is_none_or(|(old, new)| have_nearly_all_moved(old, new))
}

fn have_nearly_all_moved(old: &[Option<f64>], new: &[Option<f64>]) -> bool {
    let moved = old.iter().zip(new).filter(|(old, new)| old.is_some() && new > old).count();
    count(moved) >= NEARLY_ALL * count(new.len())
}
