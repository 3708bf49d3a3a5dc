//! Where alerts go. A webhook's URL is its password, so no message here holds one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use url::Url;

use crate::http;

const LONGEST_RETRY_AFTER: u64 = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Kind {
    Alertmanager,
    Slack,
    Webhook,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Alertmanager, Self::Slack, Self::Webhook];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

struct Receiver {
    url: Url,
    /// All jobs queue here, so that a surge opens few connections.
    lanes: Semaphore,
    is_refusing: AtomicBool,
}

#[derive(derive_more::From)]
pub(super) enum Undelivered {
    /// With the cause.
    ForNow(String),
    /// Sending it again would change nothing, as with a hook that has been revoked.
    ForGood,
}

#[derive(Default)]
pub struct Receivers(BTreeMap<Kind, Receiver>);

impl Receivers {
    pub fn add(&mut self, kind: Kind, url: &str) -> Result<(), &'static str> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("must be a URL that begins with http:// or https://")?;
        if kind == Kind::Alertmanager {
            let base = url.path().trim_end_matches('/').trim_end_matches("/api/v2/alerts");
            url.set_path(&format!("{base}/api/v2/alerts"));
        }
        // Slack takes about one message a second.
        self.0.insert(
            kind,
            Receiver { url, lanes: Semaphore::new(if kind == Kind::Slack { 1 } else { 8 }), is_refusing: false.into() },
        );
        Ok(())
    }

    pub(super) fn kinds(&self) -> Vec<Kind> {
        self.0.keys().copied().collect()
    }

    /// One attempt.
    pub(super) async fn post(&self, kind: Kind, body: &serde_json::Value) -> Result<(), Undelivered> {
        let receiver = self.0.get(&kind).ok_or_else(|| "it is not set up".to_owned())?;
        let _lane = receiver.lanes.acquire().await;
        let request = http::shared(http::Route::to(&receiver.url))?.post(receiver.url.clone()).json(body);
        let response = request.send().await.map_err(|error| http::root_cause(&error))?;
        let status = response.status();
        if status.is_success() {
            receiver.is_refusing.store(false, Ordering::Relaxed);
            return Ok(());
        } else if status.is_client_error() && !matches!(status.as_u16(), 408 | 409 | 425 | 429) {
            if !receiver.is_refusing.swap(true, Ordering::Relaxed) {
                let name = kind.name();
                tracing::error!(
                    "the {name} receiver refuses alerts with {status}, and they are dropped; check its URL"
                );
            }
            return Err(Undelivered::ForGood);
        }
        // Keeping the lane holds back the other jobs' messages too.
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        tokio::time::sleep(Duration::from_secs(asked.unwrap_or(0).min(LONGEST_RETRY_AFTER))).await;
        Err(format!("it answered {status}").into())
    }
}
