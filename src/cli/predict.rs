//! `weir predict`: what a rescale would cost. It changes nothing.

use std::path::PathBuf;
use std::process::ExitCode;

use super::TableOrJson;
use super::history_args::{StoreArgs, TariffArgs, amount};
use super::job_args::{ReadOnlyJobArgs, parallelism, policy_in, selector, watch};
use crate::analysis::Question;
use crate::analysis::ask;
use crate::control::Lessons;
use crate::engine::{Selector, words};
use crate::report::outlook;

const EXAMPLES: &str = "\
With neither --parallelism nor --rate, it takes the sizes that Weir would choose now.

Exit status: 0 the sizes carry the load, 1 error, 2 usage, 3 no size within the job's bounds can. With --parallelism it
is 0 whatever those sizes carry.

Examples:
  weir predict --url localhost:8081 --parallelism enrich=12
  weir predict shop/orders --rate 50000 --history weir.db
  weir predict --url localhost:8081 --own-slots 16 --slot-hour-price 0.04";

const CANNOT_CARRY: u8 = 3;

/// Say what a rescale would cost: slots, downtime and the time to catch up
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A size for the vertices with this name or id, or for all; only * is special. May be repeated
    #[arg(long, value_name = "[VERTEX=]COUNT", value_parser = sized)]
    parallelism: Vec<(Selector, u32)>,
    /// The records a second that will arrive, over all sources
    #[arg(long, value_parser = amount)]
    rate: Option<f64>,
    /// A FlinkAutoscaler manifest, for its target utilization and its bounds
    #[arg(short, long)]
    file: Option<PathBuf>,
    #[command(flatten)]
    store: StoreArgs,
    /// What to print
    #[arg(short, long, value_enum, default_value = "table")]
    output: TableOrJson,
    #[command(flatten)]
    job: ReadOnlyJobArgs,
    #[command(flatten)]
    tariff: TariffArgs,
}

/// The names of SQL vertices hold `=` too.
fn sized(text: &str) -> Result<(Selector, u32), String> {
    let (vertex, size) = text.rsplit_once('=').unwrap_or(("*", text));
    Ok((selector(vertex)?, parallelism(size)?))
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let of_file = args.file.as_deref().map(|file| policy_in(Some(file))).transpose()?;
    let store = args.store.store()?;
    let (client, located) = args.job.reach().await?;
    let policy = of_file.unwrap_or(located.policy);
    let (job, mut watch) = watch(&client, located.job.as_deref(), &args.job.kafka, policy).await?;
    if let Some(store) = &store {
        let lessons = Lessons::from(store, &Lessons::default()).await?;
        watch.weir.environment.priors = lessons.for_job(&super::job_args::recorded_as(store, &job).await);
    }
    let name = words::label(&job.name);
    eprintln!("Sampling \"{name}\" as Flink refreshes its metrics; this takes about 20 s");
    let question = Question { sizes: args.parallelism, rate: args.rate, tariff: args.tariff.tariff() };
    let answer = ask(&mut watch, &question).await.map_err(anyhow::Error::msg)?;
    args.output.print(&outlook::prediction(&name, &answer), &answer)?;
    Ok(if answer.carries_the_load() || !question.sizes.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(CANNOT_CARRY)
    })
}
