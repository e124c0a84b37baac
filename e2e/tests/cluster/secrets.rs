//! Secrets are planted, and looked for in everything that the binaries say.

use e2e::pki;
use k8s_openapi::api::core::v1::Event;

use crate::support::*;

const WRONG_SECRET: &str = "planted-wrong-secret";
const WRONG_PASSWORD: &str = "planted-wrong-password";
const STRANGE_TOKEN: &str = "planted-bearer-token";

#[tokio::test]
async fn no_secret_appears_in_logs_events_metrics_or_errors() -> Result<()> {
    let cluster = cluster().await?;
    cluster.allow_scraping(User::Unprivileged).await?;
    cluster.azure().application.certificate = Some(Certificate::from_fixture()?);
    let machine = cluster.add_uninitialised_node(MachineSpec::uniform("pool")).await?;
    let verbose = || cluster.controller().flag("v", 10).variable("RUST_LOG", "trace");
    let manager = cluster.node_manager(&machine).flag("v", 10).flag("use-instance-metadata", false);
    let _manager = manager.config(json!({"useManagedIdentityExtension": true})).start()?;
    cluster.initialised(&machine).await?;

    // Work that succeeds, and then work that fails because the secret was changed in Entra ID.
    let port = free_port()?;
    let controller = verbose().flag("leader-elect", true).routes("10.244.0.0/16").serving(port).start()?;
    cluster.expose(ServiceSpec::new("web", 80)).await?;
    cluster.azure().application.secret = "changed".into();
    cluster.azure().revoke_tokens();
    cluster.create_service(ServiceSpec::new("denied", 80)).await?;
    until_logged(&cluster, &controller, "AADSTS7000215").await?;
    cluster.event("denied", "Warning", &[]).await?;
    let mut outputs =
        vec![("a refusal".to_owned(), cluster.fetch(port, "/metrics", Some(STRANGE_TOKEN)).await?.1)];
    outputs.push(("the metrics".into(), cluster.scrape(port, User::Unprivileged).await?));
    outputs.push((
        "/configz".into(),
        cluster.fetch(port, "/configz", Some(&cluster.control_plane.token(User::Admin))).await?.1,
    ));
    controller.terminate().await?;

    let pfx = cluster.write_file("client.pfx", pki::CLIENT_PFX)?;
    let certificate = |password| {
        let file = json!({"aadClientCertPath": pfx, "aadClientCertPassword": password});
        verbose().config(json!({"aadClientSecret": null})).config(file)
    };
    let controller = certificate(pki::CLIENT_PFX_PASSWORD).flag("log-format", "json").start()?;
    cluster.address("denied").await?;
    controller.terminate().await?;

    // Starts that fail. A parser's message likes to quote the line that it stopped at.
    certificate(WRONG_PASSWORD).run().await?;
    verbose().config(json!({"aadClientSecret": WRONG_SECRET})).run().await?;
    verbose().config(json!({"aadClientSecret": [WRONG_SECRET]})).run().await?;
    for text in [
        format!(r#"{{"aadClientSecret": "{WRONG_SECRET}" oops"#),
        format!("aadClientSecret: *{WRONG_SECRET}"),
    ] {
        verbose().flag("cloud-config", cluster.write_file("torn.json", text)?.display()).run().await?;
    }

    outputs.push(("the events".into(), json!(cluster.objects::<Event>().list().await?).to_string()));
    outputs.push(("the Services".into(), json!(cluster.services().list().await?).to_string()));
    outputs.extend(cluster.product_logs()?.into_iter().map(|(path, log)| (path.display().to_string(), log)));
    for secret in planted(&cluster) {
        for (place, text) in &outputs {
            assert_eq!(text.lines().find(|line| line.contains(&secret)), None, "{secret:?} is in {place}");
        }
    }
    cluster.finish()
}

fn planted(cluster: &Cluster) -> Vec<String> {
    // The secret's first word looks the same however it is escaped, and JWTs start alike.
    let first_word = CLIENT_SECRET.split(' ').next().unwrap();
    let key_line = pki::CLIENT_PEM.lines().nth(5).unwrap();
    let fixed = [
        first_word,
        "eyJhbGci",
        key_line,
        pki::CLIENT_PFX_PASSWORD,
        WRONG_SECRET,
        WRONG_PASSWORD,
        STRANGE_TOKEN,
    ];
    let mut secrets = fixed.map(String::from).to_vec();
    secrets.extend(
        [User::Admin, User::Controller, User::NodeManager, User::Unprivileged]
            .map(|user| cluster.control_plane.token(user)),
    );
    secrets.extend(cluster.azure().logins().iter().map(|login| login.token.clone()));
    secrets
}
