//! One source's reads and the threads that serve them. It decides; it starts and calls nothing.

use super::batch::{Answer, Batch, Slot, Target};
use super::monitor;
use framemill_core::assets::Read;
use std::collections::VecDeque;
use std::sync::Arc;

/// A read that has lasted this many of the monitor's looks, half a second, is *stuck*: its thread
/// no longer counts against the source's limit. Less would have a spinning disk seek between files.
const LOOKS_UNTIL_STUCK: u128 = 500 / monitor::INTERVAL.as_millis();
/// The most threads that a source has beyond its limit.
const MOST_STUCK: usize = 64;
/// A second try may succeed where the first hangs. Further ones wait for those two, or else the
/// retries of one file would in time take every thread.
const MOST_STUCK_ON_A_FILE: usize = 2;

#[derive(Default)]
pub(super) struct Queue {
    /// How many threads may serve it, apart from the stuck ones.
    pub(super) limit: usize,
    reads: VecDeque<Read>,
    /// Reads of files on which too many threads are stuck already.
    postponed: Vec<Read>,
    servers: Vec<Server>,
    /// Threads that have been asked for and are not yet among `servers`.
    starting: usize,
}

/// A thread that serves the queue, as the monitor last saw it.
struct Server {
    slot: Arc<Slot>,
    reads_begun: usize,
    state: State,
}

enum State {
    Moving,
    /// The monitor has taken the rest of its batch.
    Slow {
        target: Target,
        looks: u128,
    },
    Stuck {
        target: Target,
    },
}

impl Queue {
    pub(super) fn extend(&mut self, reads: impl IntoIterator<Item = Read>) {
        self.reads.extend(reads);
    }

    /// Returns reads to the front, since they are more urgent than those that came after them.
    pub(super) fn put_back(&mut self, reads: impl DoubleEndedIterator<Item = Read>) {
        reads.rev().for_each(|read| self.reads.push_front(read));
    }

    /// How many threads serve it or are about to, apart from the stuck ones.
    pub(super) fn active(&self) -> usize {
        self.starting + self.servers.len() - self.stuck().count()
    }

    fn stuck(&self) -> impl Iterator<Item = &Target> {
        self.servers.iter().filter_map(|server| match &server.state {
            State::Stuck { target } => Some(target),
            _ => None,
        })
    }

    /// How many more threads to ask for. Each must `join` or be `refused`.
    pub(super) fn claim_threads(&mut self) -> usize {
        let useful = self.reads.len().saturating_sub(self.starting);
        let below_limit = self.limit.saturating_sub(self.active());
        let all = self.starting + self.servers.len();
        let below_bound = self.limit.saturating_add(MOST_STUCK).saturating_sub(all);
        let count = useful.min(below_limit).min(below_bound);
        self.starting += count;
        count
    }

    /// A thread that was asked for will not come. Returns the reads that nobody is left to serve.
    pub(super) fn refused(&mut self) -> VecDeque<Read> {
        self.starting -= 1;
        if self.active() == 0 { std::mem::take(&mut self.reads) } else { VecDeque::new() }
    }

    pub(super) fn join(&mut self, slot: Arc<Slot>) {
        self.starting -= 1;
        self.servers.push(Server { slot, reads_begun: 0, state: State::Moving });
    }

    pub(super) fn leave(&mut self, slot: &Arc<Slot>) {
        self.servers.retain(|server| !Arc::ptr_eq(&server.slot, slot));
    }

    /// Gives a thread up to `most` reads, leaving their share to those that are starting. If it
    /// gets none, it must leave.
    pub(super) fn take(&mut self, most: usize, batch: &mut Batch) {
        // A thread that was stuck has been replaced by now.
        if self.active() > self.limit {
            return;
        }
        let count = most.min(self.reads.len().div_ceil(self.starting + 1));
        // Cancelled reads fail without reaching the source, which keeps `postponed` short.
        batch.unread.extend(self.postponed.extract_if(.., |read| read.is_cancelled()));
        if self.stuck().next().is_none() {
            batch.unread.extend(self.reads.drain(..count));
            return;
        }
        while batch.unread.len() < count
            && let Some(read) = self.reads.pop_front()
        {
            let stuck_on_it = self.stuck().filter(|target| target.is_that_of(&read)).count();
            if stuck_on_it < MOST_STUCK_ON_A_FILE {
                batch.unread.push_back(read);
            } else {
                self.postponed.push(read);
            }
        }
    }

