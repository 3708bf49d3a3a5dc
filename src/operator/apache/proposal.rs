//! A FlinkAutoscaler for a job that has none, with the labels and the bounds that its owner has already given the job.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Map, Value, json};

use super::config::Config;
use super::resource::Kind;
use crate::engine::MOST_SUBTASKS;
use crate::operator::cluster::Key;

/// By these, Argo CD, Flux and Helm tell what they have deployed, and delete what they no longer have.
const OF_A_DEPLOYER: [&str; 6] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "helm.sh/",
    "toolkit.fluxcd.io/",
];

pub struct Proposals {
    /// The FlinkAutoscalers that exist, or have been proposed.
    pub taken: Vec<Key>,
}

impl Proposals {
    pub(super) fn for_resource(&mut self, kind: Kind, object: &DynamicObject) -> Value {
        let (field, spec) = match kind {
            Kind::Deployment => ("flinkDeployment", &object.data["spec"]),
            Kind::SessionJob => ("flinkSessionJob", &object.data["spec"]),
            Kind::BlueGreen => ("flinkBlueGreenDeployment", &object.data["spec"]["template"]["spec"]),
        };
        let mut manifest = self.for_target(&Key::of(&object.metadata), &json!({field: object.name_any()}));
        let is_own = |(key, _): &(&String, &String)| OF_A_DEPLOYER.iter().all(|part| !key.contains(part));
        for (key, value) in object.labels().iter().filter(is_own) {
            manifest["metadata"]["labels"][key] = json!(value);
        }
        let rules = rules(&spec["flinkConfiguration"]);
        if !rules.is_empty() {
            manifest["spec"]["vertices"] = rules.into();
        }
        manifest
    }

    /// It gets a name that is not taken, so that applying it changes no other FlinkAutoscaler. Its mode is written out,
    /// since the installer's default may be Auto.
    pub fn for_target(&mut self, job: &Key, target: &Value) -> Value {
        let (mut key, mut suffix) = (job.clone(), 1);
        while self.taken.contains(&key) {
            suffix += 1;
            key.name = format!("{}-{suffix}", job.name);
        }
        self.taken.push(key.clone());
        let mut metadata = json!({"name": key.name});
        if !key.namespace.is_empty() {
            metadata["namespace"] = key.namespace.into();
        }
        json!({"apiVersion": "weir.dev/v1alpha1", "kind": "FlinkAutoscaler", "metadata": metadata,
            "spec": {"mode": "Recommend", "target": target}})
    }
}

/// The bounds of Apache's autoscaler. It leaves an excluded vertex alone, whatever they are.
fn rules(configuration: &Value) -> Vec<Value> {
    let option = |name: &str| Config::of_autoscaler(configuration, name);
    let excluded = option("vertex.exclude.ids").unwrap_or_default();
    let ids = excluded.split(|letter: char| !letter.is_ascii_hexdigit()).filter(|id| id.len() == 32);
    let bound = |name: &str| {
        let size: u32 = option(&format!("vertex.{name}-parallelism"))?.trim().parse().ok()?;
        Some((name.to_owned(), json!(size.clamp(1, MOST_SUBTASKS))))
    };
    let mut bounds: Map<_, _> = ["min", "max"].into_iter().filter_map(bound).collect();
    let for_all = (!bounds.is_empty()).then(|| {
        bounds.insert("name".into(), "*".into());
        bounds.into()
    });
    ids.map(|id| json!({"id": id, "scalable": false})).chain(for_all).collect()
}
