//! Samples one job in few requests, and in step with Flink's metric cache.
//!
//! Flink refreshes that cache only when a request finds it expired, and answers that request with the old values. So
//! a sample knocks, waits a moment and then reads, and the next one knocks just after the cache has expired again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use itertools::Itertools;
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep};

use super::examiner::Examiner;
use super::facts::Settings;
use super::failed_tasks::FailedTasks;
use super::failures::LOOK_EVERY;
use super::hosts::HostNames;
use super::job::has_ended;
use super::metrics;
use super::replies::{JobDetails, Overview, VertexDetails};
use super::source_metrics::SourceNames;
use super::{Clock, Error, Job, LegacySources, sample};
use crate::engine::{
    A_FEW_SAMPLES, Checkpoints, Examination, Facts, Finding, Moment, Observation, Reader, Reason, Sample, Seconds,
    Signs, Submission, run_age,
};

/// How long Flink gets to fetch from its TaskManagers, and how much longer if that was not enough.
const FETCH_TAKES: Duration = Duration::from_millis(300);
const SLOW_FETCH_TAKES: Duration = Duration::from_millis(900);
const SLOW_FACTS_EVERY: Seconds = 60.0;
const REQUESTS_AT_ONCE: usize = 4;
/// No vertex's subtasks are asked for after this long, so that a slow JobManager does not hold up the next sample.
const DETAILS_WITHIN: Duration = Duration::from_secs(4);

/// How fresh the facts must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Up to a minute old.
    Routine,
    /// Read now, with CPU load.
    Close,
    /// Only what it takes to send a request, for a job that has just failed or got slots, and has no time to be measured.
    Glance,
}

pub struct Watcher {
    pub job: Job,
    pub legacy_sources: LegacySources,
    /// Why the last vertices that were asked for were not all read.
    pub missing_details: Option<Finding>,
    settings: Settings,
    submission: Option<Submission>,
    clock: Clock,
    /// Totals only.
    last: Option<Sample>,
    last_read: Instant,
    sources: HashMap<usize, SourceNames>,
    /// Those that were read last, by id.
    hosts: HashMap<String, HostNames>,
    /// With the run that they belong to, and the moment that they were read.
    facts: Option<(Facts, Option<u64>, Moment)>,
    /// When the last checkpoint that Weir waited for began and completed. Flink's statistics show it seconds later.
    own_checkpoint: Option<(Moment, Moment)>,
    /// Since when Flink has been looking for slots to start the job on.
    unplaced_since: Option<Moment>,
    examiner: Examiner,
    failed_tasks: FailedTasks,
}

impl Watcher {
    pub async fn new(job: Job, legacy_sources: LegacySources, clock: Clock) -> Result<Self, Error> {
        let settings = Settings::read(&job).await?;
        let (submission, last, sources, hosts, facts, own_checkpoint) = Default::default();
        let last_read = Instant::now();
        Ok(Self {
            job,
            legacy_sources,
            settings,
            submission,
            clock,
            last,
            last_read,
            sources,
            hosts,
            facts,
            own_checkpoint,
            missing_details: None,
            unplaced_since: None,
            examiner: Examiner::default(),
            failed_tasks: FailedTasks::default(),
        })
    }

    /// How long until a sample would find new values.
    pub fn pause(&self) -> Duration {
        let every = Duration::from_secs_f64(self.settings.metrics_every.clamp(5.0, 10.0) + 0.05);
        every.saturating_sub(self.last_read.elapsed())
    }

    /// Reads every vertex's totals and the sources' own counters.
    pub async fn observe(&mut self, depth: Depth) -> Result<Observation, Error> {
        if depth == Depth::Glance {
            return self.glance().await;
        }
        let IgnoredAny = self.job.client.get_with(&["jobs", &self.job.id, "metrics"], &[("get", "uptime")]).await?;
        sleep(FETCH_TAKES).await;
        self.last_read = Instant::now();
        let (submission, mut sample) = self.totals().await?;
        let totals = |sample: &Sample| sample.vertices.iter().map(|vertex| vertex.totals).collect::<Vec<_>>();
        let is_old = |new: &Sample| {
            // A second JobManager answers from a cache of its own, which the knock may not have reached.
            let is_no_newer =
                |last: &Sample| totals(last) == totals(new) || (last.run == new.run && run_age(new) < run_age(last));
            totals(new).contains(&None) || self.last.as_ref().is_some_and(is_no_newer)
        };
        if sample.as_ref().is_ok_and(is_old) {
            sleep(SLOW_FETCH_TAKES).await;
            sample = self.totals().await?.1;
        }
        if self.submission.replace(submission.clone()).is_some_and(|last| last != submission) {
            (self.settings, self.facts) = (Settings::read(&self.job).await?, None);
        }
        self.last = sample.as_ref().ok().cloned();

        let (run, now) = (self.last.as_ref().map(|sample| sample.run), self.clock.now());
        let kept = self.facts.as_ref().filter(|(_, of_run, read)| *of_run == run && now - *read < SLOW_FACTS_EVERY);
        // A job that is down may have failed anew.
        let kept = kept.filter(|_| run.is_some()).map(|(facts, ..)| facts.clone());
        if kept.is_none() {
            self.sources.clear();
        }
        if let Ok(sample) = &mut sample {
            self.legacy_sources.identify(&self.job, &submission, sample).await;
            self.read_sources(sample).await?;
        }
        let facts = match kept.filter(|_| depth == Depth::Routine) {
            Some(facts) => facts,
            None => match (self.facts(depth).await, &sample) {
                // A job that is starting or stopping has no scheduler to answer for it.
                (Err(Error::Refused { .. }), Err(why)) => return Err(Error::NotReady(why.clone())),
                (facts, _) => facts?,
            },
        };
        Ok(Observation { submission, job_name: self.job.name.as_str().into(), sample, facts })
    }

