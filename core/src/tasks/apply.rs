//! Applies spawns, kills and events in list order, between walks.

use super::Game;
use super::call::Callbacks;
use super::commands::Command;
use super::error::TaskError;
use super::group::Entry;
use super::roster::Roster;
use crate::jobs::Pool;
use alloc::{collections::VecDeque, vec::Vec};

/// What has been asked for and not yet done.
pub(super) struct Commands<G: Game> {
    queue: VecDeque<Command<G>>,
    /// Where tasks that run in order put theirs.
    pub(super) inbox: Vec<Command<G>>,
    /// The number of the event that is being delivered, or will be next.
    event_number: u64,
    /// The first error that the caller has not been given. It is kept here to outlast a panic.
    first_error: Option<TaskError>,
}

impl<G: Game> Commands<G> {
    pub(super) fn new() -> Self {
        Self { queue: VecDeque::new(), inbox: Vec::new(), event_number: 1, first_error: None }
    }

    /// Queues a command from outside a run.
    pub(super) fn push(&mut self, command: Command<G>) {
        self.inbox.push(command);
    }

    /// Moves the inbox to the queue, with each outbox in its place. `roster` is as the walk left it.
    pub(super) fn gather(&mut self, roster: &mut Roster<G>) {
        for command in self.inbox.drain(..) {
            if let Command::Outboxes(first, len) = command {
                let entries = &mut roster.groups[first.group].entries[first.index..][..len];
                self.queue.extend(entries.iter_mut().flat_map(|e| e.outbox.get_mut().drain(..)));
            } else {
                self.queue.push_back(command);
            }
        }
    }

    /// Returns the first error since the last call.
    pub(super) fn take_error(&mut self) -> Result<(), TaskError> {
        self.first_error.take().map_or(Ok(()), Err)
    }

    /// Applies what has been asked for so far. What callbacks ask for in turn waits for the next call,
    /// so two tasks that answer each other's events cannot hang a frame.
    ///
    /// Any callback or destructor may panic, so all that is left to do stays in `self`, and the next
    /// call goes on from there.
    pub(super) fn apply(
        &mut self,
        roster: &mut Roster<G>,
        capacity: usize,
        pool: &Pool,
        world: &mut G::World,
        host: &mut G::Host,
    ) {
        self.gather(roster);
        let mut callbacks = Callbacks { pool, world, host, inbox: &mut self.inbox };
        loop {
            // An event may be for many tasks, so it leaves the queue only when all have had it. Each
            // is marked before its call, so none gets the event twice, not even one that panicked.
            if let Some(Command::Send(which, event)) = self.queue.front() {
                let number = self.event_number;
                let is_due =
                    |entry: &Entry<G>| entry.started && entry.last_event.replace(number) != number;
                callbacks.call_each(roster, *which, is_due, |task, cx| task.event(event, cx));
                self.event_number += 1;
            }
            let Some(command) = self.queue.pop_front() else { return };
            match command {
                Command::Send(..) => {}
                Command::Spawn(new) if roster.len() >= capacity => {
                    self.first_error
                        .get_or_insert(TaskError::Full { task: new.type_name, capacity });
                }
                Command::Spawn(new) => self.queue.push_front(Command::Start(roster.insert(new))),
                Command::Start(id) => {
                    if let Some(at) = roster.locate(id) {
                        roster.entry_mut(at).started = true;
                        callbacks.call_each(roster, id.into(), |_| true, |task, cx| task.start(cx));
                    }
                }
                Command::Kill(which) => {
                    // A destructor that panicked here would spare the remaining tasks, so each task
                    // is dropped by a command of its own. Those come next, in list order.
                    let waiting = self.queue.len();
                    roster.kill(which, |kind, entry, task| {
                        self.queue.push_back(if entry.started {
                            Command::Stop(kind, entry.id, task)
                        } else {
                            Command::Discard(task)
                        });
                    });
                    self.queue.rotate_right(self.queue.len() - waiting);
                }
                Command::Stop(kind, id, mut task) => {
                    callbacks.call_killed(roster, kind, id, |cx| task.stop(cx));
                }
                Command::Discard(task) => drop(task),
                Command::Fail(error) => _ = self.first_error.get_or_insert(*error),
                Command::Outboxes(..) => unreachable!("outboxes never leave the inbox"),
            }
        }
    }
}
