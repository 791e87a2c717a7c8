//! `spawn-*`: many jobs in one scope.

use crate::runtime::{Scope, each_scope};
use crate::work::{US, compute};
use harness::{Entries, serve_mean};
use std::hint::black_box;

/// On a line of its own, so that the jobs do not contend.
#[derive(Clone, Default)]
#[repr(align(64))]
struct Runs(u64);

fn measure(jobs: usize, per: f64, mut spawn_all: impl FnMut(&mut [Runs])) {
    let mut runs = vec![Runs::default(); jobs];
    serve_mean(per, || spawn_all(&mut runs));
    assert!(runs.iter().all(|job| job.0 > 0 && job.0 == runs[0].0));
}

/// A thousand jobs that each capture one reference.
fn small<R: Scope>(job: impl Fn(&mut Runs) + Copy + Send) {
    R::start(move |cx| {
        measure(1000, 1000.0, |all| {
            R::spawn_all(cx, all.iter_mut().map(move |runs| move || job(runs)))
        });
    });
}

fn large_job(runs: &mut Runs) -> impl FnOnce() + Send {
    let payload = black_box([1_u64; 15]);
    let job = move || {
        assert_eq!(payload.iter().sum::<u64>(), 15);
        compute(12);
        runs.0 += 1;
    };
    assert_eq!(size_of_val(&job), 128);
    job
}

fn large<R: Scope>() {
    R::start(|cx| measure(500, US, |all| R::spawn_all(cx, all.iter_mut().map(large_job))));
}

fn enter_library<R: Scope>(entries: &mut Entries) {
    R::enter(entries, "spawn-empty", || small::<R>(|runs| runs.0 += 1));
    R::enter(entries, "spawn-1us", || {
        small::<R>(|runs| {
            compute(1);
            runs.0 += 1;
        });
    });
    R::enter(entries, "spawn-large", large::<R>);
}

pub fn enter(entries: &mut Entries) {
    each_scope!(enter_library(entries));
    entries.add("spawn-large", "sequential", "", || {
        measure(500, US, |all| all.iter_mut().for_each(|runs| large_job(runs)()));
    });
}
