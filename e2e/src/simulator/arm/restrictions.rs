//! Calls that most subscriptions take, and some refuse outright.

use crate::simulator::model::refusal::ArmResult;
use crate::simulator::{Azure, PrivateLink, Refusal, Request};

impl Azure {
    /// `segments` are those of the path, in lower case.
    pub(in crate::simulator) fn check_restrictions(&self, request: &Request, segments: &[&str]) -> ArmResult {
        let settings = &self.settings;
        if settings.polls_denied && matches!(segments, [_, _, "providers", _, "locations", ..]) {
            let message = format!("The client has no role that lets it read {}.", request.path);
            return Err(Refusal::new(403, "AuthorizationFailed", message));
        }
        let is_private_link =
            segments.windows(2).any(|pair| pair == ["microsoft.network", "privatelinkservices"]);
        if settings.private_link == PrivateLink::Unavailable && is_private_link {
            let message = "The namespace 'Microsoft.Network' has no resource type 'privateLinkServices'.";
            return Err(Refusal::new(404, "InvalidResourceType", message));
        }
        for (method, header) in &settings.refused_headers {
            if request.method == *method && request.header(header).is_some() {
                return Err(Refusal::invalid("BadRequest", format!("The header {header} is not supported.")));
            }
        }
        Ok(())
    }
}
