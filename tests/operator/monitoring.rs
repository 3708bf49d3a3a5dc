//! Metrics, the chart's rules and dashboard, and pushed alerts.

use std::path::PathBuf;
use std::{fs, thread};

use serde_json::{Value, json};
use test_support::{
    Alertmanager, Condition, Inbox, JobManager, Prometheus, RawServer, Weir, listening_url, metrics, monitoring_tool,
    repo, run, scratch, wait_until,
};

use crate::install::{Namespace, SOON, assert_contains, at_least, easy, entry, flink, kube, manifest, target};

/// One of the chart's monitoring objects, whose CRDs the API server does not have.
fn rendered(template: &str, namespace: &str, settings: &str) -> Value {
    let all = "monitoring.serviceMonitor.enabled=true,monitoring.prometheusRule.enabled=true,monitoring.dashboard.enabled=true";
    let template = format!("templates/{template}.yaml");
    let arguments =
        ["template", "weir", "charts/weir", "-n", namespace, "-s", &template, "--set", all, "--set", settings];
    serde_saphyr::from_str(&kube().helm(&arguments).success()).unwrap()
}

fn rule_file(namespace: &str, settings: &str) -> PathBuf {
    let path = scratch("rules").join("rules.json");
    fs::write(&path, rendered("prometheusrule", namespace, settings)["spec"].to_string()).unwrap();
    path
}

#[test]
fn promtool_passes_each_rule_and_each_has_a_runbook() {
    let settings = "monitoring.prometheusRule.labels.release=stack,alerts.labels.cluster=eu";
    let tests = rule_file("weir-system", settings).with_file_name("tests.yaml");
    fs::copy(repo("tests/operator/rule-tests.yaml"), &tests).unwrap();
    run(monitoring_tool("promtool").args(["test", "rules"]).arg(&tests), "").success();

    let object = rendered("prometheusrule", "weir-system", settings);
    assert_eq!(object["metadata"]["labels"]["release"], "stack");
    let (tests, runbooks) = (fs::read_to_string(tests).unwrap(), fs::read_to_string(repo("docs/alerts.md")).unwrap());
    for rule in object["spec"]["groups"][0]["rules"].as_array().unwrap() {
        let name = rule["alert"].as_str().unwrap();
        assert_contains(&tests, &format!("alertname: {name}\n"));
        let runbook = runbooks.split("\n##").find(|section| section.starts_with(&format!("# {name}\n")));
        assert!(runbook.is_some_and(|text| text.contains("```sh")), "{name} needs a runbook with commands");
    }
}

#[test]
fn a_real_bottleneck_goes_through_prometheus_to_alertmanager_and_fills_the_dashboard() {
    let (name, settings) = ("watched-over", "alerts.after=8s,monitoring.prometheusRule.keepFiringFor=2s");
    let home = Namespace::with_weir(name, &json!({"alerts": {"after": "8s"}}));
    let (weir, alertmanager) = (home.start_weir(), Alertmanager::start());
    let monitor = rendered("servicemonitor", name, settings);
    let (service, endpoint) = (home.get("service/weir"), &monitor["spec"]["endpoints"][0]);
    assert_eq!(endpoint["port"], service["spec"]["ports"][0]["name"]);
    for (label, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&service["metadata"]["labels"][label], value);
    }
    let host = |url: &str| url.trim_start_matches("http://").to_owned();
    // The scrape job that Prometheus's operator would make of the ServiceMonitor.
    let prometheus = Prometheus::start(&json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [rule_file(name, settings)],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [host(&alertmanager.url)]}]}]},
        "scrape_configs": [{
            "job_name": service["metadata"]["name"], "honor_labels": endpoint["honorLabels"],
            "static_configs": [{"targets": [host(&listening_url(&weir, "listening"))], "labels": {"namespace": name}}],
        }],
    }));

    let job = flink().submit(&json!({"name": name, "checkpointSeconds": 10, "vertices": [
        {"name": "in", "source": {"load": [[0, 300]]}},
        {"name": "work", "costMs": 10, "inputs": {"in": "HASH"}},
    ]}));
    home.autoscaler("orders", &json!({"target": target(&job)}));
    home.autoscaler("lost", &json!({"target": {"url": job.flink.url, "job": "no such job"}}));
    let firing = alertmanager.inbox.wait_for(&["WeirBottleneck", "firing"]);
    assert_contains(firing["commonAnnotations"]["summary"].as_str().unwrap(), "watched-over/orders: work");
    assert_eq!(firing["commonLabels"]["cause"], "Underprovisioned");
    alertmanager.inbox.wait_for(&["WeirFlinkUnreachable", "lost", "JobNotFound"]);

    let dashboard = rendered("dashboard", name, settings)["data"]["weir.json"].take();
    let dashboard: Value = serde_json::from_str(dashboard.as_str().unwrap()).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
    let mut queries: Vec<&str> = targets.flatten().map(|target| target["expr"].as_str().unwrap()).collect();
    let variables = dashboard["templating"]["list"].as_array().unwrap().iter();
    queries.extend(
        variables.filter_map(|one| Some(one["query"].as_str()?.strip_prefix("label_values(")?.rsplit_once(',')?.0)),
    );
    assert!(queries.len() > 10);
    for query in queries {
        let query =
            query.replace("$namespace", name).replace("$autoscaler", "orders").replace("$__rate_interval", "1m");
        let query = query.replace("$__range", "1h").replace("$team", "team");
        assert!(prometheus.query(&query).iter().any(|series| series["value"][1] != "NaN"), "no data: {query}");
    }

    job.set_load("in", 40);
    job.request(&[("work", 8)]);
    alertmanager.inbox.wait_for(&["WeirBottleneck", "resolved"]);
    drop(weir);
    alertmanager.inbox.wait_for(&["WeirDown", "firing"]);
}

