//! Random histories: the load balancer engine against the simulator, with no sockets and no real time.

mod check;
mod generate;
pub mod keys;
pub mod random;
mod sabotage;
mod shrink;
pub mod story;
mod traits;
mod world;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

pub use check::{Rule, Violation};
pub use sabotage::Sabotage;
use story::History;
pub use world::World;

/// How a history is run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// Replaces the controller at this write, counted from 0.
    pub crash: Option<(usize, Moment)>,
    pub sabotage: Sabotage,
    pub journal: Journal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Journal {
    #[default]
    Off,
    /// The edits, and a summary of each write.
    Writes,
    /// Also each read, each request as it was sent, and all that users are told.
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Before,
    /// Azure has accepted the write, and goes on with it.
    During,
    /// The write has ended, and the controller has not heard.
    After,
}

pub struct Run {
    pub verdict: Result<(), Violation>,
    /// The controller's writes to Azure and to Services.
    pub writes: usize,
    /// What Azure held once it had converged, without the addresses that it chose.
    pub end_state: BTreeSet<String>,
    pub journal: Vec<String>,
}

pub fn run(history: &History, conditions: Conditions) -> Run {
    let (mut world, mut end_state) = (World::new(history.setup, conditions), BTreeSet::new());
    let play = AssertUnwindSafe(|| {
        world.play(&history.steps)?;
        end_state = world.outline();
        world.delete_everything()
    });
    let verdict = catch_unwind(play).unwrap_or_else(|panic| {
        let detail =
            panic.downcast_ref::<String>().cloned().unwrap_or_else(|| "see its message above".into());
        Err(Violation { rule: Rule::NoPanic, detail })
    });
    Run { verdict, writes: world.writes, end_state, journal: world.journal }
}

/// A seed whose history breaks a rule. Displaying it shrinks the history and tells its story.
pub struct Failure {
    pub seed: u64,
    pub violation: Violation,
}

/// Runs the history of each seed, on every core, and reports each failure as it is found.
pub fn run_seeds(seeds: Range<u64>, report: impl Fn(Failure) + Sync) {
    for_each_seed(seeds, |seed| {
        if let Err(violation) = run(&History::of_seed(seed), Conditions::default()).verdict {
            report(Failure { seed, violation });
        }
    });
}

/// Spreads the seeds over every core.
pub fn for_each_seed(seeds: Range<u64>, action: impl Fn(u64) + Sync) {
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        taken.take_while(|seed| seeds.contains(seed)).for_each(&action);
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_LINES: usize = 80;
        let Self { seed, violation } = self;
        let history = shrink::shrink(History::of_seed(*seed), |history| {
            run(history, Conditions::default()).verdict.is_err_and(|found| found.rule == violation.rule)
        });
        let Run { verdict, journal, .. } =
            run(&history, Conditions { journal: Journal::Writes, ..Default::default() });
        let Violation { rule, detail } = verdict.as_ref().err().unwrap_or(violation);
        writeln!(f, "seed {seed} breaks {rule:?}: {detail}\n{history}")?;
        journal.iter().take(MOST_LINES).try_for_each(|line| writeln!(f, "{line}"))?;
        if journal.len() > MOST_LINES {
            writeln!(f, "and {} more", journal.len() - MOST_LINES)?;
        }
        writeln!(f, "To repeat it: cargo e2e histories --count 1 --seed {seed}")
    }
}
