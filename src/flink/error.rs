//! What can go wrong between Weir and Flink. No message repeats a foreign reply, which could hold anything.

use std::io::{self, ErrorKind};

use reqwest::StatusCode;
use rustls::AlertDescription;
use serde::Deserialize;

use super::thrown::Thrown;
use crate::engine::{Finding, Reason};
use crate::http;

/// Flink 1.18 and 1.20 offer only a suite without forward secrecy, which rustls does not have.
const ADD_SUITE: &str = "if Flink serves it, add TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 to security.ssl.algorithms";
const CHECK_CLIENT: &str = "check the client certificate, and that the server trusts it";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach {url}: {cause}; check the address of the JobManager's REST port, 8081 by default")]
    Unreachable { url: String, cause: String },
    #[error("TLS with {url} failed: {cause}; {remedy}")]
    Tls { url: String, cause: String, remedy: &'static str },
    #[error("the TLS and login settings cannot be used: {0}")]
    Access(String),
    #[error(
        "you may not reach Services through the API server in namespace {namespace}; ask for the right to get \
         services/proxy there, or give --url with a port-forward"
    )]
    MayNotProxy { namespace: String },
    #[error("{url} is not Flink's REST API: {why}")]
    NotFlink { url: String, why: String },
    #[error("the reply from {url} is larger than the limit of {} MiB", .limit >> 20)]
    TooLarge { url: String, limit: usize },
    #[error("{url} has lately broken off a large reply, or passed the limit of {} MiB; Weir waits before it reads another", .limit >> 20)]
    LargeRepliesFail { url: String, limit: usize },
    /// Something between Weir and Flink answered in its place.
    #[error("{url} answered {status}; {remedy}")]
    Turned { url: String, status: StatusCode, remedy: &'static str },
    #[error("Flink answered {status} to {url}: {cause}")]
    Refused { url: String, status: StatusCode, cause: Thrown },
    #[error("{0}")]
    JobNotFound(String),
    #[error("{0}")]
    JobAmbiguous(String),
    #[error("the job has {found} {what}, and the limit is {limit}")]
    TooMany { what: &'static str, found: usize, limit: usize },
    #[error("Flink's description of the job cannot be used: {0}")]
    Inconsistent(String),
    /// The job is there, but in no state to be asked about.
    #[error("{}", .0.message)]
    NotReady(Finding),
}

#[derive(Deserialize)]
struct Errors {
    errors: Vec<String>,
}

impl Error {
    pub(super) fn transport(url: String, error: &reqwest::Error) -> Self {
        let mut cause = http::root_cause(error);
        // A server that hangs up before it has read all of the greeting resets the connection.
        let has_hung_up = |io: &io::Error| matches!(io.kind(), ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof);
        let (is_tls, causes) = (url.starts_with("https:"), || http::causes(error));
        let remedy = match causes().find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                "give the CA that signed its certificate, and a host name that it lists"
            }
            Some(rustls::Error::AlertReceived(AlertDescription::HandshakeFailure)) => ADD_SUITE,
            Some(rustls::Error::AlertReceived(_)) => CHECK_CLIENT,
            Some(rustls::Error::InvalidMessage(_)) => "it may serve plain http://",
            _ if is_tls && error.is_connect() && causes().filter_map(|cause| cause.downcast_ref()).any(has_hung_up) => {
                ADD_SUITE
            }
            // TLS 1.3 refuses a client after the handshake. If that beats the request, hyper drops the alert.
            _ if is_tls && causes().filter_map(|cause| cause.downcast_ref()).any(hyper::Error::is_canceled) => {
                cause = "the server hung up straight after the handshake".into();
                CHECK_CLIENT
            }
            _ => return Self::Unreachable { url, cause },
        };
        Self::Tls { url, cause, remedy }
    }

    pub(super) fn from_status(url: String, status: StatusCode, body: &[u8]) -> Self {
        // Flink has no login. A gateway's refusal may repeat the credentials.
        if !matches!(status.as_u16(), 401 | 403)
            && let Ok(Errors { errors }) = serde_json::from_slice(body)
        {
            // For a 500 the first entry says only "Internal server error".
            let trace = errors.last().map_or("", |trace| trace.trim_start_matches("<Exception on server side:\n"));
            return Self::Refused { url, status, cause: Thrown::of(trace) };
        }
        match status.as_u16() {
            300..=399 => Self::NotFlink {
                url,
                why: format!("it redirects ({status}), and Weir follows no redirect; give the final address"),
            },
            401 | 403 => {
                Self::Turned { url, status, remedy: "check the credentials, and that they allow this request" }
            }
            405 => Self::Turned {
                url,
                status,
                remedy: "a proxy before Flink lets only GET through, as YARN's does; give the JobManager's own address",
            },
            429 | 500.. => Self::Turned { url, status, remedy: "check that the JobManager behind it is up" },
            _ => Self::NotFlink { url, why: format!("it answered {status}; check the port and the path") },
        }
    }

    pub(super) fn from_body(url: String, body: &[u8], error: &serde_json::Error) -> Self {
        let why = if body.trim_ascii_start().starts_with(b"<") {
            "it sent an HTML page, perhaps a login"
        } else if error.is_data() {
            "it sent JSON of another shape"
        } else {
            "what it sent is not whole JSON"
        };
        Self::NotFlink { url, why: format!("{why}; check the port and the path") }
    }

    /// Flink's own 404 for such a route means that the URL has a path that it should not have.
    pub(super) fn of_a_route_that_must_exist(self) -> Self {
        match self {
            Self::Refused { url, status: status @ StatusCode::NOT_FOUND, .. } => Self::from_status(url, status, b""),
            other => other,
        }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND, .. })
    }

    /// Whether the request is sure to have had no effect. After any other error it may have had one.
    pub fn is_definite(&self) -> bool {
        matches!(self, Self::Refused { status, .. } | Self::Turned { status, .. } if status.is_client_error())
    }

    pub fn finding(&self) -> Finding {
        let reason = match self {
            Self::Unreachable { .. }
            | Self::Tls { .. }
            | Self::Access(_)
            | Self::Turned { .. }
            | Self::MayNotProxy { .. } => Reason::FlinkUnreachable,
            Self::NotFlink { .. } => Reason::NotFlink,
            Self::TooLarge { .. } | Self::LargeRepliesFail { .. } | Self::TooMany { .. } => Reason::JobTooLarge,
            Self::Refused { .. } | Self::Inconsistent(_) => Reason::FlinkError,
            Self::JobNotFound(_) => Reason::JobNotFound,
            Self::JobAmbiguous(_) => Reason::JobAmbiguous,
            Self::NotReady(why) => why.reason,
        };
        let Self::Refused { url, status, cause } = self else { return reason.because(self.to_string()) };
        let class = cause.class.as_ref().map(|class| format!(" with {class}")).unwrap_or_default();
        let message = format!("Flink answered {status} to {url}{class}");
        Finding { reason, message, exception: cause.message.clone() }
    }
}
