//! The Flink jobs of a cluster, and what each lacks to be rescaled in place, as far as its resource shows.

use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};

use super::Resources;
use super::job::Job;
use super::proposal::Proposals;
use super::resource::Kind;
use crate::api::Target;
use crate::engine::Finding;
use crate::operator::autoscaler;
use crate::operator::cache::Cache;
use crate::operator::cluster::{ApiError, Key};
use serde_json::Value;
use url::Url;

const AUTOSCALER: &str = "FlinkAutoscaler";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Surveyed {
    pub namespace: String,
    pub kind: &'static str,
    pub name: String,
    pub in_place: bool,
    /// The settings that stand in the way of a rescale in place.
    pub missing: Vec<String>,
    pub notes: Vec<String>,
    /// The FlinkAutoscaler that already names it.
    pub autoscaler: Option<String>,
    /// A FlinkAutoscaler for a job that has none.
    #[serde(skip)]
    pub proposal: Option<Value>,
    /// Its cluster's address, and its id there, as far as the resource says.
    #[serde(skip)]
    pub place: Option<(Url, Option<String>)>,
    #[serde(skip)]
    pub other_autoscaler: Option<Finding>,
}

#[derive(Default)]
pub struct Survey {
    pub jobs: Vec<Surveyed>,
    /// The kinds that the user may not list. The API server says that of a kind that is not installed, too.
    pub forbidden: Vec<&'static str>,
    /// The FlinkAutoscalers that exist.
    pub autoscalers: Vec<(Key, Target)>,
}

impl Survey {
    pub fn is_blind(&self) -> bool {
        Kind::ALL.iter().all(|&kind| self.forbidden.contains(&kind.into()))
    }

    pub fn knows_autoscalers(&self) -> bool {
        !self.forbidden.contains(&AUTOSCALER)
    }

    fn permitted<T>(&mut self, kind: &'static str, listed: Result<Vec<T>, ApiError>) -> Result<Vec<T>, ApiError> {
        match listed {
            Err(ApiError::NotFound(_)) => {}
            Err(ApiError::Forbidden(_)) => self.forbidden.push(kind),
            other => return other,
        }
        Ok(Vec::new())
    }
}

/// Reads only Kubernetes, so it works from wherever kubectl does.
pub async fn survey(
    client: &kube::Client,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> Result<Survey, ApiError> {
    let mut survey = Survey::default();
    let resources = Resources::new(client, namespace);
    let autoscalers = Cache::<DynamicObject>::new(client, namespace, &autoscaler::kind());
    let target = |object: &DynamicObject| Target::deserialize(&object.data["spec"]["target"]).unwrap_or_default();
    let targets = autoscalers.read(|all| all.iter().map(|(key, object)| (key.clone(), target(object))).collect());
    let autoscalers = survey.permitted(AUTOSCALER, targets.await)?;
    let mut proposals = Proposals { taken: autoscalers.iter().map(|(key, _)| key.clone()).collect() };

    for kind in Kind::ALL {
        // A job's cluster need not have the job's labels, so `resources` is not narrowed.
        let chosen = Cache::<DynamicObject>::new(client, namespace, &kind.api_resource()).selecting(selector);
        for (key, object) in
            survey.permitted(kind.into(), chosen.read(|all| all.clone().into_iter().collect()).await)?
        {
            let job = resources.job(kind, key.clone()).await;
            let place = job.as_ref().ok().and_then(|job| Some((job.url().ok()?, job.id().map(str::to_owned))));
            let other_autoscaler = job.as_ref().ok().and_then(Job::other_autoscaler);
            let (missing, notes) = match job {
                Ok(job) if kind == Kind::Deployment && (!job.has_job_spec() || job.resource.is_blue_green_child) => {
                    continue;
                }
                Ok(job) => (Some(job.missing()), job.notes()),
                Err(finding) => (None, vec![finding.message]),
            };
            let autoscaler = autoscalers.iter().find(|(owner, target)| {
                owner.namespace == key.namespace && Kind::named_by(target) == Some((kind, &key.name))
            });
            let proposal = autoscaler.is_none().then(|| proposals.for_resource(kind, &object));
            survey.jobs.push(Surveyed {
                namespace: key.namespace,
                kind: kind.into(),
                name: key.name,
                in_place: missing.as_ref().is_some_and(Vec::is_empty),
                missing: missing.unwrap_or_default(),
                notes,
                autoscaler: autoscaler.map(|(owner, _)| owner.name.clone()),
                proposal,
                place,
                other_autoscaler,
            });
        }
    }
    survey.autoscalers = autoscalers;
    survey.jobs.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    Ok(survey)
}

impl Job {
    fn missing(&self) -> Vec<String> {
        let config = &self.cluster.config;
        let on_cluster = |setting: &str| match self.kind {
            Kind::SessionJob => format!("{setting} (on FlinkDeployment {})", self.cluster_name),
            _ => setting.to_owned(),
        };
        let minor = self.cluster.flink_version.as_deref().and_then(|version| version.strip_prefix("v1_"));
        let too_old = minor.and_then(|minor| minor.parse::<u32>().ok()).is_some_and(|minor| minor < 18);
        let is_batch = self.resource.config.is("execution.runtime-mode", "batch");
        let settings = [
            too_old.then(|| on_cluster("flinkVersion: v1_18 or newer")),
            (!config.is("jobmanager.scheduler", "adaptive")).then(|| on_cluster("jobmanager.scheduler: adaptive")),
            config.is_reactive().then(|| on_cluster("no scheduler-mode: reactive")),
            is_batch.then(|| "execution.runtime-mode: STREAMING".into()),
        ];
        settings.into_iter().flatten().collect()
    }

    fn notes(&self) -> Vec<String> {
        let interval = "execution.checkpointing.interval";
        let checkpoints = self.resource.config.get(interval).or(self.cluster.config.get(interval)).is_some();
        let notes = [
            (!checkpoints).then(|| format!("needs {interval}, unless its code sets it")),
            self.task_managers(false)
                .map(|_| "is standalone: Weir adds TaskManagers with permissions.taskManagers".into()),
            self.other_autoscaler().map(|_| "Apache's autoscaler is on".to_owned()),
            (!self.missing().is_empty() && self.refusal(false).is_none())
                .then(|| "or writeOverrides, to redeploy".into()),
        ];
        notes.into_iter().flatten().collect()
    }
}
