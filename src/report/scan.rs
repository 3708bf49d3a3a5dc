//! What `weir scan` has found, as a table and as JSON.

use comfy_table::{Table, presets};
use itertools::Itertools;
use serde_json::{Value, json};

use super::columns::{money, or_dash, paragraphs, time};
use super::diagnosis_json;
use crate::analysis::{Footprint, GIB, Health, Scan, Scanned};
use crate::past::timestamp;
use crate::words;

pub const HEADER: [&str; 9] =
    ["Job", "Verdict", "Lag", "Auto", "Slots", "TaskManagers", "Cores", "Memory, GiB", "Saves a month"];

/// Whole numbers stay whole.
fn number(value: f64) -> String {
    format!("{}", (value * 100.0).round() / 100.0)
}

fn changes((held, needed): (Footprint, Footprint)) -> [String; 4] {
    let parts: [fn(Footprint) -> f64; 4] =
        [|of| of.slots, |of| of.task_managers, |of| of.cores, |of| of.memory_bytes / GIB];
    parts.map(|part| [held, needed].into_iter().map(|of| number(part(of))).dedup().join(" -> "))
}

fn verdict(job: &Scanned) -> String {
    let look = &job.look;
    match look.health() {
        _ if job.error.is_some() => "Unreachable".into(),
        Health::Bottleneck => look
            .assessment
            .bottlenecks
            .iter()
            .take(1)
            .map(|one| format!("{} ({})", words::printable(&one.name, 30), one.cause))
            .join(""),
        Health::Unhealthy => look.problems.iter().take(1).map(|one| one.subject.problem).join(""),
        Health::Unknown => "Unknown".into(),
        Health::KeepsUp => "KeepsUp".into(),
    }
}

/// The cells under [`HEADER`], the last only with prices.
pub fn cells(scan: &Scan, job: &Scanned) -> Vec<String> {
    let auto = or_dash(job.is_safe_for_auto(), |is_safe| if is_safe { "safe" } else { "held" }.into());
    let first = [job.title(), verdict(job), or_dash(job.look.assessment.lag_seconds, words::duration), auto];
    let sizes = job.footprints.map_or_else(|| ["-"; 4].map(String::from), changes);
    let saving = scan.prices.map(|prices| or_dash(job.footprints, |both| money(prices.saving(both))));
    first.into_iter().chain(sizes).chain(saving).collect()
}

pub fn total(scan: &Scan) -> Vec<String> {
    let first = ["Total", "", "", ""].map(String::from);
    first
        .into_iter()
        .chain(changes(scan.totals()))
        .chain(scan.prices.map(|prices| money(prices.saving(scan.totals()))))
        .collect()
}

/// What there is to say of a job beyond its row.
pub fn remarks(job: &Scanned) -> Vec<String> {
    let bottlenecks =
        job.look.assessment.bottlenecks.iter().map(|one| format!("{}: {}", words::label(&one.name), one.story()));
    let causes = job.look.problems.iter().filter(|one| one.symptom_of.is_none());
    let problems = causes.map(|one| format!("{}: {}. Advice: {}", one.subject.problem, one.evidence, one.advice));
    let obstacles =
        job.obstacles().into_iter().filter(|why| job.look.problems.iter().all(|one| one.reason != why.reason));
    let doubts =
        job.look.notes.iter().filter(|_| job.look.health() == Health::Unknown).take(1).map(|why| why.message.clone());
    let no_past = job.no_past.iter().map(|why| format!("Its need is that of this one look, as {why}"));
    let all = bottlenecks.chain(problems).chain(obstacles.map(|why| format!("In the way of Auto: {}", why.message)));
    all.chain(doubts).chain(no_past).map(|text| words::printable(&text, 600)).collect()
}

pub fn caveat(scan: &Scan) -> String {
    match scan.since {
        Some(since) => format!("Each need is for the job's peak since {}, at 70% busy. Following the load saves more: see weir replay.", time(since)),
        None => "Each need is for the load of this minute, at 70% busy. One look is not a day: give --prometheus to size for the peak.".into(),
    }
}

pub fn table(scan: &Scan) -> String {
    let (mut table, total) = (Table::new(), total(scan));
    table.load_style(presets::NOTHING).set_header(HEADER.iter().take(total.len()).map(|name| name.to_uppercase()));
    table.add_rows(scan.jobs.iter().map(|job| cells(scan, job))).add_row(total);
    let told =
        scan.jobs.iter().map(|job| remarks(job).iter().map(|remark| format!("{}: {remark}.", job.title())).join("\n"));
    paragraphs([table.trim_fmt()].into_iter().chain(told).chain([caveat(scan)]))
}

pub fn json(scan: &Scan) -> Value {
    let sized = |both: Option<(Footprint, Footprint)>| {
        let saving = scan.prices.zip(both).map(|(prices, both)| (prices.saving(both) * 100.0).round() / 100.0);
        [
            ("holds", json!(both.map(|both| both.0))),
            ("needs", json!(both.map(|both| both.1))),
            ("savingPerMonth", json!(saving)),
        ]
    };
    let job = |job: &Scanned| {
        let mut fields = json!(diagnosis_json(&job.look));
        let own = [
            ("namespace", json!(Some(&job.candidate.namespace).filter(|name| !name.is_empty()))),
            ("name", json!(job.candidate.name)),
            ("url", json!(job.candidate.url.as_str())),
            ("error", json!(job.error)),
            ("autoIsSafe", json!(job.is_safe_for_auto())),
            ("obstacles", json!(job.obstacles())),
            ("needIsOfThePeak", json!(scan.since.is_some() && job.no_past.is_none() && job.footprints.is_some())),
        ];
        for (name, value) in own.into_iter().chain(sized(job.footprints)) {
            fields[name] = value;
        }
        fields
    };
    let total: Value = sized(Some(scan.totals())).into_iter().collect();
    json!({"jobs": scan.jobs.iter().map(job).collect::<Value>(), "total": total, "since": scan.since.map(timestamp)})
}
