//! A real Flink cluster: a JobManager and its TaskManagers, each in a JVM of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::Value;

use super::{Job, Process, repo, run, scratch, secs, wait_for, wait_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V1_18,
    V1_20,
    V2_3,
}

impl Version {
    pub fn name(self) -> &'static str {
        match self {
            Self::V1_18 => "1.18",
            Self::V1_20 => "1.20",
            Self::V2_3 => "2.3",
        }
    }
}

/// A cluster to be started. Unless told otherwise it has the adaptive scheduler, Flink's default timings and one
/// TaskManager of 32 slots.
pub struct Cluster {
    version: Version,
    arguments: Vec<String>,
}

impl Cluster {
    pub fn new(version: Version) -> Self {
        Self { version, arguments: vec!["--version".into(), version.name().into()] }
    }

    pub fn task_managers(mut self, count: u32, slots_each: u32) -> Self {
        self.arguments.extend(["--taskmanagers".into(), count.to_string(), "--slots".into(), slots_each.to_string()]);
        self
    }

    /// Sets a Flink option.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.arguments.push(format!("{key}={value}"));
        self
    }

    /// Fresh metrics every 2 s instead of 10 s, and no cooldown between rescales.
    pub fn quick(self) -> Self {
        self.set("metrics.fetcher.update-interval", "2000")
            .set("web.refresh-interval", "1000")
            .set("jobmanager.adaptive-scheduler.scaling-interval.min", "0s")
    }

    /// Flame graphs are on, and a job's slots are spread over all TaskManagers, of which none is started yet.
    pub fn for_named_task_managers(self, slots_each: u32) -> Self {
        let spread = match self.version {
            Version::V1_18 => ("cluster.evenly-spread-out-slots", "true"),
            Version::V1_20 | Version::V2_3 => ("taskmanager.load-balance.mode", "SLOTS"),
        };
        self.task_managers(0, slots_each).set(spread.0, spread.1).set("rest.flamegraph.enabled", "true")
    }

    /// Starts the cluster in application mode, with this one job.
    pub fn run_application(mut self, description: &Value) -> Job {
        let dir = Job::prepare(description);
        self.arguments.extend(["--application".into(), dir.display().to_string()]);
        let flink = self.start();
        let id = wait_for("the application's job", secs(240), || flink.first_job());
        Job::started(flink, id, dir, description)
    }

    pub fn start(self) -> Flink {
        let dir = scratch("flink");
        let (launcher, url) = Process::launch("flink", &dir, &self.arguments);
        Flink { _launcher: Some(Arc::new(launcher)), ..Flink::at(url, self.version, dir) }
    }
}

/// A running cluster. It stops when its last handle, those in its jobs included, is dropped.
#[derive(Clone)]
pub struct Flink {
    /// The REST API, as `http://127.0.0.1:PORT`.
    pub url: String,
    pub version: Version,
    /// Holds the cluster's configuration and logs.
    pub dir: PathBuf,
    client: Client,
    _launcher: Option<Arc<Process>>,
}

impl Flink {
    pub(super) fn at(url: String, version: Version, dir: PathBuf) -> Self {
        Self { url, version, dir, client: super::http().timeout(secs(120)).build().unwrap(), _launcher: None }
    }

    pub(super) fn first_job(&self) -> Option<String> {
        self.request(Method::GET, "/jobs", None).ok()?["jobs"][0]["id"].as_str().map(str::to_owned)
    }

    /// Runs the test job in the shape that `description` gives it (see `docs/testing.md`), and waits until it runs.
    pub fn submit(&self, description: &Value) -> Job {
        let dir = Job::prepare(description);
        Job::started(self.clone(), self.run_job_in(&dir), dir, description)
    }

    /// For a job that will not get to run. It ends with the cluster.
    pub fn submit_without_waiting(&self, description: &Value) {
        self.run_job_in(&Job::prepare(description));
    }

    /// Returns the job's id.
    pub(super) fn run_job_in(&self, dir: &Path) -> String {
        run(Command::new(repo("scripts/bed/submit")).args([&self.dir, dir]), "").success().trim().to_owned()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request(Method::GET, path, None).unwrap()
    }

    /// The reply to a REST call, or what went wrong with it.
    pub fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, String> {
        let mut request = self.client.request(method, format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.json(body);
        }
        let reply = request.send().map_err(|error| format!("{path}: {error}"))?;
        let status = reply.status();
        let value: Value = reply.json().map_err(|error| format!("{path}: {error}"))?;
        if status.is_success() { Ok(value) } else { Err(format!("{path}: {status} {value}")) }
    }

    /// Kills the JobManager, and returns once its successor answers.
    pub fn while_job_manager_is_down(&self, meanwhile: impl FnOnce()) {
        super::process::while_down(&self.dir, meanwhile);
        wait_until("the JobManager", secs(240), || self.request(Method::GET, "/overview", None).is_ok());
    }

    pub fn slots(&self) -> u64 {
        self.get("/overview")["slots-total"].as_u64().unwrap()
    }

    /// Starts one more TaskManager, with `name` as its id, and waits for its slots. Dropping it kills it unwarned.
    pub fn add_named_task_manager(&self, name: &str) -> Process {
        let mut command = Command::new(repo("scripts/bed/taskmanager"));
        command.arg(&self.dir).args(["-D", &format!("taskmanager.resource-id={name}")]);
        let process = Process::spawn(&command, &scratch("taskmanager"));
        wait_until("the TaskManager to register", secs(240), || {
            let reply = self.get("/taskmanagers");
            reply["taskmanagers"].as_array().unwrap().iter().any(|one| one["id"] == name && one["slotsNumber"] != 0)
        });
        process
    }
}
