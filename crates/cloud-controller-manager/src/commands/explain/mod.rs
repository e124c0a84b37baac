//! `explain`: how one Service's packets reach its nodes.

mod text;

use anyhow::{Context, bail, ensure};
use kube::ResourceExt;

use super::output::OutputFormat;
use crate::{
    flags::{Controller, Flags},
    load_balancer::intent::Goal,
    preview::{self, ClusterObjects, Forecaster, explain::Explanation},
};

/// Routes play no part, so their flags need not be given.
#[derive(Debug, clap::Args)]
#[command(mut_arg("configure_cloud_routes", |arg| arg.default_value("false")))]
pub struct Explain {
    /// The Service; a bare name is in the kubeconfig's namespace
    #[arg(value_name = "NAMESPACE/NAME", help_heading = None)]
    service: Option<String>,
    /// How to print the explanation
    #[arg(long, short, value_name = "FORMAT", default_value = "text", ignore_case = true)]
    output: OutputFormat,
    #[command(flatten)]
    pub(super) flags: Flags,
}

impl Explain {
    pub(super) async fn run(mut self) -> anyhow::Result<()> {
        let name = self.service.as_deref().map(|name| name.trim().to_lowercase());
        let name = name
            .filter(|name| !name.starts_with('-'))
            .context("expected a Service: explain NAMESPACE/NAME")?;
        ensure!(self.flags.runs(Controller::LoadBalancers), "--controllers leaves out `service`");
        self.flags.network.configure_cloud_routes = false;
        let context = preview::connect(&self.flags).await?;
        let key =
            if name.contains('/') { name } else { format!("{}/{name}", context.kube.default_namespace()) };
        let objects = ClusterObjects::list(&context, &self.flags).await?;
        let inputs = objects.inputs(&context);
        let Some(service) = inputs.services.iter().find(|service| service.key() == key).cloned() else {
            let ours = inputs.services.iter().filter(|service| service.goal != Goal::Foreign);
            let mut keys = ours.map(|service| (service.key(), &service.name));
            let near = keys.find(|(other, name)| {
                strsim::levenshtein(other, &key) <= 2 || key.ends_with(&format!("/{name}"))
            });
            bail!(
                "there is no Service {key:?}{}",
                near.map(|(key, _)| format!("; did you mean {key}?")).unwrap_or_default()
            );
        };
        ensure!(
            service.goal != Goal::Foreign,
            "Service {key} is not the provider's: that takes type LoadBalancer, and no loadBalancerClass"
        );
        let object = objects.services.iter().find(|object| object.uid().as_deref() == Some(&service.uid));
        let object = object.context("the Service has no UID")?;
        let forecast = Forecaster::default().forecast(&context, &self.flags, inputs).await?;
        let explanation = Explanation::of(object, &service, &forecast, &context);
        self.output.print(&explanation, text::lines)?;
        ensure!(explanation.unread.is_empty(), "the explanation is incomplete, because a read failed");
        Ok(())
    }
}
