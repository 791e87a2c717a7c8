//! Fetching a pack's directory: its length, then its end, then whatever more the parser needs.

use super::gate::Attempt;
use super::layout::Layout;
use super::pieces::{Parsed, Pieces};
use super::{Contents, Shared, changing, differ};
use crate::pack::end::USUAL_TAIL;
use alloc::{boxed::Box, format};
use core::ops::Range;
use framemill_core::assets::{
    Bytes, ErrorKind, FileInfo, Limits, Read, ReadAt, Relay, SourceError,
};
use portable_atomic_util::Arc;

/// An archive that needs more requests than this is so odd that fetching it whole is quicker.
const MOST_PIECES: usize = 12;

/// One attempt to open the pack. It is the relay of each of its reads in turn.
struct Opening {
    pack: Arc<Shared>,
    attempt: Attempt,
    step: Step,
    /// The bytes of the earlier reads, so that the progress of the waiting reads only grows.
    received: u64,
}

/// What the read in flight is for.
enum Step {
    Length,
    Piece { range: Range<u64>, pieces: Pieces, version: Option<u64> },
    Whole,
}

enum Next {
    Read(Step),
    Open(Contents),
}

pub(super) fn start_if_needed(pack: &Arc<Shared>) {
    if let Some(attempt) = pack.gate.begin_attempt() {
        Opening { pack: pack.clone(), attempt, step: Step::Length, received: 0 }.send();
    }
}

impl Opening {
    fn send(self) {
        let pack = self.pack.clone();
        let path = pack.path.clone();
        let read = match &self.step {
            // Asking for the last bytes at once would save a round trip, but HTTP's way to say so
            // costs a preflight at another origin, and no other source has one.
            Step::Length => Read::relayed(path, Some(0..1), self).needing_length(),
            Step::Piece { range, .. } => Read::relayed(path, Some(range.clone()), self),
            Step::Whole => Read::relayed(path, None, self),
        };
        // A cached directory could be that of an earlier pack, whose entries are gone.
        pack.source.read(read.needing_fresh_copy());
    }
}

impl Step {
    /// What follows once the source has answered.
    fn next(
        self,
        pack: &Shared,
        result: Result<Bytes, SourceError>,
        file: FileInfo,
    ) -> Result<Next, SourceError> {
        match self {
            Self::Length => {
                result?;
                let Some(length) = file.length() else {
                    return Ok(whole(pack, "its source does not serve ranges of it"));
                };
                let range = length.saturating_sub(USUAL_TAIL)..length;
                let pieces = Pieces::new(length);
                Ok(Next::Read(Self::Piece { range, pieces, version: file.version() }))
            }
            Self::Piece { range, mut pieces, version } => {
                if differ(file.length(), Some(pieces.size())) || differ(file.version(), version) {
                    return Err(changing());
                }
                let bytes = result?;
                if bytes.size() != range.end - range.start {
                    return Err(changing());
                }
                pieces.add(range.start, bytes);
                Ok(match pieces.parse(pack.options)? {
                    Parsed::Directory { index, start } => {
                        let layout = Layout::new(index, start, pieces.size(), version);
                        Next::Open(Contents::Directory(Arc::new(layout)))
                    }
                    Parsed::Needs(_) if pieces.count() == MOST_PIECES => {
                        whole(pack, "its directory cannot be checked in a few reads")
                    }
                    Parsed::Needs(range) => Next::Read(Self::Piece { range, pieces, version }),
                })
            }
            Self::Whole => Ok(Next::Open(Contents::Whole(pack.options.in_memory(result?)?))),
        }
    }
}

fn whole(pack: &Shared, why: &str) -> Next {
    log::warn!("the pack {} is fetched whole and kept in memory, since {why}", pack.path);
    Next::Read(Step::Whole)
}

impl Relay for Opening {
    /// What is fetched here belongs to the mount and outlasts any load, so no load is charged for it.
    fn reserve(&mut self, total: u64) -> Result<(), SourceError> {
        let limit = Limits::new().file_size();
        if total > limit {
            let message = format!("opening it takes {total} bytes, over the limit of {limit}");
            return Err(SourceError::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }

    fn progress(&self, received: u64) {
        self.pack.gate.progress(self.received.saturating_add(received));
    }

    fn is_cancelled(&self) -> bool {
        !self.pack.gate.is_wanted(self.attempt)
    }

    fn finish(self: Box<Self>, result: Result<Bytes, SourceError>, file: FileInfo) {
        if self.is_cancelled() {
            // Without a manager nothing ticks, and the cancelled reads would stay for good.
            self.pack.gate.drop_cancelled();
            return start_if_needed(&self.pack);
        }
        let Self { pack, attempt, step, received } = *self;
        let received = received + result.as_ref().map_or(0, Bytes::size);
        pack.gate.progress(received);
        match step.next(&pack, result, file) {
            Ok(Next::Read(step)) => Self { pack, attempt, step, received }.send(),
            Ok(Next::Open(contents)) => {
                for read in pack.gate.end_attempt(attempt, Some(&contents)) {
                    // A read that has made progress is taken to be of unknown size.
                    read.progress(0);
                    Shared::serve(&pack, contents.clone(), read);
                }
            }
            Err(error) => {
                let error = pack.blame(error);
                let waiting = pack.gate.end_attempt(attempt, None);
                Read::finish_all(waiting.into_iter().map(|read| (read, Err(error.clone()))));
            }
        }
    }
}
