//! The cap on rescales at once, over all replicas, and its fair division among namespaces.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::Api;
use serde::{Deserialize, Serialize};

use super::cluster::{ApiError, Key};
use super::ledger::Ledger;
use crate::engine::{Finding, Reason};

/// A job that never comes back must not block the others for good.
const LONGEST_HOLD: SignedDuration = SignedDuration::from_mins(10);
/// Most restarts are over by then. After it, a namespace that has no turn may take one from a namespace that has.
const SURE_HOLD: SignedDuration = SignedDuration::from_mins(2);
/// A job that waits asks again at each sample.
const PLACE_KEPT: SignedDuration = SignedDuration::from_secs(30);

/// When each job's hold ends.
type Holders = BTreeMap<String, Timestamp>;
/// By namespace, so that it stays small in a surge.
type Queue = BTreeMap<String, Place>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Place {
    can_wait: bool,
    since: Timestamp,
    until: Timestamp,
}

pub struct RescaleBudget {
    limit: usize,
    holders: Ledger<Holders>,
    queue: Ledger<Queue>,
}

impl RescaleBudget {
    pub fn new(limit: usize, shared: Option<Api<Lease>>, name: String) -> Self {
        let queue = Ledger::new(shared.clone(), name.clone(), "weir.dev/waiting");
        Self { limit, holders: Ledger::new(shared, name, "weir.dev/rescaling"), queue }
    }

    /// A rescale that can wait, which a scale-down can, comes after all that cannot.
    pub async fn take(&self, key: &Key, can_wait: bool) -> Result<(), Finding> {
        let why = match self.take_at(key, can_wait, Timestamp::now()).await {
            Ok(true) => return Ok(()),
            Ok(false) => format!("Weir rescales at most {} at a time, and other jobs have those turns", self.limit),
            Err(error) => format!("cannot take a turn in Lease {}: {error}", self.holders.name),
        };
        Err(Reason::AwaitingTurn.because(why))
    }

    async fn take_at(&self, key: &Key, can_wait: bool, now: Timestamp) -> Result<bool, ApiError> {
        let mut queue = self.queue.change(|queue| queue.clone()).await?;
        queue.retain(|_, place| place.until > now);
        let since = queue.get(&key.namespace).map_or(now, |place| place.since);
        let own = Place { can_wait, since, until: now + PLACE_KEPT };
        let is_granted = self.holders.change(|holders| self.grant(holders, &queue, key, own, now)).await?;
        let update = |queue: &mut Queue| {
            queue.retain(|namespace, place| place.until > now && !(is_granted && *namespace == key.namespace));
            let is_as_good = |place: &Place| place.can_wait <= can_wait && place.until > now + PLACE_KEPT / 2;
            if !is_granted && !queue.get(&key.namespace).is_some_and(is_as_good) {
                queue.insert(key.namespace.clone(), own);
            }
        };
        // The queue only orders the turns, so one that has been granted stands without it.
        self.queue.change(update).await.ok();
        Ok(is_granted)
    }

    fn grant(&self, holders: &mut Holders, queue: &Queue, key: &Key, own: Place, now: Timestamp) -> bool {
        holders.retain(|_, end| *end > now);
        if holders.contains_key(&key.to_string()) {
            return true;
        }
        let held = |namespace: &str| holders.keys().filter(|job| job.split('/').next() == Some(namespace)).count();
        let rank = |namespace: &str, place: &Place| (place.can_wait, held(namespace), place.since);
        let ahead = queue.iter().filter(|(other, place)| rank(other, place) < rank(&key.namespace, &own)).count();
        if holders.len() + ahead >= self.limit {
            let may_take_over = ahead == 0 && !own.can_wait && held(&key.namespace) == 0;
            let oldest = holders.iter().min_by_key(|(_, end)| **end);
            let overdue = oldest.filter(|(_, end)| may_take_over && **end - LONGEST_HOLD + SURE_HOLD <= now);
            let Some(job) = overdue.map(|(job, _)| job.clone()) else { return false };
            holders.remove(&job);
        }
        holders.insert(key.to_string(), now + LONGEST_HOLD);
        true
    }

    /// Whether the job is now known to hold none of the budget.
    pub async fn give_back(&self, key: &Key) -> bool {
        let job = key.to_string();
        let outcome = self.holders.change(|holders| holders.remove(&job)).await;
        outcome.inspect_err(|error| tracing::warn!(%error, "cannot give back a turn to rescale")).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(job: &str) -> Key {
        let (namespace, name) = job.split_once('/').unwrap();
        Key { namespace: namespace.into(), name: name.into() }
    }

    async fn asks(budget: &RescaleBudget, job: &str, can_wait: bool, second: i64) -> bool {
        budget.take_at(&key(job), can_wait, Timestamp::from_second(second).unwrap()).await.unwrap()
    }

    #[tokio::test]
    async fn the_budget_is_free_again_once_given_back_or_overdue() {
        let budget = &RescaleBudget::new(1, None, "weir".into());
        assert!(asks(budget, "shop/a", false, 0).await && asks(budget, "shop/a", false, 1).await);
        assert!(!asks(budget, "shop/b", false, 2).await);
        assert!(budget.give_back(&key("shop/a")).await && asks(budget, "shop/b", false, 3).await);
        assert!(!asks(budget, "shop/a", false, 602).await && asks(budget, "shop/a", false, 603).await);
    }

    #[tokio::test]
    async fn ten_jobs_that_never_come_back_keep_another_namespace_waiting_for_two_minutes_at_most() {
        let budget = &RescaleBudget::new(5, None, "weir".into());
        for second in (0..=120).step_by(10) {
            for job in 0..10 {
                assert_eq!(asks(budget, &format!("shop/{job}"), false, second).await, job < 5);
            }
            assert_eq!(asks(budget, "bank/ledger", false, second).await, second == 120);
        }
        assert_eq!(budget.holders.change(|holders| holders.len()).await.unwrap(), 5);
    }

    #[tokio::test]
    async fn a_free_turn_goes_to_the_urgent_and_then_to_the_namespace_that_has_fewest() {
        let budget = &RescaleBudget::new(2, None, "weir".into());
        assert!(asks(budget, "shop/a", false, 0).await && asks(budget, "shop/b", false, 0).await);
        let waiting = [("ads/shrinks", true), ("shop/c", false), ("bank/ledger", false)];
        for (second, (leaves, next)) in (1..).zip([("", ""), ("shop/a", "bank/ledger"), ("bank/ledger", "shop/c")]) {
            assert!(leaves.is_empty() || budget.give_back(&key(leaves)).await);
            for (job, can_wait) in waiting.into_iter().filter(|(job, _)| *job != leaves) {
                assert_eq!(asks(budget, job, can_wait, second).await, job == next, "{job} at {second}");
            }
        }
    }
}
