//! Faults that a test injects.

use super::{Azure, Method, Refusal, Request, scatter};

#[derive(Clone, Debug)]
pub enum Effect {
    /// The call is answered with this error and changes nothing.
    Refuse(Refusal),
    /// The write is accepted, and its operation ends as `Failed` with this error.
    FailOperation(Refusal),
    /// The call takes effect, but the client sees a 504.
    LoseReply,
    /// The client sees a 504, and the call takes effect only with [`Azure::deliver_stalled`].
    Stall,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surface {
    Arm,
    Login,
    Metadata,
}

/// Hits every ARM call, until it is narrowed or cleared.
#[derive(Clone, Debug)]
pub struct Fault {
    effect: Effect,
    surface: Surface,
    method: Option<Method>,
    path_part: String,
    remaining: Option<usize>,
    percent: u64,
}

impl Fault {
    pub fn new(effect: Effect) -> Self {
        Self {
            effect,
            surface: Surface::Arm,
            method: None,
            path_part: String::new(),
            remaining: None,
            percent: 100,
        }
    }

    pub fn refuse(refusal: Refusal) -> Self {
        Self::new(Effect::Refuse(refusal))
    }

    /// Refuses calls to Entra ID or IMDS, which have no operations to fail.
    pub fn outage_of(surface: Surface) -> Self {
        Self { surface, ..Self::refuse(Refusal::unavailable()) }
    }

    pub fn method(mut self, method: Method) -> Self {
        self.method = Some(method);
        self
    }

    /// Only calls whose path contains this text, in any case.
    pub fn path(mut self, part: &str) -> Self {
        self.path_part = part.to_ascii_lowercase();
        self
    }

    pub fn times(mut self, times: usize) -> Self {
        self.remaining = Some(times);
        self
    }

    /// Only this share of the calls, scattered but the same in every run.
    pub fn percent(mut self, percent: u64) -> Self {
        self.percent = percent;
        self
    }

    fn matches(&self, surface: Surface, request: &Request) -> bool {
        let needs_operation = matches!(self.effect, Effect::FailOperation(_));
        self.remaining != Some(0)
            && self.surface == surface
            && !(needs_operation && request.method == Method::GET)
            && self.method.as_ref().is_none_or(|method| *method == request.method)
            && request.path.to_ascii_lowercase().contains(&self.path_part)
    }
}

impl Azure {
    /// Where several faults match a call, the oldest applies.
    pub fn inject(&mut self, fault: Fault) {
        self.faults.push(fault);
    }

    pub fn clear_faults(&mut self) {
        self.faults.clear();
    }

    /// How many calls have met a fault, so that a test can wait for an outage to be noticed.
    pub fn faults_taken(&self) -> usize {
        self.faults_taken
    }

    pub(super) fn take_fault(&mut self, surface: Surface, request: &Request) -> Option<Effect> {
        // One roll serves all faults, so that their shares add up.
        let (roll, mut covered) = (scatter(self.calls.len()) % 100, 0);
        let fault = self.faults.iter_mut().filter(|fault| fault.matches(surface, request)).find(|fault| {
            covered += fault.percent;
            roll < covered
        })?;
        self.faults_taken += 1;
        fault.remaining = fault.remaining.map(|remaining| remaining - 1);
        Some(fault.effect.clone())
    }
}
