//! `check`: says whether the controllers would start, and with what.

use std::io::Write;

use anyhow::Context;
use azure_cloud::{
    cloud::Hooks,
    config::Loaded,
    process::{flags::given, printable},
};
use serde_json::Value;

use crate::{
    flags::{Controller, Flags},
    startup::{self, ConfigSource},
};

#[derive(Debug, clap::Args)]
pub struct Check {
    /// Use no network, and open no file but the cloud config; otherwise also sign in to Azure
    #[arg(long)]
    offline: bool,
    /// How to print the config
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[arg(skip)]
    config_only: bool,
    #[command(flatten)]
    pub(super) flags: Flags,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

impl Check {
    /// A config given alone is checked alone: the default flags lack the `--cluster-cidr` of routes.
    pub(crate) fn narrow_to(&mut self, given: &[String]) {
        const OWN: [&str; 5] = ["cloud-config", "offline", "output", "v", "log-format"];
        self.config_only = given.iter().all(|flag| OWN.contains(&flag.as_str()));
        self.flags.network.configure_cloud_routes &= !self.config_only;
    }

    pub(super) async fn run(self) -> anyhow::Result<()> {
        if self.offline && given(&self.flags.cloud_config).is_none() {
            tracing::warn!(
                "only the flags were checked; to check the Secret's config, give it as --cloud-config"
            );
            return self.print(None);
        }
        let source = ConfigSource::new(&self.flags, async || self.flags.kube.client().await).await?;
        let config = source.parse(&source.read().await?, &self.flags)?;
        config.log_warnings();
        if !self.offline {
            let arm = startup::connect(&config, Hooks { must_sign_in: true, ..Hooks::default() })
                .await
                .context(source.to_string())?;
            let cloud = &config.cloud;
            let group =
                format!("/subscriptions/{}/resourceGroups/{}", cloud.subscription_id, cloud.resource_group);
            arm.get_json(&group.as_str().into(), &[])
                .await
                .with_context(|| format!("cannot read {group}"))?;
        }
        self.print(Some(&config))
    }

    fn print(&self, config: Option<&Loaded>) -> anyhow::Result<()> {
        let keys = config.map(Loaded::effective).unwrap_or_default();
        let mut out = std::io::stdout().lock();
        if let Output::Json = self.output {
            return Ok(writeln!(out, "{:#}", Value::from(keys))?);
        }
        let running: Vec<_> = Controller::OPTIONAL
            .into_iter()
            .filter(|one| self.flags.runs(*one))
            .map(Controller::name)
            .collect();
        let running =
            if self.config_only { "not checked, as no flags were given".into() } else { running.join(", ") };
        writeln!(out, "Controllers: {running}")?;
        if let Some(config) = config {
            writeln!(
                out,
                "Credential:  {}\n",
                config.access.credential.as_ref().map_or("none", |one| one.method())
            )?;
        }
        let width = keys.keys().map(String::len).max().unwrap_or_default();
        for (key, value) in keys {
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            writeln!(out, "{key:width$}  {}", printable(&value))?;
        }
        Ok(())
    }
}
