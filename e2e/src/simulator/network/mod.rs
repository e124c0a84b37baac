//! What Microsoft.Network accepts. A PUT replaces the whole document: what is left out is gone.
//!
//! Fields that the simulator does not know are kept, so a test can see a client lose them.

mod addresses;
mod frontends;
mod load_balancer;
mod nic;
mod pools;
mod private_link;
mod public_ip;
pub(super) mod quota;
mod route_table;
mod rules;
mod security_group;
mod virtual_network;

use serde_json::Value;

use super::refusal::Outcome;
use super::{Azure, Id, Kind, Refusal, shape};
pub(super) use security_group::security_rule_values;

impl Azure {
    /// Checks a document and fills in Azure's defaults. `previous` is null for a new resource.
    pub(super) fn admit_network(&self, id: &Id, kind: Kind, body: &mut Value, previous: &Value) -> Outcome {
        match kind {
            Kind::LoadBalancer => self.admit_load_balancer(id, body, previous),
            Kind::PublicIp => self.admit_public_ip(id, body, previous),
            Kind::PublicIpPrefix => public_ip::admit_prefix(body, previous),
            Kind::SecurityGroup => security_group::admit(id, body, &self.settings.limits),
            Kind::RouteTable => route_table::admit(id, body, &self.settings.limits),
            Kind::VirtualNetwork => virtual_network::admit(id, body),
            Kind::PrivateLinkService => self.admit_private_link_service(id, body, previous),
            Kind::Nic => self.admit_nic(id, body, previous),
            _ => Err(Refusal::new(405, "MethodNotAllowed", format!("{id} is read-only."))),
        }
    }

    /// Returns the parent's document with this child in it.
    pub(super) fn admit_child(
        &self,
        id: &Id,
        kind: Kind,
        mut child: Value,
        parent: &Value,
    ) -> Outcome<Value> {
        shape::adopt(id, &mut child)?;
        if kind == Kind::BackendPool {
            self.admit_pool(id, &mut child, parent)?;
        }
        let mut parent = parent.clone();
        shape::upsert_child(&mut parent, id.collection(), child);
        if kind == Kind::Subnet {
            virtual_network::admit(&id.root(), &mut parent)?;
        }
        Ok(parent)
    }
}
