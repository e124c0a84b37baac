//! Checks the controller's use of Compute's small quota for lists of scale set instances.

use super::{CheckResult, Rule, violation};
use crate::simulator::{Azure, Kind};

pub fn instance_list_quota_lasts(azure: &Azure) -> CheckResult {
    let mut reads = azure.calls().iter().filter(|call| !call.is_write() && call.kind == Some(Kind::Instance));
    match reads.find(|call| call.error_code == "OperationNotAllowed") {
        Some(call) => violation(Rule::InstanceListQuotaLasts, format!("a bucket is used up: {call}")),
        None => Ok(()),
    }
}
