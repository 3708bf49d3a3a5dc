//! The parts of the pages, and the one page that stands alone. The templates escape all that they are given.

mod findings;
mod graph;
mod parts;
mod replay;
mod scan;

pub use findings::{advice, findings};
pub use graph::graph;
pub use parts::{Head, level, moment, page, said};
pub use replay::replay;
pub use scan::scan;

use maud::html;
use url::{Position, Url};

use super::Picture;
use crate::engine::{Seconds, words};

/// For `weir diagnose`: a file to attach to an incident. It has no script, and fetches nothing.
pub fn snapshot(picture: &Picture, cluster: &Url, job_id: &str, at: Seconds) -> String {
    let (verdict, assessment) = (picture.verdict(), picture.assessment);
    let body = html! {
        main {
            h1 { (verdict) }
            p.origin {
                "Job " code { (words::label(job_id)) } " on "
                code { (cluster.scheme()) "://" (cluster[Position::BeforeHost..Position::AfterPath]) } ", at " (moment(at))
            }
            (findings(picture.problems, assessment))
            @if let Some(outlook) = assessment.outlook() { p { (outlook) } }
            (graph(assessment))
            @for note in picture.notes { p.note { (said(&note.reason.to_string(), &note.message)) } }
        }
    };
    page(&Head { title: &verdict, also_allowed: "form-action 'none'", links: html! {} }, &body)
}
