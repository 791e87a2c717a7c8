//! What an asynchronous task declares.

use super::Game;
use super::ids::KindId;
use alloc::vec::Vec;
use core::fmt;

/// When an asynchronous task is joined, and what it reads; see
/// [`TaskList::set_async`](super::TaskList::set_async).
#[must_use]
pub struct Async<G: Game> {
    pub(super) join_before: Option<G::Kind>,
    pub(super) reads: Vec<G::Kind>,
    pub(super) reads_world: bool,
}

/// An [`Async`] as a list keeps it.
#[derive(PartialEq, Eq)]
pub(super) struct Rules<K> {
    pub(super) join_before: Option<K>,
    pub(super) reads: Vec<KindId>,
    pub(super) reads_world: bool,
}

/// Joins the task before the first task of `kind` or a later one, whether or not there is any.
pub fn join_before<G: Game>(kind: G::Kind) -> Async<G> {
    Async { join_before: Some(kind), ..join_at_end() }
}

/// Joins the task at the end of the run.
pub fn join_at_end<G: Game>() -> Async<G> {
    Async { join_before: None, reads: Vec::new(), reads_world: false }
}

impl<G: Game> Async<G> {
    /// Lets the task read the tasks of `kind`. Tasks that read their own kind cannot overlap each
    /// other, since each must see the last one's work.
    pub fn reads(mut self, kind: G::Kind) -> Self {
        self.reads.push(kind);
        self
    }

    /// Lets the task read the world.
    pub fn reads_world(mut self) -> Self
    where
        G::World: Sync,
    {
        self.reads_world = true;
        self
    }
}

impl<G: Game> Clone for Async<G> {
    fn clone(&self) -> Self {
        Self { reads: self.reads.clone(), ..*self }
    }
}

impl<G: Game> fmt::Debug for Async<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Async")
            .field("join_before", &self.join_before)
            .field("reads", &self.reads)
            .field("reads_world", &self.reads_world)
            .finish()
    }
}
