//! What one replica of the operator costs, on a real API server and stand-in JobManagers. See `docs/measurements.md`.

mod pages;
mod reading;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::json;
use test_support::{JobManager, KubeApi, Weir, run, secs};

use reading::Reading;

const VERTICES: [&str; 10] = [
    "Source: orders -> Timestamps/Watermarks",
    "Calc[2] -> LocalWindowAggregate[3]",
    "deduplicate",
    "enrich with customers",
    "enrich with products",
    "Join[12] -> Calc[13]",
    "score",
    "GlobalWindowAggregate[15] -> Calc[16]",
    "format",
    "store: Writer -> store: Committer",
];
/// Until then Weir is still learning each job, and storing what it learns.
const WARM_UP: Duration = secs(90);
/// The chart's default.
const SCRAPE_EVERY: Duration = secs(30);

/// Measures one replica of the operator with fleets of healthy jobs, and prints a table.
#[derive(Parser)]
#[command(bin_name = "scripts/bench-fleet")]
struct Options {
    /// The sizes of the fleets.
    #[arg(default_values = ["1", "100", "1000"], value_parser = clap::value_parser!(u32).range(1..=3000))]
    jobs: Vec<u32>,
    /// How long to measure each, after 90 s of warm-up.
    #[arg(long, default_value = "2", value_parser = clap::value_parser!(u32).range(1..=30))]
    minutes: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!(
        "| Jobs | Peak RSS, MiB | Cores | Cadence, s: median, 99th percentile, longest | Flink requests a sample \
         | API writes a second | The same while warming up | Scrape, MB | Fleet page, s |\n|---|---|---|---|---|---|---|---|---|"
    );
    options.jobs.iter().try_for_each(|&jobs| measure(jobs, options.minutes).map(|row| println!("{row}")))?;
    let seconds = pages::of_a_job_with_35_days(&JobManager::start(&VERTICES, 4, 10))?;
    println!("\nA job's page with 35 days of history: {seconds:.2} s");
    Ok(())
}

fn measure(jobs: u32, minutes: u32) -> Result<String> {
    let kube = KubeApi::start();
    let fleet: Vec<_> = (0..jobs).map(|_| JobManager::start(&VERTICES, 4, 10)).collect();
    install(&kube, &fleet);
    let pod = &kube.get("default", "deployment/weir")["spec"]["template"]["spec"];
    let arguments: Vec<String> = serde_json::from_value(pod["containers"][0]["args"].clone())?;
    let mut command = Weir::command(&[]);
    command.args(arguments).arg("--listen=127.0.0.1:0").env("KUBECONFIG", kube.kubeconfig_of("default", "weir"));
    let weir = Weir::spawn(&command);
    let born = Reading::take(&kube, &weir, &fleet)?;

    let scrape_for = |span: Duration| {
        let (start, mut metrics) = (Instant::now(), String::new());
        for scrape in 1..=span.as_secs() / SCRAPE_EVERY.as_secs() {
            sleep(secs(SCRAPE_EVERY.as_secs() * scrape).saturating_sub(start.elapsed()));
            metrics = test_support::metrics(&weir);
        }
        metrics
    };
    scrape_for(WARM_UP);
    let first = Reading::take(&kube, &weir, &fleet)?;
    let metrics = scrape_for(secs(60) * minutes);
    let last = Reading::take(&kube, &weir, &fleet)?;
    // A job that Weir failed to measure would make it look cheap.
    let measured = metrics.matches("weir_vertex_utilization_ratio{").count();
    ensure!(measured == fleet.len() * VERTICES.len(), "only {measured} vertices were measured");

    let gaps_of = |flink: &JobManager| {
        let samples = flink.samples();
        let recent = samples.windows(2).filter(|pair| pair[1] > first.at);
        recent.map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect::<Vec<_>>()
    };
    let mut gaps: Vec<f64> = fleet.iter().flat_map(gaps_of).collect();
    gaps.sort_by(f64::total_cmp);
    let longest = gaps.last().context("no job was sampled")?;
    let seconds = |from: &Reading, to: &Reading| (to.at - from.at).as_secs_f64();
    Ok(format!(
        "| {jobs} | {:.1} | {:.4} | {:.1}, {:.1}, {longest:.1} | {:.1} | {:.1} | {:.1} | {:.2} | {:.2} |",
        last.peak_rss_kib / 1024.0,
        (last.cpu_seconds - first.cpu_seconds) / seconds(&first, &last),
        gaps[gaps.len() / 2],
        gaps[gaps.len() * 99 / 100],
        (last.requests - first.requests) / (last.samples - first.samples),
        (last.api_writes - first.api_writes) / seconds(&first, &last),
        (first.api_writes - born.api_writes) / seconds(&born, &first),
        f64::from(u32::try_from(metrics.len())?) / 1e6,
        pages::of_the_fleet(&weir, jobs)?,
    ))
}

fn install(kube: &KubeApi, fleet: &[JobManager]) {
    kube.helm(&["install", "weir", "charts/weir", "--namespace", "default", "--set", "allowHosts={127.0.0.1}"])
        .success();
    kube.kubectl(&["wait", "--for", "condition=Established", "crd", "--all", "--timeout", "60s"]).success();
    let autoscaler = |(number, flink): (usize, &JobManager)| {
        json!({
            "apiVersion": "weir.dev/v1alpha1", "kind": "FlinkAutoscaler", "metadata": {"name": format!("orders-{number}")},
            "spec": {"target": {"url": flink.url}, "mode": "Auto"},
        })
    };
    let items: Vec<_> = fleet.iter().enumerate().map(autoscaler).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    run(kube.tool("kubectl").args(["create", "--namespace", "default", "--validate=false", "--filename", "-"]), &list)
        .success();
}
