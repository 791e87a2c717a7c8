//! Carries a plan out on a pool.

use crate::plan::{Plan, Way, leaf};
use framemill::Pool;
use framemill::graph::Graph;
use framemill::jobs::Tuner;
use framemill::tasks::{TaskList, Which, join_at_end, join_before};
use framemill_acceptance::tasks::{Script, script, update};
use framemill_acceptance::tools::{Dice, stir};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock};

/// The payload of a plan's own panic.
struct Planned;

/// The payload with which a job gives up when the pool is dropped under it. That happens only to one
/// that a planned panic has left behind, so if it reaches a plan's caller, the round fails.
struct PoolDropped;

/// `None` for a planned panic. Any other goes on.
pub(crate) fn caught(job: impl FnOnce() -> u64) -> Option<u64> {
    let unplanned = |panic: Box<dyn std::any::Any + Send>| {
        if !panic.is::<Planned>() {
            resume_unwind(panic);
        }
    };
    catch_unwind(AssertUnwindSafe(job)).map_err(unplanned).ok()
}

pub(crate) fn perform(pool: &Pool, plan: &Plan) -> u64 {
    match plan {
        &Plan::Leaf { value, rounds } => leaf(value, rounds),
        Plan::Panic => resume_unwind(Box::new(Planned)),
        Plan::Fork(way, children) => fork(pool, *way, children).into_iter().fold(0, stir),
        Plan::Catch(plan) => caught(|| perform(pool, plan)).unwrap_or(0),
        Plan::Cancel(plan) => {
            let doomed = plan.clone();
            if let Ok(job) = pool.spawn(0, move |pool| caught(|| perform(pool, &doomed))) {
                std::thread::yield_now();
                job.cancel();
                assert!(job.wait().ok().is_none_or(|value| value == plan.expected()));
            }
            1
        }
    }
}

/// The value of each child.
fn fork(pool: &Pool, way: Way, children: &Arc<[Plan]>) -> Vec<u64> {
    static TUNER: LazyLock<Tuner> = LazyLock::new(Tuner::new);
    let mut values = vec![0; children.len()];
    let pairs = (&children[..], &mut values[..]);
    // Adding, so that a child that runs twice shows.
    let run = |(child, value): (&Plan, &mut u64)| *value = value.wrapping_add(perform(pool, child));
    match way {
        Way::Join => halve(pool, pairs.0, pairs.1),
        Way::Loop { grain } => pool.for_each(pairs, grain, run),
        Way::TunedLoop => pool.for_each(pairs, &*TUNER, run),
        Way::Scratch { values } => {
            let mut counts = vec![0; values];
            pool.for_each_with(pairs, 1, &mut counts, |count, pair| {
                let before = *count;
                run(pair);
                *count = before + 1;
            });
            assert_eq!(counts.iter().sum::<usize>(), children.len());
        }
        Way::Reduce => {
            let map = |chunk: &[Plan]| chunk.iter().map(|child| perform(pool, child)).collect();
            values = pool.reduce(pairs.0, 1, map, |a: Vec<_>, b| [a, b].concat());
        }
        Way::Collect => pool.collect(pairs.0, 1, &mut values, |child| Some(perform(pool, child))),
        Way::Scope => pool.scope(|scope| {
            for pair in pairs.0.iter().zip(pairs.1) {
                // The outer job takes several cells of the queue, and the inner one a single cell.
                let ballast = [pair.0 as *const Plan as usize; 20];
                scope.spawn(move || {
                    assert_eq!(ballast, [pair.0 as *const Plan as usize; 20]);
                    scope.spawn(move || run(pair));
                });
            }
        }),
        Way::Graph { seed } => as_graph(pool, children, &mut values, &mut Dice(seed)),
        Way::Tasks { seed } => values = as_tasks(pool, children, &mut Dice(seed)),
        Way::Background { in_steps } => values = in_background(pool, children, in_steps),
    }
    values
}

