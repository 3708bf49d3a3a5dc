//! Weir as people get it: built from its package, and from a git URL, outside the checkout.

use std::process::Command;

use serde_json::json;
use test_support::{Kafka, Process, Version, repo, run, scratch, secs};

use crate::jobs::{after_restart, behind, orders, shared};

fn cargo(arguments: &[&str]) {
    let mut command = Command::new(env!("CARGO"));
    run(command.args(arguments).current_dir(repo("")).env("CARGO_TARGET_DIR", repo("target/installed")), "").success();
}

#[test]
#[ignore = "long suite"]
fn installed_from_its_package_or_from_git_it_diagnoses_and_mends_a_job_on_kafka() {
    let (outside, name) =
        (tempfile::tempdir().unwrap(), concat!(env!("CARGO_PKG_NAME"), "-", env!("CARGO_PKG_VERSION")));
    let root = outside.path().to_str().unwrap();
    cargo(&["package", "--locked", "--no-verify", "--allow-dirty"]);
    let package = repo(&format!("target/installed/package/{name}.crate"));
    run(Command::new("tar").arg("-xf").arg(package).current_dir(root), "").success();

    for source in [["--path", &format!("{root}/{name}")], ["--git", &format!("file://{}", repo("").display())]] {
        cargo(&[&["install", "--locked", "--debug", "--force", "--root", root], &source[..]].concat());
        let (kafka, mut description) = (Kafka::start(), orders(0));
        description["vertices"][0]["source"] =
            json!({"type": "KAFKA", "broker": kafka.address, "topics": {"orders": vec![1; 6]}, "load": [[0, 300]]});
        let job = shared(Version::V2_3).submit(&description);
        let weir = |command: &str| {
            let mut weir = Command::new(outside.path().join("bin/weir"));
            weir.args([command, "--url", &job.flink.url, "--job", &job.id]).current_dir(root).env("NO_PROXY", "*");
            weir
        };
        behind(&job);
        let diagnosis = run(&mut weir("diagnose"), "");
        assert!(diagnosis.code == Some(3) && diagnosis.stdout.contains("enrich (Underprovisioned)"), "{diagnosis:#?}");
        let _weir = Process::spawn(&weir("autoscale"), &scratch("weir"));
        assert!(after_restart(&job, 1).parallelism["enrich"] >= 4);
        job.wait_for("the backlog to drain", secs(600), |now| f64::from(now.backlog) < 2.0 * now.rate);
        assert!(job.counted_exactly_once("store"));
    }
}
