//! Finds a daily or weekly pattern in what reached each source, and foretells its next peak.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::engine::{FAR_MORE, FORECAST_SLOT, LoadForecast, Moment, Outlook, Seconds, count, whole};
use crate::past::Snapshot;

const DAY: u32 = 144;
const WEEK: u32 = 7 * DAY;
/// How much of the past a forecast can use, and how often it should be made anew.
pub const LOOKS_BACK: Seconds = 35.0 * 86_400.0;
pub const RENEW_EVERY: Seconds = 3600.0;
/// One that was not renewed for this many slots has not been checked against what came.
const LASTS: u32 = 18;
/// In slots: how early it acts, how long a climb may pause, how long it may last, and how late a peak may be.
const LEAD: u32 = 2;
const PAUSE: u32 = 6;
const LONGEST_CLIMB: u32 = 72;
const LATE: u32 = 2;

type Series = BTreeMap<u32, Mean>;

#[derive(Clone, Copy, Debug, Default)]
struct Mean {
    records: f64,
    time: Seconds,
}

/// Slots are numbered from the Unix epoch.
fn slot(moment: Seconds) -> u32 {
    whole(moment / FORECAST_SLOT).clamp(6 * WEEK, u32::MAX - WEEK)
}

/// The number that a slot has by the zone's clocks, by which people's days go.
fn local(slot: u32, zone: &TimeZone) -> u32 {
    let length = whole(FORECAST_SLOT).cast_signed();
    let offset =
        Timestamp::from_second(i64::from(slot) * i64::from(length)).map_or(0, |at| zone.to_offset(at).seconds());
    slot.saturating_add_signed(offset / length)
}

/// What reached each source, by its id.
#[derive(Clone, Debug, Default)]
pub struct Traffic(BTreeMap<String, Series>);

impl Traffic {
    pub fn of(snapshots: &[Snapshot]) -> Self {
        let mut traffic = Self::default();
        for snapshot in snapshots {
            traffic.add(snapshot);
        }
        traffic
    }

    pub fn add(&mut self, snapshot: &Snapshot) {
        for (vertex, measure) in &snapshot.vertices {
            let (Some(rate), span) = (measure.arrivals_per_second, measure.span_seconds) else { continue };
            let mean = self.0.entry(vertex.id.clone()).or_default().entry(slot(snapshot.at - span / 2.0)).or_default();
            *mean = Mean { records: mean.records + rate * span, time: mean.time + span };
        }
    }

    /// It uses nothing from `now` on. The error says why no source has a pattern to go by.
    pub fn forecast(&self, now: Seconds, zone: &TimeZone) -> Result<Arc<dyn LoadForecast>, String> {
        let (now, mut sources, mut doubt) = (slot(now), BTreeMap::new(), Doubt::TooShort);
        for (source, series) in &self.0 {
            let known = series.range(now - whole(LOOKS_BACK / FORECAST_SLOT)..now).filter(|(_, mean)| mean.time > 0.0);
            let rates = known.map(|(&slot, mean)| (local(slot, zone), (mean.records / mean.time).max(0.0))).collect();
            let tried = [Season::Week, Season::KindOfDay, Season::Day]
                .map(|season| Pattern { rates: &rates, season, now: local(now, zone) }.if_it_held());
            doubt = tried.iter().filter_map(|one| one.as_ref().err().copied()).fold(doubt, Doubt::max);
            if let Some((pattern, _)) = tried.into_iter().flatten().min_by(|left, right| left.1.total_cmp(&right.1)) {
                let slots = (now - LATE..now + LASTS + LONGEST_CLIMB + PAUSE).map(|slot| local(slot, zone));
                sources.insert(source.clone(), slots.map(|slot| pattern.expected(slot).unwrap_or(0.0)).collect());
            }
        }
        if sources.is_empty() { Err(doubt.to_string()) } else { Ok(Arc::new(Forecast { made: now, sources })) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
enum Doubt {
    #[display(
        "a daily pattern needs three days of history, and a weekly one two weeks, with at most a tenth of each day \
         missing"
    )]
    TooShort,
    #[display("the load shows no daily or weekly pattern that has held")]
    NoPattern,
    #[display("the load has left its pattern, so the forecast stands down until that holds again")]
    WasWrong,
}

/// Which of the earlier days foretell a day.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Season {
    Day,
    /// Working days foretell each other, and so do the days of weekends.
    KindOfDay,
    Week,
}

/// Its slots are numbered by the zone's clocks.
struct Pattern<'a> {
    rates: &'a BTreeMap<u32, f64>,
    season: Season,
    now: u32,
}

/// How a pattern did over some slots, each foretold from the days before it.
struct Score {
    /// As a share of the mean load.
    error: f64,
    /// The peak that it foretold came.
    had_its_peak: bool,
    /// The load had a peak, and the pattern explains it far better than a level line.
    is_telling: bool,
}

