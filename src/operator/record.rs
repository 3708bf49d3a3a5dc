//! The one way to a FlinkAutoscaler's status. Every write is a compare-and-swap by the job's owner.

use std::sync::Arc;

use kube::api::{Api, DynamicObject, PostParams};
use serde_json::json;
use tokio::sync::watch;

use super::autoscaler::{self, Reading, Stored};
use super::cluster::{ApiError, FIELD_MANAGER, Key, call, lane, objects};
use super::context::Context;
use super::shards::{NOT_OWNER, Share};
use crate::api::FlinkAutoscalerStatus as Status;
use crate::control::Keeper;
use crate::engine::{Finding, Memory, MemoryError, Reason, Submission};
use crate::telemetry;

/// How far the rescale that memory knows of has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Idle,
    Applying,
    Verifying,
}

impl Progress {
    fn of(memory: &Memory) -> Self {
        memory.intent.as_ref().map_or(Self::Idle, |intent| intent.applied.map_or(Self::Applying, |_| Self::Verifying))
    }
}

pub struct Record {
    api: Api<DynamicObject>,
    key: Key,
    share: watch::Receiver<Share>,
    reading: Arc<Reading>,
    /// The newest version known, which the watch may not have brought yet.
    latest: Arc<Stored>,
    /// The version whose spec the current step obeys.
    obeyed: Arc<Stored>,
    /// The stored memory that the job's loop has built on.
    memory: Option<String>,
    progress: Progress,
    submission: Option<Submission>,
}

impl Record {
    pub fn new(context: &Context, key: Key, stored: Arc<Stored>) -> Self {
        let (share, reading) = (context.share.clone(), Arc::clone(&context.reading));
        let api = objects(&context.client, Some(&key.namespace), &autoscaler::kind());
        let (latest, obeyed) = (Arc::clone(&stored), stored);
        Self { api, key, share, reading, memory: None, progress: Progress::Idle, submission: None, latest, obeyed }
    }

    /// When the job with this id was submitted, once memory knows of it.
    pub fn start_time(&self, id: &str) -> Option<i64> {
        self.submission.as_ref().filter(|submission| submission.id == id).map(|submission| submission.started)
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    pub fn memory(&self) -> Result<Memory, Finding> {
        let Some(text) = &self.memory else { return Ok(Memory::default()) };
        let memory = serde_json::from_str(text).map_err(MemoryError::Foreign).and_then(Memory::from_json);
        memory.map_err(|error| Reason::MemoryUnreadable.because(format!("cannot use status.memory: {error}")))
    }

    pub fn status(&self) -> &Status {
        &self.latest.status
    }

    /// Begins a step from the watch's version, or from a fresh one if the two disagree on the status.
    pub async fn begin(&mut self, watched: Arc<Stored>) -> Arc<Stored> {
        if watched.status == self.latest.status {
            self.latest = watched;
        } else if let Err(error) = self.read().await {
            tracing::warn!(%error, "cannot read the FlinkAutoscaler");
        }
        self.obeyed = Arc::clone(&self.latest);
        Arc::clone(&self.latest)
    }

    /// Whether someone else has written the memory. The caller must then start again from that.
    pub fn adopt_foreign_memory(&mut self) -> bool {
        let foreign = self.memory != self.latest.status.memory;
        if foreign {
            self.memory.clone_from(&self.latest.status.memory);
            let memory = self.memory().unwrap_or_default();
            (self.progress, self.submission) = (Progress::of(&memory), memory.submission);
        }
        foreign
    }

    /// Fails if the spec, the memory or the releases have changed since the step began: what was decided no longer stands.
    pub async fn write(&mut self, status: &Status) -> Result<(), ApiError> {
        self.swap(|record| {
            let (latest, obeyed) = (&record.latest, &record.obeyed);
            let stands = latest.asks_the_same(obeyed)
                && latest.status.memory == record.memory
                && latest.releases().eq(obeyed.releases());
            stands.then(|| Status { served_by: latest.status.served_by.clone(), ..status.clone() })
        })
        .await?;
        self.memory.clone_from(&status.memory);
        Ok(())
    }

    /// Changes the newest status, whatever else has happened to it.
    pub async fn amend(&mut self, edit: impl Fn(&mut Status)) -> Result<(), ApiError> {
        self.swap(|record| {
            let mut status = record.status().clone();
            edit(&mut status);
            Some(status)
        })
        .await
    }

    /// `next` is asked again after each conflict, and gives up with `None`.
    async fn swap(&mut self, next: impl Fn(&Self) -> Option<Status>) -> Result<(), ApiError> {
        let parameters = PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PostParams::default() };
        for _ in 0..3 {
            let lane = lane().await?;
            if !self.share.borrow().may_act_on(&self.key) {
                return Err(ApiError::Other(NOT_OWNER.to_owned()));
            }
            let Some(status) = next(self) else { break };
            let mut object = DynamicObject::new(&self.key.name, &autoscaler::kind()).data(json!({"status": status}));
            object.metadata.uid.clone_from(&self.latest.reference.uid);
            object.metadata.resource_version.clone_from(&self.latest.reference.resource_version);
            let reply = call(self.api.replace_status(&self.key.name, &parameters, &object)).await;
            drop(lane);
            telemetry::count_status_write(reply.is_ok());
            match reply {
                Ok(written) => {
                    self.latest = Arc::new(self.reading.of(written));
                    return Ok(());
                }
                Err(ApiError::Conflict) => self.read().await?,
                Err(error) => return Err(error),
            }
        }
        Err(ApiError::Conflict)
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        let _lane = lane().await?;
        self.latest = Arc::new(self.reading.of(call(self.api.get(&self.key.name)).await?));
        Ok(())
    }
}

/// For the last look before a request. It takes no lane, as a wait for one would make that look stale.
pub async fn read(context: &Context, key: &Key) -> Result<Stored, ApiError> {
    let api = objects(&context.client, Some(&key.namespace), &autoscaler::kind());
    Ok(context.reading.of(call(api.get(&key.name)).await?))
}

impl Keeper for Record {
    async fn keep(&mut self, memory: &Memory) -> Result<(), String> {
        let status = Status { memory: Some(json!(memory).to_string()), ..self.status().clone() };
        self.write(&status).await.map_err(|error| error.to_string())?;
        self.progress = Progress::of(memory);
        self.submission.clone_from(&memory.submission);
        Ok(())
    }
}
