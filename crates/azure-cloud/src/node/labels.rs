//! The labels that describe a Node's VM.

use std::collections::BTreeMap;

use super::{Facts, NodeError, Role, Source};

/// Names the resource group of a Node's VM, where that is not the cluster's.
pub const GROUP_LABEL: &str = "kubernetes.azure.com/resource-group";

pub(super) type Labels = BTreeMap<&'static str, String>;

/// Size, region and zone, each with its deprecated twin.
const TWINS: [(&str, &str); 3] = [
    ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"),
    ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"),
    ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"),
];

/// The labels of a new Node.
pub(super) fn initial(facts: &Facts, role: Role) -> Result<Labels, NodeError> {
    let region = facts.location.to_lowercase();
    let zone = match (facts.zone.as_str(), &facts.source) {
        ("", Source::Arm { .. }) if facts.fault_domain.is_empty() => {
            return Err(NodeError::Missing("zone or fault domain"));
        }
        ("", _) => facts.fault_domain.clone(),
        (zone, _) => {
            format!("{region}-{}", zone.parse::<u32>().map_err(|_| NodeError::Zone(zone.to_owned()))?)
        }
    };
    let mut labels = Labels::from([
        ("topology.kubernetes.azure.com/sub-fault-domain", facts.sub_fault_domain.clone()),
        ("topology.kubernetes.azure.com/interconnect-group", facts.interconnect_group.clone()),
    ]);
    // Anyone can write a VM's tags, and one value that the API server refuses would keep the Node tainted.
    labels.retain(|key, value| {
        let is_valid = is_label_value(value);
        if !is_valid {
            tracing::warn!(key, ?value, "leaving out a label whose value Kubernetes would refuse");
        }
        is_valid
    });
    for ((stable, beta), value) in TWINS.into_iter().zip([facts.size.clone(), region, zone]) {
        if role != (Role::NodeManager { beta_labels: false }) {
            labels.insert(beta, value.clone());
        }
        labels.insert(stable, value);
    }
    labels.retain(|_, value| !value.is_empty());
    Ok(labels)
}

/// The labels of an initialised Node that have fallen out of step with their twins.
pub(super) fn out_of_step(current: &BTreeMap<String, String>, role: Role) -> Labels {
    let copy = |(stable, beta)| {
        let (from, to) = match role {
            Role::NodeManager { beta_labels: false } => return None,
            Role::NodeManager { beta_labels: true } => (stable, beta),
            Role::ControllerManager => (beta, stable),
        };
        current.get(from).filter(|value| current.get(to) != Some(value)).map(|value| (to, value.clone()))
    };
    TWINS.into_iter().filter_map(copy).collect()
}

fn is_label_value(value: &str) -> bool {
    let is_punctuation = |c| matches!(c, '-' | '_' | '.');
    value.len() <= 63
        && value.chars().all(|c| c.is_ascii_alphanumeric() || is_punctuation(c))
        && value.trim_matches(is_punctuation) == value
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Role = Role::NodeManager { beta_labels: false };
    const WITH_BETA: Role = Role::NodeManager { beta_labels: true };

    fn vm(zone: &str, fault_domain: &str) -> Facts {
        let (size, location) = ("Standard_B2s".into(), "WestEurope".into());
        Facts { size, location, zone: zone.into(), fault_domain: fault_domain.into(), ..Facts::default() }
    }

    fn values(facts: &Facts, role: Role) -> Vec<String> {
        initial(facts, role).unwrap().into_values().collect()
    }

    #[test]
    fn the_zone_is_the_lower_case_region_and_its_number_or_else_the_fault_domain() {
        assert_eq!(values(&vm("2", "0"), PLAIN), ["Standard_B2s", "westeurope", "westeurope-2"]);
        assert_eq!(values(&vm("", "1"), PLAIN), ["Standard_B2s", "westeurope", "1"]);
        assert_eq!(values(&vm("", ""), PLAIN), ["Standard_B2s", "westeurope"]);
    }

    #[test]
    fn a_zone_that_cannot_be_told_is_an_error() {
        assert!(matches!(initial(&vm("north", "0"), PLAIN), Err(NodeError::Zone(_))));
        let from_arm = Facts { source: Source::Arm { on_interface: Vec::new() }, ..vm("", "") };
        assert!(matches!(initial(&from_arm, PLAIN), Err(NodeError::Missing(_))));
    }

    #[test]
    fn beta_twins_come_with_the_flag_and_always_from_the_controller_manager() {
        for role in [WITH_BETA, Role::ControllerManager] {
            let labels = initial(&vm("1", "0"), role).unwrap();
            assert!(TWINS.iter().all(|(stable, beta)| labels[stable] == labels[beta]), "{labels:?}");
        }
    }

    #[test]
    fn a_value_that_is_no_valid_label_is_left_out() {
        let facts =
            Facts { sub_fault_domain: "3".into(), interconnect_group: "a b".into(), ..Facts::default() };
        let expected = Labels::from([("topology.kubernetes.azure.com/sub-fault-domain", "3".into())]);
        assert_eq!(initial(&facts, PLAIN).unwrap(), expected);
    }

    #[test]
    fn each_role_copies_twins_in_its_own_direction() {
        let (stable, beta) = TWINS[2];
        let current = BTreeMap::from([(stable.into(), "new".into()), (beta.into(), "old".into())]);
        assert_eq!(out_of_step(&current, PLAIN), Labels::new());
        assert_eq!(out_of_step(&current, WITH_BETA), Labels::from([(beta, "new".into())]));
        assert_eq!(out_of_step(&current, Role::ControllerManager), Labels::from([(stable, "old".into())]));
    }
}
