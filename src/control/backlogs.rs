//! The backlogs of a job's Kafka sources: the brokers' end offsets, less the positions that Flink shows.
//!
//! The two must be of one moment. The brokers are asked as Weir knocks on Flink's metric cache, but someone else may have
//! filled that cache seconds before. The subtasks' own clock tells when, and the offsets are interpolated to then.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::positions::{Log, Positions, Run};
use crate::engine::{
    BrokerSample, Checkpoints, Finding, Moment, Observation, Reason, Sample, Seconds, Submission, words,
};
use crate::flink::{Clock, Depth, Error, Job, KafkaSource, Partition, Watcher};
use crate::kafka::{Admit, Client, MOST_PARTITIONS, Offsets, Settings, Topics};

/// Two moments that are closer than this count as one.
const SAME_MOMENT: Seconds = 1.0;
/// By then a run's readers have their partitions, and have fetched from them.
const SETTLES_IN: Seconds = 30.0;
/// Positions that were read this near to a checkpoint stand in for the checkpoint's own.
const ABOUT_AS_NEW: Seconds = 30.0;
/// The clocks of Weir and of the TaskManagers drift apart.
const LIST_EVERY: Seconds = 600.0;
/// Offsets and positions that are older say too little of the present.
const GOOD_FOR: Seconds = 120.0;

pub struct Backlogs {
    admit: Box<Admit>,
    client: Result<Client, String>,
    topics: BTreeSet<String>,
    /// What the brokers said for this sample, and for the one before.
    answer: Result<Answer, String>,
    before: Option<Answer>,
    submission: Option<Submission>,
    /// By vertex id.
    sources: HashMap<String, Source>,
    pub warning: Option<Finding>,
    /// With the present settings.
    has_answered: bool,
}

struct Answer {
    at: Moment,
    topics: Topics,
}

struct Source {
    kafka: KafkaSource,
    /// The run and the number of partitions that it was listed at, and when. `None` asks for a new listing.
    listed: Option<(u64, Option<u32>, Moment)>,
    /// When its subtasks' clock was at zero.
    origin: Option<Moment>,
    positions: Positions,
    /// When it was last read, the subtasks' clock at that time, and what came of it.
    last: (Moment, Seconds, Option<BrokerSample>),
}

impl Backlogs {
    pub fn new(admit: Box<Admit>) -> Self {
        let (topics, before, submission, sources, warning) = Default::default();
        Self {
            admit,
            client: Err(String::new()),
            topics,
            answer: Err(String::new()),
            before,
            submission,
            sources,
            warning,
            has_answered: false,
        }
    }

    /// It costs nothing while the settings stay the same. An error is also the warning of the samples that follow.
    pub fn configure(&mut self, settings: Result<Settings, String>) -> Result<(), String> {
        if !matches!((&self.client, &settings), (Ok(client), Ok(settings)) if client.settings == *settings) {
            (self.client, self.answer) = (settings.and_then(Client::new), Err(String::new()));
            self.has_answered = false;
        }
        self.client.as_ref().map(drop).map_err(String::clone)
    }

    /// Brokers that have never answered may only be named wrongly.
    pub(super) fn have_fallen_silent(&self) -> bool {
        self.has_answered && self.answer.is_err()
    }

    pub(super) fn forget(&mut self) {
        self.answer = Err(String::new());
        self.sources.clear();
    }

    /// Takes the watcher's sample, and gives each Kafka source its backlog, or else says why not in the warning.
    pub(super) async fn observe(
        &mut self,
        watcher: &mut Watcher,
        depth: Depth,
        clock: Clock,
    ) -> Result<Observation, Error> {
        let (observation, answer) = tokio::join!(watcher.observe(depth), self.fetch(clock));
        self.before = std::mem::replace(&mut self.answer, answer).ok();
        let mut observation = observation?;
        if self.submission.replace(observation.submission.clone()).as_ref() != Some(&observation.submission) {
            self.sources.clear();
        }
        self.has_answered |= self.answer.is_ok();
        if let Ok(sample) = &mut observation.sample {
            let outcome = self.fill(&watcher.job, clock, sample, observation.facts.checkpoints.as_ref()).await;
            let lost = |why| format!("the backlog is estimated from Flink's metrics, and not read from Kafka: {why}");
            self.warning = outcome.err().map(|why| Reason::BrokerUnavailable.because(lost(why)));
        }
        Ok(observation)
    }

