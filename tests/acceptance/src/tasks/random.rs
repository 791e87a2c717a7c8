//! A seeded game whose tasks do everything that tasks can, with a hash that any misorder changes.

use super::Toy;
use crate::tools::{Dice, stir};
use alloc::vec::Vec;
use framemill_core::jobs::Pool;
use framemill_core::tasks::{Context, Denied, Stage, Task, TaskError, TaskList, Which};
use framemill_core::tasks::{join_at_end, join_before};

const KINDS: usize = 6;

/// How a game is played. All give one hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asynchrony {
    /// No task is made asynchronous.
    None,
    /// Some are, but the switch is off.
    SwitchedOff,
    /// Some are.
    On,
}

struct Actor {
    state: u64,
    /// Whether it changes only itself, and so can be asynchronous.
    polite: bool,
    reads_kind: Option<u8>,
    reads_world: bool,
}

impl Actor {
    fn new(dice: &mut Dice) -> Self {
        let reads_kind = Some(dice.below(KINDS * 3) as u8).filter(|&kind| kind < KINDS as u8);
        Self {
            state: dice.roll(),
            polite: dice.below(4) > 0,
            reads_kind,
            reads_world: dice.below(3) == 0,
        }
    }
}

impl Task<Toy> for Actor {
    fn start(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        self.state = stir(self.state, cx.id().into());
        Ok(())
    }

    fn update(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        let mut dice = Dice(self.state);
        let seed = dice.roll();
        let items = dice.below(200);
        let mut state =
            cx.pool().reduce(0..items, 32, |at| at.fold(seed, |h, i| stir(h, i as u64)), stir);
        if self.reads_world {
            state = stir(state, *cx.world()?);
        }
        for id in self.reads_kind.into_iter().flat_map(|kind| cx.ids(Which::Kind(kind))) {
            state = stir(state, cx.get::<Self>(id)?.map_or(0, |other| other.state));
        }
        let anyone = cx.ids(Which::All).nth(dice.below(cx.count(Which::All))).unwrap();
        match dice.below(24) {
            0 | 1 => cx.spawn(dice.below(KINDS) as u8, Self::new(&mut dice)),
            2 => cx.kill(anyone),
            3 => cx.send(anyone, state),
            4 => cx.send(Which::Kind(dice.below(KINDS) as u8), state),
            _ if self.polite => {}
            5..10 => *cx.world_mut()? = stir(*cx.world()?, state),
            10..16 => {
                cx.get_mut::<Self>(anyone)?.into_iter().for_each(|other| other.state ^= state)
            }
            _ => state = stir(state, cx.get::<Self>(anyone)?.map_or(0, |other| other.state)),
        }
        self.state = state;
        Ok(())
    }

    fn event(&mut self, &event: &u64, _: &mut Context<Toy>) -> Result<(), Denied> {
        self.state = stir(self.state, event);
        Ok(())
    }

    fn stop(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        *cx.world_mut()? = stir(*cx.world()?, self.state);
        Ok(())
    }
}

/// Plays a few frames, and returns the hash of all state and the number of early joins.
pub fn play(pool: &Pool, seed: u64, asynchrony: Asynchrony) -> (u64, u64) {
    let mut dice = Dice(seed);
    let tasks = 1 + dice.below(60);
    let mut list = TaskList::new(tasks + 4);
    let mut world = seed;
    let mut hash = 0;
    for _ in 0..tasks {
        list.spawn(dice.below(KINDS) as u8, Actor::new(&mut dice)).unwrap();
    }
    list.allow_async(asynchrony == Asynchrony::On);
    list.start_report();
    for _ in 0..8 {
        for kind in (0..KINDS as u8).filter(|_| asynchrony != Asynchrony::None) {
            let join = kind + 1 + dice.below(KINDS) as u8;
            for id in list.ids(Which::Kind(kind)).collect::<Vec<_>>() {
                let actor = list.get::<Actor>(id).unwrap();
                let rules = if dice.below(4) == 0 { join_at_end() } else { join_before(join) };
                let rules =
                    actor.reads_kind.into_iter().fold(rules, |rules, kind| rules.reads(kind));
                let rules = if actor.reads_world { rules.reads_world() } else { rules };
                match actor.polite && dice.below(8) > 0 {
                    true => list.set_async(id, rules).unwrap(),
                    false => list.set_in_order(id),
                }
            }
        }
        let result = list.run(pool, Stage::UPDATE, &mut world, &mut Vec::new());
        assert!(matches!(result, Ok(()) | Err(TaskError::Full { .. })), "{result:?}");
        let states = list.iter::<Actor>(Which::All).map(|actor| actor.state);
        hash = states.chain([world, result.is_ok().into()]).fold(hash, stir);
    }
    let report = list.take_report().unwrap();
    (hash, report.kinds().flat_map(|(_, line)| line.early_joins()).map(|join| join.count).sum())
}
