//! The tags that a resource has, and those that a write sends.

use azure_cloud::{
    network::{LoadBalancerEdit, PrivateLinkSettings, PublicIpEdit, SecurityGroupEdit},
    tags::Tags,
};

use crate::load_balancer::{plan::Action, snapshot::TypedResource};

pub fn tags_of(existing: &TypedResource) -> Option<&Tags> {
    match existing {
        TypedResource::LoadBalancer(load_balancer) => Some(&load_balancer.tags),
        TypedResource::PublicIp(ip) => Some(&ip.tags),
        TypedResource::SecurityGroup(nsg) => Some(&nsg.tags),
        TypedResource::PrivateLink(private_link) => Some(&private_link.settings.tags),
        _ => None,
    }
}

pub fn ip_tags_of(existing: &TypedResource) -> Option<Tags> {
    if let TypedResource::PublicIp(ip) = existing { Some(Tags::from_iter(&ip.ip_tags)) } else { None }
}

/// The tags in a write's body. `None` for a write that has none.
pub fn sent_tags<'t>(action: &'t Action, before: &'t Tags) -> Option<&'t Tags> {
    match action {
        Action::CreateIp(ip) => Some(&ip.tags),
        Action::PutPrivateLink(settings) => Some(&settings.tags),
        Action::EditIp(PublicIpEdit { tags, .. })
        | Action::EditLoadBalancer(LoadBalancerEdit { tags, .. })
        | Action::EditSecurityGroup(SecurityGroupEdit { tags, .. }) => Some(tags.as_ref().unwrap_or(before)),
        _ => None,
    }
}

pub fn changes_only_tags(action: &Action, existing: &TypedResource) -> bool {
    match (action, existing) {
        (Action::EditIp(edit), _) => {
            let tags =
                PublicIpEdit { tags: edit.tags.clone(), ip_tags: edit.ip_tags.clone(), ..Default::default() };
            *edit == tags && *edit != PublicIpEdit::default()
        }
        (Action::EditLoadBalancer(edit @ LoadBalancerEdit { tags: Some(_), .. }), _) => {
            *edit == LoadBalancerEdit { tags: edit.tags.clone(), ..Default::default() }
        }
        (Action::EditSecurityGroup(edit @ SecurityGroupEdit { tags: Some(_), .. }), _) => {
            *edit == SecurityGroupEdit { tags: edit.tags.clone(), ..Default::default() }
        }
        (Action::PutPrivateLink(settings), TypedResource::PrivateLink(private_link)) => {
            *settings == PrivateLinkSettings { tags: settings.tags.clone(), ..private_link.settings.clone() }
        }
        _ => false,
    }
}
