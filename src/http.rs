//! What all of Weir's HTTP clients have in common: a time limit, no redirect is followed, and loopback takes no proxy.

use std::error::Error;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect;
use url::Url;

pub const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Whether what is sent to this host is sure to stay on this machine. A name that needs DNS is not.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical());
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// Through the proxy that `HTTP_PROXY` and its kin name, if they do.
    Usual,
}

impl Route {
    /// A proxy would read the request, and take "this machine" to mean its own.
    pub fn to(url: &Url) -> Self {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        if is_loopback(host) || host.ends_with(".localhost") { Self::Direct } else { Self::Usual }
    }
}

/// For each route, one pool of connections serves everything that has no TLS settings of its own.
pub fn shared(route: Route) -> Result<reqwest::Client, String> {
    static CLIENTS: [OnceLock<Result<reqwest::Client, String>>; 2] = [OnceLock::new(), OnceLock::new()];
    CLIENTS[route as usize].get_or_init(|| builder(route).build().map_err(|error| root_cause(&error))).clone()
}

pub fn builder(route: Route) -> reqwest::ClientBuilder {
    // It fails only if a provider is already installed.
    #[expect(deprecated, reason = "kube uses ring too, and one provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let agent = concat!("weir/", env!("CARGO_PKG_VERSION"));
    let builder = reqwest::Client::builder().user_agent(agent).redirect(redirect::Policy::none());
    let builder = if route == Route::Direct { builder.no_proxy() } else { builder };
    // An open connection holds some 35 kB of buffers, a quarter of all that a job takes, so it lasts for one sample.
    builder.timeout(TIME_LIMIT).pool_max_idle_per_host(1).pool_idle_timeout(Duration::from_secs(1))
}

/// Why a request failed, without its URL.
pub fn root_cause(error: &reqwest::Error) -> String {
    if error.is_timeout() {
        return format!("no full reply in {} s", TIME_LIMIT.as_secs());
    }
    causes(error).last().map_or_else(|| "the request failed".into(), ToString::to_string)
}

/// Also those that an I/O error wraps, which it does not give as its source.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(error.source(), |&error| match error.downcast_ref().and_then(std::io::Error::get_ref) {
        Some(wrapped) => Some(wrapped as &dyn Error),
        None => error.source(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_goes_direct_and_no_other_host() {
        let route = |host| Route::to(&Url::parse(&format!("http://{host}:8081")).unwrap());
        for host in
            ["LocalHost", "localhost.", "a.localhost", "127.8.0.1", "127.1", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"]
        {
            assert_eq!(route(host), Route::Direct, "{host}");
        }
        for host in ["localhost.invalid", "127.0.0.1.invalid", "notlocalhost", "192.0.2.1", "[2001:db8::1]"] {
            assert_eq!(route(host), Route::Usual, "{host}");
        }
    }
}
