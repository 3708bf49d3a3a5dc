//! The engine, tested whole against the simulator.

mod approval;
mod blame;
mod busy_time;
mod care;
mod causes;
mod clocks;
mod controls;
mod diagnosis;
mod forecast;
mod fuzz;
mod harm;
mod identity;
mod kafka;
mod lag;
mod long_runs;
mod max_lag;
mod mistakes;
mod moment;
mod pods;
mod prediction;
mod probe;
mod problems;
mod properties;
mod random_jobs;
mod replay;
mod safety;
mod setbacks;
mod shared_cluster;
mod sizing;
mod verification;

use crate::control::Flink;
use crate::engine::{Cause, Finding, Moment, Observation, Reason, Rule, Sample, Seconds, Selector};
use crate::sim::{Shape, Sim, Stage};

const MINUTE: Seconds = 60.0;
const HOUR: Seconds = 3600.0;
const DAY: Seconds = 24.0 * HOUR;

fn steady(rate: f64) -> Stage {
    Stage::source(move |_| rate)
}

/// A source whose rate steps at this moment.
fn stepping(before: f64, at: Seconds, after: f64) -> Stage {
    Stage::source(move |time| if time < at { before } else { after })
}

/// A source, and one vertex whose subtasks handle 100 records a second each.
fn simple(source: Stage, size: u32) -> Shape {
    Shape::chain([source, Stage::new("work", size, 100.0)])
}

/// A file of `benches/scenarios`.
fn scenario(name: &str) -> String {
    std::fs::read_to_string(format!("{}/benches/scenarios/{name}.json", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn rule(name: &str, min: Option<u32>, max: Option<u32>) -> Rule {
    Rule { selector: Selector::Name(name.into()), min, max, scalable: None }
}

fn vouch(name: &str) -> Rule {
    Rule { scalable: Some(true), ..rule(name, None, None) }
}

/// Alters each sample of a running job.
fn on_samples(mut alter: impl FnMut(&mut Sample) + 'static) -> Box<dyn FnMut(&mut Observation)> {
    Box::new(move |observation| observation.sample.iter_mut().for_each(&mut alter))
}

impl Sim {
    fn requests(&self) -> Vec<Vec<u32>> {
        self.sent.iter().map(|sent| sent.to.clone()).collect()
    }

    fn until_sent(&mut self, requests: usize) -> &mut Self {
        self.run_until(|sim| sim.sent.len() >= requests)
    }

    fn until_applied(&mut self) -> &mut Self {
        self.run_until(|sim| sim.weir.memory.intent.as_ref().is_some_and(|intent| intent.applied.is_some()))
    }

    fn bottlenecks(&self) -> Vec<(&str, Cause)> {
        let assessment = self.report().assessment.as_ref().expect("the job is not measured");
        assessment.bottlenecks.iter().map(|found| (found.name.as_str(), found.cause)).collect()
    }

    #[track_caller]
    fn assert_holds(&self, reason: Reason, words: &str) {
        assert_says(&self.report().finding, reason, words);
    }

    #[track_caller]
    fn assert_warns(&self, reason: Reason, words: &str) {
        let warnings = &self.report().warnings;
        assert_says(
            warnings.iter().find(|found| found.reason == reason).unwrap_or_else(|| panic!("{warnings:?}")),
            reason,
            words,
        );
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert!(self.sent.is_empty(), "{:?}", self.sent);
    }
}

#[track_caller]
fn assert_says(finding: &Finding, reason: Reason, words: &str) {
    assert!(
        finding.reason == reason && finding.message.contains(words),
        "wanted {reason} with {words:?}, got {finding}"
    );
}
