//! Serves the simulator on loopback, with real time as its clock. It is the only part that has sockets.

mod connections;
mod http;

use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use anyhow::Result;
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

pub use self::connections::ConnectionCounts;
use self::connections::Counter;
use crate::pki::{Pki, tls_provider};
use crate::simulator::{Azure, Id};

#[derive(Clone)]
struct RealTimeAzure {
    azure: Arc<Mutex<Azure>>,
    started: Instant,
}

impl RealTimeAzure {
    fn lock(&self) -> MutexGuard<'_, Azure> {
        let mut azure = self.azure.lock().unwrap_or_else(PoisonError::into_inner);
        azure.advance_to(self.started.elapsed());
        azure
    }
}

/// Serves until it is dropped.
pub struct Server {
    azure: RealTimeAzure,
    url: String,
    counter: Counter,
    servers: RefCell<JoinSet<()>>,
}

impl Server {
    /// Serves ARM, endpoint metadata and Entra ID on one HTTPS port.
    pub fn start(mut azure: Azure, pki: &Pki) -> Result<Self> {
        let key = PrivatePkcs8KeyDer::from(pki.server_key.serialize_der());
        let mut tls = ServerConfig::builder_with_provider(tls_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![pki.server_certificate.der().clone()], key.into())?;
        tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let listener = listen()?;
        let url = format!("https://{}", listener.local_addr()?);
        azure.settings.origin = url.clone();
        azure.settings.epoch = SystemTime::UNIX_EPOCH.elapsed()?;

        let azure = RealTimeAzure { azure: Arc::new(Mutex::new(azure)), started: Instant::now() };
        let shared = azure.clone();
        let (mut servers, counter) = (JoinSet::new(), Counter::default());
        servers.spawn(http::serve(listener, Some(Arc::new(tls).into()), counter.clone(), move |request| {
            shared.lock().serve(&request)
        }));
        Ok(Self { azure, url, counter, servers: servers.into() })
    }

    /// Serves one machine's IMDS over plain HTTP, and returns its URL.
    pub fn serve_metadata(&self, machine: &Id) -> Result<String> {
        let listener = listen()?;
        let url = format!("http://{}", listener.local_addr()?);
        let (shared, machine) = (self.azure.clone(), machine.clone());
        self.servers.borrow_mut().spawn(http::serve(listener, None, Counter::default(), move |request| {
            shared.lock().serve_metadata(&machine, &request)
        }));
        Ok(url)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Of the HTTPS port, for all clients together.
    pub fn connections(&self) -> ConnectionCounts {
        self.counter.with(|counts| *counts)
    }

    /// The state machine, brought up to the present. Calls wait while the guard is held.
    pub fn azure(&self) -> MutexGuard<'_, Azure> {
        self.azure.lock()
    }
}

fn listen() -> Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    Ok(socket.listen(1024)?)
}
