//! What a task list refuses.

use super::ids::TaskId;
use alloc::string::String;
use core::fmt;

/// An asynchronous task asked for something it may not have. Pass it on with `?`; whether or not the
/// task does, the run ends with [`TaskError::Undeclared`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an asynchronous task may change only itself, and read only what it declared")]
#[non_exhaustive]
pub struct Denied;

/// Why a task list refused something. Tasks are named by type, id and kind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError {
    /// A task spawned another when the list was full. The new task was dropped.
    #[error("no room for a {task}: the task list holds its capacity of {capacity}")]
    #[non_exhaustive]
    Full {
        /// The type of the new task.
        task: &'static str,
        /// The list's capacity.
        capacity: usize,
    },
    /// An asynchronous task went beyond what it declared.
    #[error("{task} is asynchronous and tried to {access}")]
    #[non_exhaustive]
    Undeclared {
        /// The task's id.
        id: TaskId,
        /// Its name.
        task: String,
        /// What it tried, and what would allow it.
        access: String,
    },
    /// A local task cannot be asynchronous.
    #[error("{task} was spawned as local, so it cannot be asynchronous")]
    #[non_exhaustive]
    Local {
        /// Its name.
        task: String,
    },
    /// A join point is not after the task's own kind.
    #[error("a task of kind {kind} cannot be joined before {join_before}: pick a later kind")]
    #[non_exhaustive]
    JoinPoint {
        /// The task's kind.
        kind: String,
        /// The join point.
        join_before: String,
    },
    /// No living task has this id.
    #[error("there is no task {0}")]
    NotFound(TaskId),
}

/// The list is full. It holds the task that was not spawned.
pub struct Full<T> {
    pub(super) task: T,
    pub(super) capacity: usize,
}

impl<T> Full<T> {
    /// The task.
    pub fn into_inner(self) -> T {
        self.task
    }

    fn error(&self) -> TaskError {
        TaskError::Full { task: core::any::type_name::<T>(), capacity: self.capacity }
    }
}

impl<T> From<Full<T>> for TaskError {
    fn from(full: Full<T>) -> Self {
        full.error()
    }
}

impl<T> fmt::Display for Full<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error().fmt(f)
    }
}

impl<T> fmt::Debug for Full<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error(), f)
    }
}

impl<T> core::error::Error for Full<T> {}
