//! What the tests of the read-only commands share.

use crate::support::*;

/// The writes so far: how many went to Azure, and the URI of each that went to Kubernetes.
#[derive(Debug, PartialEq)]
pub struct Writes {
    pub azure: usize,
    pub kubernetes: Vec<String>,
}

/// Leaves out token and access reviews, which store nothing.
pub fn writes(cluster: &Cluster) -> Result<Writes> {
    let audit = cluster.control_plane.audit()?;
    let is_write = |event: &&Value| {
        !["get", "list", "watch"].contains(&event.text("/verb"))
            && !event.text("/requestURI").contains("reviews")
    };
    let kubernetes = audit.iter().filter(is_write).map(|event| event.text("/requestURI").into()).collect();
    Ok(Writes { azure: cluster.azure().calls().writes().count(), kubernetes })
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Returns what a command printed, once it has ended with this status.
pub async fn printed(launch: Launch<'_>, status: i32) -> Result<String> {
    let exit = launch.run().await?;
    ensure!(exit.status.code() == Some(status), "it ended with {}:\n{}", exit.status, exit.log);
    Ok(exit.log)
}
