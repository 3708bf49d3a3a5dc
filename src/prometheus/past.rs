//! From the reporter's counters to the samples that a history would hold.
//!
//! A restart gives the counters new labels and starts them from zero, and a deploy gives the job a new id. So they are
//! summed for each vertex, whose id outlasts both, and two sums make a sample only if they are of one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{bail, ensure};
use itertools::Itertools;

use super::client::{Grid, Prometheus};
use super::graph;
use crate::engine::{COUNTING_ERROR, Reason, SAMPLE_EVERY, Seconds, count, whole, words};
use crate::history::Period;
use crate::past::{Layout, MOST_REPLAYED, Measure, Named, Note, Past, Snapshot};

const TASK: &str = "flink_taskmanager_job_task_";
const MOST_VERTICES: usize = 2000;

pub struct Wanted<'a> {
    /// The job's name in Flink.
    pub job: &'a str,
    /// Further labels that its series have, such as a namespace.
    pub labels: &'a [(String, String)],
    /// Its step is the least time between two samples.
    pub period: Period,
    /// That of the running job. The reporter has no edges, so without it they are worked out from the counts.
    pub layout: Option<Layout>,
}

pub struct Scraped {
    pub past: Past,
    /// What had to be assumed.
    pub notes: Vec<String>,
}

/// One vertex at one point: sums over its subtasks, as of the mean moment at which they were scraped.
#[derive(Clone, Copy)]
struct Sums {
    at: Seconds,
    subtasks: f64,
    /// When its oldest subtask began to run.
    began: Seconds,
    records_in: f64,
    records_out: f64,
    busy: Seconds,
    blocked: Seconds,
    /// The busiest subtask's busy time over the mean.
    skew: f64,
    /// A source's own counters, which are NaN elsewhere.
    read: f64,
    backlog: f64,
}

impl Wanted<'_> {
    /// By default the reporter writes `_` for all but letters, digits and `:`.
    fn selector(&self) -> String {
        let pattern: String = self
            .job
            .chars()
            .map(|letter| {
                if letter.is_ascii_alphanumeric() {
                    letter.to_string()
                } else if letter.len_utf16() > 1 {
                    "..?".into()
                } else {
                    ".".into()
                }
            })
            .collect();
        let others = self.labels.iter().map(|(name, value)| format!(",{name}={}", serde_json::json!(value)));
        std::iter::once(format!("job_name=~\"{pattern}\"")).chain(others).collect()
    }

    fn grid(&self, least_step: Seconds) -> Grid {
        let Period { since, until, step } = self.period;
        let step = step.unwrap_or(SAMPLE_EVERY / 2.0).max(least_step).ceil();
        Grid { since: since.ceil(), step, points: whole((until - since) / step).max(1) }
    }
}

