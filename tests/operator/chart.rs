//! The chart's life, on API servers of its own.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use test_support::{Authority, JobManager, KubeApi, Weir, repo, run, scratch, secs, wait_until};

use crate::install::{HTTP, Namespace, SOON, assert_contains, entry, kube};

const CRD: &str = "crd/flinkautoscalers.weir.dev";

#[test]
fn a_release_installs_runs_upgrades_its_crd_and_leaves_the_resources_behind() {
    let kube = KubeApi::start();
    let mut early = Weir::command(&["operator"]);
    assert_contains(&run(early.env("KUBECONFIG", kube.kubeconfig()), "").failure(), "no FlinkAutoscaler CRD");

    // An earlier chart, whose CRD had another short name.
    let earlier = scratch("chart").join("weir");
    run(Command::new("cp").arg("-r").args([&repo("charts/weir"), &earlier]), "").success();
    let crd = earlier.join("files/flinkautoscalers.yaml");
    fs::write(&crd, fs::read_to_string(&crd).unwrap().replace("- fas\n", "- earlier\n")).unwrap();
    let home = Namespace::create(&kube, "weir-system");
    home.kubectl(&["label", "namespace", home.name, "pod-security.kubernetes.io/enforce=restricted"]);
    let folder = earlier.to_str().unwrap();
    kube.helm(&["package", folder, "--destination", folder]).success();
    let package = format!("{folder}/weir-{}.tgz", env!("CARGO_PKG_VERSION"));
    kube.helm(&["install", "weir", &package, "--namespace", home.name]).success();
    assert_eq!(home.get(CRD)["spec"]["names"]["shortNames"], json!(["earlier"]));

    let prometheus = json!({"namespaceSelector": {"matchLabels": {"team": "monitoring"}}});
    let values = json!({
        "replicas": 2,
        "networkPolicy": {"enabled": true, "from": [prometheus]},
        "commonLabels": {"release": "prometheus"},
        "nodeSelector": {"pool": "system"},
    });
    home.helm(&["upgrade"], &values);
    assert_eq!(home.get(CRD)["spec"]["names"]["shortNames"], json!(["fas"]));
    assert_eq!(home.get("poddisruptionbudget/weir")["spec"]["maxUnavailable"], 1);
    assert_eq!(home.get("networkpolicy/weir")["spec"]["ingress"][0]["from"][0], prometheus);
    assert_eq!(home.get("service/weir")["metadata"]["labels"]["release"], "prometheus");
    let pod = home.get("deployment/weir")["spec"]["template"]["spec"].take();
    assert_eq!(pod["nodeSelector"]["pool"], "system");
    home.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "restricted"}, "spec": pod}));

    let mut weir = home.start_weir();
    let listening: Value = serde_json::from_str(&weir.wait_for_line("listening", SOON)).unwrap();
    for probe in ["livenessProbe", "readinessProbe"] {
        let path = pod["containers"][0][probe]["httpGet"]["path"].as_str().unwrap();
        let url = format!("http://{}{path}", listening["address"].as_str().unwrap());
        wait_until(probe, SOON, || HTTP.get(&url).send().unwrap().status() == 200);
    }
    let shop = Namespace::create(&kube, "shop");
    let orders = shop.autoscaler("orders", &json!({"target": {"flinkDeployment": "orders"}}));
    assert_contains(&orders.wait_for_state("TargetNotFound"), "the cluster has no kind FlinkDeployment");

    weir.signal("TERM");
    assert!(weir.wait_for_exit(secs(20)).success());
    assert_eq!(home.get("leases")["items"], json!([]));
    for line in weir.output().lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok_and(|entry| entry["level"].is_string()), "{line}");
    }

    kube.helm(&["uninstall", "weir", "--namespace", home.name]).success();
    assert_eq!(home.get("deployments")["items"], json!([]));
    assert_eq!(orders.status()["state"], "TargetNotFound");

    // A release under another name cannot take over the CRD that is left, and its notes say how to upgrade that.
    let notes = kube.helm(&["install", "again", "charts/weir", "--namespace", home.name]).success();
    let command = notes.lines().find_map(|line| line.trim().strip_prefix("weir crd | kubectl ")).unwrap();
    let newer = Weir::run(&["crd"]).success().replace("- fas\n", "- newer\n");
    run(kube.tool("kubectl").args(command.split(' ')), &newer).success();
    assert_eq!(home.get(CRD)["spec"]["names"]["shortNames"], json!(["newer"]));
}

