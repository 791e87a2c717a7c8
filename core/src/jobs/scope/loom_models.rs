//! Loom models of scopes: of the whole, and of the queue by itself, which allows more preemptions.

use super::queue::{Arena, JobQueue};
use crate::jobs::Config;
use crate::jobs::loom_support::{Flag, Watched, model, spawn, with_workers};
use alloc::sync::Arc;

/// Cells are filled, emptied and reused, from the body and from a job.
#[test]
fn a_scope_runs_each_job_once() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let items: [Watched; 3] = Default::default();
            pool.scope(|scope| {
                scope.spawn(|| items[0].add());
                scope.spawn(|| {
                    items[1].add();
                    scope.spawn(|| items[2].add());
                });
            });
            assert!(items.iter().all(|item| item.get() == 1));
        });
    });
}

/// A spawn races with the visitor that is draining and closing the slot. Only it can run the job.
#[test]
fn a_closing_scope_is_reopened() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let [inside, ran] = [(); 2].map(|()| Flag::default());
            let value = Watched::default();
            loom::stop_exploring();
            pool.scope(|scope| {
                scope.spawn(|| {
                    inside.raise();
                    loom::explore();
                });
                inside.wait();
                value.add();
                scope.spawn(|| {
                    value.add();
                    ran.raise();
                });
                ran.wait();
            });
        });
    });
}

/// Queues a job of `WORDS` words and a pointer that adds to `count`, and then runs one, if it can.
fn push_and_pop<const WORDS: usize>(queue: &JobQueue, count: &Arc<Watched>) {
    push::<WORDS>(queue, count);
    if let Some(job) = queue.pop() {
        job.run();
    }
}

fn push<const WORDS: usize>(queue: &JobQueue, count: &Arc<Watched>) {
    fn push_job<F: FnOnce() + Send + 'static>(queue: &JobQueue, job: F) {
        // SAFETY: the span has just been reserved, and the job borrows nothing.
        unsafe { queue.reserve_or_spill::<F>().put(job) };
    }

    let ballast = [7_usize; WORDS];
    let count = count.clone();
    push_job(queue, move || {
        assert_eq!(ballast, [7; WORDS]);
        count.add();
    });
}

fn drain(queue: &JobQueue) {
    while let Some(job) = queue.pop() {
        job.run();
    }
}

/// Leaked, because loom's threads cannot borrow.
fn arena(rings: usize) -> &'static Arena {
    alloc::boxed::Box::leak(Arena::new(rings, 2).into())
}

/// Two producers and consumers, with jobs of one cell and of two. The ring on the stack wraps and
/// fills, and the threads race to add the arena's ring and then one from the heap.
#[test]
fn a_queue_hands_each_job_over_once() {
    model(2, || {
        let queue = Arc::new(JobQueue::new(arena(1)));
        let counts: [Arc<Watched>; 4] = Default::default();
        let other = spawn({
            let queue = queue.clone();
            let counts = counts.clone();
            move || {
                push_and_pop::<0>(&queue, &counts[0]);
                push_and_pop::<0>(&queue, &counts[1]);
            }
        });
        push::<14>(&queue, &counts[2]);
        push_and_pop::<14>(&queue, &counts[3]);
        other.join().unwrap();
        drain(&queue);
        assert!(counts.iter().all(|count| count.get() == 1));
    });
}

/// Two scopes want the arena's only ring, and one may get it as the other has left it.
#[test]
fn a_ring_passes_between_scopes() {
    model(2, || {
        let arena = arena(1);
        let scope = move || {
            let queue = JobQueue::new(arena);
            let count = Arc::default();
            (0..3).for_each(|_| push::<0>(&queue, &count));
            drain(&queue);
            assert_eq!(count.get(), 3);
        };
        let other = spawn(scope);
        scope();
        other.join().unwrap();
    });
}
