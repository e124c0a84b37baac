//! What sets one cluster, and its subscription, apart from the plainest.

use std::fmt;

use super::keys;
use super::random::Random;
use super::story::{Change, Edit, History, Pause, Setup, Step};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trait {
    LaggingReads,
    /// A policy adds a tag, and rewrites those that the config and Services ask for.
    PolicyTags,
    /// The config asks for tags, and for all others to be removed.
    SystemTags,
    BrokenExtension,
    NoPrivateLink,
    /// Azure does not keep to its documented limit.
    PrivateLinkWithIpPools,
    /// Every machine goes out through an installer's public load balancer.
    OutboundBalancer,
    DistributionProviderIds,
    RespeltProviderIds,
    QualifiedNodeNames,
    SecondaryAddressesFirst,
    /// One more Node of each kind, which no pool may have.
    ControlPlaneAndUnmanagedNodes,
    /// Every Node is of the control plane, and the config lets those serve.
    ControlPlaneServes,
    LongNames,
    ClusterNamedInternal,
    /// The user's public IPs have a tag that looks like one of ours.
    CompanyTags,
    /// Annotations that a Service does not use are there, and empty.
    EmptiedAnnotations,
}

/// Each with its chance in a hundred. Add to the end, so that seeds keep the traits that they have.
const CHANCES: [(Trait, usize); 17] = [
    (Trait::LaggingReads, 50),
    (Trait::PolicyTags, 20),
    (Trait::SystemTags, 15),
    (Trait::BrokenExtension, 25),
    (Trait::NoPrivateLink, 10),
    (Trait::PrivateLinkWithIpPools, 50),
    (Trait::OutboundBalancer, 10),
    (Trait::DistributionProviderIds, 15),
    (Trait::RespeltProviderIds, 15),
    (Trait::QualifiedNodeNames, 15),
    (Trait::SecondaryAddressesFirst, 20),
    (Trait::ControlPlaneAndUnmanagedNodes, 15),
    (Trait::ControlPlaneServes, 10),
    (Trait::LongNames, 15),
    (Trait::ClusterNamedInternal, 10),
    (Trait::CompanyTags, 30),
    (Trait::EmptiedAnnotations, 15),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Traits(u32);

impl Traits {
    pub fn iter(self) -> impl Iterator<Item = Trait> {
        CHANCES.into_iter().map(|(it, _)| it).filter(move |it| self.0 & (1 << *it as u32) != 0)
    }
}

impl FromIterator<Trait> for Traits {
    fn from_iter<I: IntoIterator<Item = Trait>>(traits: I) -> Self {
        Self(traits.into_iter().fold(0, |bits, it| bits | (1 << it as u32)))
    }
}

impl fmt::Debug for Traits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Setup {
    pub fn has(self, wanted: Trait) -> bool {
        self.traits.iter().any(|it| it == wanted)
    }

    pub fn with(self, added: Trait) -> Self {
        Self { traits: self.traits.iter().chain([added]).collect(), ..self }
    }

    pub fn without(self, removed: Trait) -> Self {
        Self { traits: self.traits.iter().filter(|it| *it != removed).collect(), ..self }
    }
}

impl History {
    /// The story of a seed, in a cluster with traits. These are drawn apart, so they leave the story as it is.
    pub fn of_seed(seed: u64) -> Self {
        let (mut history, mut random) = (Self::plain(seed), Random::new(!seed));
        if random.percent(10) {
            history.steps.extend(label_and_move(&mut random));
        }
        history.setup.traits =
            CHANCES.into_iter().filter(|(_, chance)| random.percent(*chance)).map(|(it, _)| it).collect();
        history
    }
}

/// A Service takes a DNS label, and then another public IP.
fn label_and_move(random: &mut Random) -> [Step; 3] {
    let moves = [
        (keys::IP_NAME, "user-ip"),
        (keys::IPV4, "@user"),
        (keys::IP_GROUP, "elsewhere"),
        (keys::IP_PREFIX, "@prefix"),
    ];
    let (key, value) = random.pick(&moves);
    let edits = [
        Edit::Create(0, Vec::new()),
        Edit::Update(0, vec![Change::Set(keys::DNS_LABEL, "shop")]),
        Edit::Update(0, vec![Change::Set(key, value)]),
    ];
    edits.map(|edit| Step { edit, then: Pause::UntilIdle })
}
