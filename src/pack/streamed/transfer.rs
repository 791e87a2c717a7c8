//! Fetching one entry, or a part of one, and making sure that it is the directory's.
//!
//! A whole entry has its checksum for that. A part of a stored entry has none, so it is trusted
//! only if the source gives it the directory's version. Failing that, the copy of the checksum that
//! lies beside the data is read *after* the part: a pack that was replaced earlier has another there.

use super::layout::{Header, Layout};
use super::{Shared, changing, differ, replaced};
use crate::pack::damaged;
use crate::pack::entry::Entry;
use crate::pack::raw::LOCAL_HEADER;
use alloc::{boxed::Box, format};
use core::ops::Range;
use framemill_core::assets::{Bytes, ErrorKind, FileInfo, Read, ReadAt, Relay, SourceError};
use portable_atomic_util::Arc;

/// A part that starts within this many bytes of its entry's header is fetched together with that.
const NEAR: u64 = 4 << 10;

/// One read of the pack. It is the relay of each of its own reads in turn.
struct Transfer {
    read: Read,
    target: Target,
    step: Step,
}

struct Target {
    pack: Arc<Shared>,
    layout: Arc<Layout>,
    entry: Entry,
    /// The bytes of the entry that are wanted.
    span: Range<u64>,
}

/// What the read in flight is for.
enum Step {
    /// The header and all the data.
    Entry,
    /// The header, and the part too if that is near.
    Header,
    /// `is_trusted` says whether the header is known to be the directory's.
    Part { header: Header, is_trusted: bool },
    /// `version` is that of the file which the part came from.
    Checksum { header: Header, part: Bytes, version: Option<u64> },
}

enum Next {
    Read(Step),
    Unpack(Bytes),
    Deliver(Bytes),
}

pub(super) fn start(pack: Arc<Shared>, layout: Arc<Layout>, mut read: Read) {
    let found = layout.index.entry_for(&mut read);
    let (span, entry) = match found.and_then(|entry| Ok((read.span(entry.size)?, entry))) {
        Ok(found) => found,
        Err(error) => return read.finish(Err(error)),
    };
    // An entry that claims to be empty is still fetched, since only its checksum can confirm that.
    if span.is_empty() && entry.size > 0 {
        return read.finish(Ok(Bytes::default()));
    }
    let extent = layout.extent(&entry);
    if extent.end - extent.start < entry.packed_size.saturating_add(LOCAL_HEADER as u64) {
        return read.finish(Err(pack.blame(damaged("the entry runs into what follows it"))));
    }
    let step = if !entry.is_stored() || span == (0..entry.size) {
        Step::Entry
    } else if let Some(header) = layout.header(&entry) {
        Step::Part { header, is_trusted: true }
    } else {
        Step::Header
    };
    Transfer { read, target: Target { pack, layout, entry, span }, step }.send();
}

impl Transfer {
    fn send(mut self) {
        let range = self.target.range_for(&self.step);
        let length = range.end - range.start;
        // All the room is taken first, so that a lack of it wastes no request.
        let total = match self.step {
            Step::Entry if self.target.entry.is_stored() => length,
            Step::Entry | Step::Header => length.saturating_add(self.target.wanted()),
            Step::Part { .. } | Step::Checksum { .. } => {
                self.target.wanted().saturating_add(LOCAL_HEADER as u64)
            }
        };
        if let Err(error) = self.read.reserve(total) {
            return self.read.finish(Err(error));
        }
        let pack = self.target.pack.clone();
        // A cached checksum would say nothing about the file that the part came from.
        let needs_fresh_copy = matches!(self.step, Step::Checksum { .. });
        let read = Read::relayed(pack.path.clone(), Some(range), self);
        pack.source.read(if needs_fresh_copy { read.needing_fresh_copy() } else { read });
    }
}

impl Relay for Transfer {
    fn reserve(&mut self, total: u64) -> Result<(), SourceError> {
        self.read.reserve(total)
    }

    fn progress(&self, received: u64) {
        self.read.progress(received);
    }

    fn is_cancelled(&self) -> bool {
        self.read.is_cancelled()
    }

    fn finish(self: Box<Self>, result: Result<Bytes, SourceError>, file: FileInfo) {
        let Self { read, target, step } = *self;
        let wanted = target.wanted();
        match target.next(step, result, file) {
            Ok(Next::Read(step)) => Self { read, target, step }.send(),
            Ok(Next::Deliver(part)) => read.finish(Ok(part)),
            // A stored entry is cut out of its buffer in place, so there is no more to charge.
            Ok(Next::Unpack(bytes)) if target.entry.is_stored() => {
                read.finish_in_job(wanted, move || target.unpack(bytes, file));
            }
            Ok(Next::Unpack(bytes)) => {
                read.finish_in_job_from(bytes, wanted, move |bytes| target.unpack(bytes, file));
            }
            Err(error) => read.finish(Err(target.pack.blame(error))),
        }
    }
}

