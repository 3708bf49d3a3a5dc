//! Steps one vertex through several sizes, measures each, and puts the job back as it was.
//!
//! Each step is an order to the job's loop, and so is gated, followed and undone like any other rescale.

use std::collections::BTreeMap;

use super::probe_plan::ProbePlan;
use super::watch::Watch;
use crate::control::{Flink, JobLoop, Seen, Stepped};
use crate::engine::{
    Class, Environment, Finding, Inputs, Level, Mode, Moment, Motive, Observation, Order, Point, Policy, Reason,
    Report, Seconds, Selector, VertexReport, Workings, words,
};

/// For TaskManagers to come, state to be restored and caches to warm.
const STEP_WITHIN: Seconds = 900.0;
/// How long Flink may fail to answer.
const OUTAGE: Seconds = 60.0;
const SATURATED: f64 = 0.9;
const RIVAL: &str = "someone else has rescaled the job; pause its autoscaler for the time of a probe";

/// Each error is a sentence.
pub struct Probe<F> {
    pub watch: Watch<F>,
    pub plan: ProbePlan,
    /// The job fails or has stopped, so nothing may hold up its way back.
    is_harmed: bool,
    has_rival: bool,
}

/// One warm interval.
struct Reading {
    ended: Moment,
    span: Seconds,
    vertex: VertexReport,
    held_back_by: Option<String>,
}

impl<F: Flink> Probe<F> {
    /// Measures the job, since the safety table goes by what it reports, and asks the gate. It changes nothing.
    pub async fn plan(mut watch: Watch<F>, vertex: &Selector, sizes: &[u32]) -> Result<Self, String> {
        let (_, observation, Workings { safety, .. }) = watch.measure(|_| true).await?;

        let plan = ProbePlan::new(&observation, &safety, vertex, sizes)?;
        // A probe's `--yes` stands for Auto mode, and it is the job's autoscaler that a pause is meant for.
        let policy = Policy { mode: Mode::Auto, paused: false, ..watch.policy.clone() };
        let (order, now) = (Some(plan.order(plan.sizes[1], Motive::Probe)), watch.flink.now());
        let environment = &Environment { order, ..Environment::default() };
        let inputs = Inputs { observation: &observation, policy: &policy, environment, now };
        let first_step = watch.weir.tracker.decide(inputs, &watch.weir.memory);
        if first_step.action.is_none() && first_step.report.finding.reason != Reason::AwaitingCheckpoint {
            return Err(first_step.report.finding.message);
        }
        Ok(Self { watch, plan, is_harmed: false, has_rival: false })
    }

    pub fn warnings(&self) -> impl Iterator<Item = Finding> {
        self.watch.flink.warnings()
    }

    /// Measures each size for `span`. It may be cancelled at any point, and [`Self::restore`] must follow.
    pub async fn run(&mut self, span: Seconds, mut tell: impl FnMut(Point)) -> Result<(), String> {
        let (_, _, Workings { job, estimate, .. }) = self.watch.measure(|_| true).await?;
        let sources = job.graph.sources_of(job.graph.index_of(&self.plan.id));
        if !sources.into_iter().any(|source| estimate[source].lag.lasts_for_a_probe(&job[source])) {
            return Err("the job has no standing backlog, so a step would measure only its input; \
                probe it while it is behind, or start it from an earlier offset"
                .into());
        }
        (self.watch.policy.mode, self.watch.policy.paused) = (Mode::Auto, false);
        for size in self.plan.sizes.clone() {
            tell(self.measure(size, span).await?);
        }
        Ok(())
    }

    /// Returns once the rescale to this size has its verdict, too.
    async fn measure(&mut self, size: u32, span: Seconds) -> Result<Point, String> {
        self.watch.weir.environment.order = Some(self.plan.order(size, Motive::Probe));
        let (mut readings, mut restart_seconds, began) = (Vec::<Reading>::new(), None, self.watch.flink.now());
        let mut stepped = self.watch.step_at_once().await;
        loop {
            self.check(&stepped.report)?;
            readings.extend(self.read(&stepped, size));
            readings.dedup_by_key(|reading| reading.ended);
            if let (Some(Seen { observation: Observation { sample: Ok(sample), facts, .. }, .. }), Some(intent)) =
                (&stepped.seen, &self.watch.weir.memory.intent)
                && intent.applied.is_some()
            {
                restart_seconds = restart_seconds.or(self.watch.weir.tracker.downtime(intent.at, sample, facts));
            }
            let measured: Seconds = readings.iter().map(|reading| reading.span).sum();
            if measured >= 0.95 * span && self.watch.weir.memory.intent.is_none() {
                return Ok(Point { restart_seconds, ..point(size, &readings) });
            } else if self.watch.flink.now() - began > STEP_WITHIN + span {
                let waited = words::duration(STEP_WITHIN);
                return Err(format!("after {waited} the job still could not be measured at {size} subtasks"));
            }
            stepped = self.step().await?;
        }
    }

    /// The next step in which Flink answers, and refuses nothing.
    async fn step(&mut self) -> Result<Stepped, String> {
        let deadline = self.watch.flink.now() + OUTAGE;
        loop {
            let stepped = self.watch.step().await;
            let Finding { reason, message, .. } = &stepped.report.finding;
            if !reason.is_out_of_sight() && *reason != Reason::RescaleRejected {
                return Ok(stepped);
            } else if *reason == Reason::JobNotFound || self.watch.flink.now() > deadline {
                return Err(message.clone());
            }
        }
    }

