//! Carries out one edit of a history.

use std::time::Duration;

use super::state::{Simulation, view};
use crate::histories::environment::other_writers;
use crate::histories::{Edit, FaultKind, OtherWriter, Trouble};
use crate::simulator::{Effect, Fault, Refusal};

impl Simulation {
    pub fn apply(&mut self, edit: &Edit) {
        self.note(format_args!("{edit:?}"));
        self.checker.before_edit(view!(self), edit);
        match edit {
            Edit::Create(number, changes) => self.create_service(*number, changes),
            Edit::Update(number, changes) => self.update_service(*number, changes),
            Edit::Delete(number) => self.delete_service(*number),
            Edit::ForceDelete(number) => self.force_delete_service(*number),
            Edit::AddNode(_)
            | Edit::RemoveNode(_)
            | Edit::ExcludeNode(..)
            | Edit::SetReady(..)
            | Edit::SetEndpoints(..) => self.edit_nodes(edit),
            Edit::Other(OtherWriter::HoldsLock) => {
                // Nobody can take the lock from a controller that is writing.
                if self.controller.as_ref().is_none_or(|controller| !controller.is_waiting()) {
                    self.locked_until = Some(self.azure.now() + Duration::from_secs(5));
                }
            }
            Edit::Other(writer) => {
                let parts = other_writers::write(&mut self.azure, *writer, self.setup);
                self.checker.foreign_parts.extend(parts);
            }
            Edit::Inject(trouble) => self.azure.inject(fault(trouble)),
            Edit::Stop => self.stop(),
            Edit::Start => self.restart(),
        }
        self.checker.after_edit(view!(self));
        self.checker.forget_unusable_members(view!(self));
    }
}

fn fault(trouble: &Trouble) -> Fault {
    let refused = || Refusal::invalid("InvalidRequestFormat", "Cannot parse the request.");
    let effect = match trouble.failure {
        FaultKind::Throttled => Effect::Refuse(Refusal::throttled(3)),
        FaultKind::Unavailable => Effect::Refuse(Refusal::unavailable()),
        FaultKind::Forbidden => {
            Effect::Refuse(Refusal::new(403, "AuthorizationFailed", "No role allows this."))
        }
        FaultKind::Refused => Effect::Refuse(refused()),
        FaultKind::LostReply => Effect::LoseReply,
        FaultKind::OperationFails => Effect::FailOperation(Refusal::internal()),
        FaultKind::OperationRefused => Effect::FailOperation(refused()),
    };
    let fault = Fault::new(effect).path(trouble.path).times(trouble.times);
    match trouble.method.parse() {
        Ok(method) => fault.method(method),
        Err(_) => fault,
    }
}
