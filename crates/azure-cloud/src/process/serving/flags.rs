//! The listener's flags, apart from its port, whose default differs between the programs.

use std::{
    net::{AddrParseError, IpAddr, Ipv4Addr},
    time::Duration,
};

use crate::process::flags::duration;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Serving")]
pub struct ServingFlags {
    /// The address to listen on; 0.0.0.0 covers IPv6 too
    #[arg(long, value_name = "IP", default_value = "0.0.0.0", value_parser = address)]
    pub bind_address: IpAddr,
    /// The certificate chain, read again when it changes; self-signed if absent
    #[arg(long, value_name = "FILE")]
    pub tls_cert_file: Option<String>,
    /// The key of --tls-cert-file
    #[arg(long, value_name = "FILE")]
    pub tls_private_key_file: Option<String>,
    /// Keep the self-signed certificate here instead of in memory
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    pub cert_dir: Option<String>,
    /// Another certificate, for clients that ask for one of its names; repeatable
    #[arg(long, value_name = "CERT,KEY[:NAMES]", hide_short_help = true)]
    pub tls_sni_cert_key: Vec<String>,
    /// VersionTLS12 or VersionTLS13; an older one means VersionTLS12
    #[arg(long, value_name = "VERSION")]
    pub tls_min_version: Option<String>,
    /// Allow only these TLS 1.2 cipher suites, by IANA name
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_short_help = true)]
    pub tls_cipher_suites: Vec<String>,
    /// Allow only these key exchange groups, by IANA number
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_short_help = true)]
    pub tls_curve_preferences: Vec<String>,
    /// Let several processes listen on the port
    #[arg(long, hide_short_help = true)]
    pub permit_port_sharing: bool,
    /// Trust client certificates from these CAs instead of the cluster's
    #[arg(long, value_name = "FILE")]
    pub client_ca_file: Option<String>,
    /// Where to review tokens and look up CAs, instead of --kubeconfig
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub authentication_kubeconfig: Option<String>,
    /// Do not look up the cluster's CAs and front proxy
    #[arg(long, hide_short_help = true)]
    pub authentication_skip_lookup: bool,
    /// How long the review of a token is remembered
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration, hide_short_help = true)]
    pub authentication_token_webhook_cache_ttl: Duration,
    /// The CAs of a front proxy that names the user in headers
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub requestheader_client_ca_file: Option<String>,
    /// The common names that the front proxy may have; any, if absent
    #[arg(long, value_name = "LIST", value_delimiter = ',', hide_short_help = true)]
    pub requestheader_allowed_names: Vec<String>,
    /// The headers in which the front proxy names the user
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "x-remote-user",
        hide_short_help = true
    )]
    pub requestheader_username_headers: Vec<String>,
    /// The headers in which the front proxy names groups
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "x-remote-group",
        hide_short_help = true
    )]
    pub requestheader_group_headers: Vec<String>,
    /// Where to review access, instead of --kubeconfig
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub authorization_kubeconfig: Option<String>,
    /// Paths open to all; one may end in *
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "/healthz,/readyz,/livez")]
    pub authorization_always_allow_paths: Vec<String>,
    /// How long a granted access is remembered
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration, hide_short_help = true)]
    pub authorization_webhook_cache_authorized_ttl: Duration,
    /// How long a refused access is remembered
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration, hide_short_help = true)]
    pub authorization_webhook_cache_unauthorized_ttl: Duration,
}

fn address(text: &str) -> Result<IpAddr, AddrParseError> {
    if text.is_empty() { Ok(Ipv4Addr::UNSPECIFIED.into()) } else { text.trim().parse() }
}
