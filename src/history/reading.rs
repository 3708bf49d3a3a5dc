//! Reads a store. Every location is asked, since a job's past stays where it was written when a server is added.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::database::{Access, Database, Outcome};
use super::error::{Error, Problem};
use super::location::Store;
use super::record::{self, JobKey, Kind, Values, hash, millis, seconds};
use super::schema;
use crate::engine::{Curve, SAMPLE_EVERY, Seconds, TimedRescale, count};
use crate::learn::Traffic;
use crate::past::{Layout, Measure, Named, Past, Snapshot};

const MOST_SAMPLES: usize = 2_000_000;
const SAMPLES_A_SLICE: usize = 50_000;
/// Older rescales add little, and slow the training down.
const MOST_RESCALES: usize = 1000;
/// Each read has a connection of its own.
static READERS: Semaphore = Semaphore::const_new(2);

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub since: Seconds,
    pub until: Seconds,
    /// Samples are merged into means over this long. `None` gives them as they are stored.
    pub step: Option<Seconds>,
}

impl Period {
    /// The condition on one job's rows in this period.
    fn of_job(self, job: i64) -> String {
        format!("job = {job} AND at BETWEEN {} AND {}", millis(self.since), millis(self.until))
    }
}

/// What the locations that answered hold, and why the others did not.
pub struct Found<T> {
    pub value: T,
    pub missed: Vec<Error>,
}

impl<T> Found<T> {
    fn map<U>(self, change: impl FnOnce(T) -> U) -> Found<U> {
        Found { value: change(self.value), missed: self.missed }
    }
}

/// An event with its moment and its job's id, or a sample with its moment and its vertex's.
type Dated<T> = (i64, i64, T);

