//! Reaches tasks between walks, when no batch is outstanding.
//!
//! Sound because nothing runs on another thread then. A callback's task is reached through an
//! exclusive borrow of the roster, and its context never gives that task out again. Any other
//! reference is shared, and borrows the list, so no run can start while it lives.

#![allow(unsafe_code)]

use super::access::{Mode, RunState};
use super::commands::Command;
use super::context::{Context, Runner};
use super::error::Denied;
use super::group::Entry;
use super::ids::{TaskId, TaskIndex, Which};
use super::roster::Roster;
use super::{Game, Task};
use crate::jobs::Pool;
use alloc::vec::Vec;
use core::any::Any;

/// Runs callbacks between walks, when nothing is outstanding.
pub(super) struct Callbacks<'a, G: Game> {
    pub(super) pool: &'a Pool,
    pub(super) world: &'a mut G::World,
    pub(super) host: &'a mut G::Host,
    pub(super) inbox: &'a mut Vec<Command<G>>,
}

impl<G: Game> Callbacks<'_, G> {
    /// Calls each task that `which` picks and `wanted` accepts.
    pub(super) fn call_each(
        &mut self,
        roster: &mut Roster<G>,
        which: Which<G::Kind>,
        wanted: impl Fn(&Entry<G>) -> bool,
        callback: impl Fn(&mut dyn Task<G>, &mut Context<G>) -> Result<(), Denied>,
    ) {
        for at in roster.select(which).filter(|&at| wanted(roster.entry(at))) {
            let group = &roster.groups[at.group];
            // SAFETY: the roster is borrowed exclusively, and the context never yields the running task.
            let task = unsafe { &mut **group.tasks[at.index].get() };
            let runner = Runner::Listed(&group.entries);
            self.with_context(roster, group.kind, runner, at.index, |cx| callback(task, cx));
        }
    }

    /// Calls a task that has left the roster.
    pub(super) fn call_killed(
        &mut self,
        roster: &mut Roster<G>,
        kind: G::Kind,
        id: TaskId,
        callback: impl FnOnce(&mut Context<G>) -> Result<(), Denied>,
    ) {
        self.with_context(roster, kind, Runner::Killed(id), 0, callback);
    }

    fn with_context(
        &mut self,
        roster: &Roster<G>,
        kind: G::Kind,
        runner: Runner<G>,
        index: usize,
        callback: impl FnOnce(&mut Context<G>) -> Result<(), Denied>,
    ) {
        let state = &RunState { pool: self.pool, roster, world: self.world };
        let mode = Mode::InOrder { host: self.host, batches: None };
        // Nothing is denied to a task in order.
        let _ = callback(&mut Context::new(state, mode, kind, runner, index, self.inbox));
    }
}

impl<G: Game> Roster<G> {
    /// A task, between runs.
    pub(super) fn task(&self, at: TaskIndex) -> &dyn Any {
        // SAFETY: this is called only through `&TaskList`, and a run borrows the list exclusively.
        unsafe { &**self.groups[at.group].tasks[at.index].get() }
    }
}
