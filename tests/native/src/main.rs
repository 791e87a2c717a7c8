//! Runs the acceptance suite on the native backend: `[--workers N] [--stalls SECONDS] [NAME...]`.
//!
//! With `--stalls`, each case is repeated for that long on pools whose threads are held up at random.

mod assets;
mod child;
mod gate;
mod packs;
mod stalls;
mod threads;
mod watchdog;

use framemill::jobs::Config;
use framemill::{Pool, PoolBuilder};
use framemill_acceptance::{Backend, Case, Counting, HeapStats};
use std::alloc::System;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use watchdog::Watchdog;

#[global_allocator]
static HEAP: Counting<System> = Counting::new(System);

/// The cases that need threads or files.
const NATIVE: &[&[Case]] = &[
    assets::FOLDERS,
    assets::THREADS,
    assets::WATCHING,
    packs::PACKS,
    threads::BACKGROUND,
    threads::BUSY,
    threads::CONTRACT,
    threads::HOSTING,
    threads::LIFECYCLE,
    threads::TASKS,
];

/// The payload of a panic that a case means to cause; it is not printed.
#[derive(Debug, PartialEq)]
struct Planted(usize);

struct Native {
    workers: usize,
    /// How long to repeat each case with stalls.
    stalls: Option<Duration>,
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
        println!("digest {name} {value:016x}");
    }
}

fn main() -> ExitCode {
    let native = NATIVE.iter().flat_map(|group| group.iter().copied());
    let all: Vec<Case> = framemill_acceptance::cases().chain(native).collect();
    let (mut backend, mut chosen) = (Native { workers: 1, stalls: None }, Vec::new());
    let mut words = std::env::args().skip(1);
    while let Some(word) = words.next() {
        if word == "--workers" {
            let Some(Ok(workers)) = words.next().map(|count| count.parse()) else {
                eprintln!("--workers takes a number");
                return ExitCode::from(2);
            };
            backend.workers = workers;
        } else if word == "--stalls" {
            let seconds = words.next().and_then(|seconds| seconds.parse().ok());
            backend.stalls = seconds.and_then(|seconds| Duration::try_from_secs_f32(seconds).ok());
            if backend.stalls.is_none() {
                eprintln!("--stalls takes a number of seconds");
                return ExitCode::from(2);
            }
        } else if let Some(case) = all.iter().find(|case| case.name == word) {
            chosen.push(*case);
        } else {
            eprintln!("there is no case named `{word}`");
            return ExitCode::from(2);
        }
    }
    run(if chosen.is_empty() { &all } else { &chosen }, &backend)
}

fn run(cases: &[Case], backend: &Native) -> ExitCode {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info.payload().is::<Planted>() {
            print_panic(info);
        }
    }));
    let watchdog = Watchdog::start();
    let mut failed = 0;
    for case in cases {
        let began = Instant::now();
        let passed = loop {
            watchdog.watch(case.name);
            let passed = panic::catch_unwind(AssertUnwindSafe(|| (case.run)(backend))).is_ok();
            if !passed || began.elapsed() >= backend.stalls.unwrap_or_default() {
                break passed;
            }
        };
        println!("case {} ... {}", case.name, if passed { "ok" } else { "FAILED" });
        failed += usize::from(!passed);
    }
    println!("{} passed, {failed} failed", cases.len() - failed);
    ExitCode::from(u8::from(failed > 0))
}
