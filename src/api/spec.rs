//! What the job's owner asks for.
//!
//! Unknown fields are ignored here, so that an older Weir keeps running under a newer CRD. The API server and
//! [`manifest`](super::manifest) are the ones that refuse them.

#![allow(clippy::doc_markdown, reason = "these comments are shown by kubectl explain")]
#![allow(clippy::duplicated_attributes, reason = "printer columns share a type")]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_inline_default::serde_inline_default;

use super::{Duration, FlinkAutoscalerStatus, Target};

/// Flink's own limit.
pub(super) const MAX_PARALLELISM: i32 = 32_768;
const UTC: &str = "UTC";
/// The API server knows the zones, and refuses a value on which a rule cannot be worked out.
const IS_ZONE: &str = "timestamp('2020-01-01T00:00:00Z').getHours(self) >= 0";
const VERTEX_ID: &str = "^[0-9a-fA-F]{32}$";

/// Which job to watch, and how far Weir may go in rescaling it.
#[serde_inline_default]
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "FlinkAutoscaler",
    namespaced,
    shortname = "fas",
    status = "FlinkAutoscalerStatus",
    derive = "PartialEq",
    attr = "non_exhaustive",
    doc = "Watches one Flink job, names the vertex that holds it back, and rescales it when that will help.",
    printcolumn(name = "Mode", type_ = "string", json_path = ".status.mode"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Bottleneck", type_ = "string", json_path = ".status.bottlenecks[0].name"),
    printcolumn(name = "Cause", type_ = "string", json_path = ".status.bottlenecks[0].cause"),
    printcolumn(name = "Level", type_ = "string", json_path = ".status.level"),
    printcolumn(name = "Lag", type_ = "string", json_path = ".status.lag"),
    printcolumn(name = "Last rescale", type_ = "date", json_path = ".status.lastRescale.time"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.writeOverrides) || !self.writeOverrides || has(self.target.flinkDeployment) || has(self.target.flinkSessionJob)",
    "message": "writeOverrides needs target.flinkDeployment or target.flinkSessionJob",
}]))]
#[non_exhaustive]
pub struct FlinkAutoscalerSpec {
    /// The job, and how to reach it.
    pub target: Target,

    /// `Recommend` does everything but the rescale. `Auto` rescales too.
    #[serde(default)]
    pub mode: Mode,

    /// `Bottleneck` grows only the vertices that hold the job back now. `LookAhead` also grows, in the same restart,
    /// those that the freed flow would saturate.
    #[serde(default)]
    pub strategy: Strategy,

    /// How late the job may be: from 10s to 30d. Weir then keeps it within that at the least cost, rides out the spikes
    /// that fit, and uses a forecast where it has a history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_lag: Option<Duration>,

    /// The time zone whose days the forecast follows, such as `Europe/Berlin`.
    #[serde_inline_default(UTC.into())]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-validations" = [
        {"rule": IS_ZONE, "message": "must be a time zone, such as Europe/Berlin"},
    ]))]
    pub time_zone: String,

    /// The share of time that a subtask should be busy at the steady load. With `maxLag`, it counts only while that
    /// bound cannot be kept.
    #[serde_inline_default(70)]
    #[schemars(range(min = 10, max = 100))]
    pub target_utilization_percent: i32,

    /// How soon a backlog should be drained, the restart's own included: from 10s to 30d. A shorter time buys more
    /// subtasks. With `maxLag`, it counts only for a job that is already later than that.
    #[serde_inline_default("10m".into())]
    pub catch_up_within: Duration,

    /// When to give subtasks back.
    #[serde(default)]
    pub scale_down: ScaleDown,

    /// The most slots that the job may hold. By default, the larger of 128 and what it was submitted with.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_slots: Option<i32>,

    /// Where the jobs of one Flink cluster are short of slots, the higher priority is served first, and may take slots
    /// that a lower one needs.
    #[serde(default)]
    #[schemars(range(min = -1_000_000, max = 1_000_000))]
    pub priority: i32,

    /// The most rescales in any 24 hours. An urgent scale-up may pass it. The more of them are used, the more a
    /// scale-down must save.
    #[serde_inline_default(12)]
    #[schemars(range(min = 1, max = 1000))]
    pub max_rescales_per_day: i32,

    /// Lets Weir restart a job although that may lose its state or records: one that has no checkpoint to restore, one
    /// whose source cannot read again, one that gives up after a few failures and then keeps no checkpoint, or, by
    /// its overrides, one whose `upgradeMode` is `stateless`.
    #[serde(default)]
    pub allow_state_loss: bool,

    /// Lets Weir keep the sizes in `pipeline.jobvertex-parallelism-overrides` of the FlinkDeployment or
    /// FlinkSessionJob, so that they outlive the next deploy. A job that cannot be rescaled in place is then rescaled
    /// by a redeploy.
    #[serde(default)]
    pub write_overrides: bool,

    /// Grows the job once, ahead of a daily or weekly peak that its history has shown to recur. Weir must keep a
    /// history.
    #[serde(default)]
    pub forecast: bool,

    /// Bounds on the parallelism of vertices. The first rule that matches a vertex applies to it.
    #[schemars(length(max = 128))]
    pub vertices: Vec<VertexRule>,

    /// Windows in which the job is not rescaled, except to undo a rescale that left it failing.
    #[schemars(length(max = 16))]
    pub freezes: Vec<Window>,

    /// Windows in which vertices have a least parallelism, ahead of a known peak. A `max` in `vertices` beats a floor.
    #[schemars(length(max = 16))]
    pub floors: Vec<Floor>,
}

