//! The history of a seed. Few Services, ports and addresses make them meet often.

use super::keys::{self, ANNOTATIONS};
use super::random::Random;
use super::story::{Family::*, *};
use crate::simulator::MachineKind;

const SERVICES: usize = 3;
const NODES: usize = 4;
const PORTS: &[&[(&str, i64)]] = &[
    &[("TCP", 80)],
    &[("TCP", 80)],
    &[("TCP", 443)],
    &[("TCP", 443)],
    &[("TCP", 8080)],
    &[("TCP", 80), ("TCP", 443)],
    &[("UDP", 53)],
    &[("TCP", 53), ("UDP", 53)],
];

/// What a history dwells on. Edits drawn evenly from everything would seldom meet.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Anything,
    SharedAddresses,
    /// Each edit of a Service meets a fault or a restart.
    Interruptions,
}

const ADDRESS_KEYS: &[&str] = &[
    keys::INTERNAL,
    keys::SUBNET,
    keys::IPV4,
    keys::IP_NAME,
    keys::IP_GROUP,
    keys::CONFIGURATIONS,
    keys::NO_FLOATING_IP,
    keys::ALLOWED_RANGES,
    keys::IDLE_TIMEOUT,
    keys::LINK,
];

struct Author {
    theme: Theme,
    random: Random,
    setup: Setup,
    /// The annotations of each Service that exists, which later edits may remove.
    services: [Option<Vec<&'static str>>; SERVICES],
    is_stopped: bool,
}

impl History {
    /// The story of a seed, in a cluster where nothing stands in its way.
    pub fn plain(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let setup = Setup {
            pools: random.pick(&[
                Pools::ByAddress,
                Pools::ByAddress,
                Pools::ByInterface,
                Pools::SeveralBalancers,
            ]),
            dual_stack: random.percent(20),
            shared_probe: random.percent(15),
            config_tags: random.percent(15),
            tight_limits: random.percent(10),
            slow_security_group: random.percent(25),
            traits: Traits::from_iter([Trait::PrivateLinkWithIpPools]),
        };
        let length = 3 + random.below(7);
        let theme =
            random.pick(&[Theme::Anything, Theme::Anything, Theme::SharedAddresses, Theme::Interruptions]);
        let mut author = Author { theme, random, setup, services: Default::default(), is_stopped: false };
        let mut steps = if theme == Theme::SharedAddresses { author.share() } else { Vec::new() };
        while steps.len() < length {
            steps.extend(if theme == Theme::Interruptions {
                author.interrupted()
            } else {
                vec![author.step()]
            });
        }
        Self { setup, steps }
    }
}

impl Author {
    /// Two Services on one address, and then one edit.
    fn share(&mut self) -> Vec<Step> {
        let is_internal = self.random.percent(40);
        let kind = is_internal.then_some(Change::Set(keys::INTERNAL, "true"));
        let pin = if is_internal || self.random.percent(70) { keys::IPV4 } else { keys::IP_NAME };
        let guest = [Change::Ports(&[("TCP", 443)]), Change::Set(pin, "@0")].into_iter().chain(kind.clone());
        self.services[0] = Some(vec![keys::INTERNAL]);
        self.services[1] = Some(vec![pin, pin, keys::INTERNAL]);
        vec![
            Step { edit: Edit::Create(0, kind.into_iter().collect()), then: Pause::UntilIdle },
            Step { edit: Edit::Create(1, guest.collect()), then: self.pause() },
            Step { edit: self.service_edit(), then: self.pause() },
        ]
    }

    fn interrupted(&mut self) -> Vec<Step> {
        let is_first = self.services.iter().all(Option::is_none);
        let edit = self.service_edit();
        if is_first {
            return vec![Step { edit, then: Pause::UntilIdle }];
        }
        let trouble = self.random.percent(70).then(|| Edit::Inject(self.trouble()));
        let mut steps = Vec::from_iter(trouble.map(|edit| Step { edit, then: Pause::Millis(0) }));
        steps.push(Step { edit, then: Pause::Millis(100 * self.random.below(70) as u64) });
        if self.random.percent(60) {
            steps.push(Step { edit: Edit::Start, then: self.pause() });
        }
        steps
    }

    fn pause(&mut self) -> Pause {
        let millis = self.random.pick(&[0, 100, 600, 1200, 2500, 4000, 7000, 65_000]);
        if self.random.percent(50) { Pause::UntilIdle } else { Pause::Millis(millis) }
    }

    fn step(&mut self) -> Step {
        let edit = self.edit();
        let then = if matches!(edit, Edit::Inject(_)) { Pause::Millis(0) } else { self.pause() };
        Step { edit, then }
    }

