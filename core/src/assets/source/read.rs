//! One read, on its way through a source.

use super::relay::Relayed;
use super::{Interest, InterestGuard, Relay};
use crate::assets::{AssetPath, Bytes, ErrorKind, Limits, SourceError};
use crate::sync::{Arc, AtomicBool, AtomicUsize, Ordering::Relaxed};
use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::ops::Range;
use foldhash::quality::FixedState;

/// Whoever started a read: a manager, or a future of [`Mounts`](super::Mounts).
pub(crate) trait Requester: Send + Sync {
    /// Asks that the read may hold `total` bytes.
    fn reserve(&self, read: u32, total: u64) -> bool;
    fn answer(&self, answers: &mut dyn Iterator<Item = Answer>);
}

/// What a read and its starter both see while it is in flight.
pub(crate) struct Signal {
    pub(crate) id: u32,
    requester: Arc<dyn Requester>,
    /// Written by the starter.
    cancelled: AtomicBool,
    /// Written by the starter.
    timed_out: AtomicBool,
    /// Written by the source.
    received: AtomicUsize,
}

impl Signal {
    pub(crate) fn new(id: u32, requester: Arc<dyn Requester>) -> Arc<Self> {
        Arc::new(Self {
            id,
            requester,
            cancelled: AtomicBool::new(false),
            timed_out: AtomicBool::new(false),
            received: AtomicUsize::new(0),
        })
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub(crate) fn time_out(&self) {
        self.timed_out.store(true, Relaxed);
    }

    pub(crate) fn received(&self) -> u64 {
        self.received.load(Relaxed) as u64
    }
}

/// The bytes of a read, or the work that will make them.
pub(crate) enum Payload {
    Ready(Bytes),
    Deferred(Box<dyn FnOnce() -> Result<Bytes, SourceError> + Send>),
}

impl Payload {
    pub(crate) fn into_bytes(self) -> Result<Bytes, SourceError> {
        match self {
            Self::Ready(bytes) => Ok(bytes),
            Self::Deferred(work) => work(),
        }
    }
}

/// How a read ended.
pub(crate) struct Answer {
    pub(crate) id: u32,
    /// The bytes, and how many to charge for them.
    pub(crate) result: Result<(Payload, u64), SourceError>,
    /// The bytes that a deferred payload holds until it is run, which are charged too.
    pub(crate) input_len: u64,
    /// The reservation that was refused, which overrides `result`.
    pub(crate) refused: Option<u64>,
    pub(crate) found_as: Option<AssetPath>,
    /// There if the source asked for an [`Interest`], whether the read succeeded or failed. Keep
    /// it for as long as a record made from this read exists.
    pub(crate) interest: Option<InterestGuard>,
}

#[derive(Clone, Copy)]
pub(crate) struct ReadPolicy {
    pub(crate) max_size: u64,
    pub(crate) spelling: Spelling,
    pub(crate) needs_fresh: bool,
}

impl Default for ReadPolicy {
    fn default() -> Self {
        Self {
            max_size: Limits::new().file_size(),
            spelling: Spelling::Lenient,
            needs_fresh: false,
        }
    }
}

/// What becomes of a file whose name differs by letter case or Unicode form.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spelling {
    /// It is read, with a warning.
    Lenient,
    /// It is an error.
    Strict,
    /// It is another file.
    Exact,
}

/// A request for a file or a range of it, which a [`Source`](super::Source) must finish.
///
/// A source finds the length, [reserves](Self::reserve) it, and only then allocates. When a method
/// here returns an error, stop and pass that error to [`finish`](Self::finish). Dropping a read
/// fails it.
pub struct Read {
    starter: Starter,
    path: AssetPath,
    /// Where the mount's prefix ends in `path`.
    offset: usize,
    range: Option<Range<u64>>,
    policy: ReadPolicy,
    granted: u64,
    input_len: u64,
    refused: Option<u64>,
    found_as: Option<AssetPath>,
    interest: Option<InterestGuard>,
}

/// Who is to have a read's answer.
enum Starter {
    Requester(Arc<Signal>),
    Source(Box<Relayed>),
    Answered,
}

