//! The job that `scripts/bench --trace` runs on real Kafka, for loads that come in bursts.

use super::{Kafka, Shape, Sim, Stage};
use crate::analysis::{Counter, Tally};
use crate::engine::Seconds;

impl Sim {
    /// Four subtasks of 100 records a second read large records, under a `maxLag` of 2 minutes. No broker is asked.
    pub fn of_bursts(load: impl Fn(Seconds) -> f64 + 'static, seed: u64) -> Self {
        let kafka = Kafka { weights: vec![1.0; 6], fetch_records: 1000.0, has_group: true, ..Kafka::default() };
        let source = Stage { partitions: Some(6), kafka: Some(kafka), ..Stage::source(load) };
        let mut sim = Self::new(Shape::chain([source, Stage::new("enrich", 4, 100.0)]), seed);
        (sim.policy.max_lag, sim.policy.scale_down_after) = (Some(120.0), Some(240.0));
        (sim.flink.downtime, sim.flink.checkpoints.interval, sim.flink.cluster.slots) = (2.0, Some(10.0), 64);
        sim
    }

    /// Runs for this long, and counts what truly happened to the job.
    pub fn tally(&mut self, length: Seconds) -> Tally {
        let mut counter = Counter::new(length, u32::MAX, self.policy.max_lag);
        self.ticks = Some(Vec::new());
        self.run(length).ticks.iter().flatten().for_each(|tick| counter.add(tick));
        counter.tally
    }
}
