//! `weir scan`: one look at every job, which changes nothing.

use std::process::ExitCode;

use anyhow::ensure;
use futures::{StreamExt, stream};
use indicatif::ProgressBar;

use super::access_args::AccessArgs;
use super::discovery::{FlinkCluster, candidates, clusters};
use super::flink_args::{ADDRESS, Address};
use super::history_args::{amount, moment};
use super::jobs::print_manifests;
use super::kubernetes::{ClusterArgs, ScopeArgs, ensure_autoscalers_are_known, place};
use super::prometheus_args::PrometheusArgs;
use crate::analysis::{Lookback, Prices, Scan, Scanned};
use crate::control::now;
use crate::engine::{Seconds, words};
use crate::history::Period;
use crate::operator::Survey;
use crate::report::{html, scan};

/// Each takes about 20 s, nearly all of it waiting, and a connection or two.
const JOBS_AT_ONCE: usize = 256;

const EXAMPLES: &str = "\
In Kubernetes it needs the rights to list services and to get services/proxy, and uses those to list Apache's resources
and FlinkAutoscalers if it has them. It only reads.

Examples:
  weir scan -A
  weir scan -A --core-hour-price 0.035 --gib-hour-price 0.005 -o html > flink.html
  weir scan -n shop --prometheus http://localhost:9090 --since 14d
  weir scan --url flink-a:8081 --url flink-b:8081
  weir scan -A -o yaml | kubectl apply -f -";

/// Look at every Flink job at once: its problems, whether Auto would be safe, and what it could save
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A JobManager's REST address, in place of a Kubernetes cluster; may be repeated
    #[arg(long, value_parser = ADDRESS, conflicts_with_all = ["ScopeArgs", "ClusterArgs"])]
    url: Vec<Address>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// What to print
    #[arg(short, long, value_enum, default_value = "table")]
    output: Output,
    /// What a core costs for an hour
    #[arg(long, value_name = "PRICE", value_parser = amount)]
    core_hour_price: Option<f64>,
    /// What a GiB of memory costs for an hour
    #[arg(long, value_name = "PRICE", value_parser = amount)]
    gib_hour_price: Option<f64>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
    /// From how long ago, or from when, each job's peak is taken
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = moment)]
    since: Seconds,
    #[command(flatten)]
    access: AccessArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    /// One self-contained page
    Html,
    /// A FlinkAutoscaler that only recommends, for each job that has none
    Yaml,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let prometheus = args.prometheus.client()?;
    ensure!(args.since < now(), "--since must lie in the past");
    let (clusters, survey) = args.clusters().await?;
    let found = candidates(&clusters, &survey).await;
    if args.output == Output::Yaml {
        for (one, why) in found.iter().filter_map(|one| Some((one, one.job.as_ref().err()?))) {
            eprintln!("{}: {}", words::label(&one.name), why.message);
        }
        print_manifests(found.iter().filter_map(|one| one.proposal.as_ref()))?;
        return Ok(ExitCode::SUCCESS);
    }

    if !found.is_empty() {
        eprintln!(
            "Sampling {} as Flink refreshes its metrics; this takes 20 to 50 s",
            words::count(found.len(), "job")
        );
    }
    let period = Period { since: args.since, until: now(), step: None };
    let lookback =
        prometheus.as_ref().map(|prometheus| Lookback { prometheus, labels: &args.prometheus.labels, period });
    let progress = ProgressBar::new(found.len() as u64);
    progress.tick();
    let looks =
        stream::iter(found).map(|one| Box::pin(Scanned::of(one, lookback.as_ref()))).buffer_unordered(JOBS_AT_ONCE);
    let jobs = looks.inspect(|_| progress.inc(1)).collect().await;
    progress.finish_and_clear();

    let prices =
        Prices { core_hour: args.core_hour_price.unwrap_or(0.0), gib_hour: args.gib_hour_price.unwrap_or(0.0) };
    let prices = args.core_hour_price.or(args.gib_hour_price).map(|_| prices);
    let all = Scan::new(jobs, prices, lookback.map(|_| args.since));
    super::print(&match args.output {
        Output::Json => format!("{:#}", scan::json(&all)),
        Output::Html => html::scan(&all, now()),
        Output::Table | Output::Yaml => scan::table(&all),
    })?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    async fn clusters(&self) -> anyhow::Result<(Vec<FlinkCluster>, Survey)> {
        if !self.url.is_empty() {
            let given = |address: &Address| {
                let (url, client) = (address.url.clone(), self.access.client(address)?);
                anyhow::Ok(FlinkCluster { namespace: String::new(), url, client, is_wanted_whole: true })
            };
            return Ok((self.url.iter().map(given).collect::<Result<_, _>>()?, Survey::default()));
        }
        let (clusters, survey, namespace) = clusters(&self.cluster.client().await?, &self.scope).await?;
        if self.output == Output::Yaml {
            ensure_autoscalers_are_known(&survey, namespace.as_deref())?;
        }
        if clusters.is_empty() {
            eprintln!(
                "Found no Flink cluster in {}. {}",
                place(namespace.as_deref()),
                if namespace.is_some() {
                    "Try --all-namespaces, or give --url."
                } else {
                    "Give the address of one with --url."
                }
            );
        }
        Ok((clusters, survey))
    }
}
