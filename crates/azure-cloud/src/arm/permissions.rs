//! What the caller's roles allow at a scope. Deny assignments, locks and policies do not show here.

use serde::Deserialize;

use super::{ArmError, ResourceId, api_version::PERMISSIONS_PATH, sender::Sender, verb::Verb};
use crate::lenient_json::null_as_default;

const MAX_PAGES: usize = 100;

#[derive(Debug, Default)]
pub struct Permissions(Vec<Role>);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Role {
    #[serde(default, deserialize_with = "null_as_default")]
    actions: Vec<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    not_actions: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    value: Vec<Role>,
    next_link: Option<String>,
}

impl Permissions {
    pub(super) async fn read(sender: &Sender, scope: &ResourceId) -> Result<Self, ArmError> {
        let (id, mut roles) = (scope.join(PERMISSIONS_PATH), Vec::new());
        let mut url = sender.url(&id, &[])?;
        for _ in 0..MAX_PAGES {
            let reply = sender.send_get(&id, Verb::List, url).await?;
            let page = Page::deserialize(reply.body()).map_err(ArmError::malformed)?;
            roles.extend(page.value);
            match page.next_link.filter(|link| !link.is_empty()) {
                Some(link) => url = sender.same_origin_url(&link)?,
                None => return Ok(Self(roles)),
            }
        }
        Err(ArmError::malformed(format!("the pages of {id} never end")))
    }

    /// `notActions` narrow only their own role: another may still allow the action.
    pub fn allow(&self, action: &str) -> bool {
        let any = |patterns: &[String]| patterns.iter().any(|pattern| covers(pattern, action));
        self.0.iter().any(|role| any(&role.actions) && !any(&role.not_actions))
    }
}

/// `*` stands for any text, slashes included, and case does not count.
fn covers(pattern: &str, action: &str) -> bool {
    let (pattern, action) = (pattern.trim().to_lowercase(), action.to_lowercase());
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == action };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = action.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between
        .and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const WRITE: &str = "Microsoft.Network/loadBalancers/write";

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["*", "*/write", "microsoft.network/*", "Microsoft.*/load*/write", "**", WRITE] {
            assert!(covers(pattern, WRITE), "{pattern}");
        }
        for pattern in
            ["", "*/read", "Microsoft.Network/loadBalancers", "*/loadBalancers/*/write", "*write*write"]
        {
            assert!(!covers(pattern, WRITE), "{pattern}");
        }
    }

    #[test]
    fn an_exception_narrows_only_its_own_role() {
        let allow = |roles| Permissions(serde_json::from_value(roles).unwrap()).allow(WRITE);
        let narrowed = json!({"actions": ["*"], "notActions": ["Microsoft.Network/*/Write"]});
        assert!(!allow(json!([narrowed])));
        assert!(allow(json!([narrowed, {"actions": [WRITE], "notActions": null}])));
        assert!(!allow(json!([])));
    }
}
