//! Text and JSON that are made to hurt.

use e2e::histories::random::Random;
use serde_json::{Value, json};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "/", "/", "..", ".", "../", "%2e%2e", "%2F", "%", "?", "?api-version=1", "#", "&", "=", ",", ";", ":", "@", "\\",
    " ", "\t", "\n", "\r", "\0", "\"", "'", "{", "[", "*", "-", "_", "é", "İ", "ß", "💥", "\u{202e}", "\u{feff}",
    "a", "web", "other", "true", "0", "-1", "80", "65536", "99999999999999999999", "1e9",
    "10.224.0.9", "10.0.0.0/8", "/33", "::", "fd00::1", "::ffff:1.2.3.4", "k=v",
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/publicIPPrefixes/",
];

pub fn text(random: &mut Random) -> String {
    let text: String =
        (0..random.below(4) + usize::from(random.percent(95))).map(|_| random.pick(PIECES)).collect();
    // Names are cut to fit Azure's limits, which must not split a character.
    if random.percent(10) { text.repeat(1 + random.below(60)) } else { text }
}

/// Overwrites a stretch of a good text, so that the rest of it gets past the first checks.
pub fn splice(random: &mut Random, good: &str) -> String {
    let mut letters: Vec<char> = good.chars().collect();
    let start = random.below(letters.len() + 1);
    let end = (start + random.below(4)).min(letters.len());
    letters.splice(start..end, text(random).chars());
    letters.into_iter().collect()
}

pub fn value(random: &mut Random) -> Value {
    match random.below(10) {
        0 => Value::Null,
        1 => json!(random.percent(50)),
        2 => {
            random.pick(&[json!(-1), json!(0), json!(65_536), json!(u64::MAX), json!(i64::MIN), json!(1e300)])
        }
        3 => json!([]),
        4 => json!([value(random)]),
        5 => json!({random.pick(&["id", "name", "properties"]): value(random)}),
        _ => json!(text(random)),
    }
}

/// Damages one place, at any depth.
pub fn damage(random: &mut Random, document: &mut Value) {
    let mut children: Vec<_> = match document {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    // Most of an ARM document lies under a few of its keys.
    if random.percent(70) && children.iter().any(|child| child.is_object() || child.is_array()) {
        children.retain(|child| child.is_object() || child.is_array());
    }
    if !children.is_empty() && random.percent(92) {
        let chosen = random.below(children.len());
        return damage(random, children.swap_remove(chosen));
    }
    *document = match document.as_str() {
        Some(good) if random.percent(50) => json!(splice(random, good)),
        _ => value(random),
    };
}
