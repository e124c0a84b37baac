//! Checks the end state of one Service against what the controller says of it.
//!
//! | The controller says | That is accepted if |
//! |---|---|
//! | Ready | The Service is valid, and Azure has its desired state |
//! | Failed | The Service is invalid or blocked, and a bad source range has opened nothing |
//! | Waiting, or nothing | Never, for a Service that still wants a load balancer |

use super::spec::is_private;
use super::{CheckResult, Checker, Rule, View, require, violation};
use crate::histories::annotations::NO_SECURITY_RULES;
use crate::histories::environment::kubernetes::Service;

/// What the controller says of a Service.
#[derive(Debug)]
pub enum ReportedState {
    Ready,
    Failed(String),
    Waiting(String),
    Absent,
}

impl Checker {
    pub fn has_converged(&self, view: &View<'_>, service: &Service, state: ReportedState) -> CheckResult {
        let name = service.key();
        if !service.is_live() {
            require!(!service.has_finalizer, Rule::Converges, "{name} keeps its finalizer: {state:?}");
            return Ok(());
        }
        let is_invalid = service.is_invalid(view.setup);
        match state {
            ReportedState::Ready if !is_invalid => self.matches_spec(view, service),
            ReportedState::Failed(_) if is_invalid || self.is_blocked(view, service) => {
                self.fails_closed(view, service)
            }
            ReportedState::Failed(why) | ReportedState::Waiting(why) => {
                violation(Rule::Converges, format!("{name} is stuck with no cause: {why}"))
            }
            _ => violation(Rule::Converges, format!("{name} is {state:?}, and is invalid: {is_invalid}")),
        }
    }

    /// A Service with a bad source range must let in no public client from outside its valid ranges.
    fn fails_closed(&self, view: &View<'_>, service: &Service) -> CheckResult {
        if service.is_on(NO_SECURITY_RULES) || !service.has_bad_range() {
            return Ok(());
        }
        let unshared = service.addresses().filter(|address| !self.is_shared(view, service, *address));
        for connection in unshared.flat_map(|address| service.connections(address)) {
            let is_unwanted = !service.allows(connection.client) && !is_private(connection.client);
            let is_let_in = is_unwanted && view.connect(&connection).is_ok();
            require!(
                !is_let_in,
                Rule::ClosedStaysClosed,
                "{} has a bad range, and lets in {connection:?}",
                service.key()
            );
        }
        Ok(())
    }
}