    fn edit(&mut self) -> Edit {
        let random = &mut self.random;
        if self.is_stopped && random.percent(40) {
            self.is_stopped = false;
            return Edit::Start;
        }
        match if self.services.iter().all(Option::is_none) { 0 } else { random.below(100) } {
            0..58 => self.service_edit(),
            58..62 => {
                Edit::AddNode(random.pick(&[MachineKind::Uniform, MachineKind::Plain, MachineKind::Flexible]))
            }
            62..64 => Edit::RemoveNode(random.below(NODES)),
            64..66 => Edit::ExcludeNode(random.below(NODES), random.percent(75)),
            66..67 => Edit::SetReady(random.below(NODES), random.percent(30)),
            67..69 => Edit::SetEndpoints(
                random.below(SERVICES),
                (0..NODES).filter(|_| random.percent(50)).collect(),
            ),
            69..77 => Edit::Other(self.other_writer()),
            77..90 => Edit::Inject(self.trouble()),
            90..94 => {
                self.is_stopped = true;
                Edit::Stop
            }
            _ => {
                self.is_stopped = false;
                Edit::Start
            }
        }
    }

    fn service_edit(&mut self) -> Edit {
        let number = self.random.below(SERVICES).min(self.random.below(SERVICES + 1));
        if self.services[number].is_none() {
            self.services[number] = Some(Vec::new());
            let mut changes = vec![Change::Ports(self.random.pick(PORTS))];
            if self.setup.dual_stack {
                changes.push(self.families());
            }
            (0..self.random.below(3)).for_each(|_| changes.extend(self.changes(number)));
            return Edit::Create(number, changes);
        }
        let roll = self.random.below(100);
        if roll < 80 {
            return Edit::Update(number, self.changes(number));
        }
        self.services[number] = None;
        if roll < 95 { Edit::Delete(number) } else { Edit::ForceDelete(number) }
    }

    fn families(&mut self) -> Change {
        Change::Families(self.random.pick(&[&[V4][..], &[V6], &[V4, V6], &[V4, V6], &[V6, V4]]))
    }

    fn changes(&mut self, number: usize) -> Vec<Change> {
        let (random, held) = (&mut self.random, self.services[number].get_or_insert_default());
        vec![match random.below(100) {
            0..10 => Change::Ports(random.pick(PORTS)),
            10..11 => Change::Ports(&[("SCTP", 9000)]),
            11..17 => Change::Local(random.percent(70)),
            17..18 => Change::Affinity(random.percent(70)),
            18..22 => Change::SourceRanges(random.pick(keys::RANGES)),
            22..23 => Change::SourceRanges(""),
            23..25 => Change::LoadBalancerIp(random.pick(&["@0", "@1", "@user", ""])),
            25..28 => Change::IsBalancer(random.percent(40)),
            28..38 if self.setup.dual_stack => self.families(),
            38..55 if !held.is_empty() => Change::Unset(held.swap_remove(random.below(held.len()))),
            _ => {
                let fits = |key| self.theme == Theme::Anything || ADDRESS_KEYS.contains(&key);
                let fitting = ANNOTATIONS.iter().filter(|entry| fits(entry.0));
                let weighted = fitting.flat_map(|entry| std::iter::repeat_n(entry, entry.1));
                let (key, _, values) = random.pick(&weighted.collect::<Vec<_>>());
                let mut changes = vec![Change::Set(key, random.pick(values))];
                let needed = companions(key).iter().filter(|_| random.percent(80));
                changes.extend(needed.map(|(key, value)| Change::Set(key, value)));
                held.extend(changes.iter().filter_map(|change| match change {
                    Change::Set(key, _) => Some(*key),
                    _ => None,
                }));
                return changes;
            }
        }]
    }

    fn other_writer(&mut self) -> OtherWriter {
        use OtherWriter::*;
        self.random.pick(&[
            AddsSecurityRule,
            AddsOtherClustersRule,
            AddsProbe,
            AddsOutboundRule,
            AddsUnknownField,
            ScalesOut,
            DropsOurRule,
            DropsOurSecurityRule,
            HoldsLock,
        ])
    }

    fn trouble(&mut self) -> Trouble {
        use Failure::*;
        let random = &mut self.random;
        let failure = random.pick(&[
            Throttled,
            Unavailable,
            Forbidden,
            Refused,
            LostReply,
            OperationFails,
            OperationRefused,
        ]);
        let methods = match failure {
            Refused | OperationFails | OperationRefused => &["PUT", "PUT", "PUT", "DELETE"][..],
            _ => &["", "GET", "PUT", "PUT", "DELETE"],
        };
        let paths = ["", "", "loadBalancers", "loadBalancers", "publicIPAddresses", "networkSecurityGroups"];
        Trouble {
            failure,
            method: random.pick(methods),
            path: random.pick(&paths),
            times: random.pick(&[1, 1, 2, 5]),
        }
    }
}

/// What an annotation needs beside it to have any effect.
fn companions(key: &str) -> &'static [(&'static str, &'static str)] {
    match key {
        keys::SUBNET | keys::HA_PORTS | keys::LINK => &[(keys::INTERNAL, "true")],
        keys::DENY_ALL => &[(keys::ALLOWED_RANGES, "203.0.113.0/24")],
        _ if key.starts_with("azure-pls-") => &[(keys::INTERNAL, "true"), (keys::LINK, "true")],
        _ => &[],
    }
}
