//! `spawn-empty` and `spawn-1us`: a thousand jobs in one scope.

use crate::libraries::{bevy, framemill, in_forte, in_rayon};
use crate::{ROUNDS_16_NS, churn};
use harness::{Entries, serve_mean};
use std::hint::black_box;

const JOBS: usize = 1000;

/// On a line of its own, so that the jobs do not contend.
#[derive(Clone, Default)]
#[repr(align(64))]
struct Runs(u64);

fn measure(mut spawn_all: impl FnMut(&mut [Runs])) {
    let mut runs = vec![Runs::default(); JOBS];
    serve_mean(JOBS as f64, || spawn_all(&mut runs));
    assert!(runs.iter().all(|job| job.0 > 0 && job.0 == runs[0].0));
}

fn enter_row(
    entries: &mut Entries,
    row: &str,
    job: impl Fn(&mut Runs) + Copy + Send + Sync + 'static,
) {
    entries.add(row, "framemill", "", move || {
        let pool = framemill();
        measure(|all| pool.scope(|s| all.iter_mut().for_each(|runs| s.spawn(move || job(runs)))));
    });
    entries.add(row, "rayon", "", move || {
        in_rayon(|| {
            measure(|all| {
                rayon::scope(|s| all.iter_mut().for_each(|runs| s.spawn(move |_| job(runs))))
            });
        });
    });
    entries.add(row, "forte", "", move || {
        in_forte(|worker| {
            measure(|all| {
                worker.scope(|scope| {
                    all.iter_mut().for_each(|runs| scope.spawn(move |_: &forte::Worker| job(runs)));
                });
            });
        });
    });
    entries.add(row, "bevy_tasks", "", move || {
        let pool = bevy();
        measure(|all| {
            pool.scope(|s| all.iter_mut().for_each(|runs| s.spawn(async move { job(runs) })));
        });
    });
}

pub fn enter(entries: &mut Entries) {
    enter_row(entries, "spawn-empty", |runs| runs.0 += 1);
    enter_row(entries, "spawn-1us", |runs| {
        black_box(churn(black_box(1), black_box(ROUNDS_16_NS * 62)));
        runs.0 += 1;
    });
}
