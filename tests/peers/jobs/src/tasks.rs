//! `tasks-in-order`: 10,000 small tasks of 100 kinds, against the plain loop that a list replaces.

use crate::libraries::framemill;
use framemill::tasks::{Context, Denied, Game, Stage, Task, TaskList, Which};
use harness::{Entries, serve_mean};
use std::hint::black_box;

const TASKS: u32 = 10_000;

pub struct Bench;

impl Game for Bench {
    type Kind = u32;
    type World = u64;
    type Host = ();
    type Event = ();
}

/// Two types, so that the plain loop's calls stay indirect.
struct Mover<const SPEED: u64>(u64);

trait Plain {
    fn update(&mut self, step: &u64);
    fn position(&self) -> u64;
}

impl<const SPEED: u64> Plain for Mover<SPEED> {
    fn update(&mut self, step: &u64) {
        self.0 += SPEED * step;
    }

    fn position(&self) -> u64 {
        self.0 / SPEED
    }
}

impl<const SPEED: u64> Task<Bench> for Mover<SPEED> {
    fn update(&mut self, cx: &mut Context<Bench>) -> Result<(), Denied> {
        self.0 += SPEED * cx.world()?;
        Ok(())
    }
}

/// Whether the task at this place in the list is of the fast type.
type Layout = fn(u32) -> bool;

fn ours(is_fast: Layout) {
    let (pool, mut list, mut runs) = (framemill(), TaskList::new(TASKS as usize), 0);
    for at in 0..TASKS {
        match is_fast(at) {
            true => list.spawn(at / 100, Mover::<3>(0)).unwrap(),
            false => list.spawn(at / 100, Mover::<1>(0)).unwrap(),
        };
    }
    serve_mean(TASKS.into(), || {
        list.run(&pool, Stage::UPDATE, &mut 1, &mut ()).unwrap();
        runs += 1;
    });
    assert_eq!(list.iter::<Mover<3>>(Which::All).filter(|m| m.position() == runs).count(), 5000);
}

fn plain(is_fast: Layout) {
    let task = |at| -> Box<dyn Plain> {
        if is_fast(at) { Box::new(Mover::<3>(0)) } else { Box::new(Mover::<1>(0)) }
    };
    let (mut list, mut runs): (Vec<_>, _) = ((0..TASKS).map(task).collect(), 0);
    serve_mean(TASKS.into(), || {
        black_box(&mut list).iter_mut().for_each(|task| task.update(&1));
        runs += 1;
    });
    assert!(list.iter().all(|task| task.position() == runs));
}

pub fn enter(entries: &mut Entries) {
    const ROW: &str = "tasks-in-order";
    // With two types in every kind, the list's calls are indirect, as the plain loop's are.
    let alternate: Layout = |at| at % 2 == 1;
    entries.add(ROW, "framemill", "", move || ours(alternate));
    entries.add(ROW, "Vec<Box<dyn Task>>", "", move || plain(alternate));
    let by_kind: Layout = |at| at / 100 % 2 == 1;
    entries.add(ROW, "framemill, one type a kind", "", move || ours(by_kind));
    entries.add(ROW, "Vec, one type a kind", "", move || plain(by_kind));
}