impl Read {
    pub(crate) fn new(
        signal: Arc<Signal>,
        path: AssetPath,
        offset: usize,
        range: Option<Range<u64>>,
        policy: ReadPolicy,
        granted: u64,
    ) -> Self {
        let mut read = Self::started_by(Starter::Requester(signal), path, range);
        read.offset = offset;
        read.policy = policy;
        read.granted = granted;
        read
    }

    fn started_by(starter: Starter, path: AssetPath, range: Option<Range<u64>>) -> Self {
        Self {
            starter,
            path,
            offset: 0,
            range,
            policy: ReadPolicy::default(),
            granted: 0,
            input_len: 0,
            refused: None,
            found_as: None,
            interest: None,
        }
    }

    /// A read for one source to pass to another, whose answer goes to `relay`. Work that the other
    /// source leaves to [a job](Self::finish_in_job) runs at once instead.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// /// Serves the files of another source with their bits inverted.
    /// struct Inverted<S>(S);
    /// struct Invert(Read);
    ///
    /// impl<S: Source> Source for Inverted<S> {
    ///     fn read(&self, read: Read) {
    ///         let path = AssetPath::new(read.path()).expect("a read's path is canonical");
    ///         self.0.read(Read::relayed(path, read.range(), Invert(read)));
    ///     }
    /// }
    ///
    /// impl Relay for Invert {
    ///     fn reserve(&mut self, total: u64) -> Result<(), SourceError> {
    ///         self.0.reserve(2 * total)
    ///     }
    ///     fn progress(&self, received: u64) {
    ///         self.0.progress(received);
    ///     }
    ///     fn is_cancelled(&self) -> bool {
    ///         self.0.is_cancelled()
    ///     }
    ///     fn finish(self: Box<Self>, result: Result<Bytes, SourceError>, _: FileInfo) {
    ///         let invert = |bytes: Bytes| Vec::from_iter(bytes.iter().map(|byte| !byte)).into();
    ///         self.0.finish(result.map(invert));
    ///     }
    /// }
    ///
    /// # use framemill_core::jobs::*;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, Inverted(MemorySource::new().with("a", &[!b'A'])));
    /// let text = assets.load::<String>("a");
    /// assert_eq!(assets.wait(&text, &mut ())?, "A");
    /// # Ok::<(), AssetError>(())
    /// ```
    pub fn relayed(path: AssetPath, range: Option<Range<u64>>, relay: impl Relay) -> Self {
        let relayed =
            Relayed { relay: Box::new(relay), file: Default::default(), needs_length: false };
        Self::started_by(Starter::Source(Box::new(relayed)), path, range)
    }

    /// Makes a [relayed](Self::relayed) read [need the file's length](Self::needs_length).
    #[must_use]
    pub fn needing_length(mut self) -> Self {
        if let Starter::Source(relayed) = &mut self.starter {
            relayed.needs_length = true;
        }
        self
    }

    /// Makes the read [need a fresh copy](Self::needs_fresh_copy).
    #[must_use]
    pub fn needing_fresh_copy(mut self) -> Self {
        self.policy.needs_fresh = true;
        self
    }

    /// Whether the source should find the file's length and pass it to [`span`](Self::span), even
    /// if that takes more work. A source that has to fetch a whole file for any range of it should
    /// not, and is then asked for the whole file once.
    pub fn needs_length(&self) -> bool {
        matches!(&self.starter, Starter::Source(relayed) if relayed.needs_length)
    }

    /// Whether the file may have changed, as one that has been reloaded may. A source with a cache
    /// must then check that its copy is current.
    pub fn needs_fresh_copy(&self) -> bool {
        self.policy.needs_fresh
    }

    /// Reports something that changes whenever the file does, such as an `ETag`. It lets a pack
    /// see that two ranges are of the same file without a further read.
    pub fn found_version(&mut self, version: impl Hash) {
        if let Starter::Source(relayed) = &mut self.starter {
            relayed.file.get_mut().version = Some(FixedState::default().hash_one(version));
        }
    }

    /// The file's canonical path, relative to the source's root.
    pub fn path(&self) -> &str {
        &self.path[self.offset..]
    }

    /// The bytes asked for, or `None` for the whole file. The range may end beyond the file.
    pub fn range(&self) -> Option<Range<u64>> {
        self.range.clone()
    }

