//! A replay as one page: what ran, against what Weir would have done.

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{Head, moment, page, said};
use crate::analysis::{Comparison, Stretch};
use crate::engine::{count, words};
use crate::report::comparison::rows;

const MOST_RESCALES: usize = 200;

pub fn replay(job: &str, outcome: &Comparison) -> String {
    let (title, runs) = (format!("What Weir would have done with \"{job}\""), [&outcome.recorded, &outcome.replayed]);
    let courses = runs.map(|run| run.course.as_slice());
    let body = html! {
        main {
            h1 { (title) }
            p { "From " (moment(outcome.since)) " to " (moment(outcome.until)) }
            table {
                thead { tr { td {} th.number { "What ran" } th.number { "With Weir" } } }
                tbody { @for [name, recorded, replayed] in rows(runs) { tr { th { (name) } td.number { (recorded) } td.number { (replayed) } } } }
            }
            p { "In the plots, the dashed line is what ran, and the solid one is the replay." }
            (plot("Records a second", courses, |at| at.arrivals, words::amount))
            (plot("Subtasks", courses, |at| at.subtasks, |subtasks| subtasks.to_string()))
            (plot("Lag", courses, |at| at.lag, words::duration))
            @for note in &outcome.notes { p.note { (note) "." } }
            h2 { "The rescales of the replay" }
            @for (at, note) in outcome.rescales.iter().take(MOST_RESCALES) { p { (moment(*at)) " " (said(&note.reason, &note.message)) } }
        }
    };
    page(&Head { title: &title, also_allowed: "form-action 'none'", links: html! {} }, &body)
}

fn plot(name: &str, courses: [&[Stretch]; 2], value: fn(&Stretch) -> f64, write: fn(f64) -> String) -> Markup {
    let top = courses.into_iter().flatten().map(value).fold(1.0, f64::max);
    let points = |course: &[Stretch]| {
        let point = |(at, stretch)| {
            format!("{:.1},{:.1}", 1000.0 * count(at) / count(course.len()), 98.0 - 96.0 * value(stretch) / top)
        };
        course.iter().enumerate().map(point).join(" ")
    };
    let title = format!("{name}, from 0 to {}", write(top));
    html! {
        h2 { (title) }
        svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img" aria-label=(title) style="width:100%;height:140px;background:var(--tint)" {
            @for (course, style) in courses.into_iter().zip(["stroke:var(--low);stroke-dasharray:4 3", "stroke:var(--link)"]) {
                polyline points=(points(course)) style=(style) fill="none" stroke-width="1.5" vector-effect="non-scaling-stroke" {}
            }
        }
    }
}
