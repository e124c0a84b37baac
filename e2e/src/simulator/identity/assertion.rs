//! Client assertions: JWTs signed with the application's certificate, or by a federated issuer.

use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use serde_json::Value;

use crate::json::Json;
use crate::simulator::{Application, CLIENT_ID, Certificate, CredentialKind, Federation};

const CLOCK_SKEW_SECONDS: i64 = 300;

/// The error is the description that Entra ID sends.
type AssertionResult<T = ()> = Result<T, &'static str>;

impl Federation {
    pub const AUDIENCE: &str = "api://AzureADTokenExchange";

    fn check(&self, jwt: &Jwt) -> AssertionResult {
        let known = jwt.claims.text("/iss") == self.issuer
            && jwt.claims.text("/sub") == self.subject
            && jwt.is_for(Self::AUDIENCE);
        if !known {
            return Err("AADSTS70021: No federated identity has this issuer, subject and audience.");
        }
        jwt.verify(&signature::ECDSA_P256_SHA256_FIXED, &self.public_key)
    }
}

impl Certificate {
    fn check(&self, jwt: &Jwt, endpoint: &str) -> AssertionResult {
        if endpoint.ends_with("/adfs/oauth2/token")
            && (jwt.header["alg"] != "RS256" || !jwt.header.has("/x5t"))
        {
            return Err("AD FS takes only RS256 with a SHA-1 thumbprint.");
        }
        let thumbprint = |field: &str, algorithm: &'static Algorithm| {
            let given = jwt.header[field].as_str()?.trim_end_matches('=');
            Some(given == BASE64_URL_SAFE_NO_PAD.encode(digest(algorithm, &self.der)))
        };
        let thumbprints = [thumbprint("x5t", &SHA1_FOR_LEGACY_USE_ONLY), thumbprint("x5t#S256", &SHA256)];
        let chain_fits =
            !jwt.header.has("/x5c") || jwt.header.text("/x5c/0") == BASE64_STANDARD.encode(&self.der);
        if thumbprints == [None, None] || thumbprints.contains(&Some(false)) || !chain_fits {
            return Err("AADSTS700027: The certificate is not registered with the application.");
        }
        if jwt.claims.text("/sub") != CLIENT_ID || !jwt.claims.has("/jti") || !jwt.is_for(endpoint) {
            return Err("AADSTS50027: The assertion needs `sub`, `jti`, and the token endpoint as `aud`.");
        }
        match jwt.header.text("/alg") {
            "RS256" => jwt.verify(&signature::RSA_PKCS1_2048_8192_SHA256, &self.rsa_public_key),
            "PS256" => jwt.verify(&signature::RSA_PSS_2048_8192_SHA256, &self.rsa_public_key),
            _ => Err("AADSTS5002738: The signature algorithm is not supported."),
        }
    }
}

impl Application {
    /// `now` is Unix time.
    pub(super) fn check_assertion(
        &self,
        assertion: &str,
        endpoint: &str,
        now: Duration,
    ) -> AssertionResult<CredentialKind> {
        let jwt = Jwt::parse(assertion).ok_or("AADSTS50027: The assertion is not a JWT.")?;
        let now = now.as_secs() as i64;
        let has_begun = jwt.claims.number("/nbf").is_none_or(|start| start <= now + CLOCK_SKEW_SECONDS);
        if !has_begun || jwt.claims.number("/exp").is_none_or(|end| end <= now) {
            return Err("AADSTS700024: The assertion is outside its time range.");
        }
        if jwt.claims.text("/iss") == CLIENT_ID {
            let certificate =
                self.certificate.as_ref().ok_or("AADSTS700027: The application has no certificate.")?;
            certificate.check(&jwt, endpoint).map(|()| CredentialKind::Certificate)
        } else {
            let federation =
                self.federation.as_ref().ok_or("AADSTS70025: The application trusts no issuer.")?;
            federation.check(&jwt).map(|()| CredentialKind::FederatedToken)
        }
    }
}

struct Jwt<'a> {
    header: Value,
    claims: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let bytes = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let object = |part: &str| serde_json::from_slice(&bytes(part)?).ok();
        let (signed, signature) = text.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        Some(Self { header: object(header)?, claims: object(claims)?, signed, signature: bytes(signature)? })
    }

    fn is_for(&self, audience: &str) -> bool {
        self.claims["aud"] == audience || self.claims.items("/aud").iter().any(|item| item == audience)
    }

    fn verify(&self, algorithm: &'static dyn VerificationAlgorithm, public_key: &[u8]) -> AssertionResult {
        let verified =
            UnparsedPublicKey::new(algorithm, public_key).verify(self.signed.as_bytes(), &self.signature);
        verified.map_err(|_| "AADSTS700027: The assertion's signature is wrong.")
    }
}
