//! `weir jobs`.

use serde_json::{Value, json};
use test_support::{Weir, run};

use crate::apache::resource;
use crate::install::{Namespace, assert_contains, entry, kube};

#[test]
fn it_lists_what_each_job_lacks_and_prints_autoscalers_that_the_server_accepts() {
    let namespace = Namespace::create(kube(), "fleet");
    let adaptive = json!({"jobmanager": {"scheduler": "Adaptive"}, "execution.checkpointing.interval": "1m"});
    let resources = [
        ("FlinkDeployment", "ready", json!({"flinkVersion": "v2_1", "job": {}, "flinkConfiguration": adaptive})),
        ("FlinkDeployment", "old", json!({"flinkVersion": "v1_17", "job": {"upgradeMode": "savepoint"}})),
        ("FlinkDeployment", "session", json!({"flinkVersion": "v1_20"})),
        ("FlinkSessionJob", "carts", json!({"deploymentName": "session", "job": {}})),
        ("FlinkSessionJob", "orphan", json!({"deploymentName": "gone", "job": {}})),
    ];
    for (kind, name, spec) in &resources {
        namespace.apply(&resource(kind, name, spec));
    }
    let existing = namespace.autoscaler("carts", &json!({"target": {"flinkDeployment": "ready"}, "mode": "Auto"}));
    let jobs = |arguments: &[&str]| run(Weir::command(arguments).env("KUBECONFIG", kube().kubeconfig()), "").success();

    let listed: Value = serde_json::from_str(&jobs(&["jobs", "-n", "fleet", "-o", "json"])).unwrap();
    let job = |name| entry(&listed["jobs"], "name", name);
    assert_eq!(listed["jobs"].as_array().unwrap().len(), 4);
    assert_eq!((&job("ready")["inPlace"], &job("ready")["autoscaler"]), (&json!(true), &json!("carts")));
    assert_eq!(job("old")["missing"], json!(["flinkVersion: v1_18 or newer", "jobmanager.scheduler: adaptive"]));
    assert_eq!(job("carts")["missing"], json!(["jobmanager.scheduler: adaptive (on FlinkDeployment session)"]));
    assert_eq!(job("orphan")["inPlace"], false);
    assert_contains(&jobs(&["jobs", "--all-namespaces"]), "there is no FlinkDeployment gone");

    kube().apply("fleet", &jobs(&["jobs", "-n", "fleet", "-o", "yaml"])).success();
    assert_eq!(existing.object()["spec"]["target"], json!({"flinkDeployment": "ready"}));
    assert_eq!(namespace.get("flinkautoscaler/carts-2")["spec"]["target"], json!({"flinkSessionJob": "carts"}));
    assert_eq!(namespace.get("flinkautoscalers")["items"].as_array().unwrap().len(), 4);
    assert_eq!(jobs(&["jobs", "-n", "fleet", "-o", "yaml"]), "");
}

#[test]
fn a_proposal_keeps_the_jobs_labels_and_bounds_and_flags_choose_the_cluster_and_the_jobs() {
    let (namespace, id) = (Namespace::create(kube(), "carried"), "0dabe1fa721008add94bc8d37b4c0eb3");
    let bounds = json!({"job.autoscaler": {"vertex.max-parallelism": 24, "vertex.exclude.ids": id},
        "kubernetes.operator.job.autoscaler.vertex.min-parallelism": "2"});
    for team in ["shop", "bank"] {
        let mut job = resource("FlinkDeployment", team, &json!({"job": {}, "flinkConfiguration": bounds}));
        job["metadata"]["labels"] = json!({"team": team, "app.kubernetes.io/instance": "argo"});
        namespace.apply(&job);
    }
    let (config, context) = (kube().kubeconfig(), kube().kubectl(&["config", "current-context"]).success());
    let jobs = |context: &str| {
        let flags = ["--kubeconfig", config.to_str().unwrap(), "--context", context];
        Weir::run(&[&["jobs", "-n", "carried", "-l", "team=shop", "-o", "yaml"], &flags[..]].concat())
    };
    assert_contains(&jobs("no-such-context").failure(), "no-such-context");
    kube().apply("carried", &jobs(context.trim()).success()).success();

    let all = namespace.get("flinkautoscalers");
    let [shop] = &all["items"].as_array().unwrap()[..] else { panic!("{all}") };
    assert_eq!(shop["metadata"]["labels"], json!({"team": "shop"}));
    assert_eq!(shop["spec"]["vertices"], json!([{"id": id, "scalable": false}, {"name": "*", "min": 2, "max": 24}]));
}

#[test]
fn a_user_who_may_read_only_flink_deployments_in_one_namespace_gets_those_and_is_told_what_is_left_out() {
    let namespace = Namespace::create(kube(), "few-rights");
    let adaptive = json!({"jobmanager.scheduler": "adaptive"});
    namespace.apply(&resource(
        "FlinkDeployment",
        "orders",
        &json!({"mode": "standalone", "job": {}, "flinkConfiguration": adaptive}),
    ));
    namespace.kubectl(&["create", "serviceaccount", "reader"]);
    namespace.kubectl(&["create", "role", "reader", "--verb=get,list", "--resource=flinkdeployments"]);
    namespace.kubectl(&["create", "rolebinding", "reader", "--role=reader", "--serviceaccount=few-rights:reader"]);
    let config = kube().kubeconfig_of(namespace.name, "reader");
    let jobs = |arguments: &[&str]| run(Weir::command(&["jobs"]).args(arguments).env("KUBECONFIG", &config), "");

    for arguments in [&[][..], &["--all-namespaces"]] {
        let listed = jobs(arguments);
        assert_contains(&listed.stderr, "FlinkAutoscaler, FlinkSessionJob, FlinkBlueGreenDeployment");
        assert_eq!(listed.stderr.contains("those of few-rights"), !arguments.is_empty());
        let table = listed.success();
        assert_contains(&table, "orders");
        assert_contains(&table, "permissions.taskManagers");
    }
    assert_contains(&jobs(&["-n", "default"]).failure(), "may not list FlinkDeployments in namespace default");
    assert_contains(&jobs(&["-o", "yaml"]).failure(), "could replace some that exist");
}
