//! What a running task can reach.
//!
//! The world and the tasks are shared by pointer, and this file decides who gets a reference. That
//! is sound because:
//!
//! - An asynchronous task gets only shared references, to `Sync` things that its rules name. For as
//!   long as it is outstanding nothing writes those: whoever would, joins it first.
//! - A task in order joins every batch that writes what it is about to read, and every batch that
//!   reads or writes what it is about to write. No batch starts until it returns.
//! - No task gets a second reference to itself, and a `&mut` borrows the whole context.

#![allow(unsafe_code)]

use super::access::{Mode, Need, RunState};
use super::commands::{Command, PendingTask};
use super::error::{Denied, TaskError};
use super::group::Entry;
use super::ids::{Joiner, Pass, Stage, TaskId, TaskIndex, Which};
use super::{Boxed, CallAll, Game, Task};
use crate::jobs::Pool;
use alloc::{boxed::Box, format, vec::Vec};
use core::any::{Any, TypeId};
use core::cell::{Cell, RefCell, UnsafeCell};
use core::fmt;

/// Who is running.
pub(super) enum Runner<'a, G: Game> {
    /// One of these entries: the one at [`Context::index`].
    Listed(&'a [Entry<G>]),
    Killed(TaskId),
}

/// What an asynchronous task was denied.
#[derive(Clone, Copy)]
enum Denial<K> {
    World,
    Kind(K),
    OutOfOrder(&'static str),
}

/// A task's view of the game. Calls that can be [`Denied`] are denied only to asynchronous tasks.
pub struct Context<'a, G: Game> {
    state: &'a RunState<'a, G>,
    mode: Mode<'a, G>,
    /// The run's world if the task may read it, and otherwise null: most tasks ask for it.
    readable_world: *const G::World,
    kind: G::Kind,
    runner: Runner<'a, G>,
    index: usize,
    outbox: RefCell<&'a mut Vec<Command<G>>>,
    /// The first. It is only noted here, so that a small task need make no call.
    denial: Cell<Option<Denial<G::Kind>>>,
}

impl<'a, G: Game> Context<'a, G> {
    #[inline]
    pub(super) fn new(
        state: &'a RunState<'a, G>,
        mode: Mode<'a, G>,
        kind: G::Kind,
        runner: Runner<'a, G>,
        index: usize,
        outbox: &'a mut Vec<Command<G>>,
    ) -> Self {
        let readable_world = match mode {
            Mode::Async(rules) if !rules.reads_world => core::ptr::null(),
            _ => state.world.cast_const(),
        };
        let outbox = RefCell::new(outbox);
        let denial = Cell::new(None);
        Self { state, mode, readable_world, kind, runner, index, outbox, denial }
    }

    /// The running task's id.
    pub fn id(&self) -> TaskId {
        match self.runner {
            Runner::Listed(entries) => entries[self.index].id,
            Runner::Killed(id) => id,
        }
    }

    /// The running task's kind.
    pub fn kind(&self) -> G::Kind {
        self.kind
    }

