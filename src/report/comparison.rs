//! A replay, beside what really happened.

use serde_json::{Value, json};

use super::columns::{columns, money, paragraphs, sentences, time};
use super::export;
use crate::analysis::{Comparison, RentedRun, Stretch, Tally};
use crate::engine::{whole, words};
use crate::past::timestamp;

const MOST_RESCALES: usize = 50;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

type Figure = (&'static str, fn(&Tally) -> String);

const FIGURES: [Figure; 8] = [
    ("Rescales", |tally| tally.rescales.to_string()),
    ("Time behind", |tally| words::duration(tally.behind_seconds)),
    ("Backlog-seconds", |tally| words::amount(tally.backlog_seconds)),
    ("Peak backlog", |tally| words::amount(tally.peak_backlog)),
    ("Subtask-hours", |tally| format!("{:.2}", tally.subtask_hours)),
    ("Slot-hours", |tally| format!("{:.2}", tally.slot_hours)),
    ("Peak slots", |tally| tally.peak_slots.to_string()),
    ("Peak lag", |tally| words::duration(tally.peak_lag_seconds)),
];
const OVER_MAX_LAG: Figure = ("Time over maxLag", |tally| words::duration(tally.over_max_lag_seconds.unwrap_or(0.0)));

/// Each row's name, and its figure for two runs.
pub fn rows(runs: [&Tally; 2]) -> Vec<[String; 3]> {
    let over = runs[1].over_max_lag_seconds.map(|_| OVER_MAX_LAG);
    FIGURES.into_iter().chain(over).map(|(name, figure)| [name.to_owned(), figure(runs[0]), figure(runs[1])]).collect()
}

/// A run's course in one line, on a scale that ends at `top`.
fn spark(course: &[Stretch], value: fn(&Stretch) -> f64, top: f64) -> String {
    let bar = |part: &[Stretch]| {
        BARS[whole(7.0 * part.iter().map(value).fold(0.0, f64::max) / top.max(1.0) + 0.5).min(7) as usize]
    };
    course.chunks(course.len().div_ceil(60).max(1)).map(bar).collect()
}

fn plot(Comparison { recorded, replayed, .. }: &Comparison) -> String {
    let line = |name: &str, run: &Tally, value: fn(&Stretch) -> f64| {
        let top = recorded.course.iter().chain(&replayed.course).map(value).fold(0.0, f64::max);
        format!(" {name:<20}{}", spark(&run.course, value, top))
    };
    [
        line("Load", replayed, |at| at.arrivals),
        line("Subtasks, recorded", recorded, |at| at.subtasks),
        line("Subtasks, replayed", replayed, |at| at.subtasks),
        line("Lag, recorded", recorded, |at| at.lag),
        line("Lag, replayed", replayed, |at| at.lag),
    ]
    .join("\n")
}

pub fn table(job: &str, outcome: &Comparison) -> String {
    let rescales = outcome.rescales.iter().map(|(at, note)| format!("{} {}: {}", time(*at), note.reason, note.message));
    let rescales = words::some_of(rescales, MOST_RESCALES, "\n");
    let rented = |run: &RentedRun| {
        let [rescales, behind, backlog, ..] = FIGURES.map(|(_, figure)| figure(&run.tally));
        [run.rented_slots.to_string(), rescales, behind, backlog, money(run.cost)]
    };
    let header = ["RENTED SLOTS", "RESCALES", "TIME BEHIND", "BACKLOG-SECONDS", "COST"];
    paragraphs([
        format!("\"{job}\", from {} to {}", time(outcome.since), time(outcome.until)),
        columns(["", "RECORDED", "REPLAYED"], rows([&outcome.recorded, &outcome.replayed])),
        plot(outcome),
        if rescales.is_empty() { rescales } else { format!("In the replay:\n{rescales}") },
        if outcome.burst.is_empty() { String::new() } else { columns(header, outcome.burst.iter().map(rented)) },
        sentences(&outcome.notes),
    ])
}

pub fn json(job: &str, outcome: &Comparison) -> Value {
    json!({
        "job": job,
        "since": timestamp(outcome.since),
        "until": timestamp(outcome.until),
        "recorded": outcome.recorded,
        "replayed": outcome.replayed,
        "events": outcome.rescales.iter().map(export::event).collect::<Value>(),
        "forecastShare": outcome.forecast_share,
        "burst": outcome.burst,
        "notes": outcome.notes,
    })
}
