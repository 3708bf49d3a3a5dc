//! A value that all replicas share. It stands in one Lease, which they change by compare-and-swap.

use std::marker::PhantomData;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::api::{Api, PostParams};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::cluster::{ApiError, call};

/// In a surge hundreds of jobs ask, and they share one reading.
const FRESH_FOR: Duration = Duration::from_secs(2);

pub struct Ledger<T> {
    /// Without it, the Lease is only ever in memory.
    shared: Option<Api<Lease>>,
    pub name: String,
    annotation: &'static str,
    last_read: Mutex<(Lease, Option<Instant>)>,
    value: PhantomData<T>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned> Ledger<T> {
    pub fn new(shared: Option<Api<Lease>>, name: String, annotation: &'static str) -> Self {
        Self { shared, name, annotation, last_read: Mutex::default(), value: PhantomData }
    }

    /// Writes only if `edit` changes the value, and asks it again after a conflict. Returns its last answer.
    pub async fn change<R>(&self, edit: impl Fn(&mut T) -> R) -> Result<R, ApiError> {
        let mut guard = self.last_read.lock().await;
        let (lease, read_at) = &mut *guard;
        for _ in 0..3 {
            if let Some(api) = &self.shared
                && read_at.is_none_or(|at| at.elapsed() > FRESH_FOR)
            {
                *lease = call(api.get_opt(&self.name)).await?.unwrap_or_default();
                *read_at = Some(Instant::now());
            }
            let written = lease.annotations().get(self.annotation);
            let before: T = written.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
            let mut after = before.clone();
            let answer = edit(&mut after);
            if after == before {
                return Ok(answer);
            }
            let mut changed = lease.clone();
            changed.metadata.name = Some(self.name.clone());
            changed.annotations_mut().insert(self.annotation.to_owned(), serde_json::json!(after).to_string());
            let stored = match &self.shared {
                None => Ok(changed),
                Some(api) if lease.metadata.uid.is_none() => call(api.create(&PostParams::default(), &changed)).await,
                Some(api) => call(api.replace(&self.name, &PostParams::default(), &changed)).await,
            };
            match stored {
                Ok(stored) => {
                    *lease = stored;
                    return Ok(answer);
                }
                Err(ApiError::Conflict) => *read_at = None,
                Err(error) => return Err(error),
            }
        }
        Err(ApiError::Conflict)
    }
}
