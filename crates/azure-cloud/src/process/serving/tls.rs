//! TLS versions, cipher suites and groups. What is offered is never more than the flags allow.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme, SupportedProtocolVersion,
    client::danger::HandshakeSignatureValid,
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
    version::{TLS12, TLS13},
};

use super::{ServingFlags, certificates::Certificates};
use crate::process::{
    crypto::crypto_provider,
    flags::{given, items},
};

pub(super) fn server_config(program: &str, flags: &ServingFlags) -> anyhow::Result<ServerConfig> {
    let TlsOptions { provider, versions } = TlsOptions::of(flags)?;
    let verifier = AnyCertificateVerifier(provider.signature_verification_algorithms);
    Ok(ServerConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(&versions)?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_cert_resolver(Arc::new(Certificates::load(program, flags)?)))
}

pub(super) struct TlsOptions {
    provider: CryptoProvider,
    versions: Vec<&'static SupportedProtocolVersion>,
}

impl TlsOptions {
    pub fn of(flags: &ServingFlags) -> anyhow::Result<Self> {
        let versions = match given(&flags.tls_min_version) {
            None | Some("VersionTLS10" | "VersionTLS11" | "VersionTLS12") => vec![&TLS13, &TLS12],
            Some("VersionTLS13") => vec![&TLS13],
            Some(other) => bail!("--tls-min-version: expected VersionTLS12 or VersionTLS13, not {other:?}"),
        };
        let mut provider = crypto_provider();
        let suites = items(&flags.tls_cipher_suites).map(suite_name).collect::<anyhow::Result<Vec<_>>>()?;
        // As in Go, the list does not apply to TLS 1.3.
        provider.cipher_suites.retain(|suite| {
            let name = suite.suite().as_str().unwrap_or_default();
            suites.is_empty() || suite.tls13().is_some() || suites.iter().any(|allowed| allowed == name)
        });
        let groups = items(&flags.tls_curve_preferences).map(str::parse).collect::<Result<Vec<u16>, _>>();
        let groups = groups.context("--tls-curve-preferences: expected IANA numbers, such as 29,23")?;
        provider.kx_groups.retain(|group| groups.is_empty() || groups.contains(&group.name().into()));
        ensure!(!provider.kx_groups.is_empty(), "--tls-curve-preferences: expected one of 23, 24 and 29");
        Ok(Self { provider, versions })
    }
}

/// A suite that Go knows may be listed although rustls finds it too weak to offer.
fn suite_name(name: &str) -> anyhow::Result<String> {
    const AEAD: [&str; 3] = ["AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256"];
    const WEAK: [&str; 5] =
        ["AES_128_CBC_SHA", "AES_128_CBC_SHA256", "AES_256_CBC_SHA", "3DES_EDE_CBC_SHA", "RC4_128_SHA"];
    let name = format!("{name}{}", if name.ends_with("POLY1305") { "_SHA256" } else { "" });
    let known = match name.split_once("_WITH_") {
        Some(("TLS_ECDHE_ECDSA" | "TLS_ECDHE_RSA" | "TLS_RSA", cipher)) => {
            AEAD.contains(&cipher) || WEAK.contains(&cipher)
        }
        _ => name.strip_prefix("TLS_").is_some_and(|cipher| AEAD.contains(&cipher)),
    };
    ensure!(known, "--tls-cipher-suites: {name:?} is no known cipher suite");
    Ok(name)
}

/// Checks only that a client holds the key of its certificate. Whether the certificate is trusted
/// is decided for each request, because CAs change and health is open to all.
#[derive(Debug)]
struct AnyCertificateVerifier(WebPkiSupportedAlgorithms);

impl ClientCertVerifier for AnyCertificateVerifier {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
