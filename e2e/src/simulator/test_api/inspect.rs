//! Lets a test look at the resources. None of this counts as a call.

use serde_json::Value;

use crate::simulator::state::store::State;
use crate::simulator::{Azure, Id, Kind, Method, Request, Response};

impl Azure {
    /// What a GET that does not lag would return, without counting as a call.
    pub fn resource(&self, id: &Id) -> Option<Value> {
        self.render(id)
    }

    /// Every resource of a kind, in all resource groups, without counting as a call.
    pub fn resources(&self, kind: Kind) -> Vec<Value> {
        self.store.ids(kind).iter().filter_map(|id| self.render(id)).collect()
    }

    /// The last accepted write of a resource or child, without ETags, states or back-references.
    pub fn stored(&self, id: &Id) -> Option<&Value> {
        self.store.find(id)
    }

    /// [`Azure::stored`] for every resource of a kind.
    pub fn documents(&self, kind: Kind) -> impl Iterator<Item = (&Id, &Value)> {
        self.store.records(kind).map(|(id, record)| (id, &record.body))
    }

    pub fn has_succeeded(&self, id: &Id) -> bool {
        self.store.record(id).is_some_and(|record| record.state == State::Succeeded)
    }

    /// Whether the last write has succeeded, or has failed only because of a VM extension.
    pub fn has_taken_effect(&self, id: &Id) -> bool {
        self.store.record(id).is_some_and(|record| record.has_taken_effect)
    }

    /// No operation runs, and no load balancer, security group or public IP is left failed.
    pub fn is_at_rest(&self) -> bool {
        let kinds = [Kind::LoadBalancer, Kind::SecurityGroup, Kind::PublicIp];
        let mut records = kinds.into_iter().flat_map(|kind| self.store.records(kind));
        self.next_completion().is_none() && records.all(|(_, record)| record.state == State::Succeeded)
    }

    /// What polling this `Azure-AsyncOperation` URL would show.
    pub fn operation(&self, poll_url: &str) -> Value {
        let request = Request::new(Method::GET, poll_url);
        let name = request.path.rsplit('/').next().unwrap_or_default();
        self.poll(name, &request).unwrap_or_else(Response::from).body
    }
}
