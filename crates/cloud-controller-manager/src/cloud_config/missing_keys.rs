//! Warnings about config keys that an enabled controller needs and that are not set.

use azure_cloud::config::LoadedConfig;

use crate::flags::{Controller, Flags};

/// These are not errors: installers leave keys out on purpose, and the other controllers can still run.
pub(super) fn warnings(config: &LoadedConfig, flags: &Flags) -> impl Iterator<Item = &'static str> + use<> {
    let (cloud, services, routes) =
        (&config.cloud, flags.runs(Controller::LoadBalancers), flags.runs(Controller::Routes));
    let entries = &cloud.load_balancer.entries;
    let lacks_main_entry = !entries.is_empty()
        && !entries.iter().any(|entry| entry.name.eq_ignore_ascii_case(&flags.cluster_name));
    [
        (
            config.access.credential.is_none(),
            "no credential is set here or in the environment, and the controllers need one",
        ),
        (
            (services || routes) && cloud.location.is_empty(),
            "location: not set, so nothing can be created in Azure",
        ),
        (
            services && cloud.security_group_name.is_empty(),
            "securityGroupName: not set, and Services need it",
        ),
        (
            routes && cloud.route_table_name.is_empty(),
            "routeTableName: not set, and --configure-cloud-routes needs it",
        ),
        (
            services && lacks_main_entry,
            "multipleStandardLoadBalancerConfigurations: Services need an item named as --cluster-name",
        ),
    ]
    .into_iter()
    .filter_map(|(applies, warning)| applies.then_some(warning))
}
