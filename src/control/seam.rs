//! All that a job's loop needs of the world: a clock, Flink, a place for its memory, and a way to carry out a rescale.

use crate::engine::{Environment, Examination, Memory, Policy, Rescale, Signs, SlotEntry};
use crate::engine::{Facts, Failure, Finding, JobName, Moment, Observation, Reads, Requirements, Sample, Seconds};
use crate::flink::{Depth, Flame, Threads};

pub enum RequestError {
    /// The request had no effect, and would have none if it were repeated.
    Refused(Finding),
    /// It may have arrived. The next sample will tell, and it is sent again if it has not.
    Uncertain(Finding),
}

/// One job, and a clock. Every moment in what it returns is on its clock.
pub trait Flink {
    /// It is monotonic between two calls of [`Self::follow_wall_clock`].
    fn now(&self) -> Moment;

    /// If the wall clock has stepped, steps too, and returns by how much.
    fn follow_wall_clock(&mut self) -> Option<Seconds>;

    /// It may be cancelled at any point.
    async fn sleep_until(&mut self, moment: Moment);

    /// `None` until [`Self::observe`] has found it.
    fn job(&self) -> Option<JobName>;

    /// Makes the next observation look the job up again, as it may have been replaced.
    fn forget_job(&mut self);

    /// When Flink will have new metrics, if the job has been found.
    fn next_sample(&mut self) -> Option<Moment>;

    async fn observe(&mut self, depth: Depth) -> Result<Observation, Finding>;

    /// Why the last sample had to do without the brokers' offsets, though the owner asked for them.
    fn missing_offsets(&self) -> Option<Finding> {
        None
    }

    /// Whether the brokers, which used to answer Weir, did not for the last sample.
    fn are_brokers_silent(&self) -> bool;

    /// Why some of the subtasks that were last asked for could not be read.
    fn missing_details(&self) -> Option<Finding> {
        None
    }

    fn warnings(&self) -> impl Iterator<Item = Finding> {
        self.missing_details().into_iter().chain(self.missing_offsets())
    }

    async fn facts(&mut self) -> Result<Facts, Finding>;

    /// Adds to the sample that was observed last.
    async fn read(&mut self, sample: &mut Sample, reads: Reads) -> Result<(), Finding>;

    /// Gives what it can of that, for the sample that was observed last.
    async fn examine(&mut self, sample: &Sample, wanted: Examination) -> Signs;

    async fn flame(&mut self, vertex: &str, subtask: Option<usize>, threads: Threads) -> Option<Flame>;

    /// Asks for a checkpoint, and waits at most this long for it to complete.
    async fn checkpoint(&mut self, wait: Seconds) -> Result<(), RequestError>;

    async fn rescale(&mut self, requirements: &Requirements) -> Result<(), RequestError>;

    /// Sleeps until this moment, or until the job fails anew or the cluster has more than `slots`. Returns whether one of
    /// those has happened. It may be cancelled.
    async fn changes_before(&mut self, moment: Moment, slots: Option<u32>) -> bool;

    /// If the job with this id has ended as FAILED, the failures that Flink gives for that.
    async fn fatal_failures(&mut self, id: &str) -> Option<Vec<Failure>>;
}

/// Where a job's memory outlives the process.
pub trait Keeper {
    /// Stores it, unless someone else has stored another since this keeper last read or wrote. The error is the cause,
    /// as a sentence. No rescale is sent until this has succeeded with its intent.
    async fn keep(&mut self, memory: &Memory) -> Result<(), String>;
}

/// Keeps nothing: what is learned ends with the process.
pub struct Unkept;

impl Keeper for Unkept {
    async fn keep(&mut self, _: &Memory) -> Result<(), String> {
        Ok(())
    }
}

/// Unless it says otherwise, it asks Flink's adaptive scheduler for the new sizes.
pub trait Actuator {
    /// Brings up to date what it knows of the job's surroundings. It is called before each decision that may lead to a
    /// request.
    async fn survey(&mut self, _: &mut Environment) {}

    /// Gets what a rescale that the gate has let through still needs, such as slots. It is called before the intent is stored.
    /// An error holds the rescale, which is then proposed again at each sample.
    async fn prepare(&mut self, _: &Rescale, _: Option<&SlotEntry>) -> Result<(), Finding> {
        Ok(())
    }

    /// Enters the job's claim in the account of its cluster's slots.
    async fn claim_slots(&mut self, _: &SlotEntry) {}

    /// What the owner asks for at this moment, read anew from where it is written. It is called last before a request.
    async fn reread(&mut self) -> Result<Policy, Finding>;

    async fn apply(&mut self, flink: &mut impl Flink, rescale: &Rescale) -> Result<(), RequestError> {
        flink.rescale(&rescale.requirements).await
    }
}

/// Rescales in place. Its function reads the owner's policy.
pub struct InPlace<F>(pub F);

impl<F: FnMut() -> Result<Policy, Finding>> Actuator for InPlace<F> {
    async fn reread(&mut self) -> Result<Policy, Finding> {
        self.0()
    }
}
