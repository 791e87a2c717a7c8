//! One pass over the list.
//!
//! Sound because the walk borrows the roster exclusively, and calls a task in order only after it
//! has joined every batch that reads that task's kind. A task that belongs to a batch is never
//! called here.

#![allow(unsafe_code)]

use super::Game;
use super::access::{Join, Mode, Need, RunState};
use super::batches::{Batches, with_batches};
use super::call::Callbacks;
use super::commands::Command;
use super::context::{Context, Runner, call_all};
use super::group::Group;
use super::ids::{Joiner, Stage, TaskIndex};
use super::report::Recorder;
use super::roster::Roster;
use alloc::vec::Vec;
use core::ops::Range;

struct Walk<'a, G: Game> {
    state: &'a RunState<'a, G>,
    stage: Stage,
    host: &'a mut G::Host,
    inbox: &'a mut Vec<Command<G>>,
    recorder: &'a Recorder<'a, G>,
}

/// Runs every task once. With `overlap` off, asynchronous tasks keep their rules but run in place.
pub(super) fn walk<G: Game>(
    roster: &mut Roster<G>,
    Callbacks { pool, world, host, inbox }: Callbacks<G>,
    stage: Stage,
    overlap: bool,
    recorder: &Recorder<G>,
) {
    let state = &RunState { pool, roster, world };
    let mut walk = Walk { state, stage, host, inbox, recorder };
    let groups = &state.roster.groups;
    if stage.allows_async && groups.iter().any(|group| group.with_rules > 0) {
        with_batches(state, recorder, stage, overlap, |batches| {
            (0..groups.len()).for_each(|group| walk.mixed(group, batches));
        });
    } else {
        groups.iter().for_each(|group| walk.in_order(group, 0..group.tasks.len(), None));
    }
}

impl<G: Game> Walk<'_, G> {
    /// Runs a group as stretches of tasks in order and batches.
    fn mixed(&mut self, at: usize, batches: &Batches<G>) {
        let group = &self.state.roster.groups[at];
        batches.reach(group.kind);
        let mut start = 0;
        while let Some(first) = group.entries.get(start) {
            let len = match &first.rules {
                None if group.with_rules == 0 => group.entries.len(),
                // Each task reads its own kind, so it must see the work of the one before it.
                Some(rules) if rules.reads.contains(&group.kind_id) => 1,
                rules => group.entries[start..].iter().take_while(|e| e.rules == *rules).count(),
            };
            if first.rules.is_some() {
                // The tasks may end in any order, so their commands get their place in line now.
                self.inbox.push(Command::Outboxes(TaskIndex { group: at, index: start }, len));
                batches.start(at, start..start + len);
            } else {
                // These tasks are about to change themselves, so no batch may still be reading them.
                batches.join(
                    Need::WriteKind(&group.kind_id),
                    Joiner { kind: group.kind, task: first.id },
                );
                self.in_order(group, start..start + len, Some(batches));
            }
            start += len;
        }
    }

    /// Runs tasks that are not outstanding, and that no batch reads.
    fn in_order(&mut self, group: &Group<G>, indices: Range<usize>, batches: Option<&dyn Join<G>>) {
        if indices.is_empty() {
            return;
        }
        let _span = self.state.pool.trace().span_of("task", &group.label);
        let began = self.recorder.own_time();
        let mode = Mode::InOrder { host: self.host, batches };
        let runner = Runner::Listed(&group.entries);
        let mut cx = Context::new(self.state, mode, group.kind, runner, indices.start, self.inbox);
        let tasks = &group.tasks[indices];
        match group.direct_calls() {
            // SAFETY: nothing outstanding uses them, and the group has only that function's type.
            Some(call_all) => unsafe { call_all(self.stage, tasks, &mut cx) },
            // SAFETY: nothing outstanding uses them.
            None => unsafe { call_all(self.stage, tasks, &mut cx, |task| task) },
        }
        self.recorder.ran_in_order(group.kind, began);
    }
}
