//! Reads one resource as the product does, makes a typical change, and checks that the write loses no field.

use anyhow::{Result, ensure};
use azure_cloud::arm::{Resource, ResourceId};
use azure_cloud::compute::{Interface, MembershipEdit, PoolMember, Vm};
use azure_cloud::family::Family;
use azure_cloud::network::{
    Child, ChildEdit, LoadBalancer, LoadBalancerEdit, Pool, PoolAddress, PoolEdit, PrivateLink, Protocol,
    PublicIp, PublicIpEdit, Route, RouteTable, RouteTableEdit, SecurityGroup, SecurityGroupEdit,
    SecurityRule, Subnet,
};
use azure_cloud::tags::Tags;
use e2e::json::Json;
use e2e::simulator::{Id, Kind};
use serde_json::{Value, json};

/// The name of whatever a change adds.
const ADDED: &str = "added-by-the-check";

#[derive(PartialEq)]
pub enum Coverage {
    /// The product never writes such a resource.
    OnlyRead,
    Rewritten,
}

pub fn check_resource(id: &Id, original: &Value) -> Result<Coverage> {
    let resource = Resource::from_json(original)?;
    let mut written = resource.body();
    ensure!(written == *original, "reading alone changed it");
    let mut kept = original.clone();
    match id.kind() {
        Some(Kind::LoadBalancer) => {
            let view = LoadBalancer::read(resource);
            check_children(original, &view.frontends)?;
            check_children(original, &view.pools)?;
            check_children(original, &view.probes)?;
            check_children(original, &view.rules)?;
            let pools = adding(Pool::empty(view.id().child(Pool::COLLECTION, ADDED)));
            LoadBalancerEdit { pools, tags: Some(tagged(&view.tags)), ..Default::default() }
                .apply(&mut written);
        }
        Some(Kind::BackendPool) => {
            Pool::read(resource.id, original);
            let network = network_of_pool(&mut kept);
            let add = vec![PoolAddress { name: ADDED.into(), ip: [10, 9, 9, 9].into() }];
            PoolEdit { add, virtual_network: network, ..Default::default() }.apply(&mut written);
        }
        Some(Kind::PublicIp) => {
            let tags = Some(tagged(&PublicIp::read(resource).tags));
            PublicIpEdit { tags, ..Default::default() }.apply(&mut written);
        }
        Some(Kind::SecurityGroup) => {
            let view = SecurityGroup::read(resource);
            check_children(original, &view.rules)?;
            let (rules, tags) = (adding(security_rule()), Some(tagged(&view.tags)));
            SecurityGroupEdit { rules, tags, ..Default::default() }.apply(&mut written);
        }
        Some(Kind::RouteTable) => {
            let view = RouteTable::read(resource);
            check_children(original, &view.routes)?;
            let route = Route {
                name: ADDED.into(),
                prefix: "10.9.9.0/24".parse().ok(),
                next_hop: Some([10, 9, 0, 9].into()),
            };
            RouteTableEdit { routes: adding(route), tags: Some(tagged(&view.tags)) }.apply(&mut written);
        }
        Some(Kind::PrivateLinkService) => {
            let view = PrivateLink::read(resource);
            let mut wanted = view.settings.clone();
            wanted.tags = tagged(&wanted.tags);
            written = view.body_with(&wanted);
        }
        Some(Kind::Subnet) => {
            kept["properties"]["privateLinkServiceNetworkPolicies"] = json!("Disabled");
            check_contains(&Subnet::read(resource).body_allowing_private_link(), &kept, "")?;
            return Ok(Coverage::Rewritten);
        }
        Some(Kind::Nic) => {
            Interface::read(&resource)?;
            return join_pool(&PoolMember::read_interface(resource), original, &[""]);
        }
        // Compute keeps what a write leaves out, so only the parts that are sent must be whole.
        Some(Kind::ScaleSet) => {
            let sent = ["/location", "/extendedLocation", "/properties/virtualMachineProfile/networkProfile"];
            return join_pool(&PoolMember::read_scale_set(resource)?, original, &sent);
        }
        Some(Kind::Instance) => {
            Vm::read(&resource)?;
            let sent =
                ["/location", "/properties/hardwareProfile", "/properties/networkProfileConfiguration"];
            return join_pool(&PoolMember::read_instance(resource)?, original, &sent);
        }
        Some(Kind::Vm) => return Ok(Vm::read(&resource).map(|_| Coverage::OnlyRead)?),
        Some(Kind::InstanceNic) => return Ok(Interface::read(&resource).map(|_| Coverage::OnlyRead)?),
        _ => return Ok(Coverage::OnlyRead),
    }
    check_changed(&written)?;
    check_contains(&written, &kept, "").map(|()| Coverage::Rewritten)
}

