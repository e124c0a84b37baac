//! The load balancing rules of one address family.

use azure_cloud::{
    arm::ResourceId,
    config::Sku,
    family::Family,
    network::{Distribution, Protocol, Rule},
};

use super::{Draft, annotations::*, port::Port, probes::ProbeIntent};
use crate::load_balancer::names::FamilyNames;

#[derive(Clone, Debug, PartialEq)]
pub struct RuleIntent {
    /// Its frontend, pool and probe are left for the planner to fill in.
    pub rule: Rule,
    pub probe: Option<ProbeIntent>,
}

impl Draft<'_> {
    pub(super) fn rules(&self, names: &FamilyNames) -> Result<Vec<RuleIntent>, String> {
        let first = self.ports.first().ok_or("spec.ports is empty")?;
        if self.reader.is_on(&HA_PORTS) && self.is_standard_internal() {
            return Ok(vec![self.ha_rule(first, names)?]);
        }
        let ports = self.ports.iter().filter(|port| !self.reader.for_port(port.number).is_on(&NO_RULE));
        ports.map(|port| self.port_rule(port, names)).collect()
    }

    pub(super) fn is_standard_internal(&self) -> bool {
        self.has_internal_rules() && self.config.load_balancer.sku == Sku::Standard
    }

    fn ha_rule(&self, first: &Port, names: &FamilyNames) -> Result<RuleIntent, String> {
        let rule = Rule {
            protocol: Protocol::All,
            frontend_port: 0,
            backend_port: 0,
            floating_ip: names.family == Family::V4,
            tcp_reset: Some(!self.reader.is_on(&DISABLE_TCP_RESET)),
            ..self.usual_rule(first, names)?
        };
        Ok(RuleIntent { probe: self.ha_probe(&rule.name, names)?, rule })
    }

    fn port_rule(&self, port: &Port, names: &FamilyNames) -> Result<RuleIntent, String> {
        if port.protocol == Protocol::All && !self.is_standard_internal() {
            return Err(format!(
                "spec.ports has {}/SCTP: SCTP needs an internal Service on the Standard SKU",
                port.number
            ));
        }
        let mut rule = self.usual_rule(port, names)?;
        // Azure has no floating IP on internal IPv6 frontends.
        if self.reader.is_on(&DISABLE_FLOATING_IP)
            || (self.has_internal_rules() && names.family == Family::V6)
        {
            rule.floating_ip = false;
            rule.backend_port = port.node_port.ok_or_else(|| {
                format!("port {} needs a node port, as its rule has no floating IP: set spec.allocateLoadBalancerNodePorts", port.number)
            })?;
        }
        Ok(RuleIntent { rule, probe: self.probe(port, names)? })
    }

    fn usual_rule(&self, port: &Port, names: &FamilyNames) -> Result<Rule, String> {
        let balancer = &self.config.load_balancer;
        let can_reset = port.protocol == Protocol::Tcp && balancer.sku == Sku::Standard;
        let by_client = self.spec.session_affinity.as_deref() == Some("ClientIP");
        Ok(Rule {
            name: names.rule(port.protocol_name(), port.number),
            frontend: ResourceId::default(),
            pool: None,
            probe: None,
            protocol: port.protocol,
            frontend_port: port.number,
            backend_port: port.number,
            floating_ip: true,
            tcp_reset: can_reset.then(|| !self.reader.is_on(&DISABLE_TCP_RESET)),
            distribution: if by_client { Distribution::SourceIp } else { Distribution::Default },
            idle_timeout_minutes: Some(self.reader.number(&IDLE_TIMEOUT)?),
            disable_outbound_snat: balancer.disable_outbound_snat,
        })
    }
}
