//! A job's lag, load and sizes over time. The numbers go into the page, and `plots.js` draws them.

use itertools::Itertools;
use maud::{Markup, html};
use serde_json::json;

use super::address::JobAddress;
use super::events::dated;
use super::range::Range;
use crate::engine::{Reason, Seconds, words};
use crate::past::Note;
use crate::report::html::moment;
use crate::trace::{Point, Trace};

/// A longer time without a sample is drawn as a gap. A plain rescale takes less.
const LONGEST_PAUSE: Seconds = 45.0;
const MOST_VERTICES: usize = 5;
const MOST_RESTARTS_LISTED: usize = 5;

/// The points, with `None` for each gap between two.
fn with_gaps(trace: &Trace, step: Seconds) -> Vec<(Seconds, Option<&Point>)> {
    let mut all: Vec<(Seconds, Option<&Point>)> = Vec::new();
    for point in &trace.points {
        let before = all.last().map(|&(at, _)| at);
        let gap = before.filter(|before| point.at - f64::from(point.span) - before > step.max(LONGEST_PAUSE));
        all.extend(gap.map(|before| (before + 1.0, None)));
        all.push((point.at.round(), Some(point)));
    }
    all
}

/// A restart is recorded once its downtime is known. The first moment that its message names is its own.
fn restarted_at(recorded: Seconds, note: &Note) -> Seconds {
    let named =
        note.message.split([' ', ',']).find_map(|word| word.trim_end_matches(':').parse::<jiff::Timestamp>().ok());
    named.map_or(recorded, |at| at.as_duration().as_secs_f64())
}

/// The positions and names of the vertices whose size has changed the most.
fn resized(trace: &Trace) -> Vec<(usize, &str)> {
    let Some(last) = trace.points.back() else { return Vec::new() };
    let spread = |&(at, name): &(usize, &str)| {
        let sizes = trace.points.iter().filter_map(|point| size_of(point, at, name));
        sizes.minmax().into_option().map_or(0, |(least, most)| most - least)
    };
    let vertices = last.sizes.iter().map(|(name, _)| &**name).enumerate();
    vertices
        .filter(|vertex| spread(vertex) > 0)
        .sorted_by_cached_key(|vertex| std::cmp::Reverse(spread(vertex)))
        .take(MOST_VERTICES)
        .collect()
}

fn size_of(point: &Point, at: usize, name: &str) -> Option<u32> {
    point.sizes.get(at).filter(|(known, _)| **known == *name).map(|&(_, size)| size)
}

fn subtasks(point: &Point) -> f64 {
    point.sizes.iter().map(|&(_, size)| f64::from(size)).sum()
}

type Line<'a> = (&'a str, Box<dyn Fn(&Point) -> Option<f64> + 'a>);

fn line<'a, N: Into<f64>>(name: &'a str, number: impl Fn(&Point) -> N + 'a) -> Line<'a> {
    (name, Box::new(move |point| Some(number(point).into()).filter(|number: &f64| !number.is_nan())))
}

pub fn charts(trace: &Trace, range: &Range, address: &JobAddress) -> Markup {
    let points = with_gaps(trace, range.step());
    let restarts =
        trace.events.iter().filter(|(_, note)| note.reason == Reason::JobRestarted.to_string()).collect_vec();
    let marks = restarts
        .iter()
        .map(|(at, note)| json!({"at": restarted_at(*at, note), "why": words::printable(&note.message, 300)}));
    let times = points.iter().map(|&(at, _)| at).collect_vec();
    let shared = json!({"since": range.since, "until": range.until, "times": times, "restarts": marks.collect_vec()});

    let chart = |id: &str, title: &str, write: fn(f64) -> String, lines: &[Line]| {
        let tenths = |number: f64| (number * 10.0).round() / 10.0;
        let values = |(name, number): &Line| json!({"name": name, "values": points.iter().map(|&(_, point)| number(point?).map(tenths)).collect_vec()});
        let known = || trace.points.iter().filter_map(|point| Some((point.at, lines[0].1(point)?)));
        html! {
            figure id=(id) {
                figcaption {
                    b { (title) } " "
                    @if let Some((at, last)) = known().next_back() {
                        (write(last))
                        @if range.last.is_some() && range.until - at <= range.step().max(LONGEST_PAUSE) { " now" }
                        @else { " when last seen, at " (moment(at)) }
                        ", and " (write(known().map(|(_, number)| number).fold(0.0, f64::max))) " at most"
                    } @else { "is not known in this time" }
                }
                div.plot data-kind=(id) data-lines=(json!(lines.iter().map(values).collect_vec()).to_string()) {}
            }
        }
    };
    let vertices = resized(trace)
        .into_iter()
        .map(|(at, name)| line(name, move |point| size_of(point, at, name).map_or(f64::NAN, f64::from)));
    let sizes = [line("All", subtasks)].into_iter().chain(vertices).collect_vec();
    html! {
        div #charts.charts data-shared=(shared.to_string()) {
            (chart("lag", "Lag", words::duration, &[line("Lag", |point| point.lag)]))
            (chart("load", "Input/s", words::amount, &[line("Input/s", |point| point.arrivals_per_second)]))
            (chart("backlog", "Backlog", words::amount, &[line("Records", |point| point.backlog)]))
            (chart("sizes", "Subtasks", |subtasks| format!("{subtasks:.0}"), &sizes))
        }
        p.legend { "Drag across a chart to look closer. A dashed line is a restart: point at it for its cause. Times are in UTC." }
        @if !restarts.is_empty() {
            ol #restarts.restarts reversed start=(restarts.len()) aria-label="Restarts, by their numbers in the charts" {
                @for (at, note) in restarts.iter().rev().take(MOST_RESTARTS_LISTED) {
                    li { (dated(*at, note, address)) " " (words::printable(&note.message, 2000)) }
                }
            }
            @if restarts.len() > MOST_RESTARTS_LISTED {
                @let all = JobAddress { find: Reason::JobRestarted.to_string(), skip: 0, ..address.clone() };
                p { a #all-restarts href={ (all.link()) "#events" } { "All " (restarts.len()) " records of restarts" } }
            }
        }
    }
}
