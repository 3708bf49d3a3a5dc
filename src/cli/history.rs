//! `weir history`: what a job did, and what Weir decided.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use super::history_args::{Gaps, PastArgs, choose};
use crate::history::{JobKey, Period, Store};
use crate::report::{export, timeline};

const EXAMPLES: &str = "\
Without --job it shows the only job, or lists them all.

Examples:
  weir history --history weir.db
  weir history --history weir.db --job shop/orders --since 12h --until 4h
  weir history --history weir.db --job orders --since 7d -o csv > orders.csv";

/// Show a job's recorded timeline, and each decision with its numbers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    past: PastArgs,
    /// What to print; json and csv hold every sample
    #[arg(short, long, value_enum, default_value = "table")]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    Csv,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (store, mut period) = (args.past.store()?, args.past.period()?);
    let mut gaps = Gaps::default();
    let jobs = gaps.warn(store.jobs().await?);
    if args.past.job.is_none() && jobs.len() > 1 && args.output != Output::Csv {
        let all = jobs.iter().map(|(job, &last)| (&*job.name, last));
        super::print(&if args.output == Output::Table { timeline::jobs(all) } else { export::jobs(all) })?;
        return Ok(ExitCode::SUCCESS);
    }
    let job = choose(jobs.keys(), args.past.job.as_deref())?;
    if let Some(later) = store.latest_named(&job).await.ok().filter(|later| *later != job) {
        eprintln!("note: another job of this name was recorded later, as \"{}\"", later.name);
    }
    if args.output != Output::Table {
        return match export(&store, &job, period, args.output, &mut gaps).await {
            Err(error) if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) => Err(error),
            _ => Ok(ExitCode::SUCCESS),
        };
    }
    // A first, coarse look finds the part of the period that has samples.
    period.step = Some(timeline::step(period.until - period.since));
    let snapshots = store.past(&job, period).await?.value.snapshots;
    let covered = snapshots.first().zip(snapshots.last()).map(|(first, last)| last.at - first.at + first.span());
    period.step = covered.map(timeline::step).or(period.step);
    let past = gaps.warn(store.past(&job, period).await?);
    super::print(&timeline::table(&job.name, &past, jobs.get(&job).copied()))?;
    Ok(ExitCode::SUCCESS)
}

/// A slice at a time, so that memory does not grow with the period.
async fn export(store: &Store, job: &JobKey, period: Period, output: Output, gaps: &mut Gaps) -> anyhow::Result<()> {
    let (slices, mut out) = (store.slices(job, period).await?, BufWriter::new(io::stdout()));
    let mut json = (output == Output::Json).then(|| export::Json::begin(&mut out, &job.name)).transpose()?;
    for (number, slice) in slices.into_iter().enumerate() {
        let past = gaps.warn(store.past(job, slice).await?);
        match &mut json {
            Some(json) => json.add(&mut out, past)?,
            None => export::csv(&mut out, &past, number == 0)?,
        }
    }
    json.map(|json| json.end(&mut out)).transpose()?;
    Ok(out.flush()?)
}
