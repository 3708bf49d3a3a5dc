//! `weir operator`.

use std::io::{IsTerminal, stderr};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::ValueEnum;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::alert_args::AlertArgs;
use super::history_args::RecordingArgs;
use super::kubernetes::ClusterArgs;
use super::web_args::WebArgs;
use crate::alert::CopiedLabel;
use crate::api::{Fleet, FleetLimits};
use crate::operator::{AllowedHost, Key, Operator, Settings};
use crate::web::pages::Pages;

const EXAMPLES: &str = "\
Examples:
  weir operator                                      Serve the cluster that kubectl points to
  weir operator --allow-host shop=localhost:8081     Let namespace shop name a port-forward too

RUST_LOG sets the log level.";

/// Run the Kubernetes controller
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// Serve only this namespace [default: all]
    #[arg(short, long, value_parser = super::kubernetes::namespace)]
    namespace: Option<String>,

    /// Serve only the FlinkAutoscalers with these labels, such as team=shop
    #[arg(short = 'l', long)]
    selector: Option<String>,

    /// A part of a spec that lies beneath every resource, such as {"mode":"Auto"}
    #[arg(long, value_name = "JSON", value_parser = json::<Value>)]
    defaults: Option<Value>,

    /// The most that a resource may set for maxSlots, priority, allowStateLoss and maxRescalesPerDay
    #[arg(long, value_name = "JSON", value_parser = json::<FleetLimits>)]
    limits: Option<FleetLimits>,

    /// A label, such as team, that goes from each resource to its alerts and metrics; may be repeated
    #[arg(long, value_name = "KEY")]
    resource_label: Vec<CopiedLabel>,

    /// Admit an address besides the Services of a resource's own namespace; may be repeated
    #[arg(long, value_name = "[NAMESPACE=]HOST[:PORT]")]
    allow_host: Vec<AllowedHost>,

    /// Share the jobs with the replicas that are given the same name [default: serve them all]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = super::kubernetes::key)]
    lease: Option<Key>,

    /// The most jobs to rescale at one time, over all replicas
    #[arg(long, value_name = "COUNT", default_value = "5")]
    max_concurrent_rescales: NonZeroUsize,

    /// On a shared Flink cluster, let a job take slots that a job of lower priority in another namespace needs
    #[arg(long)]
    take_slots_across_namespaces: bool,

    /// Rescale nothing, but go on watching and recommending
    #[arg(long)]
    paused: bool,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    web: WebArgs,

    /// The form of the log, on standard error
    #[arg(long, value_enum, default_value_t)]
    log_format: LogFormat,

    #[command(flatten)]
    alerts: AlertArgs,

    #[command(flatten)]
    history: RecordingArgs,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

fn json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text)
}

/// An error that ends it goes to the log too, in the log's own form.
pub async fn run(args: Args) -> ExitCode {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).with_target(false);
    match args.log_format {
        LogFormat::Text => log.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }

    let Err(error) = serve(args).await else { return ExitCode::SUCCESS };
    tracing::error!("{error:#}");
    ExitCode::FAILURE
}

async fn serve(args: Args) -> anyhow::Result<()> {
    // A store that cannot be used is no reason to leave the jobs unscaled, so it is only complained of.
    let archive = args.history.start(args.history.store.store()?, false)?;
    let settings = Settings {
        archive: archive.clone(),
        namespace: args.namespace,
        selector: args.selector,
        fleet: Fleet::new(args.defaults.unwrap_or_default(), args.limits.unwrap_or_default())?,
        copied_labels: args.resource_label,
        allowed_hosts: args.allow_host,
        lease: args.lease,
        max_concurrent_rescales: args.max_concurrent_rescales.get(),
        takes_slots_across_namespaces: args.take_slots_across_namespaces,
        paused: args.paused,
        alerts: args.alerts.settings()?,
    };
    let pages = Pages::new(archive.clone());
    let readiness = args.web.serve(&pages).await?;
    let mut stop = std::pin::pin!(super::stop_signal());
    let start = async { Operator::start(args.cluster.client().await?, settings).await };
    let operator = tokio::select! {
        operator = start => operator?,
        stopped = &mut stop => return Ok(stopped?),
    };
    pages.show_all_of(operator.roster());
    readiness.set();
    let outcome = operator.run_until(stop).await;
    if let Some(archive) = archive {
        archive.history.close().await;
    }
    Ok(outcome?)
}
