//! `plan`, asked of the world as it stands.

use std::cell::RefCell;
use std::sync::Arc;

use cloud_controller_manager::cluster::NodeInfo;
use cloud_controller_manager::load_balancer::engine::Engine;
use cloud_controller_manager::load_balancer::intent::Service;
use cloud_controller_manager::load_balancer::plan::{Options, Settings};
use cloud_controller_manager::preview::{Forecast, Inputs, forecast};

use super::{World, estate, wire};

impl World {
    pub async fn forecast(&mut self) -> anyhow::Result<Forecast> {
        // The operator would otherwise do this between the plan and the controller's start.
        self.delete_stray_links();
        let kubernetes = &self.kubernetes;
        let services =
            kubernetes.services.values().map(|service| Service::read(&service.object(), &self.config));
        let inputs = Inputs {
            services: services.map(Arc::new).collect(),
            nodes: kubernetes.node_objects().map(|node| Arc::new(NodeInfo::from(&node))).collect(),
            endpoints: kubernetes.endpoints_by_key().collect(),
            ..Inputs::default()
        };
        let engine = Engine::new(
            Settings { config: self.config.clone(), cluster_name: estate::cluster_name(self.setup).into() },
            Options::default(),
        );
        let azure = RefCell::new(&mut self.azure);
        forecast(engine, inputs, async |query| wire::read(&mut azure.borrow_mut(), query)).await
    }
}
