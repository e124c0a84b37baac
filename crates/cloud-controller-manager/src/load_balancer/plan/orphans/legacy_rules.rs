//! The orphans among the security rules that old releases made for each Service.

use std::collections::HashMap;

use super::{finder::OrphanFinder, orphan_set::OrphanSet};
use crate::load_balancer::{
    names::{self, PREFIX_BYTES},
    plan::resources::nsg::managed_rules,
};

impl<'a> OrphanFinder<'_, 'a> {
    /// Adds each to the set of its Service. A rule that is no orphan and names the address of a set spares
    /// that set.
    pub(super) fn add_legacy_rules(&self, sets: &mut Vec<OrphanSet<'a>>) {
        let Ok(Some(nsg)) = self.observed.azure.security_group() else { return };
        let by_prefix: HashMap<_, _> = sets
            .iter()
            .zip(0..)
            .flat_map(|(set, position)| set.prefixes.iter().map(move |prefix| (prefix.clone(), position)))
            .collect();
        let by_address: HashMap<_, _> =
            sets.iter().zip(0..).filter_map(|(set, position)| Some((set.address?, position))).collect();
        for rule in nsg.rules.iter().filter(|rule| !managed_rules::is_managed(rule)) {
            let named = rule
                .destinations
                .iter()
                .filter_map(|text| by_address.get(&text.trim_end_matches("/32").parse().ok()?));
            let named: Vec<usize> = named.copied().collect();
            let mut its_set = None;
            if rule.name.len() > PREFIX_BYTES && self.is_ownerless(&rule.name) {
                let prefix = names::prefix_of(&rule.name);
                its_set = named
                    .iter()
                    .find(|&&position| sets[position].prefixes.contains(&prefix))
                    .or(by_prefix.get(&prefix))
                    .copied();
                let set = match its_set {
                    Some(position) => &mut sets[position],
                    None => sets.push_mut(OrphanSet::default()),
                };
                set.spare_if(
                    its_set.is_none(),
                    "nothing ties it to this cluster, and security groups can be shared",
                );
                set.legacy_rules.push(rule);
            }
            for position in named.into_iter().filter(|position| Some(*position) != its_set) {
                sets[position].spare_if(true, "a security rule that is not ours names its address");
            }
        }
    }
}
