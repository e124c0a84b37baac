//! A token for another tenant, which someone else keeps fresh in a Key Vault secret.

use azure_core::{
    credentials::AccessToken,
    time::{OffsetDateTime, parse_rfc3339},
};
use serde_json::Value;
use url::Url;

use super::{SignIn, SignInError};
use crate::{
    arm::ArmError,
    config::{VaultSecret, https_url},
    process::describe,
};

impl SignIn {
    pub(super) async fn vault_token(&self, location: &VaultSecret) -> Result<AccessToken, SignInError> {
        let invalid =
            |what: &str| SignInError::unavailable(format!("the Key Vault secret {} {what}", location.secret));
        let path = [
            "subscriptions",
            &location.subscription,
            "resourceGroups",
            &location.resource_group,
            "providers",
            "Microsoft.KeyVault",
            "vaults",
            &location.vault,
        ];
        let vault = self.get(&self.endpoints.arm, &path, "2023-07-01", &self.endpoints.audience).await?;
        let vault = https_url("vaultUri", vault["properties"]["vaultUri"].as_str().unwrap_or_default())
            .map_err(|error| SignInError::unavailable(error.to_string()))?;
        let secret = self.get(&vault, &["secrets", &location.secret], "7.4", &audience(&vault)).await?;
        let value: Value =
            serde_json::from_str(secret["value"].as_str().unwrap_or_default()).unwrap_or_default();
        let expires_on = value["expires_on"].as_str().and_then(|time| parse_rfc3339(time).ok());
        match value["access_token"].as_str().zip(expires_on) {
            None => Err(invalid("is not JSON with access_token and an RFC 3339 expires_on")),
            Some((_, expires_on)) if expires_on <= OffsetDateTime::now_utc() => {
                Err(invalid("holds an expired token"))
            }
            Some((token, expires_on)) => Ok(AccessToken::new(token.to_owned(), expires_on)),
        }
    }

    async fn get(
        &self,
        base: &Url,
        path: &[&str],
        version: &str,
        audience: &str,
    ) -> Result<Value, SignInError> {
        let mut url = base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url.query_pairs_mut().append_pair("api-version", version);
        let token = self.token(self.credential.as_ref(), audience).await?.token;
        let unreachable = |error: reqwest::Error| SignInError::unavailable(describe(&error));
        let response =
            self.http.get(url.clone()).bearer_auth(token.secret()).send().await.map_err(unreachable)?;
        let status = response.status();
        let body = serde_json::from_slice(&response.bytes().await.map_err(unreachable)?).unwrap_or_default();
        if !status.is_success() {
            return Err(SignInError::unavailable(format!(
                "{url}: {}",
                ArmError::from_body(Some(status.as_u16()), &body)
            )));
        }
        Ok(body)
    }
}

/// In every cloud a vault's audience is its address without its own name.
fn audience(vault: &Url) -> String {
    let suffix = vault.domain().and_then(|domain| domain.split_once('.')).map(|(_, suffix)| suffix);
    format!("https://{}", suffix.unwrap_or("vault.azure.net"))
}
