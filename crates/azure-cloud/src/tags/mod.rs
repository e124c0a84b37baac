//! Resource tags. Azure matches their keys in any letter case.

mod history;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

pub use history::TagHistory;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tags(BTreeMap<String, String>);

fn same(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

impl Tags {
    /// Reads `key=value,key=value`. Also returns the items that are not such a pair.
    pub fn parse(text: &str) -> (Self, Vec<&str>) {
        let (mut tags, mut skipped) = (Self::default(), Vec::new());
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            match item.split_once('=') {
                Some((key, value)) if !key.trim().is_empty() && !value.contains('=') => {
                    // Azure reads a bare `null` as "no value", so its spaces are what keeps it text.
                    let is_null = value.trim().eq_ignore_ascii_case("null");
                    tags.set(key.trim(), if is_null { value } else { value.trim() });
                }
                _ => skipped.push(item.trim()),
            }
        }
        (tags, skipped)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(held, _)| same(held, key)).map(|(_, value)| value)
    }

    /// Sets a tag. An existing key keeps its spelling.
    pub fn set(&mut self, key: &str, value: &str) {
        match self.0.iter_mut().find(|(held, _)| same(held, key)) {
            Some((_, held)) => value.clone_into(held),
            None => drop(self.0.insert(key.to_owned(), value.to_owned())),
        }
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|held, _| !same(held, key));
    }

    /// These tags with `others` laid over them.
    pub fn overlaid(&self, others: &Self) -> Self {
        let mut result = self.clone();
        others.iter().for_each(|(key, value)| result.set(key, value));
        result
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Tags {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut tags = Self::default();
        pairs.into_iter().for_each(|(key, value)| tags.set(key.as_ref(), value.as_ref()));
        tags
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        write!(f, "{{{}}}", pairs.join(" "))
    }
}

/// The cloud config's `tags`, `tagsMap` and `systemTags`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TagPolicy {
    pub wanted: Tags,
    /// Key prefixes that may stay although not wanted. With none, every tag may stay.
    pub system_prefixes: Vec<String>,
}

impl TagPolicy {
    /// What `current` becomes under the policy plus `extra`, which wins over the policy's tags.
    pub fn apply(&self, current: &Tags, extra: &Tags) -> Tags {
        let wanted = self.wanted.overlaid(extra);
        let mut result = current.clone();
        for (key, value) in wanted.iter() {
            if !current.get(key).is_some_and(|held| same(held, value)) {
                result.set(key, value);
            }
        }
        if !self.system_prefixes.is_empty() {
            result.0.retain(|key, _| wanted.get(key).is_some() || self.is_system(key));
        }
        result
    }

    /// The new tags of a resource that all Services or nodes share, if they must change.
    /// Such a resource is left alone unless some tag is configured.
    pub fn for_shared(&self, current: &Tags) -> Option<Tags> {
        let tags = (!self.wanted.is_empty()).then(|| self.apply(current, &Tags::default()));
        tags.filter(|tags| tags != current)
    }

    fn is_system(&self, key: &str) -> bool {
        let key = key.to_lowercase();
        self.system_prefixes.iter().any(|prefix| key.starts_with(&prefix.to_lowercase()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tags(text: &str) -> Tags {
        Tags::parse(text).0
    }

    #[test]
    fn pairs_are_trimmed_and_bad_ones_reported() {
        let (parsed, skipped) = Tags::parse("env=test, owner = web ,broken,=x,a=b=c,none= Null ,");
        assert_eq!(parsed.to_string(), "{env=test none= Null  owner=web}");
        assert_eq!(skipped, ["broken", "=x", "a=b=c"]);
    }

    #[test]
    fn letter_case_is_no_difference_and_keys_keep_their_spelling() {
        let policy = TagPolicy { wanted: tags("env=live,team=web"), system_prefixes: vec![] };
        assert_eq!(policy.for_shared(&tags("ENV=Live,Team=WEB,other=1")), None);
        assert_eq!(policy.for_shared(&tags("ENV=old")), Some(tags("ENV=live,team=web")));
    }

    #[test]
    fn system_prefixes_remove_every_other_unwanted_tag() {
        let mut policy = TagPolicy { wanted: tags("env=live"), system_prefixes: vec!["AKS-".into()] };
        let current = tags("aks-managed=1,stray=2");
        assert_eq!(policy.for_shared(&current), Some(tags("aks-managed=1,env=live")));
        policy.wanted = Tags::default();
        assert_eq!(policy.for_shared(&current), None);
    }
}
