//! Carries out the steps of a history.

use std::time::Duration;

use serde_json::Value;

use super::kubernetes::{CONTROL_PLANE, Node, Port, Service, UNMANAGED};
use super::{World, estate, view};
use crate::histories::check::{View, public_ip_at};
use crate::histories::keys;
use crate::histories::story::{Change, Edit, Failure, Family, OtherWriter, Pools, Trait, Trouble};
use crate::simulator::{Effect, Fault, GROUP, Id, Kind, MachineKind, MachineSpec, Refusal};

impl World {
    pub fn apply(&mut self, edit: &Edit) {
        self.note(format_args!("{edit:?}"));
        self.checker.before_edit(view!(self), edit);
        let existing = |number: &usize| self.kubernetes.services.get(number).cloned();
        match edit {
            Edit::Create(number, changes) if existing(number).is_none() => {
                self.services_made += 1;
                let (number, serial, families) = (*number, self.services_made, vec![Family::V4]);
                let service = Service {
                    setup: self.setup,
                    number,
                    serial,
                    families,
                    is_balancer: true,
                    ..Service::default()
                };
                self.update(service, &[&[Change::Ports(&[("TCP", 80)])], &changes[..]].concat());
            }
            Edit::Create(..) => {}
            Edit::Update(number, changes) => {
                existing(number).into_iter().for_each(|old| self.update(old, changes))
            }
            Edit::Delete(number) | Edit::ForceDelete(number) => {
                let Some(old) = existing(number) else { return };
                let has_finalizer = old.has_finalizer && matches!(edit, Edit::Delete(_));
                if old.has_finalizer && !has_finalizer {
                    self.checker.finalizer_stripped(view!(self), &old, self.controller.is_some());
                }
                self.store(Service { is_deleting: true, has_finalizer, version: old.version + 1, ..old });
            }
            Edit::Other(OtherWriter::HoldsLock) => {
                // Nobody can take the lock from a controller that is writing.
                if self.controller.as_ref().is_none_or(|controller| !controller.is_waiting()) {
                    self.locked_until = Some(self.azure.now() + Duration::from_secs(5));
                }
            }
            Edit::Other(writer) => {
                self.checker.marks.extend(estate::write(&mut self.azure, *writer, self.setup))
            }
            Edit::Inject(trouble) => self.azure.inject(fault(trouble)),
            Edit::Stop => self.stop(),
            Edit::Start => self.restart(),
            _ => self.edit_nodes(edit),
        }
        self.checker.after_edit(view!(self));
        self.checker.forget_unusable_members(view!(self));
    }

