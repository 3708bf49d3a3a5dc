//! One FlinkAutoscaler's task: find the job, take a step of its loop, and publish what came of it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use url::Url;

use super::actuator::Actuator;
use super::autoscaler::Stored;
use super::cluster::{ApiError, Key};
use super::context::Context;
use super::damper::Damper;
use super::deploys::Absence;
use super::events::Events;
use super::record::{Progress, Record};
use super::releases::{self, Roll};
use super::secrets::{self, Secrets};
use super::slot_accounts::Seat;
use super::status::{self, Outcome};
use super::task_managers::{Place, TaskManagers};
use super::{address, apache, durability};
use crate::api::{
    APPROVE, FlinkAutoscaler, FlinkAutoscalerSpec, FlinkAutoscalerStatus as Status, JobStatus, Kafka, SpecError,
};
use crate::control::{Backlogs, JobLoop, LiveFlink, Monitor, Recorder, Stepped};
use crate::engine::{Finding, Mode, Policy, Reason};
use crate::flink;
use crate::history::JobKey;

/// Until the job is found, a step reads only the watches.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// Each takes about half a kilobyte of the memory that all jobs share.
const MOST_SUBTASKS_READ: u32 = 20_000;

/// A job's loop, and what it was made for.
struct Link {
    url: Url,
    selector: Option<String>,
    flink: LiveFlink,
    job_loop: JobLoop,
    /// An account that is only in memory lasts while a job has a seat at it.
    seat: Option<Seat>,
}

pub struct Task {
    context: Arc<Context>,
    key: Key,
    record: Record,
    roll: Roll,
    events: Events,
    damper: Damper,
    absence: Absence,
    supply: TaskManagers,
    secrets: Secrets,
    link: Option<Box<Link>>,
    may_hold_rescale_budget: bool,
}

impl Task {
    pub fn new(context: Arc<Context>, key: Key, stored: Arc<Stored>) -> Self {
        let events = Events::new(&context.client, &stored.reference);
        let record = Record::new(&context, key.clone(), stored);
        let (roll, damper, absence, supply, secrets, link) = Default::default();
        // The job's last owner may have left it a part of the budget.
        Self {
            context,
            key,
            record,
            roll,
            events,
            damper,
            absence,
            supply,
            secrets,
            link,
            may_hold_rescale_budget: true,
        }
    }

    /// `changed` cuts a pause short.
    pub async fn run(mut self, delay: Duration, changed: Arc<Notify>) {
        while !self.context.share.borrow().may_act_on(&self.key) {
            sleep(Duration::from_millis(500)).await;
        }
        sleep(delay).await;
        let mut monitor = None;
        while let Ok(Some(watched)) = self.context.autoscalers.get(&self.key).await {
            if Box::pin(self.stands_by(Arc::clone(&watched))).await {
                (monitor, self.link) = (None, None);
                sleep(LOOK_AGAIN).await;
                continue;
            }
            // Not sooner: the job's last owner may have recorded an alert since this task was made.
            let monitor = monitor.get_or_insert_with(|| self.context.monitor(&self.key, &watched));
            Box::pin(self.step(watched, monitor)).await;
            let without_job = Instant::now() + LOOK_AGAIN;
            loop {
                let is_own = self.context.share.borrow().may_act_on(&self.key);
                let rest = async {
                    match &mut self.link {
                        Some(link) => Box::pin(link.job_loop.rest(&mut link.flink)).await,
                        None => sleep_until(without_job).await,
                    }
                };
                tokio::select! {
                    biased;
                    () = monitor.delivered(), if is_own => Box::pin(self.record_alerts(monitor.stored())).await,
                    () = changed.notified() => break,
                    () = rest => break,
                }
            }
        }
    }

    /// Whether another release was here first. That one then measures the job, writes its status and sends its alerts.
    async fn stands_by(&mut self, watched: Arc<Stored>) -> bool {
        let me = &self.context.release;
        self.record.begin(watched).await;
        if let Err(error) = self.roll.attend(me, &mut self.record).await {
            tracing::warn!(%error, "cannot enter this release's name in the status");
        }
        let roll = &self.record.status().served_by;
        let stands_by = releases::stands_by(me, roll);
        if stands_by
            && std::mem::take(&mut self.roll.is_newcomer)
            && let Some(rival) = self.roll.rival(me, roll)
        {
            self.events.happened(&rival).await;
        }
        stands_by
    }

    /// If this fails, the next step writes them.
    async fn record_alerts(&mut self, alerts: Option<String>) {
        let status = Status { alerts, ..self.record.status().clone() };
        if let Err(error) = self.record.write(&status).await {
            tracing::debug!(%error, "cannot record a delivered alert");
        }
    }

