//! Frame jobs run after their prerequisites, and a wait runs nothing else.

use super::pools;
use crate::graph::random_edges;
use crate::tools::{Dice, pool_with_clock, stir};
use crate::{Backend, Case, cases};
use alloc::string::ToString;
use alloc::{sync::Arc, vec, vec::Vec};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use framemill_core::jobs::{BufferFull, Config, JobBuffer, Pool};

pub(crate) const CASES: &[Case] = cases![
    frame_jobs_follow_handles,
    seeds_reorder_frame_jobs,
    a_full_buffer_hands_the_job_back,
    results_drop_once,
    long_chains_of_handles_run,
];

fn frame_jobs_follow_handles(backend: &dyn Backend) {
    let mut buffer = JobBuffer::with_capacity(64, 256, 8192);
    for pool in pools(backend) {
        a_diamond_passes_results_on(&pool, &mut buffer).unwrap();
        (0..60).for_each(|seed| a_random_graph_runs_in_order(&pool, &mut buffer, seed));
    }
}

fn a_diamond_passes_results_on(pool: &Pool, buffer: &mut JobBuffer) -> Result<(), BufferFull> {
    let mut heights = vec![0_u32; 1000];
    let mut doubled = vec![0; 1000];
    let range = pool.frame_jobs(buffer, |jobs| {
        let filled = jobs.start((), |()| {
            let heights = heights.as_mut_slice();
            heights.iter_mut().zip(5..).for_each(|(height, value)| *height = value);
            heights.len()
        })?;
        let low = jobs.start(&filled, |len| len - 1)?;
        let high = jobs.start(&filled, |len| vec![len + 1])?;
        let items = (0..1000, &mut doubled);
        let looped = jobs.start_loop(filled, items, 64, |len, (at, out)| *out = 2 * at + len)?;
        let (low, high, ()) = jobs.combine((low, high, looped.id()))?.wait();
        assert!(looped.is_done());
        Ok::<_, BufferFull>(low..high[0])
    })?;
    assert_eq!((range, heights[999], doubled[999]), (999..1001, 1004, 2998));
    Ok(())
}

fn a_random_graph_runs_in_order(pool: &Pool, buffer: &mut JobBuffer, seed: u64) {
    let mut dice = Dice(seed);
    let count = 1 + dice.below(64);
    let edges = random_edges(&mut dice, count);
    let inputs = |job: usize| edges.iter().filter(move |edge| edge.1 == job).map(|edge| edge.0);
    // For each job, a bit for itself and for each job that it is after, directly or not.
    let mut needs: Vec<u64> = Vec::new();
    for job in 0..count {
        needs.push(inputs(job).fold(1 << job, |bits, input| bits | needs[input]));
    }
    let runs: Vec<_> = (0..count).map(|_| AtomicU32::new(0)).collect();
    let runs_here: Vec<_> = (0..count).map(|_| AtomicU32::new(0)).collect();
    let bits = |runs: &[AtomicU32]| {
        runs.iter().rev().fold(0, |bits: u64, runs| bits << 1 | u64::from(runs.load(Relaxed)))
    };
    let run = |job: usize| {
        let before = needs[job] & !(1 << job);
        assert_eq!(bits(&runs) & before, before, "seed {seed}: job {job} began early");
        runs[job].fetch_add(1, Relaxed);
        runs_here[job].store((pool.thread_index() == Some(0)).into(), Relaxed);
        job
    };

    pool.frame_jobs(buffer, |jobs| {
        let mut ids = Vec::new();
        let mut handles = Vec::new();
        let mut awaited = 0;
        for job in 0..count {
            let after: Vec<_> = inputs(job).map(|input| ids[input]).collect();
            let handle = jobs.start(&after, move |()| run(job)).unwrap();
            ids.push(handle.id());
            handles.push((job, handle));
            if dice.below(6) == 0 {
                let (job, handle) = handles.swap_remove(dice.below(handles.len()));
                assert_eq!(handle.wait(), job);
                awaited |= needs[job];
            }
            assert_eq!(bits(&runs) & awaited, awaited);
            assert_eq!(bits(&runs_here) & !awaited, 0, "seed {seed}: the caller ran a stranger");
        }
    });
    assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
}

fn seeds_reorder_frame_jobs(_: &dyn Backend) {
    let order = |seed| {
        let (pool, _) = pool_with_clock(Config::new().seed(seed));
        let hash = AtomicUsize::new(0);
        let note = |job| hash.store(stir(hash.load(Relaxed) as u64, job) as usize, Relaxed);
        pool.frame_jobs(&mut JobBuffer::new(4), |jobs| {
            let first = jobs.start((), move |()| note(0)).unwrap();
            jobs.start(first, move |()| note(1)).unwrap();
            jobs.start((), move |()| note(2)).unwrap();
            jobs.start((), move |()| note(3)).unwrap();
        });
        hash.into_inner()
    };
    assert_eq!(order(1), order(1));
    let orders: alloc::collections::BTreeSet<_> = (0..300).map(order).collect();
    assert_eq!(orders.len(), 12, "every order with 0 before 1");
}

fn a_full_buffer_hands_the_job_back(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut buffer = JobBuffer::with_capacity(3, 2, 200);
    for _ in 0..2 {
        pool.frame_jobs(&mut buffer, |jobs| {
            let first = jobs.start((), |()| 1).unwrap();
            let refusal = jobs.combine([first.id(); 3]).unwrap_err();
            assert!(refusal.to_string().contains("only 2 prerequisites"));
            let refusal = jobs.start((), |()| [0_u8; 200]).unwrap_err();
            assert!(BufferFull::from(refusal).to_string().contains("only 200 bytes"));
            let second = jobs.start(&first, |first| first + 1).unwrap();
            let third = jobs.start(second, |second| second + 1).unwrap();

            let refusal = jobs.start(third, |third| third + 1).unwrap_err();
            assert!(refusal.to_string().contains("only 3 jobs"));
            let (third, fourth) = refusal.into_inner();
            assert_eq!(fourth(third.wait()), 4);
        });
    }
    assert!(pool.frame_jobs(&mut JobBuffer::new(0), |jobs| jobs.combine(()).is_err()));
}

fn results_drop_once(backend: &dyn Backend) {
    #[repr(align(128))]
    struct Aligned(Arc<()>);

    let pool = backend.pool();
    let value = Arc::new(());
    let make = |()| Aligned(value.clone());
    let taken = pool.frame_jobs(&mut JobBuffer::with_capacity(5, 2, 4096), |jobs| {
        jobs.start((), make).unwrap();
        jobs.start(jobs.start((), make).unwrap(), drop).unwrap();
        jobs.combine(jobs.start((), make).unwrap()).unwrap().wait()
    });
    assert_eq!(Arc::strong_count(&taken.0), 2);
}

/// Nothing recurses along a chain or looks at it twice, and nothing allocates.
fn long_chains_of_handles_run(backend: &dyn Backend) {
    let len = if backend.is_small() { 5000 } else { 100_000 };
    let (pool, _) = pool_with_clock(Config::new());
    let mut buffer = JobBuffer::with_capacity(len, len, 64 * len);
    let allocations = backend.heap().allocations();
    let count = pool.frame_jobs(&mut buffer, |jobs| {
        let first = jobs.start((), |()| 1).unwrap();
        (1..len).fold(first, |last, _| jobs.start(last, |count| count + 1).unwrap()).wait()
    });
    assert_eq!((count, backend.heap().allocations()), (len, allocations));
}
