//! Edits of a history's Nodes, their machines and the endpoints on them.

use super::state::Simulation;
use crate::histories::environment::azure::machine_spec;
use crate::histories::environment::kubernetes::{CONTROL_PLANE, Node, UNMANAGED};
use crate::histories::{Edit, PoolMode, Variation};
use crate::simulator::{MachineKind, MachineSpec};

impl Simulation {
    /// One node for each load balancer stays throughout, so that the history itself never causes an outage.
    pub(super) fn add_permanent_nodes(&mut self) {
        for set in &["pool", "edge"][..self.permanent_nodes()] {
            self.add_node(MachineSpec::uniform(set));
        }
        if self.setup.has(Variation::ControlPlaneAndUnmanagedNodes) {
            let server =
                (!self.setup.has(Variation::ControlPlaneServes)).then_some(("server", CONTROL_PLANE));
            for (name, role) in [("outsider", UNMANAGED)].into_iter().chain(server) {
                let node = self.new_node(MachineSpec::plain(name), Some(role));
                self.kubernetes.ineligible_nodes.extend(node);
            }
        }
    }

    fn permanent_nodes(&self) -> usize {
        if self.setup.pools == PoolMode::MultipleLoadBalancers { 2 } else { 1 }
    }

    fn add_node(&mut self, spec: MachineSpec) {
        let node =
            self.new_node(spec, self.setup.has(Variation::ControlPlaneServes).then_some(CONTROL_PLANE));
        self.kubernetes.nodes.extend(node);
    }

    /// Returns `None` if Azure refuses the machine, because its scale set names a pool that has gone.
    fn new_node(&mut self, spec: MachineSpec, role: Option<(&'static str, &'static str)>) -> Option<Node> {
        let mut machine = self.azure.add_machine(&machine_spec(spec, self.setup)).ok()?;
        if self.setup.has(Variation::QualifiedNodeNames) {
            machine.node_name += ".internal.example";
        }
        Some(Node { machine, role, is_excluded: false, is_ready: true, is_gone: false })
    }

    pub(super) fn edit_nodes(&mut self, edit: &Edit) {
        let removable = self.permanent_nodes()..self.kubernetes.nodes.len();
        let nodes = &mut self.kubernetes.nodes;
        match edit {
            Edit::AddNode(MachineKind::Uniform) => self.add_node(MachineSpec::uniform("pool")),
            Edit::AddNode(MachineKind::Flexible) => self.add_node(MachineSpec::flexible("flex")),
            Edit::AddNode(MachineKind::Plain) => {
                self.add_node(MachineSpec::plain(&format!("vm{}", removable.end)))
            }
            Edit::RemoveNode(number) if removable.contains(number) => {
                nodes[*number].is_gone = true;
                self.azure.delete_machine(&nodes[*number].machine.id);
            }
            Edit::ExcludeNode(number, on) if removable.contains(number) => nodes[*number].is_excluded = *on,
            Edit::SetReady(number, on) if *number < removable.end => nodes[*number].is_ready = *on,
            Edit::SetEndpoints(service, numbers) => {
                let names =
                    numbers.iter().filter_map(|number| Some(nodes.get(*number)?.machine.node_name.clone()));
                self.kubernetes.endpoints.insert(*service, names.collect());
            }
            _ => {}
        }
        if let Some(controller) = &mut self.controller {
            controller.observe_nodes(&self.kubernetes, self.azure.now());
        }
    }
}
