//! What Azure holds before the controller starts, and what other writers do to it.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::{Value, json};

use crate::histories::story::{Family, OtherWriter, Pools, Setup, Trait};
use crate::json::Json;
use crate::simulator::{
    self as sim, Azure, Id, Kind, MachineSpec, PrivateLink, Settings, TagPolicy, Timings, cluster_resource,
};

pub const OTHER_CLUSTERS_ADDRESS: &str = "198.51.100.77";
pub const OTHER_SUBNET_PREFIXES: [&str; 2] = ["10.225.0.0/24", "fd00:224:0:1::/64"];
pub const OUTBOUND_BALANCER: &str = "egress";
/// What the policy makes of the tags that it rewrites.
pub const POLICY_VALUE: &str = "head-office";
pub const SECURITY_RULES: &str = "/properties/securityRules";
pub const RULES: &str = "/properties/loadBalancingRules";
pub const FRONTENDS: &str = "/properties/frontendIPConfigurations";
pub const PROBES: &str = "/properties/probes";

pub fn cluster_name(setup: Setup) -> &'static str {
    // The long ones have 42 characters, which bring the name of an IPv6 public IP to the limit of 80.
    match (setup.has(Trait::LongNames), setup.has(Trait::ClusterNamedInternal)) {
        (false, false) => "kubernetes",
        (false, true) => "tools-internal",
        (true, false) => "payments-production-westeurope-blue-000001",
        (true, true) => "payments-production-westeurope-01-internal",
    }
}

pub fn outbound_pool() -> Id {
    cluster_resource(Kind::LoadBalancer, OUTBOUND_BALANCER).child("backendAddressPools", "out")
}

pub fn config(setup: Setup) -> Value {
    let by_interface = setup.pools == Pools::ByInterface;
    let has_tags = setup.config_tags || setup.has(Trait::PolicyTags) || setup.has(Trait::SystemTags);
    let mut config = sim::cloud_config();
    let entries = json!([{"name": cluster_name(setup), "primaryVMSet": "pool"}, {"name": "edge", "primaryVMSet": "edge"}]);
    config.merge(json!({
        "loadBalancerBackendPoolConfigurationType": if by_interface { "nodeIPConfiguration" } else { "nodeIP" },
        "multipleStandardLoadBalancerConfigurations": (setup.pools == Pools::SeveralBalancers).then_some(entries),
        "clusterServiceLoadBalancerHealthProbeMode": setup.shared_probe.then_some("shared"),
        "tags": has_tags.then_some("cost=shop"),
        "systemTags": setup.has(Trait::SystemTags).then_some("aks-managed"),
        "excludeMasterFromStandardLB": setup.has(Trait::ControlPlaneServes).then_some(false),
    }));
    config
}

pub fn build(setup: Setup) -> Azure {
    let seconds = Duration::from_secs;
    let timings = Timings {
        load_balancer: seconds(3),
        security_group: seconds(if setup.slow_security_group { 5 } else { 1 }),
        ..Timings::uniform(seconds(1))
    };
    let policy = TagPolicy::default()
        .adding("audit", "yes")
        .rewriting("cost", POLICY_VALUE)
        .rewriting("team", POLICY_VALUE);
    let mut azure = Azure::with_cluster_network(Settings {
        timings,
        page_size: 4,
        read_lag: seconds(if setup.has(Trait::LaggingReads) { 2 } else { 0 }),
        tag_policy: if setup.has(Trait::PolicyTags) { policy } else { TagPolicy::default() },
        broken_vm_extension: setup.has(Trait::BrokenExtension),
        private_link: match (setup.has(Trait::NoPrivateLink), setup.has(Trait::PrivateLinkWithIpPools)) {
            (true, _) => PrivateLink::Unavailable,
            (false, true) => PrivateLink::Anywhere,
            (false, false) => PrivateLink::WithoutIpPools,
        },
        ..Settings::default()
    });
    if setup.has(Trait::OutboundBalancer) {
        azure.add_outbound_balancer(OUTBOUND_BALANCER).expect("the load balancer is valid");
    }
    if setup.tight_limits {
        (azure.settings.limits.frontends, azure.settings.limits.rules) = (2, 3);
    }
    azure.add_group("elsewhere");
    let subnet = azure.node_subnet().root().child("subnets", "other");
    let body = json!({"properties": {"addressPrefixes": OTHER_SUBNET_PREFIXES}});
    azure.provision(&subnet, body).expect("the subnet is valid");
    azure
}

/// One of the public IPs that are not this cluster's. Each is made when it is first named.
pub fn foreign_ip(azure: &mut Azure, name: &str, setup: Setup) -> Option<IpAddr> {
    let name = name.to_lowercase();
    let tags = match name.as_str() {
        "user-ip" | "user-ip6" if setup.has(Trait::CompanyTags) => json!({"Service": "checkout"}),
        "user-ip" | "user-ip6" | "outbound-ip" => json!({"owner": "someone"}),
        "their-ip" => json!({"k8s-azure-service": "default/s0", "k8s-azure-cluster-name": "theirs"}),
        _ => return None,
    };
    let id = cluster_resource(Kind::PublicIp, &name);
    if azure.stored(&id).is_none() {
        let version = if name.ends_with('6') { "IPv6" } else { "IPv4" };
        let properties = json!({"publicIPAllocationMethod": "Static", "publicIPAddressVersion": version});
        let body = json!({"sku": {"name": "Standard"}, "tags": tags, "properties": properties});
        azure.provision(&id, body).expect("the public IP is valid");
    }
    azure.stored(&id)?.text("/properties/ipAddress").parse().ok()
}

pub fn is_foreign_ip(name: &str) -> bool {
    name.ends_with("-ip") || name.ends_with("-ip6")
}

