//! A cloud config that changes under a running controller.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use k8s_openapi::api::core::v1::Secret;

use crate::support::*;

fn tagging(cluster: &Cluster, generation: &str) -> String {
    let mut config = cluster.cloud_config();
    config["tags"] = json!(format!("generation={generation}"));
    config.to_string()
}

/// As the kubelet updates a volume: a new folder, then one rename of the link to it.
fn project(cluster: &Cluster, version: &str, content: &str) -> Result<PathBuf> {
    cluster.write_file(&format!("volume/{version}/azure.json"), content)?;
    let volume = cluster.folder().join("volume");
    symlink(version, volume.join("..data_tmp"))?;
    fs::rename(volume.join("..data_tmp"), volume.join("..data"))?;
    let file = volume.join("azure.json");
    if !file.exists() {
        symlink("..data/azure.json", &file)?;
    }
    Ok(file)
}

/// Waits until the public IP of `address` has the tag of this config.
async fn until_in_force(cluster: &Cluster, address: IpAddr, generation: &str) -> Result<()> {
    let id = Id::at(&public_ip(&cluster.azure(), address)?, "").context("no id")?;
    until_property(cluster, &id, "/tags/generation", json!(generation)).await
}

#[tokio::test]
async fn a_swapped_file_takes_effect_and_a_bad_one_leaves_the_last_in_force() -> Result<()> {
    let cluster = cluster().await?;
    cluster.add_node(MachineSpec::uniform("pool")).await?;
    let file = project(&cluster, "..1", &tagging(&cluster, "one"))?;
    let launch = cluster.controller().flag("cloud-config", file.display());
    let controller = launch.flag("enable-dynamic-reloading", true).start()?;
    let address = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.forbid_outage(address, 80);
    until_in_force(&cluster, address, "one").await?;

    project(&cluster, "..2", &tagging(&cluster, "two"))?;
    until_in_force(&cluster, address, "two").await?;
    project(&cluster, "..3", &tagging(&cluster, "three").replace("nodeIP", "nodeName"))?;
    until_logged(&cluster, &controller, "nodeName").await?;
    until_in_force(&cluster, cluster.expose(ServiceSpec::new("later", 80)).await?, "two").await?;
    project(&cluster, "..4", &tagging(&cluster, "four"))?;
    until_in_force(&cluster, address, "four").await?;
    cluster.finish()
}

#[tokio::test]
async fn a_config_in_a_secret_follows_the_secret() -> Result<()> {
    let cluster = cluster().await?;
    cluster.add_node(MachineSpec::uniform("pool")).await?;
    let secrets = cluster.objects_in::<Secret>("kube-system");
    let secret = |generation| {
        let config = tagging(&cluster, generation);
        json!({"metadata": {"name": "azure"}, "stringData": {"cloud-config": config}})
    };
    secrets.create(secret("one")).await?;
    let launch = cluster.controller().flag("cloud-config", "").flag("cloud-config-secret-name", "azure");
    let _controller = launch.flag("enable-dynamic-reloading", true).start()?;
    let address = cluster.expose(ServiceSpec::new("web", 80)).await?;
    until_in_force(&cluster, address, "one").await?;

    secrets.patch("azure", secret("two")).await?;
    until_in_force(&cluster, address, "two").await?;
    cluster.finish()
}
