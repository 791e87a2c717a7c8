//! Loom models of joins. A lost half shows as a deadlock, and one that two threads get as a race.

use super::stack::JoinStack;
use crate::jobs::Config;
use crate::jobs::loom_support::{Flag, Meeting, Watched, model, pool, with_workers};
use crate::jobs::sched::{Reservation, WakeHints};
use crate::sync::loom_only::CAN_FENCE_ALL_THREADS;

/// Posting, claiming, ending and leaving, with the slot used twice.
#[test]
fn a_half_is_handed_over_and_back() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let value = Watched::default();
            for _ in 0..2 {
                value.add();
                pool.join(|| (), || value.add());
            }
            assert_eq!(value.get(), 4);
        });
    });
}

/// The worker must wake for the offer, and the owner for the half's end and the worker's leaving.
#[test]
fn no_wake_is_lost() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let stolen = Flag::default();
            pool.join(|| stolen.wait(), || stolen.raise());
        });
    });
}

/// Only the sleeping owner is free to run the grandchild.
#[test]
fn a_waiter_wakes_for_a_descendant() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let [stolen, helped] = [(); 2].map(|()| Flag::default());
            let child = || {
                stolen.raise();
                pool.join(|| helped.wait(), || helped.raise());
            };
            pool.join(|| stolen.wait(), child);
        });
    });
}

/// The inner halves may be private. A thief that asks for them races with their pushes and pops.
#[test]
fn a_private_half_runs_once() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let values: [Watched; 2] = Default::default();
            let inner = || {
                for value in &values {
                    value.add();
                    pool.join(|| (), || value.add());
                    assert_eq!(value.get(), 2);
                }
            };
            pool.join(inner, || ());
        });
    });
}

/// Runs `body` as the owner of a stack that is not on offer. A model of the stack by itself is small
/// enough to allow more preemptions. The threads that `body` starts must be joined before it returns.
fn with_bare_stack(body: impl FnOnce(&'static JoinStack<'static, 'static>)) {
    let pool = pool(1, Config::new());
    pool.scheduler().with_context(|cx| {
        let reservation = Reservation::new(cx);
        let stack = JoinStack::new(reservation.own_slot().unwrap(), WakeHints::unknown(1));
        // SAFETY: nothing uses the reference once `body` has returned.
        body(unsafe { &*core::ptr::from_ref(&stack).cast() });
    });
}

fn push(stack: &JoinStack, index: u32) {
    // SAFETY: only owners call this, in order, and no half is ever run.
    unsafe { stack.push(index, core::ptr::null()) };
}

/// Where no thread can fence the others, the state alone carries a half to its thief.
#[test]
fn a_half_is_shared_on_a_platform_with_no_fence() {
    CAN_FENCE_ALL_THREADS.set(false);
    model(5, || {
        with_bare_stack(|stack| {
            let thief = loom::thread::spawn(|| stack.claim().is_some());
            push(stack, 0);
            // SAFETY: this thread is the owner, and the half is the newest.
            let is_kept = unsafe { stack.pop(0) };
            assert_ne!(is_kept, thief.join().unwrap());
        });
    });
    CAN_FENCE_ALL_THREADS.set(true);
}

/// The owner may push just after an asking thief has fenced. Then only the orderings of `len` and of
/// the state carry the half to that thief, and on to a second.
#[test]
fn an_asking_thief_passes_a_late_half_on() {
    model(5, || {
        with_bare_stack(|stack| {
            push(stack, 0);
            assert!(stack.claim().is_some());
            let asker = loom::thread::spawn(|| stack.ask());
            let thief = loom::thread::spawn(|| stack.claim().map(|(index, _)| index));
            push(stack, 1);
            asker.join().unwrap();
            assert!(thief.join().unwrap().is_none_or(|index| index == 1));
        });
    });
}

/// The owner never answers, so the thief must take the private half by itself.
#[test]
fn a_busy_owner_loses_its_private_half() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let stolen = Flag::default();
            pool.join(|| pool.join(|| stolen.wait(), || stolen.raise()), || ());
        });
    });
}

/// With two workers the third half is private. One thief asks for it, and either may claim it.
#[test]
fn two_thieves_compete_for_a_private_half() {
    model(1, || {
        with_workers(2, Config::new(), |pool| {
            let stolen = Flag::default();
            let value = Watched::default();
            let innermost = || {
                loom::explore();
                value.add();
                let half = || {
                    value.add();
                    stolen.raise();
                };
                pool.join(|| stolen.wait(), half);
                loom::stop_exploring();
            };
            loom::stop_exploring();
            pool.join(|| pool.join(innermost, || ()), || ());
            assert_eq!(value.get(), 2);
        });
    });
}

/// The owner wakes nobody for a private half, so the thief that finds it must wake the other.
#[test]
fn a_thief_wakes_another_for_private_halves() {
    model(1, || {
        with_workers(2, Config::new(), |pool| {
            let meeting = Meeting::default();
            let meet = || meeting.of(3);
            pool.join(|| pool.join(|| pool.join(meet, meet), meet), || ());
        });
    });
}
