//! The resources of Apache's Flink Kubernetes Operator: where their job is, and whether it may be touched.

mod config;
mod job;
mod overrides;
mod proposal;
mod resource;
mod survey;

pub use job::Job;
pub use overrides::Sizes;
pub use proposal::Proposals;
pub use survey::{Survey, Surveyed, survey};

use std::sync::Arc;

use self::resource::{Kind, Resource};
use super::cache::Cache;
use super::cluster::{ApiError, Key};
use crate::api::Target;
use crate::engine::{Finding, Reason};

/// Follows a name through the watches to its job.
pub struct Resources([Cache<Resource>; 3]);

impl Resources {
    pub fn new(client: &kube::Client, namespace: Option<&str>) -> Self {
        Self(Kind::ALL.map(|kind| Cache::new(client, namespace, &kind.api_resource())))
    }

    pub fn failing_once_forbidden(self) -> Self {
        Self(self.0.map(Cache::failing_once_forbidden))
    }

    /// The job that `target` names through one of Apache's resources, if it does, and while there is one to look at.
    pub async fn resolve(&self, owner: &Key, target: &Target) -> Result<Option<Job>, Finding> {
        let Some((kind, name)) = Kind::named_by(target) else { return Ok(None) };
        let job = self.job(kind, owner.sibling(name)).await?;
        match job.resource.lifecycle.as_str() {
            "STABLE" | "DEPLOYED" | "ROLLED_BACK" if job.kind == Kind::Deployment || job.id().is_some() => {
                Ok(Some(job))
            }
            "SUSPENDED" => Err(Reason::TargetSuspended.because(format!("{job} is suspended"))),
            "FAILED" => Err(Reason::TargetFailed.because(format!("{job} has failed; its status.error says why"))),
            lifecycle => Err(Reason::TargetNotStable.because(format!("{job} is {lifecycle}, and has no job to watch"))),
        }
    }

    /// The FlinkDeployment of this name, if there is one, in whatever state.
    pub async fn deployment(&self, key: Key) -> Result<Option<Job>, Finding> {
        if let Err(ApiError::Forbidden(_)) = self.0[Kind::Deployment as usize].get(&key).await {
            return Err(Reason::RivalsUnknown.because(
                "Weir cannot tell whether Apache's autoscaler scales this job, so it only recommends: it may not list \
                 and watch flinkdeployments; grant its ServiceAccount that right",
            ));
        }
        Ok(self.job(Kind::Deployment, key).await.ok())
    }

    async fn job(&self, mut kind: Kind, mut key: Key) -> Result<Job, Finding> {
        let mut resource = self.get(kind, &key).await?;
        if kind == Kind::BlueGreen {
            let color = match resource.lifecycle.as_str() {
                "ACTIVE_BLUE" => "blue",
                "ACTIVE_GREEN" => "green",
                state => {
                    let message = format!("{kind} {} is {state}, and has no one active child", key.name);
                    return Err(Reason::TargetNotStable.because(message));
                }
            };
            (kind, key) = (Kind::Deployment, key.sibling(&format!("{}-{color}", key.name)));
            resource = self.get(kind, &key).await?;
        }
        let (cluster_name, cluster) = match (kind, &resource.deployment_name) {
            (Kind::SessionJob, Some(name)) => (name.clone(), self.get(Kind::Deployment, &key.sibling(name)).await?),
            _ => (key.name.clone(), Arc::clone(&resource)),
        };
        Ok(Job { kind, key, resource, cluster_name, cluster, has_honoured_overrides: None })
    }

    async fn get(&self, kind: Kind, key: &Key) -> Result<Arc<Resource>, Finding> {
        let problem = match self.0[kind as usize].get(key).await {
            Ok(Some(resource)) => return Ok(resource),
            Ok(None) => format!("there is no {kind} {} in namespace {}", key.name, key.namespace),
            Err(ApiError::NotFound(_)) => format!("the cluster has no kind {kind}; without Apache's operator, use url"),
            Err(error) => format!("cannot list {kind}s: {error}"),
        };
        Err(Reason::TargetNotFound.because(problem))
    }
}
