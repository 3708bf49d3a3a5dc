//! Finds a job, and makes the two requests that change one.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Method;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::replies::{CheckpointStats, JobEntry, JobList, JobStatus, Requirement, Trigger, TriggerStatus};
use super::{Client, Error};
use crate::engine::{Bounds, Requirements, words};

/// Enough for a busy session cluster, and still within what a condition's message holds.
const MOST_CANDIDATES: usize = 50;

pub(super) fn has_ended(state: &str) -> bool {
    matches!(state, "FINISHED" | "CANCELED" | "FAILED")
}

async fn overview(client: &Client) -> Result<JobList, Error> {
    client.get(&["jobs", "overview"]).await.map_err(Error::of_a_route_that_must_exist)
}

#[derive(Clone, Debug)]
pub struct Job {
    pub client: Client,
    pub id: String,
    pub name: String,
}

impl Job {
    /// `wanted` is a name or an id. Without one, the cluster must run a single job.
    pub async fn find(client: &Client, wanted: Option<&str>) -> Result<Self, Error> {
        let list = overview(client).await?;
        let entry = choose(&list.jobs, wanted)?;
        Ok(Self { client: client.clone(), id: entry.jid.clone(), name: entry.name.clone() })
    }

    /// Those that have not ended, each with the moment at which it was submitted.
    pub async fn all(client: &Client) -> Result<Vec<(Self, f64)>, Error> {
        let list = overview(client).await?;
        let live = list.jobs.into_iter().filter(|job| !has_ended(&job.state));
        Ok(live.map(|job| (Self { client: client.clone(), id: job.jid, name: job.name }, job.start_time)).collect())
    }

    /// A route below the job's own.
    pub(super) async fn get<T: DeserializeOwned>(&self, route: &[&str]) -> Result<T, Error> {
        self.client.get(&[&["jobs", self.id.as_str()], route].concat()).await
    }

    /// The parallelism that the scheduler is asked for, by vertex id. A vertex that asks for all it can get is left out.
    pub async fn requested_sizes(&self) -> Result<BTreeMap<String, u32>, Error> {
        let asked: BTreeMap<String, Requirement> = self.get(&["resource-requirements"]).await?;
        let sizes = asked.into_iter().filter_map(|(id, one)| Some((id, one.parallelism.upper_bound.try_into().ok()?)));
        Ok(sizes.collect())
    }

    pub async fn rescale(&self, requirements: &Requirements) -> Result<(), Error> {
        let asked = |bounds: &Bounds| json!({"parallelism": {"lowerBound": bounds.lower, "upperBound": bounds.upper}});
        let body = requirements.iter().map(|(id, bounds)| (id.clone(), asked(bounds))).collect();
        let path = ["jobs", &self.id, "resource-requirements"];
        self.client.send(Method::PUT, &path, &body).await.map(|IgnoredAny| ())
    }

    /// Triggers a checkpoint, and waits at most this long for it to end. Returns whether it has completed.
    ///
    /// Under backpressure it queues behind one that is under way, and each takes long. So after a third of the wait, any
    /// that has completed meanwhile will do.
    pub async fn checkpoint(&self, wait: Duration) -> Result<bool, Error> {
        let (deadline, mut look_at) = (Instant::now() + wait, Instant::now() + wait / 3);
        let latest = async || {
            let stats: CheckpointStats = self.get(&["checkpoints"]).await.ok()?;
            Some(stats.latest.completed?.id)
        };
        let earlier = if wait.is_zero() { None } else { latest().await };
        let trigger: Trigger = self.client.send(Method::POST, &["jobs", &self.id, "checkpoints"], &json!({})).await?;
        while Instant::now() < deadline {
            sleep(Duration::from_millis(100)).await;
            let progress: TriggerStatus = self.get(&["checkpoints", &trigger.id]).await?;
            if let Some(result) = progress.operation {
                return Ok(result.checkpoint_id.is_some());
            } else if Instant::now() >= look_at {
                if earlier.is_some() && latest().await > earlier {
                    break;
                }
                look_at += Duration::from_secs(1);
            }
        }
        Ok(false)
    }

    pub async fn has_failed(&self) -> Result<bool, Error> {
        Ok(self.get::<JobStatus>(&["status"]).await?.status == "FAILED")
    }
}

fn choose<'a>(jobs: &'a [JobEntry], wanted: Option<&str>) -> Result<&'a JobEntry, Error> {
    let is_wanted =
        |job: &&JobEntry| wanted.is_none_or(|wanted| job.name == wanted || job.jid.eq_ignore_ascii_case(wanted));
    let live = || jobs.iter().filter(|job| !has_ended(&job.state));
    let list = |jobs: &mut dyn Iterator<Item = &JobEntry>| {
        let mut lines: Vec<String> = jobs
            .map(|job| format!("\"{}\" ({})", words::printable(&job.name, 60), words::printable(&job.jid, 32)))
            .collect();
        lines.sort();
        words::some_of(lines, MOST_CANDIDATES, ", ")
    };
    let mut found = live().filter(is_wanted);
    match (found.next(), found.next()) {
        (Some(job), None) => Ok(job),
        (Some(_), Some(_)) => Err(Error::JobAmbiguous(format!(
            "several jobs fit; choose one by {}: {}",
            if wanted.is_some() { "id" } else { "name or id" },
            list(&mut live().filter(is_wanted))
        ))),
        (None, _) => {
            let which =
                wanted.map_or_else(|| "no job".into(), |wanted| format!("no job \"{}\"", words::printable(wanted, 60)));
            let ended =
                jobs.iter().find(is_wanted).map(|job| format!("; one has ended as {}", job.state)).unwrap_or_default();
            let others =
                if live().next().is_some() { format!("; it runs {}", list(&mut live())) } else { String::new() };
            Err(Error::JobNotFound(format!("the cluster runs {which}{ended}{others}")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_job_of_a_busy_session_cluster_is_named_as_a_candidate() {
        let entry =
            |number| json!({"jid": format!("{number:032}"), "name": format!("job {number}"), "state": "RUNNING"});
        let jobs: Vec<JobEntry> = (0..40).map(|number| serde_json::from_value(entry(number)).unwrap()).collect();
        for wanted in [None, Some("no such job")] {
            let message = choose(&jobs, wanted).err().unwrap().to_string();
            assert!(jobs.iter().all(|job| message.contains(&job.jid)), "{message}");
        }
    }
}
