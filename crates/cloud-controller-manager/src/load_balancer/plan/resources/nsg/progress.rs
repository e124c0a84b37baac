//! How far the security group has got, for the steps that must wait until it has closed something.

use std::{collections::BTreeSet, net::IpAddr};

use crate::load_balancer::{
    intent::{Service, Uid},
    plan::observed::Observed,
};

/// What the security group has yet to change. An address is released only after it has been closed.
#[derive(Default)]
pub struct NsgProgress {
    pub(super) is_read: bool,
    /// Its last write has not succeeded, so it may enforce rules that it does not show.
    pub(super) is_in_doubt: bool,
    /// The Services that its next write is for.
    pub(super) services: BTreeSet<Uid>,
    /// The addresses that its rules name, except those that stay open whatever becomes of their IP.
    pub(super) addresses: BTreeSet<IpAddr>,
}

impl NsgProgress {
    pub fn has_closed(&self, address: IpAddr) -> bool {
        self.is_read && !self.is_in_doubt && !self.addresses.contains(&address)
    }

    pub fn is_under_way_for(&self, observed: &Observed<'_>, service: &Service) -> bool {
        let uid = &service.uid;
        let in_flight = observed.engine.in_flight.get(&observed.azure.security_group_id());
        !self.is_read
            || self.services.contains(uid)
            || in_flight.is_some_and(|write| write.services.contains(uid))
    }
}
