//! `weir diagnose`: looks once, and changes nothing.

use std::process::ExitCode;
use std::time::Duration;

use indicatif::ProgressBar;

use super::job_args::ReadOnlyJobArgs;
use crate::analysis::{Glimpse, Health, Progress};
use crate::control::{LiveFlink, now};
use crate::report::{self, Picture};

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
    args.job.kafka.apply(&mut flink, None)?;
    let progress = ProgressBar::new_spinner().with_message("Looking for the job");
    progress.enable_steady_tick(Duration::from_millis(100));
    let look = Glimpse::of(flink, located.policy, &progress).await;
    progress.finish_and_clear();

    let look = look.map_err(anyhow::Error::msg)?;
    let (picture, id) = (Picture::of(&look), look.report.job.as_ref().map_or("", |job| &job.id));
    super::print(&match args.output {
        Output::Table => report::table(&picture, args.wide),
        Output::Dot => report::dot(&picture),
        Output::Html => report::html::snapshot(&picture, &located.url, id, now()),
        Output::Json => serde_json::to_string_pretty(&report::diagnosis_json(&look))?,
    })?;
    Ok(ExitCode::from(match look.health() {
        Health::Bottleneck => HAS_BOTTLENECK,
        Health::Unhealthy => HAS_PROBLEM,
        Health::Unknown => CANNOT_TELL,
        Health::KeepsUp => 0,
    }))
}

impl Progress for ProgressBar {
    fn tell(&self, message: String) {
        if self.is_hidden() {
            eprintln!("{message}");
        }
        self.set_message(message);
    }

    fn show(&self, message: &'static str) {
        self.set_message(message);
    }
}
