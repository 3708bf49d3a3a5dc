//! Finds a source's arrival rate and backlog from the age of the records that it reads.
//!
//! A record that is read at some position, and was written at some moment, says how many had arrived by then. A line
//! through such points has the arrival rate as its slope, and is as far above the reader's position as the backlog is long.
//!
//! Timestamps count only while the source has no time to spare, so a job that keeps up is never late by them.

mod calm;
mod from_calm;
mod from_sweeps;
mod line;

use self::calm::Calm;
use self::from_calm::FromCalm;
use self::from_sweeps::FromSweeps;
use self::line::{Mark, Read};
use crate::engine::{Backlog, Look, Measurement, Moment, Seconds, Shares, Witness};

/// Records that were written this many times as fast as they are read tell of too short a time to say what has come since,
/// as after a bulk load.
const FURTHEST: f64 = 20.0;

#[derive(Clone, Debug)]
enum Spell {
    FromCalm(FromCalm),
    /// The source was behind when Weir first saw it.
    FromSweeps(FromSweeps),
}

#[derive(Clone, Debug, Default)]
pub struct EventTime {
    /// The run, the moment at which its tasks' clock read 0, and the records that were read before it.
    run: Option<(u64, Moment, f64)>,
    last: Option<(Mark, f64)>,
    calm: Option<Box<Calm>>,
    /// Since the source last kept up.
    spell: Option<Box<Spell>>,
    rate_holds_for: Seconds,
    latest_lag: Seconds,
    /// While the source reads a bulk load, what is taken to arrive meanwhile: as much as before it.
    pub arrivals_beside_bulk: Option<f64>,
}

impl EventTime {
    /// `None` if the source keeps up, or its timestamps say nothing.
    pub fn record(&mut self, job: &Measurement, at: usize, look: &Look) -> Option<Backlog> {
        let is_same_run = self.run.is_some_and(|(run, ..)| run == job.run);
        self.arrivals_beside_bulk.take_if(|_| !look.is_pressed);
        let read = self.read(job, at, look)?;
        self.latest_lag = read.lag.mean;
        let has_risen = self.calm.as_ref().is_some_and(|calm| calm.is_exceeded_by(read.lag.mean));
        if !look.is_pressed && (self.spell.is_some() || !has_risen) {
            let follows_calm = self.spell.take().is_none() && is_same_run;
            self.calm.get_or_insert_default().record(&read, follows_calm);
            return None;
        }
        if let Some(calm) = self.calm.as_mut().filter(|_| !look.is_pressed) {
            calm.note_pace(&read);
        }
        let spell = self.spell.get_or_insert_with(|| {
            Box::new(match &self.calm {
                Some(calm) => Spell::FromCalm(FromCalm::after(calm, is_same_run)),
                None => Spell::FromSweeps(FromSweeps::default()),
            })
        });
        let line = match (&mut **spell, &self.calm) {
            (Spell::FromCalm(fit), Some(calm)) => Some(fit.add(&read, calm)),
            (Spell::FromSweeps(fit), _) => fit.add(&read, job.run_age, job[at].has_rested_for),
            (Spell::FromCalm(_), None) => None,
        };
        let keeps_time = self.calm.as_ref().is_none_or(|calm| calm.keeps_time());
        let line = line.filter(|_| look.is_pressed && keeps_time)?;
        if line.rate > FURTHEST * look.read {
            self.arrivals_beside_bulk = Some(self.calm.as_ref().map_or(0.0, |calm| calm.rate));
            return None;
        }
        self.rate_holds_for = read.mark.at - line.through.at;
        let backlog = |rate: f64| (line.through.records + rate * self.rate_holds_for - read.mark.records).max(0.0);
        let records = backlog(line.rate);
        let share = line.longest_partition / records.max(1.0);
        Some(Backlog {
            witness: if read.lag.is_from_service { Witness::ConnectorLag } else { Witness::EventTime },
            records,
            at_least: (backlog(line.rate / (1.0 + line.doubt)) - line.unproven).max(0.0),
            growth: (line.doubt < 1.0).then_some(line.rate - look.read),
            doubt: line.doubt,
            with_one_reader: share.min(1.0),
            in_one_partition: share.min(1.0),
        })
    }

    /// How long the record that was read last had waited. Only a source that has been seen to keep up tells.
    pub fn age_of_latest(&self) -> Option<Seconds> {
        Some(self.latest_lag - self.calm.as_ref()?.zero())
    }

    /// As they were while the source kept up, and each partition was read as it was written.
    pub fn shares(&self) -> Option<Shares> {
        self.calm.as_ref()?.shares()
    }

    /// The last estimate of the arrival rate is the mean of this time.
    pub fn rate_holds_for(&self) -> Seconds {
        self.rate_holds_for
    }

    /// Puts the interval on a clock and a count that go on through restarts.
    fn read<'a>(&mut self, job: &Measurement, at: usize, look: &Look<'a>) -> Option<Read<'a>> {
        let source = look.gauges.after.source;
        let (lag, records) = source.time_lag.zip(source.records)?;
        let clock = source.clock.unwrap_or(job.run_age);
        let (_, began, read_before) = *match &mut self.run {
            Some(run) if run.0 == job.run => run,
            other => {
                let began = job.ended + -clock;
                let until_stop =
                    |(last, rate): (Mark, f64)| last.records + rate * (job.run_started - last.at).clamp(0.0, job.span);
                other.insert((job.run, began, self.last.map_or(0.0, until_stop)))
            }
        };
        let mark = Mark { at: began + clock, records: read_before + records };
        self.last = Some((mark, look.read));
        let (gauges, readers, idle) = (look.gauges, look.readers, job.rates(at).idle.unwrap_or(0.0));
        Some(Read { mark, lag, rate: look.read, idle, readers, gauges })
    }
}
