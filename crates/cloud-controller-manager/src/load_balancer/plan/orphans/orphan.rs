//! One orphan, as it is reported.

use azure_cloud::arm::ResourceId;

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
