//! How the operator carries a rescale out: what it tells the gate of the cluster, and how it gets the slots and a turn.

use jiff::Timestamp;

use super::apache::{self, Sizes};
use super::cluster::Key;
use super::context::Context;
use super::shards::NOT_OWNER;
use super::slot_accounts::Seat;
use super::task_managers::{Place, TaskManagers};
use super::{record, rivals};
use crate::api::FlinkAutoscalerSpec;
use crate::control::{self, Flink, RequestError};
use crate::engine::{Environment, Finding, Policy, Reason, Rescale, SlotEntry};
use crate::flink;

pub struct Actuator<'a> {
    pub context: &'a Context,
    pub key: &'a Key,
    pub spec: &'a FlinkAutoscalerSpec,
    pub flink: flink::Client,
    /// Where Weir manages other jobs on the same cluster.
    pub seat: Option<&'a Seat>,
    /// As it was when the step began.
    pub managed: Option<&'a apache::Job>,
    /// Another release of Weir that serves the job too.
    pub other_release: Option<Finding>,
    /// It may act in this step, though the mode is Recommend.
    pub task_managers: &'a mut TaskManagers,
    pub may_hold_rescale_budget: &'a mut bool,
}

impl control::Actuator for Actuator<'_> {
    /// It reads only the watches, and the account of a shared cluster.
    async fn survey(&mut self, environment: &mut Environment) {
        let Self { context, key, spec, managed, .. } = *self;
        // A step takes seconds, in which the target may have moved on.
        let latest = context.apache.resolve(key, &spec.target).await;
        let is_own = context.share.borrow().may_act_on(key);
        environment.out_of_reach = match (managed, &latest) {
            // Storing the intent checks this too, but a request that is sent again stores nothing.
            _ if !is_own => Some(Reason::MemoryNotSaved.because(NOT_OWNER)),
            (_, Err(why)) => Some(why.clone()),
            (Some(then), Ok(Some(now))) if then.id() != now.id() => {
                Some(Reason::TargetNotStable.because(format!("{now} has a new job")))
            }
            (_, Ok(now)) => now.as_ref().and_then(|now| now.instability(true)),
        };
        let mut latest = latest.ok().flatten();
        if let Some((now, then)) = latest.as_mut().zip(managed) {
            now.has_honoured_overrides = then.has_honoured_overrides;
            environment.overrides = now.deployed_overrides();
        }
        environment.unstable = latest.as_ref().and_then(|now| now.instability(false));
        environment.redeploy_refused = latest.and_then(|now| now.refusal(spec.allow_state_loss));
        environment.redeploys = spec.write_overrides;
        let supply = self.task_managers.supply();
        environment.elastic =
            supply.map(|(is_elastic, _)| is_elastic).or(managed.map(|job| job.is_elastic(spec.write_overrides)));
        environment.least_task_managers = supply.map_or(0, |(_, least)| least);
        environment.sharing = match self.seat {
            Some(seat) => Some(seat.sharing(key).await),
            None => None,
        };
        environment.rival.clone_from(&self.other_release);
        if environment.rival.is_none() {
            environment.rival = rivals::find(context, key, &spec.target, managed).await;
        }
    }

    async fn prepare(&mut self, rescale: &Rescale, entry: Option<&SlotEntry>) -> Result<(), Finding> {
        let Self { context, key, .. } = *self;
        if rescale.is_correction {
            return Ok(());
        }
        if let Some(slots) = rescale.slots {
            let place = Place { context, key, flink: &self.flink };
            if let Some((seat, entry)) = self.seat.zip(entry) {
                seat.book(entry, slots.applied_to(entry.claim.holds)).await?;
            }
            self.task_managers.provide(place, slots.wanted.saturating_sub(slots.held)).await?;
        }
        *self.may_hold_rescale_budget = true;
        context.rescale_budget.take(key, rescale.finding.reason == Reason::ScalingDown).await
    }

    async fn claim_slots(&mut self, entry: &SlotEntry) {
        if let Some(seat) = self.seat.filter(|_| self.context.share.borrow().may_act_on(self.key)) {
            seat.enter(entry).await;
        }
    }

    /// From the API server itself: the watch may be behind, as after Weir's process was stopped.
    async fn reread(&mut self) -> Result<Policy, Finding> {
        let unread =
            |error| Reason::MemoryNotSaved.because(format!("the FlinkAutoscaler cannot be read again: {error}"));
        let stored = record::read(self.context, self.key).await.map_err(unread)?;
        let resource = stored.resource.map_err(|problem| Reason::InvalidSpec.because(problem))?;
        let read = resource.policy_and_mistakes(Timestamp::now());
        let (policy, _) = read.map_err(|error| Reason::InvalidSpec.because(error.to_string()))?;
        Ok(Policy { paused: policy.paused || self.context.paused, ..policy })
    }

    async fn apply(&mut self, flink: &mut impl Flink, rescale: &Rescale) -> Result<(), RequestError> {
        match self.managed.filter(|_| !rescale.is_in_place && self.spec.write_overrides) {
            Some(managed) => {
                let sizes: Sizes = rescale.requirements.iter().map(|(id, bounds)| (id.clone(), bounds.upper)).collect();
                managed.write_overrides(&self.context.client, &sizes).await
            }
            None => flink.rescale(&rescale.requirements).await,
        }
    }
}
