//! Background work gives way to what is more urgent, and the end of a pool never hangs on it.

use super::lifecycle::planted;
use super::pool_of;
use crate::Planted;
use crate::gate::Gate;
use framemill::assets::{Assets, MemorySource};
use framemill::jobs::{Config, Job};
use framemill::{Pool, PoolBuilder};
use framemill_acceptance::{Backend, Case, cases};
use std::ops::ControlFlow;
use std::panic::panic_any;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    urgent_work_gets_through,
    a_cap_that_is_set_counts_decoding,
    standby_starts_only_when_needed,
    helpers_leave_a_background_loop,
    a_waiter_takes_its_job_over,
    drop_cancels_jobs_that_wait_for_each_other,
    drop_by_a_job_that_a_worker_waits_for,
    drop_joins_workers_after_a_destructor_panics,
];

/// Background work that goes on until it is told to stop.
#[derive(Default)]
struct Endless {
    /// Raised for each job, step or item that begins.
    begun: Gate,
    stop: Gate,
}

impl Endless {
    /// So many that a loop would outlast the watchdog if it were not stopped.
    const ITEMS: usize = 1_000_000;

    fn block(&self) {
        self.begun.raise();
        self.stop.wait_for(1);
    }

    fn step(&self) -> ControlFlow<()> {
        if self.stop.count() > 0 {
            return ControlFlow::Break(());
        }
        self.begun.raise();
        thread::sleep(Duration::from_millis(1));
        ControlFlow::Continue(())
    }
}

fn poll_until(mut is_done: impl FnMut() -> bool) {
    while !is_done() {
        thread::yield_now();
    }
}

/// It only ticks, because a blocking wait would decode on this thread.
pub(super) fn load_by_ticking(pool: &Pool) {
    let mut assets = Assets::new(pool, MemorySource::new().with("a.txt", "urgent"));
    let text = assets.load::<String>("a.txt");
    poll_until(|| {
        assets.tick(&mut ());
        assets.is_ready(&text)
    });
    assert_eq!(assets.get(&text).unwrap(), "urgent");
}

fn urgent_work_gets_through(_: &dyn Backend) {
    type Step = fn(&Endless, &Pool) -> ControlFlow<()>;
    // The first stands both for a long job and for one that waits for the load.
    let ways: [Step; 3] = [
        |endless, _| {
            endless.block();
            ControlFlow::Break(())
        },
        |endless, pool| {
            pool.for_each(0..100, 1, |_| endless.block());
            ControlFlow::Break(())
        },
        |endless, _| endless.step(),
    ];
    for workers in [1, 2, 7] {
        for (step, priority) in ways.into_iter().flat_map(|way| [(way, -9), (way, 0), (way, 9)]) {
            let pool = pool_of(workers, Config::new().background_capacity(8));
            let endless = Arc::new(Endless::default());
            let spawn = || {
                let endless = endless.clone();
                pool.spawn_steps(priority, move |pool| step(&endless, pool))
            };
            spawn().unwrap();
            endless.begun.wait_for(1);
            // The queue is full too.
            while spawn().is_ok() {}
            endless.begun.wait_for((workers / 2).max(1));
            load_by_ticking(&pool);
            endless.stop.raise();
        }
    }
}

fn a_cap_that_is_set_counts_decoding(_: &dyn Backend) {
    for workers in [1, 3] {
        let pool = pool_of(workers, Config::new().background_cap(1));
        let endless = Arc::new(Endless::default());
        let held = endless.clone();
        pool.spawn(0, move |_| held.block()).unwrap();
        endless.begun.wait_for(1);
        let mut assets = Assets::new(&pool, MemorySource::new().with("a.txt", "later"));
        let text = assets.load::<String>("a.txt");
        let mut is_ready_after_a_tick = || {
            thread::sleep(Duration::from_millis(1));
            assets.tick(&mut ());
            assets.is_ready(&text)
        };
        let was_ready = (0..20).any(|_| is_ready_after_a_tick());
        endless.stop.raise();
        assert!(!was_ready);
        poll_until(is_ready_after_a_tick);
    }
}

fn standby_starts_only_when_needed(_: &dyn Backend) {
    let pool = PoolBuilder::new().workers(1).name("mill").build().unwrap();
    let files = (0..200).fold(MemorySource::new(), |all, at| all.with(&format!("{at}.txt"), "x"));
    let thread_name = |_| Ok(vec![thread::current().name().unwrap().to_owned()]);
    let mut assets = Assets::builder(&pool).mount("", files).loader_fn(thread_name).build();
    let mut decoded_on = |at: usize| {
        let name = assets.load::<Vec<String>>(format!("{at}.txt"));
        poll_until(|| {
            assets.tick(&mut ());
            assets.is_ready(&name)
        });
        assets.get(&name).unwrap()[0].clone()
    };
    assert!((1..200).all(|at| decoded_on(at) == "mill-0"));

    let endless = Arc::new(Endless::default());
    let held = endless.clone();
    pool.spawn(0, move |_| held.block()).unwrap();
    endless.begun.wait_for(1);
    let name = decoded_on(0);
    endless.stop.raise();
    assert_eq!(name, "mill-standby");
}

