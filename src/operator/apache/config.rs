//! `spec.flinkConfiguration`, which may be flat, nested or both.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

pub const OVERRIDES: &str = "pipeline.jobvertex-parallelism-overrides";
const AUTOSCALER: [&str; 2] = ["job.autoscaler.enabled", "kubernetes.operator.job.autoscaler.enabled"];
const REST_TLS: [&str; 2] = ["security.ssl.rest.enabled", "security.ssl.enabled"];
pub const IN_PLACE: &str = "kubernetes.operator.job.upgrade.inplace-scaling.enabled";
const OTHERS: [&str; 9] = [
    OVERRIDES,
    IN_PLACE,
    "execution.checkpointing.interval",
    "execution.runtime-mode",
    "jobmanager.scheduler",
    "parallelism.default",
    "rest.port",
    "scheduler-mode",
    "taskmanager.numberOfTaskSlots",
];

/// The options that matter to Weir. The others, which may hold passwords, are not kept.
#[derive(Debug, Default)]
pub struct Config {
    options: BTreeMap<&'static str, String>,
    /// The overrides are written as a map, and not as one text.
    pub has_override_map: bool,
}

impl Config {
    pub fn read(configuration: &Value) -> Self {
        let options = AUTOSCALER.into_iter().chain(REST_TLS).chain(OTHERS);
        let mut options: BTreeMap<_, _> =
            options.filter_map(|option| Some((option, spelling(configuration, option)?.text))).collect();
        let entries = override_entries(configuration);
        let has_override_map = !entries.is_empty() && !options.contains_key(OVERRIDES);
        if has_override_map {
            options.insert(OVERRIDES, entries.iter().map(|(id, leaf)| format!("{id}:{}", leaf.text)).join(","));
        }
        Self { options, has_override_map }
    }

    pub fn get(&self, option: &str) -> Option<&str> {
        debug_assert!(OTHERS.contains(&option), "{option} is not kept");
        self.options.get(option).map(String::as_str)
    }

    /// An option of Apache's autoscaler, by its name after `job.autoscaler.`, or else by its older name.
    pub fn of_autoscaler(configuration: &Value, name: &str) -> Option<String> {
        let prefixes = ["job.autoscaler.", "kubernetes.operator.job.autoscaler."];
        prefixes.into_iter().find_map(|prefix| Some(spelling(configuration, &format!("{prefix}{name}"))?.text))
    }

    pub fn is(&self, option: &str, value: &str) -> bool {
        self.get(option).is_some_and(|text| text.eq_ignore_ascii_case(value))
    }

    pub fn autoscaler(&self) -> Option<bool> {
        self.switch(AUTOSCALER)
    }

    pub fn is_reactive(&self) -> bool {
        self.is("scheduler-mode", "reactive")
    }

    pub fn has_rest_tls(&self) -> bool {
        self.switch(REST_TLS) == Some(true)
    }

    pub fn rest_port(&self) -> u16 {
        self.get("rest.port").and_then(|port| port.parse().ok()).unwrap_or(8081)
    }

    /// An option, or else its older name.
    fn switch(&self, names: [&str; 2]) -> Option<bool> {
        names.into_iter().find_map(|name| self.options.get(name)).map(|text| text.eq_ignore_ascii_case("true"))
    }
}

/// A value, and the keys that lead to it.
struct Leaf<'a> {
    path: Vec<&'a str>,
    text: String,
}

/// In the order in which Apache's operator flattens them, so that of two spellings the later one counts.
fn leaves(node: &Value) -> Vec<Leaf<'_>> {
    match node {
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, value)| {
                leaves(value).into_iter().map(|leaf| Leaf { path: [vec![key.as_str()], leaf.path].concat(), ..leaf })
            })
            .collect(),
        Value::Null => Vec::new(),
        Value::String(text) => vec![Leaf { path: Vec::new(), text: text.trim().to_owned() }],
        other => vec![Leaf { path: Vec::new(), text: other.to_string() }],
    }
}

fn spelling<'a>(configuration: &'a Value, option: &str) -> Option<Leaf<'a>> {
    leaves(configuration).into_iter().rfind(|leaf| leaf.path.join(".") == option)
}

