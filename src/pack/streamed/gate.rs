//! Where reads wait for the directory, and which attempt to fetch it is the current one.
//!
//! The allocator may block and a read's end runs the manager, so neither happens under the lock.

use super::Contents;
use alloc::vec::Vec;
use core::mem;
use framemill_core::assets::{ErrorKind, Read, SourceError};
use spin::mutex::SpinMutex;

pub(super) struct Gate(SpinMutex<State>);

enum State {
    Shut(Line),
    Open(Contents),
}

#[derive(Default)]
struct Line {
    waiting: Vec<Read>,
    /// One that has been given up may still be with its source, which is why they are numbered.
    current: Option<Attempt>,
    attempts: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Attempt(u32);

impl Gate {
    pub(super) fn new() -> Self {
        Self(SpinMutex::new(State::Shut(Line::default())))
    }

    pub(super) fn contents(&self) -> Option<Contents> {
        match &*self.0.lock() {
            State::Shut(_) => None,
            State::Open(contents) => Some(contents.clone()),
        }
    }

    /// Gives the read back if the pack is open, and otherwise keeps it.
    pub(super) fn enter(&self, read: Read) -> Option<(Contents, Read)> {
        let mut spare = Vec::new();
        loop {
            let mut state = self.0.lock();
            let waiting = match &mut *state {
                State::Open(contents) => return Some((contents.clone(), read)),
                State::Shut(line) => &mut line.waiting,
            };
            let len = waiting.len();
            if spare.capacity() > len {
                spare.append(waiting);
                mem::swap(&mut spare, waiting);
            }
            if len < waiting.capacity() {
                waiting.push(read);
                return None;
            }
            drop(state);
            spare = Vec::with_capacity(2 * len + 1);
        }
    }

    /// A new attempt, if reads are waiting and none is under way.
    pub(super) fn begin_attempt(&self) -> Option<Attempt> {
        self.with_line(|line| {
            if line.current.is_some() || line.waiting.is_empty() {
                return None;
            }
            line.attempts = line.attempts.wrapping_add(1);
            line.current = Some(Attempt(line.attempts));
            line.current
        })
    }

    /// Ends the reads that nobody waits for, which frees their slots in the manager.
    pub(super) fn drop_cancelled(&self) {
        while let Some(read) = self.with_line(Line::take_cancelled) {
            read.finish(Err(SourceError::new(ErrorKind::Cancelled, "the read was cancelled")));
        }
    }

    /// Once this is false it stays so. A read that comes later therefore starts a new attempt, and
    /// never gets the error of one that its source has begun to abort.
    pub(super) fn is_wanted(&self, attempt: Attempt) -> bool {
        let wanted = self.with_line(|line| {
            if line.current == Some(attempt) && line.waiting.iter().all(Read::is_cancelled) {
                line.current = None;
            }
            line.current
        });
        wanted == Some(attempt)
    }

    /// Keeps the waiting reads from timing out while the directory is arriving.
    pub(super) fn progress(&self, received: u64) {
        if let State::Shut(line) = &*self.0.lock() {
            line.waiting.iter().for_each(|read| read.progress(received));
        }
    }

    /// Ends an attempt, which has failed if it has no contents. Returns the reads to answer.
    pub(super) fn end_attempt(&self, attempt: Attempt, contents: Option<&Contents>) -> Vec<Read> {
        let mut state = self.0.lock();
        let State::Shut(line) = &mut *state else { return Vec::new() };
        if line.current != Some(attempt) {
            return Vec::new();
        }
        line.current = None;
        let waiting = mem::take(&mut line.waiting);
        if let Some(contents) = contents {
            *state = State::Open(contents.clone());
        }
        waiting
    }

    fn with_line<R>(&self, change: impl FnOnce(&mut Line) -> Option<R>) -> Option<R> {
        match &mut *self.0.lock() {
            State::Shut(line) => change(line),
            State::Open(_) => None,
        }
    }
}

impl Line {
    fn take_cancelled(&mut self) -> Option<Read> {
        let read = self.waiting.remove(self.waiting.iter().position(Read::is_cancelled)?);
        // Every waiting read is told of the attempt's progress, so a time-out means that it is stuck.
        if read.has_timed_out() || self.waiting.is_empty() {
            self.current = None;
        }
        Some(read)
    }
}
