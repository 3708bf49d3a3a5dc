//! A label that goes from a FlinkAutoscaler to its alerts and metrics.

use std::collections::BTreeMap;
use std::str::FromStr;

/// Weir or Prometheus sets these.
const TAKEN: [&str; 12] = [
    "alertname",
    "autoscaler",
    "cause",
    "instance",
    "job",
    "namespace",
    "outcome",
    "problem",
    "severity",
    "state",
    "vertex",
    "vertex_id",
];

#[derive(Clone, Debug)]
pub struct CopiedLabel {
    key: String,
    /// Prometheus and Alertmanager take only letters, digits and `_`.
    name: String,
}

impl FromStr for CopiedLabel {
    type Err = String;

    fn from_str(key: &str) -> Result<Self, String> {
        let name = key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            Err("a label's key must begin with a letter".into())
        } else if TAKEN.contains(&name.as_str()) {
            Err(format!("alerts and metrics already have a label called {name}"))
        } else {
            Ok(Self { key: key.to_owned(), name })
        }
    }
}

impl CopiedLabel {
    pub fn value_in(&self, labels: &BTreeMap<String, String>) -> Option<(String, String)> {
        Some((self.name.clone(), labels.get(&self.key)?.clone()))
    }
}
