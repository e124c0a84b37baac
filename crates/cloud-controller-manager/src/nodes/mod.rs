//! The controllers that look after Nodes.

pub(crate) mod burst;
pub mod initialise;
pub mod lifecycle;
pub(crate) mod locate;
pub mod out_of_service;
pub mod pod_cidrs;
mod schedule;
mod taints;
mod unmatched;
pub(crate) mod visits;
