//! The task list, as the game's main loop sees it.

use super::apply::Commands;
use super::call::Callbacks;
use super::commands::{Command, PendingTask};
use super::error::{Full, TaskError};
use super::ids::{Stage, TaskId, TaskIndex, Which};
use super::report::{Recorder, Report};
use super::roster::Roster;
use super::rules::Async;
use super::walk::walk;
use super::{Game, Task};
use crate::jobs::Pool;
use core::any::Any;
use core::cell::RefCell;
use core::fmt;

/// A game's tasks, in order; see the [module](super).
///
/// Changes made here show at once. The callbacks that they cause need the world, so those come at
/// the start of the next [`run`](Self::run), or in [`flush`](Self::flush).
pub struct TaskList<G: Game> {
    roster: Roster<G>,
    commands: Commands<G>,
    capacity: usize,
    overlap: bool,
    report: Option<RefCell<Report<G::Kind>>>,
}

impl<G: Game> TaskList<G> {
    /// An empty list that holds at most `capacity` tasks.
    ///
    /// ```
    /// # use framemill_core::tasks::*;
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # struct Coin;
    /// # impl Task<Arcade> for Coin {}
    /// let mut tasks = TaskList::<Arcade>::new(1);
    /// assert!(tasks.spawn(0, Coin).is_ok());
    /// assert!(tasks.spawn(0, Coin).is_err());
    /// ```
    ///
    /// # Panics
    /// If `capacity` is zero.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(capacity > 0, "a task list needs room for at least one task");
        Self {
            roster: Roster::new(),
            commands: Commands::new(),
            capacity,
            overlap: true,
            report: None,
        }
    }

    /// Adds a task after the others of its kind.
    ///
    /// ```
    /// # use framemill_core::tasks::*;
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # struct Sprite;
    /// # impl Task<Arcade> for Sprite {}
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// const PLAYER: u8 = 0;
    /// const HUD: u8 = 1;
    /// let hud = tasks.spawn(HUD, Sprite)?;
    /// let player = tasks.spawn(PLAYER, Sprite)?;
    /// assert!(tasks.ids(Which::All).eq([player, hud])); // Lower kinds run first.
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the list is full.
    pub fn spawn<T: Task<G> + Send>(&mut self, kind: G::Kind, task: T) -> Result<TaskId, Full<T>> {
        self.add(task, |task| PendingTask::new(kind, task))
    }

    /// Adds a task that need not be `Send`, and can never be asynchronous.
    ///
    /// ```
    /// # use framemill_core::tasks::*;
    /// # use std::rc::Rc;
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// struct Script(Rc<str>);
    /// impl Task<Arcade> for Script {}
    ///
    /// let script = tasks.spawn_local(0, Script("open the door".into()))?;
    /// assert!(tasks.set_async(script, join_at_end()).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the list is full.
    pub fn spawn_local<T: Task<G>>(&mut self, kind: G::Kind, task: T) -> Result<TaskId, Full<T>> {
        self.add(task, |task| PendingTask::local(kind, task))
    }

    fn add<T>(
        &mut self,
        task: T,
        wrap: impl FnOnce(T) -> PendingTask<G>,
    ) -> Result<TaskId, Full<T>> {
        if self.roster.len() >= self.capacity {
            return Err(Full { task, capacity: self.capacity });
        }
        let id = self.roster.insert(wrap(task));
        self.commands.push(Command::Start(id));
        Ok(id)
    }

    /// Kills tasks, and returns how many. A [resident](Self::set_resident) task dies only by its
    /// id.
    ///
    /// ```
    /// # use framemill_core::tasks::*;
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # struct Coin;
    /// # impl Task<Arcade> for Coin {}
    /// # struct Music;
    /// # impl Task<Arcade> for Music {}
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// tasks.spawn(0, Coin)?;
    /// let music = tasks.spawn(1, Music)?;
    /// tasks.set_resident(music, true);
    ///
    /// assert_eq!(tasks.kill(Which::All), 1); // The music plays on.
    /// assert_eq!(tasks.kill(music), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn kill(&mut self, which: impl Into<Which<G::Kind>>) -> usize {
        let before = self.roster.len();
        let inbox = &mut self.commands.inbox;
        self.roster.kill(which.into(), |kind, entry, task| {
            // A task that never started is dropped without a stop.
            if entry.started {
                inbox.push(Command::Stop(kind, entry.id, task));
            }
        });
        before - self.roster.len()
    }

    /// Makes tasks survive a kill by kind or of all, as a music player survives a change of level.
    pub fn set_resident(&mut self, which: impl Into<Which<G::Kind>>, resident: bool) {
        self.roster.set_resident(which.into(), resident);
    }

    /// Queues `event` for [`Task::event`], which the next [`run`](Self::run) or
    /// [`flush`](Self::flush) calls.
    ///
    /// ```
    /// # use framemill_core::{jobs::*, tasks::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// struct Troll { health: u32 }
    ///
    /// impl Task<Arcade> for Troll {
    ///     fn event(&mut self, damage: &u32, _: &mut Context<Arcade>) -> Result<(), Denied> {
    ///         self.health -= damage;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let troll = tasks.spawn(0, Troll { health: 40 })?;
    /// tasks.send(troll, 15);
    /// tasks.flush(&pool, &mut 0, &mut ())?;
    /// assert_eq!(tasks.get::<Troll>(troll).unwrap().health, 25);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn send(&mut self, which: impl Into<Which<G::Kind>>, event: G::Event) {
        self.commands.push(Command::Send(which.into(), event));
    }

    /// How many tasks `which` picks.
    pub fn count(&self, which: impl Into<Which<G::Kind>>) -> usize {
        self.roster.count(which.into())
    }

    /// The ids of the tasks that `which` picks, in list order.
    pub fn ids(&self, which: Which<G::Kind>) -> impl Iterator<Item = TaskId> {
        self.roster.select(which).map(|at| self.roster.entry(at).id)
    }

    /// The tasks of type `T` that `which` picks, in list order.
    pub fn iter<T: Task<G>>(&self, which: Which<G::Kind>) -> impl Iterator<Item = &T> {
        self.roster.select(which).filter_map(|at| self.roster.task(at).downcast_ref())
    }

    /// The first task of type `T` that `which` picks.
    ///
    /// ```
    /// # use framemill_core::tasks::*;
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # struct Troll { health: u32 }
    /// # impl Task<Arcade> for Troll {}
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// let troll = tasks.spawn(0, Troll { health: 40 })?;
    /// assert_eq!(tasks.get::<Troll>(troll).unwrap().health, 40);
    /// tasks.kill(troll);
    /// assert!(tasks.get::<Troll>(troll).is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn get<T: Task<G>>(&self, which: impl Into<Which<G::Kind>>) -> Option<&T> {
        self.iter(which.into()).next()
    }

    /// The first task of type `T` that `which` picks.
    pub fn get_mut<T: Task<G>>(&mut self, which: impl Into<Which<G::Kind>>) -> Option<&mut T> {
        let roster = &mut self.roster;
        let TaskIndex { group, index } =
            roster.select(which.into()).find(|&s| roster.entry(s).is::<T>())?;
        let task: &mut dyn Any = &mut **roster.groups[group].tasks[index].get_mut();
        task.downcast_mut()
    }

    /// Lets tasks run beside the ones after them, until their join point. For a kind, it holds for
    /// the tasks spawned later too, unless they are local.
    ///
    /// The result stays the same, provided that nothing changes what they read through a shared
    /// reference (an atomic or a lock in the world). Such a task may change only itself, and read
    /// only what `rules` declares.
    ///
    /// ```
    /// # use framemill_core::{jobs::*, tasks::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// # const CLOTH: u8 = 0;
    /// # const DRAW: u8 = 1;
    /// struct Flag { wind: u32 }
    ///
    /// impl Task<Arcade> for Flag {
    ///     fn update(&mut self, cx: &mut Context<Arcade>) -> Result<(), Denied> {
    ///         self.wind = *cx.world()?;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// tasks.set_async(Which::Kind(CLOTH), join_before(DRAW).reads_world())?;
    /// let flag = tasks.spawn(CLOTH, Flag { wind: 0 })?;
    /// tasks.run(&pool, Stage::UPDATE, &mut 7, &mut ())?;
    /// assert_eq!(tasks.get::<Flag>(flag).unwrap().wind, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the join point is not after the tasks' kind, one of them is local, or the id is dead.
    /// Nothing has changed then.
    pub fn set_async(
        &mut self,
        which: impl Into<Which<G::Kind>>,
        rules: Async<G>,
    ) -> Result<(), TaskError> {
        let which = which.into();
        self.roster.check_rules(which, &rules)?;
        let rules = self.roster.resolve(rules);
        self.roster.set_rules(which, Some(rules));
        Ok(())
    }

    /// Undoes [`set_async`](Self::set_async).
    pub fn set_in_order(&mut self, which: impl Into<Which<G::Kind>>) {
        self.roster.set_rules(which.into(), None);
    }

    /// Turns all asynchronous running on or off. While it is off, every task runs in its place on
    /// the calling thread. Tasks keep their rules, so a mistake in those is still an error.
    pub fn allow_async(&mut self, allow: bool) {
        self.overlap = allow;
    }

    /// Starts to time each kind, afresh.
    ///
    /// ```
    /// # use framemill_core::{jobs::*, tasks::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # struct Flag;
    /// # impl Task<Arcade> for Flag {}
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// # const CLOTH: u8 = 0;
    /// tasks.spawn(CLOTH, Flag)?;
    /// tasks.start_report();
    /// tasks.run(&pool, Stage::UPDATE, &mut 0, &mut ())?;
    ///
    /// let report = tasks.take_report().unwrap();
    /// println!("{report}");
    /// assert!(report.kind(CLOTH).is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn start_report(&mut self) {
        self.report = Some(RefCell::new(Report::new()));
    }

    /// Stops timing, and returns the report if one was started.
    pub fn take_report(&mut self) -> Option<Report<G::Kind>> {
        self.report.take().map(RefCell::into_inner)
    }

    /// Runs every task once, then applies their spawns, kills and events in list order. What `start`,
    /// `stop` and `event` ask for in turn is applied at the next start or end of a run.
    ///
    /// ```
    /// # use framemill_core::{jobs::*, tasks::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// struct Digit(u32);
    ///
    /// impl Task<Arcade> for Digit {
    ///     fn update(&mut self, cx: &mut Context<Arcade>) -> Result<(), Denied> {
    ///         let number = cx.world_mut()?;
    ///         *number = *number * 10 + self.0;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// tasks.spawn(1, Digit(2))?;
    /// tasks.spawn(0, Digit(4))?;
    /// let mut number = 0;
    /// tasks.run(&pool, Stage::UPDATE, &mut number, &mut ())?;
    /// assert_eq!(number, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The first in list order, after the whole run: a task went beyond its rules, or spawned
    /// another when the list was full.
    ///
    /// # Panics
    /// If a task does, once the running tasks have ended. The list can be run again, and keeps what
    /// was asked of it and any error that it had yet to return. Which of the other tasks have run
    /// can depend on timing if some are asynchronous.
    pub fn run(
        &mut self,
        pool: &Pool,
        stage: Stage,
        world: &mut G::World,
        host: &mut G::Host,
    ) -> Result<(), TaskError> {
        /// Empties the outboxes while their places are still known, on a panic too.
        struct Walking<'a, G: Game> {
            roster: &'a mut Roster<G>,
            commands: &'a mut Commands<G>,
        }

        impl<G: Game> Drop for Walking<'_, G> {
            fn drop(&mut self) {
                self.commands.gather(self.roster);
            }
        }

        self.commands.apply(&mut self.roster, self.capacity, pool, world, host);
        // The walk visits `groups` by index, so they must be in order and hold no dead entry.
        self.roster.sweep();
        {
            let walking = Walking { roster: &mut self.roster, commands: &mut self.commands };
            let callbacks = Callbacks { pool, world, host, inbox: &mut walking.commands.inbox };
            walk(
                walking.roster,
                callbacks,
                stage,
                self.overlap,
                &Recorder::new(pool, self.report.as_ref()),
            );
        }
        self.flush(pool, world, host)
    }

    /// Makes the callbacks that are due, without running a stage: after killing all at exit, say.
    ///
    /// ```
    /// # use framemill_core::{jobs::*, tasks::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// struct Bonus;
    ///
    /// impl Task<Arcade> for Bonus {
    ///     fn start(&mut self, cx: &mut Context<Arcade>) -> Result<(), Denied> {
    ///         *cx.world_mut()? += 100;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// tasks.spawn(0, Bonus)?;
    /// let mut score = 0;
    /// tasks.flush(&pool, &mut score, &mut ())?;
    /// assert_eq!(score, 100);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`run`](Self::run).
    ///
    /// # Panics
    /// If a callback does. That call is not repeated, and the next run or flush goes on from there.
    pub fn flush(
        &mut self,
        pool: &Pool,
        world: &mut G::World,
        host: &mut G::Host,
    ) -> Result<(), TaskError> {
        self.commands.apply(&mut self.roster, self.capacity, pool, world, host);
        self.roster.sweep_if_sparse();
        self.commands.take_error()
    }
}

impl<G: Game> fmt::Debug for TaskList<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskList")
            .field("tasks", &self.roster.len())
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}
