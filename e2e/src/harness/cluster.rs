//! One cluster: its control plane, its Azure and its files.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Weak;
use std::sync::MutexGuard;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use super::process::{POLL_PERIOD, WAIT_TIMEOUT};
use super::{Binaries, ControlPlane, Process, User, paths};
use crate::json::Json;
use crate::pki::Pki;
use crate::simulator::server::{ConnectionCounts, Server};
use crate::simulator::{self as sim, Azure, Kind, Settings};

const QUIET_PERIOD: Duration = Duration::from_secs(1);

/// End it with [`Cluster::finish`]. Dropped without that, it reports what happened and keeps its files.
pub struct Cluster {
    pub control_plane: ControlPlane,
    pub pki: Pki,
    /// Lets [`Cluster::finish`] pass although the API server forbade a request of the binaries.
    pub expects_denials: bool,
    pub(super) simulator: Server,
    /// The IMDS of the machine that the controller runs on, which is no Node.
    pub(super) controller_metadata: String,
    pub(super) processes: RefCell<Vec<Weak<Process>>>,
    pub(super) finished: Cell<bool>,
    client: kube::Client,
    pub(super) folder: TempDir,
}

impl Cluster {
    pub async fn start(settings: Settings) -> Result<Self> {
        Binaries::get()?;
        let folder = TempDir::with_prefix_in("cluster-", paths::cache()?)?;
        let pki = Pki::generate()?;
        let simulator = Server::start(Azure::with_cluster_network(settings), &pki)?;
        let control_plane = ControlPlane::start(folder.path(), &pki).await?;
        let cluster = Self {
            client: control_plane.client(User::Admin).await?,
            controller_metadata: simulator
                .serve_metadata(&sim::cluster_resource(Kind::Vm, "control-plane"))?,
            processes: RefCell::default(),
            expects_denials: false,
            finished: false.into(),
            control_plane,
            pki,
            simulator,
            folder,
        };
        cluster.grant_chart_roles().await?;
        Ok(cluster)
    }

    /// The simulator answers no call while the guard is held.
    pub fn azure(&self) -> MutexGuard<'_, Azure> {
        self.simulator.azure()
    }

    pub fn azure_url(&self) -> &str {
        self.simulator.url()
    }

    pub fn azure_connections(&self) -> ConnectionCounts {
        self.simulator.connections()
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.folder()))?;
        fs::write(&path, content)?;
        Ok(path)
    }

    /// An `azure.json` for this cluster, with a client secret.
    pub fn cloud_config(&self) -> Value {
        let mut config = sim::cloud_config();
        config.merge(json!({
            "cloud": "AzurePublicCloud",
            "resourceManagerEndpoint": format!("{}/", self.azure_url()),
            "routeTableName": sim::ROUTE_TABLE,
            "loadBalancerBackendPoolConfigurationType": "nodeIP",
        }));
        config
    }

    /// Repeats `check` until it passes. Gives up at once if a process has died.
    pub async fn until<T>(&self, what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            self.check_alive()?;
            match check().await {
                Ok(value) => return Ok(value),
                Err(error) if Instant::now() > deadline => {
                    return Err(error.context(format!("waited in vain until {what}")));
                }
                Err(_) => sleep(POLL_PERIOD).await,
            }
        }
    }

    /// [`Cluster::until`] for a check of the simulator alone.
    pub async fn until_azure<T>(&self, what: &str, check: impl Fn(&Azure) -> Result<T>) -> Result<T> {
        self.until(what, async || check(&self.azure())).await
    }

    /// Waits until Azure has been left alone for a while. It only makes a check that nothing
    /// happened stronger: on a slow machine it may return early, which fails no test.
    pub async fn until_quiet(&self) -> Result<()> {
        sleep(QUIET_PERIOD).await;
        self.until_azure("Azure is left alone", |azure| {
            let last_write = azure.calls().writes().last().map_or(Duration::ZERO, |call| call.at);
            ensure!(
                azure.next_completion().is_none() && azure.now() > last_write + QUIET_PERIOD,
                "writes go on"
            );
            Ok(())
        })
        .await
    }

    pub fn check_alive(&self) -> Result<()> {
        self.control_plane.check_alive()?;
        self.processes.borrow().iter().filter_map(Weak::upgrade).try_for_each(|process| process.check_alive())
    }
}
