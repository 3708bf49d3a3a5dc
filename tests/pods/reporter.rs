//! A replay from what Prometheus has scraped from Flink's own reporter. The reporter listens on every address, so it
//! runs in the cluster's closed network.

use std::fs;

use serde_json::{Value, json};
use test_support::namespace::{SOON, assert_contains, manifest};
use test_support::{Bed, Cluster, Job, Prometheus, Version, Weir, scratch, secs};

use crate::jobs::orders;

fn run_for(job: &Job, seconds: f64) {
    let end = job.status().seconds + seconds;
    job.wait_for("the time to pass", SOON + SOON, |now| now.seconds >= end);
}

#[test]
#[ignore = "long suite"]
fn a_replay_from_prometheus_agrees_with_one_from_weirs_history_through_a_restart_and_a_redeploy() {
    Bed::run(|_| {
        let flink = Cluster::new(Version::V1_20)
            .set("metrics.reporter.prom.factory.class", "org.apache.flink.metrics.prometheus.PrometheusReporterFactory")
            .set("taskmanager.resource-id", "one")
            .set("metrics.reporter.prom.port", "9249-9250")
            .set("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION")
            .start();
        let targets = json!([{"targets": ["127.0.0.1:9249", "127.0.0.1:9250"]}]);
        let prometheus = Prometheus::start(
            &json!({"global": {"scrape_interval": "5s"}, "scrape_configs": [{"job_name": "flink", "static_configs": targets}]}),
        );
        let (mut job, dir) = (flink.submit(&orders(5)), scratch("files"));
        let [history, policy] = ["weir.db", "policy.json"].map(|name| dir.join(name).display().to_string());
        fs::write(&policy, manifest("orders", &json!({"target": {"url": flink.url, "job": "orders"}})).to_string())
            .unwrap();
        let mut weir = Weir::start(&["autoscale", "--dry-run", "-f", &policy, "--history", &history]);
        weir.wait_for_line("keeps up", SOON);
        let since = jiff::Timestamp::now().to_string();

        run_for(&job, 15.0);
        job.request(&[("enrich", 5)]);
        job.wait_for("the restart", SOON, |now| now.restarts > 0);
        run_for(&job, 30.0);
        job.resubmit_from_checkpoint();
        run_for(&job, 45.0);
        job.set_load("orders", 1500);
        // A replay may rescale one sample sooner or later, which must be a small part of the time after it.
        run_for(&job, 180.0);
        let until = jiff::Timestamp::now().to_string();
        weir.signal("TERM");
        weir.wait_for_exit(secs(10));

        let replay = |more: &[&str]| {
            Weir::run(&[&["replay", "-f", &policy, "--since", &since, "--until", &until], more].concat())
        };
        let [own, scraped] = [["--history", &history], ["--prometheus", &prometheus.url]].map(|source| {
            serde_json::from_str::<Value>(&replay(&[source, ["-o", "json"]].concat()).success()).unwrap()
        });
        let reasons =
            |of: &Value| of["events"].as_array().unwrap().iter().map(|one| one["reason"].clone()).collect::<Value>();
        assert_eq!(
            [reasons(&own), reasons(&scraped)],
            [json!(["ScalingUp"]), json!(["ScalingUp"])],
            "{own:#} {scraped:#}"
        );
        for run in ["recorded", "replayed"] {
            let ratio = scraped[run]["subtaskHours"].as_f64().unwrap() / own[run]["subtaskHours"].as_f64().unwrap();
            println!("{run}: {ratio:.3} times the subtask-hours");
            assert!((0.85..=1.15).contains(&ratio), "{own:#} {scraped:#}");
        }
        assert_eq!(scraped["recorded"]["rescales"], 2, "{scraped:#}");
        assert_contains(&replay(&["--prometheus", &prometheus.url, "-o", "html"]).success(), "Subtasks");
        let with_graph = replay(&["--prometheus", &prometheus.url, "--url", &flink.url, "-o", "json"]).success();
        assert_eq!(reasons(&serde_json::from_str(&with_graph).unwrap()), json!(["ScalingUp"]), "{with_graph}");
        assert_contains(&replay(&["--prometheus", &prometheus.url, "--job", "ordres"]).failure(), "it has orders");

        let is_of_the_peak = |more: &[&str]| {
            let scan = ["scan", "--url", &flink.url, "--prometheus", &prometheus.url, "--since", &since, "-o", "json"];
            let found: Value = serde_json::from_str(&Weir::run(&[&scan, more].concat()).success()).unwrap();
            found["jobs"][0]["needIsOfThePeak"] == true
        };
        assert!(is_of_the_peak(&[]) && !is_of_the_peak(&["--prometheus-label", "namespace=elsewhere"]));
    });
}
