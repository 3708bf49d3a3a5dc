//! Runs autoscalers against the scenarios of `benches/scenarios` on real Flink. See `docs/measurements.md`.

mod controller;
mod figures;
mod plot;
mod report;
mod run;
mod scenario;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use anyhow::{Result, ensure};
use clap::Parser;
use test_support::Kafka;

use controller::Controller;
use run::Run;
use scenario::{Scenario, Suite};

/// Measures autoscalers on real Flink. Runs that are already in the output folder are not repeated.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Options {
    /// `look-ahead` or `bottleneck` for Weir's strategies, or NAME=COMMAND for any other controller.
    ///
    /// In COMMAND, {url}, {host}, {port} and {job} stand for Flink's REST address and the job's id, and
    /// {utilization} for the scenario's target, from 0 to 1. {broker} is Kafka's address, if the scenario has one.
    /// For another build of Weir, {manifest} is the resource that `look-ahead` gets, and {history} a file beside the
    /// recording.
    #[arg(default_values = ["look-ahead", "bottleneck"])]
    controllers: Vec<Controller>,
    /// Run only this scenario. Can be repeated.
    #[arg(long, value_name = "NAME")]
    scenario: Vec<String>,
    /// Run only the scenarios with this kind of source.
    #[arg(long)]
    suite: Option<Suite>,
    /// In place of the scenarios, a load with the columns seconds,rate. Weir gets a `maxLag` of two minutes for it.
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// How many runs share the machine; each needs about 1 GB. A run that computes is always alone.
    #[arg(long, default_value = "10")]
    side_by_side: NonZeroUsize,
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    out: PathBuf,
    /// Run nothing; write the report of what the output folder holds.
    #[arg(long)]
    report_only: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let scenarios = match &options.trace {
        Some(path) => vec![Scenario::of_trace(path, 120)?],
        None => Scenario::all()?,
    };
    for name in &options.scenario {
        let known: Vec<_> = scenarios.iter().map(|scenario| &scenario.name).collect();
        ensure!(known.contains(&name), "there is no scenario {name:?}; choose from {known:?}");
    }

    let mut missing: Vec<_> = scenarios
        .iter()
        .filter(|scenario| options.scenario.is_empty() || options.scenario.contains(&scenario.name))
        .filter(|scenario| options.suite.is_none_or(|suite| suite == scenario.suite()))
        .flat_map(|scenario| {
            options
                .controllers
                .iter()
                .flat_map(|controller| Run::all(scenario, &controller.name).map(move |run| (run, controller)))
        })
        .filter(|(run, _)| !options.report_only && run.load(&options.out).is_none())
        .collect();
    // Longest first, so that the last ones end together.
    missing.sort_by(|(a, _), (b, _)| b.scenario.benchmark.seconds.total_cmp(&a.scenario.benchmark.seconds));
    let (alone, together): (Vec<_>, Vec<_>) = missing.into_iter().partition(|(run, _)| run.scenario.computes());
    record(&together, options.side_by_side.get(), &options.out);
    record(&alone, 1, &options.out);

    println!("{}", report::write(&scenarios, &options.out)?);
    let failed = together.iter().chain(&alone).filter(|(run, _)| run.load(&options.out).is_none()).count();
    ensure!(failed == 0, "{failed} runs failed; the same command repeats only those");
    Ok(())
}

/// A run that fails says why and leaves the others going.
fn record(runs: &[(Run, &Controller)], at_once: usize, out: &Path) {
    let kafka = runs.iter().any(|(run, _)| run.scenario.suite() == Suite::Kafka).then(Kafka::start);
    let broker = kafka.as_ref().map_or("", |kafka| &kafka.address);
    let queue = Mutex::new(runs.iter());
    let next = || queue.lock().ok()?.next();
    thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                while let Some((run, controller)) = next() {
                    let label = run.label();
                    let worker = thread::Builder::new().name(label.clone());
                    let work = || run.record(controller, broker, out);
                    match worker.spawn_scoped(scope, work).map(thread::ScopedJoinHandle::join) {
                        Ok(Ok(Ok(()))) => eprintln!("{label}: done"),
                        Ok(Ok(Err(error))) => eprintln!("{label}: {error:#}"),
                        Ok(Err(_)) | Err(_) => eprintln!("{label}: failed"),
                    }
                }
            });
        }
    });
}
