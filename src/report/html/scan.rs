//! A scan as one page, to send to a colleague.

use maud::html;

use super::parts::{Head, moment, page};
use super::{findings, graph};
use crate::analysis::Scan;
use crate::engine::{Seconds, words};
use crate::report::scan::{HEADER, caveat, cells, remarks, total};

pub fn scan(scan: &Scan, at: Seconds) -> String {
    let (title, total) = (format!("{}, the worst first", words::count(scan.jobs.len(), "Flink job")), total(scan));
    let body = html! {
        main {
            h1 { (title) }
            p { "At " (moment(at)) ". " (caveat(scan)) }
            div.scrolls tabindex="0" role="region" aria-label="The jobs" {
                table {
                    thead { tr { @for name in HEADER.iter().take(total.len()) { th { (name) } } } }
                    tbody {
                        @for (number, job) in scan.jobs.iter().enumerate() {
                            tr {
                                th { a href={ "#job-" (number) } { (job.title()) } }
                                @for cell in cells(scan, job).iter().skip(1) { td { (cell) } }
                            }
                        }
                    }
                    tfoot { tr { @for cell in &total { td { b { (cell) } } } } }
                }
            }
            @for (number, job) in scan.jobs.iter().enumerate() {
                section id={ "job-" (number) } {
                    h2 { (job.title()) }
                    @for remark in remarks(job) { p { (remark) "." } }
                    @if job.look.report.assessment.is_some() {
                        details {
                            summary { "Its vertices" }
                            (findings(&job.look.problems, &job.look.assessment))
                            (graph(&job.look.assessment))
                        }
                    }
                }
            }
        }
    };
    page(&Head { title: &title, also_allowed: "form-action 'none'", links: html! {} }, &body)
}