impl Prometheus {
    pub async fn past(&self, wanted: Wanted<'_>) -> anyhow::Result<Scraped> {
        // A scan asks for hundreds of jobs at once, and must not overload a server that others depend on.
        static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);
        let _turn = TURNS.acquire().await?;
        let (selector, length) = (wanted.selector(), wanted.period.until - wanted.period.since);
        let vertices = self.vertices(&wanted, &selector).await?;
        let grid = wanted.grid(length * count(vertices.len().max(8)) / count(MOST_REPLAYED));
        let sums = self.sums(&selector, grid, &vertices).await?;
        let (snapshots, notes) = snapshots(&vertices, &sums);
        let mut caveats = vec![
            "A source's backlog is its pendingRecords, which Kafka's consumer understates while it is far behind"
                .to_owned(),
        ];
        let layout = wanted.layout.or_else(|| {
            caveats.push(
                "Prometheus does not hold the job's graph, so its edges are worked out from the counts, a restart is taken to \
                 last 10 s, and no vertex is held; give --url of the running job to have the real ones"
                    .into(),
            );
            graph::layout(&snapshots)
        });
        Ok(Scraped { past: Past { layout, snapshots, notes, ..Past::default() }, notes: caveats })
    }

    /// Those that the job has had in the period.
    async fn vertices(&self, wanted: &Wanted<'_>, selector: &str) -> anyhow::Result<Vec<Arc<Named>>> {
        let (grid, job) = (wanted.grid((wanted.period.until - wanted.period.since) / 1000.0), words::label(wanted.job));
        let tasks = format!("{TASK}numRecordsIn{{{selector}}}");
        let found = self.range(&format!("count by (task_id, task_name) ({tasks})"), grid, MOST_VERTICES).await?;
        if found.is_empty() {
            let names =
                self.range(&format!("count by (job_name) ({TASK}numRecordsIn)"), grid, 5000).await.unwrap_or_default();
            let names = words::some_of(
                names.keys().filter_map(|labels| labels.get("job_name")).map(|name| words::label(name)),
                12,
                ", ",
            );
            ensure!(
                !names.is_empty(),
                "Prometheus has no {TASK}numRecordsIn in that time; turn on Flink's Prometheus reporter, and scrape the TaskManagers"
            );
            bail!("Prometheus has no job \"{job}\" in that time, and --job takes its name in Flink; it has {names}");
        }
        let at_once = self
            .range(&format!("count(count by (job_id) ({tasks}))"), grid, 1)
            .await?
            .into_values()
            .flatten()
            .collect_vec();
        let (known, several) =
            (at_once.iter().filter(|jobs| **jobs >= 1.0).count(), at_once.iter().filter(|jobs| **jobs > 1.0).count());
        ensure!(
            several * 2 <= known,
            "several jobs called \"{job}\" ran at once; choose one with --prometheus-label, such as namespace=shop"
        );
        let named = |mut labels: BTreeMap<String, String>| {
            Some(Named { id: labels.remove("task_id")?, name: labels.remove("task_name")? })
        };
        Ok(found.into_keys().filter_map(named).unique_by(|vertex| vertex.id.clone()).map(Arc::new).collect())
    }

    /// For each vertex, at each point.
    async fn sums(&self, selector: &str, grid: Grid, vertices: &[Arc<Named>]) -> anyhow::Result<Vec<Vec<Sums>>> {
        let task = |metric: &str| format!("{TASK}{metric}{{{selector}}}");
        let source = |metric: &str| format!("{TASK}operator_{metric}{{{selector},operator_name=~\"Source.*\"}}");
        let of = |how: &str, what: &str| format!("{how} by (task_id) ({what})");
        let (records, times) = (
            task("numRecordsIn"),
            ["Busy", "Idle", "BackPressured"].map(|kind| task(&format!("accumulate{kind}TimeMs"))),
        );
        let began = format!("timestamp({records}) - ({}) / 1000", times.join(" + "));
        let skew = ["max", "avg"].map(|how| of(how, &task("busyTimeMsPerSecond"))).join(" / ");
        // With the metric that a replay cannot do without.
        let queries = [
            (of("avg", &format!("timestamp({records})")), None),
            (of("count", &records), None),
            (of("sum", &records), None),
            (of("sum", &task("numRecordsOut")), Some("numRecordsOut")),
            (of("sum", &times[0]), Some("accumulateBusyTimeMs")),
            (of("sum", &times[2]), Some("accumulateBackPressuredTimeMs")),
            (of("min", &began), Some("accumulateIdleTimeMs")),
            (skew, None),
            (of("sum", &source("numRecordsOut")), Some("operator_numRecordsOut")),
            (of("sum", &source("pendingRecords")), None),
        ];
        let mut columns = Vec::new();
        for (query, required) in queries {
            let series = self.range(&query, grid, MOST_VERTICES).await?;
            if let Some(metric) = required.filter(|_| series.is_empty()) {
                bail!(
                    "Prometheus has no {TASK}{metric} for this job; let the reporter's filter and the scrape's relabelling keep it"
                );
            }
            columns.push(
                series
                    .into_iter()
                    .filter_map(|(mut labels, values)| Some((labels.remove("task_id")?, values)))
                    .collect::<BTreeMap<_, _>>(),
            );
        }
        let at_point = |id: &str, point: usize| {
            let [at, subtasks, records_in, records_out, busy, blocked, began, skew, read, backlog] =
                std::array::from_fn(|column| {
                    columns[column].get(id).map_or(f64::NAN, |values: &Vec<f64>| values[point])
                });
            Sums {
                at,
                subtasks,
                began,
                records_in,
                records_out,
                busy: busy / 1000.0,
                blocked: blocked / 1000.0,
                skew,
                read,
                backlog,
            }
        };
        Ok(vertices
            .iter()
            .map(|vertex| (0..grid.points as usize).map(|point| at_point(&vertex.id, point)).collect())
            .collect())
    }
}

