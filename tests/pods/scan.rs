//! `weir scan` from outside a cluster in which Weir is not installed.

use serde_json::{Value, json};
use test_support::namespace::{SOON, assert_contains, entry};
use test_support::{Bed, Version, Weir, wait_until};

use crate::standalone::deploy;

/// One subtask of `work` takes 100 records a second.
fn job(name: &str, load: u32, size: u32) -> Value {
    json!({"name": name, "checkpointSeconds": 5, "maxParallelism": 120, "vertices": [
        {"name": "in", "source": {"load": [[0, load]]}},
        {"name": "work", "parallelism": size, "costMs": 10, "inputs": {"in": "REBALANCE"}},
    ]})
}

#[test]
fn scan_is_right_about_each_job_with_the_rights_to_read_alone() {
    Bed::run(|bed| {
        let namespace = bed.namespace();
        deploy(bed, 16, &["jobmanager"]);
        namespace.service("gone-rest", &json!({"selector": {"app": "flink-gone"}, "ports": [{"port": 8081}]}));
        namespace.kubectl(&["create", "serviceaccount", "reader"]);
        let grant = |role: &str, verbs: &str, resource: &str| {
            namespace.kubectl(&["create", "role", role, "--verb", verbs, "--resource", resource]);
            namespace.kubectl(&["create", "rolebinding", role, "--role", role, "--serviceaccount=default:reader"]);
        };
        let config = bed.kube.kubeconfig_of("default", "reader");
        let scan = |more: &[&str]| Weir::run(&[&["scan", "--kubeconfig", config.to_str().unwrap()], more].concat());
        assert_contains(&scan(&[]).failure(), "you may list neither Services");
        grant("services", "list", "services");
        wait_until("the missing right to be named", SOON, || scan(&[]).stdout.contains("get services/proxy"));
        grant("proxy", "get", "services/proxy");

        let flink = bed.session_of("orders", Version::V1_20);
        let mut looping = job("looping", 10, 1);
        looping["vertices"][1]["failure"] = json!({"afterSeconds": 1});
        flink.submit_without_waiting(&looping);
        let jobs = [job("behind", 250, 1), job("healthy", 110, 2), job("large", 30, 8)].map(|one| flink.submit(&one));
        jobs[2].wait_for("the jobs to be warm", SOON, |now| now.seconds > 25.0);

        let found: Value = serde_json::from_str(&scan(&["-o", "json", "--core-hour-price", "1"]).success()).unwrap();
        let row = |name| entry(&found["jobs"], "name", name);
        let slots = |name| ["holds", "needs"].map(|which| row(name)[which]["slots"].as_f64().unwrap());
        let names: Vec<_> = found["jobs"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect();
        assert_eq!(names, ["looping", "behind", "gone-rest", "large", "healthy"], "{found:#}");
        assert!(
            row("looping")["problems"][0]["kind"] == "RestartLoop" && row("looping")["autoIsSafe"] == false,
            "{found:#}"
        );
        assert!(row("behind")["bottlenecks"][0]["name"] == "work" && slots("behind")[1] >= 3.0, "{found:#}");
        assert!(row("gone-rest")["error"].is_string() && row("gone-rest")["autoIsSafe"].is_null(), "{found:#}");
        assert_eq!(json!([slots("large"), slots("healthy")]), json!([[8.0, 1.0], [2.0, 2.0]]), "{found:#}");
        assert_eq!(row("large")["savingPerMonth"], 319.38, "seven sixteenths of a core for 730 hours");
        assert!(row("healthy")["verdict"] == "KeepsUp" && row("healthy")["autoIsSafe"] == true, "{found:#}");
        assert!(jobs.iter().all(|job| job.status().restarts == 0));
    });
}