/// The view has every child, and rewriting them all loses none of the fields that are not the product's.
fn check_children<C: Child + Clone>(original: &Value, children: &[C]) -> Result<()> {
    let list = format!("/properties/{}", C::COLLECTION);
    ensure!(children.len() == original.items(&list).len(), "the view has {} of {list}", children.len());
    let (mut written, mut kept) = (original.clone(), original.clone());
    ChildEdit { put: children.to_vec(), remove: Vec::new() }.apply(&mut written);
    for child in kept.items_mut(&list) {
        C::OWNED.iter().for_each(|key| child["properties"].unset(key));
    }
    check_contains(&written, &kept, "")
}

fn join_pool(member: &PoolMember, original: &Value, sent: &[&str]) -> Result<Coverage> {
    if member.pools_of(Family::V4).is_none() {
        return Ok(Coverage::OnlyRead);
    }
    let join = vec![(Family::V4, ResourceId::from(format!("/{ADDED}").as_str()))];
    let written = member.body_with(&MembershipEdit { join, leave: Vec::new() });
    check_changed(&written)?;
    ensure!(!written.has("/sku"), "the write echoes `sku`");
    for pointer in sent {
        let [written, original] =
            [&written, original].map(|body| body.pointer(pointer).unwrap_or(&Value::Null));
        check_contains(written, original, pointer)?;
    }
    Ok(Coverage::Rewritten)
}

/// A pool's network may be named on each address, and a write moves it up to the pool.
fn network_of_pool(pool: &mut Value) -> Option<ResourceId> {
    for address in pool.items_mut("/properties/loadBalancerBackendAddresses").to_vec() {
        pool["properties"].merge(json!({"virtualNetwork": address["properties"]["virtualNetwork"]}));
    }
    for address in pool.items_mut("/properties/loadBalancerBackendAddresses") {
        address["properties"].unset("virtualNetwork");
    }
    pool["properties"]["virtualNetwork"]["id"].as_str().map(ResourceId::from)
}

fn adding<C>(child: C) -> ChildEdit<C> {
    ChildEdit { put: vec![child], remove: Vec::new() }
}

fn tagged(tags: &Tags) -> Tags {
    let mut tags = tags.clone();
    tags.set(ADDED, "yes");
    tags
}

fn security_rule() -> SecurityRule {
    SecurityRule {
        name: ADDED.into(),
        priority: 500,
        inbound: true,
        allows: true,
        protocol: Some(Protocol::Tcp),
        sources: ["Internet".into()].into(),
        destinations: ["10.9.9.9".into()].into(),
        ports: ["80".into()].into(),
        has_destination_groups: false,
    }
}

fn check_changed(written: &Value) -> Result<()> {
    ensure!(written.to_string().contains(ADDED), "the change did not reach the write");
    Ok(())
}

/// `written` may add keys, and add items at the end of lists. To ARM, null is the same as absent.
fn check_contains(written: &Value, original: &Value, pointer: &str) -> Result<()> {
    match (original, written) {
        (Value::Null, _) => Ok(()),
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .try_for_each(|(key, field)| check_contains(&written[key], field, &format!("{pointer}/{key}"))),
        (Value::Array(items), Value::Array(_)) => (items.iter().enumerate()).try_for_each(|(index, item)| {
            check_contains(&written[index], item, &format!("{pointer}/{index}"))
        }),
        _ if written == original => Ok(()),
        _ => anyhow::bail!("{pointer} was {original}, but the write has {written}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_or_altered_field_is_named() {
        let original = json!({"list": [{"a": 1}], "empty": []});
        let check = |written| check_contains(&written, &original, "").map_err(|error| error.to_string());
        assert_eq!(check(json!({"list": [{"a": 1, "b": 2}, 3], "empty": [], "new": 4})), Ok(()));
        assert!(check(json!({"list": [{"a": 2}], "empty": []})).unwrap_err().starts_with("/list/0/a"));
        assert!(check(json!({"list": [], "empty": []})).unwrap_err().starts_with("/list/0"));
        assert!(check(json!({"list": [{"a": 1}]})).unwrap_err().starts_with("/empty"));
    }
}
