//! Which addresses a FlinkAutoscaler may make Weir call: the Services of its own namespace, and allowed hosts.

use std::str::FromStr;

use kube::api::DynamicObject;
use url::{Host, Url};

use super::cache::Cache;
use super::cluster::Key;
use crate::engine::{Finding, Reason};

/// `[NAMESPACE=]HOST[:PORT]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllowedHost {
    namespace: Option<String>,
    host: Host,
    port: Option<u16>,
}

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as [NAMESPACE=]HOST[:PORT], with no scheme, path or wildcard";
        let (namespace, address) = text.split_once('=').map_or((None, text), |(left, right)| (Some(left), right));
        if namespace == Some("") || text.contains(['*', '/']) {
            return Err(FORM);
        }
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| FORM)?)),
            None => (address, None),
        };
        Ok(Self { namespace: namespace.map(str::to_owned), host: Host::parse(host).map_err(|_| FORM)?, port })
    }
}

impl AllowedHost {
    fn admits(&self, namespace: &str, url: &Url) -> bool {
        self.namespace.as_deref().is_none_or(|only| only == namespace)
            && url.host().is_some_and(|host| host.to_owned() == self.host)
            && self.port.is_none_or(|only| Some(only) == url.port_or_known_default())
    }
}

pub struct Service {
    /// An ExternalName Service, or one whose endpoints are written by hand, can lead anywhere.
    selects_pods: bool,
    ports: Vec<u64>,
}

impl From<DynamicObject> for Service {
    fn from(object: DynamicObject) -> Self {
        let spec = &object.data["spec"];
        Self {
            selects_pods: spec["type"] != "ExternalName"
                && spec["selector"].as_object().is_some_and(|labels| !labels.is_empty()),
            ports: spec["ports"].as_array().into_iter().flatten().filter_map(|port| port["port"].as_u64()).collect(),
        }
    }
}

pub struct Addresses {
    pub allowed: Vec<AllowedHost>,
    pub services: Cache<Service>,
}

impl Addresses {
    /// The address to call in place of `url`. A Service's name is completed, so that it cannot resolve to a Service of
    /// Weir's own namespace or to a host outside.
    pub async fn admit(&self, owner: &Key, mut url: Url) -> Result<Url, Finding> {
        let namespace = &owner.namespace;
        if self.allowed.iter().any(|allowed| allowed.admits(namespace, &url)) {
            return Ok(url);
        }
        let host = url.host_str().unwrap_or_default().to_owned();
        let port = url.port_or_known_default().unwrap_or_default();
        let refuse = |why: String| {
            Reason::AddressNotAllowed.because(format!(
                "{why}. Weir calls only the Services of namespace {namespace}; its installer can admit this address \
                 with --allow-host {namespace}={host}:{port}, or by adding that entry to the chart's allowHosts"
            ))
        };
        let Some((name, full_name)) = url.domain().and_then(|domain| service_name(domain, namespace)) else {
            return Err(refuse(format!("{host} is not a Service of this namespace")));
        };
        let service = self.services.get(&owner.sibling(&name)).await;
        match service.map_err(|error| Reason::TargetNotFound.because(format!("cannot list Services: {error}")))? {
            None => Err(Reason::TargetNotFound.because(format!(
                "there is no Service {name} in namespace {namespace}; any other host needs Weir's --allow-host, which is the chart's allowHosts"
            ))),
            Some(service) if !service.selects_pods => {
                Err(refuse(format!("Service {name} is of type ExternalName or has no selector")))
            }
            Some(service) if !service.ports.contains(&port.into()) => {
                Err(refuse(format!("Service {name} has no port {port}, only {:?}", service.ports)))
            }
            Some(_) => match url.set_host(Some(&full_name)) {
                Ok(()) => Ok(url),
                Err(error) => Err(refuse(error.to_string())),
            },
        }
    }
}

/// The name of the Service of `namespace` that `url` leads to.
pub fn service_of(url: &Url, namespace: &str) -> Option<String> {
    service_name(url.domain()?, namespace).map(|(name, _)| name)
}

/// The Service of `namespace` that `domain` names, and the name to call it by.
fn service_name(domain: &str, namespace: &str) -> Option<(String, String)> {
    let labels: Vec<_> = domain.strip_suffix('.').unwrap_or(domain).split('.').collect();
    let (name, rest) = labels.split_first()?;
    let full_name = match *rest {
        [] => format!("{name}.{namespace}.svc"),
        [within] | [within, "svc"] if within == namespace => format!("{name}.{namespace}.svc"),
        [within, "svc", "cluster", "local"] if within == namespace => domain.to_owned(),
        _ => return None,
    };
    Some(((*name).to_owned(), full_name))
}

/// One spelling for all those of an admitted address.
pub fn canonical(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.').trim_end_matches(".cluster.local");
    let port = url.port_or_known_default().unwrap_or_default();
    format!("{}://{host}:{port}{}", url.scheme(), url.path().trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowed_host_is_bound_to_its_namespace_and_port() {
        let cases = [
            ("flink.example", "a", "https://FLINK.example:9/x", true),
            ("flink.example", "a", "http://flink.example.org", false),
            ("flink.example:443", "a", "https://flink.example", true),
            ("flink.example:443", "a", "http://flink.example", false),
            ("a=10.0.0.1:8081", "a", "http://10.0.0.1:8081", true),
            ("a=10.0.0.1:8081", "b", "http://10.0.0.1:8081", false),
            ("[::1]", "a", "http://[::1]:8081", true),
            ("[::1]:80", "a", "http://[::1]:8081", false),
        ];
        for (rule, namespace, url, admitted) in cases {
            let allowed: AllowedHost = rule.parse().unwrap();
            assert_eq!(allowed.admits(namespace, &url.parse().unwrap()), admitted, "{rule} {namespace} {url}");
        }
        for rule in ["", "=a", "http://a", "*.example", "a:port", "a:"] {
            assert!(rule.parse::<AllowedHost>().is_err(), "{rule}");
        }
    }

    #[test]
    fn only_names_within_the_namespace_count_as_its_services() {
        let full_name = |domain| service_name(domain, "shop").map(|(_, full_name)| full_name);
        for domain in ["rest", "rest.shop", "rest.shop.", "rest.shop.svc"] {
            assert_eq!(full_name(domain).as_deref(), Some("rest.shop.svc"), "{domain}");
        }
        assert_eq!(full_name("rest.shop.svc.cluster.local").as_deref(), Some("rest.shop.svc.cluster.local"));
        for domain in ["rest.bank", "rest.bank.svc", "rest.shop.svc.example", "pod.rest.shop.svc", "rest.shop.example"]
        {
            assert_eq!(full_name(domain), None, "{domain}");
        }
    }

    #[test]
    fn spellings_of_one_service_are_one_address() {
        let spelt = |url: &str| canonical(&url.parse().unwrap());
        assert_eq!(spelt("http://rest.shop.svc.cluster.local./"), spelt("http://rest.shop.svc:80"));
        assert_ne!(spelt("http://ingress/orders"), spelt("http://ingress/carts"));
    }
}
