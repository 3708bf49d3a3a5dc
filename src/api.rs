//! The FlinkAutoscaler resource. `crds/` is generated from these types, and their comments are its documentation.

mod duration;
#[cfg(test)]
mod fuzz;
pub(crate) mod manifest;
mod policy;
mod spec;
mod status;
mod target;
mod timetable;
mod window;

pub use duration::Duration;
pub(crate) use policy::{APPROVE, SpecError};
pub use spec::{
    FlinkAutoscaler, FlinkAutoscalerSpec, Floor, Mode, ScaleDown, Strategy, VertexFloor, VertexRule, Window,
};
pub use status::{
    ActualCost, BottleneckStatus, FlinkAutoscalerStatus, JobStatus, PlanStatus, PredictedCost, ProblemStatus,
    ReleaseStatus, RescaleStatus, VertexStatus, WindowStatus,
};
pub use target::{Kafka, Target, TaskManagers, Workload};

use kube::CustomResourceExt;
use serde_json::Value;

/// The `CustomResourceDefinition`, as it is installed.
pub(crate) fn definition() -> Value {
    let mut definition = serde_json::json!(FlinkAutoscaler::crd());
    unwrap_descriptions(&mut definition);
    definition
}

/// Comments are wrapped for the source; `kubectl explain` wraps them again for the terminal.
fn unwrap_descriptions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            if let Some(Value::String(text)) = fields.get_mut("description") {
                *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            }
            fields.values_mut().for_each(unwrap_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(unwrap_descriptions),
        _ => {}
    }
}
