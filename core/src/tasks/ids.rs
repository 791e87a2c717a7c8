//! The names of tasks, kinds and stages.

#[cfg(doc)]
use super::Task;
use alloc::rc::Rc;
use core::fmt;

/// A weak reference to a task. Its list never reuses it, so once the task is dead it finds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub(super) u64);

impl From<TaskId> for u64 {
    fn from(id: TaskId) -> Self {
        id.0
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// Picks tasks. A [`TaskId`] converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Which<K> {
    /// One task.
    Id(TaskId),
    /// The tasks of a kind.
    Kind(K),
    /// Every task.
    All,
}

impl<K> From<TaskId> for Which<K> {
    fn from(id: TaskId) -> Self {
        Self::Id(id)
    }
}

/// One pass over the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    pub(super) pass: Pass,
    pub(super) allows_async: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pass {
    Update,
    Render,
    Other(u32),
}

impl Stage {
    /// Calls [`Task::update`].
    pub const UPDATE: Self = Self { pass: Pass::Update, allows_async: true };
    /// Calls [`Task::render`], always in order.
    pub const RENDER: Self = Self { pass: Pass::Render, allows_async: false };

    /// A stage of the game's own, which calls [`Task::other_stage`].
    pub const fn new(number: u32) -> Self {
        Self { pass: Pass::Other(number), allows_async: true }
    }

    /// Like [`new`](Self::new), but every task runs in order and may touch anything.
    pub const fn in_order(number: u32) -> Self {
        Self { pass: Pass::Other(number), allows_async: false }
    }
}

/// Where a task is, until the roster next changes.
#[derive(Clone, Copy)]
pub(super) struct TaskIndex {
    pub(super) group: usize,
    pub(super) index: usize,
}

/// Names a kind within one list. Access is decided by these alone, because soundness cannot rest on
/// how the user's kinds compare.
///
/// An id is the address of an allocation, which lasts while any group or rules hold it, so it cannot
/// come to name another kind. Other threads only compare ids: they never clone or drop one.
#[derive(Clone)]
pub(super) struct KindId(Rc<()>);

impl KindId {
    pub(super) fn new() -> Self {
        Self(Rc::new(()))
    }

    /// Whether anything else holds this id.
    pub(super) fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }
}

impl PartialEq for KindId {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for KindId {}
/// The task on whose behalf batches are joined before their join point.
#[derive(Clone, Copy)]
pub(super) struct Joiner<K> {
    pub(super) kind: K,
    pub(super) task: TaskId,
}