    /// The pool, for parallel work within the task.
    pub fn pool(&self) -> &'a Pool {
        self.state.pool
    }

    /// Reads the world. An asynchronous task declares this with [`reads_world`](super::Async::reads_world).
    ///
    /// # Errors
    /// If the task is asynchronous and has not declared it.
    #[inline]
    pub fn world(&self) -> Result<&G::World, Denied> {
        // SAFETY: only a task in order writes the world, with all readers joined and its context
        // borrowed. `reads_world` required it to be `Sync`.
        let world = unsafe { self.readable_world.as_ref() };
        world.ok_or_else(|| self.deny(Denial::World))
    }

    /// Changes the world, once any asynchronous task that reads it has ended.
    ///
    /// # Errors
    /// If the running task is asynchronous.
    #[inline]
    pub fn world_mut(&mut self) -> Result<&mut G::World, Denied> {
        self.require_order("change the world")?;
        self.join(Need::WriteWorld);
        // SAFETY: every reader has been joined, and `self` is borrowed.
        Ok(unsafe { &mut *self.state.world })
    }

    /// The renderer, audio and whatever else stays on the calling thread.
    ///
    /// # Errors
    /// If the running task is asynchronous.
    #[inline]
    pub fn host(&mut self) -> Result<&mut G::Host, Denied> {
        self.host_and_world().map(|(host, _)| host)
    }

    /// The host, and the world to read beside it: for drawing.
    ///
    /// # Errors
    /// If the running task is asynchronous.
    #[inline]
    pub fn host_and_world(&mut self) -> Result<(&mut G::Host, &G::World), Denied> {
        self.require_order("use the host")?;
        let Mode::InOrder { host, .. } = &mut self.mode else { return Err(Denied) };
        // SAFETY: only a task in order writes the world, and this is that task.
        Ok((host, unsafe { &*self.state.world }))
    }

    /// Reads the first task of type `T` that `which` picks, other than the running one. An
    /// asynchronous task declares the kinds it reads with [`reads`](super::Async::reads).
    ///
    /// ```
    /// # use framemill_core::{jobs::*, tasks::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// # const PLAYER: u8 = 0;
    /// # const CAMERA: u8 = 1;
    /// # struct Player { x: f32 }
    /// # impl Task<Arcade> for Player {}
    /// # struct Camera { x: f32 }
    /// impl Task<Arcade> for Camera {
    ///     fn update(&mut self, cx: &mut Context<Arcade>) -> Result<(), Denied> {
    ///         if let Some(player) = cx.get::<Player>(Which::Kind(PLAYER))? {
    ///             self.x = player.x;
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// tasks.spawn(PLAYER, Player { x: 5.0 })?;
    /// let camera = tasks.spawn(CAMERA, Camera { x: 0.0 })?;
    /// tasks.run(&pool, Stage::UPDATE, &mut 0, &mut ())?;
    /// assert_eq!(tasks.get::<Camera>(camera).unwrap().x, 5.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the running task is asynchronous, and has not declared the kind of the task that is
    /// found.
    pub fn get<T: Task<G> + Sync>(
        &self,
        which: impl Into<Which<G::Kind>>,
    ) -> Result<Option<&T>, Denied> {
        let Some(at) = self.find::<T>(which.into()) else { return Ok(None) };
        let group = &self.state.roster.groups[at.group];
        match self.mode {
            Mode::Async(rules) if !rules.reads.contains(&group.kind_id) => {
                return Err(self.deny(Denial::Kind(group.kind)));
            }
            Mode::Async(_) => {}
            Mode::InOrder { .. } => self.join(Need::ReadTask(at)),
        }
        // SAFETY: it is not the running task, nothing that writes it is outstanding, and it is `Sync`.
        let task: &dyn Any = unsafe { &**group.tasks[at.index].get() };
        Ok(task.downcast_ref())
    }

    /// Changes the first task of type `T` that `which` picks, other than the running one.
    ///
    /// # Errors
    /// If the running task is asynchronous.
    pub fn get_mut<T: Task<G>>(
        &mut self,
        which: impl Into<Which<G::Kind>>,
    ) -> Result<Option<&mut T>, Denied> {
        self.require_order("change another task")?;
        let Some(at) = self.find::<T>(which.into()) else { return Ok(None) };
        self.join(Need::WriteTask(at));
        let cell = &self.state.roster.groups[at.group].tasks[at.index];
        // SAFETY: it is not the running task, nothing that uses it is outstanding, and `self` is borrowed.
        let task: &mut dyn Any = unsafe { &mut **cell.get() };
        Ok(task.downcast_mut())
    }

    /// The ids of the tasks that `which` picks, in list order. This run's spawns and kills do not show.
    pub fn ids(&self, which: Which<G::Kind>) -> impl Iterator<Item = TaskId> + use<'a, G> {
        let roster = self.state.roster;
        roster.select(which).map(|at| roster.entry(at).id)
    }

    /// How many tasks `which` picks. This run's spawns and kills do not show.
    pub fn count(&self, which: impl Into<Which<G::Kind>>) -> usize {
        self.state.roster.count(which.into())
    }

    /// Adds a task when the run ends. It gets its id then, and can see it in [`Task::start`].
    ///
    /// ```
    /// # use framemill_core::{jobs::*, tasks::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Arcade;
    /// # impl Game for Arcade { type Kind = u8; type World = u32; type Host = (); type Event = u32; }
    /// # let mut tasks = TaskList::<Arcade>::new(100);
    /// # const GUN: u8 = 0;
    /// # const BULLET: u8 = 1;
    /// # struct Bullet;
    /// # impl Task<Arcade> for Bullet {}
    /// # struct Gun;
    /// impl Task<Arcade> for Gun {
    ///     fn update(&mut self, cx: &mut Context<Arcade>) -> Result<(), Denied> {
    ///         cx.spawn(BULLET, Bullet);
    ///         assert_eq!(cx.count(Which::Kind(BULLET)), 0); // not until the run ends
    ///         Ok(())
    ///     }
    /// }
    ///
    /// tasks.spawn(GUN, Gun)?;
    /// tasks.run(&pool, Stage::UPDATE, &mut 0, &mut ())?;
    /// assert_eq!(tasks.count(Which::Kind(BULLET)), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawn(&self, kind: G::Kind, task: impl Task<G> + Send) {
        self.ask(Command::Spawn(PendingTask::new(kind, task)));
    }

    /// Like [`spawn`](Self::spawn), for a task that is not `Send`.
    ///
    /// # Errors
    /// If the running task is asynchronous.
    pub fn spawn_local(&self, kind: G::Kind, task: impl Task<G>) -> Result<(), Denied> {
        self.require_order("spawn a local task")?;
        self.ask(Command::Spawn(PendingTask::local(kind, task)));
        Ok(())
    }

    /// Kills tasks when the run ends. A [resident](super::TaskList::set_resident) task dies only by
    /// its id.
    pub fn kill(&self, which: impl Into<Which<G::Kind>>) {
        self.ask(Command::Kill(which.into()));
    }

    /// Delivers `event` when the run ends.
    pub fn send(&self, which: impl Into<Which<G::Kind>>, event: G::Event) {
        self.ask(Command::Send(which.into(), event));
    }

    fn ask(&self, command: Command<G>) {
        self.outbox.borrow_mut().push(command);
    }

    /// Looks at entries alone, which nothing writes during a run.
    fn find<T: 'static>(&self, which: Which<G::Kind>) -> Option<TaskIndex> {
        let roster = self.state.roster;
        let own_id = self.id();
        roster.select(which).find(|&at| roster.entry(at).is::<T>() && roster.entry(at).id != own_id)
    }

    #[inline]
    fn join(&self, need: Need) {
        if let Mode::InOrder { batches: Some(batches), .. } = self.mode {
            batches.join(need, Joiner { kind: self.kind, task: self.id() });
        }
    }

    #[inline]
    fn require_order(&self, access: &'static str) -> Result<(), Denied> {
        match self.mode {
            Mode::InOrder { .. } => Ok(()),
            Mode::Async(_) => Err(self.deny(Denial::OutOfOrder(access))),
        }
    }

    #[inline]
    fn deny(&self, denial: Denial<G::Kind>) -> Denied {
        core::hint::cold_path();
        if self.denial.get().is_none() {
            self.denial.set(Some(denial));
        }
        Denied
    }

    /// After an asynchronous task has run: makes an error of what it was denied.
    pub(super) fn report_denial(&self) {
        let (Some(denial), Runner::Listed(entries)) = (self.denial.get(), &self.runner) else {
            return;
        };
        let access = match denial {
            Denial::World => "read the world: add `.reads_world()`".into(),
            Denial::Kind(kind) => format!("read a task of kind {kind:?}: add `.reads({kind:?})`"),
            Denial::OutOfOrder(access) => format!("{access}, which only a task in order may"),
        };
        let id = self.id();
        let task = entries[self.index].name(self.kind);
        let error = Box::new(TaskError::Undeclared { id, task, access });
        // First, so that no error from what the task asked for hides it.
        self.outbox.borrow_mut().insert(0, Command::Fail(error));
    }
}

