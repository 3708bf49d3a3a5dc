//! What all tasks share.

use std::sync::Arc;

use tokio::sync::watch;

use super::address::Addresses;
use super::apache;
use super::autoscaler::{Reading, Stored};
use super::cache::{Cache, State};
use super::cluster::Key;
use super::hpa::Hpa;
use super::rescale_budget::RescaleBudget;
use super::shards::Share;
use super::slot_accounts::SlotAccounts;
use crate::alert;
use crate::api::FlinkAutoscalerStatus;
use crate::board::{Owner, Roster};
use crate::control::{Archive, Monitor};

pub struct Context {
    pub client: kube::Client,
    /// What this Weir and its replicas go by in a status.
    pub release: String,
    pub paused: bool,
    pub alerts: Arc<alert::Settings>,
    pub archive: Option<Arc<Archive>>,
    pub reading: Arc<Reading>,
    pub autoscalers: Cache<Stored>,
    pub addresses: Addresses,
    pub apache: apache::Resources,
    pub hpas: Cache<Hpa>,
    pub share: watch::Receiver<Share>,
    pub slot_accounts: SlotAccounts,
    pub rescale_budget: RescaleBudget,
}

impl Context {
    /// Goes on from the alerts that the status has on record.
    pub fn monitor(&self, key: &Key, stored: &Stored) -> Monitor {
        let mut monitor = Monitor::new(&self.alerts, owner(key), stored.status.alerts.as_deref());
        monitor.set_labels(&stored.labels);
        monitor
    }
}

impl Roster for watch::Receiver<State<Stored>> {
    fn visit(&self, visitor: &mut dyn FnMut(Owner, &FlinkAutoscalerStatus)) {
        for (key, stored) in self.borrow().iter().flatten().flatten() {
            visitor(owner(key), &stored.status);
        }
    }
}

fn owner(key: &Key) -> Owner {
    Owner { namespace: key.namespace.clone(), autoscaler: key.name.clone() }
}
