//! The one account of a Flink cluster's slots, in which each of its jobs says what it holds, needs and wants.
//!
//! It is stored, but only for the replicas to share: every job enters its claim again within a few samples.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::{Cluster, KeptSlots, Moment, Seconds};

/// How long the slots of a job that has been stopped stay its own.
pub const SLOTS_KEPT_FOR: Seconds = 300.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SlotAccount {
    /// By the name of each job's resource.
    pub claims: BTreeMap<String, SlotClaim>,
    /// What other jobs held before the last rescale. Until this moment, slots that no claim explains beyond those are
    /// on their way to or from that rescale.
    pub unmanaged: Option<(u32, Moment)>,
}

/// Every number is in slots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SlotClaim {
    pub namespace: String,
    pub job_id: String,
    pub job_name: String,
    pub priority: i32,
    pub holds: u32,
    /// What it will hold once the rescale under way is applied, and what it takes to apply that or to undo it.
    pub heads_for: u32,
    pub reserves: u32,
    /// What its bounds, its floors and its state call for.
    pub guarantee: u32,
    /// What its load has called for lately, if that is less than it holds.
    pub needs: u32,
    /// What it would grow to, were it alone, and since when.
    pub wants: u32,
    pub wants_since: Option<Moment>,
    /// It would be rescaled now. Until then its want holds free slots, and takes none from another job.
    pub is_due: bool,
    pub lag: Seconds,
    /// What its owner and the gate allow.
    pub may_grow: bool,
    pub may_shrink: bool,
    /// It lapses then, unless it is entered again.
    pub until: Moment,
}

/// One job's view of its cluster's account.
#[derive(Clone, Debug, Default)]
pub struct Sharing {
    pub account: SlotAccount,
    /// The job's own name in the account, and its namespace.
    pub name: String,
    pub namespace: String,
    /// Whether needed slots may be taken from a job of another namespace.
    pub crosses_namespaces: bool,
}

impl Sharing {
    pub fn own_claim(&self) -> Option<&SlotClaim> {
        self.account.claims.get(&self.name)
    }

    /// Whether another job may be about to take slots from this one.
    pub fn is_contended(&self) -> bool {
        let mut others = self.account.claims.iter().filter(|(name, _)| **name != self.name);
        others.any(|(_, claim)| claim.may_grow && claim.is_due && claim.wants > claim.heads_for)
    }
}

/// A job's claim, with the cluster as that job last saw it.
#[derive(Clone, Debug)]
pub struct SlotEntry {
    pub name: String,
    pub claim: SlotClaim,
    pub cluster: Cluster,
    pub kept: Vec<KeptSlots>,
    pub crosses_namespaces: bool,
    pub at: Moment,
}
