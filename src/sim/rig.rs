//! Runs a job's loop on the simulator for a test, and notes all that happens.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::block_on;

use super::snapshot::Transcript;
use super::{REFRESH_EVERY, Refresh, Shape, SimCluster, Tick};
use crate::control::{Actuator, Flink, JobLoop, RequestError, Unkept};
use crate::control::{Seen, Stepped};
use crate::engine::{
    Environment, Finding, Inputs, Memory, Mode, Moment, Policy, Reason, Report, Rescale, Seconds, SlotAccount,
    SlotEntry, Workings, slots_just_promised,
};
use crate::past::{Layout, Measure, Named, Past, Snapshot};

/// A request that Weir sent.
#[derive(Clone, Debug)]
pub struct Sent {
    pub at: Seconds,
    pub finding: Finding,
    pub from: Vec<u32>,
    pub to: Vec<u32>,
    /// The busiest subtask's true utilization in each vertex, at that moment.
    pub utilization: Vec<f64>,
    /// The seconds of input that waited.
    pub behind: Seconds,
}

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub backlog_seconds: f64,
    pub subtask_seconds: f64,
    /// The last moment at which the backlog held more than 5 s of input.
    pub last_behind: Seconds,
    /// The time for which it held more than `catchUpWithin` of input.
    pub overdue: Seconds,
    /// The real time that each step took.
    pub deciding: Vec<Duration>,
}

pub struct Sim {
    pub flink: SimCluster,
    pub policy: Policy,
    pub weir: JobLoop,
    /// Requests vanish on their way.
    pub drops_requests: bool,
    pub refuses_requests: bool,
    /// The wall clock steps by this much before the next sample.
    pub clock_step: Option<Seconds>,
    pub sent: Vec<Sent>,
    pub events: Vec<Finding>,
    /// The events that record a restart, which are kept apart from the others.
    pub restarts: Vec<Finding>,
    /// Every reason given so far, without repeats in a row.
    pub reasons: Vec<Reason>,
    pub totals: Totals,
    /// Set it to have a history kept.
    pub past: Option<Past>,
    /// Set it to have the ticks kept.
    pub ticks: Option<Vec<Tick>>,
    /// The account that it shares with the other jobs of its cluster.
    pub account: Option<Rc<RefCell<SlotAccount>>>,
    report: Option<Report>,
    transcript: Transcript,
}

/// Notes the requests of one step.
struct Wire<'a> {
    policy: &'a Policy,
    account: Option<&'a RefCell<SlotAccount>>,
    drops_requests: bool,
    refuses_requests: bool,
    requests: Vec<Rescale>,
}

impl Actuator for Wire<'_> {
    async fn survey(&mut self, environment: &mut Environment) {
        if let Some((sharing, account)) = environment.sharing.as_mut().zip(self.account) {
            sharing.account = account.borrow().clone();
        }
    }

    async fn prepare(&mut self, rescale: &Rescale, entry: Option<&SlotEntry>) -> Result<(), Finding> {
        let (Some(account), Some(entry), Some(slots), false) =
            (self.account, entry, rescale.slots, rescale.is_correction)
        else {
            return Ok(());
        };
        account
            .borrow_mut()
            .book(entry, slots.applied_to(entry.claim.holds))
            .then_some(())
            .ok_or_else(slots_just_promised)
    }

    async fn claim_slots(&mut self, entry: &SlotEntry) {
        self.account.inspect(|account| account.borrow_mut().enter(entry));
    }

    async fn reread(&mut self) -> Result<Policy, Finding> {
        Ok(self.policy.clone())
    }

    async fn apply(&mut self, flink: &mut impl Flink, rescale: &Rescale) -> Result<(), RequestError> {
        self.requests.push(rescale.clone());
        if self.drops_requests {
            return Err(RequestError::Uncertain(Reason::FlinkUnreachable.because("the request got no answer")));
        } else if self.refuses_requests {
            return Err(RequestError::Refused(Reason::RescaleRejected.because("Flink answered 429")));
        }
        flink.rescale(&rescale.requirements).await
    }
}

impl Sim {
    /// In Auto mode, and otherwise on the defaults. The seed sets the noise and the phase of the polls.
    pub fn new(shape: Shape, seed: u64) -> Self {
        let graph = shape.graph().into();
        let mut flink = SimCluster::of(shape, graph, seed);
        let first = flink.now().0 + 1.0 + flink.random.f64() * REFRESH_EVERY;
        let moments = std::iter::successors(Some(first), |at| Some(at + REFRESH_EVERY));
        let refreshes: Box<dyn Iterator<Item = _>> = Box::new(moments.map(|at| Refresh { counted: at, served: at }));
        flink.refreshes = refreshes.peekable();
        Self {
            flink,
            policy: Policy { mode: Mode::Auto, ..Policy::default() },
            weir: JobLoop::default(),
            drops_requests: false,
            refuses_requests: false,
            clock_step: None,
            sent: Vec::new(),
            events: Vec::new(),
            restarts: Vec::new(),
            reasons: Vec::new(),
            totals: Totals::default(),
            past: None,
            ticks: None,
            account: None,
            report: None,
            transcript: Transcript::begin(),
        }
    }

    /// With the benchmark's two settings.
    pub fn brisk(shape: Shape, seed: u64) -> Self {
        let mut sim = Self::new(shape, seed);
        (sim.policy.catch_up_within, sim.policy.scale_down_after) = (60.0, Some(60.0));
        sim
    }

