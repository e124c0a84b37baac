//! The health probe of each rule.

use azure_cloud::{
    config::Sku,
    network::{Probe, ProbeProtocol, Protocol},
};

use super::{Draft, annotations::*, port::Port, port::port_number, reader::Reader};
use crate::load_balancer::names::{FamilyNames, SHARED_PROBE};

/// Azure's limit on interval times count.
const MAX_DETECTION_SECONDS: u16 = 120;

#[derive(Clone, Debug, PartialEq)]
pub struct ProbeIntent {
    pub probe: Probe,
    /// The port whose `appProtocol` alone made this an HTTP probe of `/`, which few backends answer.
    pub inferred_for: Option<u16>,
    /// Upstream reads a port's blank protocol as TCP. Such a probe stays, since an HTTP one may well fail.
    pub may_stay_tcp: bool,
}

impl ProbeIntent {
    pub fn is_met_by(&self, held: &Probe) -> bool {
        let as_tcp = || Probe { protocol: ProbeProtocol::Tcp, path: String::new(), ..self.probe.clone() };
        self.probe.is_met_by(held) || (self.may_stay_tcp && as_tcp().is_met_by(held))
    }
}

impl Draft<'_> {
    pub(super) fn probe(&self, port: &Port, names: &FamilyNames) -> Result<Option<ProbeIntent>, String> {
        let reader = self.reader.for_port(port.number);
        let is_tcp = port.protocol == Protocol::Tcp;
        if reader.is_on(&NO_PROBE) {
            return Ok(None);
        }
        let is_aimed = is_tcp && !self.uses_shared_probe() && reader.text(&PORT_PROBE_PORT).is_some();
        if !is_aimed && let Some(probe) = self.node_probe(names)? {
            return Ok(Some(probe));
        }
        is_tcp.then(|| self.port_probe(port, names.rule("TCP", port.number))).transpose()
    }

    pub(super) fn ha_probe(&self, rule: &str, names: &FamilyNames) -> Result<Option<ProbeIntent>, String> {
        let tcp_ports = self.ports.iter().filter(|port| port.protocol == Protocol::Tcp);
        let mut probes = tcp_ports.filter_map(|port| self.port_probe(port, rule.to_owned()).ok());
        Ok(self.node_probe(names)?.or_else(|| probes.next()))
    }

    fn uses_shared_probe(&self) -> bool {
        self.config.load_balancer.shared_probe.is_some() && !self.is_local()
    }

    /// The probe that asks kube-proxy, in place of one for each port.
    fn node_probe(&self, names: &FamilyNames) -> Result<Option<ProbeIntent>, String> {
        let http = |name, port, path: &str, (interval_seconds, threshold)| {
            let probe = Probe {
                name,
                protocol: ProbeProtocol::Http,
                port,
                path: path.into(),
                interval_seconds,
                threshold,
            };
            Ok(Some(ProbeIntent { probe, inferred_for: None, may_stay_tcp: false }))
        };
        if let Some(shared) =
            self.config.load_balancer.shared_probe.as_ref().filter(|_| self.uses_shared_probe())
        {
            return http(SHARED_PROBE.into(), shared.port, &shared.path, (5, 2));
        }
        // Azure adds the PROXY header to probes as well, which kube-proxy cannot read.
        if !self.is_local() || (self.reader.is_on(&LINK_CREATE) && self.reader.is_on(&LINK_PROXY_PROTOCOL)) {
            return Ok(None);
        }
        let port =
            port_number(self.spec.health_check_node_port).ok_or("spec.healthCheckNodePort is not set")?;
        http(names.rule("TCP", port), port, "/healthz", timing(self.reader.for_port(port))?)
    }

    fn port_probe(&self, port: &Port, name: String) -> Result<ProbeIntent, String> {
        let reader = self.reader.for_port(port.number);
        let annotated = reader.get(&PORT_PROBE_PROTOCOL)?;
        let implied = port
            .app_protocol
            .as_ref()
            .map(|name| ProbeProtocol::named(name.trim()).unwrap_or(ProbeProtocol::Tcp));
        let protocol = match annotated.or(implied).or(reader.get(&PROBE_PROTOCOL)?) {
            Some(ProbeProtocol::Https) if self.config.load_balancer.sku == Sku::Basic => ProbeProtocol::Tcp,
            protocol => protocol.unwrap_or(ProbeProtocol::Tcp),
        };
        let is_http = protocol != ProbeProtocol::Tcp;
        let path = reader.either(&PORT_PROBE_PATH, &PROBE_PATH)?;
        let is_inferred = is_http && annotated.is_none() && implied.is_some() && path.is_none();
        let path = if is_http { path.unwrap_or("/".into()) } else { String::new() };
        let (interval_seconds, threshold) = timing(reader)?;
        Ok(ProbeIntent {
            probe: Probe { name, protocol, port: self.probed_port(port)?, path, interval_seconds, threshold },
            inferred_for: is_inferred.then_some(port.number),
            may_stay_tcp: annotated.is_none() && reader.verbatim(&PORT_PROBE_PROTOCOL).is_some(),
        })
    }

    fn probed_port(&self, port: &Port) -> Result<u16, String> {
        let reader = self.reader.for_port(port.number);
        let target = match reader.get(&PORT_PROBE_PORT)? {
            None => port,
            Some(text) => {
                let number = port_number(text.parse().ok());
                let is_meant =
                    |port: &&Port| Some(port.number) == number || port.name.eq_ignore_ascii_case(&text);
                match self.ports.iter().find(is_meant) {
                    Some(target) => target,
                    None => return number.ok_or_else(|| reader.refusal(&PORT_PROBE_PORT)),
                }
            }
        };
        target.node_port.ok_or_else(|| {
            format!(
                "port {} has no node port to probe: allow node ports (spec.allocateLoadBalancerNodePorts), use \
                 externalTrafficPolicy Local, or name a port on the node in {}",
                target.number,
                reader.key(&PORT_PROBE_PORT)
            )
        })
    }
}

fn timing(reader: Reader<'_>) -> Result<(u16, u16), String> {
    let chosen = |for_port, for_service| if reader.text(for_port).is_some() { for_port } else { for_service };
    let (interval_key, count_key) =
        (chosen(&PORT_PROBE_INTERVAL, &PROBE_INTERVAL), chosen(&PORT_PROBE_COUNT, &PROBE_COUNT));
    let (interval, count) = (reader.number(interval_key)?, reader.number(count_key)?);
    if interval * count >= MAX_DETECTION_SECONDS {
        let expected = format!(
            "expected its product with {} ({count}) to be under {MAX_DETECTION_SECONDS}",
            reader.key(count_key)
        );
        return Err(reader.complaint(interval_key, &expected));
    }
    Ok((interval, count))
}
