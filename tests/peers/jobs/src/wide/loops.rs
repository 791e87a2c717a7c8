//! `wide-loops` and `wide-spike`.

use super::{JOBS, Jobs};
use crate::libraries::{framemill, in_rayon};
use crate::runtime::{Bevy, Chili, ForEach, Forte, Framemill, Lace, Micropool, Rayon, RayonByItem};
use framemill::jobs::Tuner;
use harness::Entries;
use rayon::prelude::*;

const SPIKE_ITEMS: usize = 128;

fn flat<R: ForEach>(millis: fn(usize) -> u32) {
    let jobs = Jobs::new(JOBS);
    R::start(|cx| jobs.measure(1, || R::for_each(cx, JOBS, &|_, at| jobs.run(at, millis(at)))));
}

/// The outer loop has fewer items than there are threads, so the inner ones must be shared too.
fn nested<R: ForEach>() {
    const OUTER: usize = 8;
    const INNER: usize = JOBS / OUTER;
    let jobs = Jobs::new(JOBS);
    R::start(|cx| {
        jobs.measure(1, || {
            R::for_each(cx, OUTER, &|cx, outer| {
                R::for_each(cx, INNER, &|_, inner| jobs.run(outer * INNER + inner, 1));
            });
        });
    });
}

type Select<'a> = &'a (dyn Fn(usize) -> Option<usize> + Sync);

/// `fill` replaces a buffer's contents with the selected items, in order.
fn collect(mut fill: impl FnMut(&mut Vec<usize>, Select)) {
    let jobs = Jobs::new(JOBS);
    let select = |at: usize| {
        jobs.run(at, 1);
        at.is_multiple_of(3).then_some(at)
    };
    let mut kept = Vec::new();
    jobs.measure(1, || {
        fill(&mut kept, &select);
        assert!(kept.iter().copied().eq((0..JOBS).step_by(3)));
    });
}

/// Times 48 calls of one loop, whose items cost nothing in the first 40.
fn spike(mut run_loop: impl FnMut(&Jobs, u32)) {
    let jobs = Jobs::new(SPIKE_ITEMS);
    jobs.measure(48, || {
        for call in 0..48 {
            run_loop(&jobs, if call < 40 { 0 } else { 1 });
        }
    });
}

fn enter_loops<R: ForEach>(entries: &mut Entries) {
    R::enter(entries, "wide-loops/even", || flat::<R>(|_| 1));
    R::enter(entries, "wide-loops/skewed", || flat::<R>(|at| if at < JOBS / 8 { 4 } else { 1 }));
    R::enter(entries, "wide-loops/nested", nested::<R>);
}

fn enter_peer<R: ForEach>(entries: &mut Entries) {
    enter_loops::<R>(entries);
    R::enter(entries, "wide-spike", || {
        R::start(|cx| {
            spike(|jobs, millis| R::for_each(cx, SPIKE_ITEMS, &|_, at| jobs.run(at, millis)));
        });
    });
}

pub fn enter(entries: &mut Entries) {
    enter_loops::<Framemill>(entries);
    entries.add("wide-spike", "framemill", "", || {
        let pool = framemill();
        let tuner = Tuner::new();
        spike(|jobs, millis| pool.for_each(0..SPIKE_ITEMS, &tuner, |at| jobs.run(at, millis)));
    });
    enter_peer::<Rayon>(entries);
    enter_peer::<RayonByItem>(entries);
    enter_peer::<Micropool>(entries);
    enter_peer::<Chili<1>>(entries);
    enter_peer::<Forte>(entries);
    enter_peer::<Lace>(entries);
    enter_peer::<Bevy>(entries);

    entries.add("wide-loops/collect", "framemill", "", || {
        let pool = framemill();
        collect(|kept, select| pool.collect(0..JOBS, 1, kept, select));
    });
    for (setting, most) in [("", usize::MAX), ("by item", 1)] {
        entries.add("wide-loops/collect", "rayon", setting, move || {
            in_rayon(|| {
                collect(|kept, select| {
                    kept.clear();
                    kept.par_extend(
                        (0..JOBS).into_par_iter().with_max_len(most).filter_map(select),
                    );
                });
            });
        });
    }
}
