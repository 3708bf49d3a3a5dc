//! The test job of `tests/job`, and the truth about it.
//!
//! Nothing here asks Flink for a metric or for the job's details: that would refresh the metric cache, whose age is
//! part of what a controller has to cope with.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Flink, scratch, secs, wait_for, wait_until};

/// What the job says of itself, four times a second.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Status {
    /// Since the sources first started.
    pub seconds: f64,
    /// The wall clock, by which a status is matched with a log.
    #[serde(default, rename = "epochMs")]
    pub epoch_ms: i64,
    /// Records that arrive each second, over all sources.
    pub rate: f64,
    pub produced: u64,
    /// Records that have arrived and that no source has read.
    pub backlog: u32,
    /// Rescales and failovers after which every vertex started again.
    pub restarts: u32,
    pub parallelism: BTreeMap<String, u32>,
    pub vertices: BTreeMap<String, VertexStatus>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VertexStatus {
    /// Replayed records count again.
    pub records: f64,
    pub busy_ms: f64,
    /// Records that came after a later one of their partition, with no restart between them.
    pub out_of_order: u64,
    /// The records that the vertex's keyed state holds.
    pub counted: u64,
    /// That state has the count and the checksum of all that was produced.
    pub exactly_once: bool,
}

/// Dropping it cancels the job.
pub struct Job {
    pub id: String,
    pub name: String,
    pub flink: Flink,
    /// Holds `job.json`, `status.json` and `timeline.jsonl`.
    pub dir: PathBuf,
    sources: Vec<String>,
}

impl Job {
    /// The folder that a job runs from.
    pub fn prepare(description: &Value) -> PathBuf {
        let dir = scratch("job");
        fs::write(dir.join("job.json"), description.to_string()).unwrap();
        dir
    }

    pub(super) fn started(flink: Flink, id: String, dir: PathBuf, description: &Value) -> Self {
        let vertices = description["vertices"].as_array().into_iter().flatten();
        let sources = vertices.filter(|vertex| vertex["source"].is_object());
        let sources = sources.map(|vertex| vertex["name"].as_str().unwrap().to_owned()).collect();
        let name = description["name"].as_str().unwrap_or("job").to_owned();
        let job = Self { id, name, flink, dir, sources };
        wait_until("the job to run", secs(240), || {
            let state = job.state();
            assert_ne!(state, "FAILED", "{}", job.get("/exceptions"));
            state == "RUNNING" && (job.sources.is_empty() || job.dir.join("status.json").exists())
        });
        job
    }

    /// A SQL job reports only if its description lists its vertices.
    pub fn status(&self) -> Status {
        serde_json::from_slice(&fs::read(self.dir.join("status.json")).unwrap()).unwrap()
    }

    /// Every status so far.
    pub fn timeline(&self) -> Vec<Status> {
        let text = fs::read_to_string(self.dir.join("timeline.jsonl")).unwrap();
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The first status for which `condition` holds.
    #[track_caller]
    pub fn wait_for(&self, what: &str, limit: Duration, mut condition: impl FnMut(&Status) -> bool) -> Status {
        wait_for(what, limit, || Some(self.status()).filter(&mut condition))
    }

    /// From now on, `rate` records a second arrive at `source`, whatever its load profile says.
    pub fn set_load(&self, source: &str, rate: u32) {
        assert!(self.sources.iter().any(|name| name == source), "there is no source {source}");
        fs::write(self.dir.join(format!("{source}.rate")), rate.to_string()).unwrap();
    }

    /// Stops the load, lets the job drain, and tells whether the keyed state of `vertex` has counted each record
    /// exactly once. The vertex needs HASH inputs only, and every source record must reach it once.
    pub fn counted_exactly_once(&self, vertex: &str) -> bool {
        for source in &self.sources {
            self.set_load(source, 0);
        }
        let mut last_change = self.status();
        let settled = self.wait_for("the job to drain", secs(240), |now| {
            if now.backlog > 0 || now.rate > 0.0 || now.vertices[vertex].counted != last_change.vertices[vertex].counted
            {
                last_change = now.clone();
            }
            now.seconds - last_change.seconds > if now.vertices[vertex].exactly_once { 2.0 } else { 10.0 }
        });
        settled.produced > 0 && settled.vertices[vertex].exactly_once
    }

    /// How many more records `vertex` has handled than were produced, once [`Self::counted_exactly_once`] has drained it.
    pub fn handled_twice(&self, vertex: &str) -> f64 {
        let status = self.status();
        status.vertices[vertex].records - f64::from(u32::try_from(status.produced).unwrap())
    }

    /// `GET /jobs/ID` followed by `path`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.flink.get(&format!("/jobs/{}{path}", self.id))
    }

