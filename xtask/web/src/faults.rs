//! The server's half of the HTTP cases; the other half is in `tests/browser/src/http.rs`.

mod packs;

use crate::server::{self, Request};
use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

/// How often each thing has happened. A case asks for `count/THING`.
#[derive(Clone, Default)]
pub(crate) struct Faults(Arc<Mutex<HashMap<String, usize>>>);

impl Faults {
    fn count(&self, thing: &str, more: usize) -> usize {
        let mut counts = self.0.lock().expect("no handler panics");
        let count = counts.entry(thing.into()).or_default();
        *count += more;
        *count
    }

    /// Starts a server on another port, and so of another origin, and returns its URL. Under
    /// `/cors/` it allows any page, but exposes no header. Elsewhere it sends no CORS header at all.
    fn start_other_origin(&self) -> anyhow::Result<String> {
        let faults = self.clone();
        server::start(0, move |request| match request.path.clone().strip_prefix("/cors/faults/") {
            Some(name) => {
                request.headers += "Access-Control-Allow-Origin: *\r\n";
                faults.answer(name, request)
            }
            None => request.send("404 Not Found", "", b"no such file"),
        })
    }

    /// Answers a request for `name` in the way that its name says.
    pub(crate) fn answer(&self, name: &str, request: &mut Request) -> io::Result<()> {
        let body = "0123456789".repeat(1000).into_bytes();
        let visit = self.count(name, 1);
        match name.split_once('/').unwrap_or((name, "")) {
            ("count", thing) => {
                request.send("200 OK", "", self.count(thing, 0).to_string().as_bytes())
            }
            ("cached", _) => {
                let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nCache-Control: max-age=3600";
                write!(request.socket, "{head}\r\nContent-Length: 1\r\n\r\n{visit}")
            }
            ("immutable", _) => {
                let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 1";
                let cache = "Cache-Control: max-age=3600, immutable";
                write!(request.socket, "{head}\r\n{cache}\r\n\r\n{visit}")
            }
            ("other-origin", _) => {
                let url = self.start_other_origin().map_err(io::Error::other)?;
                request.send("200 OK", "", url.as_bytes())
            }
            ("packs", rest) => packs::answer(self, rest, request),
            ("add", thing) => {
                request.send("200 OK", "", self.count(thing, 1).to_string().as_bytes())
            }
            ("retry-after", _) if visit > 1 => request.send("200 OK", "", &body),
            ("retry-after", "seconds") => {
                request.send("429 Too Many Requests", "Retry-After: 20\r\n", b"")
            }
            ("retry-after", _) => {
                let headers = "Date: Sun, 06 Nov 1994 08:49:10 GMT\r\n\
                    Retry-After: Sun, 06 Nov 1994 08:49:30 GMT\r\n";
                request.send("503 Service Unavailable", headers, b"")
            }
            // As S3 does, which serves ranges of the bytes that it was given.
            ("stored-gzipped", _) => {
                request.send_range("Content-Encoding: gzip\r\n", &crate::gzip(&body)?)
            }
            ("short-ranges", _) => {
                let is_bounded = |&(_, last): &(usize, usize)| last < usize::MAX;
                if let Some((first, last)) = request.range.filter(is_bounded) {
                    request.range = Some((first, last.min(first + 4)));
                }
                request.send_range("", &body)
            }
            ("echo", rest) => request.send("200 OK", "", rest.as_bytes()),
            ("forbidden", _) => request.send("403 Forbidden", "", b"the token has expired"),
            ("busy-once", _) if visit > 1 => request.send("200 OK", "", &body),
            ("busy-once" | "busy", _) => request.send("503 Service Unavailable", "", b"later"),
            ("gzip", _) => {
                request.send("200 OK", "Content-Encoding: gzip\r\n", &crate::gzip(&body)?)
            }
            ("no-length", _) => {
                request.send_head("200 OK", "")?;
                request.socket.write_all(&body)
            }
            ("cut", _) => {
                request.send_head("200 OK", &format!("Content-Length: {}\r\n", body.len()))?;
                request.socket.write_all(&body[..4000])
            }
            ("ranges", _) => request.send_range("", &body),
            ("grey.dds", _) => request.send_range("", &grey_dds()),
            ("ignores-ranges", _) => request.send("200 OK", "", &body),
            ("wrong-range", _) => request.send(
                "206 Partial Content",
                "Content-Range: bytes 0-4/10000\r\n",
                &body[..5],
            ),
            ("fallback", _) => request.send(
                "200 OK",
                "Content-Type: text/html\r\n",
                b"<!doctype html><title>App</title>",
            ),
            ("endless", _) => {
                request.send_head("200 OK", "")?;
                loop {
                    request.socket.write_all(&body)?;
                }
            }
            ("stalls", _) => {
                self.count("stalled", 1);
                request.send_head("200 OK", &format!("Content-Length: {}\r\n", body.len()))?;
                request.socket.write_all(&body[..4000])?;
                // The browser sends nothing more, so this returns when it hangs up.
                let closed = request.socket.read(&mut [0]);
                self.count("aborted", 1);
                closed.map(drop)
            }
            _ => request.send("404 Not Found", "", b"no such file"),
        }
    }
}

/// A texture of 512 by 512 with one byte a texel, which is the logarithm of its level's width.
fn grey_dds() -> Vec<u8> {
    let mut header = [0_u32; 31];
    header[..7].copy_from_slice(&[124, 0x2_1007, 512, 512, 0, 0, 10]);
    header[18..23].copy_from_slice(&[32, 0x2_0000, 0, 8, 0xff]);
    let mut file = b"DDS ".to_vec();
    file.extend(header.iter().flat_map(|word| word.to_le_bytes()));
    (0..10).rev().for_each(|log: u8| file.extend(vec![log; 1 << (2 * log)]));
    file
}