fn is_at_a_weekend(slot: u32) -> bool {
    // The epoch was a Thursday.
    matches!(slot / DAY % 7, 2 | 3)
}

impl Pattern<'_> {
    /// The median of the same slot on the last seven such days, so that one odd day changes nothing.
    fn expected(&self, slot: u32) -> Option<f64> {
        let earlier = |every: u32| (1..=7).filter_map(move |times| slot.checked_sub(times * every));
        let rate = |earlier: u32| self.rates.get(&earlier).copied();
        let mut rates: Vec<f64> = match self.season {
            Season::Day => earlier(DAY).filter_map(rate).collect(),
            Season::KindOfDay => {
                earlier(DAY).filter(|&other| is_at_a_weekend(other) == is_at_a_weekend(slot)).filter_map(rate).collect()
            }
            Season::Week => earlier(WEEK).filter_map(rate).collect(),
        };
        if rates.is_empty() && self.season == Season::KindOfDay {
            return Pattern { season: Season::Day, ..*self }.expected(slot);
        }
        rates.sort_by(f64::total_cmp);
        Some(rates.get(rates.len() / 2)?.midpoint(rates[(rates.len() - 1) / 2]))
    }

    fn score(&self, slots: Range<u32>) -> Option<Score> {
        let all = slots.len();
        let pairs: Vec<(f64, f64)> =
            slots.filter_map(|slot| Some((self.expected(slot)?, *self.rates.get(&slot)?))).collect();
        if pairs.len() < all * 9 / 10 {
            return None;
        }
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            pairs.iter().map(|&(expected, actual)| of(expected, actual)).sum::<f64>() / count(pairs.len())
        };
        let level = mean(&|_, actual| actual);
        let (error, flat) =
            (mean(&|expected, actual| (expected - actual).abs()), mean(&|_, actual| (level - actual).abs()));
        let (foretold, peak) =
            pairs.iter().fold((0.0_f64, 0.0_f64), |most, pair| (most.0.max(pair.0), most.1.max(pair.1)));
        Some(Score {
            error: error / level.max(f64::MIN_POSITIVE),
            had_its_peak: peak * FAR_MORE >= foretold,
            is_telling: error < 0.5 * flat && peak >= 1.2 * level,
        })
    }

    /// It must have foretold the last days as a whole, so that one holiday does not discredit it, and the last day's
    /// peak must have come. Returns it with its error.
    fn if_it_held(self) -> Result<(Self, f64), Doubt> {
        let score = |days: u32| self.score(self.now - days * DAY..self.now);
        let scores: Vec<Score> = [2, 4, 7, 14].into_iter().filter_map(score).collect();
        let (last_day, error) = score(1).zip(scores.first().map(|recent| recent.error)).ok_or(Doubt::TooShort)?;
        if !scores.iter().any(|score| score.is_telling && score.error <= 0.25) {
            return Err(Doubt::NoPattern);
        }
        if last_day.had_its_peak { Ok((self, error)) } else { Err(Doubt::WasWrong) }
    }
}

/// The rates to expect in the coming hours.
#[derive(Debug)]
struct Forecast {
    made: u32,
    /// By source id, for each slot from [`LATE`] before it was made.
    sources: BTreeMap<String, Vec<f64>>,
}

impl Forecast {
    /// Those of the last slots, and those from the present one on.
    fn rates(&self, source: &str, now: Moment) -> Option<(&[f64], &[f64])> {
        let age = slot(now.0).checked_sub(self.made).filter(|&age| age < LASTS)?;
        self.sources.get(source)?.get(age as usize..)?.split_at_checked(LATE as usize)
    }
}

impl LoadForecast for Forecast {
    fn coming(&self, source: &str, now: Moment) -> Option<&[f64]> {
        Some(self.rates(source, now)?.1)
    }

    fn outlook(&self, source: &str, now: Moment) -> Option<Outlook> {
        let (past, coming) = self.rates(source, now)?;
        let mut peak = (*coming.first()?, 0);
        let mut last_rise = peak;
        for (away, &rate) in (0..=LONGEST_CLIMB).zip(coming) {
            if away > last_rise.1 + PAUSE {
                break;
            }
            peak = if rate > peak.0 { (rate, away) } else { peak };
            last_rise = if rate > 1.02 * last_rise.0 { (rate, away) } else { last_rise };
        }
        let soon = coming.iter().take(1 + LEAD as usize).copied().fold(0.0, f64::max);
        let (lately, peak_in) =
            (past.iter().copied().fold(coming[0], f64::min), f64::from(last_rise.1) * FORECAST_SLOT);
        Some(Outlook { lately, soon: (soon > 1.01 * coming[0]).then_some(soon), peak: peak.0, peak_in })
    }
}
