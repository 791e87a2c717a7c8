//! A small HTTP server on loopback. Handlers write to the socket themselves, so that the tests can
//! misbehave as no server library would.

use anyhow::{Context, Result};
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Component, Path};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

pub(crate) struct Request {
    /// Decoded, without the query.
    pub(crate) path: String,
    /// The first and last byte asked for.
    pub(crate) range: Option<(usize, usize)>,
    /// The request line and the headers, in lower case.
    head: String,
    /// Headers that go on the answer, whatever it is. Each ends in CRLF.
    pub(crate) headers: String,
    pub(crate) socket: TcpStream,
}

/// Serves until the program ends, and returns the server's URL. Port 0 is any free one.
pub(crate) fn start(
    port: u16,
    handle: impl Fn(&mut Request) -> io::Result<()> + Send + Sync + 'static,
) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("listening on port {port}; --port chooses another"))?;
    let url = format!("http://{}", listener.local_addr()?);
    let handle = Arc::new(handle);
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let handle = Arc::clone(&handle);
            // An error here means that the browser went away, which is its right.
            std::thread::spawn(move || {
                Request::read(socket).map(|mut request| handle(&mut request))
            });
        }
    });
    Ok(url)
}

impl Request {
    fn read(socket: TcpStream) -> Option<Self> {
        let mut head = Vec::new();
        let mut reader = BufReader::new((&socket).take(64 * 1024));
        while reader.read_until(b'\n', &mut head).ok()? > 2 {}
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).ok()?;
        let path = percent_encoding::percent_decode_str(parsed.path?.split('?').next()?);
        let range = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case("range"));
        let range = range.and_then(|header| {
            let (first, last) =
                str::from_utf8(header.value).ok()?.strip_prefix("bytes=")?.split_once('-')?;
            Some((first.parse().ok()?, last.parse().unwrap_or(usize::MAX)))
        });
        Some(Self {
            path: path.decode_utf8_lossy().into_owned(),
            range,
            head: String::from_utf8_lossy(&head).to_ascii_lowercase(),
            headers: "Cache-Control: no-store\r\n".into(),
            socket,
        })
    }

    /// The value of a header, in lower case, as `name` must be too.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Sends the status line and `headers`, each of which ends in CRLF.
    pub(crate) fn send_head(&mut self, status: &str, headers: &str) -> io::Result<()> {
        let always = "Connection: close\r\n";
        let head = format!("HTTP/1.1 {status}\r\n{always}{}{headers}\r\n", self.headers);
        self.socket.write_all(head.as_bytes())
    }

    pub(crate) fn send(&mut self, status: &str, headers: &str, body: &[u8]) -> io::Result<()> {
        self.send_head(status, &format!("{headers}Content-Length: {}\r\n", body.len()))?;
        self.socket.write_all(body)
    }

    /// Sends `body`, or the part of it that was asked for.
    pub(crate) fn send_range(&mut self, headers: &str, body: &[u8]) -> io::Result<()> {
        self.send_range_of(headers, io::Cursor::new(body))
    }

    /// The same for a file, of which only that part is read: a pack is large, and gets many requests.
    fn send_range_of(&mut self, headers: &str, mut file: impl Read + Seek) -> io::Result<()> {
        let length = file.seek(SeekFrom::End(0))? as usize;
        let (status, headers, part) = match self.range {
            Some((first, _)) if first >= length => {
                ("416 Range Not Satisfiable", format!("Content-Range: bytes */{length}\r\n"), 0..0)
            }
            Some((first, last)) if first <= last => {
                let last = last.min(length - 1);
                let headers = format!("{headers}Content-Range: bytes {first}-{last}/{length}\r\n");
                ("206 Partial Content", headers, first..last + 1)
            }
            _ => ("200 OK", headers.into(), 0..length),
        };
        let mut body = vec![0; part.len()];
        file.seek(SeekFrom::Start(part.start as u64))?;
        file.read_exact(&mut body)?;
        self.send(status, &headers, &body)
    }

    /// Answers from `folder`, which appears at `prefix`.
    pub(crate) fn send_file(&mut self, folder: &Path, prefix: &str) -> io::Result<()> {
        let name = self.path.strip_prefix(prefix);
        let name = name.map(|name| Path::new(if name.is_empty() { "index.html" } else { name }));
        let inside =
            |name: &&Path| name.components().all(|part| matches!(part, Component::Normal(_)));
        let Some((file, tag)) =
            name.filter(inside).and_then(|name| open_tagged(&folder.join(name)))
        else {
            return self.send("404 Not Found", "", b"no such file");
        };
        let kind = match name.and_then(Path::extension).and_then(|extension| extension.to_str()) {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript",
            Some("wasm") => "application/wasm",
            Some("css") => "text/css",
            _ => "application/octet-stream",
        };
        self.send_range_of(&format!("Content-Type: {kind}\r\nETag: \"{tag}\"\r\n"), file)
    }
}

/// A file, and a tag that changes when it does.
fn open_tagged(path: &Path) -> Option<(File, String)> {
    let file = File::open(path).ok()?;
    let metadata = file.metadata().ok().filter(Metadata::is_file)?;
    let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some((file, format!("{:x}", modified.as_nanos())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serves_its_folder_and_nothing_above() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let url = start(0, move |request| request.send_file(&folder, "/site/")).unwrap();
        let get = |path: &str| {
            let mut socket = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
            write!(socket, "GET {path} HTTP/1.1\r\nRange: bytes=4-6\r\n\r\n").unwrap();
            io::read_to_string(socket).unwrap()
        };
        assert!(get("/site/server%2Ers?x").ends_with("\r\n\r\nA s"));
        for path in ["/server.rs", "/site/../Cargo.toml", "/site/%2e%2e/Cargo.toml"] {
            assert!(get(path).starts_with("HTTP/1.1 404"), "{path}");
        }
    }
}
