//! What the reads of one name saw, and whether the file has changed since.

use crate::folder::file_time::FileTime;
use framemill_core::assets::Interest;
use std::time::{Instant, SystemTime};

/// What can be known of a file without reading it.
#[derive(Clone, PartialEq)]
pub(super) enum Stamp {
    /// It does not exist, or cannot be opened.
    Missing,
    File {
        len: u64,
        modified: Option<SystemTime>,
        /// The real name, if it differs. Correcting it is an edit under strict names.
        actual: Option<String>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    Unreadable,
    Hash(u64),
}

/// What one read saw.
pub(super) enum Seen {
    Whole(Contents),
    /// A file that is read in ranges may be far too large to hash.
    Range(Stamp),
    /// The file may well be there: over the size limit, or misnamed under strict names.
    Failure(Stamp),
}

#[derive(Default)]
pub(super) struct Entry {
    /// These three are the latest of each kind of [`Seen`].
    whole: Option<Contents>,
    range: Option<Stamp>,
    failure: Option<Stamp>,
    /// Reads have seen different files, so some asset is out of date whatever is there now.
    is_mixed: bool,
    polled: Option<Polled>,
    interests: Vec<Interest>,
    reading: usize,
    /// When to look at the file. `Served` keeps its schedule in step with this.
    pub(super) due: Option<Instant>,
    /// A writer has the file open, and has until then to close it.
    pub(super) writer_deadline: Option<Instant>,
}

struct Polled {
    stamp: Stamp,
    time: FileTime,
    /// Any edit since that poll would have changed the stamp.
    is_settled: bool,
}

impl Polled {
    fn new(stamp: Stamp) -> Self {
        let time = FileTime::new(match stamp {
            Stamp::Missing => None,
            Stamp::File { modified, .. } => modified,
        });
        Self { is_settled: stamp == Stamp::Missing || time.is_settled(), stamp, time }
    }
}

/// What a poll makes of a file.
pub(super) enum Verdict {
    Same,
    /// Its time is too recent to prove that it is the same.
    Unsure,
    Changed,
}

impl Entry {
    /// Whether a read is in flight, or anything made from one is left.
    pub(super) fn is_wanted(&mut self) -> bool {
        while self.interests.pop_if(|interest| interest.is_over()).is_some() {}
        !self.interests.is_empty()
    }

    pub(super) fn is_being_read(&self) -> bool {
        self.reading > 0
    }

    pub(super) fn needs_contents(&self) -> bool {
        self.whole.is_some()
    }

    pub(super) fn begin_read(&mut self, interest: Interest) {
        if !self.is_wanted() {
            // What earlier reads saw is in no asset, so nothing can be out of date.
            *self =
                Self { due: self.due, writer_deadline: self.writer_deadline, ..Self::default() };
        }
        // Pruning only a full list, and then leaving room, costs each read a constant.
        if self.interests.len() == self.interests.capacity() {
            self.interests.retain(|interest| !interest.is_over());
            self.interests.reserve(self.interests.len());
        }
        self.interests.push(interest);
        self.reading += 1;
    }

    /// `before` was taken before the read, which saw nothing if it was cancelled. Returns whether
    /// the file needs a look even if no event comes.
    pub(super) fn end_read(&mut self, before: Stamp, seen: Option<Seen>) -> bool {
        self.reading -= 1;
        self.is_mixed |= match seen {
            None => false,
            Some(Seen::Whole(contents)) => {
                // The contents are the better test from now on, as they ignore a mere touch.
                let failed_on_another = self.failure.take().is_some_and(|stamp| stamp != before);
                replace(&mut self.whole, contents) || failed_on_another
            }
            Some(Seen::Range(stamp)) => replace(&mut self.range, stamp),
            Some(Seen::Failure(stamp)) => replace(&mut self.failure, stamp),
        };
        self.polled.get_or_insert_with(|| Polled::new(before));
        self.is_mixed
    }

    pub(super) fn saved(&mut self, contents: Contents) {
        self.whole = Some(contents);
        // The asset was generated, or came from another mount, since this one lacked the file.
        self.failure = None;
    }

    pub(super) fn poll(&mut self, stamp: Stamp) -> Verdict {
        match &mut self.polled {
            Some(polled) if polled.stamp == stamp && polled.is_settled => Verdict::Same,
            Some(polled) if polled.stamp == stamp => {
                polled.is_settled = polled.time.is_settled();
                Verdict::Unsure
            }
            _ => {
                self.polled = Some(Polled::new(stamp));
                Verdict::Changed
            }
        }
    }

    /// Takes note of the file as it is now, and returns whether any read saw something else.
    pub(super) fn compare(&mut self, stamp: Stamp, contents: Option<Contents>) -> bool {
        let mut has_changed = std::mem::take(&mut self.is_mixed);
        if let Some(contents) = contents {
            has_changed |= replace(&mut self.whole, contents);
        }
        for seen in [&mut self.range, &mut self.failure] {
            if seen.is_some() {
                has_changed |= replace(seen, stamp.clone());
            }
        }
        has_changed
    }
}

/// Returns whether there was an old value, and it differed.
fn replace<T: PartialEq>(slot: &mut Option<T>, new: T) -> bool {
    let differs = slot.as_ref().is_some_and(|old| *old != new);
    *slot = Some(new);
    differs
}
