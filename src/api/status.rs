//! What Weir has found. Levels, causes and reasons are text here, so that a newer Weir may add to them.

#![allow(clippy::doc_markdown, reason = "these comments are shown by kubectl explain")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What Weir has found and done. It is written when it changes in substance, so the numbers in its messages are those
/// of that moment.
#[serde_with::skip_serializing_none]
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FlinkAutoscalerStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: Option<i64>,

    /// The mode that is in force: the resource's own, or else the installer's default. It is `Paused` during a pause.
    pub mode: Option<String>,

    /// Each field of the spec that a limit of Weir's installer has lowered.
    pub limited: Vec<String>,

    /// What Weir is doing, or why it holds still, in one word. The `Rescaling` condition says it in a sentence.
    pub state: Option<String>,

    /// `Ready`: Weir can see the job. `Bottleneck`: a vertex holds the job back. `Rescaling`: a rescale is under way.
    /// `Degraded`: something needs a person's attention. `SizesInSpec`, for a resource of Apache's operator: the next
    /// deploy would not shrink the job. `WithinMaxLag`, with `maxLag`: the job is within that bound, and is not about to
    /// pass it. `ReadyForAuto`, in Recommend mode: nothing would hold a rescale in Auto mode.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// The job that is watched.
    pub job: Option<JobStatus>,

    /// The worst backpressure level in the job: `OK`, `LOW`, `HIGH` or `UNKNOWN`.
    pub level: Option<String>,

    /// How long the oldest unread record has waited, in seconds. It is rounded, is 0 below 10, and follows only a change
    /// of a quarter or more, within about a minute. Absent if Weir cannot tell.
    pub lag_seconds: Option<i64>,

    /// `lagSeconds` for a table, such as `4min`.
    pub lag: Option<String>,

    /// The vertices that hold the job back, at most 50.
    pub bottlenecks: Vec<BottleneckStatus>,

    /// What else is wrong with the job.
    pub problems: Vec<ProblemStatus>,

    /// The job's vertices. Of a larger job, the worst 50.
    pub vertices: Vec<VertexStatus>,

    /// In Recommend mode, the rescale that Weir would send. The annotation `weir.dev/approve`, set to its id, has it
    /// carried out once.
    pub plan: Option<PlanStatus>,

    /// The freeze or the floor that opens next.
    pub next_window: Option<WindowStatus>,

    /// The last rescale that Weir sent.
    pub last_rescale: Option<RescaleStatus>,

    /// What Weir must remember across its own restarts. Its form is Weir's own and may change.
    pub memory: Option<String>,

    /// The alerts that are firing, and who has been told. Its form is Weir's own and may change.
    pub alerts: Option<String>,

    /// The releases of Weir that serve this resource. While there are several, the first watches the job and none
    /// rescales it.
    pub served_by: Vec<ReleaseStatus>,
}

/// A release of Weir, with all its replicas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReleaseStatus {
    /// Its `--lease`, which the chart sets to `NAMESPACE/NAME` of its Deployment. Without one, its host.
    pub name: String,
    /// How often the other releases have asked for a sign of life since it last gave one.
    pub missed_calls: i64,
}

/// A Flink job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobStatus {
    /// The job's id.
    pub id: String,
    /// The job's name.
    pub name: String,
    /// The address at which Weir reaches its cluster.
    pub url: String,
    /// Flink's `start-time`, in milliseconds since 1970. It tells apart jobs that have one fixed id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<i64>,
}

/// A vertex that holds the job back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BottleneckStatus {
    /// The vertex's name.
    pub name: String,
    /// The vertex's id.
    pub id: String,
    /// `Underprovisioned`, `Skew`, `SlowHost`, `GarbageCollection`, `ExternalLimit`, `Network`, `Stuck` or `Unknown`.
    pub cause: String,
}

/// A problem of the job, other than a bottleneck.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProblemStatus {
    /// `RestartLoop`, `Stuck`, `WatermarkStalled`, `LateRecords`, `SinkErrors`, `CheckpointsFailing`, `CheckpointsSlow`,
    /// `StateGrowing`, `MemoryPressure` or `AsyncQueueFull`.
    pub kind: String,
    /// Why it has come about, in one word.
    pub cause: String,
    /// The name of the vertex at which it is.
    pub vertex: Option<String>,
    /// The id of the TaskManager on which it is.
    pub task_manager: Option<String>,
    /// When it began, or else when Weir first saw it.
    pub since: Time,
    /// What shows it, with the numbers of the moment at which the status was written.
    pub evidence: String,
    /// The setting or the change of code that mends it.
    pub advice: String,
    /// The kind of the problem that brings it about, if another does.
    pub symptom_of: Option<String>,
}

/// One operator, or a chain of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct VertexStatus {
    /// The vertex's name.
    pub name: String,
    /// The vertex's id.
    pub id: String,
    /// How much of the time its most blocked subtask waits on the next vertex: `OK` up to 10%, `LOW` up to 50%, `HIGH`
    /// above, or `UNKNOWN`.
    pub level: String,
    /// The subtasks that run.
    pub parallelism: i64,
    /// The subtasks that Weir would give it.
    pub recommended_parallelism: i64,
}

/// One opening of a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WindowStatus {
    /// `Freeze` or `Floor`.
    pub kind: String,
    /// When it opens.
    pub opens: Time,
    /// When it closes.
    pub closes: Time,
}

/// A plan that waits for approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlanStatus {
    /// It stays the same for as long as the plan's sizes will do, and is never given to another plan.
    pub id: String,
    /// What it changes, why, and the command that approves it.
    pub message: String,
}

/// A rescale.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RescaleStatus {
    /// When it was sent.
    pub time: Time,
    /// What it changed, and why.
    pub message: String,
    /// What it was expected to cost.
    pub predicted: Option<PredictedCost>,
    /// What it has been seen to cost.
    pub actual: Option<ActualCost>,
}

/// What a rescale is expected to cost. Times count from the request.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PredictedCost {
    /// The slots that the job holds afterwards.
    pub slots: i64,
    /// How often the job restarts, at most.
    pub restarts: Option<i64>,
    /// The TaskManagers that must start for it.
    pub new_task_managers: Option<i64>,
    /// The TaskManagers that are to go after it, at least.
    pub freed_task_managers: Option<i64>,
    /// How long the job processes nothing, over all its restarts.
    pub downtime_seconds: i64,
    /// The soonest that the backlog is gone, with balanced subtasks. Absent if that is never, or unknown.
    pub catch_up_lower_seconds: Option<i64>,
    /// The latest that the backlog is gone, by the fullest subtask. Absent if that is never, or unknown.
    pub catch_up_upper_seconds: Option<i64>,
    /// `Plain`, or `Forest` once past rescales give the better estimate.
    pub estimator: String,
}

/// What a rescale has cost.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ActualCost {
    /// How often the job restarted until it ran at the new sizes.
    pub restarts: Option<i64>,
    /// The TaskManagers that have gone since a scale-down that was to free some, once that has been checked.
    pub freed_task_managers: Option<i64>,
    /// How long the job processed nothing. While further restarts are to come, it is 0.
    pub downtime_seconds: i64,
    /// From the request until the backlog was gone. If that was before Weir's first sample of the new run, until then.
    pub catch_up_seconds: Option<i64>,
}