#[test]
fn the_dashboard_gives_each_jobs_and_each_teams_saving_through_a_move_to_another_replica() {
    // For two hours. Each job holds 2 slots and then 10, and its second hour is on another replica, which counts anew.
    let (mut samples, now) = (Vec::new(), jiff::Timestamp::now().as_second() - 4 * 3600);
    for name in ["needed_slots", "slot_seconds_total", "watched_seconds_total", "restarts_total"] {
        for (job, team, peak) in [("orders", "shop", 9), ("carts", "shop", 7), ("loans", "bank", 6)] {
            for (hour, pod, slots) in [(0, "a", 2), (1, "b", 10)] {
                let labels = format!(r#"namespace="n",autoscaler="{job}",team="{team}",pod="{pod}",cause="Rescale""#);
                samples.extend((0..=3600).step_by(15).map(|second| {
                    let value = match name {
                        "needed_slots" => peak.min(slots),
                        "slot_seconds_total" => slots * second,
                        "watched_seconds_total" => second,
                        _ => second / 1500,
                    };
                    format!("weir_job_{name}{{{labels}}} {value} {}\n", now + (hour - 2) * 3600 + second)
                }));
            }
        }
    }
    let prometheus = Prometheus::with_samples(&samples.concat());
    let dashboard: Value =
        serde_json::from_str(&fs::read_to_string(repo("charts/weir/files/dashboard.json")).unwrap()).unwrap();
    let figure = |title: &str, target: usize, label: &str, value: &str| -> f64 {
        let query = entry(&dashboard["panels"], "title", title)["targets"][target]["expr"].as_str().unwrap();
        let series = prometheus.query(&query.replace("$__range", "1d").replace("$team", "team"));
        series.iter().find(|one| one["metric"][label] == value).unwrap()["value"][1].as_str().unwrap().parse().unwrap()
    };
    let cases = [
        (figure("Slot-hours by job", 0, "autoscaler", "orders"), 12.0),
        (figure("Slot-hours by job", 1, "autoscaler", "orders"), 18.0),
        (figure("Slot-hours saved by $team", 0, "team", "shop"), 6.0 + 2.0),
        (figure("Slot-hours saved by $team", 0, "team", "bank"), 0.0),
        (figure("Restarts by job and cause", 0, "autoscaler", "loans"), 4.0),
        (figure("Restarts by $team and cause", 0, "team", "shop"), 8.0),
    ];
    assert!(cases.iter().all(|(shown, truth)| (shown - truth).abs() < 0.1), "{cases:?}");
}

#[test]
fn an_alert_is_pushed_once_across_a_restart_and_goes_with_its_resource() {
    let alerts = json!({"after": "8s", "labels": {"cluster": "eu"}, "secretName": "receivers"});
    let home = Namespace::with_weir("pushed", &json!({"alerts": alerts}));
    let container = home.get("deployment/weir")["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!(container["envFrom"], json!([{"secretRef": {"name": "receivers"}}]));
    let (flink, webhook) = (JobManager::start(&["Source: orders", "enrich"], 2, 2), Inbox::start());
    flink.set(Condition::HeldBack);
    let mut command = home.weir_command();
    let mut weir = Weir::spawn(command.env("WEIR_WEBHOOK_URL", &webhook.url));
    let orders = home.autoscaler("orders", &json!({"target": {"url": flink.url}}));
    let labels = webhook.wait_for(&["WeirBottleneck", "enrich", "othing was changed"])["labels"].take();
    assert_eq!([&labels["namespace"], &labels["autoscaler"], &labels["cluster"]], ["pushed", "orders", "eu"]);
    orders.wait_for("the delivery to be on record", |status| status["alerts"].to_string().contains("firing"));
    weir.signal("TERM");
    weir.wait_for_exit(SOON);

    let (before, weir) = (flink.samples().len(), Weir::spawn(&command));
    wait_until("time to fire again", SOON, || flink.samples().len() > before + 6);
    assert_contains(&metrics(&weir), "weir_vertex_bottleneck{namespace=\"pushed\"");
    home.kubectl(&["delete", &orders.path]);
    webhook.wait_for(&["resolved"]);
    assert_eq!(webhook.accepted().len(), 2);
    wait_until("the series to go", SOON, || !metrics(&weir).contains("orders"));
}

#[test]
fn what_an_exception_says_stays_in_the_jobs_namespace_unless_the_installer_shares_it() {
    const SAYS: &str = "Too many connections";
    let told = |name, values| {
        let home = Namespace::with_weir(name, &values);
        let mut description = easy(name);
        description["vertices"][1]["failAbove"] = json!(2);
        let (job, webhook) = (flink().submit(&description), Inbox::start());
        let weir = Weir::spawn(home.weir_command().env("WEIR_WEBHOOK_URL", &webhook.url));
        let orders = home.autoscaler("orders", &at_least(3, &target(&job)));
        let event = orders.wait_for_event("RollingBack");
        let alert = webhook.wait_for(&["WeirRolledBack", "IllegalStateException"]).to_string();
        orders.wait_for("the exception", |status| status["conditions"].to_string().contains(SAYS));
        [event, alert, weir.output()].map(|text| text.contains(SAYS))
    };
    thread::scope(|scope| {
        let shared = scope.spawn(|| told("disclosed", json!({"alerts": {"shareExceptionMessages": true}})));
        assert_eq!(told("discreet", json!({})), [true, false, false]);
        assert_eq!(shared.join().unwrap(), [true; 3]);
    });
}

#[test]
fn fifty_jobs_keep_their_cadence_beside_one_that_hangs_and_one_that_is_huge() {
    let home = Namespace::with_weir("fifty", &json!({}));
    let ordinary: Vec<_> = (0..48).map(|_| JobManager::start(&["Source: orders", "enrich"], 2, 10)).collect();
    let hung = RawServer::hung();
    let names: Vec<String> = (0..100).map(|number| format!("Source: {number} {}", "x".repeat(3000))).collect();
    let huge = JobManager::start(&names.iter().map(String::as_str).collect::<Vec<_>>(), 30, 10);
    let numbered = ordinary.iter().enumerate().map(|(number, flink)| (format!("job-{number}"), &flink.url));
    let all = numbered.chain([("hung".into(), &hung.url), ("huge".into(), &huge.url)]);
    let items: Vec<_> = all.map(|(name, url)| manifest(&name, &json!({"target": {"url": url}}))).collect();
    home.apply(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
    let weir = home.start_weir();

    wait_until("five samples of each job", SOON, || ordinary.iter().all(|flink| flink.samples().len() >= 5));
    for flink in &ordinary {
        // Waiting for the hung one would add its time limit of 10 s.
        let samples = flink.samples();
        assert!((samples[4] - samples[1]).as_secs() < 3 * 15, "{samples:?}");
    }
    assert_eq!(home.get("flinkautoscaler/hung")["status"]["state"], "FlinkUnreachable");
    let status = home.get("flinkautoscaler/huge")["status"].take();
    assert_eq!(status["vertices"].as_array().unwrap().len(), 50);
    assert!(status.to_string().len() < 40_000 && huge.requests().iter().all(|request| request.len() < 4000));
    let metrics = metrics(&weir);
    assert_eq!(metrics.matches("weir_vertex_parallelism{namespace=\"fifty\",autoscaler=\"huge\"").count(), 50);
    assert!(metrics.lines().all(|line| line.len() < 300));
}