impl Store {
    /// It fails only if no location answers, or if the question is too large.
    async fn ask<T: Default + Send + 'static>(
        &self,
        question: impl Fn(&mut dyn Database, &mut T) -> Outcome + Send + 'static,
    ) -> Result<Found<T>, Error> {
        let (store, turn) = (self.clone(), READERS.acquire().await);
        let reading = tokio::task::spawn_blocking(move || {
            let (_turn, mut found) = (turn, Found { value: T::default(), missed: Vec::new() });
            for location in store.locations() {
                let outcome = location.open(Access::Read).and_then(|mut open| question(&mut *open, &mut found.value));
                match outcome {
                    Ok(()) => {}
                    Err(problem @ Problem::TooMuch(_)) => return Err(location.error(problem)),
                    Err(problem) => found.missed.push(location.error(problem)),
                }
            }
            if found.missed.len() == store.locations().len() {
                return Err(found.missed.remove(0));
            }
            // A server that has just been added has nothing to miss.
            found.missed.retain(|error| !matches!(error.problem, Problem::Missing));
            Ok(found)
        });
        reading.await.unwrap_or_else(|error| Err(self.locations()[0].error(Problem::Other(error.to_string()))))
    }

    /// Each job, with the moment of its last record.
    pub async fn jobs(&self) -> Result<Found<BTreeMap<JobKey, Seconds>>, Error> {
        let lasts =
            schema::RECORD_TABLES.map(|table| format!("(SELECT max(at) FROM {table} WHERE job = id)")).join(", ");
        self.ask(move |database, jobs: &mut BTreeMap<JobKey, Seconds>| {
            database.query(&format!("SELECT name, {lasts} FROM weir_jobs"), &mut |row| {
                let last = seconds(row.get::<Option<_>>(1)?.max(row.get(2)?).max(row.get(3)?).unwrap_or(0));
                jobs.entry(JobKey::new(&row.get::<String>(0)?))
                    .and_modify(|known| *known = known.max(last))
                    .or_insert(last);
                Ok(())
            })
        })
        .await
    }

    pub async fn past(&self, job: &JobKey, period: Period) -> Result<Found<Past>, Error> {
        let job = job.id;
        let found = self.ask(move |database, pieces: &mut Pieces| pieces.read(database, job, period)).await?;
        Ok(found.map(Pieces::assemble))
    }

    /// The same period, with a step if it holds more than this many samples.
    pub async fn within(&self, job: &JobKey, period: Period, most: usize) -> Result<Period, Error> {
        let job = job.id;
        let measure = move |database: &mut dyn Database, (all, step): &mut (usize, Seconds)| {
            let Extent { samples, vertices, length, .. } = extent(database, job, period)?;
            (*all, *step) = (*all + samples, step.max(length * count(vertices) / count(most)));
            Ok(())
        };
        let (samples, step) = self.ask(measure).await?.value;
        Ok(Period { step: period.step.or((samples > most).then(|| step.ceil())), ..period })
    }

    /// The period in parts, each of which holds few enough samples to be in memory at once.
    pub async fn slices(&self, job: &JobKey, period: Period) -> Result<Vec<Period>, Error> {
        let job = job.id;
        let cut = move |database: &mut dyn Database, cuts: &mut Vec<i64>| {
            let Extent { vertices, first, length, .. } = extent(database, job, period)?;
            let slice = millis(SAMPLE_EVERY * count(SAMPLES_A_SLICE) / count(vertices.max(1))).max(1);
            // A far-off sample must not make endless empty slices.
            let slice = slice.max(millis(length) / 10_000);
            cuts.extend((1..=millis(length) / slice).map(|number| millis(first) + number * slice));
            Ok(())
        };
        let cuts = self.ask(cut).await?.value.into_iter().sorted().dedup();
        let edges = [millis(period.since)].into_iter().chain(cuts).chain([millis(period.until) + 1]);
        let slice = |(from, to)| Period { since: seconds(from), until: seconds(to - 1), ..period };
        Ok(edges.tuple_windows().map(slice).collect())
    }

    /// What reached each of a job's sources. It is far less than the whole past.
    pub async fn traffic(&self, job: &JobKey, period: Period) -> Result<Found<Traffic>, Error> {
        let job = job.id;
        let read = move |database: &mut dyn Database, pieces: &mut Pieces| {
            pieces.read_layouts(database, job, period)?;
            pieces.read_samples(database, job, period, "AND arrivals IS NOT NULL")
        };
        Ok(self.ask(read).await?.map(|pieces| Traffic::of(&pieces.assemble().snapshots)))
    }

    /// Those of all jobs and all locations, the oldest first.
    pub(super) async fn events<T: DeserializeOwned + Send + 'static>(
        &self,
        kind: Kind,
        condition: String,
    ) -> Result<Vec<Dated<T>>, Error> {
        let found = self.ask(move |database, all| events(database, kind, &condition, all)).await?;
        Ok(found.value.into_iter().sorted_by_key(|&(at, ..)| at).collect())
    }

    /// The latest timed rescales of all jobs, the oldest first.
    pub async fn rescales(&self) -> Result<Vec<TimedRescale>, Error> {
        let all = self.events(Kind::Rescale, format!("ORDER BY at DESC LIMIT {MOST_RESCALES}")).await?;
        Ok(each_once(all).tail(MOST_RESCALES).collect())
    }

    /// Returns a lookup of each job's probes since this moment, the oldest first.
    pub async fn probes(&self, since: Seconds) -> Result<Probes, Error> {
        self.events(Kind::Probe, format!("AND at >= {}", millis(since))).await.map(Probes)
    }

    /// The name under which the Flink job with this id has been recorded since this moment.
    pub async fn job_with_id(&self, flink_id: &str, since: Seconds) -> Result<Option<JobKey>, Error> {
        let layouts = self.events::<Layout>(Kind::Layout, format!("AND at >= {}", millis(since))).await?;
        // Jobs with high availability may all have one fixed id, which then says nothing.
        let only =
            layouts.iter().filter(|(.., layout)| layout.job_id == flink_id).map(|&(_, job, _)| job).all_equal_value();
        Ok(self.jobs().await?.value.into_keys().find(|job| only == Ok(job.id)))
    }
}

#[derive(Default)]
pub struct Probes(Vec<Dated<Curve>>);

impl Probes {
    pub fn of(&self, job: &JobKey) -> Vec<Curve> {
        self.0.iter().filter(|(_, id, _)| *id == job.id).map(|(.., curve)| curve.clone()).collect()
    }
}

/// Of one job's samples in a period.
#[derive(Default)]
struct Extent {
    samples: usize,
    vertices: usize,
    first: Seconds,
    length: Seconds,
}

fn extent(database: &mut dyn Database, job: i64, period: Period) -> Result<Extent, Problem> {
    let [means, samples] = ["weir_means", "weir_samples"]
        .map(|table| format!("SELECT at, vertex FROM {table} WHERE {}", period.of_job(job)));
    let sql = format!(
        "SELECT count(*), count(DISTINCT vertex), max(at) - min(at), min(at) FROM ({means} UNION ALL {samples}) AS both_tables"
    );
    let mut extent = Extent::default();
    database.query(&sql, &mut |row| {
        let [samples, vertices] = [row.get::<i64>(0)?, row.get(1)?].map(|number| number.try_into().unwrap_or(0));
        let [length, first] = [row.get::<Option<_>>(2)?, row.get(3)?].map(|time| seconds(time.unwrap_or(0)));
        extent = Extent { samples, vertices, first, length };
        Ok(())
    })?;
    Ok(extent)
}

