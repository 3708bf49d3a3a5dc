//! The CRD, as the API server enforces it.

use std::fs;

use serde_json::{Value, json};
use test_support::{Weir, repo};

use crate::install::{Namespace, assert_contains, kube, manifest};

/// Fails if the file differs from `generated`. With `WEIR_BLESS` set, it rewrites the file instead.
fn assert_fresh(path: &str, generated: &str) {
    if std::env::var_os("WEIR_BLESS").is_some() {
        fs::write(repo(path), generated).unwrap();
    }
    let is_fresh = fs::read_to_string(repo(path)).unwrap() == generated;
    assert!(is_fresh, "{path} is stale: WEIR_BLESS=1 cargo test --test operator generated");
}

fn reference_rows(path: &str, schema: &Value, rows: &mut Vec<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let kind = match (field["enum"].as_array(), field["minimum"].as_f64(), field["maxItems"].as_u64()) {
            (Some(choices), ..) => choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", "),
            (_, Some(least), _) => format!("{least} to {}", field["maximum"].as_f64().unwrap()),
            (.., Some(most)) => format!("up to {most}"),
            _ => field["type"].as_str().unwrap().to_owned(),
        };
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        let description = field["description"].as_str().unwrap();
        let (description, described) = description.split_once(" By default, `").unwrap_or((description, ""));
        let default = match &field["default"] {
            _ if !described.is_empty() => format!("`{}", described.trim_end_matches('.')),
            _ if is_required && path.starts_with("spec") => "required".to_owned(),
            Value::Null | Value::Object(_) => String::new(),
            value => format!("`{}`", value.to_string().trim_matches('"')),
        };
        let (path, inner) = match field.get("items") {
            Some(items) => (format!("{path}.{name}[]"), items),
            None => (format!("{path}.{name}"), field),
        };
        rows.push(format!("| `{path}` | {kind} | {default} | {description} |"));
        if name != "conditions" {
            reference_rows(&path, inner, rows);
        }
    }
}

#[test]
fn the_generated_crd_and_reference_are_fresh() {
    let crd = Weir::run(&["crd"]).success();
    assert_fresh("crds/flinkautoscalers.yaml", &crd);
    assert_fresh("charts/weir/files/flinkautoscalers.yaml", &crd);

    let crd: Value = serde_saphyr::from_str(&crd).unwrap();
    let mut rows = vec!["| Field | Values | Default | Meaning |".to_owned(), "|---|---|---|---|".to_owned()];
    for part in ["spec", "status"] {
        reference_rows(part, &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part], &mut rows);
    }
    let page = fs::read_to_string(repo("docs/resource.md")).unwrap();
    let (by_hand, _) = page.split_once("-->").unwrap();
    assert_fresh("docs/resource.md", &format!("{by_hand}-->\n\n{}\n", rows.join("\n")));
}

#[test]
fn the_server_stores_no_default_that_would_hide_the_charts_and_explains_the_fields() {
    let namespace = Namespace::create(kube(), "defaults");
    let freezes = json!([{"schedule": "0 9 * * 1-5", "duration": "1h 30m"}]);
    let orders = namespace.autoscaler("orders", &json!({"target": {"flinkDeployment": "orders"}, "freezes": freezes}));
    let expected = json!({
        "target": {"flinkDeployment": "orders"},
        "freezes": [{"schedule": "0 9 * * 1-5", "duration": "1h 30m", "timeZone": "UTC"}],
    });
    assert_eq!(orders.object()["spec"], expected);
    assert_contains(&namespace.kubectl(&["explain", "flinkautoscaler.spec.catchUpWithin"]), "`10m`");
}