    /// Returns once the job has failed anew since the facts were last read. It may be cancelled at any point.
    pub async fn new_failure(&self) {
        let latest = self.facts.as_ref().and_then(|(facts, ..)| facts.failures.first());
        self.job.failure_after(latest.map(|failure| failure.id)).await;
    }

    /// Returns at once, unless the job keeps failing at a place unknown. It may be cancelled at any point.
    pub async fn find_failing_task(&mut self) {
        if let Some((facts, ..)) = self.facts.as_ref().filter(|(facts, ..)| !facts.failures.is_empty()) {
            Box::pin(self.failed_tasks.await_next(&self.job, &facts.failures, self.clock.now())).await;
        }
    }

    /// Returns once the cluster has more slots than these. It may be cancelled at any point.
    pub async fn more_slots_than(&self, slots: u32) {
        while !self.job.client.get::<Overview>(&["overview"]).await.is_ok_and(|now| now.slots_total > slots) {
            sleep(LOOK_EVERY).await;
        }
    }

    async fn glance(&mut self) -> Result<Observation, Error> {
        self.last = None;
        let (submission, job_name) = (self.submission.clone().unwrap_or_default(), self.job.name.as_str().into());
        let sample = Err(Reason::JobNotReady.because("the job is about to restart"));
        Ok(Observation { submission, job_name, sample, facts: self.facts(Depth::Close).await? })
    }

    pub async fn checkpoint(&mut self, wait: Duration) -> Result<(), Error> {
        let began = self.clock.now();
        if self.job.checkpoint(wait).await? {
            self.own_checkpoint = Some((began, self.clock.now()));
        }
        Ok(())
    }

    /// The first checkpoint of all has to show in the statistics, as only they say what it holds.
    fn add_own_checkpoint(&self, checkpoints: &mut Checkpoints) {
        let Some(((began, completed), latest)) = self.own_checkpoint.zip(checkpoints.latest.as_mut()) else { return };
        if latest.began < began {
            (latest.began, latest.took) = (began, completed - began);
            checkpoints.failed_since.retain(|&failed| failed > began);
        }
    }

    async fn totals(&mut self) -> Result<(Submission, Result<Sample, Finding>), Error> {
        let mut details: JobDetails = self.job.client.get(&["jobs", &self.job.id]).await?;
        // The engine knows a vertex by its index from run to run, and Flink promises no order.
        details.vertices.sort_by(|left, right| left.id.cmp(&right.id));
        if has_ended(&details.state) {
            return Err(Error::JobNotFound(format!("the job has ended as {}", details.state)));
        }
        self.clock.follow_flink(details.now);
        self.unplaced_since = (details.state == "CREATED").then(|| self.unplaced_since.unwrap_or(self.clock.now()));
        self.failed_tasks.note(&self.job, &details).await.ok();
        let sample = match sample::not_ready(&details) {
            Some(why) if why.reason == Reason::NotRescalable => return Err(Error::NotReady(why)),
            Some(why) => Err(why),
            None => Ok(sample::sample(&details, self.clock, self.last.as_ref())?),
        };
        Ok((Submission { id: self.job.id.clone(), started: details.start_time }, sample))
    }