#[test]
fn a_release_gets_only_the_rights_that_its_values_ask_for() {
    let may = |namespace: &str, request: &str, within: &str| {
        let account = format!("system:serviceaccount:{namespace}:weir");
        let arguments =
            ["auth", "can-i", "--as", &account, "--namespace", within].into_iter().chain(request.split(' '));
        kube().kubectl(&arguments.collect::<Vec<_>>()).stdout.trim() == "yes"
    };
    let permissions = json!({"permissions": {"secrets": true, "writeOverrides": true, "taskManagers": true}});
    let (least, most) = (Namespace::with_weir("least", &json!({})), Namespace::with_weir("most", &permissions));
    for request in ["get secrets", "patch flinkdeployments", "patch pods", "patch deployments --subresource scale"] {
        assert!(!may(least.name, request, least.name) && may(most.name, request, most.name), "{request}");
    }
    for request in ["list secrets", "patch deployments", "patch flinkautoscalers", "create pods"] {
        assert!(!may(most.name, request, most.name), "{request}");
    }
    assert!(!may(most.name, "list flinkautoscalers", least.name));
    assert_contains(
        &kube().helm(&["get", "notes", "weir", "-n", least.name]).success(),
        "weir jobs --namespace least -o",
    );

    for role in ["view", "edit"] {
        let selector = format!("rbac.authorization.k8s.io/aggregate-to-{role}=true");
        assert_contains(
            &least.kubectl(&["get", "clusterroles", "--selector", &selector]),
            &format!("least:weir-{role}"),
        );
    }
}

#[test]
fn wrong_values_are_refused() {
    for (value, named) in
        [("replica=2", "replica"), ("log.format=xml", "format"), ("allowHosts={http://a}", "allowHosts")]
    {
        assert_contains(&kube().helm(&["template", "charts/weir", "--set", value]).failure(), named);
    }
    kube().helm(&["lint", "--strict", "charts/weir"]).success();
}

#[test]
fn it_works_as_a_dependency_and_leaves_the_volumes_group_to_the_cluster_on_request() {
    let group = |chart: &str, values: &Value| {
        let manifests =
            run(kube().tool("helm").args(["template", chart, "--values", "-"]), &values.to_string()).success();
        assert_contains(&manifests, "claimName");
        manifests.lines().find_map(|line| line.trim().strip_prefix("fsGroup:")).map(|value| value.trim().to_owned())
    };
    let with = |context: Value| json!({"history": {"volume": {"enabled": true}}, "podSecurityContext": context});
    for (context, expected) in
        [(json!({}), Some("65532")), (json!({"fsGroup": 7}), Some("7")), (json!({"fsGroup": null}), None)]
    {
        assert_eq!(group("charts/weir", &with(context)).as_deref(), expected);
    }

    let parent = scratch("parent");
    fs::create_dir(parent.join("charts")).unwrap();
    run(Command::new("cp").arg("-r").args([repo("charts/weir"), parent.join("charts")]), "").success();
    let dependency = json!({"name": "weir", "version": env!("CARGO_PKG_VERSION"), "condition": "weir.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]});
    fs::write(parent.join("Chart.yaml"), chart.to_string()).unwrap();
    let mut values = with(json!({"fsGroup": ""}));
    values["enabled"] = json!(true);
    assert_eq!(group(parent.to_str().unwrap(), &json!({"weir": values})), None);
}

#[test]
fn the_authorities_of_ca_config_map_are_trusted() {
    let values = json!({"caConfigMap": "private", "history": {"volume": {"enabled": true}}});
    let deployment = Namespace::with_weir("authorities", &values).get("deployment/weir");
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!(entry(&pod["volumes"], "name", "ca")["configMap"]["name"], "private");
    let container = &pod["containers"][0];
    let mounted = entry(&container["volumeMounts"], "name", "ca")["mountPath"].as_str().unwrap();
    let folders = entry(&container["env"], "name", "SSL_CERT_DIR")["value"].as_str().unwrap();

    let (flink, authority, volume) = (JobManager::start(&["in", "work"], 2, 2), Authority::create(), scratch("volume"));
    let (_tls, url) = authority.guard(&flink.url);
    let diagnose = || {
        let [certificate, key] = ["client.crt", "client.key"].map(|file| authority.path(file));
        let mut weir = Weir::command(&["diagnose", "--url", &url, "--cert-file", &certificate, "--key-file", &key]);
        run(weir.env("SSL_CERT_DIR", folders.replace(mounted, volume.to_str().unwrap())), "")
    };
    assert_contains(&diagnose().failure(), "certificate");
    // A kubelet links each key of a ConfigMap into its volume.
    std::os::unix::fs::symlink(authority.path("ca.crt"), volume.join("ca.crt")).unwrap();
    diagnose().success();
}
