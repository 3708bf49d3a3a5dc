//! Runs a job's loop for a command that measures: step by step, reading all that Flink has, and keeping nothing.

use crate::control::{Flink, InPlace, JobLoop, Seen, Stepped, Unkept};
use crate::engine::{Finding, Mode, Observation, Policy, Reason, Report, Seconds, Workings};
use crate::past::Layout;

/// Time for a job that has just restarted to warm up, and for Flink's cache to be read a few times.
const MEASURE_WITHIN: Seconds = 120.0;

type Found = (Report, Observation, Workings);

pub struct Watch<F> {
    pub flink: F,
    pub weir: JobLoop,
    pub policy: Policy,
    has_stepped: bool,
}

impl<F: Flink> Watch<F> {
    /// It begins in Recommend mode.
    pub fn new(flink: F, policy: Policy) -> Self {
        let mut weir = JobLoop::default();
        weir.is_thorough = true;
        Self { flink, weir, policy: Policy { mode: Mode::Recommend, forecasts: false, ..policy }, has_stepped: false }
    }

    /// Waits until Flink has new values, unless it is the first.
    pub async fn step(&mut self) -> Stepped {
        if std::mem::replace(&mut self.has_stepped, true) {
            self.weir.rest(&mut self.flink).await;
        }
        self.step_at_once().await
    }

    pub async fn step_at_once(&mut self) -> Stepped {
        self.weir.step(&mut self.flink, &self.policy, &mut Unkept, &mut InPlace(|| Ok(self.policy.clone()))).await
    }

    /// What a simulation needs of the job. The error is a sentence.
    pub async fn layout(&mut self) -> Result<Layout, String> {
        let (_, observation, _) = self.measure(|_| true).await?;
        self.weir.layout(&observation, &self.policy, self.flink.now()).ok_or_else(|| "the job does not run".into())
    }

    /// Steps until a measurement passes this test. The error is a sentence.
    pub async fn measure(&mut self, mut is_enough: impl FnMut(&Workings) -> bool) -> Result<Found, String> {
        let deadline = self.flink.now() + MEASURE_WITHIN;
        loop {
            let Stepped { report, seen } = self.step().await;
            let Finding { reason, message, .. } = &report.finding;
            match seen {
                Some(Seen { observation, workings: Some(workings), .. }) if is_enough(&workings) => {
                    return Ok((report, observation, *workings));
                }
                _ if reason.is_out_of_sight() => return Err(message.clone()),
                _ if self.flink.now() > deadline
                    || matches!(reason, Reason::MetricsUnavailable | Reason::NotRescalable) =>
                {
                    return Err(format!("the job could not be measured: {message}"));
                }
                _ => {}
            }
        }
    }
}
