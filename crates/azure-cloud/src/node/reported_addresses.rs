//! Reads the addresses that a Node already has: those in its status, and those that its kubelet asks for.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::{Node, NodeAddress};
use kube::ResourceExt;

/// The kubelet's `--node-ip`.
pub const PROVIDED_IP: &str = "alpha.kubernetes.io/provided-node-ip";

pub(super) const INTERNAL: &str = "InternalIP";

pub(super) const EXTERNAL: &str = "ExternalIP";

pub(super) fn provided(node: &Node) -> impl Iterator<Item = &str> {
    let items = node.annotations().get(PROVIDED_IP).into_iter().flat_map(|list| list.split(','));
    items.map(str::trim).filter(|item| !item.is_empty())
}

pub(super) fn provided_ips(node: &Node) -> Vec<IpAddr> {
    provided(node).filter_map(|item| item.parse().ok()).collect()
}

pub(super) fn internal_ips(node: &Node) -> Vec<IpAddr> {
    published(node).iter().filter(|entry| entry.type_ == INTERNAL).filter_map(ip_of).collect()
}

pub(super) fn published(node: &Node) -> &[NodeAddress] {
    node.status.as_ref().and_then(|status| status.addresses.as_deref()).unwrap_or_default()
}

pub(super) fn ip_of(entry: &NodeAddress) -> Option<IpAddr> {
    entry.address.parse().ok()
}
