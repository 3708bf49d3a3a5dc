//! The pushes and the metrics of `weir autoscale`.

use std::fs;
use std::process::Command;

use test_support::{
    Alertmanager, Condition, Inbox, JobManager, Mood, RawServer, Weir, holds_for, metrics, run, scratch, secs,
    wait_until,
};

const ODD_NAME: &str = "enrich <!channel> & \"more\" \\ 订单\n";

fn held_back() -> JobManager {
    let flink = JobManager::start(&["Source: orders", ODD_NAME, "store"], 2, 2);
    flink.set(Condition::HeldBack);
    flink
}

/// In Recommend mode, with a state file.
fn autoscale(flink: &JobManager) -> (Command, impl Fn() -> String + use<>) {
    let dir = scratch("autoscale");
    let manifest = serde_json::json!({
        "apiVersion": "weir.dev/v1alpha1", "kind": "FlinkAutoscaler",
        "metadata": {"name": "orders", "namespace": "shop"}, "spec": {"target": {"url": flink.url}},
    });
    fs::write(dir.join("orders.yaml"), manifest.to_string()).unwrap();
    let mut command = Weir::command(&["autoscale", "-f", "orders.yaml", "--state", "state", "--alert-after", "8s"]);
    command.args(["--listen", "127.0.0.1:0", "--alert-label", "cluster=eu"]).current_dir(&dir);
    (command, move || fs::read_to_string(dir.join("state.alerts")).unwrap_or_default())
}

fn await_samples(flink: &JobManager, count: usize) {
    let before = flink.samples().len();
    wait_until("further samples", secs(120), || flink.samples().len() >= before + count);
}

#[test]
fn a_bottleneck_is_one_alert_and_one_resolution_at_each_receiver_across_a_kill() {
    let (flink, alertmanager, slack, webhook) = (held_back(), Alertmanager::start(), Inbox::start(), Inbox::start());
    let (mut command, stored) = autoscale(&flink);
    command.env("WEIR_ALERTMANAGER_URL", &alertmanager.url);
    command.env("WEIR_SLACK_URL", &slack.url).env("WEIR_WEBHOOK_URL", &webhook.url);
    let weir = Weir::spawn(&command);
    for inbox in [&alertmanager.inbox, &slack, &webhook] {
        inbox.wait_for(&["enrich", "Underprovisioned", "othing was changed", "eu"]);
    }
    wait_until("all three to be on record", secs(30), || stored().matches("firing").count() == 3);
    drop(weir);

    let _weir = Weir::spawn(&command);
    await_samples(&flink, 5);
    flink.set(Condition::Healthy);
    for inbox in [&alertmanager.inbox, &slack, &webhook] {
        inbox.wait_for(&["esolved", "enrich", "Underprovisioned", "Nothing was changed"]);
    }
    wait_until("the episode to be forgotten", secs(30), || stored().is_empty());
    assert_eq!([&alertmanager.inbox, &slack, &webhook].map(|inbox| inbox.accepted().len()), [2, 2, 2]);

    let pushed = webhook.accepted();
    assert_eq!((&pushed[0]["id"], pushed[0]["endsAt"].is_null()), (&pushed[1]["id"], true));
    assert_eq!(pushed[0]["labels"], alertmanager.inbox.accepted()[0]["commonLabels"]);
    let text = slack.accepted()[0]["text"].as_str().unwrap().to_owned();
    assert!(
        text.starts_with("[Firing] shop/orders cluster=eu: enrich &lt;!channel&gt; &amp; ") && !text.contains('<'),
        "{text}"
    );
}

#[test]
fn a_receiver_that_hangs_or_refuses_delays_nothing_and_hears_all_later() {
    let (flink, slack, webhook) = (held_back(), Inbox::start(), Inbox::start());
    slack.set(Mood::Hangs);
    webhook.set(Mood::Refuses);
    let (mut command, _) = autoscale(&flink);
    let weir = Weir::spawn(command.env("WEIR_SLACK_URL", &slack.url).env("WEIR_WEBHOOK_URL", &webhook.url));
    wait_until("retries", secs(120), || slack.attempts() >= 2 && webhook.attempts() >= 2);
    flink.set(Condition::Healthy);
    wait_until("the bottleneck to go", secs(120), || !metrics(&weir).contains("weir_vertex_bottleneck{"));
    // Samples are 5 s apart, and one that waited for the receiver would be 10 s late.
    let samples = flink.samples();
    assert!(samples.windows(2).all(|pair| pair[1] - pair[0] < secs(10)), "{samples:?}");

    for inbox in [&slack, &webhook] {
        inbox.set(Mood::Accepts);
    }
    webhook.wait_for(&["resolved"]);
    assert_eq!(webhook.accepted().iter().map(|message| &message["status"]).collect::<Vec<_>>(), ["firing", "resolved"]);
    let log = weir.output();
    assert!(log.contains("503") && log.contains("no full reply") && !log.contains(Inbox::SECRET), "{log}");
}

#[test]
fn a_bottleneck_stands_in_the_metrics_while_the_job_cannot_be_measured() {
    let (flink, webhook) = (held_back(), Inbox::start());
    let weir = Weir::spawn(autoscale(&flink).0.env("WEIR_WEBHOOK_URL", &webhook.url));
    webhook.wait_for(&["WeirBottleneck"]);
    let measured = metrics(&weir);
    let enrich = r#"{namespace="shop",autoscaler="orders",vertex="enrich <!channel> & \"more\" \\ 订单\\n",vertex_id="00000000000000000000000000000002""#;
    let bottleneck = format!("weir_vertex_bottleneck{enrich},cause=\"Underprovisioned\"}} 1.0");
    assert!(
        measured.contains(&bottleneck) && measured.contains(&format!("weir_vertex_parallelism{enrich}}} 2.0")),
        "{measured}"
    );

    flink.set(Condition::Blind);
    webhook.wait_for(&["WeirFlinkUnreachable", "MetricsUnavailable"]);
    let blind = metrics(&weir);
    assert!(blind.contains(&bottleneck) && !blind.contains("weir_vertex_utilization_ratio{"), "{blind}");
    assert!(webhook.accepted().iter().all(|message| message["status"] == "firing"));
}

#[test]
fn a_malformed_receiver_is_refused_without_its_url() {
    let flink = held_back();
    let message = run(autoscale(&flink).0.env("WEIR_SLACK_URL", Inbox::SECRET), "").failure();
    assert!(message.contains("WEIR_SLACK_URL must be a URL") && !message.contains(Inbox::SECRET), "{message}");
}

#[test]
fn a_revoked_hook_is_reported_once_and_not_tried_again() {
    let flink = JobManager::start(&["in", "work"], 2, 2);
    flink.set(Condition::HeldBack);
    let revoked = RawServer::always("404 Not Found", "no_service");
    let mut command = Weir::command(&["autoscale", "--dry-run", "--url", &flink.url, "--alert-after", "1s"]);
    let weir = Weir::spawn(command.env("WEIR_SLACK_URL", &revoked.url));
    weir.wait_for_line("refuses alerts with 404", secs(90));
    holds_for("one request", secs(8), || revoked.requests().len() == 1);
    assert_eq!(weir.output().matches("refuses alerts").count(), 1);
}