pub fn ip_prefix(azure: &mut Azure, family: Family) -> Id {
    let (name, version, length) =
        if family == Family::V4 { ("block", "IPv4", 28) } else { ("block6", "IPv6", 124) };
    let id = cluster_resource(Kind::PublicIpPrefix, name);
    if azure.stored(&id).is_none() {
        let body = json!({"properties": {"publicIPAddressVersion": version, "prefixLength": length}});
        azure.provision(&id, body).expect("the prefix is valid");
    }
    id
}

pub fn security_group() -> Id {
    cluster_resource(Kind::SecurityGroup, sim::SECURITY_GROUP)
}

/// Something of another writer's, which must stay as it is for as long as its resource exists.
pub struct Mark {
    pub resource: Id,
    pub pointer: &'static str,
    /// Set where the pointer leads to a list of children.
    pub name: Option<&'static str>,
    pub value: Value,
}

impl Mark {
    pub fn read<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        self.name.map_or(document.pointer(self.pointer), |name| document.named(self.pointer, name))
    }
}

/// A writer whom Azure refuses, because the resource is busy or full, gives up.
pub fn write(azure: &mut Azure, writer: OtherWriter, setup: Setup) -> Vec<Mark> {
    let balancer = cluster_resource(Kind::LoadBalancer, cluster_name(setup));
    let security_rule = |name: &str, priority: i64, destination: &str| {
        json!({"name": name, "properties": {
            "access": "Allow", "direction": "Inbound", "protocol": "Tcp", "priority": priority,
            "sourceAddressPrefix": "Internet", "sourcePortRange": "*",
            "destinationAddressPrefix": destination, "destinationPortRanges": ["22"],
        }})
    };
    let mut places = Vec::new();
    match writer {
        OtherWriter::AddsSecurityRule => {
            append(azure, &security_group(), [(SECURITY_RULES, security_rule("ssh", 502, "10.224.7.7"))]);
            places.push((security_group(), SECURITY_RULES, Some("ssh")));
        }
        OtherWriter::AddsOtherClustersRule => {
            let rule = security_rule("k8s-azure-lb_allow_IPv4_theirs", 600, OTHER_CLUSTERS_ADDRESS);
            append(azure, &security_group(), [(SECURITY_RULES, rule)]);
        }
        OtherWriter::AddsProbe => {
            let probe = json!({"name": "theirs", "properties": {"protocol": "Tcp", "port": 22}});
            append(azure, &balancer, [(PROBES, probe)]);
            places.push((balancer, PROBES, Some("theirs")));
        }
        OtherWriter::AddsOutboundRule => {
            foreign_ip(azure, "outbound-ip", setup);
            let ip = cluster_resource(Kind::PublicIp, "outbound-ip").reference();
            let rule = json!({"name": "out", "properties": {
                "protocol": "All",
                "frontendIPConfigurations": [balancer.child("frontendIPConfigurations", "out").reference()],
                "backendAddressPool": balancer.child("backendAddressPools", "out").reference(),
            }});
            let children = [
                (FRONTENDS, json!({"name": "out", "properties": {"publicIPAddress": ip}})),
                ("/properties/backendAddressPools", json!({"name": "out", "properties": {}})),
                ("/properties/outboundRules", rule),
            ];
            places.extend(children.iter().map(|(list, _)| (balancer.clone(), *list, Some("out"))));
            append(azure, &balancer, children);
        }
        OtherWriter::AddsUnknownField => {
            for kind in [Kind::LoadBalancer, Kind::SecurityGroup, Kind::PublicIp, Kind::Nic] {
                for id in azure.documents(kind).map(|(id, _)| id.clone()).collect::<Vec<_>>() {
                    edit(azure, &id, |body| body["properties"]["futureSetting"] = json!("on"));
                    places.push((id, "/properties/futureSetting", None));
                }
            }
        }
        OtherWriter::ScalesOut => drop(azure.add_machine(&machine(MachineSpec::uniform("pool"), setup))),
        OtherWriter::DropsOurRule => edit(azure, &balancer, |body| body.retain_items(RULES, |_| false)),
        OtherWriter::DropsOurSecurityRule => edit(azure, &security_group(), |body| {
            body.retain_items(SECURITY_RULES, |rule| !rule.text("/name").starts_with("k8s-azure-lb_allow"))
        }),
        OtherWriter::HoldsLock => {}
    }
    let marks = places.into_iter().filter_map(|(resource, pointer, name)| {
        let mark = Mark { resource, pointer, name, value: Value::Null };
        Some(Mark { value: mark.read(azure.stored(&mark.resource)?)?.clone(), ..mark })
    });
    marks.collect()
}

pub fn machine(mut spec: MachineSpec, setup: Setup) -> MachineSpec {
    if setup.has(Trait::SecondaryAddressesFirst) {
        spec = spec.secondary_nic().secondary_ip().primary_last();
    }
    if setup.has(Trait::OutboundBalancer) {
        spec = spec.in_pool(&outbound_pool());
    }
    if setup.dual_stack { spec.dual_stack() } else { spec }
}

/// Leaves a failed resource alone: writing it back would put the failed settings into effect.
fn edit(azure: &mut Azure, id: &Id, change: impl FnOnce(&mut Value)) {
    if azure.has_succeeded(id) {
        _ = azure.edit(id, change);
    }
}

fn append(azure: &mut Azure, id: &Id, children: impl IntoIterator<Item = (&'static str, Value)>) {
    edit(azure, id, |body| {
        for (list, child) in children {
            let items: Vec<_> = body.items(list).iter().cloned().chain([child]).collect();
            body["properties"][list.trim_start_matches("/properties/")] = json!(items);
        }
    });
}