impl Target {
    fn wanted(&self) -> u64 {
        self.span.end - self.span.start
    }

    /// The bytes of the pack that a step reads.
    fn range_for(&self, step: &Step) -> Range<u64> {
        let extent = self.layout.extent(&self.entry);
        match step {
            Step::Entry => extent,
            Step::Header if self.span.start <= NEAR => {
                extent.start..extent.end - (self.entry.size - self.span.end)
            }
            Step::Header => extent.start..extent.start + LOCAL_HEADER as u64,
            Step::Part { header, .. } => {
                let start = header.data_start(&self.entry);
                start + self.span.start..start + self.span.end
            }
            Step::Checksum { header, .. } => header.checksum_place(&self.entry),
        }
    }

    /// What follows once the source has answered.
    fn next(
        &self,
        step: Step,
        result: Result<Bytes, SourceError>,
        file: FileInfo,
    ) -> Result<Next, SourceError> {
        // Before the result, since a range beyond the end of a shorter pack is an error too.
        if differ(file.length(), Some(self.layout.length)) {
            return Err(replaced());
        }
        let bytes = result?;
        let range = self.range_for(&step);
        if bytes.size() != range.end - range.start {
            return Err(self.explain(damaged("the entry runs past the end"), file));
        }
        let is_current = self.is_current(file);
        match step {
            Step::Entry => Ok(Next::Unpack(bytes)),
            Step::Header => {
                let latest = self.layout.extent(&self.entry).end - self.entry.size;
                let header = Header::parse(&bytes)
                    .filter(|header| header.data_start(&self.entry) <= latest)
                    .ok_or_else(|| self.misplaced(file))?;
                let step = Step::Part { header, is_trusted: is_current };
                let part = self.range_for(&step);
                if part.end > range.end {
                    return Ok(Next::Read(step));
                }
                // A copy, so that the part does not keep the bytes around it in memory.
                let part = (part.start - range.start) as usize..(part.end - range.start) as usize;
                self.next(step, Ok(bytes[part].to_vec().into()), file)
            }
            Step::Part { header, is_trusted } if is_trusted && is_current => {
                self.layout.remember(&self.entry, header);
                Ok(Next::Deliver(bytes))
            }
            // Another version may be the same bytes, deployed again, so that alone is no error.
            Step::Part { header, .. } => {
                Ok(Next::Read(Step::Checksum { header, part: bytes, version: file.version() }))
            }
            Step::Checksum { header, part, version } => {
                if !header.has_checksum(&self.entry, &bytes) {
                    return Err(self.misplaced(file));
                }
                if differ(file.version(), version) {
                    return Err(changing());
                }
                self.layout.remember(&self.entry, header);
                Ok(Next::Deliver(part))
            }
        }
    }

    /// Makes the wanted bytes from the entry's header and data, and verifies them.
    fn unpack(&self, bytes: Bytes, file: FileInfo) -> Result<Bytes, SourceError> {
        let entry = Entry { header: 0, ..self.entry };
        let unpacked = entry.locate(&bytes, &self.span).and_then(|place| {
            let place = place.start as usize..place.end as usize;
            let data = if entry.is_stored() { cut(bytes, place) } else { bytes.slice(place) };
            entry.unpack(data, self.span.clone())
        });
        unpacked.map_err(|error| self.pack.blame(self.explain(error, file)))
    }

    /// Whether an answer is known to be of the file that the directory came from.
    fn is_current(&self, file: FileInfo) -> bool {
        file.version().is_some() && file.version() == self.layout.version
    }

    fn misplaced(&self, file: FileInfo) -> SourceError {
        self.explain(damaged("the entry is not where the directory says"), file)
    }

    /// Bytes that do not fit the directory are damaged, or else they are another pack's.
    fn explain(&self, error: SourceError, file: FileInfo) -> SourceError {
        if error.kind() != ErrorKind::Io || self.is_current(file) {
            error
        } else if differ(file.version(), self.layout.version) {
            replaced()
        } else {
            SourceError::new(ErrorKind::Io, format!("{error}; or else {}", replaced()))
        }
    }
}

/// Moves `place` to the start of the buffer, which is aligned as that of a loose file is.
fn cut(bytes: Bytes, place: Range<usize>) -> Bytes {
    let mut bytes = bytes.into_vec();
    bytes.truncate(place.end);
    bytes.drain(..place.start);
    bytes.shrink_to_fit();
    bytes.into()
}
