//! Pinning, checked against what the system says. A case that changes the process runs in a child.

use crate::child::in_child;
use crate::cores;
use framemill::{Pool, PoolBuilder};
use framemill_acceptance::{Backend, Case, cases};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

pub(crate) const CASES: &[Case] = cases![
    pinning_respects_mask,
    worker_count_respects_mask,
    pinned_pools_share_no_core,
    workers_are_pinned_to_a_list,
];

#[cfg(target_os = "linux")]
pub(crate) const ON_LINUX: &[Case] =
    cases![refused_pinning_is_reported, helper_threads_do_not_inherit_a_pinned_core];

/// Builds the pool, and compares its report with the workers' real masks.
fn build_and_compare(builder: PoolBuilder) -> (Pool, Vec<Option<usize>>) {
    let allowed = cores::allowed();
    let masks = Arc::new(Mutex::new(Vec::new()));
    let seen = masks.clone();
    let builder = builder.on_start(move |_| seen.lock().unwrap().push(cores::allowed()));
    let (pool, pinning) = builder.build_with_report().unwrap();
    let reported =
        pinning.cores().iter().map(|core| core.map_or(allowed.clone(), |core| vec![core]));
    assert_eq!(*masks.lock().unwrap(), reported.collect::<Vec<_>>());
    assert_eq!(cores::allowed(), allowed, "the caller is never pinned");
    assert_eq!(pool.reduce(0..100, 1, |at| at.len(), |a, b| a + b), 100);
    (pool, pinning.cores().to_vec())
}

/// A pool with one worker more than there are cores for.
fn pin_every_core() -> (Pool, Vec<Option<usize>>) {
    build_and_compare(PoolBuilder::new().workers(cores::allowed().len()).pin(true))
}

fn pinning_respects_mask(_: &dyn Backend) {
    in_child("pinning_respects_mask", || {
        let all = cores::allowed();
        // All cores; without the first, so that ids no longer start at zero; and a single one.
        for mask in [&all[..], &all[all.len().min(2) - 1..], &all[all.len() - 1..]] {
            cores::narrow_to(mask);
            let (_pool, mut pinned) = pin_every_core();
            assert_eq!(pinned.pop(), Some(None), "one core is left for the caller");
            let distinct: BTreeSet<usize> = pinned.into_iter().flatten().collect();
            assert_eq!(distinct.len(), mask.len() - 1);
            assert!(distinct.iter().all(|core| mask.contains(core)));
        }
    });
}

fn worker_count_respects_mask(_: &dyn Backend) {
    in_child("worker_count_respects_mask", || {
        cores::narrow_to(&cores::allowed()[..1]);
        assert_eq!(framemill::pool().workers(), 0);
    });
}

fn pinned_pools_share_no_core(_: &dyn Backend) {
    let count = |pinned: Vec<Option<usize>>| pinned.into_iter().flatten().count();
    let all_but_one = cores::allowed().len() - 1;
    let (first, pinned) = pin_every_core();
    assert_eq!(count(pinned), all_but_one);
    assert_eq!(count(pin_every_core().1), 0, "only the caller's core was left");
    drop(first);
    assert_eq!(count(pin_every_core().1), all_but_one, "a pool gives its cores back");
}

fn workers_are_pinned_to_a_list(_: &dyn Backend) {
    let all = cores::allowed();
    let first = all[0];
    let last = all[all.len() - 1];
    let pinned = |builder| build_and_compare(builder).1;

    let list = PoolBuilder::new().pin_to([last, 1000, first, usize::MAX, last]);
    assert_eq!(pinned(list.clone()), [Some(last), None, Some(first), None, Some(last)]);
    assert_eq!(pinned(list.clone().workers(1)), [Some(last)]);
    assert_eq!(pinned(list.workers(1).pin(false)), [None]);
    assert_eq!(pinned(PoolBuilder::new().workers(2).pin_to([first])), [Some(first), None]);
    assert_eq!(pinned(PoolBuilder::new().pin_to([])), []);

    let _listed = build_and_compare(PoolBuilder::new().pin_to([last]));
    assert!(!pin_every_core().1.contains(&Some(last)), "a listed core counts as taken");
}

#[cfg(target_os = "linux")]
fn refused_pinning_is_reported(_: &dyn Backend) {
    in_child("refused_pinning_is_reported", || {
        cores::refuse_pinning();
        assert_eq!(pin_every_core().1, vec![None; cores::allowed().len()]);
    });
}

/// The I/O threads, and in a build with hot reload the watcher's two. Only Linux passes a thread's
/// cores on to those that it starts.
#[cfg(target_os = "linux")]
fn helper_threads_do_not_inherit_a_pinned_core(_: &dyn Backend) {
    use framemill::assets::{Assets, Folder};

    let threads = || -> BTreeSet<libc::pid_t> {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap();
        tasks.map(|task| task.unwrap().file_name().to_str().unwrap().parse().unwrap()).collect()
    };
    // A fresh process has no idle I/O thread that the read could use.
    in_child("helper_threads_do_not_inherit_a_pinned_core", || {
        let all = cores::allowed();
        let scratch = tempfile::tempdir().unwrap();
        let from_a_pinned_thread = || {
            cores::narrow_to(&all[..1]);
            let before = threads();
            let pool = PoolBuilder::new().workers(0).build().unwrap();
            let mut assets = Assets::new(&pool, Folder::new(scratch.path()).watch());
            assets.wait(&assets.load::<String>("missing"), &mut ()).unwrap_err();

            let started = &threads() - &before;
            assert!(started.len() >= if cfg!(debug_assertions) { 3 } else { 1 });
            for thread in started {
                // One that has only just started has yet to widen its mask. If it never does, the
                // case hangs, which the runner reports.
                while cores::allowed_to(thread) != all {
                    std::thread::yield_now();
                }
            }
        };
        std::thread::scope(|scope| scope.spawn(from_a_pinned_thread).join().unwrap());
    });
}
