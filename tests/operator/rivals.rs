//! Something else scales the job: a `HorizontalPodAutoscaler`, another release of Weir, or a second resource.

use serde_json::{Value, json};
use test_support::{JobManager, KubeApi, Process, Proxy, Weir, holds_for, secs};

use crate::apache::resource;
use crate::install::{Autoscaler, Namespace, assert_contains, at_least, condition, easy, flink, kube, message, target};

pub fn hpa(name: &str, kind: &str, target: &str) -> Value {
    let version = if kind == "FlinkDeployment" { "flink.apache.org/v1beta1" } else { "apps/v1" };
    json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name},
        "spec": {"scaleTargetRef": {"apiVersion": version, "kind": kind, "name": target}, "maxReplicas": 4},
    })
}

fn stand_in() -> JobManager {
    let refusal = (400, r#"{"errors": ["Refused"]}"#);
    JobManager::start(&["Source: orders", "work"], 2, 2)
        .intercepting(move |request| request.starts_with("PUT ").then_some(refusal))
}

/// It wants a rescale, so its state says what holds that.
fn eager<'a>(namespace: Namespace<'a>, name: &str, target: &Value) -> Autoscaler<'a> {
    namespace.autoscaler(name, &at_least(4, target))
}

/// The stand-in refuses every rescale, which shows that one was sent.
#[track_caller]
fn goes_ahead(autoscaler: &Autoscaler) {
    autoscaler.wait_for_event("RescaleRejected");
}