    /// The monitor's look. It takes back the batch of each thread that is in the same read as at
    /// the last look, and returns the answers that those had made.
    pub(super) fn look(&mut self) -> Vec<Answer> {
        let mut unread = Vec::new();
        let mut answers = Vec::new();
        for server in &mut self.servers {
            match &mut server.state {
                State::Moving => {
                    let reads_begun = server.slot.reads_begun();
                    let has_moved = reads_begun != server.reads_begun;
                    server.reads_begun = reads_begun;
                    if !has_moved && let Some(batch) = server.slot.take() {
                        unread.extend(batch.unread);
                        answers.extend(batch.answers);
                        server.state = State::Slow { target: batch.current, looks: 1 };
                    }
                }
                State::Slow { looks, .. } if *looks < LOOKS_UNTIL_STUCK => *looks += 1,
                State::Slow { target, .. } => {
                    server.state = State::Stuck { target: std::mem::take(target) };
                }
                State::Stuck { .. } => {}
            }
        }
        self.put_back(unread.into_iter());
        answers
    }

    /// A thread whose batch the monitor took has returned from its read.
    pub(super) fn resume(&mut self, slot: &Arc<Slot>) {
        for server in self.servers.iter_mut().filter(|server| Arc::ptr_eq(&server.slot, slot)) {
            debug_assert!(!matches!(server.state, State::Moving));
            server.state = State::Moving;
        }
        let postponed = std::mem::take(&mut self.postponed);
        self.put_back(postponed.into_iter());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io_threads::lock;
    use framemill_core::assets::{Mounts, Source};
    use std::sync::Mutex;
    use std::task::{Context, Waker};

    struct Enqueue(Arc<Mutex<Queue>>);

    impl Source for Enqueue {
        fn read(&self, read: Read) {
            lock(&self.0).extend([read]);
        }
    }

    /// Plays threads that never return from a read, and returns how many the queue loses to them.
    fn threads_lost_to(paths: &[String]) -> usize {
        let queue = Arc::new(Mutex::new(Queue { limit: 2, ..Queue::default() }));
        let mounts = Mounts::new();
        mounts.mount("", Enqueue(queue.clone())).unwrap();
        let mut futures: Vec<_> = paths.iter().map(|path| Box::pin(mounts.read(path))).collect();
        for future in &mut futures {
            assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }

        let mut queue = lock(&queue);
        let mut hanging = Vec::new();
        for _ in 0..2 * LOOKS_UNTIL_STUCK * paths.len() as u128 {
            for _ in 0..queue.claim_threads() {
                let slot = Arc::new(Slot::default());
                let mut batch = Box::<Batch>::default();
                queue.join(slot.clone());
                queue.take(8, &mut batch);
                match batch.unread.pop_front() {
                    Some(read) => {
                        slot.put(batch, &read);
                        hanging.push(read);
                    }
                    None => queue.leave(&slot),
                }
            }
            assert!(queue.active() <= 2 && queue.look().is_empty());
        }
        assert_eq!(hanging.len() + queue.reads.len() + queue.postponed.len(), paths.len());
        hanging.len()
    }

    #[test]
    fn stuck_threads_are_replaced_up_to_a_bound() {
        let paths: Vec<_> = (0..100).map(|file| file.to_string()).collect();
        assert_eq!(threads_lost_to(&paths[..10]), 10);
        assert_eq!(threads_lost_to(&paths), 2 + MOST_STUCK);
    }

    #[test]
    fn retries_of_one_file_do_not_take_every_thread() {
        assert_eq!(threads_lost_to(&vec![String::from("same"); 20]), MOST_STUCK_ON_A_FILE);
    }
}
