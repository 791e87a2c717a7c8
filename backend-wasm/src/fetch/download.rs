//! One read, and the requests that it takes. That is one, unless a range goes wrong.

use super::reply::Reply;
use core::cell::RefCell;
use core::ops::Range;
use framemill_core::assets::{Bytes, ErrorKind, Read, SourceError};
use std::rc::Rc;

const EVERYTHING: Range<u64> = 0..u64::MAX;

pub(super) struct Download {
    url: String,
    /// Shared with the timer that aborts a request when the read is cancelled.
    read: Rc<RefCell<Read>>,
    forbidden_is_missing: bool,
}

/// How a request for a range ended, short of a plain error.
enum Ranged {
    Done(Bytes),
    /// The server says that the range starts beyond the file, whose length it may give.
    Beyond(Option<u64>),
    /// No answer came, or not the bytes that the answer promised.
    Garbled(SourceError),
}

impl Download {
    pub(super) fn new(url: String, read: Read, forbidden_is_missing: bool) -> Self {
        Self { url, read: Rc::new(RefCell::new(read)), forbidden_is_missing }
    }

    pub(super) async fn run(self) {
        let result = self.get().await.map_err(|error| error.context(format!("GET {}", self.url)));
        // Each timer's share went with its reply; otherwise dropping the read would fail it.
        if let Some(read) = Rc::into_inner(self.read) {
            read.into_inner().finish(result);
        }
    }

    async fn get(&self) -> Result<Bytes, SourceError> {
        let range = self.read.borrow().range();
        let wanted = range.clone().map_or(EVERYTHING, |at| at.start..at.end.max(at.start));
        if range.is_some() {
            // A file that is stored gzipped has ranges of its gzipped bytes, which are of no use.
            // Another origin hides the encoding, and then that looks like any other failure.
            match self.get_range(&wanted).await? {
                Ranged::Done(bytes) => return Ok(bytes),
                _ if !self.has_plain_ranges().await => {}
                Ranged::Garbled(error) => return Err(error),
                Ranged::Beyond(length) => return self.beyond_the_end(&wanted, length).await,
            }
        }
        self.cut_from_whole(&self.request(None).await?, &wanted).await
    }

    async fn get_range(&self, wanted: &Range<u64>) -> Result<Ranged, SourceError> {
        // HTTP has no empty range.
        let asked = wanted.start..wanted.end.max(wanted.start.saturating_add(1));
        let reply = match self.request(Some(&asked)).await {
            Ok(reply) => reply,
            Err(error) => return Ok(Ranged::Garbled(error)),
        };
        let (first, mut length) = reply.content_range();
        match reply.status() {
            206 => {}
            416 => return Ok(Ranged::Beyond(length)),
            _ => return self.cut_from_whole(&reply, wanted).await.map(Ranged::Done),
        }
        let promised = reply.content_length();
        // If `Content-Range` is hidden, only its length can show that this is another range.
        let is_too_long = first.is_none() && promised > Some(asked.end - asked.start);
        let first = first.unwrap_or(wanted.start);
        if first > wanted.start || is_too_long || reply.is_encoded() {
            return Ok(Ranged::Garbled(reply.wrong_range(wanted)));
        }
        self.accept(&reply).await?;
        let (bytes, end) = match self.receive(&reply, first, wanted, asked.end).await {
            Err(error) if error.kind() == ErrorKind::Transient => {
                return Ok(Ranged::Garbled(error));
            }
            received => received?,
        };
        // A body that the browser has decoded is not as long as its header says.
        let is_short = end < asked.end;
        if promised.is_some_and(|sent| end - first > sent || (is_short && end - first < sent)) {
            return Ok(Ranged::Garbled(reply.wrong_range(wanted)));
        }
        // A short answer is right only at the end of the file.
        let needs_length = self.read.borrow().needs_length();
        if length.is_none() && (is_short || needs_length) {
            length = self.measure().await?;
        }
        if let Some(length) = length {
            if end < length.min(asked.end) {
                return Ok(Ranged::Garbled(reply.wrong_range(wanted)));
            }
            self.read.borrow().span(length)?;
        }
        Ok(Ranged::Done(bytes))
    }

    /// Takes the wanted bytes from an answer that is not a range. The read is not told the file's
    /// length, which is how a pack learns to ask for the whole file once instead.
    async fn cut_from_whole(
        &self,
        reply: &Reply,
        wanted: &Range<u64>,
    ) -> Result<Bytes, SourceError> {
        if !(200..300).contains(&reply.status()) {
            return Err(reply.refusal(self.forbidden_is_missing).await);
        }
        self.accept(reply).await?;
        let (bytes, end) = self.receive(reply, 0, wanted, wanted.end).await?;
        if reply.status() == 206 && reply.content_range() != (Some(0), Some(end)) {
            return Err(reply.wrong_range(wanted));
        }
        if end < wanted.start {
            self.read.borrow().span(end)?;
        }
        Ok(bytes)
    }

