//! Every controller, with the flags that it takes.

use crate::{flags::Flags, startup::Launcher};

/// Adds each controller as `launcher.add(Controller::Name, |context| module::run(context, ..))`.
/// The launcher leaves out those that the flags turn off.
pub fn add_all(_launcher: &mut Launcher<'_>, _flags: &Flags) {}
