//! Decoding ends whatever the pool is doing, and takes its turn among the pool's other jobs.

use super::rig::{Gpu, MS, Rig, pool_without_workers};
use crate::{Backend, Case, cases};
use alloc::string::String;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use framemill_core::assets::sim::SimClock;
use framemill_core::assets::{Assets, BoxError, Bytes, ErrorKind, LoadContext, Loader};
use framemill_core::assets::{MemorySource, State};
use framemill_core::jobs::{Config, Pool, Spawner};

pub(crate) const CASES: &[Case] = cases![
    a_wait_runs_the_job_that_a_loader_awaits,
    a_wait_gives_up_on_a_suspended_loader,
    loads_outlive_the_pool,
    a_full_job_queue_stops_no_decode,
    decodes_take_their_job_priority,
];

fn two_files() -> MemorySource {
    MemorySource::new().with("a", "first").with("b", "second")
}

fn a_wait_runs_the_job_that_a_loader_awaits(backend: &dyn Backend) {
    struct Delegating(Spawner);

    impl Loader for Delegating {
        type Asset = usize;

        async fn load(&self, bytes: Bytes, _: &mut LoadContext) -> Result<usize, BoxError> {
            Ok(self.0.spawn(0, move |_| bytes.len()).map_err(|_| "refused")?.await?)
        }
    }

    for pool in [backend.pool(), pool_without_workers()] {
        let builder = Assets::builder(&pool).mount("", two_files());
        let mut assets = builder.loader(Delegating(pool.spawner())).build();
        let first = assets.load::<usize>("a");
        assert_eq!(assets.wait(&first, &mut ()).unwrap(), &5);
        let second = assets.load::<usize>("b");
        assets.wait_until_idle(&mut ()).unwrap();
        assert_eq!(assets.get(&second), Some(&6));
    }
}

fn a_wait_gives_up_on_a_suspended_loader(_: &dyn Backend) {
    struct Stuck;

    impl Loader for Stuck {
        type Asset = ();

        async fn load(&self, _: Bytes, _: &mut LoadContext) -> Result<(), BoxError> {
            core::future::pending().await
        }
    }

    // The wait moves the simulated clock, through the disk.
    let mut rig = Rig::without_workers(&[("a", "")], |b| b.loader(Stuck).timeout(1_000 * MS));
    let stuck = rig.assets.load::<()>("a");
    let error = rig.assets.wait(&stuck, &mut Gpu(&mut rig.gpu)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    drop(stuck);
    rig.assert_empties();
}

fn loads_outlive_the_pool(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut assets = Assets::new(&pool, two_files());
    // The job that would decode this one may be dropped with the pool.
    let before = assets.load::<String>("a");
    assets.tick(&mut ());
    drop(pool);
    let after = assets.load::<String>("b");
    (0..10).for_each(|_| assets.tick(&mut ()));
    assert_eq!([&before, &after].map(|handle| assets.state(handle)), [State::Ready; 2]);
}

fn a_full_job_queue_stops_no_decode(_: &dyn Backend) {
    let pool = Pool::single_threaded(SimClock::new(), Config::new().background_capacity(1));
    let mut assets = Assets::new(&pool, two_files());
    let _queued = pool.spawn(0, |_| ()).unwrap();
    assert!(pool.spawn(0, |_| ()).is_err(), "the queue is full");
    let text = assets.load::<String>("a");
    assets.tick(&mut ());
    pool.pump(Duration::MAX);
    assets.tick(&mut ());
    assert_eq!(assets.state(&text), State::Ready);
}

fn decodes_take_their_job_priority(_: &dyn Backend) {
    for (job_priority, expected_turn) in [(3, 0), (1, 1), (-1, 2)] {
        let pool = pool_without_workers();
        let turns = Arc::new(AtomicU32::new(0));
        let _jobs = [2, 0].map(|priority| {
            let turns = turns.clone();
            pool.spawn(priority, move |_| turns.fetch_add(1, Relaxed)).unwrap()
        });
        let builder = Assets::builder(&pool).mount("", two_files()).job_priority(job_priority);
        let mut assets = builder.loader_fn(move |_| Ok(turns.fetch_add(1, Relaxed))).build();
        let turn = assets.load::<u32>("a");
        assets.tick(&mut ());
        pool.pump(Duration::MAX);
        assets.tick(&mut ());
        assert_eq!(assets.get(&turn), Some(&expected_turn), "at priority {job_priority}");
    }
}
