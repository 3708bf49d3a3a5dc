//! A job's state, written for people and for programs.

mod columns;
pub mod comparison;
mod diagnosis_json;
mod dot;
pub mod export;
mod gutter;
pub mod html;
mod lanes;
mod names;
pub mod outlook;
pub mod scan;
mod table;
pub mod timeline;
pub mod tuning;

pub use columns::or_dash;
pub use diagnosis_json::diagnosis_json;
pub use dot::dot;
pub use table::table;

use crate::analysis::Glimpse;
use crate::engine::{Assessment, Finding, JobProblem, VertexReport, words};

/// One look at a job.
pub struct Picture<'a> {
    pub job: &'a str,
    pub assessment: &'a Assessment,
    pub problems: &'a [JobProblem],
    pub notes: &'a [Finding],
}

impl<'a> Picture<'a> {
    pub fn of(look: &'a Glimpse) -> Self {
        let job = look.report.job.as_ref().map_or("", |job| &job.name);
        Self { job, assessment: &look.assessment, problems: &look.problems, notes: &look.notes }
    }

    fn verdict(&self) -> String {
        let job = words::printable(self.job, 80);
        match self.assessment.bottlenecks.len() {
            0 if self.problems.len() == 1 => format!("\"{job}\" has a problem."),
            0 if !self.problems.is_empty() => format!("\"{job}\" has {} problems.", self.problems.len()),
            0 if self.assessment.inconclusive => format!("Could not tell whether \"{job}\" keeps up."),
            0 => format!("\"{job}\" keeps up."),
            1 => format!("\"{job}\" has a bottleneck."),
            several => format!("\"{job}\" has {several} bottlenecks."),
        }
    }
}

/// The subtasks that run, and those that Weir recommends where they differ.
fn sizes(vertex: &VertexReport) -> String {
    change(vertex.parallelism, vertex.recommended_parallelism)
}

fn change(now: u32, then: u32) -> String {
    if now == then { now.to_string() } else { format!("{now} -> {then}") }
}
