//! What is checked of each write as Azure or the API server accepts it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::view::{address_of, managed_destinations};
use super::{Checker, Rule, Verdict, View, require};
use crate::histories::world::estate::{OTHER_CLUSTERS_ADDRESS, OUTBOUND_BALANCER, is_foreign_ip};
use crate::histories::world::kubernetes::Service;
use crate::json::Json;
use crate::simulator::{Id, Kind, Method, Request};

impl Checker {
    /// `holder` is the resource that is written, or whose child is.
    pub fn write_accepted(
        &mut self,
        view: &View<'_>,
        request: &Request,
        holder: &Id,
        before: Option<&Value>,
        had_succeeded: bool,
    ) -> Verdict {
        let (name, kind) = (holder.name(), holder.kind());
        self.marks.retain(|mark| before.is_some() || mark.resource != *holder);
        let is_whole = request.path.eq_ignore_ascii_case(holder.as_str());
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let is_overruled = is_whole
            && request.method == Method::PUT
            && view.azure.stored(holder).is_some_and(|kept| {
                body.has("/tags") && self.overruled_tags.note(holder, &body["tags"], &kept["tags"])
            });
        let (Some(before), Some(after)) = (before, view.azure.stored(holder)) else { return Ok(()) };
        require!(name != OUTBOUND_BALANCER, Rule::OthersAreLeftAlone, "{name} is written, and is not ours");
        if request.method == Method::PUT {
            let is_conditional = request.headers.contains_key("if-match");
            require!(is_conditional, Rule::UpdatesAreConditional, "{name} is written without If-Match");
            if had_succeeded && before == after {
                require!(is_overruled, Rule::NoNeedlessWrite, "{name} is written with no change");
                self.overruled_tags.written_in_vain(holder, &body["tags"])?;
            }
        }
        if kind == Some(Kind::ScaleSet) {
            require!(!body.has("/sku"), Rule::OthersAreLeftAlone, "the write of {name} sets its size");
        }
        for mark in self.marks.iter().filter(|mark| mark.resource == *holder) {
            let (was, is) = (&mark.value, mark.read(after));
            require!(is == Some(was), Rule::OthersAreLeftAlone, "in {name}, {was} became {is:?}");
            let takes_frontend = request.method == Method::DELETE && is_whole && mark.name == Some("out");
            require!(!takes_frontend, Rule::OthersAreLeftAlone, "{name} is deleted with an outbound rule");
        }
        match kind {
            Some(Kind::PublicIp) => self.public_ip_written(view, request, holder, before, after)?,
            Some(Kind::SecurityGroup)
                if had_succeeded && before != after && before["tags"] == after["tags"] =>
            {
                let only_prunes = entries(before) == entries(after);
                require!(!only_prunes, Rule::NoNeedlessWrite, "{name} is written with no change of our own");
            }
            _ => {}
        }
        self.orphans_are_intact(view, (request.method == Method::DELETE && is_whole).then_some(holder))
    }

    fn public_ip_written(
        &self,
        view: &View<'_>,
        request: &Request,
        id: &Id,
        before: &Value,
        after: &Value,
    ) -> Verdict {
        let (name, is_deleted) = (id.name(), request.method == Method::DELETE);
        if is_foreign_ip(name) {
            require!(!is_deleted, Rule::OthersAreLeftAlone, "{name} is deleted, and is not ours");
            require!(
                before["tags"] == after["tags"],
                Rule::OthersAreLeftAlone,
                "{name} is tagged, and is not ours"
            );
        }
        if let Some(address) = address_of(before).filter(|_| is_deleted) {
            let is_promised = self.promises.values().any(|promise| promise.addresses.contains(&address));
            require!(!is_promised, Rule::AddressIsKept, "{address} is released while its Service wants it");
            let is_named = view.security_group_names(address);
            require!(
                !is_named,
                Rule::AddressLeavesSecurityGroupFirst,
                "{address} is released while the NSG names it"
            );
        }
        Ok(())
    }

    pub fn service_patched(&self, view: &View<'_>, old: &Service, new: &Service) -> Verdict {
        if old.has_finalizer && !new.has_finalizer {
            require!(
                !old.is_live(),
                Rule::FinalizerGoesLast,
                "{} loses its finalizer while it lives",
                old.key()
            );
            return self.has_left(view, old);
        }
        if old.published != new.published && old.is_live() {
            self.status_changed(view, old, new)
        } else {
            Ok(())
        }
    }
}

fn entries(group: &Value) -> BTreeSet<(&str, &str)> {
    let ours = managed_destinations(group).filter(|(_, destination)| *destination != OTHER_CLUSTERS_ADDRESS);
    ours.map(|(rule, destination)| (rule.text("/name"), destination)).collect()
}
