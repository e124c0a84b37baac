//! Draws what goes wrong in Azure: a write by somebody else, or a fault.

use crate::histories::random::Random;
use crate::histories::{FaultKind, InjectedFault, OtherWriter};

pub fn other_writer(random: &mut Random) -> OtherWriter {
    use OtherWriter::*;
    random.pick(&[
        AddsSecurityRule,
        AddsOtherClustersRule,
        AddsProbe,
        AddsOutboundRule,
        AddsUnknownField,
        ScalesOut,
        DropsOurRule,
        DropsOurSecurityRule,
        HoldsLock,
    ])
}

pub fn injected_fault(random: &mut Random) -> InjectedFault {
    use FaultKind::*;
    let failure = random.pick(&[
        Throttled,
        Unavailable,
        Forbidden,
        Refused,
        LostReply,
        OperationFails,
        OperationRefused,
    ]);
    let methods = match failure {
        Refused | OperationFails | OperationRefused => &["PUT", "PUT", "PUT", "DELETE"][..],
        _ => &["", "GET", "PUT", "PUT", "DELETE"],
    };
    let paths = ["", "", "loadBalancers", "loadBalancers", "publicIPAddresses", "networkSecurityGroups"];
    InjectedFault {
        failure,
        method: random.pick(methods),
        path: random.pick(&paths),
        times: random.pick(&[1, 1, 2, 5]),
    }
}
