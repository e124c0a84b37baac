//! What must hold at the end of every run, and the report when a run fails.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Cluster;
use super::process::tail;
use crate::json::Json;
use crate::simulator::Method;

/// What default SNAT gives each VM behind a load balancer with over 800 members.
const OUTBOUND_PORTS: usize = 32;

impl Cluster {
    /// Checks the invariants, then stops everything and removes the files.
    pub fn finish(self) -> Result<()> {
        self.check_invariants()?;
        self.discard();
        Ok(())
    }

    /// Lets the cluster be dropped with no report.
    pub fn discard(&self) {
        self.finished.set(true);
    }

    /// Checks the rules that every run must keep.
    pub fn check_invariants(&self) -> Result<()> {
        self.check_alive()?;
        for (path, log) in self.product_logs()? {
            ensure!(!log.contains("panicked at"), "{} shows a panic", path.display());
        }
        let audit = self.control_plane.audit()?;
        let forbidden = audit.iter().filter(|event| event.number("/responseStatus/code") == Some(403));
        let denials: BTreeSet<_> = forbidden.map(|event| event.text("/responseStatus/message")).collect();
        ensure!(self.expects_denials || denials.is_empty(), "the roles were not enough: {denials:#?}");
        let most_open = self.azure_connections().most_open;
        ensure!(most_open <= OUTBOUND_PORTS, "{most_open} connections to Azure were open at once");
        self.check_azure_calls()
    }

    fn check_azure_calls(&self) -> Result<()> {
        let azure = self.azure();
        for call in azure.calls().iter() {
            ensure!(call.error_code != "NotSimulated", "{call}");
            let updated = call.method == Method::PUT && call.status == 200;
            ensure!(!updated || call.conditional, "an update had no If-Match: {call}");
        }
        ensure!(azure.outages().is_empty(), "traffic was dropped: {:#?}", azure.outages());
        Ok(())
    }

    /// All that the two binaries have printed, by file.
    pub fn product_logs(&self) -> Result<Vec<(PathBuf, String)>> {
        let mut logs = Vec::new();
        for entry in fs::read_dir(self.folder())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "log") {
                logs.push((path.clone(), String::from_utf8_lossy(&fs::read(path)?).into_owned()));
            }
        }
        logs.sort();
        Ok(logs)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.finished.get() {
            return;
        }
        self.folder.disable_cleanup(true);
        for (path, log) in self.product_logs().unwrap_or_default() {
            eprintln!("--- end of {}\n{}", path.display(), tail(&log, 15));
        }
        let calls: String = self.azure().calls().iter().map(|call| format!("{call}\n")).collect();
        eprintln!("--- last Azure calls\n{}", tail(&calls, 15));
        let _ = self.write_file("azure-calls.txt", calls);
        eprintln!("--- all files are kept in {}", self.folder().display());
    }
}