    /// Asks for the offsets of the topics that Flink showed last.
    async fn fetch(&mut self, clock: Clock) -> Result<Answer, String> {
        let client = self.client.as_mut().map_err(|why| why.clone())?;
        let topics =
            if self.topics.is_empty() { Topics::new() } else { client.offsets(&self.topics, &*self.admit).await? };
        Ok(Answer { at: clock.now(), topics })
    }

    async fn fill(
        &mut self,
        job: &Job,
        clock: Clock,
        sample: &mut Sample,
        checkpoints: Option<&Checkpoints>,
    ) -> Result<(), String> {
        let is_settled = sample.at - sample.run_started > SETTLES_IN;
        let indices = self.list(job, clock, sample, checkpoints).await.map_err(|error| error.finding().message)?;
        let partitions = || self.sources.values().flat_map(|source| &source.kafka.partitions);
        let count = partitions().count();
        let topics: BTreeSet<_> = partitions().take(MOST_PARTITIONS).map(|(topic, _)| topic.clone()).collect();
        let is_news = !topics.is_subset(&self.topics);
        self.topics = topics;
        if count > MOST_PARTITIONS {
            self.topics.clear();
            return Err(format!("the job reads {count} partitions, and the limit is {MOST_PARTITIONS}"));
        } else if count == 0 && is_settled {
            return Err("no source of this job shows the offsets that Flink's KafkaSource does".into());
        } else if is_news && self.answer.is_ok() {
            self.answer = self.fetch(clock).await;
        }
        let answer = self.answer.as_ref().map_err(String::clone)?;
        let before = self.before.as_ref().filter(|before| (SAME_MOMENT..GOOD_FOR).contains(&(answer.at - before.at)));
        let run = Run { is_restored: checkpoints.is_some_and(|all| all.restored_at.is_some()), is_settled };
        let mut outcome = Ok(());
        for index in indices {
            let Some(source) = self.sources.get_mut(&sample.graph.vertex(index).id) else { continue };
            match source.backlog(job, answer, before, run).await {
                Ok(backlog) => sample.vertices[index].broker = backlog,
                Err(why) => outcome = Err(why),
            }
        }
        outcome
    }

    /// Brings the sources up to date, and returns their vertices.
    async fn list(
        &mut self,
        job: &Job,
        clock: Clock,
        sample: &Sample,
        checkpoints: Option<&Checkpoints>,
    ) -> Result<Vec<usize>, Error> {
        self.sources.retain(|id, source| sample.graph.index_of(id).is_some() && sample.at - source.last.0 < GOOD_FOR);
        let mut indices = Vec::new();
        for index in sample.graph.sources() {
            let (id, vertex) = (&sample.graph.vertex(index).id, &sample.vertices[index]);
            let is_kafka = vertex.reader.as_ref().is_some_and(|reader| reader.metrics.contains("KafkaSourceReader"));
            let Some(partitions) = vertex.source.as_ref().filter(|_| is_kafka).map(|source| source.partitions) else {
                continue;
            };
            indices.push(index);
            let listed = self.sources.get(id).and_then(|source| source.listed);
            if listed
                .is_some_and(|(run, count, at)| (run, count) == (sample.run, partitions) && sample.at - at < LIST_EVERY)
            {
                continue;
            }
            let kafka = KafkaSource::list(job, id).await?;
            let origin = kafka.running_for(job).await?.map(|span| clock.now() + -span);
            // A restart keeps the positions, if the checkpoint that it went back to is about as new as they are.
            let is_same_run = listed.is_some_and(|(run, ..)| run == sample.run);
            let restored = checkpoints.filter(|all| all.restored_at.is_some()).and_then(|all| all.latest.as_ref());
            let restored = restored.map(|checkpoint| checkpoint.began.min(sample.run_started));
            let stands =
                |old: &Source| is_same_run || restored.is_some_and(|at| (old.last.0 - at).abs() < ABOUT_AS_NEW);
            let positions = self.sources.remove(id).filter(stands).map(|old| old.positions).unwrap_or_default();
            let (listed, last) = (Some((sample.run, partitions, sample.at)), (sample.at, -1.0, None));
            self.sources.insert(id.clone(), Source { kafka, listed, origin, positions, last });
        }
        Ok(indices)
    }
}

