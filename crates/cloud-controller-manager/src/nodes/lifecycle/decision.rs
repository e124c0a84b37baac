//! What to do with a Node that is not Ready, given what Azure says of its VM.

use std::time::Duration;

use azure_cloud::{compute::Machine, config::CloudConfig};
use k8s_openapi::jiff::Timestamp;

use crate::{
    cluster::NodeInfo,
    nodes::{
        locate::{Unmatched, is_ours},
        taints::{self, SHUT_DOWN},
    },
};

/// Only these have their VM's state checked. A Ready Node is never deleted, whatever Azure would say.
pub fn is_suspect(node: &NodeInfo) -> bool {
    !node.ready && is_ours(node)
}

/// Whether what Azure said of `seen` still applies to `latest`.
pub fn is_still_suspect(seen: &NodeInfo, latest: &NodeInfo) -> bool {
    is_suspect(latest)
        && (&seen.uid, &seen.provider_id, seen.labelled_group(), seen.kubelet_reports)
            == (&latest.uid, &latest.provider_id, latest.labelled_group(), latest.kubelet_reports)
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Keep,
    Taint,
    Untaint,
    Delete,
    /// Keep it, and tell it what was tried.
    Warn(String),
}

pub fn decide(
    node: &NodeInfo,
    machine: Result<&Machine, &Unmatched>,
    config: &CloudConfig,
    now: Timestamp,
) -> Action {
    let grace = config.node_instance_not_found_grace_period;
    // With this key upstream never learns that an instance is off, so its pods are never force-deleted.
    let is_shut_down = |machine: &Machine| {
        machine.is_shut_down()
            && (machine.id.is_top_level() || !config.list_vmss_virtual_machines_without_instance_view)
    };
    let age = Duration::try_from(now.duration_since(node.created)).unwrap_or_default();
    match machine {
        Err(Unmatched { tried, is_ambiguous: true }) => Action::Warn(tried.clone()),
        // It runs on some machine, and a name is too little to say that the machine is gone.
        Err(Unmatched { tried, .. }) if node.provider_id.is_none() && node.kubelet_reports => {
            Action::Warn(format!("{tried}, but its kubelet reports"))
        }
        Err(_) if age >= grace && !node.deleting => Action::Delete,
        Ok(machine) if is_shut_down(machine) && !SHUT_DOWN.is_on(node) => Action::Taint,
        // The pods that make a Node Ready, such as its network plugin, cannot start under the taints.
        Ok(machine)
            if machine.is_running() && node.kubelet_reports && taints::without_shutdown(node).is_some() =>
        {
            Action::Untaint
        }
        _ => Action::Keep,
    }
}

#[cfg(test)]
mod tests {
    use azure_cloud::arm::{Resource, ResourceType};
    use serde_json::json;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);
    static GONE: Unmatched = Unmatched { tried: String::new(), is_ambiguous: false };

    fn vm(power: &str) -> Machine {
        let view = json!({"statuses": [{"code": format!("PowerState/{power}")}]});
        Machine::read(
            &Resource::from_json(&json!({"id": "/vm", "properties": {"instanceView": view}})).unwrap(),
        )
        .unwrap()
    }

    fn grace(period: Duration) -> CloudConfig {
        CloudConfig { node_instance_not_found_grace_period: period, ..Default::default() }
    }

    #[test]
    fn a_node_without_a_vm_is_deleted_once_its_grace_period_is_over() {
        let node = NodeInfo::default();
        assert_eq!(decide(&node, Err(&GONE), &grace(Duration::ZERO), node.created), Action::Delete);
        assert_eq!(decide(&node, Err(&GONE), &grace(2 * MINUTE), node.created + MINUTE), Action::Keep);
        assert_eq!(decide(&node, Err(&GONE), &grace(2 * MINUTE), node.created - 5 * MINUTE), Action::Keep);
        assert_eq!(decide(&node, Err(&GONE), &grace(2 * MINUTE), node.created + 2 * MINUTE), Action::Delete);
    }

    #[test]
    fn a_stopped_vm_taints_its_node_once_and_a_running_one_changes_nothing() {
        let action =
            |node: &NodeInfo, power| decide(node, Ok(&vm(power)), &CloudConfig::default(), node.created);
        let tainted = NodeInfo { taints: vec![SHUT_DOWN.taint()], ..Default::default() };
        assert_eq!(action(&NodeInfo::default(), "deallocated"), Action::Taint);
        assert_eq!(action(&NodeInfo::default(), "running"), Action::Keep);
        assert_eq!(
            [action(&tainted, "deallocated"), action(&tainted, "running")],
            [Action::Keep, Action::Keep]
        );
    }

    #[test]
    fn a_node_is_not_deleted_on_a_guess() {
        let action =
            |node: &NodeInfo, answer| decide(node, Err(answer), &grace(Duration::ZERO), node.created);
        let ambiguous = Unmatched { tried: "two match".into(), is_ambiguous: true };
        assert_eq!(action(&NodeInfo::default(), &ambiguous), Action::Warn("two match".into()));
        let reporting = NodeInfo { kubelet_reports: true, ..Default::default() };
        assert!(matches!(action(&reporting, &GONE), Action::Warn(_)));
    }

    #[test]
    fn the_taints_go_once_the_vm_runs_and_its_kubelet_reports() {
        let node = NodeInfo { taints: vec![SHUT_DOWN.taint()], kubelet_reports: true, ..Default::default() };
        let action = |power| decide(&node, Ok(&vm(power)), &CloudConfig::default(), node.created);
        assert_eq!(
            ["running", "starting", "stopped"].map(action),
            [Action::Untaint, Action::Keep, Action::Keep]
        );
    }

    #[test]
    fn without_instance_views_only_a_uniform_instance_goes_untainted() {
        let config =
            CloudConfig { list_vmss_virtual_machines_without_instance_view: true, ..Default::default() };
        let node = NodeInfo::default();
        let action = |id| decide(&node, Ok(&Machine { id, ..vm("deallocated") }), &config, node.created);
        assert_eq!(
            action(ResourceType::ScaleSet.id("s", "g", "a").child("virtualMachines", "0")),
            Action::Keep
        );
        assert_eq!(action(ResourceType::VirtualMachine.id("s", "g", "a")), Action::Taint);
    }

    #[test]
    fn an_answer_is_void_if_the_node_recovered_or_became_another() {
        let seen = NodeInfo::default();
        let labelled =
            |key: &str, value: &str| NodeInfo { labels: [(key.into(), value.into())].into(), ..seen.clone() };
        assert!(is_still_suspect(&seen, &labelled("team", "web")));
        let provider_id =
            "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/a";
        for latest in [
            NodeInfo { ready: true, ..seen.clone() },
            NodeInfo { kubelet_reports: true, ..seen.clone() },
            NodeInfo { uid: "new".into(), ..seen.clone() },
            NodeInfo { provider_id: Some(provider_id.into()), ..seen.clone() },
            labelled("kubernetes.azure.com/managed", "false"),
            labelled("kubernetes.azure.com/resource-group", "other"),
        ] {
            assert!(!is_still_suspect(&seen, &latest), "{latest:?}");
        }
    }
}
