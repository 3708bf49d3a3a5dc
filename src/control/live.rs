//! A real job, behind Flink's REST API, in real time.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::backlogs::Backlogs;
use super::now;
use super::seam::{Flink, RequestError};
use crate::engine::{
    Examination, Facts, Failure, Finding, JobName, Moment, Observation, Reads, Reason, Requirements, Sample, Seconds,
    Signs,
};
use crate::flink::{self, Client, Depth, Error, Flame, Job, LegacySources, Threads, Watcher};

/// Less is not worth a sample.
const LEAST_CLOCK_STEP: Seconds = 3.0;

pub struct LiveFlink {
    pub client: Client,
    /// The job's name or id.
    wanted: Option<String>,
    clock: flink::Clock,
    watcher: Option<Watcher>,
    /// It outlives a watcher, so that a job with errors does not cost a thread dump at each step.
    legacy_sources: LegacySources,
    /// Where the owner has named the job's Kafka brokers.
    pub backlogs: Option<Box<Backlogs>>,
    /// The subtasks of a job that has more are not read one by one.
    pub most_subtasks: u32,
}

impl LiveFlink {
    pub fn new(client: Client, wanted: Option<String>) -> Self {
        let clock = flink::Clock::at(Moment(now()));
        Self {
            client,
            wanted,
            clock,
            watcher: None,
            legacy_sources: LegacySources::default(),
            backlogs: None,
            most_subtasks: u32::MAX,
        }
    }

    async fn watcher(&mut self) -> Result<&mut Watcher, Error> {
        Ok(match &mut self.watcher {
            Some(watcher) => watcher,
            none => {
                let job = Job::find(&self.client, self.wanted.as_deref()).await?;
                none.insert(Watcher::new(job, self.legacy_sources.clone(), self.clock).await?)
            }
        })
    }

    fn time_until(&self, moment: Moment) -> Duration {
        Duration::try_from_secs_f64(moment - self.now()).unwrap_or_default()
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        error.finding()
    }
}

impl From<Error> for RequestError {
    fn from(error: Error) -> Self {
        if error.is_definite() {
            Self::Refused(Finding { reason: Reason::RescaleRejected, ..error.finding() })
        } else {
            Self::Uncertain(error.finding())
        }
    }
}

impl Flink for LiveFlink {
    fn now(&self) -> Moment {
        self.clock.now()
    }

    fn follow_wall_clock(&mut self) -> Option<Seconds> {
        let step = Some(Moment(now()) - self.now()).filter(|step| step.abs() > LEAST_CLOCK_STEP)?;
        self.clock = flink::Clock::at(Moment(now()));
        self.forget_job();
        self.backlogs.iter_mut().for_each(|backlogs| backlogs.forget());
        Some(step)
    }

    async fn sleep_until(&mut self, moment: Moment) {
        let limit = self.time_until(moment);
        if let Some(watcher) = &mut self.watcher {
            timeout(limit, watcher.find_failing_task()).await.ok();
        }
        sleep(self.time_until(moment)).await;
    }

    fn job(&self) -> Option<JobName> {
        self.watcher.as_ref().map(|watcher| JobName { id: watcher.job.id.clone(), name: watcher.job.name.clone() })
    }

    fn forget_job(&mut self) {
        if let Some(watcher) = self.watcher.take() {
            self.legacy_sources = watcher.legacy_sources;
        }
    }

    fn next_sample(&mut self) -> Option<Moment> {
        Some(self.now() + self.watcher.as_ref()?.pause().as_secs_f64())
    }

    async fn observe(&mut self, depth: Depth) -> Result<Observation, Finding> {
        self.watcher().await?;
        match (&mut self.watcher, &mut self.backlogs) {
            (Some(watcher), Some(backlogs)) if depth != Depth::Glance => {
                Ok(Box::pin(backlogs.observe(watcher, depth, self.clock)).await?)
            }
            _ => Ok(self.watcher().await?.observe(depth).await?),
        }
    }

    fn missing_offsets(&self) -> Option<Finding> {
        self.backlogs.as_ref()?.warning.clone()
    }

    fn are_brokers_silent(&self) -> bool {
        self.backlogs.as_ref().is_some_and(|backlogs| backlogs.have_fallen_silent())
    }

    fn missing_details(&self) -> Option<Finding> {
        self.watcher.as_ref()?.missing_details.clone()
    }

    async fn facts(&mut self) -> Result<Facts, Finding> {
        Ok(self.watcher().await?.facts(Depth::Close).await?)
    }

    async fn read(&mut self, sample: &mut Sample, reads: Reads) -> Result<(), Finding> {
        let (subtasks, most) = (sample.sizes().iter().sum::<u32>(), self.most_subtasks);
        match reads {
            Reads::Subtasks(_) if subtasks > most => {
                self.watcher().await?.missing_details = Some(Reason::DetailsMissing.because(format!(
                    "the job has {subtasks} subtasks, and the operator reads at most {most} of one job. Weir goes by their \
                     totals, and does not shrink the job; `weir autoscale` has no such limit"
                )));
            }
            Reads::Subtasks(vertices) => self.watcher().await?.add_details(sample, vertices).await,
            Reads::Hosts(ids) => self.watcher().await?.add_hosts(sample, ids).await,
        }
        Ok(())
    }

    async fn examine(&mut self, sample: &Sample, wanted: Examination) -> Signs {
        match &mut self.watcher {
            Some(watcher) => Box::pin(watcher.examine(sample, wanted)).await,
            None => Signs::default(),
        }
    }

    async fn flame(&mut self, vertex: &str, subtask: Option<usize>, threads: Threads) -> Option<Flame> {
        let flame = self.watcher.as_ref()?.job.flame(vertex, subtask, threads).await;
        flame.inspect_err(|error| tracing::debug!(%error, "cannot get a flame graph")).ok()
    }

    async fn checkpoint(&mut self, wait: Seconds) -> Result<(), RequestError> {
        async { self.watcher().await?.checkpoint(Duration::from_secs_f64(wait)).await }.await.map_err(|error| {
            match error {
                // Flink's own refusal is of this one checkpoint.
                Error::Turned { .. } => error.into(),
                _ => RequestError::Uncertain(error.finding()),
            }
        })
    }

    async fn rescale(&mut self, requirements: &Requirements) -> Result<(), RequestError> {
        Ok(self.watcher().await?.job.rescale(requirements).await?)
    }

    async fn changes_before(&mut self, moment: Moment, slots: Option<u32>) -> bool {
        let Some(watcher) = &self.watcher else {
            self.sleep_until(moment).await;
            return false;
        };
        tokio::select! {
            () = sleep(self.time_until(moment)) => false,
            () = watcher.new_failure() => true,
            () = watcher.more_slots_than(slots.unwrap_or_default()), if slots.is_some() => true,
        }
    }

    async fn fatal_failures(&mut self, id: &str) -> Option<Vec<Failure>> {
        let job = Job { client: self.client.clone(), id: id.to_owned(), name: String::new() };
        if job.has_failed().await.ok()? { Some(Vec::from_iter(job.fatal_failure().await.ok()?)) } else { None }
    }
}
