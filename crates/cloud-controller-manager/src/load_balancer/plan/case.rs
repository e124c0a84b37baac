//! One Service's part in one plan: what it has in Azure, and what is to happen to that.

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::{
    arm::ResourceId,
    family::Family,
    network::{Frontend, FrontendAddress, LoadBalancer, PublicIp, Rule},
};

use super::{Blocker, KnownService, UsedResources};
use crate::load_balancer::{
    intent::{FamilyIntent, Goal, Intent, Service, Uid},
    names,
    notice::Notice,
};

pub struct Case<'a> {
    pub known: &'a KnownService,
    pub service: &'a Service,
    pub holdings: Vec<Holding<'a>>,
    pub stance: Stance<'a>,
    /// Why it is not yet ready or removed.
    pub blocker: Option<Blocker>,
    pub notices: Vec<Notice>,
    /// Where it is now. The known Service's trail has where it was.
    pub used_resources: UsedResources,
    /// Some of its frontends' addresses have not been read.
    pub is_being_surveyed: bool,
    /// It may be ready, but something that it gave up is still there.
    pub has_leftovers: bool,
    pub pools_in_sync: bool,
}

/// What a Service has on one load balancer.
pub struct Holding<'a> {
    pub balancer: &'a LoadBalancer,
    pub rules: Vec<&'a Rule>,
    /// Those that carry its rules come first. The others have its name or its published address.
    pub frontends: Vec<&'a Frontend>,
}

pub enum Stance<'a> {
    Serve(Serving<'a>),
    /// What it has stays as it is.
    Keep,
    Leave,
}

pub struct Serving<'a> {
    pub intent: &'a Intent,
    pub balancer: ResourceId,
    pub bindings: Vec<Binding<'a>>,
    /// It must leave another load balancer before it can be written to this one.
    pub is_moving: bool,
}

/// One family of a Service, tied to Azure resources.
pub struct Binding<'a> {
    pub family_intent: &'a FamilyIntent,
    pub target: Target<'a>,
    pub ip: Option<&'a PublicIp>,
    pub pool: ResourceId,
}

#[derive(Clone, PartialEq)]
pub enum Target<'a> {
    Existing(&'a Frontend),
    New { address: FrontendAddress, zones: Vec<String> },
}

impl<'a> Binding<'a> {
    pub fn family(&self) -> Family {
        self.family_intent.names.family
    }

    pub fn frontend(&self) -> Option<&'a Frontend> {
        if let Target::Existing(frontend) = self.target { Some(frontend) } else { None }
    }

    /// A private address counts only once it is ours: until then it may be somebody else's.
    pub fn address(&self) -> Option<IpAddr> {
        self.ip.map_or_else(|| self.frontend()?.private_address(), |ip| ip.address)
    }
}

impl Serving<'_> {
    /// Whether the Service's status shows every address that it is served on.
    pub fn is_published(&self, service: &Service) -> bool {
        self.bindings
            .iter()
            .all(|binding| binding.address().is_some_and(|address| service.published.contains(&address)))
    }
}

impl<'a> Case<'a> {
    pub fn new(known: &'a KnownService) -> Self {
        Self {
            known,
            service: &known.service,
            holdings: Vec::new(),
            stance: Stance::Keep,
            blocker: None,
            notices: Vec::new(),
            used_resources: UsedResources::default(),
            is_being_surveyed: false,
            has_leftovers: false,
            pools_in_sync: true,
        }
    }

    pub fn uid(&self) -> Uid {
        self.service.uid.clone()
    }

    pub fn intent(&self) -> Option<&'a Intent> {
        if let Goal::Serve(intent) = &self.service.goal { Some(intent) } else { None }
    }

    pub fn serving(&self) -> Option<&Serving<'a>> {
        if let Stance::Serve(serving) = &self.stance { Some(serving) } else { None }
    }

    pub fn bindings(&self) -> &[Binding<'a>] {
        self.serving().map_or(&[], |serving| &serving.bindings)
    }

    /// Whether it is served on an address that its status does not show yet.
    pub fn has_unpublished_address(&self) -> bool {
        self.serving().is_some_and(|serving| !serving.is_published(self.service))
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.stance, Stance::Leave)
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.stance, Stance::Keep)
    }

    pub fn owns(&self, child_name: &str) -> bool {
        names::cut(child_name, names::PREFIX_BYTES).eq_ignore_ascii_case(&self.service.prefix)
    }

    pub fn holding(&self, balancer: &ResourceId) -> Option<&Holding<'a>> {
        self.holdings.iter().find(|holding| holding.balancer.id() == balancer)
    }

    pub fn rules(&self) -> impl Iterator<Item = &'a Rule> {
        self.holdings.iter().flat_map(|holding| holding.rules.iter().copied())
    }

    pub fn frontends(&self) -> impl Iterator<Item = &'a Frontend> {
        self.holdings.iter().flat_map(|holding| holding.frontends.iter().copied())
    }

    /// Every address that it has, or had since it was last settled.
    pub fn addresses(&self) -> BTreeSet<IpAddr> {
        &self.used_resources.addresses | &self.known.used_resources.addresses
    }

    /// Notes why it is not ready. The first failure is the one that is reported.
    pub fn block(&mut self, blocker: impl Into<Blocker>) {
        let blocker = blocker.into();
        if matches!((&self.blocker, &blocker), (None, _) | (Some(Blocker::Waiting(_)), Blocker::Failed(_))) {
            self.blocker = Some(blocker);
        }
    }

    /// For what traffic does not depend on. A status that shows an address which is being given up moves first.
    pub fn block_unless_moving(&mut self, blocker: Blocker) {
        if self.has_unpublished_address() && !self.service.published.is_empty() {
            self.has_leftovers = true
        } else {
            self.block(blocker)
        }
    }

    pub fn wait_for(&mut self, what: impl Into<String>) {
        self.block(Blocker::waiting(what));
    }

    /// Leaves all that it has as it is, for this plan.
    pub fn keep(&mut self, blocker: impl Into<Blocker>) {
        self.stance = Stance::Keep;
        self.block(blocker);
    }
}
