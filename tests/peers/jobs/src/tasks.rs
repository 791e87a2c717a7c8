//! `tasks-in-order`: 10,000 small tasks of 100 kinds, against the plain loop that a list replaces.

use crate::libraries::framemill;
use framemill::tasks::{Context, Denied, Game, Stage, Task, TaskList, Which};
use harness::{Entries, serve_mean};
use std::hint::black_box;

const TASKS: u32 = 10_000;

struct Bench;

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

pub fn enter(entries: &mut Entries) {
    entries.add("tasks-in-order", "framemill", "", || {
        let (pool, mut list, mut runs) = (framemill(), TaskList::new(TASKS as usize), 0);
        for kind in (0..TASKS).map(|at| at / 100) {
            match kind % 2 {
                0 => list.spawn(kind, Mover::<1>(0)).unwrap(),
                _ => list.spawn(kind, Mover::<3>(0)).unwrap(),
            };
        }
        serve_mean(TASKS.into(), || {
            list.run(&pool, Stage::UPDATE, &mut 1, &mut ()).unwrap();
            runs += 1;
        });
        assert_eq!(
            list.iter::<Mover<3>>(Which::All).filter(|m| m.position() == runs).count(),
            5000
        );
    });
    entries.add("tasks-in-order", "Vec<Box<dyn Task>>", "", || {
        let task = |at: u32| -> Box<dyn Plain> {
            if (at / 100).is_multiple_of(2) {
                Box::new(Mover::<1>(0))
            } else {
                Box::new(Mover::<3>(0))
            }
        };
        let (mut list, mut runs): (Vec<_>, _) = ((0..TASKS).map(task).collect(), 0);
        serve_mean(TASKS.into(), || {
            black_box(&mut list).iter_mut().for_each(|task| task.update(&1));
            runs += 1;
        });
        assert!(list.iter().all(|task| task.position() == runs));
    });
}