/// An event that cannot be understood is passed over: it must not hide all the others.
fn events<T: DeserializeOwned>(
    database: &mut dyn Database,
    kind: Kind,
    condition: &str,
    found: &mut Vec<Dated<T>>,
) -> Outcome {
    let sql = format!("SELECT at, job, body FROM weir_events WHERE kind = {} {condition}", kind as i64);
    database.query(&sql, &mut |row| {
        let (at, job) = (row.get(0)?, row.get(1)?);
        found.extend(serde_json::from_str(&row.get::<String>(2)?).ok().map(|event| (at, job, event)));
        Ok(())
    })
}

/// The oldest first. A restarted Weir records its last rescale again, and that may have been on another server.
fn each_once<T>(all: Vec<Dated<T>>) -> impl Iterator<Item = T> {
    all.into_iter()
        .sorted_by_key(|&(at, job, _)| (at, job))
        .unique_by(|&(at, job, _)| (at, job))
        .map(|(.., event)| event)
}

/// One job's records, from all locations.
#[derive(Default)]
struct Pieces {
    samples: Vec<Dated<Measure>>,
    layouts: Vec<Dated<Layout>>,
    notes: Vec<Dated<crate::past::Note>>,
    rescales: Vec<Dated<TimedRescale>>,
    probes: Vec<Dated<Curve>>,
}

impl Pieces {
    fn read(&mut self, database: &mut dyn Database, job: i64, period: Period) -> Outcome {
        let within = format!("AND {} ORDER BY at, position", period.of_job(job));
        events(database, Kind::Note, &within, &mut self.notes)?;
        events(database, Kind::Rescale, &within, &mut self.rescales)?;
        events(database, Kind::Probe, &within, &mut self.probes)?;
        self.read_layouts(database, job, period)?;
        self.read_samples(database, job, period, "")
    }

    /// Those of the period, and the one that was in force when it began.
    fn read_layouts(&mut self, database: &mut dyn Database, job: i64, period: Period) -> Outcome {
        let before = format!("AND job = {job} AND at < {} ORDER BY at DESC LIMIT 1", millis(period.since));
        events(database, Kind::Layout, &before, &mut self.layouts)?;
        events(database, Kind::Layout, &format!("AND {}", period.of_job(job)), &mut self.layouts)
    }

    fn read_samples(&mut self, database: &mut dyn Database, job: i64, period: Period, condition: &str) -> Outcome {
        if period.step.is_none() && self.samples.len() + extent(database, job, period)?.samples > MOST_SAMPLES {
            return Err(Problem::TooMuch(MOST_SAMPLES));
        }
        let columns = Measure::NUMBERS.map(|(column, ..)| column).join(", ");
        let part = |table: &str| {
            let rows = format!("FROM {table} WHERE {} {condition}", period.of_job(job));
            match period.step {
                None => format!("SELECT at, vertex, {columns} {rows}"),
                Some(step) => {
                    format!("SELECT max(at), vertex, {} {rows} GROUP BY at / {}, vertex", schema::means(), millis(step))
                }
            }
        };
        // One statement sees each sample once, even while it is being thinned.
        database.query(&format!("{} UNION ALL {}", part("weir_means"), part("weir_samples")), &mut |row| {
            if self.samples.len() == MOST_SAMPLES {
                return Err(Problem::TooMuch(MOST_SAMPLES));
            }
            let mut values = Values::default();
            for (column, value) in (2..).zip(&mut values) {
                *value = row.get(column)?;
            }
            self.samples.push((row.get(0)?, row.get(1)?, record::measure(values)));
            Ok(())
        })
    }

    fn assemble(mut self) -> Past {
        let mut layouts: Vec<Layout> = each_once(self.layouts).collect();
        let mut names: HashMap<i64, (usize, Arc<Named>)> = HashMap::new();
        for (position, vertex) in layouts.iter().flat_map(|layout| layout.vertices.iter().enumerate()) {
            let shared = Arc::new(Named { name: vertex.name.clone(), id: vertex.id.clone() });
            names.insert(hash(&vertex.id), (position, shared));
        }
        let unknown = Arc::new(Named { name: "(unknown)".into(), id: String::new() });
        self.samples.sort_by_key(|(at, vertex, _)| (*at, names.get(vertex).map(|&(position, _)| position)));
        self.notes.sort_by_key(|&(at, ..)| at);
        let name_of = |vertex: i64| Arc::clone(names.get(&vertex).map_or(&unknown, |(_, named)| named));
        let snapshot = |samples: &[Dated<Measure>]| Snapshot {
            at: seconds(samples[0].0),
            vertices: samples.iter().map(|&(_, vertex, measure)| (name_of(vertex), measure)).collect(),
        };
        Past {
            snapshots: self.samples.chunk_by(|left, right| left.0 == right.0).map(snapshot).collect(),
            layout: layouts.pop(),
            notes: self.notes.into_iter().map(|(at, _, note)| (seconds(at), note)).collect(),
            rescales: each_once(self.rescales).collect(),
            probes: each_once(self.probes).collect(),
        }
    }
}
