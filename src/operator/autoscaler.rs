//! A FlinkAutoscaler as the API server holds it, which may not be one that this Weir can read.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::alert::CopiedLabel;
use crate::api::{Fleet, FlinkAutoscaler, FlinkAutoscalerStatus, JobStatus, Mode};
use crate::board::Labels;
use crate::engine::drop_unreadable;

pub struct Stored {
    /// Its spec is the one in force, its metadata is only the annotations that are meant for Weir, and it has no status.
    pub resource: Result<FlinkAutoscaler, String>,
    /// What the installer's limits have changed in the spec.
    pub limited: Vec<String>,
    /// Those for its alerts and metrics, by the names that they have there.
    pub labels: Labels,
    pub status: FlinkAutoscalerStatus,
    pub generation: Option<i64>,
    /// It has the uid and the resource version.
    pub reference: ObjectReference,
}

pub fn kind() -> ApiResource {
    ApiResource::erase::<FlinkAutoscaler>(&())
}

/// What the installer has said of all resources.
#[derive(Default)]
pub struct Reading {
    pub fleet: Fleet,
    pub labels: Vec<CopiedLabel>,
}

impl Reading {
    pub fn of(&self, mut object: DynamicObject) -> Stored {
        let labels = self.labels.iter().filter_map(|label| label.value_in(object.labels())).collect();
        let mut reference = object.object_ref(&kind());
        reference.resource_version = object.metadata.resource_version;
        let mut annotations = object.metadata.annotations;
        if let Some(annotations) = &mut annotations {
            annotations.retain(|name, _| name.starts_with("weir.dev/"));
        }
        let metadata = ObjectMeta { annotations, ..ObjectMeta::default() };
        let mut part = |name| object.data.get_mut(name).map(Value::take).unwrap_or_default();
        let mut status = part("status");
        for field in drop_unreadable::<FlinkAutoscalerStatus>(&mut status, &json!({})) {
            tracing::warn!(reference.namespace, reference.name, "cannot read status.{field}; going on without it");
        }
        let (spec, limited) = match self.fleet.apply(&part("spec")) {
            Ok((spec, limited)) => (Ok(spec), limited),
            Err(error) => (Err(error), Vec::new()),
        };
        Stored {
            limited,
            labels,
            resource: spec
                .map(|spec| FlinkAutoscaler { metadata, spec, status: None })
                .map_err(|error| format!("this Weir cannot read the spec ({error}); is the CRD of another version?")),
            status: serde_json::from_value(status).unwrap_or_default(),
            generation: object.metadata.generation,
            reference,
        }
    }
}

impl Stored {
    /// Whether its owner asks the same of Weir in both.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        self.reference.uid == other.reference.uid
            && self.generation == other.generation
            && self.resource == other.resource
    }

    pub fn releases(&self) -> impl Iterator<Item = &str> {
        self.status.served_by.iter().map(|release| release.name.as_str())
    }

    pub fn claim(&self) -> Option<&JobStatus> {
        if self.resource.as_ref().ok()?.spec.mode == Mode::Auto { self.status.job.as_ref() } else { None }
    }
}
