//! Runs the acceptance suite on the native backend, under `cargo test` or as a program. It takes the
//! usual filters and flags of a test program, and `--workers N` and `--stalls SECONDS`.

mod assets;
#[cfg(any(target_os = "linux", windows))]
mod child;
#[cfg(any(target_os = "linux", windows))]
mod cores;
mod emulator;
mod gate;
mod options;
mod packs;
mod stalls;
mod threads;
mod watchdog;

use clap::Parser;
use framemill::jobs::Config;
use framemill::{Pool, PoolBuilder};
use framemill_acceptance::{Backend, Case, Counting, HeapStats};
use libtest_mimic::{Completion, Trial};
use options::Options;
use std::alloc::System;
use std::collections::BTreeSet;
use std::panic;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use watchdog::Watchdog;

#[global_allocator]
static HEAP: Counting<System> = Counting::new(System);

/// The cases that need threads or files.
const NATIVE: &[&[Case]] = &[
    assets::BLOCKING,
    assets::FOLDERS,
    assets::SAVING,
    assets::SERVING,
    assets::THREADS,
    packs::PACKS,
    threads::ALGORITHMS,
    threads::BACKGROUND,
    threads::BUSY,
    threads::CONTRACT,
    threads::HANDLES,
    threads::HOSTING,
    threads::LIFECYCLE,
    #[cfg(any(target_os = "linux", windows))]
    threads::PINNING,
    threads::SUSPENDED,
    threads::TASKS,
];

/// The cases of one system, with their kind.
const OF_THIS_SYSTEM: &[(&str, &[Case])] = &[
    #[cfg(target_os = "linux")]
    ("linux", assets::ON_LINUX),
    #[cfg(target_os = "linux")]
    ("linux", threads::IDLING),
    #[cfg(target_os = "linux")]
    ("linux", threads::PINNING_ON_LINUX),
    #[cfg(windows)]
    ("windows", assets::ON_WINDOWS),
];

/// The payload of a panic that a case means to cause; it is not printed.
#[derive(Debug, PartialEq)]
struct Planted(usize);

struct Native {
    workers: usize,
    /// How long to repeat each case with stalls.
    stalls: Option<Duration>,
    /// Printed after the last case, because the harness keeps a line open while a case runs.
    digests: Mutex<BTreeSet<(String, u64)>>,
    watchdog: Watchdog,
}

impl Backend for Native {
    fn pool_with(&self, config: Config) -> Pool {
        match self.stalls {
            Some(_) => stalls::pool(self.workers, config),
            None => PoolBuilder::new().workers(self.workers).config(config).build().unwrap(),
        }
    }

    fn heap(&self) -> &HeapStats {
        &HEAP.stats
    }

    fn digest(&self, name: &str, value: u64) {
        self.digests.lock().unwrap().insert((name.into(), value));
    }
}

impl Native {
    fn run(&self, case: Case) {
        let began = Instant::now();
        loop {
            self.watchdog.watch(case.name);
            (case.run)(self);
            if began.elapsed() >= self.stalls.unwrap_or_default() {
                return;
            }
        }
    }
}

/// Every case, marked with its kind. The test matrix reads the kind to know where it must run.
fn trials(backend: &Arc<Native>) -> Vec<Trial> {
    let mut trials = Vec::new();
    let mut add = |kind: &str, case: Case| {
        let backend = backend.clone();
        let trial = Trial::ignorable_test(case.name, move || {
            if let Some(reason) = emulator::reason_to_skip(case.name) {
                return Ok(Completion::ignored_with(reason));
            }
            backend.run(case);
            Ok(Completion::Completed)
        });
        trials.push(trial.with_kind(kind));
    };
    for case in framemill_acceptance::cases() {
        add("acceptance", case);
    }
    for case in NATIVE.concat() {
        add("native", case);
    }
    for &(system, cases) in OF_THIS_SYSTEM {
        cases.iter().for_each(|&case| add(system, case));
    }
    // Only a build with debug assertions has hot reload, so each kind of build has its own cases.
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    for &case in assets::WATCHING {
        add(build, case);
    }
    trials
}

fn hide_planted_panics() {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info.payload().is::<Planted>() {
            print_panic(info);
        }
    }));
}

fn main() -> ExitCode {
    let mut options = Options::parse();
    // Cases count the allocations and the threads of the whole process.
    options.harness.test_threads = Some(1);
    hide_planted_panics();
    let backend = Arc::new(Native {
        workers: options.workers,
        stalls: options.stalls,
        digests: Mutex::default(),
        watchdog: Watchdog::start(),
    });
    let mut trials = trials(&backend);
    options.apply_several_filters(&mut trials);
    let conclusion = libtest_mimic::run(&options.harness, trials);
    for (name, value) in backend.digests.lock().unwrap().iter() {
        println!("digest {name} {value:016x}");
    }
    conclusion.exit_code()
}
