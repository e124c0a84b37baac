//! Changes to one named list inside a resource, such as a load balancer's rules.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use serde_json::Value;

use super::json;

/// An item of a named list inside a resource: a frontend, pool, rule, probe, security rule or route.
pub trait Child: fmt::Display {
    /// The list's key in its parent's properties.
    const COLLECTION: &str;
    /// The properties that we decide. A rewrite keeps all others.
    const OWNED: &[&str];

    fn name(&self) -> &str;

    /// The child as ARM takes it.
    fn model(&self) -> Value;
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChildEdit<C> {
    /// Added, or rewritten where the name exists.
    pub put: Vec<C>,
    pub remove: Vec<String>,
}

impl<C> Default for ChildEdit<C> {
    fn default() -> Self {
        Self { put: Vec::new(), remove: Vec::new() }
    }
}

impl<C: Child> ChildEdit<C> {
    pub fn is_empty(&self) -> bool {
        self.put.is_empty() && self.remove.is_empty()
    }

    pub fn apply(&self, parent: &mut Value) {
        if self.is_empty() {
            return;
        }
        let properties = json::object(parent, "properties");
        let mut children = json::take_items(properties, C::COLLECTION);
        let removed: HashSet<_> = self.remove.iter().map(|name| name.to_ascii_lowercase()).collect();
        children.retain(|child| !removed.contains(&json::text(&child["name"]).to_ascii_lowercase()));
        let names = children.iter().map(|child| json::text(&child["name"]).to_lowercase());
        let positions: HashMap<_, _> = names.zip(0..).collect();
        for child in &self.put {
            match positions.get(&child.name().to_lowercase()) {
                Some(&at) => json::replace_properties(&mut children[at], &child.model(), C::OWNED),
                None => children.push(child.model()),
            }
        }
        properties[C::COLLECTION] = children.into();
    }

    /// One line for each change.
    pub fn describe(&self, kind: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remove.iter().try_for_each(|name| write!(f, "\n  - {kind} {name}"))?;
        self.put.iter().try_for_each(|child| write!(f, "\n  + {kind} {child}"))
    }
}
