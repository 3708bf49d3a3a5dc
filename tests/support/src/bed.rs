//! A Kubernetes cluster in which pods run. It has a network of its own, so the test itself runs again inside it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;

use super::namespace::Namespace;
use super::{Flink, Job, KubeApi, Process, Version, repo, run, scratch, secs, wait_for};

pub struct Bed {
    pub kube: KubeApi,
    /// Every Flink pod has it mounted at the same path.
    pub dir: PathBuf,
}

impl Bed {
    /// `None` outside a cluster.
    pub fn folder() -> Option<PathBuf> {
        env::var_os("WEIR_BED").map(PathBuf::from)
    }

    /// Runs `test` in a cluster of its own. What the calling test does before this call, it does twice.
    pub fn run(test: impl FnOnce(&Self)) {
        if let Some(dir) = Self::folder() {
            return test(&Self { kube: KubeApi::running_in(dir.join("api")), dir });
        }
        let (dir, thread) = (scratch("cluster"), thread::current());
        let mut command = Command::new(repo("scripts/bed/cluster"));
        command.arg(&dir).arg(env::current_exe().unwrap());
        command.args(["--exact", thread.name().unwrap(), "--include-ignored", "--nocapture"]);
        let mut inside = Process::spawn(&command, &dir);
        let has_passed = inside.wait_for_exit(secs(3600)).success();
        assert!(has_passed && inside.output().contains(" 1 passed"), "the test failed inside the cluster");
        print!("{}", inside.output());
    }

    pub fn namespace(&self) -> Namespace<'_> {
        Namespace { kube: &self.kube, name: "default" }
    }

    /// The next pods start this many seconds late, in the order in which they come.
    pub fn delay_pods(&self, seconds: &[u32]) {
        let delays: Vec<_> = seconds.iter().map(u32::to_string).collect();
        self.namespace().kubectl(&[
            "annotate",
            "--overwrite",
            "node/node",
            &format!("bed.weir.dev/delays={}", delays.join(",")),
        ]);
    }

    /// The pod ends as `Failed`, and stays listed.
    pub fn evict(&self, pod: &str) {
        self.namespace().kubectl(&["annotate", "pod", pod, "bed.weir.dev/evict="]);
    }

    /// The names of the pods that have these labels, and are neither over nor being deleted.
    pub fn pods(&self, selector: &str) -> Vec<String> {
        let list = self.namespace().kubectl(&["get", "pods", "--selector", selector, "--output", "json"]);
        let list: Value = serde_json::from_str(&list).unwrap();
        let is_live =
            |pod: &&Value| pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] != "Failed";
        let live = list["items"].as_array().unwrap().iter().filter(is_live);
        live.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// A file that the node keeps of a pod: `output.log` or `exit-code`.
    pub fn file_of(&self, pod: &str, name: &str) -> Option<String> {
        fs::read_to_string(self.dir.join("pods").join(pod).join(name)).ok()
    }

    /// Deploys the test job in Flink's native application mode. Each option is `KEY=VALUE`.
    pub fn run_natively(&self, name: &str, version: Version, description: &Value, options: &[&str]) -> Job {
        let dir = Job::prepare(description);
        run(Command::new(repo("scripts/bed/native")).args([name, version.name()]).arg(&dir).args(options), "")
            .success();
        self.job_of(name, version, &dir)
    }

    /// Waits for the session cluster behind the Service `NAME-rest` to have slots.
    pub fn session_of(&self, name: &str, version: Version) -> Flink {
        let (url, dir) = (format!("http://{name}-rest.default.svc:8081"), scratch("session"));
        let jar = run(Command::new(repo("scripts/bed/job-jar")).arg(version.name()), "").success();
        fs::copy(jar.trim(), dir.join("job.jar")).unwrap();
        fs::write(dir.join("address"), &url).unwrap();
        let flink = Flink::at(url, version, dir);
        wait_for("the session's slots", secs(240), || {
            flink.request(reqwest::Method::GET, "/overview", None).ok().filter(|now| now["slots-total"] != 0)
        });
        flink
    }

    /// Waits for the job that runs from `dir`, behind the Service `NAME-rest`.
    pub fn job_of(&self, name: &str, version: Version, dir: &Path) -> Job {
        let flink = Flink::at(format!("http://{name}-rest.default.svc:8081"), version, self.dir.clone());
        let id = wait_for("the application's job", secs(240), || flink.first_job());
        let description = serde_json::from_slice(&fs::read(dir.join("job.json")).unwrap()).unwrap();
        Job::started(flink, id, dir.to_owned(), &description)
    }
}
