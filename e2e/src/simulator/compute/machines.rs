//! Machines that come and go, as an installer or autoscaler would make them.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::scale_set::MODEL_NICS;
use super::spec::{MachineKind, MachineSpec};
use crate::json::Json;
use crate::simulator::model::refusal::ArmResult;
use crate::simulator::{Azure, Id, Kind, LOCATION, Power, Refusal, cluster_resource};

pub const NICS: &str = "/properties/networkProfile/networkInterfaces";
const SIZE: &str = "Standard_D4s_v5";

#[derive(Clone, Debug)]
pub struct Machine {
    pub id: Id,
    /// The primary one.
    pub nic: Id,
    pub node_name: String,
    pub zone: Option<u8>,
    pub size: &'static str,
    pub private_ip: IpAddr,
    pub private_ipv6: Option<IpAddr>,
    pub public_ip: Option<IpAddr>,
}

impl Machine {
    /// The provider ID of its Node, which has the resource group in lower case.
    pub fn provider_id(&self) -> String {
        let resource_group = self.id.resource_group();
        format!("azure://{}", self.id.as_str().replacen(resource_group, &resource_group.to_lowercase(), 1))
    }
}

impl Azure {
    /// A machine in a scale set takes its network, pools included, from the set's model.
    pub fn add_machine(&mut self, spec: &MachineSpec) -> Result<Machine, Refusal> {
        let set = (spec.kind != MachineKind::Plain).then(|| self.ensure_scale_set(spec));
        let model = set.as_ref().and_then(|set| Some(self.store.find(set)?.items(MODEL_NICS).to_vec()));
        let templates = model.unwrap_or_else(|| spec.nic_templates(&self.node_subnet()));
        let mut body = json!({"location": LOCATION, "properties": {
            "vmId": self.next_guid(),
            "hardwareProfile": {"vmSize": SIZE},
            "storageProfile": {"osDisk": {"osType": "Linux", "createOption": "FromImage"}, "dataDisks": []},
        }});
        let ordinal = set.as_ref().map_or(0, |set| self.next_ordinal(set));
        let (id, node_name) = match (spec.kind, &set) {
            (MachineKind::Uniform, Some(set)) => {
                body.merge(json!({
                    "name": format!("{}_{ordinal}", spec.name),
                    "instanceId": ordinal.to_string(),
                    "sku": {"name": SIZE, "tier": "Standard"},
                    "properties": {
                        "latestModelApplied": true,
                        "networkProfileConfiguration": {"networkInterfaceConfigurations": templates},
                    },
                }));
                (
                    set.child("virtualMachines", &ordinal.to_string()),
                    format!("{}{}", spec.name, base36(ordinal)),
                )
            }
            (_, Some(set)) => {
                body["properties"]["virtualMachineScaleSet"] =
                    set.with_upper_case_resource_group().reference();
                // The host name's suffix has nothing to do with the VM name's.
                let name = format!("{}_{:08x}", spec.name, 0x5eed_0000 + ordinal);
                (
                    cluster_resource(Kind::Vm, &name),
                    format!("{}{}", spec.name, base36(1_000_000_000 + ordinal)),
                )
            }
            (_, None) => (cluster_resource(Kind::Vm, &spec.name), spec.name.clone()),
        };
        let (nic, references) = self.add_nics(&id, spec, templates)?;
        body["properties"].merge(json!({
            "osProfile": {"computerName": node_name.to_uppercase(), "adminUsername": "azureuser"},
            "networkProfile": {"networkInterfaces": references},
        }));
        if let Some(name) = &spec.availability_set {
            let set = cluster_resource(Kind::AvailabilitySet, name);
            self.provision(
                &set,
                json!({"sku": {"name": "Aligned"}, "properties": {"platformFaultDomainCount": 2}}),
            )?;
            body["properties"]["platformFaultDomain"] = json!(self.next_ordinal(&set) % 2);
            body["properties"]["availabilitySet"] = set.with_upper_case_resource_group().reference();
        }
        if let Some(zone) = spec.zone {
            body["zones"] = json!([zone.to_string()]);
        }
        self.insert(&id, if spec.kind == MachineKind::Uniform { Kind::Instance } else { Kind::Vm }, body);
        set.iter().for_each(|set| self.record_capacity(set));

        let configuration = |name| self.store.find(&nic.child("ipConfigurations", name));
        let private = |name| configuration(name)?.text("/properties/privateIPAddress").parse().ok();
        let public = configuration("ipv4")
            .and_then(|item| self.store.find(&Id::at(item, "/properties/publicIPAddress")?));
        Ok(Machine {
            private_ip: private("ipv4").expect("an admitted NIC has an address"),
            private_ipv6: private("ipv6"),
            public_ip: public.and_then(|ip| ip.text("/properties/ipAddress").parse().ok()),
            node_name: node_name.to_lowercase(),
            zone: spec.zone,
            size: SIZE,
            id,
            nic,
        })
    }

