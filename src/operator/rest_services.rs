//! Finds the Flink clusters that Apache's operator does not know, native and standalone ones, by their Services.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use url::Url;

use super::cache::Cache;
use super::cluster::{ApiError, Key, objects};

/// The names that Flink, its manual and the usual charts give the REST port.
const PORT_NAMES: [&str; 4] = ["rest", "webui", "ui", "web"];

/// Each with its namespace. `None` if the user may not list Services.
pub async fn rest_services(
    client: &kube::Client,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> anyhow::Result<Option<Vec<(String, Url)>>> {
    let services =
        Cache::reading(objects(client, namespace, &ApiResource::erase::<Service>(&())), |service| address(&service));
    let found = |(key, url): (&Key, &std::sync::Arc<Option<Url>>)| Some((key.namespace.clone(), Option::clone(url)?));
    match services.selecting(selector).read(|all| all.iter().filter_map(found).collect()).await {
        Err(ApiError::Forbidden(_)) => Ok(None),
        listed => Ok(Some(listed?)),
    }
}

/// Nothing is sent to a Service that does not say that it is a JobManager's.
fn address(service: &DynamicObject) -> Option<Url> {
    let (spec, name) = (&service.data["spec"], service.name_any());
    let selected = spec["selector"].as_object()?.values().filter_map(|value| value.as_str());
    let words: Vec<&str> =
        selected.chain(service.labels().values().map(String::as_str)).chain([name.as_str()]).collect();
    let says = |word: &str| words.iter().any(|text| text.contains(word));
    if !(says("jobmanager") || says("flink")) || says("taskmanager") || says("flink-kubernetes-operator") {
        return None;
    }
    let ports = spec["ports"].as_array()?;
    let named = ports.iter().find(|port| PORT_NAMES.iter().any(|name| port["name"] == *name));
    let port = &named.or_else(|| ports.iter().find(|port| port["port"] == 8081))?["port"];
    Url::parse(&format!("http://{name}.{}.svc:{port}", service.namespace()?)).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_managers_service_is_known_by_its_words_and_its_port() {
        let cases = [
            (
                "orders-rest",
                json!({"type": "flink-native-kubernetes", "component": "jobmanager"}),
                json!([{"name": "rest", "port": 8081}]),
                Some(8081),
            ),
            (
                "orders",
                json!({"type": "flink-native-kubernetes", "component": "jobmanager"}),
                json!([{"name": "jobmanager-rpc", "port": 6123}]),
                None,
            ),
            (
                "flink-jobmanager",
                json!({"app": "x"}),
                json!([{"name": "rpc", "port": 6123}, {"name": "webui", "port": 80}]),
                Some(80),
            ),
            ("streams", json!({"app": "flink"}), json!([{"port": 8081}]), Some(8081)),
            ("flink-taskmanager", json!({"app": "flink"}), json!([{"port": 8081}]), None),
            ("schema-registry", json!({"app": "registry"}), json!([{"name": "rest", "port": 8081}]), None),
        ];
        for (name, selector, ports, port) in cases {
            let service = json!({"metadata": {"name": name, "namespace": "shop"}, "spec": {"selector": selector, "ports": ports}});
            let found = address(&serde_json::from_value(service).unwrap());
            assert_eq!(found.and_then(|url| url.port_or_known_default()), port, "{name}");
        }
    }
}
