//! Predicted catch-up times against those of real rescales. See `docs/measurements.md`.

mod subject;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use test_support::{Cluster, Version, scratch};

use subject::{Outcome, Subject};

/// Each job's keyed state: megabytes, whether RocksDB holds it, and the seconds between checkpoints.
const JOBS: [(u32, bool, u32); 6] =
    [(0, false, 5), (0, false, 30), (16, false, 10), (48, false, 20), (32, true, 15), (128, true, 20)];

/// Rescales six jobs on one Flink cluster again and again, and sets each prediction beside the job's own timing.
#[derive(Parser)]
#[command(bin_name = "scripts/bench-prediction")]
struct Options {
    /// How often each job is grown from behind, and shrunk again.
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u32).range(1..=20))]
    rounds: u32,
    /// Sets the loads, the backlogs and the sizes.
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    // Flink's own timings, but for the cooldown, which would only make the run longer.
    let flink = Cluster::new(Version::V1_20)
        .task_managers(2, 36)
        .set("jobmanager.adaptive-scheduler.scaling-interval.min", "0s")
        .start();
    let history = scratch("history").join("weir.db");
    let subjects: Vec<Subject> =
        (0..).zip(JOBS).map(|(number, state)| Subject::start(&flink, number, state, &history)).collect();
    println!(
        "| Job | Sizes | Records/s | Backlog | Estimator | Lower, s | Actual, s | Upper, s |\n|---|---|--:|--:|---|--:|--:|--:|"
    );
    let outcomes = std::thread::scope(|scope| {
        let each = (options.seed * 100..).zip(&subjects);
        let runs: Vec<_> = each.map(|(seed, subject)| scope.spawn(move || subject.run(options.rounds, seed))).collect();
        runs.into_iter().map(|run| run.join().map_err(|_| anyhow!("a job's run failed"))?).collect::<Result<Vec<_>>>()
    })?;
    let outcomes = outcomes.concat();
    println!(
        "\n| Estimator | Rescales | Within the bounds | Median error of the lower, in tolerances | Of the upper |\n|---|--:|--:|--:|--:|"
    );
    let by = |estimator: &str| outcomes.iter().filter(|one| one.estimator == estimator).collect::<Vec<_>>();
    summarize("Plain", &by("Plain"))?;
    let is_met = summarize("Forest", &by("Forest"))?;
    summarize("Both", &outcomes.iter().collect::<Vec<_>>())?;
    println!("\nThe history is in {}", history.display());
    ensure!(is_met, "the forest's predictions missed their goal");
    Ok(())
}

/// A tolerance is 10% of the actual time or 5 s, whichever is more. Returns whether the goal is met.
fn summarize(name: &str, outcomes: &[&Outcome]) -> Result<bool> {
    let median = |bound: fn(&Outcome) -> f64| {
        let mut errors: Vec<f64> =
            outcomes.iter().map(|one| (bound(one) - one.actual).abs() / (0.1 * one.actual).max(5.0)).collect();
        errors.sort_by(f64::total_cmp);
        errors.get(errors.len() / 2).copied().unwrap_or(f64::NAN)
    };
    let within = outcomes.iter().filter(|one| (one.lower..=one.upper).contains(&one.actual)).count();
    let (all, lower, upper) = (outcomes.len(), median(|one| one.lower), median(|one| one.upper));
    let share = f64::from(u32::try_from(within)?) / f64::from(u32::try_from(all)?);
    println!("| {name} | {all} | {within} ({:.0}%) | {lower:.2} | {upper:.2} |", share * 100.0);
    Ok(all >= 30 && share >= 0.9 && lower <= 1.0 && upper <= 1.0)
}
