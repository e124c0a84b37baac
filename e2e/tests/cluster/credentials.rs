//! Each way to sign in, against a login endpoint that checks it.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use e2e::pki;
use k8s_openapi::api::core::v1::ServiceAccount;

use crate::support::*;

fn without_secret(cluster: &Cluster, config: Value) -> Launch<'_> {
    cluster.controller().config(json!({"aadClientSecret": null})).config(config)
}

/// Has the controller route a new node, which takes reads and a write, and returns how it signed in.
async fn logins_of(cluster: &Cluster, launch: Launch<'_>) -> Result<Vec<(CredentialKind, String)>> {
    let mark = cluster.azure().logins().len();
    let machine = cluster.add_node(MachineSpec::uniform("pool")).await?;
    let controller = launch.routes("10.244.0.0/16").start()?;
    cluster.routed(&machine).await?;
    controller.terminate().await?;
    Ok(cluster.azure().logins()[mark..]
        .iter()
        .map(|login| (login.credential, login.authority.clone()))
        .collect())
}

async fn assert_signs_in(cluster: &Cluster, launch: Launch<'_>, credential: CredentialKind) -> Result<()> {
    assert_eq!(logins_of(cluster, launch).await?, [(credential, TENANT.into())]);
    Ok(())
}

fn register_certificate(cluster: &Cluster) -> Result<(PathBuf, PathBuf)> {
    cluster.azure().application.certificate = Some(Certificate::from_fixture()?);
    Ok((
        cluster.write_file("client.pem", pki::CLIENT_PEM)?,
        cluster.write_file("client.pfx", pki::CLIENT_PFX)?,
    ))
}

#[tokio::test]
async fn the_controller_signs_in_with_a_secret_and_with_each_kind_of_managed_identity() -> Result<()> {
    let cluster = cluster().await?;
    assert_signs_in(&cluster, cluster.controller(), CredentialKind::Secret).await?;
    let overridden = cluster.controller().config(json!({"aadClientSecret": "stale"}));
    assert_signs_in(
        &cluster,
        overridden.variable("AZURE_CLIENT_SECRET", CLIENT_SECRET),
        CredentialKind::Secret,
    )
    .await?;
    for (identity, credential) in [
        ("", CredentialKind::SystemIdentity),
        (MANAGED_IDENTITY_CLIENT_ID, CredentialKind::IdentityByClientId),
        (&managed_identity_id(), CredentialKind::IdentityByResourceId),
    ] {
        let config = json!({"useManagedIdentityExtension": true, "userAssignedIdentityID": identity});
        assert_signs_in(&cluster, cluster.controller().config(config), credential).await?;
    }
    cluster.finish()
}

#[tokio::test]
async fn the_controller_signs_in_with_a_certificate_in_each_file_format() -> Result<()> {
    let cluster = cluster().await?;
    let (pem, pfx) = register_certificate(&cluster)?;
    let identity = json!({
        "authentication_endpoint": cluster.azure_url(),
        "tenant_id": TENANT,
        "client_id": CLIENT_ID,
        "client_secret": BASE64_STANDARD.encode(pki::CLIENT_PEM),
    });
    for config in [
        json!({"aadClientCertPath": pem}),
        json!({"aadClientCertPath": pfx, "aadClientCertPassword": pki::CLIENT_PFX_PASSWORD}),
        json!({"aadMSIDataPlaneIdentityPath": cluster.write_file("identity.json", identity.to_string())?}),
    ] {
        assert_signs_in(&cluster, without_secret(&cluster, config), CredentialKind::Certificate).await?;
    }
    cluster.finish()
}

/// Has the API server issue a token, and makes the application trust that service account alone.
async fn federate(cluster: &Cluster, account: &str) -> Result<PathBuf> {
    cluster.objects_in::<ServiceAccount>("default").create(json!({"metadata": {"name": account}})).await?;
    let request = hyper::Request::post(format!("/api/v1/namespaces/default/serviceaccounts/{account}/token"));
    let body = json!({"spec": {"audiences": [Federation::AUDIENCE]}}).to_string().into_bytes();
    let issued: Value =
        cluster.client().request(request.header("content-type", "application/json").body(body)?).await?;
    let file = cluster.write_file("federated-token", issued.text("/status/token"))?;
    cluster.azure().application.federation = Some(Federation {
        issuer: ControlPlane::ISSUER.into(),
        subject: format!("system:serviceaccount:default:{account}"),
        public_key: cluster.pki.server_key.public_key_raw().into(),
    });
    Ok(file)
}

#[tokio::test]
async fn the_controller_signs_in_with_a_workload_identity_whose_token_file_rotates() -> Result<()> {
    let cluster = cluster().await?;
    let file = federate(&cluster, "first").await?;
    let from_variable = cluster.controller().variable("AZURE_FEDERATED_TOKEN_FILE", &file);
    assert_signs_in(&cluster, from_variable, CredentialKind::FederatedToken).await?;

    let config = json!({"useFederatedWorkloadIdentityExtension": true, "aadFederatedTokenFile": file});
    let _controller = without_secret(&cluster, config).routes("10.244.0.0/16").start()?;
    cluster.routed(&cluster.add_node(MachineSpec::uniform("pool")).await?).await?;
    federate(&cluster, "second").await?;
    cluster.azure().revoke_tokens();
    cluster.routed(&cluster.add_node(MachineSpec::uniform("pool")).await?).await?;
    cluster.finish()
}

#[tokio::test]
async fn azure_stack_signs_in_at_ad_fs_and_uses_its_older_api() -> Result<()> {
    let cluster = cluster().await?;
    let (pem, _) = register_certificate(&cluster)?;
    let environment = json!({
        "resourceManagerEndpoint": cluster.azure_url(),
        "activeDirectoryEndpoint": format!("{}/", cluster.azure_url()),
        "tokenAudience": AUDIENCE,
    });
    let environment = cluster.write_file("environment.json", environment.to_string())?;
    let stack = json!({"cloud": "AzureStackCloud", "tenantId": "adfs"});

    let from_file =
        cluster.controller().config(stack.clone()).config(json!({"resourceManagerEndpoint": null}));
    let from_file = from_file.variable("AZURE_ENVIRONMENT_FILEPATH", environment);
    assert_eq!(logins_of(&cluster, from_file).await?, [(CredentialKind::Secret, "adfs".into())]);
    let discovered = without_secret(&cluster, stack).config(json!({"aadClientCertPath": pem}));
    assert_eq!(logins_of(&cluster, discovered).await?, [(CredentialKind::Certificate, "adfs".into())]);
    assert!(cluster.azure().calls().writes().all(|call| call.api_version == "2018-11-01"));
    cluster.finish()
}

#[tokio::test]
async fn a_network_in_another_tenant_is_joined_with_auxiliary_tokens() -> Result<()> {
    let cluster = Cluster::start(Settings { separate_network_tenant: true, ..quick_settings() }).await?;
    let nodes = one_node_of_each_kind(&cluster).await?;
    let config = json!({
        "networkResourceTenantID": NETWORK_TENANT,
        "networkResourceSubscriptionID": NETWORK_SUBSCRIPTION,
        POOL_TYPE: NIC_POOLS,
    });
    let _controller = cluster.controller().config(config).routes("10.244.0.0/16").start()?;
    let address = cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.reaches(address, 80, &nodes.each_ref()).await?;
    cluster.routed(&nodes[0]).await?;

    assert!(public_ip(&cluster.azure(), address)?.text("/id").contains(NETWORK_SUBSCRIPTION));
    assert!(cluster.azure().calls().iter().all(|call| ![401, 403].contains(&call.status)));
    cluster.finish()
}