    /// The bytes to deliver from a file of `file_len` bytes. A [`Relay`] learns the length from this.
    ///
    /// # Errors
    ///
    /// If the range starts beyond the file.
    pub fn span(&self, file_len: u64) -> Result<Range<u64>, SourceError> {
        if let Starter::Source(relayed) = &self.starter {
            relayed.file.lock().length = Some(file_len);
        }
        match self.range {
            None => Ok(0..file_len),
            Some(Range { start, end }) if start <= file_len => {
                Ok(start..end.clamp(start, file_len))
            }
            Some(Range { start, .. }) => Err(SourceError::new(
                ErrorKind::Io,
                format!("the range starts at byte {start} of a file of {file_len}"),
            )),
        }
    }

    /// Charges `total` bytes, counting earlier calls, before the source allocates them. It never
    /// blocks. A source that does not know the length calls it again as data arrives.
    ///
    /// # Errors
    ///
    /// If `total` is over the file size limit, the read was cancelled, or the budget has no room
    /// yet. In the last case the manager makes room and starts the read again.
    pub fn reserve(&mut self, total: u64) -> Result<(), SourceError> {
        let limit = self.policy.max_size;
        if total > limit && !matches!(self.starter, Starter::Source(_)) {
            let message = format!("{total} bytes is over the file size limit of {limit}");
            return Err(SourceError::new(ErrorKind::TooLarge, message));
        }
        if self.is_cancelled() {
            return Err(SourceError::new(ErrorKind::Cancelled, "the read was cancelled"));
        }
        if total <= self.granted {
            return Ok(());
        }
        match &mut self.starter {
            Starter::Requester(signal) if !signal.requester.reserve(signal.id, total) => {
                // A file that keeps outgrowing its reservation must not restart once a chunk.
                let growing = signal.received() > 0;
                self.refused = Some(if growing { limit.min(total + total / 4) } else { total });
                return Err(SourceError::new(ErrorKind::Cancelled, "the read must wait for room"));
            }
            Starter::Source(relayed) => relayed.relay.reserve(total)?,
            Starter::Requester(_) | Starter::Answered => {}
        }
        self.granted = total;
        Ok(())
    }

    /// Reports the bytes received so far. A read whose count grows does not time out.
    pub fn progress(&self, received: u64) {
        match &self.starter {
            Starter::Requester(signal) => {
                signal.received.store(usize::try_from(received).unwrap_or(usize::MAX), Relaxed);
            }
            Starter::Source(relayed) => relayed.relay.progress(received),
            Starter::Answered => {}
        }
    }

    /// Whether nobody waits for the read any more. Drop it then, so that the manager can start
    /// another.
    pub fn is_cancelled(&self) -> bool {
        match &self.starter {
            Starter::Requester(signal) => signal.cancelled.load(Relaxed) || self.has_timed_out(),
            Starter::Source(relayed) => relayed.relay.is_cancelled(),
            Starter::Answered => true,
        }
    }

    /// Whether the read was cancelled for making no progress. A source that shares one transfer
    /// among several reads should then start that again.
    pub fn has_timed_out(&self) -> bool {
        matches!(&self.starter, Starter::Requester(signal) if signal.timed_out.load(Relaxed))
    }

    /// Reports that the file's real path, relative to the source's root, is `actual`, which
    /// differs by letter case or Unicode form. The manager warns once.
    ///
    /// # Errors
    ///
    /// Under strict names, or if the read [needs the exact name](Self::needs_exact_name).
    pub fn found_as(&mut self, actual: &str) -> Result<(), SourceError> {
        if actual == self.path() {
            return Ok(());
        }
        if self.needs_exact_name() {
            return Err(SourceError::not_found());
        }
        let actual = String::from(&self.path[..self.offset]) + actual;
        if self.policy.spelling == Spelling::Strict {
            let message = format!("the file is named {actual:?}, and names are strict");
            return Err(SourceError::new(ErrorKind::InvalidName, message));
        }
        self.found_as = Some(AssetPath::unchecked(&actual));
        Ok(())
    }

    /// Whether [`found_as`](Self::found_as) would fail. A source on a file system that ignores
    /// case checks the spelling when this is set.
    pub fn has_strict_names(&self) -> bool {
        self.policy.spelling != Spelling::Lenient
    }

