//! Each library at its best: inside its own pool, with one job for each item it is given.

use framemill::{Pool, PoolBuilder};
use harness::threads;
use micropool::iter::{ExactParallelSourceExt, IntoExactParallelRefMutSource, ParallelIteratorExt};

pub trait Library {
    const NAME: &str;

    /// Starts the threads, and calls `body` where the library is fastest.
    fn with(body: impl FnOnce(&mut dyn Each) + Send);
}

/// The items are whole chunks, so the call through `dyn` is lost in them.
pub type Job<'a> = &'a mut (dyn FnMut() + Send);

pub trait Each {
    fn each(&mut self, jobs: &mut [Job]);

    /// Starts a job that nobody waits for.
    fn spawn(&mut self, job: Background);
}

pub type Background = Box<dyn FnOnce() + Send>;

impl<E: FnMut(&mut [Job]), S: FnMut(Background)> Each for (E, S) {
    fn each(&mut self, jobs: &mut [Job]) {
        self.0(jobs);
    }

    fn spawn(&mut self, job: Background) {
        self.1(job);
    }
}

pub fn framemill() -> Pool {
    PoolBuilder::new().workers(threads() - 1).build().unwrap()
}

type Start = fn() -> Pool;

/// framemill as it comes, and in the two set-ups that the docs compare with that.
pub const FRAMEMILLS: [(&str, Start); 3] = [
    ("framemill", framemill),
    ("pinned", || PoolBuilder::new().workers(threads() - 1).pin(true).build().unwrap()),
    ("8 workers", || PoolBuilder::new().workers(8).build().unwrap()),
];

pub fn in_rayon<R: Send>(body: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads()).build().unwrap().install(body)
}

pub fn micropool() -> micropool::ThreadPool {
    micropool::ThreadPoolBuilder::default().num_threads(threads() - 1).build()
}

pub fn chili() -> chili::ThreadPool {
    let thread_count = std::num::NonZero::new(threads());
    chili::ThreadPool::with_config(chili::Config { thread_count, ..Default::default() })
}

pub fn in_forte(body: impl FnOnce(&forte::Worker)) {
    static POOL: forte::ThreadPool = forte::ThreadPool::new();
    POOL.resize_to(threads() - 1);
    POOL.with_worker(body);
}

pub fn bevy() -> bevy_tasks::TaskPool {
    bevy_tasks::TaskPoolBuilder::new().num_threads(threads() - 1).build()
}

pub fn in_lace(body: impl FnOnce(&mut lace_ws::Worker)) {
    lace_ws::Lace::init(threads()).run(body);
}

/// A peer's settings for a loop: these numbers of chunks for each thread.
pub fn chunk_counts<const N: usize>(for_each_thread: [usize; N]) -> [usize; N] {
    for_each_thread.map(|chunks| chunks * threads())
}

pub struct Rayon;

impl Library for Rayon {
    const NAME: &str = "rayon";

    fn with(body: impl FnOnce(&mut dyn Each) + Send) {
        use rayon::prelude::*;
        let each = |jobs: &mut [Job]| jobs.into_par_iter().with_max_len(1).for_each(|job| job());
        in_rayon(|| body(&mut (each, rayon::spawn::<Background>)));
    }
}

pub struct Micropool;

impl Library for Micropool {
    const NAME: &str = "micropool";

    fn with(body: impl FnOnce(&mut dyn Each) + Send) {
        let pool = micropool();
        let each = |jobs: &mut [Job]| {
            jobs.par_iter_mut().with_thread_pool(pool.split_per_item()).for_each(|job| job());
        };
        let mut tasks = Vec::new();
        body(&mut (each, |job: Background| tasks.push(pool.spawn_owned(job))));
    }
}

pub struct Chili;

impl Library for Chili {
    const NAME: &str = "chili";

    fn with(body: impl FnOnce(&mut dyn Each) + Send) {
        fn halve(scope: &mut chili::Scope, jobs: &mut [Job]) {
            match jobs.split_at_mut(jobs.len() / 2) {
                ([], [job]) => job(),
                (left, right) => {
                    _ = scope.join_with_heartbeat_every::<1, _, _, _, _>(
                        |scope| halve(scope, right),
                        |scope| halve(scope, left),
                    );
                }
            }
        }
        let pool = chili();
        let mut scope = pool.scope();
        let spawn = |_| panic!("chili has no background jobs");
        body(&mut (|jobs: &mut [Job]| halve(&mut scope, jobs), spawn));
    }
}

pub struct Forte;

impl Library for Forte {
    const NAME: &str = "forte";

    fn with(body: impl FnOnce(&mut dyn Each) + Send) {
        fn halve(worker: &forte::Worker, jobs: &mut [Job]) {
            match jobs.split_at_mut(jobs.len() / 2) {
                ([], [job]) => job(),
                (left, right) => _ = worker.join(|w| halve(w, right), |w| halve(w, left)),
            }
        }
        in_forte(|worker| {
            let spawn = |job: Background| worker.thread_pool().spawn(|_: &forte::Worker| job());
            body(&mut (|jobs: &mut [Job]| halve(worker, jobs), spawn));
        });
    }
}

pub struct Lace;

impl Library for Lace {
    const NAME: &str = "Lace";

    fn with(body: impl FnOnce(&mut dyn Each) + Send) {
        fn halve(worker: &mut lace_ws::Worker, jobs: &mut [Job]) {
            match jobs.split_at_mut(jobs.len() / 2) {
                ([], [job]) => job(),
                (left, right) => _ = worker.join(halve, right, halve, left),
            }
        }
        in_lace(|worker| {
            let spawn = |_| panic!("Lace has no background jobs");
            body(&mut (|jobs: &mut [Job]| halve(worker, jobs), spawn));
        });
    }
}

pub struct Bevy;

impl Library for Bevy {
    const NAME: &str = "bevy_tasks";

    fn with(body: impl FnOnce(&mut dyn Each) + Send) {
        let pool = bevy();
        let each = |jobs: &mut [Job]| {
            pool.scope(|scope| jobs.iter_mut().for_each(|job| scope.spawn(async { job() })));
        };
        body(&mut (each, |job: Background| pool.spawn(async { job() }).detach()));
    }
}

/// Calls `$enter::<Library>(..)` for each peer.
macro_rules! each_peer {
    ($enter:ident($($argument:expr),*)) => {{
        use $crate::libraries::{Bevy, Chili, Forte, Lace, Micropool, Rayon};
        $enter::<Rayon>($($argument),*);
        $enter::<Micropool>($($argument),*);
        $enter::<Chili>($($argument),*);
        $enter::<Forte>($($argument),*);
        $enter::<Lace>($($argument),*);
        $enter::<Bevy>($($argument),*);
    }};
}

pub(crate) use each_peer;

/// Runs `body` with a closure that does all of `chunks` in parallel.
pub fn with_chunks<L: Library>(
    mut chunks: Vec<impl FnMut() + Send>,
    body: impl FnOnce(&mut dyn FnMut()) + Send,
) {
    let mut jobs: Vec<Job> = chunks.iter_mut().map(|chunk| chunk as Job).collect();
    L::with(|library| body(&mut || library.each(&mut jobs)));
}
