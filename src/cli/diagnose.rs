//! `weir diagnose`: looks once, and changes nothing.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use indicatif::ProgressBar;
use itertools::Itertools;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::job_args::ReadOnlyJobArgs;
use crate::control::{InPlace, JobLoop, LiveFlink, Unkept, now};
use crate::engine::{Assessment, Class, Finding, Mode, Moment, News, Policy, ProblemKind, Reason, Report, words};
use crate::report::{self, Picture};

/// Five reads of a cache that lasts 10 s fit into this.
const TIME_LIMIT: Duration = Duration::from_secs(48);
/// A job that gives no measurement at all is waited for no longer than this.
const FIRST_WITHIN: Duration = Duration::from_secs(28);
/// A source that only waits on its fetcher shows in two measurements, not in one.
const MEASUREMENTS: usize = 2;
/// A lag that is found from timestamps needs more, as each reading is far off, and so does a problem that may pass.
const MEASUREMENTS_IN_DOUBT: usize = 4;
const HAS_BOTTLENECK: u8 = 3;
const CANNOT_TELL: u8 = 4;
const HAS_PROBLEM: u8 = 5;

const AFTER_HELP: &str = "\
Exit status: 0 the job keeps up, 1 error, 2 usage, 3 it has a bottleneck, 4 could not tell, 5 it has another problem.

Examples:
  weir diagnose --url localhost:8081
  weir diagnose shop/orders
  weir diagnose --url localhost:8081 --job orders -o json
  weir diagnose --url localhost:8081 --kafka localhost:9092
  weir diagnose --url localhost:8081 -o html > incident.html
  weir diagnose --url localhost:8081 -o dot | dot -Tsvg > job.svg";

/// Name a job's bottleneck or other problem, its cause and the sizes that it needs, without changing anything
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// What to print
    #[arg(short, long, value_enum, default_value = "table")]
    output: Output,
    /// Show every name in full
    #[arg(long)]
    wide: bool,
    #[command(flatten)]
    job: ReadOnlyJobArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    /// For Graphviz
    Dot,
    /// One self-contained page
    Html,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (client, located) = args.job.reach().await?;
    let mut flink = LiveFlink::new(client, located.job);
    let policy = Policy { mode: Mode::Recommend, forecasts: false, is_released: false, ..located.policy };
    args.job.kafka.apply(&mut flink, None)?;
    let progress = ProgressBar::new_spinner().with_message("Looking for the job");
    progress.enable_steady_tick(Duration::from_millis(100));
    let mut latest =
        Report::of(Reason::FlinkUnreachable.because("Flink answered too slowly to be measured"), Moment(now()));
    let outcome = timeout(TIME_LIMIT, measure(flink, &policy, &progress, &mut latest)).await;
    progress.finish_and_clear();
    if outcome.is_ok_and(|outcome| outcome.is_err()) || latest.job.is_none() {
        bail!("{}", latest.finding.message);
    }

    let assessment = latest.assessment.clone().unwrap_or(Assessment { inconclusive: true, ..Assessment::default() });
    let problems = &latest.job_problems();
    let (verdict, code) = match assessment.bottlenecks.first() {
        Some(_) => ("Bottleneck", HAS_BOTTLENECK),
        None if !problems.is_empty() => ("Unhealthy", HAS_PROBLEM),
        None if assessment.inconclusive => ("Unknown", CANNOT_TELL),
        None => ("KeepsUp", 0),
    };
    let notes = notes(&latest);
    let picture = Picture {
        job: latest.job.as_ref().map_or("", |job| &job.name),
        assessment: &assessment,
        problems,
        notes: &notes,
    };
    super::print(&match args.output {
        Output::Table => report::table(&picture, args.wide),
        Output::Dot => report::dot(&picture),
        Output::Html => {
            report::html::snapshot(&picture, &located.url, latest.job.as_ref().map_or("", |job| &job.id), now())
        }
        Output::Json => report::diagnosis_json(latest.job.as_ref(), verdict, &picture)?,
    })?;
    Ok(ExitCode::from(code))
}

/// Leaves the best report so far in `latest`. An error means that Flink or the job could not be found or understood.
async fn measure(mut flink: LiveFlink, policy: &Policy, progress: &ProgressBar, latest: &mut Report) -> Result<(), ()> {
    let (mut job, mut measured, began) = (JobLoop::default(), 0, Instant::now());
    job.environment.is_one_look = true;
    loop {
        let mut actuator = InPlace(|| Ok(policy.clone()));
        let report = job.step(&mut flink, policy, &mut Unkept, &mut actuator).await.report.disclosed();
        let reason = report.finding.reason;
        if latest.job.is_none() && !reason.is_out_of_sight() {
            let name = report.job.as_ref().map(|job| words::printable(&job.name, 60)).unwrap_or_default();
            tell(progress, format!("Sampling \"{name}\" as Flink refreshes its metrics; this takes about 20 s"));
        }
        // A loop leaves nothing to measure. Flink may show its place only at the next failure.
        if let Some(found) = report.found.iter().find(|problem| problem.subject.problem == ProblemKind::RestartLoop) {
            let is_placed = found.task_manager.is_some();
            *latest = Report { assessment: None, ..report };
            progress.set_message("The job keeps failing; waiting for its next failure, to see where");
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
            tell(progress, format!("Sampling for up to 20 s more, {why}"));
        }
        if (measured >= MEASUREMENTS && further.is_none()) || reason == Reason::NotRescalable {
            progress.set_message("Waiting for the flame graph");
            while job.profile(&mut flink, latest).await {
                sleep(Duration::from_millis(500)).await;
            }
            return Ok(());
        }
        let patience = if measured == 0 { FIRST_WITHIN } else { TIME_LIMIT };
        if timeout_at(began + patience, job.rest(&mut flink)).await.is_err() {
            return Ok(());
        }
    }
}

fn tell(progress: &ProgressBar, message: String) {
    if progress.is_hidden() {
        eprintln!("{message}");
    }
    progress.set_message(message);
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
