//! Each library's scope.

use super::{Bevy, Forte, Framemill, Lace, Rayon, Runtime};

pub trait Scope: Runtime {
    /// Spawns the jobs one by one, and waits for them all.
    fn spawn_all(
        cx: &mut Self::Context<'_>,
        jobs: impl Iterator<Item = impl FnOnce() + Send> + Send,
    );

    /// Spawns `count` jobs that each spawn `count` more, which call `job(parent, child)`.
    fn spawn_nested(cx: &mut Self::Context<'_>, count: usize, job: &(impl Fn(usize, usize) + Sync));
}

impl Scope for Framemill {
    fn spawn_all(
        pool: &mut Self::Context<'_>,
        jobs: impl Iterator<Item = impl FnOnce() + Send> + Send,
    ) {
        pool.scope(|scope| jobs.for_each(|job| scope.spawn(job)));
    }

    fn spawn_nested(
        pool: &mut Self::Context<'_>,
        count: usize,
        job: &(impl Fn(usize, usize) + Sync),
    ) {
        pool.scope(|scope| {
            for parent in 0..count {
                scope.spawn(move || {
                    for child in 0..count {
                        scope.spawn(move || job(parent, child));
                    }
                });
            }
        });
    }
}

impl Scope for Rayon {
    fn spawn_all(
        _: &mut Self::Context<'_>,
        jobs: impl Iterator<Item = impl FnOnce() + Send> + Send,
    ) {
        rayon::scope(|scope| jobs.for_each(|job| scope.spawn(move |_| job())));
    }

    fn spawn_nested(_: &mut Self::Context<'_>, count: usize, job: &(impl Fn(usize, usize) + Sync)) {
        rayon::scope(|scope| {
            for parent in 0..count {
                scope.spawn(move |scope| {
                    for child in 0..count {
                        scope.spawn(move |_| job(parent, child));
                    }
                });
            }
        });
    }
}

impl Scope for Forte {
    fn spawn_all(
        worker: &mut Self::Context<'_>,
        jobs: impl Iterator<Item = impl FnOnce() + Send> + Send,
    ) {
        worker.scope(|scope| jobs.for_each(|job| scope.spawn(move |_: &forte::Worker| job())));
    }

    fn spawn_nested(
        worker: &mut Self::Context<'_>,
        count: usize,
        job: &(impl Fn(usize, usize) + Sync),
    ) {
        worker.scope(|scope| {
            for parent in 0..count {
                scope.spawn(move |_: &forte::Worker| {
                    for child in 0..count {
                        scope.spawn(move |_: &forte::Worker| job(parent, child));
                    }
                });
            }
        });
    }
}

impl Scope for Bevy {
    fn spawn_all(
        pool: &mut Self::Context<'_>,
        jobs: impl Iterator<Item = impl FnOnce() + Send> + Send,
    ) {
        pool.scope(|scope| jobs.for_each(|job| scope.spawn(async move { job() })));
    }

    fn spawn_nested(
        pool: &mut Self::Context<'_>,
        count: usize,
        job: &(impl Fn(usize, usize) + Sync),
    ) {
        pool.scope(|scope| {
            for parent in 0..count {
                scope.spawn(async move {
                    for child in 0..count {
                        scope.spawn(async move { job(parent, child) });
                    }
                });
            }
        });
    }
}

/// Lace has no scope: a task syncs with what it has spawned, latest first.
impl Scope for Lace {
    fn spawn_all(
        worker: &mut Self::Context<'_>,
        jobs: impl Iterator<Item = impl FnOnce() + Send> + Send,
    ) {
        let tokens: Vec<_> = jobs.map(|job| worker.spawn(|_, job| job(), job)).collect();
        for token in tokens.into_iter().rev() {
            worker.sync(token);
        }
    }

    fn spawn_nested(
        worker: &mut Self::Context<'_>,
        count: usize,
        job: &(impl Fn(usize, usize) + Sync),
    ) {
        let family = |parent| {
            move |worker: &mut lace_ws::Worker| {
                Self::spawn_all(worker, (0..count).map(|child| move || job(parent, child)));
            }
        };
        let tokens: Vec<_> = (0..count)
            .map(|parent| worker.spawn(|worker, job| job(worker), family(parent)))
            .collect();
        for token in tokens.into_iter().rev() {
            worker.sync(token);
        }
    }
}

/// Calls `$enter::<Library>(..)` for framemill and each peer that can spawn.
macro_rules! each_scope {
    ($enter:ident($($argument:expr),*)) => {{
        use $crate::runtime::{Bevy, Forte, Framemill, Lace, Rayon};
        $enter::<Framemill>($($argument),*);
        $enter::<Rayon>($($argument),*);
        $enter::<Forte>($($argument),*);
        $enter::<Lace>($($argument),*);
        $enter::<Bevy>($($argument),*);
    }};
}

pub(crate) use each_scope;
