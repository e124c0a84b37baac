//! `cargo e2e histories`: more random histories than the tests have time for.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use e2e::histories::run_seeds;
use e2e::histories::story::History;

/// Shrinking is slow, and later failures mostly repeat the first ones.
const STORIES: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// How many histories to run
    #[arg(long)]
    count: u64,
    /// The seed of the first; the others count up from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(Options { count, seed }: Options) -> Result<()> {
    let (started, failures) = (Instant::now(), AtomicUsize::new(0));
    let end = seed.checked_add(count).context("--seed is too large for this --count")?;
    run_seeds(seed..end, |failure| {
        if failures.fetch_add(1, Ordering::Relaxed) < STORIES {
            let story = failure.to_string();
            println!("{story}");
        } else {
            println!(
                "seed {} breaks {:?}: {}\n    with {:?}",
                failure.seed,
                failure.violation.rule,
                failure.violation.detail,
                History::of_seed(failure.seed).setup.traits
            );
        }
    });
    let failures = failures.into_inner();
    ensure!(failures == 0, "{failures} of {count} histories break a rule");
    println!("{count} histories from seed {seed} keep every rule ({:.0} s)", started.elapsed().as_secs_f64());
    Ok(())
}
