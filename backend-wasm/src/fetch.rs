//! Files on a web server.

use crate::global::{self, Interval};
use core::cell::RefCell;
use core::ops::Range;
use framemill_core::assets::{Bytes, ErrorKind, Read, Save, SaveSink, Source, SourceError};
use js_sys::Uint8Array;
use std::{collections::BTreeSet, rc::Rc};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortController, Headers, ReadableStreamDefaultReader, ReadableStreamReadResult, RequestCache,
    RequestInit, Response,
};

/// How often a fetch looks whether it is still wanted. A timer does it, not the manager's tick, so
/// that it is also aborted when there is no manager any more.
const CANCEL_CHECK_MS: u32 = 50;
/// How much of an error page is quoted.
const QUOTED_BYTES: u32 = 200;

thread_local! {
    static FETCHED: RefCell<BTreeSet<Box<str>>> = const { RefCell::new(BTreeSet::new()) };
}

/// The files under a URL, read with `fetch`.
///
/// The manager bounds how many are in flight, retries transient failures and times out a silent
/// server. Names must match exactly, as servers require.
#[derive(Clone, Debug)]
pub struct Folder {
    base: String,
    query: String,
}

impl Folder {
    /// The files under `url`, which may be relative to the page. A query in it, such as `?v=2`,
    /// goes on every request.
    pub fn new(url: impl AsRef<str>) -> Self {
        let url = url.as_ref();
        let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let base = if base.is_empty() { "." } else { base.trim_end_matches('/') };
        Self { base: base.into(), query: query.into() }
    }

    /// Has no effect, since a server reports no changes. Call the manager's `reload` instead.
    #[must_use]
    pub fn watch(self) -> Self {
        self
    }

    /// Always false.
    pub fn is_watched(&self) -> bool {
        false
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.base.clone();
        for segment in path.split('/') {
            url += "/";
            url += &String::from(js_sys::encode_uri_component(segment));
        }
        url + &self.query
    }
}

impl Source for Folder {
    fn read(&self, read: Read) {
        let url = self.url(read.path());
        crate::on_page(|| {
            crate::spawn(async move {
                let read = Rc::new(RefCell::new(read));
                let result = fetch(&url, &read).await;
                let result = result
                    .map_err(|error| SourceError::new(error.kind(), format!("GET {url}: {error}")));
                // The timer's share went with `fetch`; otherwise dropping the read would fail it.
                if let Some(read) = Rc::into_inner(read) {
                    read.into_inner().finish(result);
                }
            })
        });
    }

    fn wait(&self) -> bool {
        false
    }
}

/// So that a game which saves to a folder compiles for the web. Every save fails, and says why.
impl SaveSink for Folder {
    fn save(&self, save: Save) {
        let message = "a browser cannot save to a `Folder`; mount a `SaveSink` of your own";
        save.finish(Err(SourceError::new(ErrorKind::Unsupported, message)));
    }
}

async fn fetch(url: &str, read: &Rc<RefCell<Read>>) -> Result<Bytes, SourceError> {
    let controller = AbortController::new().map_err(network)?;
    let check = Closure::<dyn Fn()>::new({
        let (read, controller) = (Rc::clone(read), controller.clone());
        move || {
            if read.borrow().is_cancelled() {
                controller.abort();
            }
        }
    });
    let _timer = Interval::start(check.as_ref().unchecked_ref(), CANCEL_CHECK_MS);

    let (options, headers) = (RequestInit::new(), Headers::new().map_err(network)?);
    if let Some(Range { start, end }) = read.borrow().range() {
        // HTTP has no empty range, and servers refuse an end beyond what they can count.
        let last = end.saturating_sub(1).max(start);
        let last = if last < 1 << 53 { last.to_string() } else { String::new() };
        headers.set("Range", &format!("bytes={start}-{last}")).map_err(network)?;
    }
    // A second read may be a reload, so the browser must ask the server whether its copy is stale.
    if FETCHED.with(|urls| !urls.borrow_mut().insert(url.into())) {
        options.set_cache(RequestCache::NoCache);
    }
    options.set_headers(&headers);
    options.set_signal(Some(&controller.signal()));
    let response = JsFuture::from(global::fetch(url, &options)).await.map_err(network)?;
    let result = receive(Reply::new(response.unchecked_into()), read).await;
    // Stops whatever of the body was not needed.
    controller.abort();
    result
}