fn halve(pool: &Pool, children: &[Plan], values: &mut [u64]) {
    if let ([child], [value]) = (children, &mut *values) {
        *value = perform(pool, child);
    } else {
        let middle = children.len() / 2;
        let (children, values) = (children.split_at(middle), values.split_at_mut(middle));
        pool.join(|| halve(pool, children.0, values.0), || halve(pool, children.1, values.1));
    }
}

fn as_graph(pool: &Pool, children: &Arc<[Plan]>, values: &mut [u64], dice: &mut Dice) {
    let (mut graph, caller) = (Graph::builder(), std::thread::current().id());
    let keys: Vec<_> =
        (0..values.len()).map(|at| graph.key::<(bool, u64)>(at.to_string())).collect();
    graph.node("0").run(keys[0].write(), {
        let children = children.clone();
        move |pool, own| *own = (true, perform(pool, &children[0]))
    });
    for at in 1..keys.len() {
        let (inputs, on_caller) = ([dice.below(at), dice.below(at)], dice.below(4) == 0);
        let node =
            graph.node(at.to_string()).after(inputs[0].to_string()).after(inputs[1].to_string());
        let access = (keys[at].write(), keys[inputs[0]].read(), keys[inputs[1]].read());
        let children = children.clone();
        type Done = (bool, u64);
        let body = move |pool: &Pool, (own, a, b): (&mut Done, &Done, &Done)| {
            assert!(a.0 && b.0 && !own.0 && (!on_caller || std::thread::current().id() == caller));
            *own = (true, perform(pool, &children[at]));
        };
        if on_caller {
            node.run_on_caller(access, body)
        } else {
            node.run(access, body)
        };
    }
    graph.by_levels(dice.below(4) == 0);
    let (mut graph, mut done) = (graph.build().unwrap(), vec![(false, 0); keys.len()]);
    let frame =
        keys.iter().zip(&mut done).fold(graph.frame(), |frame, (&key, own)| frame.lend(key, own));
    frame.run(pool).unwrap();
    values.iter_mut().zip(done).for_each(|(value, done)| *value = done.1);
}

fn as_tasks(pool: &Pool, children: &Arc<[Plan]>, dice: &mut Dice) -> Vec<u64> {
    let (mut list, mut kind) = (TaskList::new(children.len()), 0);
    for at in 0..children.len() {
        let (children, in_order) = (children.clone(), dice.below(5) == 0);
        kind += dice.below(2) as u8;
        let task = script(move |value, cx| {
            *value = value.wrapping_add(perform(cx.pool(), &children[at]));
            if in_order { cx.world_mut().map(drop) } else { Ok(()) }
        });
        let id = list.spawn(kind, task).unwrap();
        let rules = match dice.below(4) {
            0 => join_before(kind + 2),
            1 => join_at_end().reads_world(),
            _ => join_at_end(),
        };
        if !in_order {
            list.set_async(id, rules).unwrap();
        }
    }
    update(&mut list, pool).unwrap();
    list.iter::<Script>(Which::All).map(|task| task.value).collect()
}

fn in_background(pool: &Pool, children: &Arc<[Plan]>, in_steps: bool) -> Vec<u64> {
    let spawn = |at: usize| {
        let (children, mut idle_steps) = (children.clone(), if in_steps { at % 4 } else { 0 });
        pool.spawn_steps(at as i32 % 3, move |pool| match idle_steps.checked_sub(1) {
            Some(left) => {
                idle_steps = left;
                ControlFlow::Continue(())
            }
            None => ControlFlow::Break(perform(pool, &children[at])),
        })
    };
    let jobs: Vec<_> = (0..children.len()).map(spawn).collect();
    let result = |(job, child): (Result<framemill::jobs::Job<u64>, _>, _)| match job {
        Ok(job) => job.wait().unwrap_or_else(|_| resume_unwind(Box::new(PoolDropped))),
        Err(_) => perform(pool, child),
    };
    jobs.into_iter().zip(children.iter()).map(result).collect()
}
