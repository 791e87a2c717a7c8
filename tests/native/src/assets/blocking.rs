//! Sources whose reads block: what one slow read may hold up.

use crate::gate::Gate;
use framemill::assets::{Assets, BlockingSource, Bytes, IoThreads, Mounts, Read, SourceError};
use framemill_acceptance::{Backend, Case, cases};
use std::sync::Arc;
use std::task::{Context, Waker};

pub(crate) const CASES: &[Case] = cases![
    a_stuck_read_holds_up_none_of_its_batch,
    stuck_reads_do_not_use_up_the_threads,
    stuck_sources_hold_up_no_other,
];

/// Reads of names that start with "stuck" last until they are released.
#[derive(Clone, Default)]
struct Sticky {
    stuck: Arc<Gate>,
    released: Arc<Gate>,
}

impl BlockingSource for Sticky {
    fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        if read.path().starts_with("stuck") {
            self.stuck.raise();
            self.released.wait_for(1);
        }
        Ok("text".into())
    }
}

fn a_stuck_read_holds_up_none_of_its_batch(backend: &dyn Backend) {
    let pool = backend.pool();
    // Batches grow as reads prove quick, so these positions fall at different places in one.
    for position in [100, 205, 310] {
        let source = Sticky::default();
        let mut assets = Assets::new(&pool, IoThreads::new(source.clone()).threads(2));
        let name = |file| if file == position { "stuck".into() } else { format!("{file}") };
        let mut quick: Vec<_> = (0..400).map(|file| assets.load::<Bytes>(name(file))).collect();
        let stuck = quick.remove(position);
        for handle in &quick {
            assets.wait(handle, &mut ()).unwrap();
        }
        assert!(!assets.is_ready(&stuck));
        source.released.raise();
        assets.wait(&stuck, &mut ()).unwrap();
        assert_eq!((source.stuck.count(), assets.stats().retries), (1, 0));
    }
}

/// It has no manager, so nothing ticks or waits on the source's behalf.
fn stuck_reads_do_not_use_up_the_threads(_: &dyn Backend) {
    let source = Sticky::default();
    let mounts = Mounts::new();
    mounts.mount("", IoThreads::new(source.clone()).threads(2)).unwrap();
    let mut reads = ["stuck 1", "stuck 2", "stuck 3"].map(|name| Box::pin(mounts.read(name)));
    for read in &mut reads {
        assert!(read.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    source.stuck.wait_for(3);

    let mut quick = Box::pin(mounts.read("quick"));
    while quick.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        std::thread::yield_now();
    }
    source.released.raise();
}

/// Packs are such sources, and all of them share the process's I/O threads.
fn stuck_sources_hold_up_no_other(backend: &dyn Backend) {
    let pool = backend.pool();
    let source = Sticky::default();
    let mut assets = Assets::new(&pool, IoThreads::new(source.clone()));
    let mut stuck = Vec::new();
    for mount in 0..12 {
        assets.mounts().mount(&mount.to_string(), IoThreads::new(source.clone())).unwrap();
        stuck.push(assets.load::<Bytes>(format!("{mount}/stuck")));
    }
    assets.wait(&assets.load::<Bytes>("quick"), &mut ()).unwrap();
    source.stuck.wait_for(12);
    source.released.raise();
    assets.wait_until_idle(&mut ()).unwrap();
    assert!(stuck.iter().all(|handle| assets.is_ready(handle)));
}
