//! A start that cannot work ends at once, with one message that says why.

use crate::support::*;

async fn assert_refused(launch: Launch<'_>, words: &[&str]) -> Result<()> {
    let Exit { status, log } = launch.run().await?;
    assert_eq!(status.code(), Some(1), "{log}");
    let errors: Vec<_> =
        log.lines().filter(|line| line.starts_with("error:") || line.contains(" ERROR ")).collect();
    assert!(
        matches!(errors[..], [only] if words.iter().all(|word| only.contains(word))),
        "{words:?} in:\n{log}"
    );
    Ok(())
}

#[tokio::test]
async fn a_bad_config_or_flag_is_named() -> Result<()> {
    let cluster = cluster().await?;
    let machine = cluster.add_uninitialised_node(MachineSpec::plain("vm-0")).await?;
    let with_file = |path: &std::path::Path| cluster.controller().flag("cloud-config", path.display());
    assert_refused(with_file(&cluster.folder().join("absent.json")), &["absent.json"]).await?;
    assert_refused(with_file(&cluster.write_file("torn.json", r#"{"cloud": ["#)?), &["torn.json"]).await?;
    assert_refused(with_file(&cluster.write_file("huge.json", " ".repeat(2 << 20))?), &["huge.json", "MiB"])
        .await?;
    for (key, value) in [(POOL_TYPE, json!("nodeName")), ("maximumLoadBalancerRuleCount", json!("many"))] {
        assert_refused(cluster.controller().config(json!({key: value})), &[".json", key]).await?;
    }
    let gateway = json!({"serviceGatewayEnabled": true, "loadBalancerSku": "service", POOL_TYPE: "podIP"});
    assert_refused(cluster.controller().config(gateway), &["serviceGatewayEnabled", "not supported"]).await?;

    for (flag, value) in [("no-such-flag", "1"), ("node-monitor-period", "5"), ("controllers", "nodes")] {
        assert_refused(cluster.controller().flag(flag, value), &[&format!("--{flag}")]).await?;
    }
    assert_refused(cluster.controller().routes("10.244.0.0/33"), &["--cluster-cidr"]).await?;
    let manager = || cluster.node_manager(&machine);
    assert_refused(manager().flag("wait-routes", "maybe"), &["--wait-routes"]).await?;
    assert_refused(manager().flag("use-instance-metadata", false), &["--cloud-config"]).await?;
    assert!(cluster.azure().calls().is_empty());
    cluster.finish()
}

#[tokio::test]
async fn check_calls_azure_only_when_it_is_not_offline() -> Result<()> {
    let cluster = cluster().await?;
    let check = |config| cluster.controller().subcommand("check").config(config);
    let wrong_secret = json!({"aadClientSecret": "wrong"});
    assert!(check(wrong_secret.clone()).flag("offline", true).run().await?.status.success());
    assert_refused(check(wrong_secret.clone()), &["AADSTS7000215"]).await?;
    assert_refused(cluster.controller().config(wrong_secret), &["AADSTS7000215"]).await?;
    assert_refused(check(json!({"resourceGroup": "elsewhere"})), &["elsewhere"]).await?;
    assert!(check(json!({})).run().await?.status.success());
    assert_eq!(writes_since(&cluster, 0), [""; 0]);
    cluster.finish()
}