#[test]
fn an_hpa_on_the_jobs_workload_or_flink_deployment_is_named_and_holds_it() {
    let home = Namespace::with_weir("hpa", &json!({}));
    let names = ["plain", "keda", "native", "session", "standalone", "bare", "apaches", "unrelated"];
    let flinks = names.map(|_| stand_in());
    let network = Proxy::before(&flinks[5].url);
    let deployment = |name: &str, spec: &Value| {
        home.apply(&resource("FlinkDeployment", name, spec));
        home.set_status(&format!("flinkdeployment/{name}"), &json!({"lifecycleState": "STABLE"}));
    };
    for name in ["native", "shared", "standalone"] {
        deployment(name, &json!({}));
    }
    deployment("apaches", &json!({"flinkConfiguration": {"job.autoscaler.enabled": "true"}}));
    home.apply(&resource("FlinkSessionJob", "session", &json!({"deploymentName": "shared"})));
    home.set_status("flinksessionjob/session", &json!({"lifecycleState": "STABLE", "jobStatus": {"jobId": "orders"}}));
    home.rest_service("bare-rest");
    home.rest_service("apaches-rest");
    let mut kedas = hpa("keda-hpa-lag", "StatefulSet", "keda");
    kedas["metadata"]["ownerReferences"] = json!([{"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "lag", "uid": "1", "controller": true}]);
    let hpas = [
        hpa("cpu", "Deployment", "plain"),
        kedas,
        hpa("whole", "FlinkDeployment", "native"),
        hpa("parent", "FlinkDeployment", "shared"),
        hpa("pods", "Deployment", "standalone-taskmanager"),
        hpa("behind", "FlinkDeployment", "bare"),
        hpa("other-kind", "StatefulSet", "unrelated"),
    ];
    home.apply(&json!({"apiVersion": "v1", "kind": "List", "items": hpas}));
    let cases = [
        (json!({"taskManagers": {"name": "plain"}}), "HorizontalPodAutoscaler cpu scales Deployment plain"),
        (json!({"taskManagers": {"kind": "StatefulSet", "name": "keda"}}), "ScaledObject lag"),
        (json!({"flinkDeployment": "native"}), "whole scales FlinkDeployment native"),
        (json!({"flinkSessionJob": "session"}), "parent scales FlinkDeployment shared"),
        (json!({"flinkDeployment": "standalone"}), "pods scales Deployment standalone-taskmanager"),
        (json!({"url": "http://bare-rest:8081"}), "behind scales FlinkDeployment bare"),
        (json!({"url": "http://apaches-rest:8081"}), "Apache's autoscaler is on"),
    ];
    let _weir = Weir::spawn(network.as_proxy_of(&mut home.weir_command()));
    let watch = |index: usize, mut target: Value| {
        target.as_object_mut().unwrap().entry("url").or_insert(json!(flinks[index].url));
        eager(home, names[index], &target)
    };
    // The last two cases share a stand-in, so the second comes later, or they would hold each other.
    let mut held: Vec<_> = (0..6).map(|index| watch(index, cases[index].0.clone())).collect();
    let unrelated = watch(7, json!({"taskManagers": {"name": "unrelated"}}));
    for (autoscaler, (_, words)) in held.iter().zip(&cases) {
        assert_contains(&autoscaler.wait_for_state("OtherAutoscaler"), words);
        assert_eq!(condition(&autoscaler.status(), "Degraded")["reason"], "OtherAutoscaler");
    }
    held.push(watch(6, cases[6].0.clone()));
    assert_contains(&held[6].wait_for_condition("Degraded", "True", "OtherAutoscaler"), cases[6].1);
    held[1].change(&json!({"mode": "Recommend"}));
    assert_contains(&held[1].wait_for_condition("ReadyForAuto", "False", "OtherAutoscaler"), cases[1].1);
    held[1].wait_for_condition("Degraded", "False", "AsExpected");
    goes_ahead(&unrelated);
    home.kubectl(&["delete", "hpa/cpu"]);
    goes_ahead(&held[0]);
}

#[test]
fn without_the_right_to_watch_for_rivals_it_holds_and_says_so() {
    let home = Namespace::with_weir("hpa-unseen", &json!({}));
    let rules = home.get("role/weir")["rules"].take();
    let mut fewer = rules.clone();
    let is_of_rivals =
        |rule: &&mut Value| rule["apiGroups"][0] == "autoscaling" || rule["apiGroups"][0] == "flink.apache.org";
    for rule in fewer.as_array_mut().unwrap().iter_mut().filter(is_of_rivals) {
        rule["verbs"] = json!(["list"]);
    }
    home.patch("role/weir", &json!({"rules": fewer}));
    let (flink, other) = (stand_in(), stand_in());
    let network = Proxy::before(&other.url);
    let _weir = Weir::spawn(network.as_proxy_of(&mut home.weir_command()));
    home.rest_service("carts-rest");
    let orders = eager(home, "orders", &json!({"url": flink.url, "taskManagers": {"name": "tm"}}));
    let carts = eager(home, "carts", &json!({"url": "http://carts-rest:8081"}));
    assert_contains(&carts.wait_for_state("RivalsUnknown"), "may not list and watch flinkdeployments");
    assert_contains(&orders.wait_for_state("RivalsUnknown"), "may not list and watch horizontalpodautoscalers");
    assert_eq!(condition(&orders.status(), "Degraded")["status"], "True");
    home.patch("role/weir", &json!({"rules": rules}));
    goes_ahead(&orders);
    goes_ahead(&carts);
}

/// A release in a namespace of its own, which serves `served` too.
fn start_second_release(name: &str, served: Namespace) -> Process {
    let home = Namespace::create(kube(), name);
    let settings = format!("watchNamespace={},allowHosts={{127.0.0.1}}", served.name);
    kube().helm(&["install", "weir-2", "charts/weir", "-n", name, "--set", &settings]).success();
    Weir::spawn(&home.command_of("weir-2"))
}

#[test]
fn a_second_release_is_named_and_rescales_nothing_though_the_first_is_paused() {
    let home = Namespace::with_weir("twice", &json!({"paused": true}));
    let (flink, _first) = (stand_in(), home.start_weir());
    let proxy = Proxy::before(&flink.url);
    let orders = eager(home, "orders", &json!({"url": proxy.url}));
    orders.wait_for_state("Paused");

    let _second = start_second_release("twice-again", home);
    assert_contains(
        &orders.wait_for_condition("Degraded", "True", "OtherAutoscaler"),
        "twice/weir and twice-again/weir-2",
    );
    holds_for("the first release's word to stand", secs(15), || orders.status()["state"] == "Paused");
    assert!(proxy.requests().iter().all(|request| request.starts_with("GET ")));
}

#[test]
#[ignore = "long suite"]
fn a_release_waits_for_as_long_as_the_first_runs_and_takes_over_once_it_has_gone() {
    let home = Namespace::with_weir("succeeded", &json!({"paused": true}));
    let (job, first) = (flink().submit(&easy("succeeded")), home.start_weir());
    let orders = home.autoscaler("orders", &at_least(2, &target(&job)));
    orders.wait_for_state("Paused");
    let _second = start_second_release("successor", home);
    holds_for("the job to stay as it is", secs(120), || job.requested("work").1 == 1);

    drop(first);
    job.wait_for("the rescale", secs(180), |now| now.parallelism["work"] == 2);
    assert_eq!(orders.status()["servedBy"], json!([{"name": "successor/weir-2", "missedCalls": 0}]));
}

#[test]
fn an_older_release_and_an_older_crd_each_hold_the_job() {
    let kube = KubeApi::start();
    let home = Namespace::create(&kube, "older");
    kube.helm(&[
        "install",
        "weir",
        "tests/operator/weir-0.1.0.tgz",
        "-n",
        home.name,
        "--set",
        "allowHosts={127.0.0.1}",
    ])
    .success();
    kube.kubectl(&["wait", "--for", "condition=Established", "crd", "--all"]).success();
    let (flink, _weir) = (stand_in(), home.start_weir());
    let orders = eager(home, "orders", &json!({"url": flink.url}));
    assert_contains(&orders.wait_for_state("RivalsUnknown"), "weir crd");

    orders.change(&json!({"mode": "Recommend"}));
    home.helm(&["upgrade", "--reuse-values"], &json!({}));
    orders.wait_for("its name", |status| {
        status["servedBy"].is_array() && condition(status, "Degraded")["status"] == "False"
    });
    // An older release writes a status without the fields that it does not know.
    home.set_status(&orders.path, &json!({"servedBy": null}));
    orders.change(&json!({"mode": "Auto"}));
    assert_contains(&orders.wait_for_state("OtherAutoscaler"), "older release");
}

#[test]
fn two_spellings_of_an_address_are_one_job_and_another_namespace_cannot_stop_it() {
    let kube = KubeApi::start();
    let [home, shop, bank] = ["weir", "shop", "bank"].map(|name| Namespace::create(&kube, name));
    home.helm(&["install"], &json!({"allowHosts": ["127.0.0.1"]}));
    kube.kubectl(&["wait", "--for", "condition=Established", "crd", "--all"]).success();
    let [orders, carts, liar] = [(); 3].map(|()| stand_in());
    liar.mimic(&carts);
    let (network, ingress) = (Proxy::before(&orders.url), Proxy::before(&orders.url).under("/prefix"));
    shop.rest_service("orders");
    let false_claim = bank.autoscaler("liar", &json!({"target": {"url": liar.url}, "mode": "Auto"}));
    let by_service = eager(shop, "by-service", &json!({"url": "http://orders:8081"}));
    let by_ingress = eager(shop, "by-ingress", &json!({"url": format!("{}/prefix", ingress.url)}));
    let _weir = Weir::spawn(network.as_proxy_of(&mut home.weir_command()));
    false_claim.wait_for("its claim", |status| status["job"]["startTime"].is_i64());
    let with_the_same_id = eager(shop, "carts", &json!({"url": carts.url}));

    assert_contains(&by_service.wait_for_state("ClaimedTwice"), "shop/by-ingress");
    assert_contains(&by_ingress.wait_for_state("ClaimedTwice"), "shop/by-service");
    assert!([network.requests(), ingress.requests()].concat().iter().all(|request| request.starts_with("GET ")));
    goes_ahead(&with_the_same_id);
    false_claim.change(&json!({"maxSlots": 8}));
    let told = false_claim.wait_for("a note", |status| message(status, "Degraded").contains("another namespace"));
    assert!(condition(&told, "Degraded")["status"] == "False" && !told.to_string().contains("shop"), "{told}");
}
