//! Each library's loop, for items that are each worth a job.

use super::{Bevy, Chili, Forte, Framemill, Join, Lace, Micropool, Rayon, RayonByItem, Runtime};
use micropool::iter::{ExactParallelSourceExt, IntoExactParallelSource, ParallelIteratorExt};
use rayon::prelude::*;
use std::ops::Range;

pub trait ForEach: Runtime {
    fn for_each(
        cx: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    );
}

/// The loop of a library that has only a join.
fn halve<R: Join>(
    cx: &mut R::Context<'_>,
    items: Range<usize>,
    body: &(impl Fn(&mut R::Context<'_>, usize) + Sync),
) {
    if items.len() == 1 {
        return body(cx, items.start);
    }
    let middle = items.start.midpoint(items.end);
    R::join(
        cx,
        move |cx| halve::<R>(cx, items.start..middle, body),
        move |cx| halve::<R>(cx, middle..items.end, body),
    );
}

impl ForEach for Framemill {
    fn for_each(
        pool: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        let pool = *pool;
        pool.for_each(0..count, 1, |at| body(&mut &*pool, at));
    }
}

impl ForEach for Rayon {
    fn for_each(
        _: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        IntoParallelIterator::into_par_iter(0..count).for_each(|at| body(&mut (), at));
    }
}

impl ForEach for RayonByItem {
    fn for_each(
        _: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        let items = IntoParallelIterator::into_par_iter(0..count);
        items.with_max_len(1).for_each(|at| body(&mut (), at));
    }
}

impl ForEach for Micropool {
    fn for_each(
        pool: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        let pool = *pool;
        let items = IntoExactParallelSource::into_par_iter(0..count);
        items.with_thread_pool(pool.split_per_item()).for_each(|at| body(&mut &*pool, at));
    }
}

impl ForEach for Bevy {
    fn for_each(
        pool: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        let pool = *pool;
        pool.scope(|scope| {
            for at in 0..count {
                scope.spawn(async move { body(&mut &*pool, at) });
            }
        });
    }
}

impl ForEach for Chili<1> {
    fn for_each(
        cx: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        halve::<Self>(cx, 0..count, body);
    }
}

impl ForEach for Forte {
    fn for_each(
        cx: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        halve::<Self>(cx, 0..count, body);
    }
}

impl ForEach for Lace {
    fn for_each(
        cx: &mut Self::Context<'_>,
        count: usize,
        body: &(impl Fn(&mut Self::Context<'_>, usize) + Sync),
    ) {
        halve::<Self>(cx, 0..count, body);
    }
}