    /// The same, for a job that may be between two runs.
    pub fn try_get(&self, path: &str) -> Result<Value, String> {
        self.flink.request(Method::GET, &format!("/jobs/{}{path}", self.id), None)
    }

    pub fn state(&self) -> String {
        self.get("/status")["status"].as_str().unwrap().to_owned()
    }

    /// The id of the vertex whose description, which names its operators, contains `name`.
    pub fn vertex_id(&self, name: &str) -> String {
        wait_for(&format!("a vertex called {name}"), secs(60), || {
            let plan = self.get("/plan");
            let mut nodes = plan["plan"]["nodes"].as_array()?.iter();
            let node = nodes.find(|node| node["description"].as_str().unwrap().contains(name))?;
            node["id"].as_str().map(str::to_owned)
        })
    }

    /// The lower and upper bound that Flink was last asked for.
    pub fn requested(&self, vertex: &str) -> (u64, u64) {
        let bounds = &self.get("/resource-requirements")[self.vertex_id(vertex)]["parallelism"];
        (bounds["lowerBound"].as_u64().unwrap(), bounds["upperBound"].as_u64().unwrap())
    }

    /// Asks for a rescale, as a person might.
    pub fn request(&self, sizes: &[(&str, u32)]) {
        let mut requirements = self.get("/resource-requirements");
        for (vertex, size) in sizes {
            requirements[self.vertex_id(vertex)] = json!({"parallelism": {"lowerBound": 1, "upperBound": size}});
        }
        let path = format!("/jobs/{}/resource-requirements", self.id);
        self.flink.request(Method::PUT, &path, Some(&requirements)).unwrap();
    }

    /// Cancels the job, which must retain its checkpoints, and submits it again from the latest, with a new id.
    pub fn resubmit_from_checkpoint(&mut self) {
        self.resubmit_from_checkpoint_after(|| ());
    }

    /// The same, with `meanwhile` run while the job is stopped.
    pub fn resubmit_from_checkpoint_after(&mut self, meanwhile: impl FnOnce()) {
        self.flink.request(Method::PATCH, &format!("/jobs/{}", self.id), None).unwrap();
        fs::write(self.dir.join("stop"), "").unwrap();
        wait_until("the job to end", secs(120), || self.state() == "CANCELED");
        meanwhile();
        // Flink's statistics are cached, and may name a checkpoint that is gone.
        let store = self.flink.dir.join("tmp/checkpoints").join(&self.id);
        let mut folders = fs::read_dir(store).unwrap().map(|entry| entry.unwrap().path());
        let retained = folders.find(|folder| folder.join("_metadata").exists()).unwrap();
        let mut description: Value = serde_json::from_slice(&fs::read(self.dir.join("job.json")).unwrap()).unwrap();
        description["flink"]["execution.savepoint.path"] = json!(format!("file://{}", retained.display()));
        fs::write(self.dir.join("job.json"), description.to_string()).unwrap();
        fs::remove_file(self.dir.join("stop")).unwrap();
        self.id = self.flink.run_job_in(&self.dir);
    }

    /// How many checkpoints are `completed`, `failed` or `restored`.
    pub fn checkpoints(&self, outcome: &str) -> u64 {
        self.get("/checkpoints")["counts"][outcome].as_u64().unwrap()
    }

    pub fn trigger_checkpoint(&self) {
        self.flink.request(Method::POST, &format!("/jobs/{}/checkpoints", self.id), Some(&json!({}))).unwrap();
    }

    /// Makes the coming checkpoints fail, by putting files where their folders would go.
    pub fn break_checkpoints(&self) {
        for path in self.checkpoint_folders() {
            fs::write(path, "").ok();
        }
    }

    pub fn mend_checkpoints(&self) {
        for path in self.checkpoint_folders() {
            fs::remove_file(path).ok();
        }
    }

    /// Those that exist already are neither overwritten nor removed by the calls above.
    fn checkpoint_folders(&self) -> impl Iterator<Item = PathBuf> {
        let store = self.flink.dir.join("tmp/checkpoints").join(&self.id);
        (1..1000).map(move |number| store.join(format!("chk-{number}")))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let status = fs::read_to_string(self.dir.join("status.json")).unwrap_or_default();
            eprintln!("--- {} on {}\n{status}", self.dir.display(), self.flink.dir.display());
        }
        self.flink.request(Method::PATCH, &format!("/jobs/{}", self.id), None).ok();
        fs::write(self.dir.join("stop"), "").ok();
    }
}
