//! Moves a resource to another resource group, as an operator can.

use crate::json::Json;
use crate::simulator::state::store::State;
use crate::simulator::{Azure, Id, Kind};

impl Azure {
    /// The IP keeps its name and address, and the frontend that has it follows.
    pub fn move_public_ip(&mut self, old: &Id, resource_group: &str) {
        let Some(mut body) = self.store.find(old).cloned() else { return };
        let new = Id::in_subscription(old.subscription(), resource_group, Kind::PublicIp, old.name());
        body["id"] = new.as_str().into();
        self.store.put(&new, Kind::PublicIp, body);
        self.store.set_state(&new, State::Succeeded);
        for load_balancer in self.store.referrers(old).map(Id::root).collect::<Vec<_>>() {
            self.store.amend(&load_balancer, |body| {
                for frontend in body.items_mut("/properties/frontendIPConfigurations") {
                    if Id::at(frontend, "/properties/publicIPAddress").as_ref() == Some(old) {
                        frontend["properties"]["publicIPAddress"] = new.reference();
                    }
                }
            });
            self.stale_reads.catch_up(&load_balancer);
        }
        self.stale_reads.catch_up(old);
        self.store.remove(old);
    }
}
