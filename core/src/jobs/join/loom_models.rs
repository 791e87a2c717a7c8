//! Loom models of joins. A lost half shows as a deadlock, and one that two threads get as a race.

use crate::jobs::Config;
use crate::jobs::loom_support::{Flag, Meeting, Watched, model, with_workers};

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
