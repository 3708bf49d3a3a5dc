//! The chart's defaults and limits, a team's labels, and mistakes that only Weir can see.

use std::fs;

use serde_json::{Value, json};
use test_support::{Alertmanager, Inbox, Weir, metrics, repo, run};

use crate::install::{Namespace, SOON, assert_contains, condition, easy, flink, kube, message, target, watched_job};

/// The routes by team that the manual shows.
fn routes_of_the_manual() -> Value {
    let page = fs::read_to_string(repo("docs/fleet.md")).unwrap();
    let block = page.split("```").find_map(|block| block.strip_prefix("yaml\nroute:")).unwrap();
    serde_saphyr::from_str::<Value>(block).unwrap()["routes"].take()
}

#[test]
fn a_bare_resource_works_by_the_defaults_a_greedy_one_is_bounded_and_its_alert_reaches_its_team() {
    let values = json!({
        "defaults": {"mode": "Auto", "vertices": [{"name": "work", "min": 2}]},
        "limits": {"maxSlots": 3, "allowStateLoss": false},
        "alerts": {"after": "5s", "resourceLabels": ["team", "app.kubernetes.io/part-of"]},
    });
    let (namespace, shop) = (Namespace::with_weir("one-policy", &values), Inbox::start());
    let alertmanager = Alertmanager::with_routes(&routes_of_the_manual(), &[("shop-on-call", &shop)]);
    let [calm, busy] = ["bare", "greedy"].map(|name| flink().submit(&easy(name)));
    busy.set_load("in", 1200);
    let bare = namespace.autoscaler("bare", &json!({"target": target(&calm)}));
    let greedy =
        namespace.autoscaler("greedy", &json!({"target": target(&busy), "maxSlots": 50, "allowStateLoss": true}));
    namespace.kubectl(&["label", &greedy.path, "team=shop", "app.kubernetes.io/part-of=checkout"]);
    let weir = Weir::spawn(namespace.weir_command().env("WEIR_ALERTMANAGER_URL", &alertmanager.url));

    calm.wait_for("the default's minimum", SOON, |now| now.parallelism["work"] == 2);
    assert_eq!((&bare.status()["mode"], &bare.status()["limited"]), (&json!("Auto"), &Value::Null));

    let alert = shop.wait_for(&["WeirLimitReached"]);
    assert_eq!(alert["commonLabels"]["app_kubernetes_io_part_of"], "checkout");
    busy.wait_for("the limit", SOON, |now| now.parallelism["work"] == 3);
    let limited = greedy.status()["limited"].to_string();
    assert_contains(&limited, "maxSlots is 3, not 50");
    assert_contains(&limited, "allowStateLoss is false, not true");
    assert_contains(&metrics(&weir), r#"autoscaler="greedy",app_kubernetes_io_part_of="checkout",team="shop""#);
    assert!(alertmanager.inbox.accepted().iter().all(|alert| alert["commonLabels"]["autoscaler"] != "greedy"));
}

#[test]
fn the_chart_refuses_a_default_that_is_no_field_and_its_rules_keep_a_teams_label() {
    let template = |values: Value| {
        run(kube().tool("helm").args(["template", "weir", "charts/weir", "-f", "-"]), &values.to_string())
    };
    assert_contains(&template(json!({"defaults": {"maxSlot": 4}})).failure(), "defaults.maxSlot is no field");
    let values =
        json!({"alerts": {"resourceLabels": ["a.b/team"]}, "monitoring": {"prometheusRule": {"enabled": true}}});
    assert_contains(&template(values).success(), "vertex_id, cause, a_b_team)");
}

#[test]
fn what_the_schema_lets_through_is_named_at_once_while_the_job_stays_in_sight() {
    let namespace = Namespace::with_weir("let-through", &json!({}));
    let spec = json!({"target": target(watched_job()), "freezes": [{"schedule": "0 9 31 2 *", "duration": "1h"}]});
    let autoscaler = namespace.autoscaler("orders", &spec);
    let _weir = namespace.start_weir();
    let status = autoscaler.wait_for("a measurement", |status| status["level"] == "OK");
    assert_eq!(condition(&status, "Ready")["status"], "True");
    assert_contains(&autoscaler.wait_for_condition("Degraded", "True", "InvalidSpec"), "spec.freezes[0].schedule");

    let floor = json!({"start": "2099-11-27T08:00", "duration": "4h", "vertices": [{"name": "wrok", "min": 4}]});
    autoscaler.change(&json!({"freezes": null, "floors": [floor]}));
    let status =
        autoscaler.wait_for("the typo", |status| condition(status, "Degraded")["reason"] == "RuleMatchesNothing");
    assert_contains(&message(&status, "Degraded"), "wrok");
    assert_eq!(
        status["nextWindow"],
        json!({"kind": "Floor", "opens": "2099-11-27T08:00:00Z", "closes": "2099-11-27T12:00:00Z"})
    );
}

#[test]
fn a_rule_follows_its_operator_into_a_chain_and_a_released_job_goes_back_to_its_submitted_sizes() {
    let namespace = Namespace::with_weir("chained", &json!({}));
    let job = flink().submit(&json!({"name": "chained", "checkpointSeconds": 3, "vertices": [
        {"name": "in", "source": {"load": [[0, 70]]}},
        {"name": "enrich", "costMs": 5, "inputs": {"in": "HASH"}},
        {"name": "validate", "inputs": {"enrich": "CHAINED"}},
    ]}));
    let rules = json!([{"name": "enrich", "max": 3}, {"name": "*", "min": 1}, {"name": "validate", "max": 2}]);
    let autoscaler =
        namespace.autoscaler("orders", &json!({"target": target(&job), "mode": "Auto", "vertices": rules}));
    let _weir = namespace.start_weir();
    assert_contains(
        &autoscaler.wait_for_condition("Degraded", "True", "RuleNeverApplies"),
        "\"validate\" never applies",
    );
    job.set_load("in", 700);
    assert_contains(&autoscaler.wait_for_event("ScalingUp"), "enrich -> validate");
    autoscaler.wait_for_event("RescaleVerified");
    assert_eq!(job.status().parallelism["enrich"], 3);

    namespace.kubectl(&["annotate", &autoscaler.path, "weir.dev/release=true"]);
    assert_contains(&autoscaler.wait_for_state("Released"), "delete");
    assert_eq!(job.status().parallelism["enrich"], 1);
}
