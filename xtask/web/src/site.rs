//! Serving a page with the headers that let it have threads.

use crate::server::Request;
use std::io;
use std::path::Path;

pub(crate) const HTML: &str = "Content-Type: text/html; charset=utf-8\r\n";
pub(crate) const ISOLATION: &str =
    "Cross-Origin-Opener-Policy: same-origin\r\nCross-Origin-Embedder-Policy: require-corp\r\n";

/// Answers from `folder`, which appears at `prefix`. Its `index.html` is cross-origin isolated.
pub(crate) fn send(request: &mut Request, folder: &Path, prefix: &str) -> io::Result<()> {
    if request.path != prefix {
        return request.send_file(folder, prefix);
    }
    let page = std::fs::read(folder.join("index.html"))?;
    request.send("200 OK", &format!("{HTML}{ISOLATION}"), &page)
}
