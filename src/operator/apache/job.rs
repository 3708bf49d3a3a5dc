//! What Apache's resources say of one job: where it is, and whether it may be touched.

use std::sync::Arc;

use url::Url;

use super::resource::{Kind, Resource};
use crate::api::{TaskManagers, Workload};
use crate::engine::{Finding, Reason};
use crate::operator::cluster::Key;

/// A job's resource, with the FlinkDeployment that runs it. For an application they are the same.
#[derive(derive_more::Display)]
#[display("{kind} {}", key.name)]
pub struct Job {
    pub(super) kind: Kind,
    pub(super) key: Key,
    pub(super) resource: Arc<Resource>,
    pub(super) cluster_name: String,
    pub(super) cluster: Arc<Resource>,
    /// What its Flink has been seen to do with the overrides.
    pub has_honoured_overrides: Option<bool>,
}

impl Job {
    pub fn id(&self) -> Option<&str> {
        self.resource.job_id.as_deref()
    }

    /// The name of the FlinkDeployment that runs it.
    pub fn cluster_name(&self) -> &str {
        &self.cluster_name
    }

    pub fn url(&self) -> Result<Url, Finding> {
        let config = &self.cluster.config;
        let scheme = if config.has_rest_tls() { "https" } else { "http" };
        let port = config.rest_port();
        let url = Url::parse(&format!("{scheme}://{}-rest.{}.svc:{port}", self.cluster_name, self.key.namespace));
        let unknown = |error| format!("cannot tell the address of {self} ({error}); set target.url");
        url.map_err(|error| Reason::TargetNotFound.because(unknown(error)))
    }

    /// In native mode Flink starts TaskManagers as it needs them. In standalone mode, the redeploy of an application
    /// sizes its cluster, unless the spec fixes the replicas.
    pub fn is_elastic(&self, redeploys: bool) -> bool {
        let is_redeployed = redeploys && !self.cluster.config.is("jobmanager.scheduler", "adaptive");
        !self.cluster.standalone
            || (is_redeployed && self.kind == Kind::Deployment && self.cluster.task_manager_replicas.is_none())
    }

    /// In standalone mode, the workload that Apache's operator has made. It leaves its replicas alone until the next deploy.
    pub fn task_managers(&self, redeploys: bool) -> Option<TaskManagers> {
        let is_redeployed = redeploys && !self.cluster.config.is("jobmanager.scheduler", "adaptive");
        (self.cluster.standalone && !is_redeployed && !self.cluster.config.is_reactive()).then(|| TaskManagers {
            kind: Workload::Deployment,
            name: format!("{}-taskmanager", self.cluster_name),
            min_replicas: self.cluster.task_manager_replicas.map(|replicas| replicas.try_into().unwrap_or(i32::MAX)),
        })
    }

    /// The job's own and its cluster's, each with its kind and name.
    fn resources(&self) -> impl Iterator<Item = (String, &Resource)> {
        [(self.to_string(), &*self.resource), (format!("FlinkDeployment {}", self.cluster_name), &*self.cluster)]
            .into_iter()
    }

    pub fn rejection(&self) -> Option<Finding> {
        self.resources().find_map(|(name, resource)| {
            let finding = Reason::SpecRejected.because(format!(
                "Apache's operator has rejected the spec of {name}, and Weir goes on looking after the job that runs"
            ));
            Some(Finding { exception: Some(resource.rejection.clone()?), ..finding })
        })
    }

    /// Why the job must not be rescaled just now. A deploy that has not become stable may still be taken back.
    pub fn instability(&self, undoing: bool) -> Option<Finding> {
        self.resources().find_map(|(name, resource)| {
            let state = match resource.lifecycle.as_str() {
                _ if resource.has_pending_change => "has a change that Apache's operator has yet to apply".to_owned(),
                "STABLE" | "ROLLED_BACK" => return None,
                "DEPLOYED" if undoing => return None,
                lifecycle => format!("is {lifecycle}, not yet STABLE"),
            };
            Some(Reason::TargetNotStable.because(format!("{name} {state}")))
        })
    }

    pub fn other_autoscaler(&self) -> Option<Finding> {
        let enabled = self.resource.config.autoscaler().or(self.cluster.config.autoscaler());
        let sign = match enabled {
            Some(true) => "is on",
            None if self.resource.has_foreign_overrides => "seems to be on, by a default of Apache's operator",
            _ => return None,
        };
        Some(Reason::OtherAutoscaler.because(format!(
            "Apache's autoscaler {sign} for {self}, so Weir only recommends. First commit the sizes in the SizesInSpec \
             condition to the job's manifest, and then set job.autoscaler.enabled to false"
        )))
    }
}
