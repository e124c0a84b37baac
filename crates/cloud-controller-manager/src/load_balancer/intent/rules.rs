//! The load balancing rules of one address family.

use azure_cloud::{
    arm::ResourceId,
    config::Sku,
    family::Family,
    network::{Distribution, Protocol, Rule},
};

use super::{
    annotations::*,
    input::Input,
    port::Port,
    probes::{ProbeIntent, ha_probe, rule_probe},
};
use crate::load_balancer::names::FamilyNames;

#[derive(Clone, Debug, PartialEq)]
pub struct RuleIntent {
    /// Its frontend, pool and probe are left for the planner to fill in.
    pub rule: Rule,
    pub probe: Option<ProbeIntent>,
}

pub fn parse_rules(input: &Input<'_>, names: &FamilyNames) -> Result<Vec<RuleIntent>, String> {
    let first = input.ports.first().ok_or("spec.ports is empty")?;
    if input.annotations.is_on(&HA_PORTS) && input.is_standard_internal() {
        return Ok(vec![ha_rule(input, first, names)?]);
    }
    let ports = input.ports.iter().filter(|port| !input.annotations.for_port(port.number).is_on(&NO_RULE));
    ports.map(|port| port_rule(input, port, names)).collect()
}

fn ha_rule(input: &Input<'_>, first: &Port, names: &FamilyNames) -> Result<RuleIntent, String> {
    let rule = Rule {
        protocol: Protocol::All,
        frontend_port: 0,
        backend_port: 0,
        floating_ip: names.family == Family::V4,
        tcp_reset: Some(!input.annotations.is_on(&DISABLE_TCP_RESET)),
        ..usual_rule(input, first, names)?
    };
    Ok(RuleIntent { probe: ha_probe(input, &rule.name, names)?, rule })
}

fn port_rule(input: &Input<'_>, port: &Port, names: &FamilyNames) -> Result<RuleIntent, String> {
    if port.protocol == Protocol::All && !input.is_standard_internal() {
        return Err(format!(
            "spec.ports has {}/SCTP: SCTP needs an internal Service on the Standard SKU",
            port.number
        ));
    }
    let mut rule = usual_rule(input, port, names)?;
    // Azure has no floating IP on internal IPv6 frontends.
    if input.annotations.is_on(&DISABLE_FLOATING_IP)
        || (input.has_internal_rules() && names.family == Family::V6)
    {
        rule.floating_ip = false;
        rule.backend_port = port.node_port.ok_or_else(|| {
                format!("port {} needs a node port, as its rule has no floating IP: set spec.allocateLoadBalancerNodePorts", port.number)
            })?;
    }
    Ok(RuleIntent { rule, probe: rule_probe(input, port, names)? })
}

fn usual_rule(input: &Input<'_>, port: &Port, names: &FamilyNames) -> Result<Rule, String> {
    let settings = &input.config.load_balancer;
    let can_reset = port.protocol == Protocol::Tcp && settings.sku == Sku::Standard;
    let by_client = input.spec.session_affinity.as_deref() == Some("ClientIP");
    Ok(Rule {
        name: names.rule(port.protocol_name(), port.number),
        frontend: ResourceId::default(),
        pool: None,
        probe: None,
        protocol: port.protocol,
        frontend_port: port.number,
        backend_port: port.number,
        floating_ip: true,
        tcp_reset: can_reset.then(|| !input.annotations.is_on(&DISABLE_TCP_RESET)),
        distribution: if by_client { Distribution::SourceIp } else { Distribution::Default },
        idle_timeout_minutes: Some(input.annotations.number(&IDLE_TIMEOUT)?),
        disable_outbound_snat: settings.disable_outbound_snat,
    })
}
