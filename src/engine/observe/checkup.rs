//! Keeps what examinations have read of a job, and says what the next should read. A healthy job gets few requests.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use crate::engine::{
    A_FEW_SAMPLES, CheckpointTimes, Checkpoints, Examination, HostMemory, Interval, JobGraph, LATELY, MOST_READINGS,
    Moment, OperatorSigns, READINGS, SAMPLE_EVERY, SHORTEST_SPAN, Sample, Seconds, Signs, Thread, Usage,
};

/// The vertices that are read for one sample, unless something looks wrong.
const MOST_VERTICES: usize = 2;
/// A thread dump stops its JVM for a moment, so one is seldom taken of a vertex that still works.
const STACK_STANDS: Seconds = 1800.0;

/// One vertex's operators, over its last few readings.
#[derive(Clone, Debug, Default)]
pub struct Followed {
    readings: VecDeque<(Moment, OperatorSigns)>,
    /// Since when its watermark has stood still while records flowed, or else when it was first read.
    pub still_since: Moment,
    /// Nothing is known of the time before that.
    pub is_from_first_reading: bool,
}

impl Followed {
    pub fn latest(&self) -> OperatorSigns {
        self.readings.back().map(|&(_, signs)| signs).unwrap_or_default()
    }

    /// `None` until it has been read twice.
    pub fn still_for(&self) -> Option<Seconds> {
        Some(self.readings.get(1).and(self.readings.back())?.0 - self.still_since)
    }

    /// By how much a count has risen over the readings, and in what time.
    pub fn gain(&self, count: fn(&OperatorSigns) -> Option<f64>) -> Option<(f64, Seconds)> {
        let ((from, first), (to, last)) = (self.readings.front()?, self.readings.back()?);
        let span = first.clock.zip(last.clock).map_or(*to - *from, |(first, last)| last - first);
        (span > 0.0).then_some(((count(last)? - count(first)?).max(0.0), span))
    }

    fn note(&mut self, signs: OperatorSigns, now: Moment) {
        match self.readings.back() {
            None => (self.still_since, self.is_from_first_reading) = (now, true),
            // It is from Flink's cache.
            Some((_, last)) if last.clock.zip(signs.clock).is_some_and(|(old, new)| new - old < SHORTEST_SPAN) => {
                return;
            }
            Some((_, last)) if signs.input_watermark > last.input_watermark => self.excuse(now),
            Some(_) => {}
        }
        keep_last(&mut self.readings, (now, signs));
    }

    fn excuse(&mut self, now: Moment) {
        (self.still_since, self.is_from_first_reading) = (now, false);
    }
}

fn keep_last<T>(readings: &mut VecDeque<T>, reading: T) {
    if readings.len() == READINGS {
        readings.pop_front();
    }
    readings.push_back(reading);
}

/// Holds one run of the job, and the growth of its state over all runs.
#[derive(Clone, Debug, Default)]
pub struct Checkup {
    run: Option<u64>,
    pub vertices: BTreeMap<usize, Followed>,
    /// When each vertex was last asked for, whatever came of it.
    asked: BTreeMap<usize, Moment>,
    /// The TaskManagers that were short of memory at each of their last readings.
    pub hosts: BTreeMap<String, VecDeque<HostMemory>>,
    memory_asked: Moment,
    /// By vertex. The frames are empty where the thread was not found.
    pub stacks: BTreeMap<usize, (Moment, Thread, Vec<String>)>,
    pub checkpoint: Option<CheckpointTimes>,
    checkpoint_asked: Option<u64>,
    /// The size of the state since it last fell by much, thinned as it gets long.
    pub state: Vec<(Moment, f64)>,
    /// The largest that it has been before such a fall.
    pub state_peak: f64,
}

/// What the last decision would like to know more of.
#[derive(Clone, Debug, Default)]
pub struct Doubts {
    /// Each with whether it gets through no record.
    pub threads: Vec<(Thread, bool)>,
    /// Vertices whose watermarks stand still.
    pub stalled: Vec<usize>,
}

