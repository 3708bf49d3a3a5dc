//! One look at a job, which changes nothing: `weir diagnose` takes one, and `weir scan` one of every job.

use std::time::Duration;

use itertools::Itertools;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::control::{InPlace, JobLoop, LiveFlink, Stepped, Unkept, now};
use crate::engine::{
    Assessment, Class, Finding, JobProblem, Mode, Moment, News, Policy, ProblemKind, Reason, Report, words,
};
use crate::past::Layout;

/// Five reads of a cache that lasts 10 s fit into this.
const TIME_LIMIT: Duration = Duration::from_secs(48);
/// A job that gives no measurement at all is waited for no longer than this.
const FIRST_WITHIN: Duration = Duration::from_secs(28);
/// A source that only waits on its fetcher shows in two measurements, not in one.
const MEASUREMENTS: usize = 2;
/// A lag that is found from timestamps needs more, as each reading is far off, and so does a problem that may pass.
const MEASUREMENTS_IN_DOUBT: usize = 4;

/// The worst first. The names are public.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Health {
    Unhealthy,
    Bottleneck,
    Unknown,
    KeepsUp,
}

pub struct Glimpse {
    pub report: Report,
    pub layout: Option<Layout>,
    /// An empty one, if the job could not be measured.
    pub assessment: Assessment,
    pub problems: Vec<JobProblem>,
    pub notes: Vec<Finding>,
}

/// Hears what a look is waiting for.
pub trait Progress {
    /// It is worth a line, also where there is no terminal.
    fn tell(&self, _: String) {}

    fn show(&self, _: &'static str) {}
}

impl Progress for () {}

impl Glimpse {
    /// The error says why Flink or the job could not be found or understood.
    pub async fn of(flink: LiveFlink, policy: Policy, progress: &impl Progress) -> Result<Self, String> {
        let policy = Policy { mode: Mode::Recommend, forecasts: false, is_released: false, ..policy };
        let mut look = Self::of_nothing(Reason::FlinkUnreachable.because("Flink answered too slowly to be measured"));
        let outcome = timeout(TIME_LIMIT, Box::pin(measure(flink, &policy, progress, &mut look))).await;
        let Self { report, layout, assessment, .. } = look;
        if outcome.is_ok_and(|outcome| outcome.is_err()) || report.job.is_none() {
            return Err(report.finding.message);
        }
        let assessment = report.assessment.clone().unwrap_or(assessment);
        Ok(Self { assessment, problems: report.job_problems(), notes: notes(&report), report, layout })
    }

    pub fn of_nothing(why: Finding) -> Self {
        let assessment = Assessment { inconclusive: true, ..Assessment::default() };
        Self {
            report: Report::of(why.clone(), Moment(now())),
            layout: None,
            assessment,
            problems: Vec::new(),
            notes: vec![why],
        }
    }

    pub fn health(&self) -> Health {
        match self.assessment.bottlenecks.first() {
            Some(_) => Health::Bottleneck,
            None if !self.problems.is_empty() => Health::Unhealthy,
            None if self.assessment.inconclusive => Health::Unknown,
            None => Health::KeepsUp,
        }
    }
}

/// Leaves the best report so far in `look`. An error means that Flink or the job could not be found or understood.
async fn measure(
    mut flink: LiveFlink,
    policy: &Policy,
    progress: &impl Progress,
    look: &mut Glimpse,
) -> Result<(), ()> {
    let Glimpse { report: latest, layout, .. } = look;
    let (mut job, mut measured, began) = (JobLoop::default(), 0, Instant::now());
    job.environment.is_one_look = true;
    loop {
        let mut actuator = InPlace(|| Ok(policy.clone()));
        let Stepped { report, seen } = job.step(&mut flink, policy, &mut Unkept, &mut actuator).await;
        let report = report.disclosed();
        *layout = seen.and_then(|seen| job.layout(&seen.observation, policy, report.at)).or(layout.take());
        let reason = report.finding.reason;
        if latest.job.is_none() && !reason.is_out_of_sight() {
            let name = report.job.as_ref().map(|job| words::printable(&job.name, 60)).unwrap_or_default();
            progress.tell(format!("Sampling \"{name}\" as Flink refreshes its metrics; this takes about 20 s"));
        }
        // A loop leaves nothing to measure. Flink may show its place only at the next failure.
        if let Some(found) = report.found.iter().find(|problem| problem.subject.problem == ProblemKind::RestartLoop) {
            let is_placed = found.task_manager.is_some();
            *latest = Report { assessment: None, ..report };
            progress.show("The job keeps failing; waiting for its next failure, to see where");
            if is_placed || timeout_at(began + TIME_LIMIT, job.rest(&mut flink)).await.is_err() {
                return Ok(());
            }
            continue;
        }
        let has_measured = report.assessment.is_some();
        measured += usize::from(has_measured);
        if has_measured || latest.assessment.is_none() {
            *latest = report;
        }
        if reason.is_out_of_sight() && measured == 0 {
            return Err(());
        }
        let further = why_look_further(latest).filter(|_| measured < MEASUREMENTS_IN_DOUBT);
        if let Some(why) = further.as_ref().filter(|_| measured == MEASUREMENTS && has_measured) {
            progress.tell(format!("Sampling for up to 20 s more, {why}"));
        }
        if (measured >= MEASUREMENTS && further.is_none()) || reason == Reason::NotRescalable {
            progress.show("Waiting for the flame graph");
            while job.profile(&mut flink, latest).await {
                sleep(Duration::from_millis(500)).await;
            }
            return Ok(());
        }
        let limit = if measured == 0 { FIRST_WITHIN } else { TIME_LIMIT };
        if timeout_at(began + limit, job.rest(&mut flink)).await.is_err() {
            return Ok(());
        }
    }
}

/// `None` where the evidence is plain. A problem that has been found is answer enough.
fn why_look_further(report: &Report) -> Option<String> {
    let assessment = report.assessment.as_ref().filter(|_| report.found.iter().all(|one| one.symptom_of.is_some()))?;
    match assessment.bottlenecks.first() {
        Some(found) if assessment.is_lag_vague => {
            Some(format!("to tell how far behind {} ({}) holds the job", words::label(&found.name), found.cause))
        }
        None if assessment.is_lag_vague => Some("to tell how far behind the job is".into()),
        _ => (!report.undecided.is_empty()).then(|| "as something looks wrong".into()),
    }
}

/// The loop's choice of moment means nothing to someone who looks once.
fn notes(report: &Report) -> Vec<Finding> {
    let is_about_timing = matches!(report.finding.reason.class(), Class::Quiet | Class::Held);
    let finding = Some(report.finding.clone()).filter(|finding| !is_about_timing && !report.warnings.contains(finding));
    let mut notes: Vec<Finding> = finding.into_iter().chain(report.warnings.iter().cloned()).collect();
    notes.retain(|note| report.found.iter().all(|problem| problem.reason != note.reason));
    notes.extend(report.undecided.iter().dedup().map(|&kind| News::Undecided(kind).finding()));
    notes
}
