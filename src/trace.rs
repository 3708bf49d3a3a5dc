//! What the pages draw of a job over time, whether it comes from memory or from a history.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::engine::{Assessment, Seconds, vertex_label, whole};
use crate::past::{Note, Past, Snapshot};

/// Each vertex's name and subtasks. Points share one for as long as it holds, by a pointer of a single word.
pub type Sizes = Arc<Vec<(Box<str>, u32)>>;

/// Every job keeps half an hour of these, so its numbers have no more digits than a chart needs, and are NaN where unknown.
#[derive(Clone, Debug)]
pub struct Point {
    pub at: Seconds,
    /// The time before `at` that it stands for.
    pub span: f32,
    pub arrivals_per_second: f32,
    pub backlog: f32,
    pub lag: f32,
    pub sizes: Sizes,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The oldest first, as are the events.
    pub points: VecDeque<Point>,
    pub events: VecDeque<(Seconds, Note)>,
}

#[expect(clippy::cast_possible_truncation, reason = "seven digits are more than any measurement has")]
fn narrow(number: f64) -> f32 {
    number as f32
}

fn or_unknown(number: Option<f64>) -> f32 {
    number.map_or(f32::NAN, narrow)
}

impl Trace {
    fn sizes<'a>(&self, vertices: impl Iterator<Item = (&'a str, u32)>) -> Sizes {
        let sizes: Sizes = Arc::new(vertices.map(|(name, size)| (vertex_label(name).into(), size)).collect());
        self.points.back().map(|last| Arc::clone(&last.sizes)).filter(|last| *last == sizes).unwrap_or(sizes)
    }

    pub fn next_point(&self, at: Seconds, job: &Assessment) -> Point {
        let [arrivals_per_second, backlog, lag] =
            [job.input_per_second, job.backlog(), job.lag_seconds].map(or_unknown);
        let sizes = self.sizes(job.vertices.iter().map(|vertex| (vertex.name.as_str(), vertex.parallelism)));
        Point { at, span: 0.0, arrivals_per_second, backlog, lag, sizes }
    }

    fn recorded_point(&self, snapshot: &Snapshot) -> Point {
        let vertices = snapshot.vertices.iter();
        Point {
            at: snapshot.at,
            span: narrow(snapshot.span()),
            arrivals_per_second: or_unknown(snapshot.total(|measure| measure.arrivals_per_second)),
            backlog: or_unknown(snapshot.total(|measure| measure.backlog)),
            lag: or_unknown(snapshot.lag_seconds()),
            sizes: self.sizes(vertices.map(|(vertex, mean)| (vertex.name.as_str(), whole(mean.parallelism.round())))),
        }
    }

    /// Puts what a history has recorded from this moment on in the place of what is known of that time.
    pub fn replace_from(&mut self, since: Seconds, recorded: &Past) {
        self.points.retain(|point| point.at < since);
        self.events.retain(|&(at, _)| at < since);
        for snapshot in &recorded.snapshots {
            self.points.push_back(self.recorded_point(snapshot));
        }
        self.events.extend(recorded.events());
    }

    /// Goes on with what is in memory, which has the finer points. A history has the fuller account of the events.
    pub fn follow_with(&mut self, recent: &Self) {
        if let Some(first) = recent.points.front() {
            self.points.retain(|point| point.at < first.at);
            self.points.extend(recent.points.iter().cloned());
        }
        let ends = self.events.back().map_or(0.0, |&(at, _)| at + 1.0);
        self.events.extend(recent.events.iter().filter(|&&(at, _)| at > ends).cloned());
    }

    pub fn keep_within(&mut self, since: Seconds, until: Seconds) {
        self.points.retain(|point| (since..=until).contains(&point.at));
        self.events.retain(|(at, _)| (since..=until).contains(at));
    }
}
