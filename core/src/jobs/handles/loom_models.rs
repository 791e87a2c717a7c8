//! Loom models of frame jobs: linking to a job as it ends, marking one as it becomes ready, and
//! waking the owner.

use super::JobBuffer;
use crate::jobs::Config;
use crate::jobs::loom_support::{Flag, Meeting, Watched, model, with_workers};

#[test]
fn a_job_sees_the_work_of_its_prerequisites() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let counts: [Watched; 2] = Default::default();
            let sum = pool.frame_jobs(&mut JobBuffer::new(3), |jobs| {
                let left = jobs.start((), |()| counts[0].add()).unwrap();
                let right = jobs.start((), |()| counts[1].add()).unwrap();
                let sum = |((), ())| counts[0].get() + counts[1].get();
                jobs.start((left, right), sum).unwrap().wait()
            });
            assert_eq!(sum, 2);
        });
    });
}

/// The worker releases two jobs that each wait for the other, so the sleeping owner must take one.
#[test]
fn a_wanted_job_wakes_the_owner() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let stolen = Flag::default();
            let meeting = Meeting::default();
            pool.frame_jobs(&mut JobBuffer::new(3), |jobs| {
                let first = jobs.start((), |()| stolen.raise()).unwrap();
                for _ in 0..2 {
                    jobs.start(&first, |()| meeting.of(2)).unwrap();
                }
                stolen.wait();
            });
        });
    });
}

/// The job has begun before anybody waits for it, and cannot end unless the owner helps.
#[test]
fn the_owner_helps_with_what_its_job_forks() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let stolen = Flag::default();
            let meeting = Meeting::default();
            pool.frame_jobs(&mut JobBuffer::new(1), |jobs| {
                let job = jobs.start((), |()| {
                    stolen.raise();
                    pool.for_each(0..2, 1, |_| meeting.of(2));
                });
                stolen.wait();
                job.unwrap().wait();
            });
        });
    });
}
