//! The slots that a cluster's jobs have left for a deploy. Flink shows them as free, and their job will need them back.

use itertools::Itertools;

use super::job::has_ended;
use super::replies::{JobDetails, JobEntry, JobList};
use super::{Client, Error};
use crate::engine::{KeptSlots, SLOTS_KEPT_FOR, whole, words};

/// Each takes up to two requests.
const MOST_DEPLOYS: usize = 16;

/// A job is known through a deploy by its name. This needs no memory, so it holds for jobs that Weir does not manage.
pub async fn kept_slots(client: &Client) -> Result<Vec<KeptSlots>, Error> {
    let JobList { jobs } = client.get(&["jobs", "overview"]).await?;
    // By the JobManager's own clock.
    let now = jobs.iter().map(|job| job.start_time + job.duration).fold(0.0, f64::max);
    let stopped = jobs.iter().filter(|job| has_ended(&job.state) && now - job.end_time < SLOTS_KEPT_FOR * 1000.0);
    let latest = stopped.sorted_by(|left, right| right.end_time.total_cmp(&left.end_time)).unique_by(|job| &job.name);
    let mut kept = Vec::new();
    for before in latest.take(MOST_DEPLOYS) {
        let successor = jobs.iter().find(|job| job.name == before.name && job.state == "RUNNING");
        let has_again = match successor {
            Some(successor) => slots_of(client, successor).await?,
            None => 0,
        };
        let slots = slots_of(client, before).await?.saturating_sub(has_again);
        kept.extend((slots > 0).then(|| KeptSlots { job_name: words::label(&before.name), slots }));
    }
    Ok(kept)
}

/// A batch job that has ended is not coming back.
async fn slots_of(client: &Client, job: &JobEntry) -> Result<u32, Error> {
    let details: JobDetails = match client.get(&["jobs", &job.jid]).await {
        Err(Error::Refused { .. }) => return Ok(0),
        details => details?,
    };
    let streaming = details.vertices.iter().filter(|_| details.plan.kind != "BATCH");
    let sizes = streaming.map(|vertex| (&vertex.slot_sharing_group_id, u32::try_from(vertex.parallelism).unwrap_or(0)));
    Ok(whole(sizes.into_grouping_map().max().into_values().map(f64::from).sum()))
}