    /// Deletes a VM or instance with its NICs.
    pub fn delete_machine(&mut self, id: &Id) {
        let Some(body) = self.store.find(id) else { return };
        let nics: Vec<_> = body.items(NICS).iter().filter_map(|nic| Id::at(nic, "")).collect();
        let set = id.parent().or_else(|| Id::at(body, "/properties/virtualMachineScaleSet"));
        self.store.remove(id);
        self.stale_reads.catch_up(id);
        nics.iter().for_each(|nic| self.store.remove(nic));
        set.iter().for_each(|set| self.record_capacity(set));
    }

    pub fn set_power(&mut self, id: &Id, power: Power) {
        self.store.record_mut(id).expect("the machine exists").power = power;
    }

    fn ensure_scale_set(&mut self, spec: &MachineSpec) -> Id {
        let id = cluster_resource(Kind::ScaleSet, &spec.name);
        if self.store.record(&id).is_none() {
            let mut network =
                json!({"networkInterfaceConfigurations": spec.nic_templates(&self.node_subnet())});
            if spec.kind == MachineKind::Flexible {
                network["networkApiVersion"] = json!("2020-11-01");
            }
            self.insert(
                &id,
                Kind::ScaleSet,
                json!({
                    "location": LOCATION,
                    "sku": {"name": SIZE, "tier": "Standard", "capacity": 0},
                    "properties": {
                        "orchestrationMode": format!("{:?}", spec.kind),
                        "upgradePolicy": {"mode": "Manual"},
                        "virtualMachineProfile": {
                            "osProfile": {"computerNamePrefix": spec.name, "adminUsername": "azureuser"},
                            "networkProfile": network,
                        },
                    },
                }),
            );
        }
        id
    }

    /// Counts from 10, where decimal instance ids and base-36 host names first differ.
    fn next_ordinal(&mut self, set: &Id) -> u64 {
        let next = self.ordinals.entry(set.clone()).or_insert(10);
        *next += 1;
        *next - 1
    }

    /// Returns the primary interface, and the machine's references to all of them.
    fn add_nics(
        &mut self,
        machine: &Id,
        spec: &MachineSpec,
        templates: Vec<Value>,
    ) -> ArmResult<(Id, Vec<Value>)> {
        let (mut primary, mut references, are_several) = (None, Vec::new(), templates.len() > 1);
        for template in templates {
            let is_primary = template.flag("/properties/primary");
            let nic = self.add_nic(machine, spec, template)?;
            let mut reference = nic.reference();
            // An instance says which is primary only in its network configuration.
            if are_several && spec.kind != MachineKind::Uniform {
                reference["properties"] = json!({"primary": is_primary});
            }
            references.push(reference);
            primary = primary.or(is_primary.then_some(nic));
        }
        Ok((primary.expect("a machine has a primary interface"), references))
    }

    fn add_nic(&mut self, machine: &Id, spec: &MachineSpec, mut nic: Value) -> ArmResult<Id> {
        let uniform = spec.kind == MachineKind::Uniform;
        let (id, kind) = if uniform {
            (machine.child("networkInterfaces", nic.text("/name")), Kind::InstanceNic)
        } else {
            nic["location"] = json!(LOCATION);
            (cluster_resource(Kind::Nic, &format!("{}-{}", machine.name(), nic.text("/name"))), Kind::Nic)
        };
        if spec.public_ip && nic.flag("/properties/primary") {
            let mut body =
                json!({"sku": {"name": "Standard"}, "properties": {"publicIPAllocationMethod": "Static"}});
            let mut public_ip = cluster_resource(Kind::PublicIp, &format!("{}-ip", machine.name()));
            if uniform {
                public_ip = id.child("ipConfigurations", "ipv4").child("publicIPAddresses", "public");
                body["properties"]["ipAddress"] = json!(self.fresh_block(false));
                self.insert(&public_ip, Kind::InstancePublicIp, body);
            } else {
                self.provision(&public_ip, body)?;
            }
            for item in nic.items_mut("/properties/ipConfigurations") {
                if item.flag("/properties/primary") {
                    item["properties"]["publicIPAddress"] = public_ip.reference();
                }
            }
        }
        self.insert_nic(&id, kind, nic)?;
        Ok(id)
    }
}

fn base36(number: u64) -> String {
    (0..6).rev().filter_map(|place| char::from_digit((number / 36u64.pow(place) % 36) as u32, 36)).collect()
}