    pub fn report(&self) -> &Report {
        self.report.as_ref().expect("no sample has been taken")
    }

    pub fn run(&mut self, seconds: Seconds) -> &mut Self {
        let end = self.flink.time + seconds;
        while self.flink.time < end {
            self.tick();
        }
        self
    }

    /// Panics if this takes longer than a simulated day.
    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) -> &mut Self {
        let deadline = self.flink.time + 86_400.0;
        while !done(self) {
            assert!(self.flink.time < deadline, "it never happened: {:?} {:?}", self.reasons, self.sent);
            self.tick();
        }
        self
    }

    /// As after `kill -9`: only what was stored is left.
    pub fn restart_weir(&mut self) {
        let memory = Memory::from_json(serde_json::to_value(&self.weir.memory).unwrap()).unwrap();
        let before = std::mem::replace(&mut self.weir, JobLoop::new(memory));
        self.weir.environment = before.environment;
    }

    /// No Weir runs for this long.
    pub fn without_weir(&mut self, seconds: Seconds) -> &mut Self {
        let (end, tick) = (self.flink.time + seconds, std::mem::replace(&mut self.flink.tick, 10.0));
        while self.flink.time < end {
            self.flink.advance();
        }
        (self.flink.tick, self.flink.ticks) = (tick, Vec::new());
        self.restart_weir();
        self
    }

    fn tick(&mut self) {
        let is_due = if self.report.is_none() {
            let first = self.flink.refreshes.peek().unwrap().served;
            self.flink.sleep_until(Moment(first)).now_or_never()
        } else {
            self.weir.rest(&mut self.flink).now_or_never()
        };
        if is_due.is_some() {
            self.step();
        }
        for tick in self.flink.ticks.drain(..) {
            self.totals.backlog_seconds += tick.backlog * tick.span;
            self.totals.subtask_seconds += tick.subtasks * tick.span;
            if tick.backlog > 5.0 * tick.rate {
                self.totals.last_behind = self.flink.time;
            }
            if tick.backlog > self.policy.catch_up_within * tick.rate {
                self.totals.overdue += tick.span;
            }
            if let Some(ticks) = &mut self.ticks {
                ticks.push(tick);
            }
        }
    }

    fn step(&mut self) {
        if let Some(step) = self.clock_step.take() {
            self.flink.step_clock(step);
        }
        let Self { ref policy, drops_requests, refuses_requests, .. } = *self;
        let mut wire =
            Wire { policy, account: self.account.as_deref(), drops_requests, refuses_requests, requests: Vec::new() };
        let started = Instant::now();
        let Stepped { report, seen } = block_on(self.weir.step(&mut self.flink, &self.policy, &mut Unkept, &mut wire));
        self.totals.deciding.push(started.elapsed());
        for rescale in wire.requests {
            self.note_request(rescale);
        }
        let is_request = |event: &&Finding| self.sent.last().is_some_and(|sent| sent.finding == **event);
        for event in report.events.iter().filter(|event| !is_request(event)) {
            if event.reason == Reason::JobRestarted { &mut self.restarts } else { &mut self.events }
                .push(event.clone());
        }
        if self.reasons.last() != Some(&report.finding.reason) {
            self.reasons.push(report.finding.reason);
        }
        self.transcript.note_step(self.flink.time, &report);
        self.record(&report, seen);
        self.report = Some(report);
    }

    fn note_request(&mut self, Rescale { finding, requirements, .. }: Rescale) {
        let flink = &self.flink;
        assert!(requirements.keys().eq(flink.asked.keys()), "Flink refuses a request that leaves a vertex out");
        assert!(requirements.values().all(|bounds| bounds.lower == 1), "a raised lower bound can fail a job for good");
        let to: Vec<u32> = flink.shape.0.iter().map(|stage| requirements[&stage.name].upper).collect();
        self.transcript.note_request(flink.time, &to);
        self.sent.push(Sent {
            at: flink.time,
            finding,
            from: flink.sizes.clone(),
            to,
            utilization: flink.run.tasks.iter().map(|task| task.utilization).collect(),
            behind: flink.backlog() / flink.input_rate(),
        });
    }

    fn record(&mut self, report: &Report, seen: Option<Seen>) {
        let (Some(past), Some(Seen { observation, workings, .. })) = (&mut self.past, seen) else { return };
        let Ok(sample) = &observation.sample else { return };
        past.notes.extend(report.events.iter().map(|event| (sample.at.0, event.into())));
        let timed = report.last_rescale.as_ref().and_then(|last| last.timed);
        past.rescales.extend(timed.filter(|timed| timed.is_over && past.rescales.last() != Some(timed)));
        if let (Some(Workings { job, .. }), Some(assessment)) = (workings.as_deref(), &report.assessment)
            && past.snapshots.last().is_none_or(|last| job.ended.0 > last.at)
        {
            let named = |(id, measure): (&str, _)| (Named { name: id.into(), id: id.into() }.into(), measure);
            let vertices = Measure::all(job, assessment).into_iter().map(named).collect();
            past.snapshots.push(Snapshot { at: job.ended.0, vertices });
            let JobLoop { tracker, environment, memory, .. } = &self.weir;
            past.layout = Layout::of(
                Inputs { observation: &observation, policy: &self.policy, environment, now: sample.at },
                tracker,
                memory,
            );
        }
    }
}
