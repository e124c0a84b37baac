//! The figures, each beside its target.

use std::fmt;

#[derive(Default)]
pub struct Table {
    lines: Vec<String>,
}

impl Table {
    pub fn section(&mut self, title: &str) {
        eprintln!("Measuring: {title}");
        self.lines.push(format!("\n{title}"));
    }

    pub fn figure(&mut self, name: &str, value: f64) {
        self.lines.push(row(name, value));
    }

    pub fn at_most(&mut self, name: &str, value: f64, target: f64) {
        let result = if value <= target { "met" } else { "MISSED" };
        self.lines.push(format!("{}{:>12}  {result}", row(name, value), number(target)));
    }
}

fn row(name: &str, value: f64) -> String {
    format!("  {name:<58}{:>10}", number(value))
}

fn number(value: f64) -> String {
    format!("{value:.*}", if value.fract() == 0.0 { 0 } else { 2 })
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>70}{:>12}", "measured", "at most")?;
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
