//! Proving an application's identity with its certificate.

use anyhow::{Context, anyhow, ensure};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use k8s_openapi::jiff::Timestamp;
use p12_keystore::{KeyStore, Pkcs12ImportPolicy};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::{
    SignatureScheme,
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use serde_json::json;
use url::Url;

const ASSERTION_SECONDS: i64 = 600;

/// A key and its chain, the key's own certificate first.
pub(super) struct Certificate(CertifiedKey);

impl Certificate {
    pub fn parse(bytes: &[u8], password: &str) -> anyhow::Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let (mut chain, key) = match PrivateKeyDer::from_pem_slice(bytes) {
            Ok(key) => (CertificateDer::pem_slice_iter(bytes).flatten().collect(), key),
            Err(_) => pkcs12(bytes, password).context(
                "expected PEM with a certificate and an unencrypted key, or PKCS#12 with the right password",
            )?,
        };
        let key = any_supported_type(&key).ok().context("expected an RSA key of 2048 to 4096 bits")?;
        let is_leaf = |certificate: &CertificateDer<'static>| {
            CertifiedKey::new(vec![certificate.clone()], key.clone()).keys_match().is_ok()
        };
        ensure!(!chain.is_empty(), "expected a certificate beside the key");
        // Version 1 certificates cannot be matched to the key, and come alone.
        let leaf = chain.iter().position(is_leaf).unwrap_or(0);
        chain[..=leaf].rotate_right(1);
        Ok(Self(CertifiedKey::new(chain, key)))
    }

    /// A JWT in the form that both Entra and AD FS accept. The chain allows trust by issuer.
    pub fn assertion(&self, client: &str, token_url: &Url) -> anyhow::Result<String> {
        let signer =
            self.0.key.choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256]).context("expected an RSA key")?;
        let thumbprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, self.0.end_entity_cert()?);
        let chain: Vec<_> = self.0.cert.iter().map(|certificate| STANDARD.encode(certificate)).collect();
        let header =
            json!({"alg": "RS256", "typ": "JWT", "x5t": URL_SAFE_NO_PAD.encode(thumbprint), "x5c": chain});
        let nonce = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
        let nonce =
            URL_SAFE_NO_PAD.encode(nonce.map_err(|_| anyhow!("the system gives no random bytes"))?.expose());
        let now = Timestamp::now().as_second();
        let claims = json!({"aud": token_url.as_str(), "iss": client, "sub": client, "jti": nonce,
            "nbf": now, "exp": now + ASSERTION_SECONDS});
        let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signer.sign(signed.as_bytes())?)))
    }
}

fn pkcs12(bytes: &[u8], password: &str) -> Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
    let store = KeyStore::from_pkcs12(bytes, password, Pkcs12ImportPolicy::Relaxed).ok()?;
    let (_, entry) = store.private_key_chain()?;
    let chain = entry.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
    Some((chain, PrivatePkcs8KeyDer::from(entry.key().as_der().to_vec()).into()))
}
