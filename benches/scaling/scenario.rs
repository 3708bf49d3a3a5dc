//! A scenario: the test job's description, and how it is measured.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Value, json};
use test_support::{Version, repo};

#[derive(Deserialize)]
pub struct Scenario {
    pub name: String,
    pub description: String,
    pub benchmark: Method,
    pub vertices: Vec<Vertex>,
    #[serde(default)]
    pub sql: Vec<String>,
    /// The whole file, for the job.
    #[serde(skip)]
    pub json: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Method {
    pub seconds: f64,
    /// When the load starts to rise, and when it falls again or the run ends.
    pub peak: (f64, f64),
    pub runs: Option<u32>,
    pub target_utilization_percent: Option<u32>,
    /// Weir then gets this `maxLag`, and its defaults otherwise.
    pub max_lag_seconds: Option<u32>,
    #[serde(default)]
    flink: Release,
}

#[derive(Default, Deserialize)]
enum Release {
    #[default]
    #[serde(rename = "1.20")]
    V1_20,
    #[serde(rename = "2.3")]
    V2_3,
}

/// Where a scenario's records come from.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Suite {
    /// A real broker, read by Flink's own connector.
    Kafka,
    /// The test job's own source, which reports its backlog exactly.
    Paced,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Vertex {
    pub name: String,
    cost_ms: f64,
    spin: bool,
    shared_limit: Option<f64>,
    selectivity: Option<f64>,
    inputs: BTreeMap<String, String>,
    source: Option<Source>,
}

#[derive(Deserialize)]
struct Source {
    load: Vec<(f64, f64)>,
    broker: Option<String>,
}

impl Scenario {
    pub fn all() -> Result<Vec<Self>> {
        let mut scenarios = Vec::new();
        for entry in fs::read_dir(repo("benches/scenarios"))? {
            let path = entry?.path();
            let scenario = Self::parse(&fs::read(&path)?).with_context(|| format!("cannot read {}", path.display()))?;
            scenarios.push(scenario);
        }
        scenarios.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(scenarios)
    }

    /// A file with the columns `seconds,rate`, written to Kafka at a peak that keeps 32 subtasks busy.
    pub fn of_trace(path: &Path, max_lag_seconds: u32) -> Result<Self> {
        let rows: Vec<(f64, f64)> = csv::Reader::from_path(path)?.deserialize().collect::<Result<_, _>>()?;
        let [(first, _), (second, _), .., (last, _)] = rows[..] else { bail!("{} has too few rows", path.display()) };
        let (bucket, peak) = (second - first, rows.iter().map(|row| row.1).fold(0.0, f64::max));
        let steps = rows
            .iter()
            .flat_map(|&(start, rate)| [start, start + bucket].map(|at| (at, (3200.0 * rate / peak).round())));
        let source = json!({"type": "KAFKA", "broker": "{broker}", "lingerMs": 200, "consumer": {"group.id": "{run}"},
            "load": steps.collect::<Vec<_>>(), "topics": {"orders-{run}": [1, 1, 1, 1, 1, 1]}});
        let scenario = json!({
            "name": "trace", "description": "A recorded load, on Kafka.", "checkpointSeconds": 10, "maxParallelism": 120,
            "benchmark": {"seconds": last + bucket, "peak": [0, last + bucket], "maxLagSeconds": max_lag_seconds},
            "vertices": [
                {"name": "orders", "costMs": 0.02, "recordBytes": 1000, "source": source},
                {"name": "enrich", "parallelism": 4, "costMs": 10, "inputs": {"orders": "REBALANCE"}},
            ],
        });
        Self::parse(&serde_json::to_vec(&scenario)?)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let json: Value = serde_json::from_slice(bytes)?;
        Ok(Self { json: json.clone(), ..serde_json::from_value(json)? })
    }

    pub fn runs(&self) -> u32 {
        self.benchmark.runs.unwrap_or(1)
    }

    pub fn version(&self) -> Version {
        match self.benchmark.flink {
            Release::V1_20 => Version::V1_20,
            Release::V2_3 => Version::V2_3,
        }
    }

    pub fn suite(&self) -> Suite {
        let mut sources = self.vertices.iter().filter_map(|vertex| vertex.source.as_ref());
        if sources.any(|source| source.broker.is_some()) { Suite::Kafka } else { Suite::Paced }
    }

    /// The job's description. Runs share a broker, so each has a name of its own for its topics and its group.
    pub fn job(&self, broker: &str, run: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.json.to_string().replace("{broker}", broker).replace("{run}", run))?)
    }

    pub fn computes(&self) -> bool {
        self.vertices.iter().any(|vertex| vertex.spin)
    }

    /// For each vertex, the subtasks that the load at `seconds` would keep exactly 100% busy: a fraction, but at
    /// least one. It knows nothing of skew or of limits outside the job.
    pub fn ideal_sizes(&self, seconds: f64) -> Vec<f64> {
        let mut emitted = BTreeMap::new();
        let sizes = self.vertices.iter().map(|vertex| {
            let arriving = match &vertex.source {
                Some(source) => source.rate_at(seconds),
                None => vertex.inputs.keys().filter_map(|parent| emitted.get(parent)).sum(),
            };
            emitted.insert(&vertex.name, arriving * vertex.selectivity.unwrap_or(1.0));
            (arriving * vertex.cost_ms / 1000.0).max(1.0)
        });
        sizes.collect()
    }
}

impl Vertex {
    /// What a record should cost, where that is all sleep and long enough to time.
    pub fn paced_cost_ms(&self) -> Option<f64> {
        (!self.spin && self.shared_limit.is_none() && self.cost_ms >= 1.0).then_some(self.cost_ms)
    }
}

impl Source {
    fn rate_at(&self, seconds: f64) -> f64 {
        match self.load.array_windows().find(|[_, (end, _)]| seconds < *end) {
            Some([(start, from), (end, to)]) => from + (to - from) * (seconds - start) / (end - start),
            None => self.load.last().map_or(0.0, |(_, rate)| *rate),
        }
    }
}