    /// A documented limit: a new controller cannot find a Private Link service in a group that its owner no
    /// longer names, and the link pins its frontend. This plays the operator who deletes it.
    pub(super) fn delete_stray_links(&mut self) {
        let is_stray = |(id, link): &(&Id, &Value)| {
            let mut services = self.kubernetes.services.values();
            let owner = services.find(|service| link["tags"]["k8s-azure-owner-service"] == service.key());
            !id.group().eq_ignore_ascii_case(GROUP)
                && owner.is_none_or(|owner| owner.get(keys::LINK_GROUP) != Some(id.group()))
        };
        let strays = self.azure.documents(Kind::PrivateLinkService).filter(is_stray);
        for id in strays.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.note(format_args!("an operator deletes {}", id.name()));
            self.azure.remove(&id).expect("it has no connections");
        }
    }

    /// One node for each load balancer stays throughout, so that no outage is the history's own doing.
    pub(super) fn add_lasting_nodes(&mut self) {
        for set in &["pool", "edge"][..self.lasting_nodes()] {
            self.add_node(MachineSpec::uniform(set));
        }
        if self.setup.has(Trait::ControlPlaneAndUnmanagedNodes) {
            let server = (!self.setup.has(Trait::ControlPlaneServes)).then_some(("server", CONTROL_PLANE));
            for (name, role) in [("outsider", UNMANAGED)].into_iter().chain(server) {
                let node = self.new_node(MachineSpec::plain(name), Some(role));
                self.kubernetes.bystanders.extend(node);
            }
        }
    }

    fn lasting_nodes(&self) -> usize {
        if self.setup.pools == Pools::SeveralBalancers { 2 } else { 1 }
    }

    fn add_node(&mut self, spec: MachineSpec) {
        let node = self.new_node(spec, self.setup.has(Trait::ControlPlaneServes).then_some(CONTROL_PLANE));
        self.kubernetes.nodes.extend(node);
    }

    /// Azure refuses a machine whose scale set names a pool that has gone.
    fn new_node(&mut self, spec: MachineSpec, role: Option<(&'static str, &'static str)>) -> Option<Node> {
        let mut machine = self.azure.add_machine(&estate::machine(spec, self.setup)).ok()?;
        if self.setup.has(Trait::QualifiedNodeNames) {
            machine.node_name += ".internal.example";
        }
        Some(Node { machine, role, is_excluded: false, is_ready: true, is_gone: false })
    }

    fn edit_nodes(&mut self, edit: &Edit) {
        let passing = self.lasting_nodes()..self.kubernetes.nodes.len();
        let nodes = &mut self.kubernetes.nodes;
        match edit {
            Edit::AddNode(MachineKind::Uniform) => self.add_node(MachineSpec::uniform("pool")),
            Edit::AddNode(MachineKind::Flexible) => self.add_node(MachineSpec::flexible("flex")),
            Edit::AddNode(MachineKind::Plain) => {
                self.add_node(MachineSpec::plain(&format!("vm{}", passing.end)))
            }
            Edit::RemoveNode(number) if passing.contains(number) => {
                nodes[*number].is_gone = true;
                self.azure.delete_machine(&nodes[*number].machine.id);
            }
            Edit::ExcludeNode(number, on) if passing.contains(number) => nodes[*number].is_excluded = *on,
            Edit::SetReady(number, on) if *number < passing.end => nodes[*number].is_ready = *on,
            Edit::SetEndpoints(service, numbers) => {
                let names =
                    numbers.iter().filter_map(|number| Some(nodes.get(*number)?.machine.node_name.clone()));
                self.kubernetes.endpoints.insert(*service, names.collect());
            }
            _ => {}
        }
        if let Some(controller) = &mut self.controller {
            controller.show_nodes(&self.kubernetes, self.azure.now());
        }
    }

    fn update(&mut self, mut service: Service, changes: &[Change]) {
        for change in changes {
            match *change {
                Change::Set(key, value) => {
                    service.annotations.extend(self.resolve(key, value).map(|value| (key, value)))
                }
                Change::Unset(key) => drop(service.annotations.remove(key)),
                Change::Ports(ports) => {
                    let first = 30_000 + service.serial * 100;
                    let port =
                        |&(protocol, number)| Port { protocol, number, node_port: first + number % 97 };
                    service.ports = ports.iter().map(port).collect();
                }
                // The API server never lets the first family change.
                Change::Families(families) if service.version == 0 => service.families = families.into(),
                Change::Families(families) => {
                    let first = service.families[0];
                    service.families = vec![first];
                    service
                        .families
                        .extend(families.iter().filter(|family| families.len() > 1 && **family != first));
                }
                Change::Local(on) => service.is_local = on,
                Change::Affinity(on) => service.has_affinity = on,
                Change::SourceRanges(ranges) => service.source_ranges = ranges,
                Change::LoadBalancerIp(value) => {
                    service.load_balancer_ip =
                        self.resolve(keys::IPV4, value).filter(|value| !value.is_empty())
                }
                Change::IsBalancer(on) => service.is_balancer = on,
            }
        }
        // The API server clears the status of a Service that stops being a load balancer.
        if !service.is_balancer {
            service.published.clear();
        }
        service.version += 1;
        self.store(service);
    }

    /// `@0` stands for the address or public IP of Service 0, `@user` for the user's own address and
    /// `@prefix` for a public IP prefix. `None` if there is no such thing yet.
    fn resolve(&mut self, key: &str, value: &str) -> Option<String> {
        let family = if key.ends_with("ipv6") { Family::V6 } else { Family::V4 };
        let user_ip = if family == Family::V4 { "user-ip" } else { "user-ip6" };
        match value.strip_prefix('@') {
            None if key == keys::CONFIGURATIONS => {
                Some(value.replace("kubernetes", estate::cluster_name(self.setup)))
            }
            None => {
                estate::foreign_ip(&mut self.azure, value, self.setup);
                Some(value.into())
            }
            Some("user") => {
                estate::foreign_ip(&mut self.azure, user_ip, self.setup).map(|address| address.to_string())
            }
            Some("prefix") => Some(estate::ip_prefix(&mut self.azure, family).to_string()),
            Some(number) => {
                let published = &self.kubernetes.services.get(&number.parse().ok()?)?.published;
                let address = *published.iter().find(|address| Family::of(**address) == family)?;
                if key == keys::IP_NAME {
                    return public_ip_at(&self.azure, address).map(|(id, _)| id.name().into());
                }
                Some(address.to_string())
            }
        }
    }

    /// Keeps a new version of a Service, and shows it to the controller as a watch would.
    pub(super) fn store(&mut self, service: Service) {
        let gone = (service.is_deleting && !service.has_finalizer).then(|| service.uid());
        match gone {
            Some(_) => self.kubernetes.services.remove(&service.number),
            None => self.kubernetes.services.insert(service.number, service),
        };
        if let Some(controller) = &mut self.controller {
            gone.inspect(|uid| controller.engine.service_deleted(uid));
            controller.show_services(&self.kubernetes, self.azure.now());
        }
    }
}

fn fault(trouble: &Trouble) -> Fault {
    let refused = || Refusal::invalid("InvalidRequestFormat", "Cannot parse the request.");
    let effect = match trouble.failure {
        Failure::Throttled => Effect::Refuse(Refusal::throttled(3)),
        Failure::Unavailable => Effect::Refuse(Refusal::unavailable()),
        Failure::Forbidden => {
            Effect::Refuse(Refusal::new(403, "AuthorizationFailed", "No role allows this."))
        }
        Failure::Refused => Effect::Refuse(refused()),
        Failure::LostReply => Effect::LoseReply,
        Failure::OperationFails => Effect::FailOperation(Refusal::internal()),
        Failure::OperationRefused => Effect::FailOperation(refused()),
    };
    let fault = Fault::new(effect).path(trouble.path).times(trouble.times);
    match trouble.method.parse() {
        Ok(method) => fault.method(method),
        Err(_) => fault,
    }
}
