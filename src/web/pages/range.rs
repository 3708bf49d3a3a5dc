//! The time that a job's page shows.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::address::JobAddress;
use crate::engine::Seconds;
use crate::past::timestamp;

/// Each as it is in a link, as it is shown, and in minutes.
const CHOICES: [(&str, &str, f64); 6] = [
    ("30m", "30 min", 30.0),
    ("3h", "3 h", 180.0),
    ("12h", "12 h", 720.0),
    ("1d", "1 day", 1440.0),
    ("7d", "7 days", 10_080.0),
    ("35d", "35 days", 50_400.0),
];
/// About one for each two pixels of a wide chart.
const MOST_POINTS: f64 = 600.0;
const FINEST_STEP: Seconds = 10.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub since: Seconds,
    pub until: Seconds,
    /// The choice by which it ends now, if it does.
    pub last: Option<&'static str>,
}

/// As a browser's field for a date and a time has it.
pub fn field(at: Seconds) -> String {
    timestamp(at).strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

fn parse(text: &str) -> Result<Seconds, String> {
    let at = text.parse::<DateTime>().and_then(|at| TimeZone::UTC.to_timestamp(at));
    at.map(|at| at.as_duration().as_secs_f64())
        .map_err(|_| "Give both the beginning and the end in UTC, such as 2026-03-01T04:30.".to_owned())
}

impl Range {
    pub fn of(address: &JobAddress, now: Seconds) -> Result<Self, String> {
        if !(address.from.is_empty() && address.until.is_empty()) {
            let range = Self { since: parse(&address.from)?, until: parse(&address.until)?, last: None };
            return Some(range)
                .filter(|range| range.since < range.until)
                .ok_or("The end must be after the beginning.".into());
        }
        let chosen = CHOICES.into_iter().find(|&(name, ..)| name == address.last || address.last.is_empty());
        let (name, _, minutes) =
            chosen.ok_or_else(|| format!("`last` must be one of {}.", CHOICES.map(|(name, ..)| name).join(", ")))?;
        Ok(Self { since: now - minutes * 60.0, until: now, last: Some(name) })
    }

    /// The time that one point of a chart stands for.
    pub fn step(&self) -> Seconds {
        ((self.until - self.since).round() / MOST_POINTS / FINEST_STEP).ceil().max(1.0) * FINEST_STEP
    }

    /// Whether it is the same view, at a later moment.
    pub fn continues(&self, earlier: &Self) -> bool {
        self == earlier || (self.last.is_some() && self.last == earlier.last)
    }

    pub fn picker(&self, address: &JobAddress) -> Markup {
        let job = JobAddress { find: address.find.clone(), ..JobAddress::of(&address.owner()) };
        html! {
            div.controls {
                nav.choices aria-label="Time range" {
                    @for (name, shown, _) in CHOICES {
                        a href={ (JobAddress { last: name.into(), ..job.clone() }.link()) "#past" }
                            aria-current=[(self.last == Some(name)).then_some("true")] { (shown) }
                    }
                }
                form #range action="job#past" {
                    @for (name, value) in job.fields() { @if !value.is_empty() { input type="hidden" name=(name) value=(value); } }
                    label { "From " input type="datetime-local" step="1" name="from" required value=(field(self.since)); }
                    label { "until " input type="datetime-local" step="1" name="until" required value=(field(self.until)); }
                    button { "Show, in UTC" }
                }
            }
        }
    }
}
