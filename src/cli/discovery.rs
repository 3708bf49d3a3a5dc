//! Finds the jobs that `weir scan` looks at.

use anyhow::ensure;
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use super::job_args::from_outside;
use super::kubernetes::{ScopeArgs, place};
use crate::analysis::Candidate;
use crate::engine::{Finding, Reason};
use crate::flink::{Client, Job};
use crate::operator::{Key, Proposals, Survey, Surveyed, canonical, rest_services, service_of};

const CLUSTERS_AT_ONCE: usize = 64;

pub struct FlinkCluster {
    pub namespace: String,
    pub url: Url,
    pub client: Client,
    /// If not, only the jobs of the resources that were chosen are wanted.
    pub is_wanted_whole: bool,
}

/// With the namespace that was looked in, if it was only one.
pub async fn clusters(
    kubernetes: &kube::Client,
    scope: &ScopeArgs,
) -> anyhow::Result<(Vec<FlinkCluster>, Survey, Option<String>)> {
    let selector = scope.selector.as_deref();
    let (survey, narrowed) = scope.survey(kubernetes).await?;
    // Where Apache's operator is not installed, a user's role seldom names its kinds.
    let mut services = rest_services(kubernetes, scope.asked_namespace(kubernetes), selector).await?;
    if services.is_none() && narrowed.as_deref() != scope.asked_namespace(kubernetes) {
        scope.note_narrowing(narrowed.as_deref());
        services = rest_services(kubernetes, narrowed.as_deref(), selector).await?;
    }
    let within = place(narrowed.as_deref());
    ensure!(
        services.is_some() || !survey.is_blind(),
        "you may list neither Services nor FlinkDeployments in {within}; ask for one of those rights, or give --url"
    );
    if services.is_none() {
        eprintln!("You may not list Services in {within}, so only the jobs of Apache's operator are found.");
    }
    let of_services = services.into_iter().flatten().map(|(namespace, url)| (namespace, url, true));
    let of_resources = survey.jobs.iter().filter_map(|job| Some((job.namespace.clone(), job.place.clone()?.0, false)));
    let mut clusters: Vec<FlinkCluster> = Vec::new();
    // A resource comes first, as it knows whether its cluster has TLS.
    for (namespace, url, is_wanted_whole) in of_resources.chain(of_services) {
        match clusters.iter_mut().find(|known| known.url.host() == url.host()) {
            Some(known) => known.is_wanted_whole |= is_wanted_whole,
            None => clusters.push(FlinkCluster {
                client: from_outside(kubernetes, &namespace, &url)?,
                namespace,
                url,
                is_wanted_whole,
            }),
        }
    }
    Ok((clusters, survey, narrowed))
}

/// A cluster that does not answer is one candidate, or one for each resource that runs on it.
pub async fn candidates(clusters: &[FlinkCluster], survey: &Survey) -> Vec<Candidate> {
    let listed: Vec<_> =
        stream::iter(clusters).map(|cluster| Job::all(&cluster.client)).buffered(CLUSTERS_AT_ONCE).collect().await;
    let taken = survey.jobs.iter().filter_map(|job| {
        Some(Key {
            namespace: job.namespace.clone(),
            name: job.proposal.as_ref()?["metadata"]["name"].as_str()?.into(),
        })
    });
    let mut proposals =
        Proposals { taken: taken.chain(survey.autoscalers.iter().map(|(key, _)| key.clone())).collect() };
    let (mut found, mut seen) = (Vec::new(), Vec::new());
    for (cluster, jobs) in clusters.iter().zip(listed) {
        let is_there = |resource: &&Surveyed| resource.place.as_ref().is_some_and(|(url, _)| *url == cluster.url);
        let mut resources = survey.jobs.iter().filter(is_there).collect_vec();
        let (jobs, absent) = match jobs {
            Ok(jobs) => (jobs, Reason::JobNotFound.because("its cluster does not run it just now")),
            Err(error) if resources.is_empty() => {
                found.push(cluster.candidate(Err(error.finding()), None, false));
                continue;
            }
            Err(error) => (Vec::new(), error.finding()),
        };
        let is_shared = jobs.len() > 1;
        for (job, started) in jobs {
            let is_its = |resource: &&Surveyed| {
                resource.kind != "FlinkSessionJob"
                    || resource.place.as_ref().is_some_and(|(_, id)| id.as_ref() == Some(&job.id))
            };
            let resource = resources.iter().position(is_its).map(|at| resources.remove(at));
            // Two Services may lead to one JobManager.
            let identity = (&cluster.namespace, job.id.clone(), started.to_bits());
            if (resource.is_some() || cluster.is_wanted_whole) && (started <= 0.0 || !seen.contains(&identity)) {
                seen.push(identity);
                let proposal =
                    resource.map_or_else(|| cluster.propose(&job, survey, &mut proposals), |one| one.proposal.clone());
                found.push(Candidate { proposal, ..cluster.candidate(Ok(job), resource, is_shared) });
            }
        }
        found.extend(
            resources.into_iter().map(|resource| cluster.candidate(Err(absent.clone()), Some(resource), false)),
        );
    }
    found
}

impl FlinkCluster {
    fn candidate(&self, job: Result<Job, Finding>, resource: Option<&Surveyed>, is_shared: bool) -> Candidate {
        let host = service_of(&self.url, &self.namespace).unwrap_or_else(|| self.url.authority().to_owned());
        Candidate {
            namespace: self.namespace.clone(),
            name: resource
                .map(|one| one.name.clone())
                .or(job.as_ref().ok().map(|job| job.name.clone()))
                .unwrap_or(host),
            url: self.url.clone(),
            job,
            is_shared,
            other_autoscaler: resource.and_then(|one| one.other_autoscaler.clone()),
            proposal: resource.and_then(|one| one.proposal.clone()),
        }
    }

    /// For a job without a resource of Apache's, unless a FlinkAutoscaler names it already.
    fn propose(&self, job: &Job, survey: &Survey, proposals: &mut Proposals) -> Option<Value> {
        let place = |url: &Url| service_of(url, &self.namespace).unwrap_or_else(|| canonical(url));
        let is_named = survey.autoscalers.iter().any(|(key, target)| {
            let is_its_cluster = target.address().ok().flatten().is_some_and(|url| place(&url) == place(&self.url));
            key.namespace == self.namespace
                && is_its_cluster
                && target.job.as_ref().is_none_or(|named| [&job.name, &job.id].contains(&named))
        });
        let lower = job.name.to_lowercase();
        let mut words = lower.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name: String = words.join("-").chars().take(50).collect();
        let name = if name.is_empty() { "job" } else { name.trim_end_matches('-') };
        let target = json!({"url": self.url.as_str().trim_end_matches('/'), "job": job.name});
        (!is_named)
            .then(|| proposals.for_target(&Key { namespace: self.namespace.clone(), name: name.into() }, &target))
    }
}
