//! Counts the orphans for the metrics, and logs each one when it is first found.

use std::collections::HashSet;

use crate::{
    load_balancer::plan::{Orphan, OrphanKind},
    metrics,
};

#[derive(Default)]
pub struct OrphanLog {
    last: Vec<Orphan>,
}

impl OrphanLog {
    pub fn report(&mut self, orphans: &[Orphan]) {
        let count =
            |kind: OrphanKind| (kind.name(), orphans.iter().filter(|orphan| orphan.kind == kind).count());
        metrics::set_orphans(&OrphanKind::ALL.map(count));
        if self.last == orphans {
            return;
        }
        let logged: HashSet<_> = self.last.iter().map(|orphan| (&orphan.id, orphan.spared_because)).collect();
        for orphan in orphans.iter().filter(|orphan| !logged.contains(&(&orphan.id, orphan.spared_because))) {
            tracing::info!(id = orphan.id.short(), spared_because = orphan.spared_because, "found an orphan");
        }
        self.last = orphans.to_vec();
    }
}
