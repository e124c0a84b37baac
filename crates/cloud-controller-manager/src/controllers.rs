//! Every controller, with the flags that it takes.

use crate::{
    flags::{Allocator, Controller, Flags},
    load_balancer,
    nodes::{initialise, lifecycle, out_of_service, pod_cidrs},
    routes,
    startup::Launcher,
};

/// The launcher leaves out those that the flags turn off.
pub fn add_all(launcher: &mut Launcher<'_>, flags: &Flags) {
    launcher
        .add(Controller::Initialise, |context| initialise::run(context, flags.node_status_update_frequency));
    launcher.add(Controller::Lifecycle, |context| lifecycle::run(context, flags.node_monitor_period));
    launcher.add(Controller::OutOfService, out_of_service::run);
    launcher.add(Controller::PodCidrs, |context| pod_cidrs::run(context, pod_cidr_settings(flags)));
    launcher.add(Controller::Routes, |context| routes::run(context, route_settings(flags)));
    launcher.add(Controller::LoadBalancers, |context| load_balancer::run(context, flags.upkeep.options()));
}

fn pod_cidr_settings(flags: &Flags) -> pod_cidrs::Settings {
    let network = &flags.network;
    let masks =
        pod_cidrs::Masks { ipv4: network.node_cidr_mask_size_ipv4, ipv6: network.node_cidr_mask_size_ipv6 };
    pod_cidrs::Settings {
        cluster_cidrs: network.cluster_cidr.0.clone(),
        service_cidrs: network.service_cluster_ip_range.0.clone(),
        allocator: match network.cidr_allocator_type {
            Allocator::Range => pod_cidrs::Allocator::Range(masks),
            Allocator::Cloud => pod_cidrs::Allocator::Cloud,
        },
        filter: flags.node_filter_requirements.clone().unwrap_or_default(),
    }
}

pub(crate) fn route_settings(flags: &Flags) -> routes::Settings {
    routes::Settings {
        cluster_cidrs: flags.network.cluster_cidr.0.clone(),
        period: flags.network.route_reconciliation_period,
        filter: flags.node_filter_requirements.clone().unwrap_or_default(),
    }
}
