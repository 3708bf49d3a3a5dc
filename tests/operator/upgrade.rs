//! An upgrade from the last release, which is built from git, in the middle of a rescale and of an alert.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use test_support::{Condition, Inbox, JobManager, KubeApi, Postgres, Process, Weir, repo, scratch, secs, wait_until};

use crate::install::{Namespace, SOON, flink, target};

const RELEASED: &str = "848e301";

/// The release's source, with its binary in `target/debug`.
static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RELEASED);
    let script = "mkdir -p $1 && git archive $0 | tar -xC $1 && cd $1 && echo [workspace] >> Cargo.toml && \
        cargo build --locked --quiet --target-dir target --config profile.dev.package.weir-operator.opt-level=0";
    assert!(
        Command::new("bash").args(["-c", script, RELEASED]).arg(&dir).current_dir(repo("")).status().unwrap().success()
    );
    dir
});

/// As the release's pod would run it.
fn start(binary: &Path, namespace: Namespace, history: &str, inbox: &Inbox) -> Process {
    let (in_pod, mut command) = (namespace.weir_command(), Command::new(binary));
    command.args(in_pod.get_args()).envs(in_pod.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Weir::spawn(command.env("WEIR_HISTORY", history).env("WEIR_WEBHOOK_URL", &inbox.url))
}

fn assert_upgrades(history: &str) {
    let (source, kube, inbox) = (&*RELEASE, KubeApi::start(), Inbox::start());
    let namespace = Namespace::create(&kube, "shop");
    let settings = "allowHosts={127.0.0.1},alerts.after=5s";
    kube.helm(&["install", "weir", source.join("charts/weir").to_str().unwrap(), "-n", "shop", "--set", settings])
        .success();
    kube.kubectl(&["wait", "--for", "condition=Established", "crd", "--all"]).success();
    let (job, behind) = (flink().submit(&crate::faults::orders("upgraded")), JobManager::start(&["in", "work"], 2, 2));
    behind.set(Condition::HeldBack);
    let orders = namespace.autoscaler("orders", &json!({"target": target(&job), "mode": "Auto"}));
    let alerting = namespace.autoscaler("behind", &json!({"target": {"url": behind.url}}));
    let mut old = start(&source.join("target/debug/weir"), namespace, history, &inbox);
    orders.wait_for_state("KeepingUp");
    let alert = inbox.wait_for(&["behind", "WeirBottleneck"]);
    alerting.wait_for("the alert to be recorded", |status| status["alerts"].to_string().contains("webhook"));
    job.set_load("orders", 300);
    job.wait_for("the rescale", SOON, |now| now.restarts > 0);
    old.signal("TERM");
    old.wait_for_exit(secs(30));
    assert_eq!(orders.events("RescaleVerified"), [""; 0]);

    let samples = || {
        let printed = Weir::history(history, &["--job", "shop/orders", "-o", "json"]).success();
        serde_json::from_str::<Value>(&printed).unwrap()["samples"].as_array().unwrap().clone()
    };
    let before = samples();
    namespace.helm(&["upgrade", "--reuse-values"], &json!({}));
    let _new = start(Path::new(Weir::path()), namespace, history, &inbox);
    orders.wait_for_events("RescaleVerified", 1, SOON + SOON);
    behind.set(Condition::Healthy);
    inbox.wait_for(&[alert["id"].as_str().unwrap(), "resolved"]);
    let is_the_same =
        |one: &&Value| one["labels"]["autoscaler"] == "behind" && one["labels"]["alertname"] == "WeirBottleneck";
    assert_eq!(inbox.accepted().iter().filter(is_the_same).count(), 2, "{:#?}", inbox.accepted());
    wait_until("more samples", SOON, || samples().len() > before.len());
    assert!(!before.is_empty() && samples().starts_with(&before) && job.counted_exactly_once("store"));
}

#[test]
#[ignore = "long suite"]
fn the_rescale_gets_its_verdict_no_alert_repeats_and_a_history_in_sqlite_is_whole() {
    assert_upgrades(scratch("history").join("weir.db").to_str().unwrap());
}

#[test]
#[ignore = "long suite"]
fn the_rescale_gets_its_verdict_no_alert_repeats_and_a_history_in_postgresql_is_whole() {
    assert_upgrades(&Postgres::start(&[]).url);
}
