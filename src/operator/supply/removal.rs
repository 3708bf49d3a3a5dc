//! Which TaskManager pods a smaller replica count would remove, and whether all of those run nothing.

use itertools::Itertools;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::api::Workload;
use crate::flink::TaskManager;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// It has not started, or its TaskManager has every slot free.
    Idle,
    /// It runs tasks, or Weir cannot tell that it does not.
    Needed,
    /// The same, but a `ReplicaSet` would remove it first, whatever its deletion cost.
    NeededAndNotReady,
}

pub fn use_of(pod: &Pod, task_managers: &[TaskManager]) -> Use {
    let status = pod.status.clone().unwrap_or_default();
    let own: Vec<_> = task_managers.iter().filter(|one| is_of(one, pod)).collect();
    let idle = match own[..] {
        [] => status.phase.as_deref() == Some("Pending"),
        _ => own.iter().all(|one| one.slots > 0 && one.free_slots == one.slots),
    };
    let is_ready = status.conditions.iter().flatten().any(|one| one.type_ == "Ready" && one.status == "True");
    match (idle, is_ready) {
        (true, _) => Use::Idle,
        (false, true) => Use::Needed,
        (false, false) => Use::NeededAndNotReady,
    }
}

pub fn is_of(task_manager: &TaskManager, pod: &Pod) -> bool {
    let address = pod.status.as_ref().and_then(|status| status.pod_ip.as_deref());
    [pod.metadata.name.as_deref(), address].into_iter().flatten().any(|mark| is_marked(task_manager, mark))
}

/// A deletion cost ranks only the pods of one revision.
pub fn is_rolling_out(pods: &[Pod]) -> bool {
    !pods
        .iter()
        .map(|pod| ["pod-template-hash", "controller-revision-hash"].map(|label| pod.labels().get(label)))
        .all_equal()
}

/// A TaskManager's id is `HOST:PORT-RANDOM` unless one is set, and its path is `pekko.tcp://flink@HOST:PORT/...`.
fn is_marked(task_manager: &TaskManager, name_or_ip: &str) -> bool {
    let address = task_manager.path.split_once('@').map_or("", |(_, address)| address);
    [task_manager.id.as_str(), address].iter().any(|text| {
        let rest = text.trim_start_matches('[').strip_prefix(name_or_ip);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '.', ']']))
    })
}

/// The pods that can go, leaving at least `keep`.
pub fn removable(kind: Workload, mut pods: Vec<(String, Use)>, keep: usize) -> Vec<String> {
    let most = pods.len().saturating_sub(keep);
    match kind {
        Workload::StatefulSet => {
            let ordinal = |name: &str| name.rsplit('-').next().and_then(|digits| digits.parse::<u32>().ok());
            pods.sort_by_key(|(name, _)| std::cmp::Reverse(ordinal(name)));
        }
        Workload::Deployment if pods.iter().any(|&(_, usage)| usage == Use::NeededAndNotReady) => pods.clear(),
        Workload::Deployment => pods.retain(|&(_, usage)| usage == Use::Idle),
    }
    pods.into_iter().take_while(|&(_, usage)| usage == Use::Idle).take(most).map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Use::{Idle, Needed, NeededAndNotReady};
    use super::*;

    fn pods(uses: &[(u32, Use)]) -> Vec<(String, Use)> {
        uses.iter().map(|&(ordinal, usage)| (format!("tm-{ordinal}"), usage)).collect()
    }

    #[test]
    fn a_stateful_set_loses_only_an_idle_tail() {
        let set = |uses, keep| removable(Workload::StatefulSet, pods(uses), keep);
        assert_eq!(set(&[(10, Idle), (7, Idle), (8, Needed), (9, Idle)], 1), ["tm-10", "tm-9"]);
        assert_eq!(set(&[(0, Idle), (1, Needed)], 1), [""; 0]);
        assert_eq!(set(&[(0, Idle), (1, Idle), (2, Idle)], 2), ["tm-2"]);
    }

    #[test]
    fn a_deployment_loses_nothing_while_a_needed_pod_would_go_first() {
        let deployment = |uses| removable(Workload::Deployment, pods(uses), 1);
        assert_eq!(deployment(&[(0, Idle), (1, Needed), (2, Idle)]), ["tm-0", "tm-2"]);
        assert_eq!(deployment(&[(0, Idle), (1, NeededAndNotReady)]), [""; 0]);
    }

    #[test]
    fn a_pod_is_idle_only_on_the_word_of_its_own_task_manager() {
        let pod = |phase| {
            let status =
                json!({"phase": phase, "podIP": "10.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]});
            serde_json::from_value::<Pod>(json!({"metadata": {"name": "tm-1"}, "status": status})).unwrap()
        };
        let one = |id: &str, host: &str, free_slots| {
            [TaskManager {
                id: id.into(),
                path: format!("pekko.tcp://flink@{host}:6122/user/rpc"),
                slots: 2,
                free_slots,
                memory_configuration: None,
                total_resource: None,
            }]
        };
        assert_eq!(use_of(&pod("Running"), &one("tm-1", "other", 2)), Idle);
        assert_eq!(use_of(&pod("Running"), &one("custom", "10.0.0.1", 2)), Idle);
        assert_eq!(use_of(&pod("Running"), &one("custom", "tm-1.tm.shop.svc", 2)), Idle);
        assert_eq!(use_of(&pod("Running"), &one("10.0.0.1:6122-ab12cd", "10.0.0.1", 1)), Needed);
        assert_eq!(use_of(&pod("Running"), &one("tm-10", "10.0.0.10", 2)), Needed);
        assert_eq!(use_of(&pod("Pending"), &[]), Idle);
    }
}
