//! The calls that differ between Unix and Windows.

use std::{fs::OpenOptions, io, io::Write, path::Path};

use tokio::net::TcpSocket;

/// Starts listening at once, and completes on SIGTERM or Ctrl-C.
#[cfg(unix)]
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Starts listening at once, and completes on a container stop or Ctrl-C.
#[cfg(windows)]
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::windows::{ctrl_c, ctrl_shutdown};
    let (mut shutdown, mut interrupt) = (ctrl_shutdown()?, ctrl_c()?);
    Ok(async move {
        tokio::select! {
            _ = shutdown.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Lets a restarted process bind while old connections linger and, if asked, beside another process.
#[cfg(unix)]
pub(super) fn allow_rebinding(socket: &TcpSocket, share_port: bool) -> io::Result<()> {
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(share_port)
}

#[cfg(windows)]
pub(super) fn allow_rebinding(_: &TcpSocket, share_port: bool) -> io::Result<()> {
    if share_port { Err(io::Error::other("Windows cannot share a port")) } else { Ok(()) }
}

/// Writes a file that only its owner can read.
pub(super) fn write_private(path: &Path, content: &str) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)?.write_all(content.as_bytes())
}

/// Whether a socket bound to `::` also takes IPv4 connections unless told otherwise.
pub(super) const IPV6_SOCKETS_TAKE_IPV4: bool = cfg!(target_os = "linux");