    async fn read_sources(&mut self, sample: &mut Sample) -> Result<(), Error> {
        let is_young = sample.at - sample.run_started < SLOW_FACTS_EVERY;
        for source in sample.graph.clone().sources() {
            let (id, vertex) = (&sample.graph.vertex(source).id, &mut sample.vertices[source]);
            if vertex.finished || vertex.totals.is_none() {
                continue;
            }
            // Names appear one by one while a run is young: Kafka's backlog only once a record has been read.
            if is_young || !self.sources.contains_key(&source) {
                self.sources.insert(source, SourceNames::list(&self.job, id).await?);
            }
            if let Some(names) = self.sources.get(&source) {
                let (counters, offsets) = names.read(&self.job, id).await?;
                (vertex.source, vertex.offsets) = (counters.map(Box::new), offsets);
                let class = self.legacy_sources.class_of(sample.graph.vertex(source));
                vertex.reader = Some(Arc::new(Reader {
                    class,
                    metrics: names.families.clone(),
                    partitions: names.partition_names.clone(),
                }));
            }
        }
        Ok(())
    }

    pub async fn facts(&mut self, depth: Depth) -> Result<Facts, Error> {
        let graph = self.last.as_ref().map(|sample| &*sample.graph);
        let mut facts =
            self.settings.facts(&self.job, graph, &self.failed_tasks, self.clock, depth == Depth::Close).await?;
        facts.waits_for_slots = self.unplaced_since.is_some_and(|since| self.clock.now() - since > A_FEW_SAMPLES);
        facts.checkpoints.iter_mut().for_each(|checkpoints| self.add_own_checkpoint(checkpoints));
        let (run, now) = (self.last.as_ref().map(|sample| sample.run), self.clock.now());
        // The sources' names are listed anew whenever this time runs out, so a close look must not keep resetting it.
        let since = self.facts.as_ref().filter(|(_, of_run, read)| *of_run == run && now - *read < SLOW_FACTS_EVERY);
        self.facts = Some((facts.clone(), run, since.map_or(now, |(.., read)| *read)));
        Ok(facts)
    }

    pub async fn examine(&mut self, sample: &Sample, wanted: Examination) -> Signs {
        self.examiner.examine(&self.job, sample, wanted).await
    }

    /// Tells the sample's subtasks that run on these TaskManagers how their JVM fares.
    pub async fn add_hosts(&mut self, sample: &mut Sample, ids: Vec<String>) {
        let (client, known) = (&self.job.client, &self.hosts);
        let read = |id: String| async move {
            let names = match known.get(&id) {
                Some(names) => Some(names.clone()),
                None => HostNames::list(client, &id).await?,
            };
            let Some(names) = names else { return Ok(None) };
            Ok(Some((names.read(client, &id).await?, id, names)))
        };
        let all: Vec<Result<_, Error>> = stream::iter(ids).map(read).buffer_unordered(REQUESTS_AT_ONCE).collect().await;
        self.hosts.clear();
        // One that does not answer may have gone since.
        for (host, id, names) in all.into_iter().flatten().flatten() {
            let subtasks = sample.vertices.iter_mut().filter_map(|vertex| vertex.subtasks.as_mut()).flatten();
            subtasks.filter(|subtask| *subtask.task_manager == id).for_each(|subtask| subtask.host = host);
            self.hosts.insert(id, names);
        }
    }

    /// Adds the subtasks and the buffer usage of these vertices to the sample, where it lacks them, and in their order.
    /// One that cannot be read in time is left without.
    pub async fn add_details(&mut self, sample: &mut Sample, mut vertices: Vec<usize>) {
        vertices.retain(|&index| sample.vertices[index].subtasks.is_none() && !sample.vertices[index].finished);
        let (job, graph, wanted) = (&self.job, &sample.graph, vertices.len());
        let read = |index: usize| async move {
            let id = &graph.vertex(index).id;
            let details: VertexDetails = job.get(&["vertices", id]).await?;
            let subtasks = details.subtasks.into_iter().map(sample::subtask).collect();
            Ok::<_, Error>((index, subtasks, metrics::buffers(job, id).await?))
        };
        let in_time = stream::iter(vertices).take_until(sleep(DETAILS_WITHIN));
        let all: Vec<_> = in_time.map(read).buffer_unordered(REQUESTS_AT_ONCE).collect().await;
        let (found, errors): (Vec<_>, Vec<_>) = all.into_iter().partition_result();
        self.missing_details = (found.len() < wanted).then(|| {
            let slow = || format!("the JobManager at {} answers too slowly", job.client.address());
            Reason::DetailsMissing.because(format!(
                "the subtasks of {} of the job's vertices could not be read: {}. Weir goes by their totals, and does not shrink the job",
                wanted - found.len(),
                errors.first().map_or_else(slow, |error| error.finding().message),
            ))
        });
        for (index, subtasks, buffers) in found {
            (sample.vertices[index].subtasks, sample.vertices[index].buffers) = (subtasks, buffers);
        }
    }
}
