//! `weir scan` on addresses, and what it and `weir replay` say of a Prometheus that will not do.

use std::time::Instant;

use serde_json::{Value, json};
use test_support::namespace::{assert_contains, manifest};
use test_support::{JobManager, Prometheus, RawServer, Weir, reply, run, scratch};

use crate::assert_refused;
use crate::shop::{CALM, renamed};

#[test]
fn the_worst_job_comes_first_one_that_hangs_is_one_row_and_nothing_is_changed() {
    let (flinks, hung) = ([CALM.start(), renamed("<b>late</b>", "enrich")], RawServer::hung());
    let scan = |more: &[&str]| {
        let urls = ["scan", "--url", &flinks[0].url, "--url", &flinks[1].url, "--url", &hung.url];
        Weir::run(&[&urls, more].concat()).success()
    };
    let [table, page, manifests] = std::thread::scope(|scope| {
        ["table", "html", "yaml"].map(|form| scope.spawn(move || scan(&["-o", form]))).map(|one| one.join().unwrap())
    });
    let verdicts: Vec<_> = table.lines().skip(1).take(3).map(|row| row.split_whitespace().nth(1).unwrap()).collect();
    assert_eq!(verdicts, ["enrich", "Unreachable", "KeepsUp"], "{table}");
    assert_contains(&table, "One look is not a day");
    assert!(page.contains("&lt;b&gt;late") && !page.contains("<b>late"));
    let file = scratch("files").join("all.yaml");
    std::fs::write(&file, &manifests).unwrap();
    Weir::run(&["validate", "-f", file.to_str().unwrap()]).success();
    assert_eq!(manifests.matches("kind: FlinkAutoscaler").count(), 2, "{manifests}");
    assert!(flinks.iter().all(|flink| flink.writes().is_empty()));
}

#[test]
#[ignore = "benchmark"]
fn benchmark_two_hundred_jobs_are_scanned_in_under_a_minute() {
    let flinks: Vec<_> = (0..200).map(|_| JobManager::start(&["Source: in", "enrich", "store"], 4, 10)).collect();
    let (mut command, began) = (Weir::command(&["scan", "-o", "json"]), Instant::now());
    let found = run(command.args(flinks.iter().flat_map(|flink| ["--url", &flink.url])), "").success();
    println!("200 jobs took {:.0?}", began.elapsed());
    let found: Value = serde_json::from_str(&found).unwrap();
    assert_eq!(found["jobs"].as_array().unwrap().iter().filter(|job| job["verdict"] == "KeepsUp").count(), 200);
    assert!(began.elapsed().as_secs() < 60);
}

#[test]
fn a_missing_metric_is_named_and_a_token_is_sent_and_never_shown() {
    let file = scratch("files").join("policy.json");
    std::fs::write(&file, manifest("orders", &json!({"target": {"url": "http://flink"}})).to_string()).unwrap();
    let replay = |url: &str, token: &str| {
        let mut command = Weir::command(&["replay", "--since", "1h", "--prometheus", url, "-f"]);
        run(command.arg(&file).env("WEIR_PROMETHEUS_TOKEN", token), "")
    };
    let (now, series) =
        (jiff::Timestamp::now().as_second(), r#"{job_name="orders",task_id="a",task_name="Source:_in"}"#);
    let sample = |ago: i64| format!("flink_taskmanager_job_task_numRecordsIn{series} 0 {}\n", now - ago);
    let prometheus = Prometheus::with_samples(&[1200, 1100, 1000].map(sample).concat());
    assert_refused(&replay(&prometheus.url, ""), 1, &["no flink_taskmanager_job_task_numRecordsOut"]);

    let guarded = RawServer::start(|request, stream| match request.header("authorization") {
        Some("Bearer right") => reply(stream, "200 OK", r#"{"data": {"result": []}}"#),
        other => reply(stream, "401 Unauthorized", other.unwrap_or_default()),
    });
    assert_refused(&replay(&guarded.url, "right"), 1, &["turn on Flink's Prometheus reporter"]);
    let refused = replay(&guarded.url, "s3cr3t");
    assert_refused(&refused, 1, &["401", "WEIR_PROMETHEUS_TOKEN"]);
    assert!(!refused.stderr.contains("s3cr3t"));
}
