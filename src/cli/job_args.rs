//! What the commands for one running job share: the running job, and the names of its vertices.

use std::path::Path;

use jiff::Timestamp;
use url::Url;

use super::access_args::AccessArgs;
use super::flink_args::{ADDRESS, Address};
use super::history_args::read_manifest;
use super::kafka_args::KafkaArgs;
use super::kubernetes::{ClusterArgs, key};
use crate::analysis::Watch;
use crate::control::{LiveFlink, now};
use crate::engine::{MOST_SUBTASKS, Policy, Seconds, Selector};
use crate::flink::{Client, Job, ServiceProxy};
use crate::history::{JobKey, Store};
use crate::http::is_loopback;
use crate::operator::{Key, Located, locate, service_of};

/// A job that is being watched has its layout recorded daily.
const WATCHED_WITHIN: Seconds = 2.0 * 86_400.0;

#[derive(clap::Args)]
pub struct JobArgs {
    /// The JobManager's REST address, or a job's page in Flink's web UI
    #[arg(long, value_parser = ADDRESS, display_order = 0)]
    url: Address,
    /// The job's name or id, where the cluster runs several
    #[arg(long, display_order = 0)]
    job: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
}

impl JobArgs {
    pub async fn watch(self, policy: Policy) -> anyhow::Result<(Job, Watch<LiveFlink>)> {
        let client = self.access.client(&self.url)?;
        watch(&client, self.job.or(self.url.job).as_deref(), &self.kafka, policy).await
    }
}

/// For a command that only reads, which can also go through the API server.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("place").args(["autoscaler", "url"]).required(true))]
pub struct ReadOnlyJobArgs {
    /// A FlinkAutoscaler, whose job is then reached through the API server
    #[arg(value_name = "NAMESPACE/NAME", value_parser = key, conflicts_with = "AccessArgs")]
    autoscaler: Option<Key>,
    /// The JobManager's REST address, or a job's page in Flink's web UI
    #[arg(long, value_parser = ADDRESS, display_order = 0)]
    url: Option<Address>,
    /// The job's name or id, where the cluster runs several
    #[arg(long, display_order = 0)]
    job: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    pub kafka: KafkaArgs,
}

impl ReadOnlyJobArgs {
    pub async fn reach(&self) -> anyhow::Result<(Client, Located)> {
        let (client, located) = match (&self.autoscaler, &self.url) {
            (Some(key), _) => {
                let kubernetes = self.cluster.client().await?;
                let located = locate(&kubernetes, key).await?;
                (from_outside(&kubernetes, &key.namespace, &located.url)?, located)
            }
            (None, Some(address)) => {
                let located = Located { url: address.url.clone(), job: address.job.clone(), policy: Policy::default() };
                (self.access.client(address)?, located)
            }
            (None, None) => anyhow::bail!("give --url, or a FlinkAutoscaler as NAMESPACE/NAME"),
        };
        Ok((client, Located { job: self.job.clone().or(located.job.clone()), ..located }))
    }
}

/// Whoever wrote the resource chose this address, so it gets no login of the user's, and the user's rights in Kubernetes
/// lead only to a Service of the resource's own namespace.
pub fn from_outside(kubernetes: &kube::Client, namespace: &str, url: &Url) -> anyhow::Result<Client> {
    let client = Client::new(url.clone())?;
    let service = service_of(url, namespace).filter(|name| !is_loopback(name));
    Ok(match service.and_then(|name| ServiceProxy::to(kubernetes, namespace, &name, url)) {
        Some(proxy) => client.through(proxy),
        None => client,
    })
}

/// It stays with the job that it finds now.
pub async fn watch(
    client: &Client,
    wanted: Option<&str>,
    kafka: &KafkaArgs,
    policy: Policy,
) -> anyhow::Result<(Job, Watch<LiveFlink>)> {
    let job = Job::find(client, wanted).await?;
    let mut flink = LiveFlink::new(client.clone(), Some(job.id.clone()));
    kafka.apply(&mut flink, None)?;
    Ok((job, Watch::new(flink, policy)))
}

/// The name that the job has in this history, or else its name in Flink.
pub async fn recorded_as(store: &Store, job: &Job) -> JobKey {
    store.job_with_id(&job.id, now() - WATCHED_WITHIN).await.ok().flatten().unwrap_or_else(|| JobKey::new(&job.name))
}

/// That of this manifest, or else the defaults.
pub fn policy_in(file: Option<&Path>) -> anyhow::Result<Policy> {
    let Some(path) = file else { return Ok(Policy::default()) };
    Ok(read_manifest(path)?.policy(Timestamp::now())?)
}

pub fn selector(text: &str) -> Result<Selector, String> {
    if text.is_empty() {
        Err("a vertex's name or id is missing".into())
    } else if text.len() == 32 && text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        Ok(Selector::Id(text.to_owned()))
    } else {
        Ok(Selector::Name(text.to_owned()))
    }
}

pub fn parallelism(text: &str) -> Result<u32, String> {
    let size = text.trim().parse().ok().filter(|size| (1..=MOST_SUBTASKS).contains(size));
    size.ok_or_else(|| format!("a parallelism is a whole number from 1 to {MOST_SUBTASKS}"))
}
