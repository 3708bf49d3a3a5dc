//! Reaches a JobManager's Service through the Kubernetes API server, as `kubectl proxy` would.

use kube::client::Body;
use kube::core::Status;
use reqwest::StatusCode;
use url::Url;

use super::Error;
use crate::engine::words;
use crate::http::TIME_LIMIT;

#[derive(Clone, derive_more::Debug)]
#[debug("ServiceProxy({prefix})")]
pub struct ServiceProxy {
    kubernetes: kube::Client,
    namespace: String,
    prefix: String,
}

impl ServiceProxy {
    /// `url` gives the scheme and the port.
    pub fn to(kubernetes: &kube::Client, namespace: &str, name: &str, url: &Url) -> Option<Self> {
        let (scheme, port) = (url.scheme(), url.port_or_known_default()?);
        let prefix = format!("/api/v1/namespaces/{namespace}/services/{scheme}:{name}:{port}/proxy");
        Some(Self { kubernetes: kubernetes.clone(), namespace: namespace.to_owned(), prefix })
    }

    /// It only reads: whatever the request is, it is sent as a GET.
    pub(super) async fn get(&self, url: &Url) -> Result<http::Response<Body>, String> {
        let request = http::Request::get(format!("{}{}", self.prefix, &url[url::Position::BeforePath..]));
        let request = request.body(Body::empty()).map_err(|error| error.to_string())?;
        match tokio::time::timeout(TIME_LIMIT, self.kubernetes.send(request)).await {
            Ok(reply) => reply.map_err(|error| anyhow::Error::from(error).root_cause().to_string()),
            Err(_) => Err(format!("no reply through the API server in {} s", TIME_LIMIT.as_secs())),
        }
    }

    /// `None` if the reply is Flink's own.
    pub(super) fn refusal(&self, url: String, status: StatusCode, body: &[u8]) -> Option<Error> {
        let refusal = serde_json::from_slice::<Status>(body).ok().filter(|refusal| refusal.code == status.as_u16())?;
        Some(if status == StatusCode::FORBIDDEN {
            Error::MayNotProxy { namespace: self.namespace.clone() }
        } else {
            Error::Unreachable { url, cause: words::printable(&refusal.message, 200) }
        })
    }
}