async fn receive(reply: Reply, read: &RefCell<Read>) -> Result<Bytes, SourceError> {
    let wanted =
        read.borrow().range().map_or(0..u64::MAX, |range| range.start..range.end.max(range.start));
    let (sent_from, file_size) = reply.content_range();
    // Where in the file the body starts. A server may ignore the range and send all of it.
    let mut position = match (reply.response.status(), file_size) {
        (206, _) => sent_from.unwrap_or(wanted.start),
        (416, Some(size)) if size <= wanted.start => {
            return read.borrow().span(size).map(|_| Bytes::default());
        }
        (200..300, _) => 0,
        _ => return Err(reply.refusal().await),
    };
    if position > wanted.start {
        return Err(wrong_range(&reply, &wanted));
    }
    let is_page = reply.header("Content-Type").is_some_and(|kind| kind.starts_with("text/html"));
    if is_page && !read.borrow().path().to_ascii_lowercase().contains(".htm") {
        let message = "the server sent an HTML page instead, as some do for a missing file";
        return Err(SourceError::new(
            ErrorKind::NotFound,
            format!("{message}{}", reply.quote().await),
        ));
    }

    // The length is only a hint: it may be absent, or that of the compressed body.
    let hint =
        reply.header("Content-Length").and_then(|length| length.parse().ok()).unwrap_or(0_u64);
    let mut bytes = Vec::new();
    let expected = position.saturating_add(hint).min(wanted.end).saturating_sub(wanted.start);
    grow(&mut bytes, expected, &mut read.borrow_mut())?;
    while position < wanted.end {
        let Some(chunk) = reply.chunk().await? else { break };
        let inside =
            |offset: u64| offset.saturating_sub(position).min(chunk.length().into()) as u32;
        let part = chunk.subarray(inside(wanted.start), inside(wanted.end));
        position += u64::from(chunk.length());
        read.borrow().progress(position - sent_from.unwrap_or(0).min(position));
        let start = bytes.len();
        grow(&mut bytes, start as u64 + u64::from(part.length()), &mut read.borrow_mut())?;
        bytes.resize(start + part.length() as usize, 0);
        part.copy_to(&mut bytes[start..]);
    }
    if file_size.is_some_and(|size| position < size.min(wanted.end)) {
        return Err(wrong_range(&reply, &wanted));
    }
    read.borrow().span(position)?;
    bytes.shrink_to_fit();
    Ok(bytes.into())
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

struct Reply {
    response: Response,
    body: Option<ReadableStreamDefaultReader>,
}

impl Reply {
    fn new(response: Response) -> Self {
        Self { body: response.body().map(|body| body.get_reader().unchecked_into()), response }
    }

    fn header(&self, name: &str) -> Option<String> {
        self.response.headers().get(name).ok().flatten()
    }

    /// The first byte sent and the file's size, as far as the server says and CORS lets us see.
    fn content_range(&self) -> (Option<u64>, Option<u64>) {
        let header = self.header("Content-Range").unwrap_or_default();
        let (range, size) = header.trim_start_matches("bytes ").split_once('/').unwrap_or_default();
        (range.split('-').next().and_then(|first| first.parse().ok()), size.parse().ok())
    }

    async fn chunk(&self) -> Result<Option<Uint8Array>, SourceError> {
        let Some(body) = &self.body else { return Ok(None) };
        let cut = |error| {
            SourceError::new(
                ErrorKind::Transient,
                format!("the body was cut short ({})", describe(error)),
            )
        };
        let result: ReadableStreamReadResult =
            JsFuture::from(body.read()).await.map_err(cut)?.unchecked_into();
        Ok(result.get_value().dyn_into().ok())
    }

    /// The start of the body, to end a message with.
    async fn quote(&self) -> String {
        let Ok(Some(chunk)) = self.chunk().await else { return String::new() };
        let start = chunk.subarray(0, QUOTED_BYTES).to_vec();
        format!(": \"{}\"", String::from_utf8_lossy(&start).trim().replace(char::is_control, " "))
    }

    async fn refusal(&self) -> SourceError {
        let status = self.response.status();
        let kind = match status {
            404 | 410 => ErrorKind::NotFound,
            408 | 425 | 429 | 500 | 502..=504 => ErrorKind::Transient,
            _ => ErrorKind::Io,
        };
        let line = format!("{status} {}", self.response.status_text());
        SourceError::new(kind, format!("the server answered {}{}", line.trim(), self.quote().await))
    }
}

fn wrong_range(reply: &Reply, wanted: &Range<u64>) -> SourceError {
    let sent = reply.header("Content-Range").unwrap_or_default();
    SourceError::new(ErrorKind::Io, format!("asked for bytes {wanted:?}, the server sent {sent}"))
}

fn describe(error: JsValue) -> String {
    error.dyn_ref::<js_sys::Error>().map_or_else(String::new, |error| error.message().into())
}

/// Browsers do not tell a page which of these it was.
fn network(error: JsValue) -> SourceError {
    let message =
        format!("no answer ({}): the network is down, or CORS forbids it", describe(error));
    SourceError::new(ErrorKind::Transient, message)
}
