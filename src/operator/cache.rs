//! One watch for each kind, shared by all jobs, that keeps only what Weir needs of each object.
//!
//! Objects arrive untyped, so that none can end the watch by being malformed.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Api, ApiResource, DynamicObject, WatchParams};
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use tokio::sync::watch::{self, Receiver, Sender};

use super::cluster::{ApiError, Key, call, objects};

const ASK_AGAIN: Duration = Duration::from_secs(5);

pub type Objects<T> = BTreeMap<Key, Arc<T>>;

/// `None` until the first listing has ended, one way or the other.
pub type State<T> = Option<Result<Objects<T>, ApiError>>;

type Read<T> = dyn Fn(DynamicObject) -> T + Send + Sync;

pub struct Cache<T> {
    api: Api<DynamicObject>,
    read: Arc<Read<T>>,
    selector: Option<String>,
    fails_once_forbidden: bool,
    state: OnceLock<Receiver<State<T>>>,
}

impl<T: From<DynamicObject> + Send + Sync + 'static> Cache<T> {
    /// The watch begins with the first look-up, so a kind that nobody names costs nothing and need not be installed.
    pub fn new(client: &kube::Client, namespace: Option<&str>, kind: &ApiResource) -> Self {
        Self::reading(objects(client, namespace, kind), T::from)
    }
}

impl<T: Send + Sync + 'static> Cache<T> {
    /// `read` gives what is to be kept of an object.
    pub fn reading(api: Api<DynamicObject>, read: impl Fn(DynamicObject) -> T + Send + Sync + 'static) -> Self {
        Self { api, read: Arc::new(read), selector: None, fails_once_forbidden: false, state: OnceLock::new() }
    }

    /// Only the objects whose labels match.
    pub fn selecting(self, selector: Option<&str>) -> Self {
        Self { selector: selector.map(str::to_owned), ..self }
    }

    /// When the right to watch is missing or lost, look-ups fail. They would otherwise go on from the last listing, in
    /// which a new rival never shows.
    pub fn failing_once_forbidden(self) -> Self {
        Self { fails_once_forbidden: true, ..self }
    }

    pub async fn get(&self, key: &Key) -> Result<Option<Arc<T>>, ApiError> {
        self.read(|objects| objects.get(key).cloned()).await
    }

    pub async fn keys(&self) -> Result<Vec<Key>, ApiError> {
        self.read(|objects| objects.keys().cloned().collect()).await
    }

    /// It signals each change.
    pub fn state(&self) -> Receiver<State<T>> {
        let state = self.state.get_or_init(|| {
            let (sender, receiver) = watch::channel(None);
            let (api, read, ends_if_forbidden) = (self.api.clone(), Arc::clone(&self.read), self.fails_once_forbidden);
            // Small pages, since a whole page is held in its untyped form.
            let config = watcher::Config { label_selector: self.selector.clone(), ..Default::default() }.page_size(50);
            tokio::spawn(async move {
                loop {
                    follow(api.clone(), config.clone(), &*read, &sender, ends_if_forbidden).await;
                    until_allowed(&api).await;
                }
            });
            receiver
        });
        state.clone()
    }

    pub async fn read<R>(&self, look: impl FnOnce(&Objects<T>) -> R) -> Result<R, ApiError> {
        match self.state().wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Ok(objects))) => Ok(look(objects)),
            Ok(Some(Err(error))) => Err(error.clone()),
            Ok(None) | Err(_) => Err(ApiError::Other("the watch has ended".to_owned())),
        }
    }
}

/// With the right to list alone, each new listing would pass for a working watch for a moment.
async fn until_allowed(api: &Api<DynamicObject>) {
    loop {
        tokio::time::sleep(ASK_AGAIN).await;
        if !matches!(call(api.watch(&WatchParams::default(), "0")).await, Err(ApiError::Forbidden(_))) {
            return;
        }
    }
}

async fn follow<T>(
    api: Api<DynamicObject>,
    config: watcher::Config,
    read: &Read<T>,
    state: &Sender<State<T>>,
    ends_if_forbidden: bool,
) {
    let change = |key: Key, object: Option<T>| {
        state.send_modify(|state| {
            if let Some(Ok(objects)) = state {
                match object {
                    Some(object) => objects.insert(key, Arc::new(object)),
                    None => objects.remove(&key),
                };
            }
        });
    };
    let path = api.resource_url().to_owned();
    let mut listed = Objects::new();
    let mut events = pin!(watcher(api, config).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(object)) => change(Key::of(&object.metadata), Some(read(object))),
            Ok(Event::Delete(object)) => change(Key::of(&object.metadata), None),
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                listed.insert(Key::of(&object.metadata), Arc::new(read(object)));
            }
            Ok(Event::InitDone) => drop(state.send_replace(Some(Ok(std::mem::take(&mut listed))))),
            Err(error) => {
                // A kind that is not installed is no news the second time.
                if !matches!(*state.borrow(), Some(Err(ApiError::NotFound(_)))) {
                    crate::telemetry::count_kubernetes_request(false);
                    tracing::warn!(%path, %error, "cannot watch; trying again");
                }
                if ends_if_forbidden && is_forbidden(&error) {
                    state.send_replace(Some(Err(ApiError::Forbidden(error.to_string()))));
                    return;
                }
                if let watcher::Error::InitialListFailed(error) = error
                    && !matches!(*state.borrow(), Some(Ok(_)))
                {
                    state.send_replace(Some(Err(error.into())));
                }
            }
        }
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => status.code == 403,
        _ => false,
    }
}
