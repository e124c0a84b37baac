//! The one cryptography provider for TLS.

/// Must come before the first TLS client or server is made. A repeat does nothing.
pub fn install_crypto() {
    let _ = crypto_provider().install_default();
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is smaller and needs no C++ tools")]
pub(super) fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
