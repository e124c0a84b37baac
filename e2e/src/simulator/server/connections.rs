//! Counts the connections and requests on one port.

use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone, Copy, Debug, Default)]
pub struct ConnectionCounts {
    pub open: usize,
    pub most_open: usize,
    pub http1_requests: usize,
    pub http2_requests: usize,
    pub gzipped_replies: usize,
}

#[derive(Clone, Default)]
pub struct Counter(Arc<Mutex<ConnectionCounts>>);

impl Counter {
    pub fn with<T>(&self, action: impl FnOnce(&mut ConnectionCounts) -> T) -> T {
        action(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