impl Checkup {
    /// `checkpoint` is the id of one that calls for a look.
    pub fn due(&mut self, sample: &Sample, checkpoint: Option<u64>, doubts: &Doubts, is_one_look: bool) -> Examination {
        if self.run.replace(sample.run) != Some(sample.run) {
            *self = Self {
                run: self.run,
                state: std::mem::take(&mut self.state),
                state_peak: self.state_peak,
                ..Self::default()
            };
        }
        let (graph, now) = (&sample.graph, sample.at);
        // Until then its metrics may be those of the run before.
        if now - sample.run_started < SAMPLE_EVERY {
            return Examination::default();
        }
        let every = if is_one_look { 0.0 } else { A_FEW_SAMPLES };
        let is_aligned = |at: usize| sample.vertices[at].source.as_ref().is_some_and(|source| source.aligned);
        let is_watched = |&at: &usize| graph.waits_for_watermarks(at) || writes(graph, at) || is_aligned(at);
        let asked = |at: &usize| self.asked.get(at).copied().unwrap_or_default();
        let routine = (0..graph.len()).filter(is_watched).filter(|at| now - asked(at) >= every);
        let routine = routine.sorted_by(|left, right| asked(left).0.total_cmp(&asked(right).0));
        let stalled = doubts.stalled.iter().copied().filter(|&at| at < graph.len());
        let suspects = if doubts.stalled.is_empty() { Vec::new() } else { graph.upstream_of(stalled) };
        let routine = routine.take(if is_one_look { MOST_READINGS } else { MOST_VERTICES });
        let operators: Vec<usize> = suspects.into_iter().take(MOST_READINGS).chain(routine).unique().collect();
        self.asked.extend(operators.iter().map(|&at| (at, now)));

        let memory = now - self.memory_asked >= every;
        if memory {
            self.memory_asked = now;
        }
        let is_old = |(thread, is_hung): &&(Thread, bool)| {
            let stands = if *is_hung { LATELY } else { STACK_STANDS };
            thread.vertex < graph.len() && self.stacks.get(&thread.vertex).is_none_or(|(at, ..)| now - *at >= stands)
        };
        let stacks: Vec<Thread> =
            doubts.threads.iter().filter(is_old).take(MOST_VERTICES).map(|(thread, _)| thread.clone()).collect();
        self.stacks.extend(stacks.iter().map(|thread| (thread.vertex, (now, thread.clone(), Vec::new()))));
        let checkpoint = checkpoint.filter(|&id| self.checkpoint_asked.replace(id) != Some(id));
        Examination { operators, memory, stacks, checkpoint }
    }

    /// `latest` is the job's last interval.
    pub fn note(&mut self, signs: Signs, sample: &Sample, latest: Option<&Interval>) {
        for (vertex, signs) in signs.operators {
            self.vertices.entry(vertex).or_default().note(signs, sample.at);
        }
        if let Some(latest) = latest {
            // With no input, a watermark has nothing to rise with.
            let paused = self.paused_sources(latest);
            let has_input = |source: usize| {
                latest.rates[source].is_some_and(|rates| rates.records_in > 0.0) || paused.contains(&source)
            };
            for (&vertex, followed) in
                self.vertices.iter_mut().filter(|(at, _)| sample.graph.waits_for_watermarks(**at))
            {
                if !sample.graph.sources_of([vertex]).into_iter().any(has_input) {
                    followed.excuse(sample.at);
                }
            }
        }
        if let Some(hosts) = signs.memory {
            self.hosts.retain(|id, _| hosts.iter().any(|(read, _)| read == id));
            for (id, memory) in hosts {
                // The first reading stays, as a quiet JVM may go long without a collection.
                let readings = self.hosts.entry(id).or_default();
                if readings.len() == READINGS
                    && readings[0].heap.is_some_and(Usage::is_nearly_full)
                        == memory.heap.is_some_and(Usage::is_nearly_full)
                {
                    readings.remove(1);
                }
                keep_last(readings, memory);
            }
        }
        self.stacks
            .extend(signs.stacks.into_iter().map(|(thread, frames)| (thread.vertex, (sample.at, thread, frames))));
        self.checkpoint = signs.checkpoint.or(self.checkpoint.take());
    }

    /// Those that watermark alignment keeps from reading at all.
    pub fn paused_sources(&self, latest: &Interval) -> Vec<usize> {
        let reads_nothing = |at: usize| latest.rates[at].is_some_and(|rates| rates.records_in <= 0.0);
        let ahead = self.vertices.iter().filter(|(_, followed)| followed.latest().is_too_far_ahead);
        ahead.map(|(&at, _)| at).filter(|&at| reads_nothing(at)).collect()
    }

    pub fn note_state(&mut self, checkpoints: &Checkpoints) {
        for &(at, bytes) in &checkpoints.sizes {
            let (first, last) = (self.state.first().map(|&(at, _)| at), self.state.last().copied());
            if last.is_some_and(|(last, _)| at - last < 1.0) {
                continue;
            }
            if let Some((_, was)) = last.filter(|&(_, was)| bytes < was / 2.0) {
                (self.state_peak, self.state) = (self.state_peak.max(was), Vec::new());
            }
            // The last point moves on until it is as far from the one before as the others are from each other.
            if let (Some(first), [.., (before, _), (last, _)]) = (first, &self.state[..])
                && (*last - *before) * 10.0 < *last - first
            {
                self.state.pop();
            }
            self.state.push((at, bytes));
            if self.state.len() > MOST_READINGS {
                self.state.remove(0);
            }
        }
    }
}

/// Whether it ends in a sink, or has one on the way.
fn writes(graph: &JobGraph, vertex: usize) -> bool {
    graph.chain(vertex).is_some()
        && (graph.children(vertex).next().is_none() || graph.vertex(vertex).name.contains("Writer"))
}
