//! Makes the history of a seed. It uses few Services, ports and addresses, so that they often collide.

use super::annotations::{self, ANNOTATIONS};
use super::history::{Family::*, *};
use super::random::Random;
use super::setup::{PoolMode, Setup, Variation, Variations};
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

/// What a history concentrates on. Edits that are drawn evenly from everything would seldom affect each
/// other.
#[derive(Clone, Copy, PartialEq)]
enum Theme {
    Anything,
    SharedAddresses,
    /// Each edit of a Service meets a fault or a restart.
    Interruptions,
}

const ADDRESS_KEYS: &[&str] = &[
    annotations::INTERNAL,
    annotations::SUBNET,
    annotations::IPV4,
    annotations::IP_NAME,
    annotations::IP_RESOURCE_GROUP,
    annotations::CONFIGURATIONS,
    annotations::NO_FLOATING_IP,
    annotations::ALLOWED_RANGES,
    annotations::IDLE_TIMEOUT,
    annotations::PRIVATE_LINK,
];

struct Generator {
    theme: Theme,
    random: Random,
    setup: Setup,
    /// The annotations of each Service that exists, which later edits may remove.
    services: [Option<Vec<&'static str>>; SERVICES],
    is_stopped: bool,
}

impl History {
    /// The steps of a seed, in a cluster with variations. These come from a random stream of their own, so a
    /// new variation changes no seed's steps.
    pub fn of_seed(seed: u64) -> Self {
        let mut history = Self::plain(seed);
        let mut random = Random::new(!seed);
        if random.percent(10) {
            history.steps.extend(label_and_move(&mut random));
        }
        history.setup.variations = Variations::draw(&mut random);
        history
    }

    /// The steps of a seed, in a cluster with no variation that could block a Service.
    pub fn plain(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let setup = Setup {
            pools: random.pick(&[
                PoolMode::ByAddress,
                PoolMode::ByAddress,
                PoolMode::ByInterface,
                PoolMode::MultipleLoadBalancers,
            ]),
            dual_stack: random.percent(20),
            shared_probe: random.percent(15),
            config_tags: random.percent(15),
            tight_limits: random.percent(10),
            slow_nsg: random.percent(25),
            variations: Variations::from_iter([Variation::PrivateLinkWithIpPools]),
        };
        let length = 3 + random.below(7);
        let theme =
            random.pick(&[Theme::Anything, Theme::Anything, Theme::SharedAddresses, Theme::Interruptions]);
        let mut generator =
            Generator { theme, random, setup, services: Default::default(), is_stopped: false };
        let mut steps = if theme == Theme::SharedAddresses { generator.shared_address() } else { Vec::new() };
        while steps.len() < length {
            steps.extend(if theme == Theme::Interruptions {
                generator.interrupted()
            } else {
                vec![generator.step()]
            });
        }
        Self { setup, steps }
    }
}

impl Generator {
    /// Two Services on one address, and then one edit.
    fn shared_address(&mut self) -> Vec<Step> {
        let is_internal = self.random.percent(40);
        let kind = is_internal.then_some(Change::Set(annotations::INTERNAL, "true"));
        let pin =
            if is_internal || self.random.percent(70) { annotations::IPV4 } else { annotations::IP_NAME };
        let sharer = [Change::Ports(&[("TCP", 443)]), Change::Set(pin, "@0")].into_iter().chain(kind.clone());
        self.services[0] = Some(vec![annotations::INTERNAL]);
        self.services[1] = Some(vec![pin, pin, annotations::INTERNAL]);
        vec![
            Step { edit: Edit::Create(0, kind.into_iter().collect()), then: Pause::UntilIdle },
            Step { edit: Edit::Create(1, sharer.collect()), then: self.pause() },
            Step { edit: self.service_edit(), then: self.pause() },
        ]
    }

    /// An edit of a Service, usually with a fault before it and a restart soon after it.
    fn interrupted(&mut self) -> Vec<Step> {
        let is_first = self.services.iter().all(Option::is_none);
        let edit = self.service_edit();
        if is_first {
            return vec![Step { edit, then: Pause::UntilIdle }];
        }
        let mut steps = Vec::new();
        if self.random.percent(70) {
            steps.push(Step { edit: Edit::Inject(self.trouble()), then: Pause::Millis(0) });
        }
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
        // The first edit is always of a Service.
        let roll = if self.services.iter().all(Option::is_none) { 0 } else { random.below(100) };
        match roll {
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
            for _ in 0..self.random.below(3) {
                changes.extend(self.changes(number));
            }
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
        let random = &mut self.random;
        let annotated = self.services[number].get_or_insert_default();
        let change = match random.below(100) {
            0..10 => Change::Ports(random.pick(PORTS)),
            10..11 => Change::Ports(&[("SCTP", 9000)]),
            11..17 => Change::Local(random.percent(70)),
            17..18 => Change::Affinity(random.percent(70)),
            18..22 => Change::SourceRanges(random.pick(annotations::RANGES)),
            22..23 => Change::SourceRanges(""),
            23..25 => Change::LoadBalancerIp(random.pick(&["@0", "@1", "@user", ""])),
            25..28 => Change::IsBalancer(random.percent(40)),
            28..38 if self.setup.dual_stack => self.families(),
            38..55 if !annotated.is_empty() => {
                Change::Unset(annotated.swap_remove(random.below(annotated.len())))
            }
            _ => return self.annotate(number),
        };
        vec![change]
    }

    /// Sets one annotation, and usually those that it needs in order to have an effect.
    fn annotate(&mut self, number: usize) -> Vec<Change> {
        let fits_theme = |key| self.theme == Theme::Anything || ADDRESS_KEYS.contains(&key);
        let mut weighted = Vec::new();
        for &(key, weight, values) in ANNOTATIONS {
            if fits_theme(key) {
                weighted.extend(std::iter::repeat_n((key, values), weight));
            }
        }
        let (key, values) = self.random.pick(&weighted);
        let mut settings = vec![(key, self.random.pick(values))];
        settings.extend(prerequisites(key).iter().filter(|_| self.random.percent(80)));
        self.services[number].get_or_insert_default().extend(settings.iter().map(|(key, _)| *key));
        settings.into_iter().map(|(key, value)| Change::Set(key, value)).collect()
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
        use FaultKind::*;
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
fn prerequisites(key: &str) -> &'static [(&'static str, &'static str)] {
    match key {
        annotations::SUBNET | annotations::HA_PORTS | annotations::PRIVATE_LINK => {
            &[(annotations::INTERNAL, "true")]
        }
        annotations::DENY_ALL => &[(annotations::ALLOWED_RANGES, "203.0.113.0/24")],
        _ if key.starts_with("azure-pls-") => {
            &[(annotations::INTERNAL, "true"), (annotations::PRIVATE_LINK, "true")]
        }
        _ => &[],
    }
}

/// A Service takes a DNS label, and then another public IP.
fn label_and_move(random: &mut Random) -> [Step; 3] {
    let moves = [
        (annotations::IP_NAME, "user-ip"),
        (annotations::IPV4, "@user"),
        (annotations::IP_RESOURCE_GROUP, "elsewhere"),
        (annotations::IP_PREFIX, "@prefix"),
    ];
    let (key, value) = random.pick(&moves);
    let edits = [
        Edit::Create(0, Vec::new()),
        Edit::Update(0, vec![Change::Set(annotations::DNS_LABEL, "shop")]),
        Edit::Update(0, vec![Change::Set(key, value)]),
    ];
    edits.map(|edit| Step { edit, then: Pause::UntilIdle })
}
