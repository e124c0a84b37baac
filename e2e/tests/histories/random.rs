//! Seeded random histories.

use std::collections::BTreeSet;
use std::sync::Mutex;

use cloud_controller_manager::load_balancer::intent::annotations::entries;
use e2e::histories::{Change, Edit, History};
use e2e::histories::{RunOptions, run, run_seeds};

const SEEDS: std::ops::Range<u64> = 0..1000;

#[test]
fn a_thousand_histories_keep_every_rule() {
    let failures = Mutex::new(Vec::new());
    run_seeds(SEEDS, |failure| failures.lock().unwrap().push(failure));
    let failures = failures.into_inner().unwrap();
    let seeds: Vec<_> = failures.iter().map(|failure| failure.seed).collect();
    assert!(failures.is_empty(), "seeds {seeds:?} fail, and {}", failures[0]);
}

/// One seed for each kind of failure that a run of 100,000 found. Each runs with and without its variations.
#[test]
fn seeds_that_once_failed_keep_every_rule() {
    for seed in [
        3583, 3817, 12539, 13221, 14180, 14290, 15976, 16644, 18071, 21350, 28066, 33263, 40117, 46065,
        49770, 52021, 55005, 63084, 78195, 99976,
    ] {
        let result = run(&History::plain(seed), RunOptions::default()).result;
        assert!(result.is_ok(), "seed {seed}: {result:?}");
        run_seeds(seed..seed + 1, |failure| panic!("{failure}"));
    }
}

#[test]
fn the_random_histories_set_every_annotation_but_the_pause() {
    let mut unset: BTreeSet<_> = entries().map(|entry| entry.key().replace("<port>", "80")).collect();
    for step in SEEDS.flat_map(|seed| History::of_seed(seed).steps) {
        let (Edit::Create(_, changes) | Edit::Update(_, changes)) = step.edit else { continue };
        for change in changes {
            if let Change::Set(key, _) = change {
                unset.remove(key);
            }
        }
    }
    assert_eq!(Vec::from_iter(unset), ["azure-load-balancer-paused"]);
}
