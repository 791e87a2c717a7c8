//! Each library's join.

use super::{Chili, Forte, Framemill, Lace, Micropool, Rayon, Runtime, Sequential};

pub trait Join: Runtime {
    /// Runs `first` here, and offers `second` to other threads. Some libraries offer their first
    /// argument, and are given the two the other way round, so that all walk a tree in one order.
    fn join<A: Send, B: Send>(
        cx: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B);
}

impl Join for Sequential {
    #[inline(always)]
    fn join<A: Send, B: Send>(
        cx: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B) {
        (first(cx), second(cx))
    }
}

impl Join for Framemill {
    #[inline(always)]
    fn join<A: Send, B: Send>(
        pool: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B) {
        let pool = *pool;
        pool.join(move || first(&mut &*pool), move || second(&mut &*pool))
    }
}

impl Join for Rayon {
    #[inline(always)]
    fn join<A: Send, B: Send>(
        _: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B) {
        rayon::join(move || first(&mut ()), move || second(&mut ()))
    }
}

impl Join for Micropool {
    #[inline(always)]
    fn join<A: Send, B: Send>(
        pool: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B) {
        let pool = *pool;
        pool.join(move || first(&mut &*pool), move || second(&mut &*pool))
    }
}

impl<const EVERY: u8> Join for Chili<EVERY> {
    #[inline(always)]
    fn join<A: Send, B: Send>(
        scope: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B) {
        let (b, a) = scope.join_with_heartbeat_every::<EVERY, _, _, _, _>(second, first);
        (a, b)
    }
}

impl Join for Forte {
    #[inline(always)]
    fn join<A: Send, B: Send>(
        worker: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B) {
        let (b, a) = worker
            .join(move |mut worker| second(&mut worker), move |mut worker| first(&mut worker));
        (a, b)
    }
}

impl Join for Lace {
    #[inline(always)]
    fn join<A: Send, B: Send>(
        worker: &mut Self::Context<'_>,
        first: impl FnOnce(&mut Self::Context<'_>) -> A + Send,
        second: impl FnOnce(&mut Self::Context<'_>) -> B + Send,
    ) -> (A, B) {
        let (b, a) =
            worker.join(|worker, job| job(worker), second, |worker, job| job(worker), first);
        (a, b)
    }
}

/// Calls `$enter::<Library>(..)` for framemill and each peer that has a join.
macro_rules! each_join {
    ($enter:ident($($argument:expr),*)) => {{
        use $crate::runtime::{Chili, Forte, Framemill, Lace, Micropool, Rayon};
        $enter::<Framemill>($($argument),*);
        $enter::<Rayon>($($argument),*);
        $enter::<Micropool>($($argument),*);
        $enter::<Chili<1>>($($argument),*);
        $enter::<Chili<64>>($($argument),*);
        $enter::<Forte>($($argument),*);
        $enter::<Lace>($($argument),*);
    }};
}

pub(crate) use each_join;
