//! What tasks ask of the list. It is buffered while they run.

use super::error::TaskError;
use super::ids::{TaskId, TaskIndex, Which};
use super::{Boxed, CallAll, Game};
use alloc::boxed::Box;
use core::any::TypeId;

pub(super) enum Command<G: Game> {
    Spawn(PendingTask<G>),
    Kill(Which<G::Kind>),
    Send(Which<G::Kind>, G::Event),
    Start(TaskId),
    Stop(G::Kind, TaskId, Boxed<G>),
    /// Drops a task that was killed before it started.
    Discard(Boxed<G>),
    Fail(Box<TaskError>),
    /// Holds the place of what these asynchronous tasks ask for, until the walk ends.
    Outboxes(TaskIndex, usize),
}

/// A task that is not in the list yet.
pub(super) struct PendingTask<G: Game> {
    pub(super) kind: G::Kind,
    pub(super) task: Boxed<G>,
    pub(super) type_name: &'static str,
    pub(super) type_id: TypeId,
    pub(super) call_all: CallAll<G>,
    pub(super) local: bool,
}
