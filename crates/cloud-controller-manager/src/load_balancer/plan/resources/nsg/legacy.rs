//! The rules that old releases wrote: `<prefix>-TCP-80-Internet` for one Service, or `shared-TCP-80-Internet`.
//!
//! They stay as they are found, except where they would undo a change:
//!
//! | When | Its own rules | A shared rule for its port |
//! |---|---|---|
//! | The Service's sources are edited, and leave out the rule's | Are removed | Loses the Service's address |
//! | Another Service takes the port on a shared address | Are removed | Stays |
//! | The Service is removed | Are removed | Stays |

use std::{collections::BTreeSet, net::IpAddr};

use azure_cloud::network::{SecurityGroup, SecurityRule};

use super::{
    managed_rules,
    ports::{listed_and_live_ports, names_any},
    rule_builder::{LegacyRules, NsgRuleBuilder},
    sharing::Sharing,
};
use crate::load_balancer::plan::{observed::Observed, per_service::PerService};

/// Each Service's own, and the shared ones that name an address of its frontends.
pub fn find<'a>(
    observed: &Observed<'a>,
    nsg: &'a SecurityGroup,
    sharing: &Sharing,
) -> PerService<LegacyRules<'a>> {
    let mut found = observed.services.map(|_| LegacyRules::default());
    for rule in nsg.rules.iter().filter(|rule| rule.inbound && rule.allows) {
        let name = rule.name.to_lowercase();
        let Some((stem, _)) =
            ["-tcp-", "-udp-", "-sctp-"].iter().find_map(|protocol| name.split_once(protocol))
        else {
            continue;
        };
        if let Some(owner) = observed.owner_of(stem) {
            found[owner.index].own.push(rule);
        } else if stem == "shared" {
            for address in rule.destinations.iter().filter_map(|text| text.parse().ok()) {
                sharing
                    .holders(address)
                    .iter()
                    .for_each(|&holder| found[holder].shared.push((rule, address)));
            }
        }
    }
    found
}

impl<'a> NsgRuleBuilder<'_, 'a> {
    /// Returns the entries that it has taken out for being wider than the Service's sources.
    pub(super) fn retire_legacy_rules(&mut self) -> Vec<(&'a SecurityRule, IpAddr)> {
        let (index, mut too_wide) = (self.service.index, Vec::new());
        let is_too_wide =
            |rule: &SecurityRule| self.standing.is_edited && !self.access.names_all(&rule.sources);
        for &rule in &self.legacy.own {
            let addresses: BTreeSet<_> = managed_rules::addresses(rule).collect();
            let is_taken_over = addresses.iter().any(|address| {
                !self.tenancy.is_settled(*address)
                    && self.sharing.names_neighbours_port(index, *address, rule)
            });
            if is_taken_over || self.decision.is_leaving() {
                self.table.retire(index, rule, None);
            } else if is_too_wide(rule) {
                self.table.retire(index, rule, None);
                too_wide.extend(addresses.into_iter().map(|address| (rule, address)));
            }
        }
        for &(rule, address) in self.legacy.shared.iter().filter(|_| !self.decision.is_leaving()) {
            if is_too_wide(rule)
                && names_any(rule, &listed_and_live_ports(self.service))
                && !self.sharing.names_neighbours_port(index, address, rule)
            {
                self.table.retire(index, rule, Some(address));
                too_wide.push((rule, address));
            }
        }
        too_wide
    }
}
