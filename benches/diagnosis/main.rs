//! Plants faults in real Flink, and scores what Weir says of them. See `docs/measurements.md`.

mod cases;
mod overhead;
mod plant;
mod problems;
mod run;
mod score;

use std::fs;
use std::path::PathBuf;
use std::thread;

use anyhow::{Result, anyhow};
use clap::Parser;
use test_support::Version;

/// Measures how often Weir names the right vertex and cause, on Flink 1.18, 1.20 and 2.3.
#[derive(Parser)]
#[command(bin_name = "scripts/bench-diagnosis")]
struct Options {
    /// Chooses the graphs, the rates and the place of each fault.
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Plant instead the other problems: all, or those whose version and name contain this, as in "1.20 Stuck".
    #[arg(long, value_name = "TEXT", num_args = 0..=1, default_missing_value = "")]
    problems: Option<String>,
    /// Measure instead what a diagnosis with its flame graph costs a CPU-bound job, in this many pairs of runs.
    #[arg(long, value_name = "PAIRS")]
    overhead: Option<u32>,
    /// Gets each run's job and Weir's report on it.
    #[arg(long, value_name = "FILE", default_value = "target/diagnosis.json")]
    out: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(pairs) = options.overhead {
        return overhead::measure(pairs);
    }
    if let Some(only) = &options.problems {
        let (planted, looks) = problems::run(options.seed, only);
        fs::write(&options.out, serde_json::to_vec_pretty(&looks)?)?;
        problems::print(planted, &looks);
        return Ok(());
    }
    let mut random = fastrand::Rng::with_seed(options.seed);
    let clusters = [Version::V1_18, Version::V1_20, Version::V2_3].map(|version| {
        let random = random.fork();
        thread::spawn(move || run::on_cluster(version, random))
    });
    let mut runs = Vec::new();
    for cluster in clusters {
        runs.extend(cluster.join().map_err(|_| anyhow!("a cluster failed"))??);
    }
    fs::write(&options.out, serde_json::to_vec_pretty(&runs)?)?;
    let planted = runs.len();
    runs.retain(|run| run.took_hold);
    score::print(&runs);
    println!("Left out, as the fault did not hold the job back: {}", planted - runs.len());
    Ok(())
}
