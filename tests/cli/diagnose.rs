//! What `weir diagnose` prints, and how it exits.

use serde_json::{Value, json};
use test_support::{Chain, Finished, JOB_ID, JobManager, Proxy, RawServer, Weir};

use crate::assert_refused;
use crate::shop::{BLIND, CALM, ENRICH_ID, OVERLOADED, renamed};

/// Also checks that it only reads.
fn diagnose(flink: &JobManager, output: &str) -> Finished {
    let finished = Weir::run(&["diagnose", "--url", &flink.url, "-o", output]);
    assert_eq!(flink.writes(), [""; 0]);
    finished
}

fn report(finished: &Finished, code: i32) -> Value {
    assert_eq!(finished.code, Some(code), "{finished:#?}");
    serde_json::from_str(&finished.stdout).unwrap()
}

fn column(report: &Value, field: &str) -> Value {
    report["vertices"].as_array().unwrap().iter().map(|vertex| vertex[field].clone()).collect()
}

#[test]
fn the_table_gives_the_verdict_first_and_then_the_path_and_the_sizes() {
    let finished = diagnose(&OVERLOADED.start(), "table");
    assert_eq!(finished.code, Some(3));
    assert!(finished.stdout.starts_with("\"shop\" has a bottleneck.\n"), "{}", finished.stdout);
    assert!(finished.stderr.contains("Sampling"), "progress belongs on standard error");
    for expected in ["enrich (Underprovisioned)", "Source: in <- parse <- enrich", "2 -> 7"] {
        assert!(finished.stdout.contains(expected), "{}", finished.stdout);
    }
}

#[test]
fn a_job_that_keeps_up_exits_with_0() {
    let report = report(&diagnose(&CALM.start(), "json"), 0);
    assert_eq!(report["bottlenecks"], json!([]));
    assert_eq!(column(&report, "recommendedParallelism"), column(&report, "parallelism"));
}

#[test]
fn a_job_whose_metrics_never_come_exits_with_4_and_is_not_called_healthy() {
    let report = report(&diagnose(&BLIND.start(), "json"), 4);
    assert_eq!((&report["verdict"], &report["bottlenecks"]), (&json!("Unknown"), &json!([])));
    assert_eq!(report["notes"][0]["reason"], "MetricsUnavailable", "{report:#}");
}

#[test]
fn flink_1_17_is_diagnosed_and_told_to_upgrade() {
    let finished = diagnose(&Chain { version: "1.17.2", ..OVERLOADED }.start(), "table");
    assert_eq!(finished.code, Some(3));
    for expected in ["2 -> 7", "Flink 1.17.2 cannot rescale in place", "upgrade to 1.18"] {
        assert!(finished.stdout.contains(expected), "{}", finished.stdout);
    }
}

#[test]
fn names_from_flink_cannot_drive_the_terminal() {
    let flink = renamed("shop\x1b]0;title\x07", "enrich\x1b[2J\r\nforged\u{9b}1m\u{202e}");
    let finished = diagnose(&flink, "table");
    let printed = finished.stdout + &finished.stderr;
    assert!(printed.contains("forged") && !printed.contains("\nforged"), "{printed:?}");
    assert!(!printed.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']), "{printed:?}");
}

#[test]
fn a_page_of_the_web_ui_behind_an_ingress_serves_as_the_url() {
    let flink = CALM.start();
    let ingress = Proxy::before(&flink.url).under("/flink/shop");
    let page = format!("{}/flink/shop/#/job/running/{JOB_ID}/overview", ingress.url);
    assert!(Weir::run(&["diagnose", "--url", &page]).success().starts_with("\"shop\" keeps up."));
}

#[test]
fn of_two_jobs_with_one_name_an_id_must_be_chosen_and_an_ended_one_is_no_candidate() {
    let flink = RawServer::always(
        "200 OK",
        r#"{"jobs": [{"jid": "aaaa", "name": "shop", "state": "RUNNING"}, {"jid": "bbbb", "name": "shop", "state": "RESTARTING"},
                     {"jid": "cccc", "name": "shop", "state": "CANCELED"}]}"#,
    );
    let finished = Weir::run(&["diagnose", "--url", &flink.url, "--job", "shop"]);
    assert_refused(&finished, 1, &["choose one by id", "aaaa", "bbbb"]);
    assert!(!finished.stderr.contains("cccc"), "{}", finished.stderr);
}

#[test]
fn an_impossible_bound_is_not_taken_for_the_maximum_parallelism() {
    let flink = OVERLOADED.start().altering(|_, reply| {
        if let Some(bound) = reply.pointer_mut(&format!("/{ENRICH_ID}/parallelism/upperBound")) {
            *bound = json!(0);
        }
    });
    assert_refused(&Weir::run(&["diagnose", "--url", &flink.url]), 1, &["requirements do not fit"]);
}

#[test]
fn predict_says_in_its_exit_code_that_no_size_can_carry_a_load() {
    let flink = crate::shop::CALM.start();
    let code = |rate| Weir::run(&["predict", "--url", &flink.url, "--rate", rate]).code;
    assert_eq!([code("500"), code("50000000")], [Some(0), Some(3)]);
}
