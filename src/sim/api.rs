//! The simulated cluster as a job's loop sees it: a clock, and Flink.

use std::future::poll_fn;
use std::task::Poll;

use super::SimCluster;
use crate::control::{Flink, RequestError};
use crate::engine::{
    Examination, Facts, Failure, Finding, Host, JobName, Moment, Observation, Reads, Reason, Requirements, Sample,
    Seconds, Signs,
};
use crate::flink::{Depth, Flame, Threads};

impl SimCluster {
    /// Each poll of the future lets one tick pass, so that a test can stop between any two.
    async fn advance_until(&mut self, is_done: impl Fn(&Self) -> bool) {
        poll_fn(|context| {
            if !is_done(self) {
                self.advance();
            }
            context.waker().wake_by_ref();
            if is_done(self) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// The present facts, beside this sample.
    fn observation(&mut self, sample: Result<Sample, Finding>) -> Observation {
        let (submission, job_name) = (self.submission.clone(), self.name.clone());
        let mut observation = Observation { submission, job_name, sample, facts: self.present_facts() };
        (self.tamper)(&mut observation);
        observation
    }
}

impl Flink for SimCluster {
    fn missing_details(&self) -> Option<Finding> {
        self.missing_details.clone()
    }

    fn are_brokers_silent(&self) -> bool {
        self.are_brokers_silent
    }

    fn now(&self) -> Moment {
        self.epoch + self.time
    }

    fn follow_wall_clock(&mut self) -> Option<Seconds> {
        self.clock_step.take()
    }

    async fn sleep_until(&mut self, moment: Moment) {
        self.advance_until(|flink| flink.now() >= moment).await;
    }

    fn job(&self) -> Option<JobName> {
        Some(JobName { id: self.submission.id.clone(), name: self.name.to_string() })
    }

    fn forget_job(&mut self) {}

    /// Refreshes that were missed are not made up for.
    fn next_sample(&mut self) -> Option<Moment> {
        let now = self.now().0;
        while self.refreshes.next_if(|refresh| now >= refresh.served).is_some() {
            self.counted = None;
        }
        self.refreshes.peek().map(|refresh| Moment(refresh.served))
    }

    async fn observe(&mut self, depth: Depth) -> Result<Observation, Finding> {
        let mut sample = match depth {
            Depth::Glance => Err(Reason::JobNotReady.because("the job is about to restart")),
            Depth::Routine | Depth::Close => self.counted.take().unwrap_or_else(|| self.present_sample()),
        };
        if let Ok(sample) = &mut sample {
            sample.at = self.now();
        }
        let mut observation = self.observation(sample);
        self.failures_seen = self.failures.len();
        self.unread = observation.sample.as_ref().ok().cloned();
        for vertex in observation.sample.iter_mut().flat_map(|sample| &mut sample.vertices) {
            (vertex.subtasks, vertex.buffers) = (None, None);
        }
        Ok(observation)
    }

    async fn facts(&mut self) -> Result<Facts, Finding> {
        let sample = self.unread.clone().ok_or_else(|| Reason::JobNotReady.because("the job is not running"));
        Ok(self.observation(sample).facts)
    }

    async fn read(&mut self, sample: &mut Sample, reads: Reads) -> Result<(), Finding> {
        let whole = self.unread.iter().flat_map(|whole| &whole.vertices);
        for (index, (vertex, whole)) in sample.vertices.iter_mut().zip(whole).enumerate() {
            match &reads {
                Reads::Subtasks(vertices) if vertex.subtasks.is_none() && vertices.contains(&index) => {
                    (vertex.subtasks, vertex.buffers) = (whole.subtasks.clone(), whole.buffers);
                    vertex.subtasks.iter_mut().flatten().for_each(|subtask| subtask.host = Host::default());
                }
                Reads::Subtasks(_) => {}
                Reads::Hosts(ids) => {
                    let pairs = vertex.subtasks.iter_mut().flatten().zip(whole.subtasks.iter().flatten());
                    for (subtask, whole) in
                        pairs.filter(|(subtask, _)| ids.iter().any(|id| **id == *subtask.task_manager))
                    {
                        subtask.host = whole.host;
                    }
                }
            }
        }
        Ok(())
    }

    async fn examine(&mut self, _: &Sample, _: Examination) -> Signs {
        Signs::default()
    }

    async fn flame(&mut self, _: &str, _: Option<usize>, _: Threads) -> Option<Flame> {
        None
    }

    async fn checkpoint(&mut self, wait: Seconds) -> Result<(), RequestError> {
        self.begin_checkpoint();
        let deadline = self.now() + wait;
        self.advance_until(|flink| flink.now() >= deadline || !flink.is_checkpointing()).await;
        Ok(())
    }

    async fn rescale(&mut self, requirements: &Requirements) -> Result<(), RequestError> {
        self.asked.clone_from(requirements);
        Ok(())
    }

    async fn changes_before(&mut self, moment: Moment, slots: Option<u32>) -> bool {
        let has_changed = |flink: &Self| {
            flink.failures.len() > flink.failures_seen || slots.is_some_and(|slots| flink.cluster.slots > slots)
        };
        self.advance_until(|flink| flink.now() >= moment || has_changed(flink)).await;
        has_changed(self)
    }

    async fn fatal_failures(&mut self, _: &str) -> Option<Vec<Failure>> {
        None
    }
}
