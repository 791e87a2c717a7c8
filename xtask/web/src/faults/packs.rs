//! Hosts that serve a pack, each in its own way.

use super::{Faults, grey_dds};
use crate::server::Request;
use framemill::assets::PackWriter;
use std::io;
use std::sync::LazyLock;

/// Two releases of a pack, with the same length and layout.
static RELEASES: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [0, 1].map(|release| pack(release).expect("the names are valid")));

fn pack(release: u8) -> io::Result<Vec<u8>> {
    let contents = |name: &str, shift: u8| {
        Vec::from_iter(name.bytes().map(|byte| byte + shift).cycle().take(200_000))
    };
    let mut writer = PackWriter::new()
        .deflate(|path| path == "deflated")
        .file("deflated", contents("deflated", 0))?
        .file("grey.dds", grey_dds())?;
    for name in (0..10).map(|number| format!("stored-{number}")) {
        writer = writer.file(&name, contents(&name, release))?;
    }
    let mut pack = Vec::new();
    writer.write_to(&mut pack)?;
    Ok(pack)
}

/// `path` is `HOST/game.pak`. Adding to the count `releases/HOST` replaces that host's pack.
pub(super) fn answer(faults: &Faults, path: &str, request: &mut Request) -> io::Result<()> {
    let host = path.trim_end_matches("/game.pak");
    let release = faults.count(&format!("releases/{host}"), 0).min(1);
    let pack = &RELEASES[release];
    // A range with no end only asks for the length, and is aborted.
    if request.range != Some((0, usize::MAX)) {
        let asked = request.range.map_or(pack.len(), |(first, last)| last + 1 - first);
        faults.count(&format!("asked/{host}"), asked);
    }
    match host {
        "untagged" => request.send_range("", pack),
        "dated" => {
            let header = format!("Last-Modified: Sun, 06 Nov 1994 08:49:0{release} GMT\r\n");
            request.send_range(&header, pack)
        }
        "cached" => {
            let tag = format!("\"{release}\"");
            request.headers = format!("Cache-Control: max-age=3600\r\nETag: {tag}\r\n");
            if request.header("if-none-match") == Some(&tag) {
                return request.send_head("304 Not Modified", "");
            }
            if request.header("if-range").is_some_and(|cached| cached != tag) {
                request.range = None;
            }
            request.send_range("", pack)
        }
        "ignores-ranges" => request.send("200 OK", "", pack),
        "gzipped" | "gzipped-unseen" => {
            request.send_range("Content-Encoding: gzip\r\n", &crate::gzip(pack)?)
        }
        _ => request.send_range(&format!("ETag: \"{release}\"\r\n"), pack),
    }
}
