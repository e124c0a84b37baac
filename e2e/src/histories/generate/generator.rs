//! What is known while the steps of one history are drawn.

use crate::histories::Setup;
use crate::histories::random::Random;

pub const SERVICES: usize = 3;
pub const NODES: usize = 4;

/// What a history concentrates on. Edits that are drawn evenly from everything would seldom affect each
/// other.
#[derive(Clone, Copy, PartialEq)]
pub enum Theme {
    Anything,
    SharedAddresses,
    /// Each edit of a Service meets a fault or a restart.
    Interruptions,
}

pub struct Generator {
    pub theme: Theme,
    pub random: Random,
    pub setup: Setup,
    /// The annotations of each Service that exists, which later edits may remove.
    pub services: [Option<Vec<&'static str>>; SERVICES],
    /// Whether the steps so far leave the controller stopped.
    pub is_stopped: bool,
}
