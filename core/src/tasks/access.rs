//! What a running task shares with the others, and how it asks for a conflicting batch to be joined.

use super::Game;
use super::ids::{Joiner, KindId, TaskIndex};
use super::roster::Roster;
use super::rules::Rules;
use crate::jobs::Pool;

/// What every task of a run sees.
pub(super) struct RunState<'a, G: Game> {
    pub(super) pool: &'a Pool,
    pub(super) roster: &'a Roster<G>,
    /// From a `&'a mut`.
    pub(super) world: *mut G::World,
}

pub(super) enum Mode<'a, G: Game> {
    InOrder { host: &'a mut G::Host, batches: Option<&'a dyn Join<G>> },
    Async(&'a Rules<G::Kind>),
}

/// What a task is about to do.
#[derive(Clone, Copy)]
pub(super) enum Need<'a> {
    ReadTask(TaskIndex),
    WriteTask(TaskIndex),
    /// Run, and so write, tasks of this kind that are not outstanding.
    WriteKind(&'a KindId),
    ReadKind(&'a KindId),
    WriteWorld,
}

pub(super) trait Join<G: Game> {
    /// Joins every batch that conflicts with what the task `by` needs.
    fn join(&self, need: Need, by: Joiner<G::Kind>);
}
