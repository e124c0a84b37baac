//! The load balancer engine against the simulator, with no sockets.

mod closing;
mod crashes;
mod random;
mod sabotage;
