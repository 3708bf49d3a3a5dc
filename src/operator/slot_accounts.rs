//! The accounts of the Flink clusters that run several of Weir's jobs. Each has a Lease, and goes by its cluster's address.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use parking_lot::Mutex;
use siphasher::sip::SipHasher;

use super::autoscaler::Stored;
use super::cache::Cache;
use super::cluster::Key;
use super::ledger::Ledger;
use crate::engine::{Finding, Reason, Sharing, SlotAccount, SlotEntry, slots_just_promised};

pub struct SlotAccounts {
    leases: Option<Api<Lease>>,
    release: String,
    crosses_namespaces: bool,
    by_address: Mutex<HashMap<String, Weak<Ledger<SlotAccount>>>>,
}

/// One job's way to its cluster's account.
pub struct Seat {
    ledger: Arc<Ledger<SlotAccount>>,
    /// The resources that name a job of the cluster.
    members: Vec<String>,
    crosses_namespaces: bool,
}

impl SlotAccounts {
    pub fn new(leases: Option<Api<Lease>>, release: String, crosses_namespaces: bool) -> Self {
        Self { leases, release, crosses_namespaces, by_address: Mutex::default() }
    }

    /// `None` if no other resource names a job at this address, which must be canonical.
    pub async fn seat(&self, autoscalers: &Cache<Stored>, key: &Key, address: &str) -> Option<Seat> {
        let is_there = |stored: &Stored| stored.status.job.as_ref().is_some_and(|job| job.url == address);
        let neighbours = autoscalers.read(|all| {
            all.iter()
                .filter(|(other, stored)| is_there(stored) && *other != key)
                .map(|(other, _)| other.to_string())
                .collect()
        });
        let mut members: Vec<String> = neighbours.await.ok().filter(|all: &Vec<_>| !all.is_empty())?;
        members.push(key.to_string());

        let mut by_address = self.by_address.lock();
        let ledger = by_address.get(address).and_then(Weak::upgrade).unwrap_or_else(|| {
            let name = format!("{}-slots-{:016x}", self.release, SipHasher::new().hash(address.as_bytes()));
            let ledger = Arc::new(Ledger::new(self.leases.clone(), name, "weir.dev/slots"));
            by_address.retain(|_, known| known.strong_count() > 0);
            by_address.insert(address.to_owned(), Arc::downgrade(&ledger));
            ledger
        });
        Some(Seat { ledger, members, crosses_namespaces: self.crosses_namespaces })
    }
}

impl Seat {
    /// If the account cannot be read, the job plans as if no other had a claim. Booking then fails.
    pub async fn sharing(&self, key: &Key) -> Sharing {
        let mut account = self.ledger.change(|account| account.clone()).await.unwrap_or_default();
        self.strike_off_deleted(&mut account);
        let (name, namespace) = (key.to_string(), key.namespace.clone());
        Sharing { account, name, namespace, crosses_namespaces: self.crosses_namespaces }
    }

    /// A promise stands, as its job may be the newest member and unknown here.
    fn strike_off_deleted(&self, account: &mut SlotAccount) {
        account.claims.retain(|name, claim| self.members.contains(name) || claim.reserves > claim.holds);
    }

    pub async fn enter(&self, entry: &SlotEntry) {
        if let Err(error) = self.ledger.change(|account| account.enter(entry)).await {
            tracing::warn!(%error, lease = self.ledger.name, "cannot enter the job's claim on its cluster's slots");
        }
    }

    pub async fn book(&self, entry: &SlotEntry, slots: u32) -> Result<(), Finding> {
        let book = |account: &mut SlotAccount| {
            self.strike_off_deleted(account);
            account.book(entry, slots)
        };
        match self.ledger.change(book).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(slots_just_promised()),
            Err(error) => {
                Err(Reason::AwaitingTurn.because(format!("cannot book slots in Lease {}: {error}", self.ledger.name)))
            }
        }
    }
}
