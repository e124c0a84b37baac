//! Draws the edits of Services.

use super::generator::{Generator, SERVICES, Theme};
use crate::histories::Family::{V4, V6};
use crate::histories::annotations::{self, ANNOTATIONS};
use crate::histories::{Change, Edit};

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

/// The annotations that a history draws from, unless its theme is [`Theme::Anything`].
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

impl Generator {
    pub(super) fn service_edit(&mut self) -> Edit {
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
            25..28 => Change::IsLoadBalancer(random.percent(40)),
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
