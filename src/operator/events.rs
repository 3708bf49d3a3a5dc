//! Kubernetes Events. Those about a state come from changes of the stored status, so a restart repeats none.
//!
//! kube's recorder would fold a second rescale into the first one's Event, and keep the first one's text.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::time::Instant;

use super::cluster::{call, lane};
use super::status::{BOTTLENECK, DEGRADED, RESCALING, SIZES_IN_SPEC, condition};
use crate::api::FlinkAutoscalerStatus as Status;
use crate::engine::{Class, Finding, Reason};

/// The API server's limit, in bytes.
const LONGEST_NOTE: usize = 1024;
/// A state that comes and goes is told at most this often.
const REPEAT_AFTER: Duration = Duration::from_mins(10);
/// Nothing tells a new resource from one that a backup has brought back without its status.
const AFRESH: &str = "Weir is watching this job for the first time. If the resource was restored without its status, Weir has lost \
    the sizes that failed, today's count of rescales and any rescale that was under way";

pub struct Events {
    api: Api<Event>,
    regarding: ObjectReference,
    told: HashMap<String, Instant>,
}

impl Events {
    pub fn new(client: &kube::Client, regarding: &ObjectReference) -> Self {
        let api = Api::namespaced(client.clone(), regarding.namespace.as_deref().unwrap_or_default());
        Self { api, regarding: ObjectReference { resource_version: None, ..regarding.clone() }, told: HashMap::new() }
    }

    pub async fn happened(&mut self, finding: &Finding) {
        let Finding { reason, message, .. } = finding;
        self.publish(&reason.to_string(), reason.problem().is_some(), message, &finding.disclosed().message).await;
    }

    /// `to_log` is `after` without what exceptions say.
    pub async fn changed(&mut self, before: &Status, after: &Status, to_log: &Status) {
        if before.conditions.is_empty() {
            self.happened(&Reason::StartingAfresh.because(AFRESH)).await;
        }
        for (new, logged) in after.problems.iter().zip(&to_log.problems) {
            let is_new = new.symptom_of.is_none() && before.problems.iter().all(|old| old.kind != new.kind);
            if is_new && self.told.get(&new.kind).is_none_or(|at| at.elapsed() > REPEAT_AFTER) {
                let [logged, note] = [logged, new].map(|one| format!("{}. Advice: {}", one.evidence, one.advice));
                self.publish(&new.kind, true, &logged, &note).await;
            }
        }
        for new in &after.conditions {
            let old = condition(before, &new.type_);
            if old.is_some_and(|old| (&old.status, &old.reason) == (&new.status, &new.reason)) {
                continue;
            }
            let was_true = old.is_some_and(|old| old.status == "True");
            let (reason, is_warning) = match (new.type_.as_str(), new.status.as_str()) {
                (BOTTLENECK, "True") if !was_true => ("BottleneckFound", true),
                (BOTTLENECK, "True") => ("CauseChanged", true),
                (BOTTLENECK, "False") if was_true => ("BottleneckCleared", false),
                (DEGRADED, "True") | (SIZES_IN_SPEC, "False") => (new.reason.as_str(), true),
                (RESCALING, _) if new.reason.parse().is_ok_and(|reason: Reason| reason.class() == Class::Held) => {
                    (new.reason.as_str(), false)
                }
                _ => continue,
            };
            if self.told.get(reason).is_none_or(|at| at.elapsed() > REPEAT_AFTER) {
                let logged = condition(to_log, &new.type_).map_or("", |logged| &logged.message);
                self.publish(reason, is_warning, logged, &new.message).await;
            }
        }
    }

    /// An Event is a courtesy: failing to make one stops nothing.
    async fn publish(&mut self, reason: &str, is_warning: bool, logged: &str, note: &str) {
        if is_warning {
            tracing::warn!(reason, "{logged}");
        } else {
            tracing::info!(reason, "{logged}");
        }
        self.told.insert(reason.to_owned(), Instant::now());
        let name = self.regarding.name.as_deref().unwrap_or_default();
        let generate_name = Some(format!("{}-", cut(name, 50).trim_end_matches('.')));
        let note = if note.len() > LONGEST_NOTE { format!("{}...", cut(note, LONGEST_NOTE - 3)) } else { note.into() };
        let event = Event {
            metadata: ObjectMeta { generate_name, ..ObjectMeta::default() },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(reason.to_owned()),
            note: Some(note),
            action: Some("Autoscale".to_owned()),
            regarding: Some(self.regarding.clone()),
            reporting_controller: Some("weir.dev/operator".to_owned()),
            reporting_instance: Some(std::env::var("HOSTNAME").unwrap_or_else(|_| "weir".to_owned())),
            ..Event::default()
        };
        let create = async {
            let _lane = lane().await?;
            call(self.api.create(&PostParams::default(), &event)).await
        };
        if let Err(error) = create.await {
            tracing::warn!(%error, "cannot record an Event");
        }
    }
}

fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}
