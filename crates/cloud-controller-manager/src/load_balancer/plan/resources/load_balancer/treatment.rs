//! What happens to one Service's frontends and rules on one load balancer.
//!
//! | Service | On this load balancer |
//! |---|---|
//! | Served here | Served, once it has left any other load balancer of this kind |
//! | Served on another of the same kind | Removed |
//! | Served on one of the other kind, public or internal | Kept until its status shows the new address |
//! | Being removed | Kept until the NSG has closed its ports |
//! | Kept | Kept, unless Azure refused it before it had an address and the load balancer is `Failed` |

use azure_cloud::arm::{ProvisioningState, ResourceId};

use crate::load_balancer::plan::{
    decide::{Decision, Disposition},
    observed::Observed,
    resources::nsg::NsgProgress,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    Serve,
    Remove,
    Keep,
}

pub fn treatment_of(
    observed: &Observed<'_>,
    decision: &Decision<'_>,
    id: &ResourceId,
    nsg: &NsgProgress,
) -> Treatment {
    let remove_if = |condition| if condition { Treatment::Remove } else { Treatment::Keep };
    match &decision.disposition {
        Disposition::Serve(serving) if serving.load_balancer == *id => {
            if serving.is_moving {
                Treatment::Keep
            } else {
                Treatment::Serve
            }
        }
        // Between public and internal, the old address serves until the status shows the new one.
        Disposition::Serve(serving) => remove_if(
            observed.is_internal(id) == serving.intent.internal || serving.is_published(decision.service),
        ),
        Disposition::Leave => remove_if(!nsg.is_under_way_for(observed, decision.service)),
        // A write that failed halfway can leave the settings that made it fail.
        Disposition::Keep => {
            let is_failed = observed
                .load_balancer(id)
                .is_some_and(|load_balancer| load_balancer.resource.state == ProvisioningState::Failed);
            remove_if(
                is_failed
                    && observed.engine.quarantined.contains_key(&decision.service.uid)
                    && decision.service.intent().is_some()
                    && decision.service.published.is_empty(),
            )
        }
    }
}
