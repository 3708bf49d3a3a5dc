//! `results.json`, `results.md` and the plots, from every recording in the output folder.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::figures::{Figures, Rescale};
use crate::plot;
use crate::run::Run;
use crate::scenario::Scenario;

const HEADER: &str = "\
| Scenario | Controller | First request | First rescale | Recovers in | Behind for | Backlog-seconds | Restarts | Scale-ups | Subtask-seconds | Slot-seconds | Settled utilization |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|
";

/// Writes the files, and returns the table.
pub fn write(scenarios: &[Scenario], out: &Path) -> Result<String> {
    fs::create_dir_all(out)?;
    let folders = fs::read_dir(out)?.flatten().filter(|entry| entry.path().is_dir());
    let mut controllers: Vec<_> = folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    controllers.sort();

    let (mut table, mut details, mut results) = (HEADER.to_owned(), String::new(), Vec::new());
    for scenario in scenarios {
        let mut curves = Vec::new();
        let mut list = String::new();
        for (colour, controller) in controllers.iter().enumerate() {
            let mut runs = Vec::new();
            for run in Run::all(scenario, controller) {
                let Some(recording) = run.load(out) else { continue };
                let figures = Figures::of(&recording, scenario);
                writeln!(list, "- {controller}, run {}: {}", run.number, describe_run(&figures))?;
                results.push(
                    json!({"scenario": scenario.name, "controller": controller, "run": run.number, "figures": figures}),
                );
                curves.push(plot::Curve { controller, colour, timeline: recording.timeline });
                runs.push(figures);
            }
            if !runs.is_empty() {
                writeln!(table, "| {} | {controller} | {} |", scenario.name, medians(&runs).join(" | "))?;
            }
        }
        if !curves.is_empty() {
            let Scenario { name, description, .. } = scenario;
            plot::draw(scenario, &curves, &out.join(format!("{name}.svg")))?;
            write!(details, "\n## {name}\n\n{description}\n\n![Backlog and subtasks]({name}.svg)\n\n{list}")?;
        }
    }
    fs::write(out.join("results.json"), serde_json::to_string_pretty(&results)?)?;
    fs::write(out.join("results.md"), format!("# Results\n\n{table}{details}"))?;
    Ok(format!("{table}\nPlots and each rescale: {}", out.join("results.md").display()))
}

fn medians(runs: &[Figures]) -> [String; 10] {
    let median = |figure: fn(&Figures) -> f64| {
        let mut values: Vec<_> = runs.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let against_ideal = |used: f64, ideal: f64| format!("{used:.0} ({:.2}x)", used / ideal);
    let time = |seconds: f64| if seconds.is_finite() { format!("{seconds:.0} s") } else { "never".to_owned() };
    [
        time(median(|run| run.seconds_to_request.unwrap_or(f64::INFINITY))),
        time(median(|run| run.seconds_to_rescale.unwrap_or(f64::INFINITY))),
        time(median(|run| run.seconds_to_recover.unwrap_or(f64::INFINITY))),
        format!("{:.0} s", median(|run| run.seconds_behind)),
        format!("{:.0}k", median(|run| run.backlog_seconds) / 1000.0),
        format!("{:.0}", median(|run| run.restarts.into())),
        format!("{:.0}", median(|run| run.scale_ups.into())),
        against_ideal(median(|run| run.subtask_seconds), median(|run| run.ideal_subtask_seconds)),
        against_ideal(median(|run| run.slot_seconds), median(|run| run.ideal_slot_seconds)),
        format!("{:.0}%", median(|run| run.settled_utilization) * 100.0),
    ]
}

fn describe_run(figures: &Figures) -> String {
    let mut parts: Vec<_> = figures.rescales.iter().map(describe_rescale).collect();
    if parts.is_empty() {
        parts.push("no rescale".to_owned());
    }
    parts.extend(figures.seconds_over_max_lag.map(|seconds| format!("over the bound for {seconds:.0} s")));
    parts.push(format!("machine {:.0}% busy", figures.machine_load * 100.0));
    parts.extend(figures.cost_ratio.map(|ratio| format!("records cost {ratio:.3} times their due")));
    parts.join("; ")
}

fn describe_rescale(Rescale { seconds, from, to }: &Rescale) -> String {
    let moved = to.iter().filter(|(name, size)| from[*name] != **size);
    let changes: Vec<_> = moved.map(|(name, size)| format!("{name} {} -> {size}", from[name])).collect();
    format!("at {seconds:.0} s {}", changes.join(", "))
}