/// The overrides that are written as a map, by vertex id. Flink reads them unless the option also stands as one text.
fn override_entries(configuration: &Value) -> BTreeMap<String, Leaf<'_>> {
    let id = |leaf: &Leaf| Some(leaf.path.join(".").strip_prefix(OVERRIDES)?.strip_prefix('.')?.to_owned());
    leaves(configuration).into_iter().filter_map(|leaf| Some((id(&leaf)?, leaf))).collect()
}

/// A merge patch that makes these the overrides, in the form and the place that their owner has chosen.
pub fn patch(configuration: &Value, overrides: &BTreeMap<String, String>) -> Value {
    let mut patch = json!({});
    let mut set =
        |path: &[&str], text: String| *path.iter().fold(&mut patch, |node, key| &mut node[*key]) = text.into();
    let (as_text, entries) = (spelling(configuration, OVERRIDES), override_entries(configuration));
    match (as_text, entries.first_key_value()) {
        (None, Some(first)) => {
            for (id, size) in overrides.iter().filter(|&(id, size)| entries.get(id).is_none_or(|old| old.text != *size))
            {
                // A new entry goes beside the first. Its key may begin with a part of the option's name.
                let (known_id, known) = entries.get_key_value(id).unwrap_or(first);
                let Some((key, parents)) = known.path.split_last() else { continue };
                let key = [key.strip_suffix(known_id.as_str()).unwrap_or_default(), id].concat();
                set(&[parents, &[key.as_str()]].concat(), size.clone());
            }
        }
        (as_text, _) => set(&as_text.map_or(vec![OVERRIDES], |leaf| leaf.path), in_one_text(overrides)),
    }
    patch
}

pub fn in_one_text(overrides: &BTreeMap<String, String>) -> String {
    overrides.iter().map(|(id, size)| format!("{id}:{size}")).join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flat_and_nested_spellings_are_one_option() {
        let forms = [
            json!({"job.autoscaler.enabled": "true", "rest.port": "9000"}),
            json!({"job": {"autoscaler.enabled": true}, "rest": {"port": 9000}}),
            json!({"kubernetes.operator": {"job": {"autoscaler": {"enabled": "True"}}}, "rest.port": 9000}),
        ];
        for form in forms {
            let config = Config::read(&form);
            assert_eq!((config.autoscaler(), config.rest_port()), (Some(true), 9000), "{form}");
        }
        assert_eq!(Config::read(&json!("text")).autoscaler(), None);
    }

    #[test]
    fn the_overrides_are_read_in_every_form_and_written_where_and_as_they_stand() {
        let flat = |id: &str| format!("{OVERRIDES}.{id}");
        let nested = |value: Value| json!({"pipeline": {"jobvertex-parallelism-overrides": value}});
        let cases = [
            (json!({OVERRIDES: "a:1,z:5"}), json!({OVERRIDES: "a:2,b:3,z:5"})),
            (nested(json!("a:1,z:5")), nested(json!("a:2,b:3,z:5"))),
            (json!({OVERRIDES: {"a": 1, "z": 5}}), json!({OVERRIDES: {"a": "2", "b": "3"}})),
            (nested(json!({"a": "1", "z": 5})), nested(json!({"a": "2", "b": "3"}))),
            (json!({flat("a"): 1, flat("z"): 5}), json!({flat("a"): "2", flat("b"): "3"})),
            (json!({OVERRIDES: "a:1,z:5", flat("a"): 9}), json!({OVERRIDES: "a:2,b:3,z:5"})),
        ];
        let wanted = [("a", "2"), ("b", "3"), ("z", "5")].map(|(id, size)| (id.to_owned(), size.to_owned())).into();
        for (form, written) in cases {
            assert_eq!(Config::read(&form).get(OVERRIDES), Some("a:1,z:5"), "{form}");
            assert_eq!(patch(&form, &wanted), written);
        }
        assert_eq!(patch(&json!({"pipeline": {"name": "orders"}}), &wanted), json!({OVERRIDES: "a:2,b:3,z:5"}));
    }
}
