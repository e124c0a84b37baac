//! Whether the identity's roles allow the actions that the controllers need.

use std::collections::BTreeMap;

use azure_cloud::arm::{ArmClient, ErrorKind, ResourceId};
use futures::future::join_all;

use super::{
    configured_resources::resource_group_id,
    required_actions::{Purpose, RequiredActions},
    result::{CheckResult, CheckStatus},
};

pub async fn check(arm: &ArmClient, actions: &RequiredActions) -> Vec<CheckResult> {
    let scopes = actions.0.iter().map(|(scope, needed)| check_scope(arm, scope, needed));
    join_all(scopes).await.into_iter().flatten().collect()
}

async fn check_scope(
    arm: &ArmClient,
    scope: &ResourceId,
    needed: &BTreeMap<String, Purpose>,
) -> Vec<CheckResult> {
    let result = || CheckResult::passed("permission", format!("actions on {scope}"));
    let granted = match arm.permissions(scope).await {
        // A resource that does not exist yet will inherit the roles of its resource group.
        Err(error) if error.kind == ErrorKind::NotFound => {
            arm.permissions(&resource_group_id(scope.subscription(), scope.resource_group())).await
        }
        outcome => outcome,
    };
    let granted = match granted {
        Ok(granted) => granted,
        Err(error) => {
            let actions: Vec<_> = needed.keys().map(String::as_str).collect();
            let remedy = format!("See for yourself that a role there allows {}", actions.join(", "));
            return vec![result().with_problem(
                CheckStatus::Warning,
                format!("not checked: {error}"),
                remedy,
            )];
        }
    };
    let mut missing = BTreeMap::<CheckStatus, (Vec<&str>, Vec<&str>)>::new();
    for (action, (severity, purpose)) in needed.iter().filter(|(action, _)| !granted.allow(action)) {
        let (actions, purposes) = missing.entry(*severity).or_default();
        actions.push(action);
        purposes.extend((!purposes.contains(purpose)).then_some(purpose));
    }
    if missing.is_empty() {
        return vec![result()];
    }
    let report = |(severity, (actions, purposes)): (_, (Vec<&str>, Vec<&str>))| {
        let problem = format!("{} need {}", purposes.join(" and "), actions.join(", "));
        let role = match actions.iter().filter(|action| action.starts_with("Microsoft.Network/")).count() {
            0 => "Virtual Machine Contributor",
            count if count == actions.len() => "Network Contributor",
            _ => "Contributor",
        };
        let remedy = format!(
            "Add them to the identity's role, or: az role assignment create --assignee IDENTITY --role '{role}' --scope '{scope}'"
        );
        result().with_problem(severity, problem, remedy)
    };
    missing.into_iter().rev().map(report).collect()
}
