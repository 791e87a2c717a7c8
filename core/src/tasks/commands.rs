//! Spawns, kills and events: buffered while tasks run, and applied in list order afterwards.

use super::context::Stagehand;
use super::group::Entry;
use super::roster::{Boxed, Newcomer, Roster, Spot};
use super::{Game, TaskError, TaskId, Which};
use crate::jobs::Pool;
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};

pub(super) enum Command<G: Game> {
    Spawn(Newcomer<G>),
    Kill(Which<G::Kind>),
    Send(Which<G::Kind>, G::Event),
    Start(TaskId),
    Stop(G::Kind, TaskId, Boxed<G>),
    Fail(Box<TaskError>),
    /// Holds the place of what these asynchronous tasks ask for, until the walk ends.
    Outboxes(Spot, usize),
}

/// What has been asked for and not yet done.
pub(super) struct Commands<G: Game> {
    queue: VecDeque<Command<G>>,
    /// Where tasks that run in order put theirs.
    pub(super) inbox: Vec<Command<G>>,
}

impl<G: Game> Commands<G> {
    pub(super) fn new() -> Self {
        Self { queue: VecDeque::new(), inbox: Vec::new() }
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

    /// Applies what has been asked for so far, and returns the first error. What callbacks ask for in
    /// turn waits for the next call, so two tasks that answer each other's events cannot hang a frame.
    pub(super) fn apply(
        &mut self,
        (roster, capacity): (&mut Roster<G>, usize),
        (pool, world, host): (&Pool, &mut G::World, &mut G::Host),
    ) -> Result<(), TaskError> {
        self.gather(roster);
        let mut first_error = None;
        while let Some(command) = self.queue.pop_front() {
            let mut hand = Stagehand { pool, world, host, inbox: &mut self.inbox };
            match command {
                Command::Spawn(newcomer) if roster.len() >= capacity => {
                    first_error
                        .get_or_insert(TaskError::Full { task: newcomer.type_name, capacity });
                }
                Command::Spawn(newcomer) => {
                    self.queue.push_front(Command::Start(roster.insert(newcomer)));
                }
                Command::Start(id) => {
                    if let Some(spot) = roster.locate(id) {
                        roster.entry_mut(spot).started = true;
                        hand.call(roster, spot, |task, cx| task.start(cx));
                    }
                }
                Command::Kill(which) => {
                    // Their stops come next, in list order.
                    let waiting = self.queue.len();
                    roster.kill(which, |kind, entry, task| {
                        self.queue.extend(stop(kind, entry, task))
                    });
                    self.queue.rotate_right(self.queue.len() - waiting);
                }
                Command::Stop(kind, id, mut task) => {
                    hand.call_killed(roster, (kind, id), |cx| task.stop(cx));
                }
                Command::Send(which, event) => {
                    hand.call_each(
                        roster,
                        which,
                        |entry| entry.started,
                        |task, cx| task.event(&event, cx),
                    );
                }
                Command::Fail(error) => _ = first_error.get_or_insert(*error),
                Command::Outboxes(..) => unreachable!("outboxes never leave the inbox"),
            }
        }
        first_error.map_or(Ok(()), Err)
    }
}

/// A task that never started is dropped without a stop.
pub(super) fn stop<G: Game>(kind: G::Kind, entry: &Entry<G>, task: Boxed<G>) -> Option<Command<G>> {
    entry.started.then(|| Command::Stop(kind, entry.id, task))
}
