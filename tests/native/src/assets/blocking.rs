//! Sources whose reads block: what one slow read may hold up, and which threads they use.

use crate::gate::Gate;
use framemill::assets::{Assets, BlockingSource, Bytes, IoThreads, Mounts, Read, SourceError};
use framemill_acceptance::{Backend, Case, cases};
use std::sync::Arc;
use std::task::{Context, Waker};

pub(crate) const CASES: &[Case] = cases![
    a_stuck_read_holds_up_none_of_its_batch,
    stuck_reads_do_not_use_up_the_threads,
    stuck_sources_hold_up_no_other,
    io_threads_do_not_inherit_a_pinned_core,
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

/// The cores that the calling thread may use, where Linux tells.
fn allowed_cores() -> String {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or_default().into()
}

fn io_threads_do_not_inherit_a_pinned_core(_: &dyn Backend) {
    struct ReportsCores;

    impl BlockingSource for ReportsCores {
        fn read(&self, _: &mut Read) -> Result<Bytes, SourceError> {
            Ok(allowed_cores().into())
        }
    }

    // A fresh process has no idle I/O thread that the read could use.
    crate::child::in_child("io_threads_do_not_inherit_a_pinned_core", || {
        let all = allowed_cores();
        let pinned = std::thread::spawn(|| {
            pin_this_thread();
            let pool = framemill::PoolBuilder::new().workers(0).build().unwrap();
            let mut assets = Assets::new(&pool, IoThreads::new(ReportsCores));
            assets.wait(&assets.load::<String>("cores"), &mut ()).unwrap().clone()
        });
        assert_eq!(pinned.join().unwrap(), all);
    });
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn pin_this_thread() {
    // SAFETY: a set of no cores is all zeros.
    let mut set: libc::cpu_set_t = unsafe { std::mem::zeroed() };
    // SAFETY: it takes no arguments.
    let core = usize::try_from(unsafe { libc::sched_getcpu() }).unwrap();
    // SAFETY: it checks that the set has room for the core.
    unsafe { libc::CPU_SET(core, &mut set) };
    // SAFETY: the size is that of `set`.
    assert_eq!(unsafe { libc::sched_setaffinity(0, size_of_val(&set), &raw const set) }, 0);
}

#[cfg(not(target_os = "linux"))]
fn pin_this_thread() {}
