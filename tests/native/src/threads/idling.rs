//! Workers with nothing to do sleep in the kernel, which only Linux lets a case see.

use super::contract::frame;
use crate::gate::Gate;
use framemill::jobs::Config;
use framemill::{Pool, PoolBuilder};
use framemill_acceptance::{Backend, Case, cases};
use std::collections::HashSet;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![idle_is_free, barred_workers_sleep];

/// Returns once `count` of the threads named `idler` sleep in the kernel, and nothing wakes them.
fn wait_until_idlers_sleep(count: usize) {
    let sleepers = || {
        let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let statuses =
            tasks.filter_map(|task| std::fs::read_to_string(task.path().join("status")).ok());
        let wanted = |line: &&str| line.starts_with("Pid:") || line.contains("ctxt_switches");
        let lines = |status: String| status.lines().filter(wanted).collect::<String>();
        let is_asleep = |status: &String| status.contains("idler-") && status.contains("sleeping");
        statuses.filter(is_asleep).map(lines).collect::<HashSet<_>>()
    };
    // A spinning or polling worker would never look the same twice.
    loop {
        let before = sleepers();
        thread::sleep(Duration::from_millis(100));
        if before.intersection(&sleepers()).count() == count {
            return;
        }
    }
}

fn idle_is_free(_: &dyn Backend) {
    // One worker has a core of its own on most machines, and so learns to spin for longer.
    for workers in [1, 3] {
        let pool = PoolBuilder::new().workers(workers).name("idler").build().unwrap();
        (0..10).for_each(|_| _ = frame(&pool));
        wait_until_idlers_sleep(workers);
    }
}

/// Offers that the cap forbids a worker to take do not keep it spinning.
fn barred_workers_sleep(_: &dyn Backend) {
    // So long a spin that on any machine some offer comes within it.
    let config = Config::new().background_cap(1).spin(Duration::from_millis(100));
    let pool = PoolBuilder::new().workers(2).name("idler").config(config).build().unwrap();
    let forks = Arc::new(Gate::default());
    let counted = forks.clone();
    let (keep_forking, stop) = std::sync::mpsc::channel::<()>();
    // One step, because between steps the other worker could take the job over, and rightly stay up.
    let fork = move |pool: &Pool| {
        while stop.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            (0..1000).for_each(|_| pool.for_each(0..2, 1, |_| {}));
            counted.raise();
        }
    };
    pool.spawn(0, fork).unwrap();
    forks.wait_for(1);
    let both = Gate::default();
    pool.for_each(0..2, 1, |_| both.meet(2));
    wait_until_idlers_sleep(1);
    forks.wait_for(forks.count() + 1);
    drop(keep_forking);
}
