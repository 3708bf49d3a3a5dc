//! The parts of Flink's replies that Weir reads. They are the same from 1.18 to 2.3 unless a field is optional.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Flink writes some numbers as strings, and an unknown one as the string "NaN". No real count is negative or vast.
fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Ok(signed(deserializer)?.filter(|number| *number >= 0.0))
}

/// `Long.MIN_VALUE`, which stands for no watermark, is vast.
fn signed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    // As a tree, a vast list in a number's place would take many times the memory of its text.
    let number = Box::<RawValue>::deserialize(deserializer)?.get().trim_matches('"').parse().ok();
    Ok(number.filter(|number: &f64| number.abs() < 1e18))
}

#[derive(Deserialize)]
pub struct JobList {
    pub jobs: Vec<JobEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct JobEntry {
    pub jid: String,
    pub name: String,
    pub state: String,
    #[serde(default)]
    pub start_time: f64,
    #[serde(default)]
    pub end_time: f64,
    #[serde(default)]
    pub duration: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct JobDetails {
    pub state: String,
    pub start_time: i64,
    pub now: f64,
    pub timestamps: Timestamps,
    pub vertices: Vec<JobVertex>,
    #[serde(default)]
    pub plan: Plan,
}

#[derive(Deserialize)]
pub struct Timestamps {
    #[serde(rename = "RUNNING")]
    pub running: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobVertex {
    pub id: String,
    pub name: String,
    pub slot_sharing_group_id: Option<String>,
    pub max_parallelism: i64,
    pub parallelism: i64,
    #[serde(rename = "start-time")]
    pub start_time: f64,
    #[serde(default, rename = "end-time")]
    pub end_time: i64,
    pub tasks: TaskCounts,
    pub metrics: IoMetrics,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub struct TaskCounts {
    pub running: u32,
    pub finished: u32,
    #[serde(default)]
    pub failed: u32,
}

#[serde_with::apply(Option<f64> => #[serde(deserialize_with = "number")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct IoMetrics {
    pub read_records_complete: bool,
    pub read_records: Option<f64>,
    pub write_records: Option<f64>,
    pub read_bytes: Option<f64>,
    pub write_bytes: Option<f64>,
    pub accumulated_busy_time: Option<f64>,
    pub accumulated_idle_time: Option<f64>,
    pub accumulated_backpressured_time: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    #[serde(rename = "type")]
    pub kind: String,
    pub nodes: Vec<PlanNode>,
}

#[derive(Deserialize)]
pub struct PlanNode {
    pub id: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub inputs: Vec<PlanInput>,
}

#[derive(Deserialize)]
pub struct PlanInput {
    pub id: String,
    #[serde(default)]
    pub ship_strategy: String,
}

#[derive(Deserialize)]
pub struct VertexDetails {
    pub subtasks: Vec<SubtaskDetails>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SubtaskDetails {
    #[serde(default)]
    pub status: String,
    #[serde(default)]
    pub end_time: i64,
    pub metrics: IoMetrics,
    #[serde(default)]
    pub taskmanager_id: String,
    #[serde(default)]
    pub status_duration: StatusDuration,
}

/// In milliseconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "UPPERCASE")]
pub struct StatusDuration {
    pub deploying: Option<f64>,
    pub initializing: Option<f64>,
    pub running: Option<f64>,
}

/// A metric's name, and its value if that was asked for.
#[derive(Deserialize)]
pub struct Metric {
    pub id: String,
    #[serde(default, deserialize_with = "number")]
    pub value: Option<f64>,
}

/// A metric's name, and its values over all subtasks or TaskManagers if they were asked for.
#[serde_with::apply(Option<f64> => #[serde(default, deserialize_with = "number")])]
#[derive(Deserialize)]
pub struct Aggregate {
    pub id: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub avg: Option<f64>,
    pub sum: Option<f64>,
}

/// The same for a source's metrics, where a lag is negative if the producer's clock is ahead.
#[serde_with::apply(Option<f64> => #[serde(default, deserialize_with = "signed")])]
#[derive(Deserialize)]
pub struct SignedAggregate {
    pub id: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub avg: Option<f64>,
    pub sum: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Overview {
    pub taskmanagers: u32,
    pub slots_total: u32,
    pub slots_available: u32,
    #[serde(default)]
    pub jobs_running: u32,
    pub flink_version: String,
}

#[derive(Deserialize)]
pub struct Setting {
    pub key: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskManager {
    pub id: String,
    /// Its RPC address.
    pub path: String,
    #[serde(rename = "slotsNumber")]
    pub slots: u32,
    pub free_slots: u32,
    pub memory_configuration: Option<MemoryConfiguration>,
    pub total_resource: Option<TotalResource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TotalResource {
    pub cpu_cores: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskManagerDetails {
    pub allocated_slots: Vec<AllocatedSlot>,
    #[serde(default)]
    pub metrics: JvmMetrics,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JvmMetrics {
    pub garbage_collectors: Vec<Collector>,
}

#[derive(Deserialize)]
pub struct Collector {
    pub count: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AllocatedSlot {
    pub job_id: String,
}

#[derive(Deserialize)]
pub struct TaskManagerList {
    pub taskmanagers: Vec<TaskManager>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MemoryConfiguration {
    #[serde(default, deserialize_with = "number")]
    pub task_heap: Option<f64>,
    pub total_process_memory: Option<f64>,
}

#[derive(Deserialize)]
pub struct Requirement {
    pub parallelism: ParallelismBounds,
}

/// -1 stands for the least and the most that the vertex allows.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParallelismBounds {
    pub lower_bound: i64,
    pub upper_bound: i64,
}

#[derive(Clone, Deserialize)]
pub struct CheckpointConfig {
    /// The largest 64-bit integer when checkpointing is off.
    #[serde(deserialize_with = "number")]
    pub interval: Option<f64>,
    pub timeout: f64,
    #[serde(default)]
    pub state_backend: String,
    #[serde(default)]
    pub unaligned_checkpoints: bool,
    #[serde(default)]
    pub externalization: Externalization,
}

#[derive(Clone, Default, Deserialize)]
pub struct Externalization {
    pub enabled: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct JobConfig {
    pub execution_config: ExecutionConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ExecutionConfig {
    pub restart_strategy: String,
}

#[derive(Deserialize)]
pub struct JobStatus {
    pub status: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadDump {
    pub thread_infos: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub thread_name: String,
    pub stringified_thread_info: String,
}

#[derive(Deserialize)]
pub struct CheckpointStats {
    pub counts: CheckpointCounts,
    pub latest: LatestCheckpoints,
    pub history: Vec<CheckpointEntry>,
}

#[derive(Deserialize)]
pub struct CheckpointCounts {
    pub in_progress: u32,
}

#[derive(Deserialize)]
pub struct LatestCheckpoints {
    pub completed: Option<CheckpointEntry>,
    pub restored: Option<Restored>,
    pub failed: Option<CheckpointEntry>,
}

#[derive(Deserialize)]
pub struct CheckpointEntry {
    pub id: u64,
    pub status: String,
    pub is_savepoint: bool,
    pub trigger_timestamp: f64,
    pub end_to_end_duration: f64,
    pub state_size: f64,
    /// The part of that which it had to write.
    #[serde(default)]
    pub checkpointed_size: f64,
    pub failure_message: Option<String>,
    /// By vertex id; filled in only by the route for one checkpoint.
    #[serde(default)]
    pub tasks: BTreeMap<String, VertexCheckpoint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct VertexCheckpoint {
    pub num_subtasks: u32,
    pub num_acknowledged_subtasks: u32,
    pub end_to_end_duration: f64,
    pub state_size: f64,
    /// The part of that which is records in flight, in an unaligned checkpoint.
    pub persisted_data: f64,
}

#[derive(Deserialize)]
pub struct Restored {
    #[serde(default)]
    pub id: u64,
    pub restore_timestamp: f64,
}

#[derive(Deserialize)]
pub struct Trigger {
    #[serde(rename = "request-id")]
    pub id: String,
}

#[derive(Deserialize)]
pub struct TriggerStatus {
    /// There once the checkpoint has ended.
    pub operation: Option<TriggerResult>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TriggerResult {
    /// Absent if it failed.
    pub checkpoint_id: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exceptions {
    pub exception_history: ExceptionHistory,
    /// Gone in 2.x.
    #[serde(rename = "root-exception")]
    pub root_exception: Option<String>,
}

#[derive(Deserialize)]
pub struct ExceptionHistory {
    pub entries: Vec<ExceptionEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionEntry {
    pub task_name: Option<String>,
    pub task_manager_id: Option<String>,
    pub stacktrace: String,
    pub timestamp: i64,
}
