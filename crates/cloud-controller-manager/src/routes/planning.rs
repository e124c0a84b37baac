//! Gives the pure plan what it needs besides the table, for the controller and for previews alike.

use azure_cloud::{arm::ArmError, network::Route};
use tokio::sync::watch;

use super::{
    next_hops::NextHops,
    plan::{Plan, plan},
    seen::SeenRoutes,
    settings::Settings,
    subnets::NodeSubnets,
};
use crate::context::Context;

#[derive(Default)]
pub struct Planning {
    pub seen: SeenRoutes,
    subnets: NodeSubnets,
    /// Why the subnets could not be read, while the plan needs them.
    pub subnet_error: Option<ArmError>,
}

impl Planning {
    pub async fn plan(
        &mut self,
        context: &Context,
        settings: &Settings,
        hops: &watch::Sender<NextHops>,
        routes: &[Route],
    ) -> Plan {
        let first = self.plan_once(context, settings, hops, routes);
        if !first.needs_subnets {
            self.subnet_error = None;
        }
        if !first.needs_subnets || !self.subnets.is_due() {
            return first;
        }
        let addresses: Vec<_> =
            hops.borrow().values().flat_map(|hop| &hop.addresses).flatten().copied().collect();
        self.subnet_error = self.subnets.refresh(context, &addresses).await.err();
        if let Some(error) = &self.subnet_error {
            tracing::warn!(%error, "cannot read the nodes' subnets; keeping the routes that lead elsewhere");
        }
        self.plan_once(context, settings, hops, routes)
    }

    fn plan_once(
        &mut self,
        context: &Context,
        settings: &Settings,
        hops: &watch::Sender<NextHops>,
        routes: &[Route],
    ) -> Plan {
        let nodes = context.nodes.borrow();
        let Some(nodes) = &*nodes else { return Plan::default() };
        // Forget the next hops of deleted Nodes, without waking the controller.
        hops.send_if_modified(|hops| {
            hops.retain(|name, _| nodes.contains_key(name));
            false
        });
        let plan = plan(nodes, &hops.borrow(), routes, &self.subnets.prefixes, &self.seen, settings);
        self.seen.retain(routes);
        plan.in_use.iter().for_each(|(route, leads_to_node)| self.seen.add(route, *leads_to_node));
        plan
    }
}
