//! The tags of one resource. Azure matches their keys in any letter case.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tags(pub(super) BTreeMap<String, String>);

pub(super) fn eq_ignore_case(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

impl Tags {
    /// Reads `key=value,key=value`. Also returns the items that are not such a pair.
    pub fn parse(text: &str) -> (Self, Vec<&str>) {
        let (mut tags, mut skipped) = (Self::default(), Vec::new());
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            match item.split_once('=') {
                Some((key, value)) if !key.trim().is_empty() && !value.contains('=') => {
                    tags.set_trimmed(key, value);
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
        self.iter().find(|(existing, _)| eq_ignore_case(existing, key)).map(|(_, value)| value)
    }

    /// Sets a tag. An existing key keeps its spelling.
    pub fn set(&mut self, key: &str, value: &str) {
        match self.0.iter_mut().find(|(existing, _)| eq_ignore_case(existing, key)) {
            Some((_, existing)) => value.clone_into(existing),
            None => drop(self.0.insert(key.to_owned(), value.to_owned())),
        }
    }

    /// Sets a tag that a user typed. Azure reads a bare `null` as no value, so that word keeps its spaces.
    pub(crate) fn set_trimmed(&mut self, key: &str, value: &str) {
        let is_null = value.trim().eq_ignore_ascii_case("null");
        self.set(key.trim(), if is_null { value } else { value.trim() });
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|existing, _| !eq_ignore_case(existing, key));
    }

    /// These tags and `others`. Where both have a key, `others` wins.
    pub(super) fn merged_with(&self, others: &Self) -> Self {
        let mut result = self.clone();
        for (key, value) in others.iter() {
            result.set(key, value);
        }
        result
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Tags {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut tags = Self::default();
        for (key, value) in pairs {
            tags.set(key.as_ref(), value.as_ref());
        }
        tags
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        write!(f, "{{{}}}", pairs.join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_trimmed_and_bad_ones_reported() {
        let (parsed, skipped) = Tags::parse("env=test, owner = web ,broken,=x,a=b=c,none= Null ,");
        assert_eq!(parsed.to_string(), "{env=test none= Null  owner=web}");
        assert_eq!(skipped, ["broken", "=x", "a=b=c"]);
    }
}
