//! Samples a bottleneck's threads, as seldom as the budget says, and adds the result to each assessment.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Flink;
use super::sampling_budget::SamplingBudget;
use crate::engine::{Assessment, Bottleneck, Finding, Moment, Profile, Reason, Seconds, words};
use crate::flink::{Flame, Threads};

/// Flink takes about 6 s. Each further request could start the sampling again.
const GIVE_UP_AFTER: Seconds = 35.0;
/// Of a wider vertex, one subtask is sampled.
const MOST_SUBTASKS: u32 = 16;
/// Those nearest to the sources.
const MOST_BOTTLENECKS: usize = 3;

struct Request {
    vertex: String,
    subtask: Option<usize>,
    at: Moment,
    /// The result of an earlier sampling, which Flink serves until it has a new one.
    earlier: Option<i64>,
}

#[derive(Default)]
pub struct Profiler {
    budget: SamplingBudget,
    request: Option<Request>,
    /// By vertex id.
    profiles: BTreeMap<String, Arc<Profile>>,
    /// The vertex whose hottest frame has just changed.
    news: Option<String>,
    is_disabled: bool,
}

impl Profiler {
    pub fn is_waiting(&self) -> bool {
        self.request.is_some()
    }

    /// Fetches what was asked for, and asks for the next. A profile is a courtesy: failing to get one stops nothing.
    pub async fn sample(&mut self, flink: &mut impl Flink, assessment: &Assessment) {
        match self.request.take() {
            Some(request) => self.collect(flink, request).await,
            None => self.ask(flink, assessment).await,
        };
    }

    /// Returns news of a hot function that was not known before.
    pub fn annotate(&mut self, assessment: &mut Assessment) -> Option<Finding> {
        self.profiles.retain(|id, _| assessment.vertices.iter().any(|vertex| vertex.id == *id));
        for bottleneck in assessment.bottlenecks.iter_mut().filter(|bottleneck| bottleneck.profile.is_none()) {
            if let Some(profile) = self.profiles.get(&bottleneck.id) {
                bottleneck.add_profile(Arc::clone(profile));
            }
        }
        let news = self.news.take()?;
        let bottleneck = assessment.bottlenecks.iter().find(|bottleneck| bottleneck.id == news)?;
        let (name, hottest) = (words::label(&bottleneck.name), bottleneck.hot_frames.first()?);
        Some(Reason::HotFunction.because(format!("{name}: {hottest}. Advice: {}", bottleneck.advice)))
    }

    pub fn note(&self, assessment: &Assessment) -> Option<Finding> {
        (self.is_disabled && !assessment.bottlenecks.is_empty()).then(|| {
            Reason::FlameGraphsOff.because(
                "to see which function takes the time, set rest.flamegraph.enabled: true in Flink's configuration",
            )
        })
    }

    async fn ask(&mut self, flink: &mut impl Flink, assessment: &Assessment) -> Option<()> {
        let mut bottlenecks = assessment.bottlenecks.iter().take(MOST_BOTTLENECKS);
        let bottleneck = bottlenecks.find(|one| self.budget.admits(&one.id, flink.now()))?;
        let subtask = subtask(assessment, bottleneck);
        let mut request = Request { vertex: bottleneck.id.clone(), subtask, at: flink.now(), earlier: None };
        let flame = flink.flame(&request.vertex, request.subtask, Threads::Runnable).await?;
        self.is_disabled = matches!(flame, Flame::Disabled);
        if let Flame::Sampled(ended, _) = flame {
            request.earlier = Some(ended);
        }
        self.request = Some(request).filter(|_| !self.is_disabled);
        Some(())
    }

    async fn collect(&mut self, flink: &mut impl Flink, request: Request) -> Option<()> {
        let waited = flink.now() - request.at;
        match flink.flame(&request.vertex, request.subtask, Threads::Runnable).await? {
            // A result that is not replaced in the time that sampling takes was recent enough for Flink to keep.
            Flame::Sampled(ended, runnable) if Some(ended) != request.earlier || waited > 8.0 => {
                if let Flame::Sampled(_, suspended) =
                    flink.flame(&request.vertex, request.subtask, Threads::Suspended).await?
                    && let Some(profile) = Profile::of(&runnable, &suspended)
                {
                    let hottest = |profile: &Profile| profile.hot.first().map(|hot| hot.frame.clone());
                    let known = self.profiles.get(&request.vertex).and_then(|known| hottest(known));
                    self.news = (known != hottest(&profile)).then(|| request.vertex.clone());
                    self.profiles.insert(request.vertex, Arc::new(profile));
                }
            }
            _ => self.request = Some(request).filter(|_| waited < GIVE_UP_AFTER),
        }
        Some(())
    }
}

/// A straggler's peers would only dilute what it does.
fn subtask(assessment: &Assessment, bottleneck: &Bottleneck) -> Option<usize> {
    let vertex = assessment.vertices.iter().find(|vertex| vertex.id == bottleneck.id)?;
    let busiest = vertex.subtasks.busiest().map_or(0, |subtask| subtask.index);
    (bottleneck.straggler.is_some() || vertex.parallelism > MOST_SUBTASKS).then_some(busiest)
}
