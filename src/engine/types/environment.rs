//! What a decision takes besides the job's spec and what Flink reports: its surroundings, and what a history has taught.

use std::collections::BTreeMap;

use crate::engine::{Circumstances, Cluster, Curve, Finding, Memory, Moment, Motive, Seconds, Sharing, Source};
use std::fmt::Debug;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub priors: Priors,
    /// Whether slots come on request. `None` leaves that to the cluster's configuration.
    pub elastic: Option<bool>,
    /// The TaskManagers that stay, however small the job becomes.
    pub least_task_managers: u32,
    /// Whether a job that cannot be rescaled in place is redeployed at the new sizes.
    pub redeploys: bool,
    /// The sizes that the job was deployed with in place of its own, by vertex id.
    pub overrides: BTreeMap<String, u32>,
    /// Where Weir manages other jobs on the same cluster.
    pub sharing: Option<Sharing>,
    /// What else scales the job.
    pub rival: Option<Finding>,
    /// Why no request can be sent just now, not even an undoing.
    pub out_of_reach: Option<Finding>,
    /// Why a redeploy would not be safe.
    pub redeploy_refused: Option<Finding>,
    /// Why only an undoing can be sent just now.
    pub unstable: Option<Finding>,
    /// Why the job is known only by the totals of some vertices.
    pub missing_details: Option<Finding>,
    /// When Kafka's brokers last failed to answer, after they had.
    pub brokers_silent_at: Option<Moment>,
    /// Where the owner can approve a plan: the command that does it, up to the plan's id.
    pub approve_with: Option<String>,
    /// The job is looked at only once, so all that could show a problem is read at every sample.
    pub is_one_look: bool,
    /// Sizes that a command asks for, in place of those that the load calls for.
    pub order: Option<Order>,
}

impl Environment {
    pub fn is_elastic(&self, cluster: &Cluster) -> bool {
        self.elastic.unwrap_or(cluster.elastic)
    }
}

#[derive(Clone, Debug)]
pub struct Order {
    /// By vertex id. The other vertices stay as they are.
    pub sizes: BTreeMap<String, u32>,
    pub motive: Motive,
}

impl Order {
    pub fn back_to_submitted(memory: &Memory) -> Self {
        let sizes = memory.vertices.iter().map(|(id, known)| (id.clone(), known.owners_size())).collect();
        Self { sizes, motive: Motive::Urgent }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Priors {
    pub restarts: Option<Arc<dyn RestartModel>>,
    /// The error says why there is none.
    pub forecast: Option<Result<Arc<dyn LoadForecast>, String>>,
    /// The oldest first.
    pub probes: Vec<Curve>,
}

/// What past rescales say of the next. `None` where the plain estimate has done as well.
pub trait RestartModel: Debug + Send + Sync {
    fn downtime(&self, circumstances: &Circumstances) -> Option<Bounded>;

    fn slowdown(&self, circumstances: &Circumstances) -> Option<Bounded>;

    /// Which estimate is in use for each of the two, and why.
    fn verdicts(&self) -> &[String];
}

/// A likely value, and how far it may be off.
#[derive(Clone, Copy, Debug)]
pub struct Bounded {
    pub least: f64,
    pub value: f64,
    pub most: f64,
    pub source: Source,
}

/// A load is known as means over slots of this length.
pub const FORECAST_SLOT: Seconds = 600.0;

pub trait LoadForecast: Debug + Send + Sync {
    /// `None` if the forecast is out of date, or does not know this source.
    fn outlook(&self, source_id: &str, now: Moment) -> Option<Outlook>;

    /// The records a second that are to reach it in each [`FORECAST_SLOT`] of the next hours, from the present one on.
    fn coming(&self, source_id: &str, now: Moment) -> Option<&[f64]>;
}

/// What is to reach one source, in records a second.
pub struct Outlook {
    /// The least of the last few minutes. Arrivals far below it show that the forecast is wrong today.
    pub lately: f64,
    /// The highest of the next few minutes, if the load is rising.
    pub soon: Option<f64>,
    /// The top of the climb that is under way or about to begin.
    pub peak: f64,
    pub peak_in: Seconds,
}
