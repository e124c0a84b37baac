//! `--use-service-account-credentials`, with the controller roles that Kubernetes itself ships.

use std::collections::BTreeSet;

use crate::support::*;

const PREFIX: &str = "system:serviceaccount:kube-system:";

#[tokio::test]
async fn each_controller_works_within_the_role_of_its_own_account() -> Result<()> {
    let cluster = cluster().await?;
    cluster
        .grant(User::Controller.name(), "issue-tokens", &[("", "serviceaccounts/token", "create")])
        .await?;
    let provider = [
        ("coordination.k8s.io", "leases", "get create update"),
        ("", "events", "create patch update"),
        ("", "nodes", "get patch"),
    ];
    cluster.grant(&format!("{PREFIX}azure-cloud-provider"), "provider", &provider).await?;
    let staying = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let leaving = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let launch = cluster.controller().flag("use-service-account-credentials", true);
    let _controller = launch.flag("leader-elect", true).routes("10.244.0.0/16").start()?;

    let address = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.event("web", "Normal", &["EnsuredLoadBalancer"]).await?;
    cluster.routed(&leaving).await?;
    cluster.azure().delete_machine(&leaving.id);
    cluster.set_ready(&leaving, false).await?;
    cluster.reaches(address, 80, &[&staying]).await?;
    cluster.delete_service("web").await?;

    let audit = cluster.control_plane.audit()?;
    let accounts: BTreeSet<_> =
        audit.iter().filter_map(|request| request.text("/user/username").strip_prefix(PREFIX)).collect();
    let wanted = [
        "azure-cloud-provider",
        "cloud-controller-manager",
        "node-controller",
        "route-controller",
        "service-controller",
    ];
    assert_eq!(accounts, wanted.into());
    cluster.finish()
}
