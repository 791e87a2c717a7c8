//! `--seconds N [--seed N]`: seeded random nestings of everything, with panics and cancellations, on
//! random pools, each checked against a sequential model.

mod perform;
mod plan;

use framemill::PoolBuilder;
use framemill::jobs::Config;
use framemill_acceptance::tasks::random::{Asynchrony, play};
use framemill_acceptance::tools::Dice;
use perform::{caught, perform};
use plan::Plan;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// A round takes well under a second.
const HANG: Duration = Duration::from_secs(120);
const PLANS_A_CALLER: usize = 20;

static HAS_PANICKED: AtomicBool = AtomicBool::new(false);

fn config(dice: &mut Dice) -> Config {
    let mut config =
        Config::new().callers(1 + dice.below(3)).background_capacity([1, 4, 4096][dice.below(3)]);
    // The defaults of these three cannot be set, so each is left alone half of the time.
    if dice.below(2) == 0 {
        config = config.queue_capacity([1, 2, 4, 32][dice.below(4)]);
    }
    if dice.below(2) == 0 {
        config = config.background_cap(1 + dice.below(3));
    }
    if dice.below(2) == 0 {
        config = config.spin(Duration::from_micros([0, 1, 8, 50][dice.below(4)]));
    }
    match dice.below(10) {
        0 => config.seed(dice.roll()),
        1 | 2 => config.helpers(2, |helper| drop(thread::spawn(|| helper.help()))),
        _ => config,
    }
}

/// One pool, and a few callers at once. Returns how many plans ran, and how many of them panicked.
fn round(seed: u64) -> (usize, usize) {
    let mut dice = Dice(seed);
    let builder = PoolBuilder::new().workers([0, 1, 1, 2, 3, 7, 32][dice.below(7)]);
    let pool = builder.stack_size(16 << 20).config(config(&mut dice)).build().unwrap();
    let mut plan = || {
        let size = 1 << dice.below(10);
        Plan::random(&mut dice, size)
    };
    let plans: Vec<_> = (0..PLANS_A_CALLER * (1 + seed as usize % 3)).map(|_| plan()).collect();
    thread::scope(|threads| {
        for own in plans.chunks(PLANS_A_CALLER) {
            threads.spawn(|| {
                for plan in own.iter() {
                    assert_eq!(caught(|| perform(&pool, plan)), plan.expected());
                }
                assert_eq!(
                    play(&pool, seed, Asynchrony::On).0,
                    play(&pool, seed, Asynchrony::None).0
                );
            });
        }
    });
    drop(pool);
    let panics = plans.iter().filter(|plan| plan.expected().is_none()).count();
    // Closures hold parts of the plans, so one that leaked would keep this waiting. A helper, which
    // the pool does not join, may still be dropping its last.
    while !plans.iter().all(Plan::is_unshared) {
        thread::yield_now();
    }
    (plans.len(), panics)
}

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let (Ok(seconds), Ok(first)) = (match words[..] {
        ["--seconds", seconds] => (seconds.parse(), Ok(0)),
        ["--seconds", seconds, "--seed", seed] | ["--seed", seed, "--seconds", seconds] => {
            (seconds.parse(), seed.parse::<u64>())
        }
        _ => ("".parse(), Ok(0)),
    }) else {
        eprintln!("usage: cargo xtask soak --seconds N [--seed N]");
        return ExitCode::from(2);
    };
    // A check that fails in a job which nobody waits for would otherwise only be printed. Planned
    // panics do not pass through the hook.
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        print_panic(info);
        HAS_PANICKED.store(true, Ordering::Relaxed);
    }));
    let (began, mut plans, mut panics, mut seed) = (Instant::now(), 0, 0, first);
    while seed == first || began.elapsed() < Duration::from_secs(seconds) {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(round(seed)));
        let outcome = match receiver.recv_timeout(HANG) {
            Err(mpsc::RecvTimeoutError::Timeout) => Err("hung"),
            outcome => {
                outcome.ok().filter(|_| !HAS_PANICKED.load(Ordering::Relaxed)).ok_or("failed")
            }
        };
        match outcome {
            Ok((ran, panicked)) => (plans, panics) = (plans + ran, panics + panicked),
            Err(what) => {
                println!("case soak ... FAILED\nthe round {what}; start there with --seed {seed}");
                return ExitCode::FAILURE;
            }
        }
        seed = seed.wrapping_add(1);
    }
    let pools = seed.wrapping_sub(first);
    println!(
        "case soak ... ok\n{plans} plans on {pools} pools matched the model; {panics} panicked as planned"
    );
    ExitCode::SUCCESS
}
