//! Runs a job's recorded load through the simulator and the real engine, under another policy.

mod polls;
mod recorded_job;

use futures::executor::block_on;
use serde::Serialize;

use self::recorded_job::RecordedJob;
use super::predict::{Tariff, bursts};
use super::tally::{Counter, Tally};
use crate::control::{Flink, InPlace, JobLoop, Unkept};
use crate::engine::{Mode, Policy, Reason, Rule, Seconds, Selector, count, words};
use crate::learn::{RENEW_EVERY, Traffic};
use crate::past::{Note, Past, Snapshot};
use crate::sim::Tick;

/// The simulated job runs this long before Weir first sees it, so that it has a checkpoint and full buffers.
const RUN_UP: Seconds = 60.0;
/// Schedules have no finer grain.
const POLICY_EVERY: Seconds = 60.0;
/// The warnings that say what would keep a policy from working.
const OBSTACLES: [Reason; 6] = [
    Reason::RuleMatchesNothing,
    Reason::CheckpointingOff,
    Reason::NotEnoughSlots,
    Reason::LimitReached,
    Reason::MaxLagNotUsed,
    Reason::InputMultiplies,
];
/// About a minute of computing.
const MOST_VERTEX_DAYS: f64 = 2000.0;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RentedRun {
    /// The most that it was allowed.
    pub rented_slots: u32,
    #[serde(flatten)]
    pub tally: Tally,
    pub cost: f64,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub since: Seconds,
    pub until: Seconds,
    pub recorded: Tally,
    pub replayed: Tally,
    /// The simulation's rescales.
    pub rescales: Vec<(Seconds, Note)>,
    /// The share of the time for which the policy had a forecast to go by.
    pub forecast_share: f64,
    pub burst: Vec<RentedRun>,
    pub notes: Vec<String>,
}

pub struct Replay<'a> {
    pub past: &'a Past,
    /// For a forecast. It may reach further back than `past`.
    pub traffic: &'a Traffic,
    pub policy_at: &'a dyn Fn(Seconds) -> Policy,
    pub tariff: Option<Tariff>,
    /// The bound on the lag, where it is not the policy's own.
    pub judged_by: Option<Seconds>,
}

/// One simulation.
#[derive(Default)]
struct Simulated {
    tally: Tally,
    rescales: Vec<(Seconds, Note)>,
    forecast_share: f64,
    /// The last warning of each kind that would keep the policy from working.
    obstacles: Vec<Note>,
}