fn helpers_leave_a_background_loop(_: &dyn Backend) {
    let pool = pool_of(2, Config::new().background_cap(2));
    let endless = Arc::new(Endless::default());
    // With one scratch value to spare, the helper can come back only if it gave that back.
    let helped = Arc::new(Gate::default());
    let bake = pool.spawn(0, {
        let endless = endless.clone();
        let helped = helped.clone();
        move |pool| {
            let owner = thread::current().id();
            pool.for_each_with(0..Endless::ITEMS, 1, &mut [(); 2], |(), _| {
                if endless.step().is_continue() && thread::current().id() != owner {
                    helped.raise();
                }
            });
        }
    });
    let wait_for_helper = || helped.wait_for(helped.count() + 2);

    // For the frame.
    wait_for_helper();
    let gate = Gate::default();
    pool.join(|| gate.meet(2), || gate.meet(2));
    // For a job of the same priority, or a higher one.
    for priority in [0, 5] {
        wait_for_helper();
        let job = pool.spawn(priority, |_| ()).unwrap();
        poll_until(|| job.is_finished());
    }
    // But not for a lower one.
    wait_for_helper();
    let lowly = Arc::new(AtomicBool::new(false));
    let has_run = lowly.clone();
    pool.spawn(-1, move |_| has_run.store(true, SeqCst)).unwrap();
    wait_for_helper();
    assert!(!lowly.load(SeqCst), "a lower priority waits");

    endless.stop.raise();
    bake.unwrap().wait().unwrap();
}

fn a_waiter_takes_its_job_over(_: &dyn Backend) {
    // The job is begun by the worker, or with none by a pump.
    for workers in [1, 0] {
        let pool = pool_of(workers, Config::new());
        let endless = Arc::new(Endless::default());
        let last_runner = Arc::new(Mutex::new(None));
        let (send_job, sent_job) = mpsc::channel::<Job<()>>();
        let waiter = thread::spawn({
            let endless = endless.clone();
            move || {
                let job = sent_job.recv().unwrap();
                endless.begun.wait_for(1);
                job.wait()
            }
        });
        let step = {
            let endless = endless.clone();
            let last_runner = last_runner.clone();
            move |_: &Pool| {
                *last_runner.lock().unwrap() = Some(thread::current().id());
                endless.step()
            }
        };
        send_job.send(pool.spawn_steps(0, step).unwrap()).unwrap();
        poll_until(|| {
            if workers == 0 {
                pool.pump(Duration::ZERO);
            }
            *last_runner.lock().unwrap() == Some(waiter.thread().id())
        });
        let gate = Gate::default();
        pool.for_each(0..workers + 1, 1, |_| gate.meet(workers + 1));
        endless.stop.raise();
        assert_eq!(waiter.join().unwrap(), Ok(()));
    }
}

fn drop_cancels_jobs_that_wait_for_each_other(_: &dyn Backend) {
    struct JoinOnDrop(Option<Job<()>>, Arc<AtomicUsize>);

    impl Drop for JoinOnDrop {
        fn drop(&mut self) {
            let was_cancelled = self.0.take().unwrap().wait().is_err();
            self.1.fetch_add(usize::from(was_cancelled), SeqCst);
        }
    }

    let pool = pool_of(0, Config::new());
    let cancelled = Arc::new(AtomicUsize::new(0));
    // The job that is waited for stands before its guard in the queue, and then behind it.
    for priority in [-1, 1] {
        let guard = JoinOnDrop(pool.spawn(0, |_| ()).ok(), cancelled.clone());
        pool.spawn(priority, move |_| drop(guard)).unwrap();
    }
    drop(pool);
    assert_eq!(cancelled.load(SeqCst), 2);
}

fn drop_by_a_job_that_a_worker_waits_for(_: &dyn Backend) {
    type Waiting = fn(&Pool, Box<dyn FnOnce() + Send>, &Gate);
    // Each has another thread run `last`, and waits for it once that has begun.
    let ways: [Waiting; 2] = [
        |pool, last, begun| _ = pool.join(|| begun.wait_for(1), last),
        |pool, last, begun| {
            let job = pool.spawn(0, |_| last()).unwrap();
            begun.wait_for(1);
            job.wait().unwrap();
        },
    ];
    for wait_for in ways {
        let stopped = Arc::new(Gate::default());
        let counted = stopped.clone();
        let builder = PoolBuilder::new().workers(4).on_stop(move |_| counted.raise());
        let pool = builder.build().unwrap();
        let begun = Arc::new(Gate::default());
        let (give, take) = mpsc::channel::<Pool>();
        let last = Box::new({
            let begun = begun.clone();
            move || {
                begun.raise();
                drop(take.recv());
            }
        });
        let outer = pool.spawn(0, {
            let begun = begun.clone();
            move |pool| wait_for(pool, last, &begun)
        });
        begun.wait_for(1);
        give.send(pool).unwrap();
        stopped.wait_for(4);
        assert_eq!(outer.unwrap().wait(), Ok(()));
    }
}

fn drop_joins_workers_after_a_destructor_panics(_: &dyn Backend) {
    struct Bomb(Arc<Endless>, usize);

    impl Drop for Bomb {
        fn drop(&mut self) {
            self.0.stop.raise();
            panic_any(Planted(self.1));
        }
    }

    let stopped = Arc::new(Gate::default());
    let counted = stopped.clone();
    let on_stop = move |_| {
        // Long enough that a drop which does not join would be back first.
        thread::sleep(Duration::from_millis(20));
        counted.raise();
    };
    let pool = PoolBuilder::new().workers(1).on_stop(on_stop).build().unwrap();
    let endless = Arc::new(Endless::default());
    let held = endless.clone();
    pool.spawn(0, move |_| held.block()).unwrap();
    endless.begun.wait_for(1);
    let jobs = [1, 2].map(|number| {
        let bomb = Bomb(endless.clone(), number);
        pool.spawn(0, move |_| drop(bomb)).unwrap()
    });
    assert_eq!(planted(|| drop(pool)), Planted(1));
    assert_eq!(stopped.count(), 1);
    assert!(jobs.iter().all(Job::is_finished));
}
