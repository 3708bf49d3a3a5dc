//! `weir replay`: the recorded load, under another policy.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use indicatif::ProgressBar;

use super::access_args::AccessArgs;
use super::flink_args::{ADDRESS, Address};
use super::history_args::{Gaps, PastArgs, TariffArgs, choose, key_of, read_manifest};
use super::prometheus_args::PrometheusArgs;
use crate::analysis::{ROUNDS, Replay, Tuner, Watch};
use crate::api::{FlinkAutoscaler, manifest};
use crate::control::LiveFlink;
use crate::engine::{FORECAST_SLOT, Policy, words};
use crate::flink::Job;
use crate::history::Period;
use crate::learn::{LOOKS_BACK, Traffic};
use crate::past::{MOST_REPLAYED, Past, timestamp};
use crate::prometheus::{Prometheus, Scraped, Wanted};
use crate::report::{comparison, html, tuning};

const EXAMPLES: &str = "\
The manifest's mode and pause are ignored: it is replayed as if it rescaled.

Examples:
  weir replay --history weir.db -f policy.yaml --since 7d
  weir replay --prometheus http://localhost:9090 -f policy.yaml --since 7d -o html > replay.html
  weir replay --history weir.db -f policy.yaml --since 14d --tune > tuned.yaml
  weir replay --history weir.db -f policy.yaml --own-slots 16 --slot-hour-price 0.04";

/// Simulate a job's recorded load under another policy, and compare that with what happened
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A FlinkAutoscaler manifest with the policy to try. Among several jobs its name chooses one, unless --job does
    #[arg(short, long)]
    file: PathBuf,
    #[command(flatten)]
    past: PastArgs,
    /// What to print
    #[arg(short, long, value_enum, default_value = "table")]
    output: Output,
    /// Search for a cheaper policy that is as safe, and print its manifest
    #[arg(long, conflicts_with = "own_slots")]
    tune: bool,
    /// Where the search begins. The same seed gives the same result
    #[arg(long, requires = "tune", default_value = "1")]
    seed: u64,
    #[command(flatten)]
    tariff: TariffArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
    /// The running job's REST address, for its graph, which Prometheus does not hold
    #[arg(long, value_parser = ADDRESS, requires = "prometheus")]
    url: Option<Address>,
    #[command(flatten)]
    access: AccessArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    /// One self-contained page, with a plot
    Html,
}

struct Recorded {
    job: String,
    past: Past,
    traffic: Traffic,
    notes: Vec<String>,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        !args.tune || args.output != Output::Html,
        "--tune prints a manifest or JSON; replay that manifest for a plot"
    );
    let (period, resource) = (args.past.period()?, read_manifest(&args.file)?);
    let recorded = match args.prometheus.client()? {
        Some(prometheus) => Box::pin(from_prometheus(&args, &prometheus, &resource, period)).await?,
        None => from_history(&args, &resource, period).await?,
    };
    let Recorded { job, past, traffic, notes } = &recorded;
    let failed = |why| anyhow!("cannot replay \"{job}\": {why}");
    if args.tune {
        let mut manifest = manifest::load_as_written(&args.file)?;
        let progress = ProgressBar::new(ROUNDS.into());
        let tuned = Tuner { past, traffic, spec: &manifest["spec"], seed: args.seed }.run(|| {
            progress.inc(1);
            if progress.is_hidden() {
                eprintln!("Searched {} of {ROUNDS} rounds", progress.position());
            }
        });
        progress.finish_and_clear();
        let tuned = tuned.map_err(failed)?;
        manifest["spec"] = tuned.spec.clone().unwrap_or_else(|| manifest["spec"].take());
        let is_json = args.output == Output::Json;
        super::print(&if is_json {
            format!("{:#}", tuning::json(job, &tuned, &manifest))
        } else {
            tuning::manifest(&tuned, &manifest)?
        })?;
        return Ok(ExitCode::SUCCESS);
    }
    // The manifest has been checked, and only the moment differs.
    let policy_at = |at| resource.policy(timestamp(at)).unwrap_or_default();
    let replay = Replay { past, traffic, policy_at: &policy_at, tariff: args.tariff.tariff(), judged_by: None };
    let mut outcome = replay.compare().map_err(failed)?;
    outcome.notes.splice(0..0, notes.iter().cloned());
    super::print(&match args.output {
        Output::Table => comparison::table(job, &outcome),
        Output::Json => format!("{:#}", comparison::json(job, &outcome)),
        Output::Html => html::replay(job, &outcome),
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn from_history(args: &Args, resource: &FlinkAutoscaler, period: Period) -> anyhow::Result<Recorded> {
    let (store, mut gaps) = (args.past.store().context("give --prometheus, or a history")?, Gaps::default());
    let jobs = gaps.warn(store.jobs().await?);
    let named = key_of(resource).filter(|_| args.past.job.is_none());
    let job = match named.and_then(|named| choose(jobs.keys(), Some(&named.name)).ok()) {
        Some(named) => store.latest_named(&named).await?,
        None => choose(jobs.keys(), args.past.job.as_deref())?,
    };
    let period = store.within(&job, period, MOST_REPLAYED).await?;
    let past = gaps.warn(store.past(&job, period).await?);
    let traffic = if resource.spec.forecast || resource.spec.max_lag.is_some() || args.tune {
        let before = Period { since: period.since - LOOKS_BACK, step: Some(FORECAST_SLOT), ..period };
        gaps.warn(store.traffic(&job, before).await?)
    } else {
        Traffic::default()
    };
    let coarse =
        |step| format!("The samples are means over {}; a shorter time keeps finer ones", words::duration(step));
    Ok(Recorded { job: job.name.to_string(), past, traffic, notes: Vec::from_iter(period.step.map(coarse)) })
}

async fn from_prometheus(
    args: &Args,
    prometheus: &Prometheus,
    resource: &FlinkAutoscaler,
    period: Period,
) -> anyhow::Result<Recorded> {
    let mut name = args.past.job.clone().or(resource.spec.target.job.clone());
    let mut layout = None;
    if let Some(address) = &args.url {
        let client = args.access.client(address)?;
        let job = Job::find(&client, name.as_deref().or(address.job.as_deref())).await?;
        eprintln!("Reading the graph of \"{}\"; this takes about 20 s", words::label(&job.name));
        let mut watch = Watch::new(LiveFlink::new(client, Some(job.id)), Policy::default());
        (name, layout) = (Some(job.name), Some(watch.layout().await.map_err(anyhow::Error::msg)?));
    }
    let job = name.or(resource.metadata.name.clone()).context("give the job's name in Flink with --job")?;
    let Scraped { past, notes } =
        prometheus.past(Wanted { job: &job, labels: &args.prometheus.labels, period, layout }).await?;
    Ok(Recorded { job: words::label(&job), traffic: Traffic::of(&past.snapshots), past, notes })
}
