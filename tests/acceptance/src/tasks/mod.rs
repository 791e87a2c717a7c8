//! Cases for the task list.

pub(crate) mod asynchrony;
pub(crate) mod order;
pub mod random;

use alloc::{boxed::Box, string::String, vec::Vec};
use framemill_core::jobs::Pool;
use framemill_core::tasks::{Context, Denied, Game, Stage, Task, TaskError, TaskList};

/// The game that the cases play: the world is a number, and the host a log.
#[derive(Debug)]
pub struct Toy;

impl Game for Toy {
    type Kind = u8;
    type World = u64;
    type Host = Vec<String>;
    type Event = u64;
}

type Step = dyn Fn(&mut u64, &mut Context<Toy>) -> Result<(), Denied> + Send + Sync;

/// A task that holds a number and updates by a closure.
pub struct Script {
    /// The task's state.
    pub value: u64,
    step: Box<Step>,
}

/// A [`Script`] whose number starts at zero.
pub fn script(
    step: impl Fn(&mut u64, &mut Context<Toy>) -> Result<(), Denied> + Send + Sync + 'static,
) -> Script {
    Script { value: 0, step: Box::new(step) }
}

impl Task<Toy> for Script {
    fn update(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        (self.step)(&mut self.value, cx)
    }

    fn event(&mut self, event: &u64, _: &mut Context<Toy>) -> Result<(), Denied> {
        self.value += event;
        Ok(())
    }
}

/// Runs the update stage on a world of zero, and returns the world.
pub fn update(list: &mut TaskList<Toy>, pool: &Pool) -> Result<u64, TaskError> {
    let mut world = 0;
    list.run(pool, Stage::UPDATE, &mut world, &mut Vec::new()).map(|()| world)
}
