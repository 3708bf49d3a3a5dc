//! Calls to the Kubernetes API, each with a time limit.

use std::time::Duration;

use kube::api::{Api, ApiResource, DynamicObject, ObjectMeta, PatchParams};
use tokio::sync::{Semaphore, SemaphorePermit};

pub const FIELD_MANAGER: &str = "weir";
const TIME_LIMIT: Duration = Duration::from_secs(10);
const LONGEST_QUEUE: Duration = Duration::from_secs(30);

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, derive_more::Display)]
#[display("{namespace}/{name}")]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of(metadata: &ObjectMeta) -> Self {
        let namespace = metadata.namespace.clone().unwrap_or_default();
        Self { namespace, name: metadata.name.clone().unwrap_or_default() }
    }

    /// Every reference of a FlinkAutoscaler is followed through here, and so stays in its namespace.
    pub fn sibling(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.to_owned() }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("the resource was changed meanwhile, and Weir will try again")]
    Conflict,
    #[error("{0}")]
    Other(String),
}

impl ApiError {
    /// The error, with the chart value that grants the right if that is what is missing.
    pub fn explain(&self, permission: &str) -> String {
        match self {
            Self::Forbidden(_) => format!("Weir may not; install its chart with permissions.{permission}=true"),
            other => other.to_string(),
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                403 => Self::Forbidden(status.message),
                404 => Self::NotFound(status.message),
                409 => Self::Conflict,
                _ => Self::Other(status.message),
            },
            other => {
                Self::Other(format!("the call to the API server failed: {}", anyhow::Error::from(other).root_cause()))
            }
        }
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    // Boxed, or every job's task would carry room for the largest request all the time.
    let reply = match tokio::time::timeout(TIME_LIMIT, Box::pin(request)).await {
        Ok(reply) => reply.map_err(ApiError::from),
        Err(_) => Err(ApiError::Other(format!("the API server did not answer within {TIME_LIMIT:?}"))),
    };
    crate::telemetry::count_kubernetes_request(!matches!(reply, Err(ApiError::Other(_) | ApiError::Forbidden(_))));
    reply
}

/// A place among the calls that every job makes for itself. Each call in flight takes a connection, and a fleet that
/// starts would open one for every job. Leases do not queue here, so a backlog costs no replica its membership.
pub async fn lane() -> Result<SemaphorePermit<'static>, ApiError> {
    static LANES: Semaphore = Semaphore::const_new(8);
    let lane = tokio::time::timeout(LONGEST_QUEUE, LANES.acquire()).await.ok().and_then(Result::ok);
    lane.ok_or_else(|| ApiError::Other(format!("the API server has been busy with other jobs for {LONGEST_QUEUE:?}")))
}

/// The objects of one kind, in one namespace or in all.
pub fn objects(client: &kube::Client, namespace: Option<&str>, kind: &ApiResource) -> Api<DynamicObject> {
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, kind),
        None => Api::all_with(client.clone(), kind),
    }
}

pub fn as_weir() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}
