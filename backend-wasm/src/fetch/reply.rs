//! One request, and what its answer says.

use super::address;
use crate::global::{self, Interval};
use core::cell::RefCell;
use core::ops::Range;
use core::time::Duration;
use framemill_core::assets::{ErrorKind, Read, SourceError};
use js_sys::{Date, Uint8Array};
use std::rc::Rc;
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

pub(super) struct Reply {
    response: Response,
    body: Option<ReadableStreamDefaultReader>,
    _abort: Abort,
}

/// Aborts a request when its read is cancelled. Dropping it stops whatever of the body is left.
struct Abort {
    controller: AbortController,
    /// Before `_check`, so that it stops before its function is freed.
    _timer: Interval,
    _check: Closure<dyn Fn()>,
}

impl Abort {
    fn new(read: &Rc<RefCell<Read>>) -> Result<Self, JsValue> {
        let controller = AbortController::new()?;
        let check = Closure::<dyn Fn()>::new({
            let read = Rc::clone(read);
            let controller = controller.clone();
            move || {
                if read.borrow().is_cancelled() {
                    controller.abort();
                }
            }
        });
        let timer = Interval::start(check.as_ref().unchecked_ref(), CANCEL_CHECK_MS);
        Ok(Self { controller, _timer: timer, _check: check })
    }
}

impl Drop for Abort {
    fn drop(&mut self) {
        self.controller.abort();
    }
}

impl Reply {
    /// `range` is not empty.
    pub(super) async fn fetch(
        url: &str,
        range: Option<&Range<u64>>,
        read: &Rc<RefCell<Read>>,
    ) -> Result<Self, SourceError> {
        let failed = |error| no_answer(url, error);
        let headers = Headers::new().map_err(failed)?;
        if let Some(&Range { start, end }) = range {
            // Servers refuse an end beyond what they can count.
            let last = if end <= 1 << 53 { (end - 1).to_string() } else { String::new() };
            headers.set("Range", &format!("bytes={start}-{last}")).map_err(failed)?;
        }
        let options = RequestInit::new();
        if read.borrow().needs_fresh_copy() {
            options.set_cache(RequestCache::NoCache);
        }
        options.set_headers(&headers);
        let abort = Abort::new(read).map_err(failed)?;
        options.set_signal(Some(&abort.controller.signal()));
        let response: Response =
            JsFuture::from(global::fetch(url, &options)).await.map_err(failed)?.unchecked_into();
        let body = response.body().map(|body| body.get_reader().unchecked_into());
        Ok(Self { response, body, _abort: abort })
    }

    pub(super) fn status(&self) -> u16 {
        self.response.status()
    }

    pub(super) fn content_length(&self) -> Option<u64> {
        self.header("Content-Length")?.parse().ok()
    }

    /// Whether the body is compressed, as far as CORS lets us see.
    pub(super) fn is_encoded(&self) -> bool {
        self.header("Content-Encoding").is_some_and(|encoding| encoding != "identity")
    }

    pub(super) fn header(&self, name: &str) -> Option<String> {
        self.response.headers().get(name).ok().flatten()
    }

    /// The first byte sent and the file's size, as far as the server says and CORS lets us see.
    pub(super) fn content_range(&self) -> (Option<u64>, Option<u64>) {
        let header = self.header("Content-Range").unwrap_or_default();
        let (range, size) = header.trim_start_matches("bytes ").split_once('/').unwrap_or_default();
        (range.split('-').next().and_then(|first| first.parse().ok()), size.parse().ok())
    }

    pub(super) async fn chunk(&self) -> Result<Option<Uint8Array>, SourceError> {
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
    pub(super) async fn quote(&self) -> String {
        let Ok(Some(chunk)) = self.chunk().await else { return String::new() };
        let start = chunk.subarray(0, QUOTED_BYTES).to_vec();
        format!(": \"{}\"", String::from_utf8_lossy(&start).trim().replace(char::is_control, " "))
    }

    pub(super) async fn refusal(&self, forbidden_is_missing: bool) -> SourceError {
        let status = self.status();
        let kind = match status {
            404 | 410 => ErrorKind::NotFound,
            403 if forbidden_is_missing => ErrorKind::NotFound,
            408 | 425 | 429 | 500 | 502..=504 => ErrorKind::Transient,
            _ => ErrorKind::Io,
        };
        let line = format!("{status} {}", self.response.status_text());
        let message = format!("the server answered {}{}", line.trim(), self.quote().await);
        SourceError::new(kind, message).with_retry_after(self.retry_after().unwrap_or_default())
    }

    /// `Retry-After` is a number of seconds, or a date.
    fn retry_after(&self) -> Option<Duration> {
        let header = self.header("Retry-After")?;
        if let Ok(seconds) = header.parse() {
            return Some(Duration::from_secs(seconds));
        }
        // The server's own date is the better start, as the player's clock may be wrong.
        let now = self.header("Date").map_or_else(Date::now, |date| Date::parse(&date));
        // A date in the past gives zero, and so does one that cannot be parsed.
        Some(Duration::from_millis((Date::parse(&header) - now) as u64))
    }

    pub(super) fn wrong_range(&self, wanted: &Range<u64>) -> SourceError {
        let sent = self.header("Content-Range").unwrap_or_else(|| {
            "others, and Content-Range is absent or not in Access-Control-Expose-Headers".into()
        });
        SourceError::new(
            ErrorKind::Io,
            format!("asked for bytes {wanted:?}, the server sent {sent}"),
        )
    }
}

fn describe(error: JsValue) -> String {
    error.dyn_ref::<js_sys::Error>().map_or_else(String::new, |error| error.message().into())
}

/// Browsers do not tell a page which of these it was.
fn no_answer(url: &str, error: JsValue) -> SourceError {
    let causes = if address::is_own_origin(url) {
        "the network or the server is down, or it redirects to where CORS forbids"
    } else {
        "the network is down, or the answer lacks the CORS header Access-Control-Allow-Origin; \
        many hosts leave that off a 404, so the file may just be missing"
    };
    SourceError::new(ErrorKind::Transient, format!("no answer ({}): {causes}", describe(error)))
}
