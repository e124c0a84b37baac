//! `cargo e2e histories`: more random histories than the tests have time for.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use e2e::histories::{self, FailedSeed, History, JournalLevel, RunOptions, RunResult};

/// How many failures are shrunk and printed in full. Shrinking is slow, and later failures mostly repeat the
/// first ones.
const FULL_REPORTS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// How many histories to run
    #[arg(long)]
    count: u64,
    /// The seed of the first; the others count up from it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write all that the controller does into this folder, in one file for each seed
    #[arg(long, value_name = "DIR")]
    journal: Option<PathBuf>,
}

pub fn run(Options { count, seed, journal: folder }: Options) -> Result<()> {
    let (started, failures) = (Instant::now(), AtomicUsize::new(0));
    let end = seed.checked_add(count).context("--seed is too large for this --count")?;
    folder.iter().try_for_each(fs::create_dir_all).context("cannot make the journal's folder")?;
    let journal = if folder.is_some() { JournalLevel::Full } else { JournalLevel::Off };
    let unwritten = OnceLock::new();
    histories::for_each_seed(seed..end, |seed| {
        let history = History::of_seed(seed);
        let RunResult { result, journal, .. } =
            histories::run(&history, RunOptions { journal, ..Default::default() });
        if let Some(folder) = &folder
            && let Err(error) = fs::write(folder.join(format!("{seed}.txt")), journal.join("\n") + "\n")
        {
            unwritten.get_or_init(|| error);
        }
        let Err(violation) = result else { return };
        let report = if failures.fetch_add(1, Ordering::Relaxed) < FULL_REPORTS {
            FailedSeed { seed, violation }.to_string()
        } else {
            format!(
                "seed {seed} breaks {:?}: {}\n    with {:?}",
                violation.rule, violation.detail, history.setup.variations
            )
        };
        println!("{report}");
    });
    unwritten.into_inner().map_or(Ok(()), Err).context("cannot write a journal")?;
    let failures = failures.into_inner();
    ensure!(failures == 0, "{failures} of {count} histories break a rule");
    println!("{count} histories from seed {seed} keep every rule ({:.0} s)", started.elapsed().as_secs_f64());
    Ok(())
}
