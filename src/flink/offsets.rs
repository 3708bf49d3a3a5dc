//! How far a Kafka source has read each of its partitions, from the reader's metrics.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::metrics::{TIMES, aggregates, in_queries};
use super::replies::{Aggregate, VertexDetails};
use super::{Error, Job};
use crate::engine::{Seconds, count};

/// A topic, with `_` for each dot in its name, and a partition's number.
pub type Partition = (String, i32);

pub struct KafkaSource {
    vertex: String,
    /// As it stands in the names of metrics.
    operator: String,
    pub partitions: BTreeSet<Partition>,
}

#[derive(Default)]
pub struct Progress {
    /// The next offset to read, of the partitions that have emitted a record or committed an offset in this run.
    pub positions: BTreeMap<Partition, f64>,
    pub records: f64,
    /// How long the subtasks had run, on average, when Flink fetched these.
    pub clock: Seconds,
}

impl KafkaSource {
    pub async fn list(job: &Job, vertex: &str) -> Result<Self, Error> {
        let listed: Vec<Aggregate> = aggregates(job, vertex, &[]).await?;
        let mut source = Self { vertex: vertex.to_owned(), operator: String::new(), partitions: BTreeSet::new() };
        for metric in listed {
            if let [operator, "KafkaSourceReader", "topic", topic, "partition", index, "currentOffset"] =
                metric.id.split('.').collect::<Vec<_>>()[..]
                && let Ok(index) = index.parse()
            {
                operator.clone_into(&mut source.operator);
                source.partitions.insert((topic.to_owned(), index));
            }
        }
        Ok(source)
    }

    /// How long the subtasks have run by now, on average. Unlike a metric, this comes from no cache.
    pub async fn running_for(&self, job: &Job) -> Result<Option<Seconds>, Error> {
        let VertexDetails { subtasks } = job.get(&["vertices", &self.vertex]).await?;
        let millis: Option<f64> = subtasks.iter().map(|subtask| subtask.status_duration.running.as_ref()).sum();
        Ok(millis.map(|millis| millis / 1000.0 / count(subtasks.len().max(1))))
    }

    /// `None` if a name has gone, which empties Flink's reply.
    pub async fn progress(&self, job: &Job) -> Result<Option<Progress>, Error> {
        let Self { operator, partitions, .. } = self;
        let name = |(topic, index): &Partition, gauge: &str| {
            format!("{operator}.KafkaSourceReader.topic.{topic}.partition.{index}.{gauge}Offset")
        };
        let records = format!("{operator}.numRecordsIn");
        let mut names: Vec<_> = TIMES.map(String::from).into();
        names.push(records.clone());
        names.extend(partitions.iter().map(|partition| name(partition, "current")));
        let Some(current) = self.read(job, &names).await? else { return Ok(None) };
        // Both gauges are -1 at first. A subtask still lists the partitions that a rescale took from it, hence `max`.
        let after_last = |partition| current.get(&name(partition, "current"))?.max.map(|last| last + 1.0);
        let silent = partitions.iter().filter(|&partition| after_last(partition).is_none());
        let names: Vec<_> = silent.map(|partition| name(partition, "committed")).collect();
        let Some(committed) = self.read(job, &names).await? else { return Ok(None) };
        let position = |partition| after_last(partition).or_else(|| committed.get(&name(partition, "committed"))?.max);
        let positions = partitions.iter().filter_map(|partition| Some((partition.clone(), position(partition)?)));
        let (positions, records) = (positions.collect(), current.get(&records).and_then(|metric| metric.sum));
        let millis: Option<f64> = TIMES.iter().map(|&time| current.get(time)?.avg).sum();
        Ok(millis.zip(records).map(|(millis, records)| Progress { positions, records, clock: millis / 1000.0 }))
    }

    async fn read(&self, job: &Job, names: &[String]) -> Result<Option<HashMap<String, Aggregate>>, Error> {
        let mut found = HashMap::new();
        for some in in_queries(names) {
            let metrics: Vec<Aggregate> = aggregates(job, &self.vertex, &some).await?;
            found.extend(
                metrics.into_iter().filter(|one| some.contains(&one.id.as_str())).map(|one| (one.id.clone(), one)),
            );
        }
        Ok((found.len() == names.len()).then_some(found))
    }
}
