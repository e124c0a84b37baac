//! The pieces of text output that `plan` and `explain` share.

use super::output::Style;
use crate::preview::{Action, Change};

/// Adds nothing if there is nothing to put under the title.
pub fn section(lines: &mut Vec<String>, title: &str, body: impl IntoIterator<Item = String>) {
    let body: Vec<_> = body.into_iter().map(|line| format!("  {line}")).collect();
    if !body.is_empty() {
        lines.extend([Style::Bold.paint(title)].into_iter().chain(body).chain([String::new()]));
    }
}

pub fn change_lines(change: &Change) -> impl Iterator<Item = String> + use<> {
    let style = match change.action {
        Action::Add => Style::Green,
        Action::Change => Style::Yellow,
        Action::Remove => Style::Red,
    };
    let risk = change.risk.as_ref().map(|risk| Style::Bold.paint(&format!("    ! {risk}")));
    [style.paint(&change.to_string())].into_iter().chain(risk)
}
