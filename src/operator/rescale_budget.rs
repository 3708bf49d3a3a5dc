//! The cap on rescales at once, over all replicas.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::Api;

use super::cluster::Key;
use super::ledger::Ledger;
use crate::engine::{Finding, Reason};

/// A job that never comes back must not block the others for good.
const LONGEST_HOLD: SignedDuration = SignedDuration::from_mins(10);

/// When each job's hold ends.
type Holders = BTreeMap<String, Timestamp>;

pub struct RescaleBudget {
    limit: usize,
    holders: Ledger<Holders>,
}

impl RescaleBudget {
    pub fn new(limit: usize, shared: Option<Api<Lease>>, name: String) -> Self {
        Self { limit, holders: Ledger::new(shared, name, "weir.dev/rescaling") }
    }

    pub async fn take(&self, key: &Key) -> Result<(), Finding> {
        let (job, limit) = (key.to_string(), self.limit);
        let grant = |holders: &mut Holders| {
            holders.retain(|_, end| *end > Timestamp::now());
            if holders.len() < limit {
                holders.entry(job.clone()).or_insert(Timestamp::now() + LONGEST_HOLD);
            }
            holders.contains_key(&job)
        };
        let why = match self.holders.change(grant).await {
            Ok(true) => return Ok(()),
            Ok(false) => format!("Weir rescales at most {limit} at a time, and other jobs have those turns"),
            Err(error) => format!("cannot take a turn in Lease {}: {error}", self.holders.name),
        };
        Err(Reason::AwaitingTurn.because(why))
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

    #[tokio::test]
    async fn the_budget_is_free_again_once_given_back_or_overdue() {
        let key = |name: &str| Key { namespace: "shop".into(), name: name.into() };
        let budget = RescaleBudget::new(1, None, "weir".into());
        assert_eq!(budget.take(&key("a")).await, Ok(()));
        assert_eq!(budget.take(&key("a")).await, Ok(()));
        assert_eq!(budget.take(&key("b")).await.unwrap_err().reason, Reason::AwaitingTurn);
        assert!(budget.give_back(&key("a")).await);
        assert_eq!(budget.take(&key("b")).await, Ok(()));
        budget.holders.change(|holders| holders.values_mut().for_each(|end| *end -= LONGEST_HOLD)).await.unwrap();
        assert_eq!(budget.take(&key("a")).await, Ok(()));
    }
}
