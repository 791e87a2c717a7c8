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
    /// # Errors
    /// If the list is full.
    pub fn spawn<T: Task<G> + Send>(&mut self, kind: G::Kind, task: T) -> Result<TaskId, Full<T>> {
        self.add(task, |task| PendingTask::new(kind, task))
    }

    /// Adds a task that need not be `Send`, and can never be asynchronous.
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

    /// Kills tasks, and returns how many. Residents die only by their id.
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

    /// Queues `event` for [`Task::event`].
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

    /// The one switch: while it is off, every task runs in its place on the calling thread. Tasks
    /// keep their rules, so a mistake in those is still an error.
    pub fn allow_async(&mut self, allow: bool) {
        self.overlap = allow;
    }

    /// Starts to time each kind, afresh.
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
    /// # Errors
    /// As [`run`](Self::run).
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