    async fn beyond_the_end(
        &self,
        wanted: &Range<u64>,
        mut length: Option<u64>,
    ) -> Result<Bytes, SourceError> {
        if length.is_none() {
            length = self.measure().await?;
        }
        match length {
            Some(length) if length <= wanted.start => {
                self.read.borrow().span(length).map(|_| Bytes::default())
            }
            _ => {
                let message = format!("the server answered 416 for bytes {wanted:?}");
                Err(SourceError::new(ErrorKind::Io, message))
            }
        }
    }

    /// Whether the first byte comes when it is asked for. That of a gzip stream decodes to nothing.
    async fn has_plain_ranges(&self) -> bool {
        let Ok(reply) = self.request(Some(&(0..1))).await else { return false };
        reply.status() == 206 && !reply.is_encoded() && matches!(reply.chunk().await, Ok(Some(_)))
    }

    /// The file's length where `Content-Range` is hidden: that of a range of all of it, which is
    /// aborted unread. `HEAD` would give the compressed length on some hosts, and a signed URL or a
    /// CORS rule may allow only `GET`.
    async fn measure(&self) -> Result<Option<u64>, SourceError> {
        let reply = self.request(Some(&EVERYTHING)).await?;
        match reply.status() {
            206 => Ok(reply.content_length()),
            200..300 => Ok(None),
            _ => Err(reply.refusal(self.forbidden_is_missing).await),
        }
    }

    async fn request(&self, range: Option<&Range<u64>>) -> Result<Reply, SourceError> {
        // Reserving nothing fails just if the read has been cancelled.
        self.read.borrow_mut().reserve(0)?;
        Reply::fetch(&self.url, range, &self.read).await
    }

    /// Makes sure that a successful answer is of the file, and notes its version.
    async fn accept(&self, reply: &Reply) -> Result<(), SourceError> {
        let is_page =
            reply.header("Content-Type").is_some_and(|kind| kind.starts_with("text/html"));
        if is_page && !self.read.borrow().path().to_ascii_lowercase().contains(".htm") {
            let message = "the server sent an HTML page instead, as some do for a missing file";
            let message = format!("{message}{}", reply.quote().await);
            return Err(SourceError::new(ErrorKind::NotFound, message));
        }
        // Another origin hides `ETag` unless it is exposed, but never `Last-Modified`.
        if let Some(version) = reply.header("ETag").or_else(|| reply.header("Last-Modified")) {
            self.read.borrow_mut().found_version(version);
        }
        Ok(())
    }

    /// Reads a body that starts at byte `first` of the file, up to `until` or its own end. Returns
    /// the wanted bytes of it, and how far into the file it came.
    async fn receive(
        &self,
        reply: &Reply,
        first: u64,
        wanted: &Range<u64>,
        until: u64,
    ) -> Result<(Bytes, u64), SourceError> {
        // The length is only a hint: it may be absent, or that of the compressed body.
        let hint = reply.content_length().unwrap_or(0);
        let expected = first.saturating_add(hint).min(wanted.end).saturating_sub(wanted.start);
        let mut bytes = Vec::new();
        grow(&mut bytes, expected, &mut self.read.borrow_mut())?;
        let mut position = first;
        while position < until {
            let Some(chunk) = reply.chunk().await? else { break };
            let inside =
                |offset: u64| offset.saturating_sub(position).min(chunk.length().into()) as u32;
            let part = chunk.subarray(inside(wanted.start), inside(wanted.end));
            position += u64::from(chunk.length());
            self.read.borrow().progress(position - first);
            let start = bytes.len();
            grow(&mut bytes, start as u64 + u64::from(part.length()), &mut self.read.borrow_mut())?;
            bytes.resize(start + part.length() as usize, 0);
            part.copy_to(&mut bytes[start..]);
        }
        bytes.shrink_to_fit();
        Ok((bytes.into(), position))
    }
}

/// Makes room for `needed` bytes, charging it first.
fn grow(bytes: &mut Vec<u8>, needed: u64, read: &mut Read) -> Result<(), SourceError> {
    let capacity = bytes.capacity() as u64;
    if needed <= capacity {
        return Ok(());
    }
    let mut room = needed.max(capacity + capacity / 2);
    match read.reserve(room) {
        // The slack must not push a file that fits over the limit.
        Err(error) if error.kind() == ErrorKind::TooLarge => {
            read.reserve(needed).map(|()| room = needed)?
        }
        other => other?,
    }
    let more = usize::try_from(room).unwrap_or(usize::MAX) - bytes.len();
    let no_room = |_| SourceError::new(ErrorKind::TooLarge, format!("no memory for {room} bytes"));
    bytes.try_reserve_exact(more).map_err(no_room)
}
