//! A command's output: a line for each step, with a running count on a terminal.

use std::io::{IsTerminal, Write, stdout};
use std::time::Instant;

pub struct Step {
    started: Instant,
}

impl Step {
    pub fn begin(title: &str) -> Self {
        println!("\n{}", styled("1", title));
        Self { started: Instant::now() }
    }

    pub fn note(&self, text: &str) {
        overwrite("");
        println!("    {text}");
    }

    pub fn count(&self, done: usize, total: usize) {
        let bar = format!("{}{}", "█".repeat(done), "░".repeat(total - done));
        overwrite(&format!("    {bar} {done}/{total}  {:.1} s", self.started.elapsed().as_secs_f64()));
    }

    /// Call it only once the claim has been checked.
    pub fn verified(self, claim: &str) {
        overwrite("");
        let time = styled("2", &format!("({:.1} s)", self.started.elapsed().as_secs_f64()));
        println!("  {} {claim} {time}", styled("32", "✓"));
    }
}

fn overwrite(text: &str) {
    if stdout().is_terminal() {
        print!("\r\x1b[K{text}");
        let _ = stdout().flush();
    }
}

fn styled(code: &str, text: &str) -> String {
    let has_colour = stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    if has_colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
}
