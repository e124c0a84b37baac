//! The calls that the engine asks for.

mod lock;
mod read;
mod write;

pub use lock::{Lock, LockEvent};
pub use read::read;
pub use write::write;
