//! `weir probe`: measures what one vertex can take, by trying.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Error, anyhow};
use tokio::signal::unix::{SignalKind, signal};

use super::TableOrJson;
use super::history_args::{StoreArgs, duration};
use super::job_args::{JobArgs, parallelism, policy_in, recorded_as, selector};
use crate::analysis::Probe;
use crate::analysis::ProbePlan;
use crate::control::{LiveFlink, now};
use crate::engine::{Curve, Moment, Point, Seconds, Selector, words};
use crate::history::{Entry, Event};
use crate::report::outlook;

const NEEDS_YES: u8 = 2;

const EXAMPLES: &str = "\
The job must have a standing backlog, and its autoscaler must be paused. With --history the result is stored, and the
Weir that watches the job goes by it for a week. Ctrl-C restores the original sizes too.

Examples:
  weir probe --url localhost:8081 --vertex store                               Say what it would do
  weir probe --url localhost:8081 --vertex store --parallelism 2,4,8,16 --yes";

/// Step a vertex through several parallelisms, and measure its real throughput. This restarts the job
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The vertex's name or id; only * is special
    #[arg(long, value_parser = selector)]
    vertex: Selector,
    /// The sizes to try [default: 1, 2, 4 and 8 times the present one, as far as they fit]
    #[arg(long, value_name = "COUNT,...", value_delimiter = ',', value_parser = parallelism)]
    parallelism: Vec<u32>,
    /// How long to measure each size, once it is warm
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = span)]
    measure_for: Seconds,
    /// A FlinkAutoscaler manifest, for its scalable vertices, its allowStateLoss and its freezes
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Go ahead, and restart the job
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    store: StoreArgs,
    /// What to print
    #[arg(short, long, value_enum, default_value = "table")]
    output: TableOrJson,
    #[command(flatten)]
    job: JobArgs,
}

fn span(text: &str) -> Result<Seconds, String> {
    Some(duration(text)?)
        .filter(|span| (10.0..=3600.0).contains(span))
        .ok_or_else(|| "it must be from 10s to 1h".into())
}

/// A terminal that has gone must not keep the sizes from being restored.
fn say(text: &str) {
    writeln!(io::stderr(), "{text}").ok();
}

async fn interruption() -> io::Result<()> {
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        outcome = super::stop_signal() => outcome,
        _ = hangup.recv() => Ok(()),
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let store = args.store.store()?;
    let (job, watch) = args.job.watch(policy_in(args.file.as_deref())?).await?;
    let mut probe = Probe::plan(watch, &args.vertex, &args.parallelism).await.map_err(Error::msg)?;
    let plan = probe.plan.clone();
    for warning in probe.warnings() {
        say(&warning.to_string());
    }
    say(&format!("{plan}."));
    if !args.yes {
        say("Nothing was changed. Pause the job's autoscaler, and add --yes to go ahead.");
        return Ok(ExitCode::from(NEEDS_YES));
    }
    let mut home = None;
    if let Some(store) = store {
        // A store that will not take the result is found before the job is touched.
        let key = recorded_as(&store, &job).await;
        store.write(Entry::new(key.clone())).await?;
        home = Some((store, key));
    }

    let mut steps = Vec::new();
    let report = |point: Point| {
        say(&format!("At {}: {} records/s", point.parallelism, words::amount(point.records_per_second)));
        steps.push(point);
    };
    let measured = tokio::select! {
        biased;
        _ = interruption() => Err("the probe was interrupted".to_owned()),
        outcome = probe.run(args.measure_for, report) => outcome,
    };
    let restored = restore(&mut probe, &plan).await;

    let curve = Curve::new(plan.name, plan.id, steps, Moment(now()));
    if !curve.steps.is_empty() {
        args.output.print(&outlook::curve(&curve), &curve)?;
    }
    let mut problems: Vec<String> = measured.err().into_iter().collect();
    if let Some((store, key)) = home.filter(|_| problems.is_empty()) {
        let mut entry = Entry::new(key.clone());
        entry.add_event(curve.measured_at.0, &Event::Probe(&curve));
        match store.write(entry).await {
            Ok(()) => say(&format!("Stored in the history of \"{}\".", key.name)),
            Err(error) => problems.push(error.to_string()),
        }
    }
    problems.extend(restored.err());
    if problems.is_empty() { Ok(ExitCode::SUCCESS) } else { Err(anyhow!(problems.join("; "))) }
}

/// A further interruption ends only a wait: first that for a good moment, and then that for Flink to restart the job.
async fn restore(probe: &mut Probe<LiveFlink>, plan: &ProbePlan) -> Result<(), String> {
    let in_good_time = tokio::select! {
        _ = interruption() => None,
        outcome = probe.restore(false) => Some(outcome?),
    };
    let was_resized = match in_good_time {
        Some(was_resized) => was_resized,
        None => probe.restore(true).await?,
    };
    if was_resized {
        let (name, size) = (words::label(&plan.name), plan.present);
        say(&format!("Flink is asked for {name} at {size} again; waiting for it to run."));
        tokio::select! {
            _ = interruption() => {}
            outcome = probe.await_restored() => outcome?,
        }
    }
    Ok(())
}