/// With a note for each change of the sizes.
fn snapshots(vertices: &[Arc<Named>], sums: &[Vec<Sums>]) -> (Vec<Snapshot>, Vec<(Seconds, Note)>) {
    let (mut snapshots, mut notes, mut from) = (Vec::<Snapshot>::new(), Vec::new(), 0);
    for point in 1..sums.first().map_or(0, Vec::len) {
        let running = || vertices.iter().zip(sums).filter(|(_, sums)| sums[point].subtasks > 0.0);
        let at = running().map(|(_, sums)| sums[point].at).fold(0.0, f64::max);
        // The same scrape answers at several points, if they are closer than the scrapes are.
        if running()
            .any(|(_, sums)| (0.0..SAMPLE_EVERY * (1.0 - COUNTING_ERROR)).contains(&(sums[point].at - sums[from].at)))
        {
            continue;
        }
        let measured = running().map(|(vertex, sums)| Some((Arc::clone(vertex), measure(sums[from], sums[point])?)));
        let measured: Option<Vec<_>> = measured.collect();
        from = point;
        if let Some(vertices) =
            measured.filter(|all| !all.is_empty() && snapshots.last().is_none_or(|last| last.at < at))
        {
            let snapshot = Snapshot { at, vertices };
            notes.extend(
                snapshots.last().and_then(|last| resized(last, &snapshot)).map(|note| (at - snapshot.span(), note)),
            );
            snapshots.push(snapshot);
        }
    }
    (snapshots, notes)
}

/// `None` unless both are of one run.
fn measure(before: Sums, after: Sums) -> Option<Measure> {
    let span = after.at - before.at;
    let has_restarted =
        after.began > before.at || after.records_in < before.records_in || after.records_out < before.records_out;
    (span > 0.0 && (after.subtasks - before.subtasks).abs() < 0.5 && !has_restarted).then_some(())?;
    let known = |value: f64| value.is_finite().then_some(value);
    let rate = |counter: fn(&Sums) -> f64| known((counter(&after) - counter(&before)) / span);
    let share = |time| rate(time).map(|time| (time / after.subtasks).clamp(0.0, 1.0));
    let (read, busy) = (rate(|sums| sums.read).map(|read| read.max(0.0)), share(|sums| sums.busy));
    Some(Measure {
        span_seconds: span,
        parallelism: after.subtasks,
        recommended_parallelism: None,
        records_in_per_second: read.or(rate(|sums| sums.records_in)),
        records_out_per_second: rate(|sums| sums.records_out),
        arrivals_per_second: read.map(|read| read + rate(|sums| sums.backlog).unwrap_or(0.0)),
        backlog: known(after.backlog),
        busy,
        busiest: busy.zip(known(after.skew)).map(|(busy, skew)| (busy * skew).min(1.0)),
        backpressured: share(|sums| sums.blocked),
    })
}

fn resized(before: &Snapshot, after: &Snapshot) -> Option<Note> {
    let change = |(vertex, now): &(Arc<Named>, Measure)| {
        let (_, then) = before.vertices.iter().find(|(known, _)| known.id == vertex.id)?;
        let (from, to) = (whole(then.parallelism), whole(now.parallelism));
        (from != to).then(|| (to > from, format!("{} {from} -> {to}", words::label(&vertex.name))))
    };
    let (grows, steps): (Vec<bool>, Vec<String>) = after.vertices.iter().filter_map(change).unzip();
    let reason = if grows.contains(&true) { Reason::ScalingUp } else { Reason::ScalingDown };
    (!steps.is_empty()).then(|| Note::from(&reason.because(words::some_of(steps, 3, ", "))))
}
