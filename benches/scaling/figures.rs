//! What a recording comes to. Everything is taken from the job's own timeline, nothing from the controller.

use std::collections::BTreeMap;

use serde::Serialize;
use test_support::Status;

use crate::run::Recording;
use crate::scenario::Scenario;

/// A job is behind while its backlog is more than this many seconds of input.
const TOLERATED_SECONDS: f64 = 5.0;

/// It has recovered once it is not behind for this long, or up to the end of the peak.
const STAYS_SECONDS: f64 = 30.0;

/// Utilization has settled in this last part of the peak.
const SETTLED_SECONDS: f64 = 20.0;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// From the start of the peak. Absent if the job never recovered.
    pub seconds_to_recover: Option<f64>,
    /// From the start of the peak until Flink was first asked for other sizes.
    pub seconds_to_request: Option<f64>,
    /// From the start of the peak until the job first ran at other sizes.
    pub seconds_to_rescale: Option<f64>,
    pub seconds_behind: f64,
    /// For how long the oldest unread record was older than the scenario's `maxLag`.
    pub seconds_over_max_lag: Option<f64>,
    /// The area under the backlog, in records times seconds.
    pub backlog_seconds: f64,
    pub peak_backlog: u32,
    pub restarts: u32,
    /// The rescales in which some vertex grew.
    pub scale_ups: u32,
    pub rescales: Vec<Rescale>,
    pub subtask_seconds: f64,
    pub ideal_subtask_seconds: f64,
    pub slot_seconds: f64,
    pub ideal_slot_seconds: f64,
    /// Of the busiest vertex, averaged over its subtasks.
    pub settled_utilization: f64,
    /// Busy time against what the records should have cost, for the vertex where it is highest. Well above 1, the
    /// machine was too crowded for the run to count.
    pub cost_ratio: Option<f64>,
    pub machine_load: f64,
}

#[derive(Serialize)]
pub struct Rescale {
    pub seconds: f64,
    pub from: BTreeMap<String, u32>,
    pub to: BTreeMap<String, u32>,
}

impl Rescale {
    fn grows(&self) -> bool {
        self.to.iter().any(|(name, size)| *size > self.from[name])
    }
}

impl Figures {
    pub fn of(recording: &Recording, scenario: &Scenario) -> Self {
        let timeline = recording.timeline.as_slice();
        let (rise, fall) = scenario.benchmark.peak;
        let last = timeline.last();
        let cost_ratios = scenario.vertices.iter().filter_map(|vertex| {
            let totals = last?.vertices.get(&vertex.name)?;
            Some(totals.busy_ms / (totals.records * vertex.paced_cost_ms()?))
        });
        let ideal = |status: &Status| scenario.ideal_sizes(status.seconds).into_iter();
        let rescales = rescales(timeline);
        let since_rise = |moment: f64| (moment >= rise).then_some(moment - rise);
        Self {
            seconds_to_recover: recovery(between(timeline, rise, fall)).map(|moment| (moment - rise).max(0.0)),
            seconds_to_request: recording.requests.iter().copied().find_map(since_rise),
            seconds_to_rescale: rescales.iter().map(|rescale| rescale.seconds).find_map(since_rise),
            seconds_behind: integral(timeline, |status| f64::from(is_behind(status))),
            seconds_over_max_lag: (scenario.benchmark.max_lag_seconds)
                .map(|bound| integral(timeline, |status| f64::from(is_later_than(bound, status, timeline)))),
            backlog_seconds: integral(timeline, |status| f64::from(status.backlog)),
            peak_backlog: timeline.iter().map(|status| status.backlog).max().unwrap_or(0),
            restarts: last.map_or(0, |status| status.restarts),
            scale_ups: rescales.iter().map(|rescale| u32::from(rescale.grows())).sum(),
            rescales,
            subtask_seconds: integral(timeline, subtasks),
            ideal_subtask_seconds: integral(timeline, |status| ideal(status).sum()),
            // Every scenario has one slot sharing group, so it holds as many slots as its widest vertex.
            slot_seconds: integral(timeline, |status| status.parallelism.values().max().map_or(0.0, |&p| p.into())),
            ideal_slot_seconds: integral(timeline, |status| ideal(status).fold(0.0, f64::max)),
            settled_utilization: utilization(between(timeline, fall - SETTLED_SECONDS, fall)),
            cost_ratio: cost_ratios.reduce(f64::max),
            machine_load: recording.machine_load,
        }
    }
}

pub fn subtasks(status: &Status) -> f64 {
    status.parallelism.values().sum::<u32>().into()
}

fn is_behind(status: &Status) -> bool {
    f64::from(status.backlog) > TOLERATED_SECONDS * status.rate
}

/// Whether a record that came this many seconds ago is still unread.
fn is_later_than(seconds: u32, now: &Status, timeline: &[Status]) -> bool {
    let then = between(timeline, 0.0, (now.seconds - f64::from(seconds)).max(0.0)).last();
    then.is_some_and(|then| then.produced + u64::from(now.backlog) > now.produced)
}

fn between(timeline: &[Status], from: f64, to: f64) -> &[Status] {
    let index = |seconds| timeline.partition_point(|status| status.seconds < seconds);
    &timeline[index(from)..index(to)]
}

fn integral(timeline: &[Status], value: impl Fn(&Status) -> f64) -> f64 {
    timeline.array_windows().map(|[before, after]| value(before) * (after.seconds - before.seconds)).sum()
}

/// When the job stopped being behind: 0 if it never was.
fn recovery(peak: &[Status]) -> Option<f64> {
    let mut behind = peak.iter().filter(|status| is_behind(status)).map(|status| status.seconds).peekable();
    while let Some(moment) = behind.next() {
        if behind.peek().is_none_or(|next| next - moment > STAYS_SECONDS) {
            return (moment < peak.last()?.seconds).then_some(moment);
        }
    }
    Some(0.0)
}

fn rescales(timeline: &[Status]) -> Vec<Rescale> {
    let changes = timeline.array_windows().filter(|[before, after]| before.parallelism != after.parallelism);
    changes
        .map(|[before, after]| Rescale {
            seconds: after.seconds,
            from: before.parallelism.clone(),
            to: after.parallelism.clone(),
        })
        .collect()
}

fn utilization(span: &[Status]) -> f64 {
    let [first, .., last] = span else { return 0.0 };
    let of_vertices = last.vertices.iter().map(|(name, totals)| {
        let busy_seconds = (totals.busy_ms - first.vertices[name].busy_ms) / 1000.0;
        busy_seconds / integral(span, |status| status.parallelism[name].into())
    });
    of_vertices.fold(0.0, f64::max)
}
