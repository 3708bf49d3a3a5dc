//! `weir jobs`.

use std::process::ExitCode;

use anyhow::ensure;
use clap::ValueEnum;
use comfy_table::{Table, presets};
use serde_json::{Value, json};

use super::kubernetes::{ClusterArgs, ScopeArgs, ensure_autoscalers_are_known, place};
use crate::operator::Surveyed;
use crate::words;

const EXAMPLES: &str = "\
Examples:
  weir jobs -A                               Every job, and the settings that it lacks
  weir jobs -A -o yaml | kubectl apply -f -  Give each a FlinkAutoscaler that only recommends";

/// List the jobs of Apache's Flink operator, and whether each can be rescaled in place
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    /// What to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Output {
    #[default]
    Table,
    Json,
    /// A FlinkAutoscaler for each job that has none
    Yaml,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (found, namespace) = args.scope.survey(&args.cluster.client().await?).await?;
    args.scope.note_narrowing(namespace.as_deref());
    let place = place(namespace.as_deref());
    ensure!(
        !found.is_blind(),
        "you may not list FlinkDeployments in {place}; ask for that right, or give another --namespace"
    );
    if !found.forbidden.is_empty() {
        eprintln!("Left out, as you may not list them or they are not installed: {}.", found.forbidden.join(", "));
    }
    if matches!(args.output, Output::Yaml) {
        ensure_autoscalers_are_known(&found, namespace.as_deref())?;
    }
    let jobs = &found.jobs;
    if jobs.is_empty() {
        eprintln!(
            "Apache's Flink operator has no job in {place}. For any other job, set target.url in a FlinkAutoscaler."
        );
    }
    match args.output {
        Output::Table if jobs.is_empty() => {}
        Output::Table => super::print(&table(jobs, found.knows_autoscalers()).trim_fmt())?,
        Output::Json => super::print(&format!("{:#}", json!({"jobs": jobs, "notListed": found.forbidden})))?,
        Output::Yaml => print_manifests(jobs.iter().filter_map(|job| job.proposal.as_ref()))?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn print_manifests<'a>(manifests: impl Iterator<Item = &'a Value>) -> anyhow::Result<()> {
    for manifest in manifests {
        super::print(&format!("---\n{}", serde_saphyr::to_string(manifest)?.trim_end()))?;
    }
    Ok(())
}

fn table(jobs: &[Surveyed], knows_autoscalers: bool) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["NAMESPACE", "NAME", "KIND", "AUTOSCALER", "IN PLACE", "TO DO"]);
    for job in jobs {
        let to_do = job.missing.iter().chain(&job.notes).map(|line| words::printable(line, 160));
        table.add_row([
            job.namespace.as_str(),
            &job.name,
            job.kind,
            job.autoscaler.as_deref().unwrap_or(if knows_autoscalers { "-" } else { "?" }),
            if job.in_place { "yes" } else { "no" },
            &to_do.collect::<Vec<_>>().join("\n"),
        ]);
    }
    table
}