    /// Whether code made the name, as for a generated asset that may have been saved. There is
    /// then no use in looking for a near one.
    pub fn needs_exact_name(&self) -> bool {
        self.policy.spelling == Spelling::Exact
    }

    /// A token that tells when nothing made from this read is left, whether it succeeds or fails.
    /// Until then, a change of the file is worth reporting from
    /// [`Source::tick`](super::Source::tick).
    pub fn interest(&mut self) -> Interest {
        self.interest.get_or_insert_default().interest()
    }

    /// Ends the read with the bytes asked for, reserving them if the source has not.
    pub fn finish(self, result: Result<Bytes, SourceError>) {
        self.send(result.map(with_length));
    }

    /// Ends several reads at the cost of one.
    pub fn finish_all(reads: impl IntoIterator<Item = (Self, Result<Bytes, SourceError>)>) {
        let mut requester: Option<Arc<dyn Requester>> = None;
        let reads = reads.into_iter();
        let mut answers = Vec::with_capacity(reads.size_hint().0);
        for (mut read, result) in reads {
            let Some((signal, answer)) = read.answer(result.map(with_length)) else { continue };
            if requester.as_ref().is_none_or(|requester| !Arc::ptr_eq(requester, &signal.requester))
                && let Some(requester) = requester.replace(signal.requester.clone())
            {
                requester.answer(&mut answers.drain(..));
            }
            answers.push(answer);
        }
        if let Some(requester) = requester {
            requester.answer(&mut answers.into_iter());
        }
    }

    /// Ends the read with `work` that makes its `len` bytes, such as inflating or verifying a
    /// checksum. That runs later in a background job, so it cannot hitch a frame.
    pub fn finish_in_job(
        self,
        len: u64,
        work: impl FnOnce() -> Result<Bytes, SourceError> + Send + 'static,
    ) {
        self.send(Ok((Payload::Deferred(Box::new(work)), len)));
    }

    /// Like [`finish_in_job`](Self::finish_in_job), for work that makes its bytes from others,
    /// such as compressed ones. Those stay charged while the job waits for its turn.
    pub fn finish_in_job_from(
        mut self,
        input: Bytes,
        len: u64,
        work: impl FnOnce(Bytes) -> Result<Bytes, SourceError> + Send + 'static,
    ) {
        self.input_len = input.len() as u64;
        self.finish_in_job(len, move || work(input));
    }

    pub(crate) fn send(mut self, result: Result<(Payload, u64), SourceError>) {
        self.reply(result);
    }

    fn reply(&mut self, result: Result<(Payload, u64), SourceError>) {
        if let Some((signal, answer)) = self.answer(result) {
            signal.requester.answer(&mut core::iter::once(answer));
        }
    }

    /// Ends the read, and returns the answer if that is for a requester. A relay has it at once.
    fn answer(
        &mut self,
        result: Result<(Payload, u64), SourceError>,
    ) -> Option<(Arc<Signal>, Answer)> {
        let result = result.and_then(|(payload, len)| {
            self.reserve(len.saturating_add(self.input_len))?;
            Ok((payload, len))
        });
        let signal = match core::mem::replace(&mut self.starter, Starter::Answered) {
            Starter::Requester(signal) => signal,
            Starter::Source(relayed) => {
                let bytes = result.and_then(|(payload, _)| payload.into_bytes());
                relayed.relay.finish(bytes, relayed.file.into_inner());
                return None;
            }
            Starter::Answered => return None,
        };
        let refused = self.refused.filter(|_| result.is_err());
        let answer = Answer {
            id: signal.id,
            result,
            input_len: self.input_len,
            refused,
            found_as: self.found_as.take(),
            interest: self.interest.take(),
        };
        Some((signal, answer))
    }
}

fn with_length(bytes: Bytes) -> (Payload, u64) {
    let len = bytes.len() as u64;
    (Payload::Ready(bytes), len)
}

impl Drop for Read {
    fn drop(&mut self) {
        if !matches!(self.starter, Starter::Answered) {
            self.reply(Err(SourceError::new(ErrorKind::Io, "the source dropped the read")));
        }
    }
}

impl fmt::Debug for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Read");
        debug.field("path", &self.path()).field("range", &self.range).finish_non_exhaustive()
    }
}