impl FlinkAutoscalerSpec {
    /// Every other field is at its default.
    #[must_use]
    #[expect(clippy::expect_used, clippy::missing_panics_doc, reason = "only the target is required")]
    pub fn new(target: Target) -> Self {
        let defaults = serde_json::from_value(serde_json::json!({"target": {}}));
        Self { target, ..defaults.expect("every other field has a default") }
    }
}

/// Whether Weir acts on what it finds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Mode {
    #[default]
    Recommend,
    Auto,
}

/// Which vertices a scale-up grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Strategy {
    #[default]
    LookAhead,
    Bottleneck,
}

/// When to give subtasks back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ScaleDown {
    /// Whether the job is ever made smaller.
    pub enabled: bool,

    /// How long the need must stay low first, at least: from 10s to 30d. By default 30m, or twice `maxLag` if that is
    /// shorter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Duration>,
}

impl Default for ScaleDown {
    fn default() -> Self {
        Self { enabled: true, after: None }
    }
}

/// Bounds on the vertices that match, and whether they may be rescaled.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.name) != has(self.id)", "message": "set either name or id"},
    {"rule": "!has(self.min) || !has(self.max) || self.min <= self.max", "message": "min must not be above max"},
]))]
#[non_exhaustive]
pub struct VertexRule {
    /// The vertex's name, as Flink shows it. Only `*` is special: it stands for any text. If no vertex has the name, it
    /// finds the vertices that chain an operator of that name.
    #[schemars(length(min = 1, max = 1024))]
    pub name: Option<String>,

    /// The vertex's id.
    #[schemars(length(max = 32), regex(pattern = VERTEX_ID))]
    pub id: Option<String>,

    /// The least parallelism.
    #[schemars(range(min = 1, max = MAX_PARALLELISM))]
    pub min: Option<i32>,

    /// The greatest parallelism.
    #[schemars(range(min = 1, max = MAX_PARALLELISM))]
    pub max: Option<i32>,

    /// `true` vouches that a vertex which Weir would leave alone, such as a legacy source, can be rescaled without
    /// losing, repeating or reordering records. `false` keeps any vertex at its size. The first rule that matches a
    /// vertex and sets this counts. To vouch for a chain, name all of it.
    pub scalable: Option<bool>,
}

/// A span of time that recurs, or comes once.
#[serde_inline_default]
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.schedule) != has(self.start)", "message": "set either schedule or start"},
]))]
#[non_exhaustive]
pub struct Window {
    /// When the window opens, in the five fields of a CronJob: minute, hour, day of month, month and day of week
    /// (Sunday is 0 or 7). `0 9 * * 1-5` is nine o'clock on weekdays.
    #[schemars(length(max = 128), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^ *(@[a-z]+|[^ ]+( +[^ ]+){4}) *$')",
        "message": "must have five fields: minute, hour, day of month, month and day of week",
    }, {
        "rule": "!self.matches('^ *([^ ]*[-,])?0*([6-9][0-9]|[1-9][0-9]{2,})|^ *[^ ]+ +([^ ]*[-,])?0*(2[4-9]|[3-9][0-9]|[1-9][0-9]{2,})')",
        "message": "must have a minute from 0 to 59, and an hour from 0 to 23",
    }, {
        "rule": "!self.matches('^ *([^ ]+ +){2}(([^ ]*[-,])?0*(3[2-9]|[4-9][0-9])|[^ ]+ +(([^ ]*[-,])?0*(1[3-9]|[2-9][0-9])|[^ ]+ +([^ ]*[-,])?0*([89]|[1-9][0-9])))')",
        "message": "must have a day of month up to 31, a month up to 12, and a day of week up to 7",
    }]))]
    pub schedule: Option<String>,

    /// In place of a schedule, the date and time at which the window opens once, such as `2027-11-26T08:00`. It has no
    /// effect after it has closed.
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [{
        "rule": "self.matches('^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]$')",
        "message": "must be a date and a time, such as 2027-11-26T08:00",
    }]))]
    pub start: Option<String>,

    /// How long the window stays open: from 10s to 30d.
    pub duration: Duration,

    /// The time zone of the schedule or the start, such as `Europe/Berlin`.
    #[serde_inline_default(UTC.into())]
    #[schemars(length(min = 1, max = 64), extend("x-kubernetes-validations" = [
        {"rule": IS_ZONE, "message": "must be a time zone, such as Europe/Berlin"},
    ]))]
    pub time_zone: String,
}

impl Window {
    /// In UTC.
    #[must_use]
    pub fn new(schedule: &str, duration: Duration) -> Self {
        Self { schedule: Some(schedule.to_owned()), start: None, duration, time_zone: UTC.into() }
    }
}

/// A least parallelism for a span of time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, derive_more::Constructor)]
#[non_exhaustive]
pub struct Floor {
    #[serde(flatten)]
    pub window: Window,

    /// The vertices to raise while the window is open.
    #[schemars(length(min = 1, max = 64))]
    pub vertices: Vec<VertexFloor>,
}

/// The least parallelism of the vertices that match.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.name) != has(self.id)", "message": "set either name or id"},
]))]
#[non_exhaustive]
pub struct VertexFloor {
    /// The vertex's name, as Flink shows it. Only `*` is special: it stands for any text. If no vertex has the name, it
    /// finds the vertices that chain an operator of that name.
    #[schemars(length(min = 1, max = 1024))]
    pub name: Option<String>,

    /// The vertex's id.
    #[schemars(length(max = 32), regex(pattern = VERTEX_ID))]
    pub id: Option<String>,

    /// The least parallelism.
    #[schemars(range(min = 1, max = MAX_PARALLELISM))]
    pub min: i32,
}
