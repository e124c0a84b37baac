//! Draws the steps of each theme.

use super::faults;
use super::generator::{Generator, NODES, SERVICES};
use crate::histories::{Change, Edit, Pause, Step, annotations};
use crate::simulator::MachineKind;

impl Generator {
    /// Two Services on one address, and then one edit.
    pub(super) fn shared_address(&mut self) -> Vec<Step> {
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
    pub(super) fn interrupted(&mut self) -> Vec<Step> {
        let is_first = self.services.iter().all(Option::is_none);
        let edit = self.service_edit();
        if is_first {
            return vec![Step { edit, then: Pause::UntilIdle }];
        }
        let mut steps = Vec::new();
        if self.random.percent(70) {
            steps.push(Step {
                edit: Edit::Inject(faults::injected_fault(&mut self.random)),
                then: Pause::Millis(0),
            });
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

    pub(super) fn step(&mut self) -> Step {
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
            69..77 => Edit::Other(faults::other_writer(&mut self.random)),
            77..90 => Edit::Inject(faults::injected_fault(&mut self.random)),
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
}
