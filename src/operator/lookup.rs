//! Finds the job of a FlinkAutoscaler, for a command that runs with its user's own rights.

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use url::Url;

use super::apache;
use super::autoscaler::{self, Reading};
use super::cluster::{ApiError, Key, call, objects};
use crate::engine::Policy;

/// A job, by the address that it has within the cluster.
#[derive(Clone, Debug)]
pub struct Located {
    pub url: Url,
    /// Its name or id, where its cluster may run several.
    pub job: Option<String>,
    /// That of its FlinkAutoscaler, without the installer's defaults.
    pub policy: Policy,
}

pub async fn locate(client: &kube::Client, key: &Key) -> anyhow::Result<Located> {
    let Key { namespace, name } = key;
    let object = match call(objects(client, Some(namespace), &autoscaler::kind()).get(name)).await {
        Ok(object) => object,
        Err(ApiError::Forbidden(_)) => {
            bail!("you may not get flinkautoscalers in namespace {namespace}; ask for that right")
        }
        Err(ApiError::NotFound(_)) => {
            bail!("there is no FlinkAutoscaler {key}; `kubectl get flinkautoscalers -A` lists them")
        }
        Err(error) => bail!("cannot read FlinkAutoscaler {key}: {error}"),
    };
    let resource = Reading::default().of(object).resource.map_err(anyhow::Error::msg)?;
    let (target, (policy, _)) = (&resource.spec.target, resource.policy_and_mistakes(Timestamp::now())?);
    let managed = apache::Resources::new(client, Some(namespace)).resolve(key, target).await;
    let managed = managed.map_err(|why| anyhow!(why.message))?;
    let url = match (target.address()?, &managed) {
        (Some(url), _) => url,
        (None, Some(managed)) => managed.url().map_err(|why| anyhow!(why.message))?,
        (None, None) => bail!("FlinkAutoscaler {key} names no job"),
    };
    let job = managed.as_ref().and_then(apache::Job::id).or(target.job.as_deref()).map(str::to_owned);
    Ok(Located { url, job, policy })
}
