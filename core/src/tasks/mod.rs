//! The task list: objects that update in a strict order, and can be made parallel afterwards.
//!
//! Tasks run by ascending kind, then by creation. One call of [`TaskList::set_async`] lets a task
//! run beside the ones after it. That can change the speed, never the result: whatever would have
//! seen the task's work, or disturbed what it reads, waits for it first.
//!
//! ```
//! # use framemill_core::jobs::{Config, Pool};
//! # use framemill_core::tasks::{Context, Denied, Game, Stage, Task, TaskList, join_before};
//! # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
//! #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
//! enum Kind { Paths, Hud }
//!
//! struct Maze;
//! impl Game for Maze {
//!     type Kind = Kind;
//!     type World = Vec<u8>;
//!     type Host = ();
//!     type Event = ();
//! }
//!
//! struct PathFinder { walls: usize }
//! impl Task<Maze> for PathFinder {
//!     fn update(&mut self, cx: &mut Context<Maze>) -> Result<(), Denied> {
//!         self.walls = cx.world()?.iter().filter(|&&cell| cell == b'#').count();
//!         Ok(())
//!     }
//! }
//!
//! let mut tasks = TaskList::new(100);
//! let finder = tasks.spawn(Kind::Paths, PathFinder { walls: 0 })?;
//! tasks.set_async(finder, join_before(Kind::Hud).reads_world())?; // the one line
//!
//! tasks.run(&pool, Stage::UPDATE, &mut b"#..#".to_vec(), &mut ())?;
//! assert_eq!(tasks.get::<PathFinder>(finder).unwrap().walls, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each file imports only from those before it:
//
//   ids, error, rules, report, commands    plain data
//   group, roster                          the tasks, stored in order
//   access, context, call                  what a task may reach, and the calls into it
//   batches, walk                          one pass over the list
//   apply, list                            what happens between passes, and the public face
//
// Any of them may use the traits and aliases of this file. `Task` and `CallAll` name `Context`, and
// a context reaches the stored tasks, so that one loop among the types is part of the public API.
mod access;
mod apply;
mod batches;
mod call;
mod commands;
mod context;
mod error;
mod group;
mod ids;
mod list;
#[cfg(all(test, loom))]
mod loom_models;
mod report;
mod roster;
mod rules;
#[cfg(all(test, not(loom)))]
mod tests;
mod walk;

pub use context::Context;
pub use error::{Denied, Full, TaskError};
pub use ids::{Stage, TaskId, Which};
pub use list::TaskList;
pub use report::{EarlyJoin, KindReport, Report};
pub use rules::{Async, join_at_end, join_before};

use alloc::boxed::Box;
use core::any::Any;
use core::cell::UnsafeCell;
use core::fmt::Debug;

/// Names the types that a game's tasks share. Implement it on any empty struct.
///
/// ```
/// # use framemill_core::tasks::*;
/// # struct Renderer;
/// struct Arcade;
///
/// impl Game for Arcade {
///     type Kind = u8;
///     type World = u32; // the score
///     type Host = Renderer;
///     type Event = u32; // damage
/// }
///
/// let tasks = TaskList::<Arcade>::new(100);
/// assert_eq!(tasks.count(Which::All), 0);
/// ```
pub trait Game: 'static {
    /// Sorts tasks, lowest first: an enum or an integer.
    type Kind: Copy + Ord + Debug + Send + Sync;
    /// The state that belongs to no task. Each run borrows it.
    type World;
    /// What stays on the calling thread, such as the renderer and audio. Each run borrows it.
    type Host;
    /// What tasks send each other.
    type Event: Send;
}

/// A game object. Every method may be left out; each passes on [`Denied`] with `?`.
///
/// ```
/// # use framemill_core::{jobs::*, tasks::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// # struct Arcade;
/// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
/// struct Coin;
///
/// impl Task<Arcade> for Coin {
///     fn update(&mut self, cx: &mut Context<Arcade>) -> Result<(), Denied> {
///         *cx.world_mut()? += 10; // This game's world is a score.
///         cx.kill(cx.id());
///         Ok(())
///     }
/// }
///
/// let mut tasks = TaskList::new(100);
/// tasks.spawn(0, Coin)?;
/// let mut score = 0;
/// tasks.run(&pool, Stage::UPDATE, &mut score, &mut ())?;
/// assert_eq!((score, tasks.count(Which::All)), (10, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[allow(unused_variables)]
pub trait Task<G: Game>: Any {
    /// Called once, in order, before anything else.
    fn start(&mut self, cx: &mut Context<G>) -> Result<(), Denied> {
        Ok(())
    }

    /// Called in [`Stage::UPDATE`].
    fn update(&mut self, cx: &mut Context<G>) -> Result<(), Denied> {
        Ok(())
    }

    /// Called in [`Stage::RENDER`].
    fn render(&mut self, cx: &mut Context<G>) -> Result<(), Denied> {
        Ok(())
    }

    /// Called in each stage that [`Stage::new`] or [`Stage::in_order`] made.
    fn other_stage(&mut self, stage: Stage, cx: &mut Context<G>) -> Result<(), Denied> {
        Ok(())
    }

    /// Called, in order, for each event sent to the task.
    fn event(&mut self, event: &G::Event, cx: &mut Context<G>) -> Result<(), Denied> {
        Ok(())
    }

    /// Called once, in order, after the task has been killed. Dropping the list does not call it.
    fn stop(&mut self, cx: &mut Context<G>) -> Result<(), Denied> {
        Ok(())
    }
}

type Boxed<G> = Box<dyn Task<G>>;

/// Calls tasks, the first of which is the one that the context is set to.
///
/// # Safety
/// No other thread may use them, and they must all be of the type that the function is for.
type CallAll<G> = unsafe fn(Stage, &[UnsafeCell<Boxed<G>>], &mut Context<G>);