    async fn step(&mut self, watched: Arc<Stored>, monitor: &mut Monitor) {
        let stored = self.record.begin(watched).await;
        if self.record.adopt_foreign_memory() {
            self.link = None;
        }
        let outcome = match &stored.resource {
            Ok(resource) => Box::pin(self.attend(resource)).await,
            Err(problem) => Err(Reason::InvalidSpec.because(problem)),
        };
        let mut outcome = outcome.unwrap_or_else(Outcome::from);
        if let Ok(FlinkAutoscaler { spec, .. }) = &stored.resource
            && let Some(deploy) =
                self.absence.explain(&outcome.report.finding, &self.context.apache, &self.key, &spec.target).await
        {
            outcome.report.finding = deploy;
        }
        outcome.is_rescaling = self.record.progress() != Progress::Idle;
        if self.context.paused && outcome.report.finding.reason == Reason::Paused {
            outcome.report.finding.message.insert_str(0, "Weir's --paused stops every rescale: ");
        }
        if self.may_hold_rescale_budget
            && self.record.progress() != Progress::Applying
            && self.context.share.borrow().may_act_on(&self.key)
        {
            self.may_hold_rescale_budget = !self.context.rescale_budget.give_back(&self.key).await;
        }
        monitor.set_labels(&stored.labels);
        monitor.observe(&outcome.report);
        self.publish(outcome, &stored, monitor.stored()).await;
    }

    async fn attend(&mut self, resource: &FlinkAutoscaler) -> Result<Outcome, Finding> {
        let (context, spec) = (Arc::clone(&self.context), &resource.spec);
        let invalid = |error: SpecError| Reason::InvalidSpec.because(error.to_string());
        let (mut policy, _) = resource.policy_and_mistakes(Timestamp::now()).map_err(invalid)?;
        let mut managed = context.apache.resolve(&self.key, &spec.target).await?;
        let url = match (spec.target.address().map_err(invalid)?, &managed) {
            (Some(url), _) => url,
            (None, Some(managed)) => secrets::check_derived(managed.url()?, &spec.target)?,
            (None, None) => return Err(Reason::InvalidSpec.because("spec.target names no job")),
        };
        let url = context.addresses.admit(&self.key, url).await?;
        let selector = managed.as_ref().and_then(apache::Job::id).or(spec.target.job.as_deref()).map(str::to_owned);
        policy.paused |= context.paused;

        let access = self.secrets.access(&context.client, &self.key, &spec.target).await?;
        let mut link = self.link_to(url, selector)?;
        if let Some(managed) = &mut managed {
            managed.has_honoured_overrides = link.job_loop.memory.honours_overrides;
        }
        self.secrets.are_in_doubt = true;
        link.flink.client.set_access(access).map_err(|error| error.finding())?;
        match &spec.target.kafka {
            Some(kafka) => Box::pin(self.point_at_brokers(&mut link.flink, kafka)).await,
            None => link.flink.backlogs = None,
        }
        let place = Place { context: &context, key: &self.key, flink: &link.flink.client };
        Box::pin(self.supply.find_workload(place, spec, managed.as_ref())).await;
        let Key { namespace, name } = &self.key;
        let command = || format!("kubectl annotate --overwrite -n {namespace} flinkautoscaler {name} {APPROVE}=");
        link.job_loop.environment.approve_with.get_or_insert_with(command);
        link.seat = context.slot_accounts.seat(&context.autoscalers, &self.key, &address::canonical(&link.url)).await;
        let other_release = self.roll.rival(&context.release, &self.record.status().served_by);
        // Watching a job beside another autoscaler is no problem. It is only what would stop Auto mode.
        let minds_rivals = policy.mode == Mode::Auto
            || link.job_loop.memory.is_approved(policy.approval.as_deref())
            || other_release.is_some();
        let mut actuator = Actuator {
            seat: link.seat.as_ref(),
            context: &context,
            key: &self.key,
            spec,
            flink: link.flink.client.clone(),
            managed: managed.as_ref(),
            other_release,
            task_managers: &mut self.supply,
            may_hold_rescale_budget: &mut self.may_hold_rescale_budget,
        };
        let Stepped { report, seen } =
            link.job_loop.step(&mut link.flink, &policy, &mut self.record, &mut actuator).await;
        let may_change = seen.is_some_and(|seen| seen.allows_upkeep) && context.share.borrow().may_act_on(&self.key);
        self.secrets.are_in_doubt = report.finding.reason.is_out_of_sight();
        let job =
            report.job.clone().map(|job| flink::Job { client: link.flink.client.clone(), id: job.id, name: job.name });
        let named = job.as_ref().map(|job| JobStatus {
            id: status::short(&job.id),
            name: status::short(&job.name),
            url: address::canonical(&link.url),
            start_time: self.record.start_time(&job.id).filter(|_| !self.roll.is_crd_outdated),
        });
        let refusal = link.job_loop.environment.redeploy_refused.clone();
        let mut outcome = Outcome { report, job: named, is_rescaling: false, sizes_in_spec: None, refusal };
        outcome.report.warnings.splice(0..0, managed.as_ref().and_then(apache::Job::rejection));
        outcome.report.warnings.splice(0..0, link.job_loop.environment.rival.clone().filter(|_| minds_rivals));
        outcome.report.warnings.extend(context.autoscalers.stranger_to(&self.key).await);
        self.link = Some(link);
        if let Some(job) = job {
            Box::pin(self.tidy(&job, spec, managed.as_ref(), &policy, may_change, &mut outcome)).await;
        }
        Ok(outcome)
    }

