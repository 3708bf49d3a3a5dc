//! The FlinkAutoscaler resource. `crds/` is generated from these types, and their comments are its documentation.

mod duration;
mod fields;
mod fleet;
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
pub(crate) use fields::SpecError;
pub(crate) use fleet::{Fleet, FleetLimits};
pub(crate) use policy::APPROVE;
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
    describe_defaults(&mut definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]);
    definition
}

/// The API server would store a schema's defaults in every resource, where they would hide the installer's. Those within
/// a list stay, as a list is never merged.
fn describe_defaults(schema: &mut Value) {
    for field in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|all| all.values_mut())
    {
        if let Some(default) =
            field.as_object_mut().and_then(|field| field.remove("default")).filter(|value| !value.is_object())
        {
            let (text, default) = (field["description"].as_str().unwrap_or_default(), default.to_string());
            field["description"] = format!("{text} By default, `{}`.", default.trim_matches('"')).into();
        }
        describe_defaults(field);
    }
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