impl Replay<'_> {
    /// The error says why this past cannot be replayed.
    pub fn compare(&self) -> Result<Comparison, String> {
        let job = RecordedJob::of(self.past)?;
        let (since, until) = job.period;
        if count(job.shape.0.len()) * (until - since) / 86_400.0 > MOST_VERTEX_DAYS {
            return Err(format!("vertices times days may be at most {MOST_VERTEX_DAYS}; ask for a shorter time"));
        }
        let simulated = self.simulate(&job, None);
        let burst = self.tariff.map(|tariff| {
            let unbounded = self.simulate(&job, Some(u32::MAX)).tally.peak_slots;
            let run = |rented_slots: u32| {
                let tally = self.simulate(&job, Some(tariff.own_slots + rented_slots)).tally;
                RentedRun { rented_slots, cost: tally.rented_slot_hours * tariff.price, tally }
            };
            bursts(unbounded.saturating_sub(tariff.own_slots)).into_iter().map(run).collect()
        });
        let obstacles = simulated.obstacles.iter().map(|note| format!("{}: {}", note.reason, note.message));
        let (recorded, notes) = (self.recorded(&job), job.caveats().into_iter().chain(obstacles).collect());
        let Simulated { tally: replayed, rescales, forecast_share, .. } = simulated;
        Ok(Comparison {
            since,
            until,
            recorded,
            replayed,
            rescales,
            forecast_share,
            burst: burst.unwrap_or_default(),
            notes,
        })
    }

    fn recorded(&self, job: &RecordedJob) -> Tally {
        let is_rescale = |(at, note): &&(Seconds, Note)| *at >= job.period.0 && note.is_rescale();
        let mut counter = self.counter(job, u32::MAX);
        counter.tally.rescales = self.past.notes.iter().filter(is_rescale).count();
        let backlog = |snapshot: &Snapshot| snapshot.total(|measure| measure.backlog).unwrap_or(0.0);
        let mut before: Option<&Snapshot> = None;
        for snapshot in job.snapshots {
            // Time in which Weir did not watch counts here as it does in the simulation.
            let tick = Tick {
                span: snapshot.at - before.map_or(job.period.0, |before| before.at),
                backlog: backlog(snapshot).midpoint(backlog(before.unwrap_or(snapshot))),
                rate: snapshot.total(|measure| measure.arrivals_per_second).unwrap_or(0.0),
                subtasks: snapshot.total(|measure| Some(measure.parallelism)).unwrap_or(0.0),
                slots: job.slots_in(snapshot),
            };
            counter.add(&tick);
            counter.tally.peak_backlog = counter.tally.peak_backlog.max(backlog(snapshot));
            before = Some(snapshot);
        }
        counter.tally
    }

    fn counter(&self, job: &RecordedJob, own_slots: u32) -> Counter {
        let (since, until) = job.period;
        Counter::new(until - since, own_slots, self.judged_by.or((self.policy_at)(since).max_lag))
    }

    /// What the safety table said of the real job, as rules that come after the owner's.
    fn recorded_holds(&self) -> impl Iterator<Item = Rule> {
        self.past.layout.iter().flat_map(|layout| &layout.vertices).filter_map(|vertex| {
            let selector = Selector::Id(vertex.id.clone());
            Some(Rule { selector, min: None, max: None, scalable: Some(!vertex.is_held?) })
        })
    }

    /// With `slots`, the cluster has that many, whatever it really had.
    fn simulate(&self, job: &RecordedJob, slots: Option<u32>) -> Simulated {
        let (since, until) = job.period;
        let mut flink = job.cluster(RUN_UP, slots);
        let (mut weir, mut policy) = (JobLoop::default(), Policy::default());
        let mut simulated = Simulated::default();
        let (mut next_policy, mut next_forecast) = (since, since);
        let mut counter = self.counter(job, self.tariff.map_or(u32::MAX, |tariff| tariff.own_slots));
        while flink.now().0 < until {
            let now = flink.now().0;
            if now >= next_policy {
                next_policy += POLICY_EVERY;
                let owners = (self.policy_at)(now);
                let max_slots = owners.max_slots.or(slots.map(|_| u32::MAX));
                policy = Policy { mode: Mode::Auto, paused: false, max_slots, ..owners };
                policy.rules.extend(self.recorded_holds());
            }
            if policy.uses_a_forecast() && now >= next_forecast {
                next_forecast += RENEW_EVERY;
                let forecast = weir.environment.priors.forecast.insert(self.traffic.forecast(now, &policy.time_zone));
                simulated.forecast_share +=
                    if forecast.is_ok() { RENEW_EVERY.min(until - now) / (until - since) } else { 0.0 };
            }
            let report =
                block_on(weir.step(&mut flink, &policy, &mut Unkept, &mut InPlace(|| Ok(policy.clone())))).report;
            for note in report.warnings.iter().filter(|warning| OBSTACLES.contains(&warning.reason)).map(Note::from) {
                simulated.obstacles.retain(|known| known.reason != note.reason);
                simulated.obstacles.push(note);
            }
            for note in report.events.iter().map(Note::from).filter(Note::is_rescale) {
                simulated
                    .rescales
                    .push((flink.now().0, Note { message: words::printable(&note.message, 2000), ..note }));
            }
            block_on(weir.rest(&mut flink));
            flink.ticks.drain(..).for_each(|tick| counter.add(&tick));
        }
        Simulated { tally: Tally { rescales: simulated.rescales.len(), ..counter.tally }, ..simulated }
    }
}
