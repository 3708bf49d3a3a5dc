//! A job's events, the newest first. Each links to the time around it.

use itertools::Itertools;
use maud::{Markup, html};

use super::address::{JobAddress, has_all};
use super::frame;
use super::range::field;
use crate::engine::{Class, Reason, Seconds, words};
use crate::past::{Note, timestamp};
use crate::report::html::{moment, said};
use crate::trace::Trace;

const ROWS: usize = 100;
const AROUND: Seconds = 900.0;

type Event = (Seconds, Note);

/// Those that a swinging load brings over and over, and that change nothing.
fn is_routine(note: &Note) -> bool {
    note.reason.parse().is_ok_and(|reason: Reason| {
        reason.class() == Class::Quiet || matches!(reason, Reason::Measuring | Reason::CatchingUp | Reason::JobNotReady)
    })
}

pub fn events(trace: &Trace, address: &JobAddress) -> Markup {
    let is_wanted = |(_, note): &&Event| has_all(&format!("{} {}", note.reason, note.message), &address.find);
    let found: Vec<&Event> = trace.events.iter().rev().filter(is_wanted).collect();
    let shown = &found.iter().copied().skip(address.skip).take(ROWS).collect_vec();
    let are_alike = |(_, left): &&Event, (_, right): &&Event| {
        address.find.is_empty() && (left.reason == right.reason || (is_routine(left) && is_routine(right)))
    };
    html! {
        div.controls {
            h2 #events { "Events" }
            (frame::search("job#events", "Find an event, such as JobRestarted", &address.find, &address.fields()))
        }
        @if found.is_empty() { p { "There is no such event in this time." } } @else {
            ul.events {
                @for run in shown.chunk_by(are_alike) {
                    li id=(id(run[0].0, &run[0].1)) {
                        (event(run[0], address))
                        @if run.len() > 1 {
                            details {
                                summary { (words::count(run.len() - 1, "earlier event")) " of this kind" }
                                @for one in &run[1..] { div id=(id(one.0, &one.1)) { (event(one, address)) } }
                            }
                        }
                    }
                }
            }
            (frame::pager("event", address.skip, ROWS, found.len(), |skip| JobAddress { skip, ..address.clone() }.link() + "#events"))
        }
    }
}

fn id(at: Seconds, note: &Note) -> String {
    format!("e{}{}", timestamp(at).as_millisecond(), note.reason)
}

/// The link goes to a fixed time, so it still finds the event tomorrow.
pub fn dated(at: Seconds, note: &Note, address: &JobAddress) -> Markup {
    let around = JobAddress { from: field(at - AROUND), until: field(at + AROUND), ..JobAddress::of(&address.owner()) };
    html! { a href={ (around.link()) "#" (id(at, note)) } { (moment(at)) } }
}

fn event((at, note): &Event, address: &JobAddress) -> Markup {
    html! { div.event { (dated(*at, note, address)) span { (said(&note.reason, &note.message)) } } }
}
