//! The check that the Azure and Kubernetes clients make before each write.

/// Returns whether this process may write now. A process that has lost its Lease may not.
pub type WriteGate = std::sync::Arc<dyn Fn() -> bool + Send + Sync>;