impl<G: Game> fmt::Debug for Context<'_, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("id", &self.id()).field("kind", &self.kind).finish()
    }
}

impl<G: Game> PendingTask<G> {
    /// A task that may become asynchronous.
    pub(super) fn new<T: Task<G> + Send>(kind: G::Kind, task: T) -> Self {
        Self { local: false, ..Self::local(kind, task) }
    }

    /// A task that must stay on the calling thread.
    pub(super) fn local<T: Task<G>>(kind: G::Kind, task: T) -> Self {
        Self {
            kind,
            task: Box::new(task),
            type_name: core::any::type_name::<T>(),
            type_id: TypeId::of::<T>(),
            call_all: call_all_of::<G, T>(),
            local: true,
        }
    }
}

/// The context has noted any denial, so the result adds nothing.
#[inline(always)]
pub(super) fn call_stage<G: Game>(
    stage: Stage,
    task: &mut (impl Task<G> + ?Sized),
    cx: &mut Context<G>,
) {
    let _ = match stage.pass {
        Pass::Update => task.update(cx),
        Pass::Render => task.render(cx),
        Pass::Other(_) => task.other_stage(stage, cx),
    };
}

/// For tasks of one type, which is usual within a kind. The calls are direct, and small ones inline.
fn call_all_of<G: Game, T: Task<G>>() -> CallAll<G> {
    // SAFETY: the promises of `CallAll`.
    |stage, tasks, cx| unsafe { call_all(stage, tasks, cx, |task| task.cast::<T>()) }
}

/// # Safety
/// No other thread may use `tasks`, and `cast` must keep the address and give a true type.
#[inline(always)]
pub(super) unsafe fn call_all<G: Game, T: Task<G> + ?Sized>(
    stage: Stage,
    tasks: &[UnsafeCell<Boxed<G>>],
    cx: &mut Context<G>,
    cast: impl Fn(*mut dyn Task<G>) -> *mut T,
) {
    let call = |stage: Stage, index: usize, cell: &UnsafeCell<Boxed<G>>, cx: &mut Context<G>| {
        cx.index = index;
        // SAFETY: no other thread uses the task, and the context never yields the running one.
        let task = cast(unsafe { &raw mut **cell.get() });
        // SAFETY: as above, and the type is true.
        call_stage(stage, unsafe { &mut *task }, cx);
    };
    let tasks = (cx.index..cx.index + tasks.len()).zip(tasks);
    // A loop for each stage, so that none asks again for every task which it is.
    match stage {
        Stage::UPDATE => tasks.for_each(|(index, task)| call(Stage::UPDATE, index, task, cx)),
        Stage::RENDER => tasks.for_each(|(index, task)| call(Stage::RENDER, index, task, cx)),
        other => tasks.for_each(|(index, task)| call(other, index, task, cx)),
    }
}