#[test]
fn the_server_refuses_a_wrong_spec_and_says_why() {
    let namespace = Namespace::create(kube(), "refusals");
    let floor = |vertex| json!({"floors": [{"schedule": "@daily", "duration": "5 min", "vertices": [vertex]}]});
    let freeze = |mut window: Value| {
        window["duration"] = json!("1h");
        json!({"freezes": [window]})
    };
    let cases = [
        (json!({"target": {}}), "set flinkDeployment, flinkSessionJob"),
        (json!({"target": {"flinkDeployment": "a", "flinkSessionJob": "b"}}), "set only one of"),
        (json!({"target": {"flinkDeployment": "other/orders"}}), "spec.target.flinkDeployment"),
        (json!({"target": {"flinkDeployment": "a", "taskManagers": {"name": "b"}}}), "goes with url alone"),
        (json!({"target": {"url": "flink:8081"}}), "must be an http:// or https:// address"),
        (json!({"target": {"url": "http://me:secret@flink"}}), "with no password"),
        (json!({"maxSlot": 4}), "unknown field \"spec.maxSlot\""),
        (json!({"mode": "auto"}), "supported values: \"Recommend\", \"Auto\""),
        (json!({"targetUtilizationPercent": 101}), "less than or equal to 100"),
        (json!({"catchUpWithin": "10"}), "must be a duration with its unit"),
        (json!({"writeOverrides": true}), "writeOverrides needs"),
        (json!({"vertices": [{"name": "a", "min": 8, "max": 2}]}), "min must not be above max"),
        (json!({"vertices": [{"max": 2}]}), "set either name or id"),
        (json!({"vertices": vec![json!({"name": "a"}); 129]}), "at most 128 items"),
        (json!({"freezes": [{"schedule": "0 0 9 * * *", "duration": "1h"}]}), "must have five fields"),
        (floor(json!({"min": 2})), "set either name or id"),
        (freeze(json!({"schedule": "61 5 * * *"})), "a minute from 0 to 59"),
        (freeze(json!({"schedule": "0 9-25 * * *"})), "an hour from 0 to 23"),
        (freeze(json!({"schedule": "0 9 * 13 *"})), "a month up to 12"),
        (freeze(json!({"schedule": "0 9 * * 1-8"})), "a day of week up to 7"),
        (freeze(json!({"schedule": "@daily", "timeZone": "Europe/Berln"})), "Europe/Berln"),
        (freeze(json!({"start": "2027-11-26 8:00"})), "must be a date and a time"),
        (freeze(json!({"start": "2027-11-26T08:00", "schedule": "@daily"})), "set either schedule or start"),
        (
            json!({"floors": [{"duration": "1h", "vertices": [{"name": "a", "min": 2}]}]}),
            "set either schedule or start",
        ),
        (json!({"catchUpWithin": "1s"}), "must be from 10s to 30d"),
        (json!({"scaleDown": {"after": "45 days"}}), "must be from 10s to 30d"),
    ];
    for (mut spec, expected) in cases {
        spec.as_object_mut().unwrap().entry("target").or_insert(json!({"url": "http://flink:8081"}));
        assert_contains(&kube().apply(namespace.name, &manifest("wrong", &spec).to_string()).failure(), expected);
    }
}

#[test]
fn the_server_takes_every_window_at_the_edge_of_its_rules() {
    let namespace = Namespace::create(kube(), "edges");
    let schedules = ["59 23 31 12 7", "*/90 0-23/30 1,15,31 jan-dec mon-fri", "05 09 01 01 00", "0-59/5 * * * ?"];
    let windows = schedules.into_iter().zip(["10s", "30d", "0.5m", "0h 5m"]).map(|(schedule, duration)| {
        json!({"schedule": schedule, "duration": duration, "timeZone": "America/Argentina/Buenos_Aires"})
    });
    let freezes: Value = windows.chain([json!({"start": "2027-12-31T23:59", "duration": "1d"})]).collect();
    let manifest = manifest("edges", &json!({"target": {"url": "http://flink:8081"}, "freezes": freezes}));
    namespace.apply(&manifest);
    test_support::run(&mut Weir::command(&["validate", "-f", "-"]), &manifest.to_string()).success();
}

#[test]
fn the_server_accepts_every_example() {
    let namespace = Namespace::create(kube(), "examples");
    let applied = namespace.kubectl(&["apply", "--dry-run=server", "--filename", "examples"]);
    assert_contains(&applied, "flinkautoscaler.weir.dev/orders created");
}
