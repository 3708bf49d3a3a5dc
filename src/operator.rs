//! The Kubernetes controller: it runs one [`control`](crate::control) loop for each FlinkAutoscaler.
//!
//! ```text
//! cache -> supervisor -> task -> address, apache     find the job
//!             ^               -> rivals, releases    who else scales it
//!             |               -> actuator            rescale budget, supply, the rescale
//!          shards             -> status, events      by way of record
//! ```

mod actuator;
mod address;
mod apache;
mod autoscaler;
mod cache;
mod claims;
mod cluster;
mod context;
mod damper;
mod deploys;
mod durability;
mod events;
mod hpa;
mod ledger;
mod lookup;
mod pending_pods;
mod record;
mod releases;
mod rescale_budget;
mod rest_services;
mod rivals;
mod secrets;
mod shards;
mod slot_accounts;
mod status;
mod status_problems;
mod supervisor;
mod supply;
mod task;
mod task_managers;

pub use address::AllowedHost;
pub use address::{canonical, service_of};
pub use apache::{Proposals, Survey, Surveyed, survey};
pub use cluster::Key;
pub use lookup::{Located, locate};
pub use rest_services::rest_services;

use std::sync::Arc;

use anyhow::{Context as _, bail};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::Service;
use kube::api::{Api, ApiResource};
use tokio::sync::watch;

use self::address::Addresses;
use self::autoscaler::Reading;
use self::cache::Cache;
use self::cluster::ApiError;
use self::context::Context;
use self::rescale_budget::RescaleBudget;
use self::shards::{Membership, Share};
use self::slot_accounts::SlotAccounts;
use crate::alert;
use crate::api::Fleet;
use crate::board::Roster;
use crate::control::Archive;

pub struct Settings {
    /// The one namespace to serve, or all.
    pub namespace: Option<String>,
    /// The labels of the FlinkAutoscalers to serve.
    pub selector: Option<String>,
    pub fleet: Fleet,
    pub copied_labels: Vec<alert::CopiedLabel>,
    pub allowed_hosts: Vec<AllowedHost>,
    /// Where the replicas meet. Without it this is the only one.
    pub lease: Option<Key>,
    pub max_concurrent_rescales: usize,
    pub takes_slots_across_namespaces: bool,
    pub paused: bool,
    pub alerts: Arc<alert::Settings>,
    pub archive: Option<Arc<Archive>>,
}

pub struct Operator {
    context: Arc<Context>,
    membership: Option<Membership>,
}

impl Operator {
    /// Returns once the FlinkAutoscalers are listed and this replica has joined the others.
    pub async fn start(client: kube::Client, settings: Settings) -> anyhow::Result<Self> {
        let namespace = settings.namespace.as_deref();
        let reading = Arc::new(Reading { fleet: settings.fleet, labels: settings.copied_labels });
        let autoscalers = Cache::reading(cluster::objects(&client, namespace, &autoscaler::kind()), {
            let reading = Arc::clone(&reading);
            move |object| reading.of(object)
        })
        .selecting(settings.selector.as_deref());
        match autoscalers.keys().await {
            Ok(keys) => tracing::info!(autoscalers = keys.len(), namespace, "watching"),
            Err(ApiError::NotFound(_)) => {
                bail!(
                    "the cluster has no FlinkAutoscaler CRD; install the chart, or run `weir crd | kubectl apply -f -`"
                )
            }
            Err(ApiError::Forbidden(why)) => bail!("{why}; grant the chart's RBAC, or give --namespace"),
            Err(error) => bail!("cannot list FlinkAutoscalers: {error}"),
        }

        let leases = settings.lease.as_ref().map(|lease| Api::namespaced(client.clone(), &lease.namespace));
        let alone = || format!("weir operator on {}", std::env::var("HOSTNAME").as_deref().unwrap_or("some host"));
        let release = settings.lease.as_ref().map_or_else(alone, Key::to_string);
        let group = settings.lease.map(|lease| lease.name).unwrap_or_default();
        let membership = match leases.clone() {
            Some(leases) => Some(Membership::join(leases, &group).await.context("cannot hold a Lease")?),
            None => None,
        };
        let context = Context {
            release,
            paused: settings.paused,
            alerts: settings.alerts,
            archive: settings.archive,
            reading,
            autoscalers,
            addresses: Addresses {
                allowed: settings.allowed_hosts,
                services: Cache::new(&client, namespace, &ApiResource::erase::<Service>(&())),
            },
            apache: apache::Resources::new(&client, namespace).failing_once_forbidden(),
            hpas: Cache::new(&client, namespace, &ApiResource::erase::<HorizontalPodAutoscaler>(&()))
                .failing_once_forbidden(),
            share: membership.as_ref().map_or_else(|| watch::channel(Share::default()).1, Membership::share),
            slot_accounts: SlotAccounts::new(leases.clone(), group.clone(), settings.takes_slots_across_namespaces),
            rescale_budget: RescaleBudget::new(settings.max_concurrent_rescales, leases, group),
            client,
        };
        Ok(Self { context: Arc::new(context), membership })
    }

    pub fn roster(&self) -> Box<dyn Roster> {
        Box::new(self.context.autoscalers.state())
    }

    pub async fn run_until(mut self, stop: impl Future<Output = std::io::Result<()>>) -> std::io::Result<()> {
        let stay = async {
            match &mut self.membership {
                Some(membership) => membership.stay().await,
                None => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            () = supervisor::supervise(self.context) => Ok(()),
            () = stay => Ok(()),
            outcome = stop => outcome,
        };
        if let Some(membership) = self.membership {
            membership.leave().await;
        }
        tracing::info!("stopped");
        outcome
    }
}