    /// Whatever is wrong with the brokers' settings costs only their offsets, and the step warns of it.
    async fn point_at_brokers(&mut self, flink: &mut LiveFlink, kafka: &Kafka) {
        let backlogs = flink.backlogs.get_or_insert_with(|| {
            let owner = Arc::new((Arc::clone(&self.context), self.key.clone()));
            Box::new(Backlogs::new(Box::new(move |url| {
                let owner = Arc::clone(&owner);
                Box::pin(async move { owner.0.addresses.admit(&owner.1, url).await.map_err(|why| why.message) })
            })))
        });
        let settings = self.secrets.kafka(&self.context.client, &self.key, kafka, backlogs.warning.is_some()).await;
        backlogs.configure(settings).ok();
    }

    /// The loop of the last step, if it still fits, or else a new one that starts from the stored memory.
    fn link_to(&mut self, url: Url, selector: Option<String>) -> Result<Box<Link>, Finding> {
        if let Some(link) = self.link.take().filter(|link| link.url == url && link.selector == selector) {
            return Ok(link);
        }
        let client = flink::Client::new(url.clone()).map_err(|error| error.finding())?;
        let mut job_loop = JobLoop::new(self.record.memory()?);
        job_loop.shares_exceptions = self.context.alerts.shares_exceptions;
        let key = || Some(JobKey::within(&self.key.namespace, &self.key.name));
        job_loop.recorder = self.context.archive.as_ref().map(|archive| Recorder::new(archive, key()));
        let mut flink = LiveFlink::new(client, selector.clone());
        flink.most_subtasks = MOST_SUBTASKS_READ;
        Ok(Box::new(Link { flink, url, selector, job_loop, seat: None }))
    }

    /// What follows a rescale: its sizes go to the spec, and the TaskManagers that it has emptied go away.
    async fn tidy(
        &mut self,
        job: &flink::Job,
        spec: &FlinkAutoscalerSpec,
        managed: Option<&apache::Job>,
        policy: &Policy,
        may_change: bool,
        outcome: &mut Outcome,
    ) {
        let client = &self.context.client;
        let is_idle = self.record.progress() == Progress::Idle;
        let may_change = may_change && is_idle;

        if let Some((managed, assessment)) =
            managed.filter(|managed| managed.has_job_spec()).zip(outcome.report.assessment.as_ref())
        {
            // Sizes that have yet to get their verdict are none to commit.
            let memory = self.link.as_ref().filter(|_| is_idle).map(|link| &link.job_loop.memory);
            outcome.sizes_in_spec = memory.map(|memory| durability::judge(managed, assessment, memory));
            if may_change && spec.write_overrides {
                match durability::keep_in_spec(client, managed, job, assessment, policy.allow_state_loss).await {
                    Ok(None) => {}
                    Ok(Some(written)) => outcome.report.events.push(outcome.sizes_in_spec.insert(written).clone()),
                    Err(why) => outcome.sizes_in_spec = Some(why),
                }
            }
        }
        let place = Place { context: &self.context, key: &self.key, flink: &job.client };
        let are_awaited = self.link.as_ref().is_some_and(|link| link.job_loop.memory.awaited_slots().is_some());
        self.supply.explain(place, are_awaited, &mut outcome.report).await;
        self.supply.trim(place, policy.scale_down_after.filter(|_| may_change), &mut outcome.report).await;
    }

    async fn publish(&mut self, mut outcome: Outcome, stored: &Stored, alerts: Option<String>) {
        let (resource, generation) = (stored.resource.as_ref().ok(), stored.generation);
        for event in &outcome.report.events {
            self.events.happened(event).await;
        }
        // The status is for the job's namespace, and the log is for whoever runs Weir.
        let to_log = status::compose(self.record.status(), &outcome, generation);
        outcome.report = outcome.report.disclosed();
        let mut status = Status { alerts, ..status::compose(self.record.status(), &outcome, generation) };
        status.next_window = resource.and_then(|resource| resource.next_window(Timestamp::now()));
        let is_paused = |one: &FlinkAutoscaler| self.context.paused || one.is_paused();
        status.mode = resource.map(|one| if is_paused(one) { "Paused".into() } else { format!("{:?}", one.spec.mode) });
        status.limited.clone_from(&stored.limited);
        if self.roll.is_crd_outdated {
            // The API server would drop them, and every status would then differ from the stored one.
            (status.lag_seconds, status.lag, status.plan, status.next_window) = (None, None, None, None);
            (status.mode, status.problems, status.limited) = Default::default();
            status.last_rescale = status.last_rescale.map(status::without_counts);
        }
        if !self.damper.is_due(self.record.status(), &status, &outcome, Instant::now()) && !self.roll.is_newcomer {
            return;
        }
        let before = self.record.status().clone();
        match self.record.write(&status).await {
            Ok(()) => self.events.changed(&before, &status, &to_log).await,
            Err(ApiError::Conflict | ApiError::NotFound(_)) => tracing::debug!("the resource changed during the step"),
            Err(error) => tracing::warn!(%error, state = %outcome.report.finding.reason, "cannot write the status"),
        }
    }
}