impl Source {
    /// `None` is for what mends itself within a sample or two.
    async fn backlog(
        &mut self,
        job: &Job,
        answer: &Answer,
        before: Option<&Answer>,
        run: Run,
    ) -> Result<Option<BrokerSample>, String> {
        let progress = self.kafka.progress(job).await.map_err(|error| error.finding().message)?;
        // The clock goes back when some of the subtasks have restarted.
        let Some(progress) = progress.filter(|progress| progress.clock >= self.last.1) else {
            self.listed = None;
            return Ok(None);
        };
        if progress.clock <= self.last.1 && self.last.2.is_some() {
            return Ok(self.last.2);
        }
        self.last = (answer.at, progress.clock, None);
        let age = self.origin.map(|origin| answer.at - (origin + progress.clock));
        let age = age.filter(|age| age.abs() < GOOD_FOR).unwrap_or(0.0);
        let (mut logs, mut is_timely) = (BTreeMap::new(), true);
        for partition in &self.kafka.partitions {
            let Some(latest) = answer.offsets(partition)? else { return Ok(None) };
            let earlier = before.and_then(|before| Some((before.offsets(partition).ok()??, answer.at - before.at)));
            // Only a position that is older than the answer cannot be beyond it.
            let shown = progress.positions.get(partition).copied().filter(|_| earlier.is_none() && age > 0.1);
            if self.positions.get(partition).or(shown).is_some_and(|at| at > latest.end) {
                return Err(format!(
                    "the job has read past the end of {}; check that these are its brokers",
                    named(partition)
                ));
            }
            is_timely &= age.abs() <= SAME_MOMENT + earlier.map_or(0.0, |(_, span)| span);
            let now = earlier.map_or(latest, |(earlier, span)| between(latest, earlier, age / span));
            logs.insert(partition.clone(), Log { now, before: earlier.map(|(earlier, _)| earlier) });
        }
        // A young run may not show all of its partitions yet. An older one reads only some.
        let on_brokers =
            |topic: &String| answer.topics.get(topic).and_then(|found| found.as_ref().ok()).map_or(0, BTreeMap::len);
        let topics: BTreeSet<_> = logs.keys().map(|(topic, _)| topic).collect();
        let is_whole =
            !logs.is_empty() && (run.is_settled || topics.into_iter().map(on_brokers).sum::<usize>() == logs.len());
        if !is_timely || !is_whole {
            return Ok(None);
        }
        match self.positions.backlog(&logs, &progress, run) {
            Ok(backlog) => self.last.2 = Some(backlog),
            Err(partition) if run.is_settled && logs.values().all(|log| log.before.is_some()) => {
                return Err(format!(
                    "Flink shows no position in {}, as the job has read nothing from it since it started; this ends \
                     when it does, or often sooner if the source has a group.id, with which checkpoints commit offsets",
                    named(partition)
                ));
            }
            Err(_) => {}
        }
        Ok(self.last.2)
    }
}

impl Answer {
    /// `None` if the topic was not asked for.
    fn offsets(&self, partition: &Partition) -> Result<Option<Offsets>, String> {
        let Some(topic) = self.topics.get(&partition.0) else { return Ok(None) };
        let offsets = topic.as_ref().map_err(String::clone)?.get(&partition.1).copied();
        offsets.map(Some).ok_or_else(|| format!("the brokers lack {}; check that they are the job's", named(partition)))
    }
}

fn named((topic, index): &Partition) -> String {
    format!("partition {index} of {}", words::label(topic))
}

/// This share of the way back from the latest to the earlier.
fn between(latest: Offsets, earlier: Offsets, share: f64) -> Offsets {
    let back = |latest: f64, earlier: f64| (latest - share * (latest - earlier)).round();
    Offsets { stable: back(latest.stable, earlier.stable), end: back(latest.end, earlier.end), ..latest }
}
