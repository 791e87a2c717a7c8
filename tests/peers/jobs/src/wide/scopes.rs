//! `wide-scope`: jobs spawned one by one.

use super::{JOBS, Jobs};
use crate::runtime::{Scope, each_scope};
use harness::Entries;
use std::hint::black_box;

fn flat<R: Scope>(millis: fn(usize) -> u32) {
    let jobs = &Jobs::new(JOBS);
    let job = move |at| move || jobs.run(at, millis(at));
    R::start(|cx| jobs.measure(1, || R::spawn_all(cx, (0..JOBS).map(job))));
}

/// Each closure captures 256 bytes.
fn large<R: Scope>() {
    let jobs = &Jobs::new(JOBS);
    let job = move |at| {
        let payload = black_box([at; 30]);
        move || {
            assert_eq!(payload, [at; 30]);
            jobs.run(at, 1);
        }
    };
    R::start(|cx| jobs.measure(1, || R::spawn_all(cx, (0..JOBS).map(job))));
}

fn nested<R: Scope>() {
    const SIDE: usize = JOBS.isqrt();
    let jobs = Jobs::new(JOBS);
    let job = |parent, child| jobs.run(parent * SIDE + child, 1);
    R::start(|cx| jobs.measure(1, || R::spawn_nested(cx, SIDE, &job)));
}

fn enter_library<R: Scope>(entries: &mut Entries) {
    R::enter(entries, "wide-scope/even", || flat::<R>(|_| 1));
    R::enter(entries, "wide-scope/some-long", || flat::<R>(|at| if at % 16 == 0 { 4 } else { 1 }));
    R::enter(entries, "wide-scope/large", large::<R>);
    R::enter(entries, "wide-scope/nested", nested::<R>);
}

pub fn enter(entries: &mut Entries) {
    each_scope!(enter_library(entries));
}
