//! What carries this cluster's marks in Azure but belongs to no Service.

mod living;
mod on_balancer;
mod removal;
mod site;
mod strangers;
mod survey;

use azure_cloud::arm::ResourceId;

use self::survey::Survey;
use super::{Plan, case::Case, pool::Pools, public_ip::Inventory, world::World};

#[derive(Clone, Debug, PartialEq)]
pub struct Orphan {
    /// For all but a public IP, a child of a load balancer or of the security group.
    pub id: ResourceId,
    pub kind: OrphanKind,
    /// Why it is not deleted. Without one, `--delete-orphans` deletes it after the grace period.
    pub spared_because: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OrphanKind {
    PublicIp,
    Frontend,
    Rule,
    Probe,
    Pool,
    SecurityRule,
}

impl OrphanKind {
    pub const ALL: [Self; 6] =
        [Self::PublicIp, Self::Frontend, Self::Rule, Self::Probe, Self::Pool, Self::SecurityRule];

    /// As a metric's label has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PublicIp => "public_ip",
            Self::Frontend => "frontend",
            Self::Rule => "rule",
            Self::Probe => "probe",
            Self::Pool => "pool",
            Self::SecurityRule => "security_rule",
        }
    }
}

impl Plan {
    pub(super) fn see_to_orphans<'a>(
        &mut self,
        world: &World<'a>,
        cases: &mut [Case<'a>],
        ips: &Inventory<'a>,
        pools: &mut Pools<'a>,
    ) {
        let mut sites = Survey::sites(world, cases, ips);
        let group = world.azure.security_group_id();
        let parts: Vec<_> = sites.iter().map(|site| site.parts(&group)).collect();
        let (mut due, mut since) = (Vec::new(), 0);
        for (site, parts) in sites.iter_mut().zip(&parts).filter(|(site, _)| site.spared_because.is_none()) {
            self.deletable.extend(parts.iter().map(|(id, _)| id.clone()));
            let ticks: Option<Vec<_>> =
                parts.iter().map(|(id, _)| world.engine.due_orphans.get(id).copied()).collect();
            if let Some(ticks) = ticks {
                since = ticks.into_iter().fold(since, u64::max);
                due.push(site);
            }
        }
        if !due.is_empty() {
            removal::plan(world, cases, pools, (due, since), &mut self.writes);
        }
        for (site, parts) in sites.iter().zip(parts) {
            let orphan = |(id, kind)| Orphan { id, kind, spared_because: site.spared_because };
            self.orphans.extend(parts.into_iter().map(orphan));
        }
    }
}
