//! The calls that the engine asks for: reads, writes, and the Lease without which nothing is written.
//!
//! Nothing here decides or retries. Each call runs once, and its result goes back to the engine.

mod lease;
mod read;
mod write;

pub use lease::{LockEvent, ResourceLock};
pub use read::read;
pub use write::write;
