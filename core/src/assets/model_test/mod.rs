//! Seeded random use of a manager, checked against a model that knows only the files.
//!
//! A run has a few rounds. Each takes random [`steps`], lets the manager [`settle`], and compares
//! what it shows with what the [`world`] of files predicts. After every step, [`frame`] checks
//! what a frame can read, and [`budget`] checks the charge.
//!
//! That model cannot tell what a save puts in a file. A second one, of [`voxels`], has simpler
//! files and follows every edit to its sink.
//!
//! `FRAMEMILL_SEEDS=start..end` chooses the seeds, and `FRAMEMILL_LOG=1` prints every step and
//! event.

extern crate std;

mod budget;
mod frame;
mod loaders;
mod network;
mod run;
mod settle;
mod steps;
mod voxels;
mod world;

use super::machine::Machine;
use super::{Assets, Explanation};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use run::Run;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{env, eprintln};

const DEFAULT_SEEDS: Range<u64> = 0..100;
const MOST_FAILURES_REPORTED: usize = 20;

/// What must happen somewhere in the default seeds, or the checks on it have proved nothing.
const MECHANISMS: &[&str] = &[
    "a failed reload",
    "a failure after the retries",
    "a refusal",
    "a reload",
    "a retry",
    "a shutdown",
    "a wait",
    "an eviction",
    "an eviction while the required assets fit",
    "an exact outcome after a reload",
    "an insert",
    "an overrun",
    "an unload",
    "an unmount with no reload",
    "a cycle",
    "a drop during a decode",
    "a missing file",
    "a probe",
    "a repair",
    "a generated asset",
    "an awaited value",
    "an old version that is pinned",
    "a save",
    "a skipped reload",
];

/// Panics unless the manager's own invariants hold.
fn audit(assets: &Assets) {
    assets.driver.inspect(|machine| machine.audit(assets.ticker.unfreed()));
}

fn is_quiet(assets: &Assets) -> bool {
    assets.driver.is_quiet()
}

fn is_settled(assets: &Assets) -> bool {
    assets.driver.inspect(Machine::is_settled)
}

fn explain_all(assets: &Assets) -> Vec<Explanation> {
    assets.driver.inspect(Machine::explain_all)
}

/// How often each of a model's mechanisms has happened.
#[derive(Debug)]
struct Tally(BTreeMap<&'static str, u64>);

impl Tally {
    fn add(&mut self, mechanism: &'static str, times: u64) {
        *self.0.get_mut(mechanism).expect("the mechanism is listed") += times;
    }

    fn assert_all_happened(&self) {
        for (mechanism, &times) in &self.0 {
            assert!(times >= 3, "{mechanism} happened only {times} times: {self:#?}");
        }
    }
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = env::var("FRAMEMILL_SEEDS") else { return DEFAULT_SEEDS };
    let parse = || {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?)
    };
    parse().expect("FRAMEMILL_SEEDS must be a range, such as 0..1000")
}

#[test]
fn random_use_keeps_every_promise() {
    play_seeds(MECHANISMS, |seed, logs, tally| Run::new(seed, logs, tally).play());
}

#[test]
fn random_use_loses_no_edit() {
    play_seeds(voxels::MECHANISMS, voxels::play);
}

fn play_seeds(mechanisms: &[&'static str], play: fn(u64, bool, &mut Tally)) {
    let seeds = chosen_seeds();
    let logs = env::var_os("FRAMEMILL_LOG").is_some();
    let mut tally = Tally(mechanisms.iter().map(|&mechanism| (mechanism, 0)).collect());
    let mut failed = Vec::new();
    for seed in seeds.clone() {
        if catch_unwind(AssertUnwindSafe(|| play(seed, logs, &mut tally))).is_err() {
            eprintln!("to see that again: FRAMEMILL_SEEDS={seed}..{} FRAMEMILL_LOG=1", seed + 1);
            failed.push(seed);
        }
        if failed.len() == MOST_FAILURES_REPORTED {
            break;
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    if seeds.end - seeds.start >= DEFAULT_SEEDS.end {
        tally.assert_all_happened();
    }
}
