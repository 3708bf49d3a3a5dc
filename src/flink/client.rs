//! HTTP to one JobManager. Every request has a time limit and a size limit, and no redirect is followed.

use std::sync::{Arc, PoisonError, RwLock};

use http_body_util::BodyExt;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::access::{Access, Session};
use super::body::{self, BodyReader};
use super::replies::{TaskManager, TaskManagerList};
use super::{Error, ServiceProxy};
use crate::http::Route;
use crate::telemetry;

type Query<'a> = &'a [(&'a str, &'a str)];
type Parser<T> = fn(&[u8]) -> serde_json::Result<T>;

#[derive(Clone, Debug)]
pub struct Client {
    /// Shared by all clones, so that a rotated secret reaches a job that is being watched.
    session: Arc<RwLock<Session>>,
    base: Url,
    proxy: Option<Arc<ServiceProxy>>,
    bodies: Arc<BodyReader>,
}

impl Client {
    /// `base` may have a path, as behind an ingress.
    pub fn new(base: Url) -> Result<Self, Error> {
        let session = Session::open(Access::default(), Route::to(&base)).map_err(Error::Access)?;
        Ok(Self { session: Arc::new(RwLock::new(session)), base, proxy: None, bodies: Arc::default() })
    }

    /// Such a client can only read.
    pub fn through(self, proxy: ServiceProxy) -> Self {
        Self { proxy: Some(Arc::new(proxy)), ..self }
    }

    /// Applies to this client and its clones from their next request. It costs nothing while `access` stays the same.
    pub fn set_access(&self, access: Access) -> Result<(), Error> {
        let mut session = self.session.write().unwrap_or_else(PoisonError::into_inner);
        if session.access != access {
            if access.has_tls() && self.base.scheme() != "https" {
                return Err(Error::Access("certificates need an address that begins with https://".into()));
            }
            *session = Session::open(access, Route::to(&self.base)).map_err(Error::Access)?;
        }
        Ok(())
    }

    pub async fn task_managers(&self) -> Result<Vec<TaskManager>, Error> {
        Ok(self.get::<TaskManagerList>(&["taskmanagers"]).await?.taskmanagers)
    }

    pub(super) fn address(&self) -> &Url {
        &self.base
    }

    fn request(&self, method: Method, path: &[&str]) -> reqwest::RequestBuilder {
        self.session.read().unwrap_or_else(PoisonError::into_inner).request(method, self.url(path))
    }

    /// Each segment is escaped, so a name from outside cannot change the route.
    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Error> {
        self.get_with(path, &[]).await
    }

    pub(super) async fn get_with<T: DeserializeOwned>(&self, path: &[&str], query: Query<'_>) -> Result<T, Error> {
        self.get_by(path, query, body::parse).await
    }

    pub(super) async fn get_by<T>(&self, path: &[&str], query: Query<'_>, parse: Parser<T>) -> Result<T, Error> {
        self.exchange(path, self.request(Method::GET, path).query(query), parse).await
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        verb: Method,
        path: &[&str],
        body: &Value,
    ) -> Result<T, Error> {
        self.exchange(path, self.request(verb, path).json(body), body::parse).await
    }

    async fn exchange<T>(&self, path: &[&str], request: reqwest::RequestBuilder, parse: Parser<T>) -> Result<T, Error> {
        let url = || self.url(path).to_string();
        let broken = |error: reqwest::Error| Error::transport(url(), &error);
        let reply = async {
            let Some(proxy) = &self.proxy else {
                let response = http::Response::from(request.send().await.map_err(broken)?);
                return Ok((
                    response.status(),
                    self.bodies.read(response.map(|body| body.map_err(broken)), url).await?,
                ));
            };
            let unreachable = |cause| Error::Unreachable { url: url(), cause };
            // Boxed, as the operator's jobs never come this way.
            let response = Box::pin(proxy.get(request.build().map_err(broken)?.url())).await.map_err(unreachable)?;
            let response = response.map(|body| body.map_err(|error| unreachable(error.to_string())));
            Ok::<_, Error>((response.status(), self.bodies.read(response, url).await?))
        };
        let reply = reply.await;
        telemetry::count_flink_request(reply.as_ref().is_ok_and(|(status, _)| status.is_success()));
        let (status, body) = reply?;
        if !status.is_success() {
            let refusal = self.proxy.as_ref().and_then(|proxy| proxy.refusal(url(), status, &body.bytes));
            return Err(refusal.unwrap_or_else(|| Error::from_status(url(), status, &body.bytes)));
        }
        parse(&body.bytes).map_err(|error| Error::from_body(url(), &body.bytes, &error))
    }
}