    /// Makes sure that the job is still the probe's alone, that it is well, and that the gate lets the probe go on.
    fn check(&mut self, report: &Report) -> Result<(), String> {
        let Report { finding, events, .. } = report.disclosed();
        for Finding { reason, message, .. } in events {
            self.is_harmed |= reason == Reason::RollingBack;
            self.has_rival |= matches!(reason, Reason::ChangeAdopted | Reason::MemoryReset);
            match reason {
                _ if self.has_rival => return Err(RIVAL.into()),
                Reason::RollingBack | Reason::Withdrawing | Reason::RescaleAbandoned | Reason::RescaleRejected => {
                    return Err(message);
                }
                _ => {}
            }
        }
        if matches!(finding.reason.class(), Class::Problem(_)) && self.watch.weir.memory.intent.is_none() {
            return Err(format!("the job is not restarted further: {}", finding.message));
        }
        Ok(())
    }

    fn read(&self, Stepped { report, seen }: &Stepped, size: u32) -> Option<Reading> {
        let (assessment, Seen { observation, workings, .. }) = (report.assessment.as_ref()?, seen.as_ref()?);
        let job = &workings.as_ref().filter(|workings| workings.estimate.is_warm)?.job;
        let vertex = assessment.vertices.iter().find(|one| one.id == self.plan.id && one.parallelism == size)?;
        let is_limit = assessment.bottleneck(vertex).is_some()
            || (vertex.busiest.is_some_and(|busy| busy >= SATURATED) && vertex.level == Level::Ok);
        let is_out_of_cpu = observation.facts.cluster.cpu.is_some_and(|cpu| cpu.least >= SATURATED);
        let held_back_by = match assessment.bottlenecks.first() {
            _ if is_limit => is_out_of_cpu.then(|| "the TaskManagers' CPU".to_owned()),
            Some(other) => Some(words::label(&other.name)),
            None => Some("too little input".into()),
        };
        Some(Reading { ended: job.ended, span: job.span, vertex: vertex.clone(), held_back_by })
    }

    /// Has Flink asked for the original sizes, and returns whether there was anything to take back. It waits for a
    /// savepoint to end and for a fresh checkpoint, unless it is `in_haste` or the job is harmed or has not left them.
    pub async fn restore(&mut self, in_haste: bool) -> Result<bool, String> {
        let (present, mode) = (self.plan.present, self.watch.policy.mode);
        if mode == Mode::Recommend {
            return Ok(false);
        }
        // One look with an empty order shows which sizes Flink is asked for, and whether they are the probe's.
        let JobLoop { memory, environment, .. } = &mut self.watch.weir;
        let last_step = memory.intent.take();
        environment.order = Some(Order { sizes: BTreeMap::new(), motive: Motive::Return });
        let mut stepped = self.watch.step_at_once().await;
        let is_own = |size: u32| size == present || self.plan.sizes.contains(&size);
        let asked =
            |probe: &Self| probe.watch.weir.memory.vertices.get(&probe.plan.id).map_or(present, |known| known.size);
        if self.has_rival || !is_own(asked(self)) {
            return Err("the job is left at the sizes that someone else has asked for".into());
        }
        let has_left = self.running(&stepped).is_some_and(|size| size != present);
        let motive = if has_left && !in_haste && !self.is_harmed { Motive::Return } else { Motive::Rescue };
        self.watch.weir.environment.order = Some(self.plan.order(present, motive));
        let has_to_restore = last_step.is_some() || asked(self) != present;
        stepped = self.watch.step_at_once().await;
        while asked(self) != present || stepped.report.finding.reason.is_out_of_sight() {
            let name = words::label(&self.plan.name);
            let failed = |why| format!("the job's sizes could not be restored ({why}); set {name} back to {present}");
            stepped = self.step().await.map_err(failed)?;
        }
        Ok(has_to_restore)
    }

    fn running(&self, stepped: &Stepped) -> Option<u32> {
        stepped.seen.as_ref()?.observation.running(&self.plan.id)
    }

    /// Waits until the job runs at its original sizes again.
    pub async fn await_restored(&mut self) -> Result<(), String> {
        let deadline = self.watch.flink.now() + STEP_WITHIN;
        loop {
            let stepped = self.step().await?;
            if self.running(&stepped) == Some(self.plan.present) {
                return Ok(());
            } else if self.watch.flink.now() > deadline {
                return Err(stepped.report.finding.message);
            }
        }
    }
}

fn point(parallelism: u32, readings: &[Reading]) -> Point {
    let time: Seconds = readings.iter().map(|reading| reading.span).sum();
    let mean = |number: fn(&VertexReport) -> Option<f64>| {
        let sum: Option<f64> = readings.iter().map(|reading| Some(number(&reading.vertex)? * reading.span)).sum();
        sum.map(|sum| (sum / time * 100.0).round() / 100.0)
    };
    Point {
        parallelism,
        records_per_second: mean(|vertex| vertex.records_in_per_second).unwrap_or(0.0),
        busy: mean(|vertex| vertex.busy),
        busiest: mean(|vertex| vertex.busiest),
        restart_seconds: None,
        // A source that waits on its fetcher shows only from the second interval on.
        held_back_by: readings.iter().skip(usize::from(readings.len() > 1)).find_map(|one| one.held_back_by.clone()),
    }
}
