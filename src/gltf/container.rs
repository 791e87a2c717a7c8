//! From a file to its document and, in a GLB, its binary chunk.

use super::schema::{About, Document, Versioned};
use crate::json;
use alloc::{format, string::String, vec::Vec};
use framemill_core::assets::{BoxError, Bytes, decode_text};

/// The extensions that a file may require.
const SUPPORTED: &[&str] = &["KHR_mesh_quantization"];

/// The JSON and the binary chunk. The contents decide which kind of file it is, not the name.
pub(super) fn split(file: Bytes) -> Result<(Bytes, Option<Bytes>), String> {
    if file.starts_with(b"version https://git-lfs") {
        return Err("the file is a Git LFS pointer; run `git lfs pull`".into());
    }
    if !file.starts_with(b"glTF") {
        return Ok((file, None));
    }
    let cut =
        |needed: usize| format!("the GLB is cut short: it has {} of {needed} bytes", file.len());
    let word = |at: usize| match file.get(at..).and_then(<[u8]>::first_chunk) {
        Some(bytes) => Ok(u32::from_le_bytes(*bytes) as usize),
        None => Err(cut(at + 4)),
    };
    let (version, length) = (word(4)?, word(8)?);
    if version != 2 {
        return Err(format!("the file is a GLB of version {version}; only 2 is supported"));
    }
    if length > file.len() {
        return Err(cut(length));
    }
    let (mut at, mut json, mut binary) = (12, None, None);
    while at + 8 <= length {
        let end = word(at)?.saturating_add(at + 8);
        if end > file.len() {
            return Err(cut(end));
        }
        match &file[at + 4..at + 8] {
            b"JSON" => json = json.or(Some(file.slice(at + 8..end))),
            b"BIN\0" => binary = binary.or(Some(file.slice(at + 8..end))),
            _ => {}
        }
        at = end;
    }
    let json: Bytes = json.ok_or("the GLB has no JSON chunk")?;
    // Some exporters pad it with zeros where the format asks for spaces.
    let text = json.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    Ok((json.slice(..text), binary))
}

/// A bound on the memory that the document, and the nodes and materials made from it, can take.
pub(super) fn parsing_bytes(json: &[u8]) -> u64 {
    // An object as short as `{}` becomes a struct, in a vector that doubles as it grows.
    let cost = |&byte: &u8| match byte {
        b'{' => 3 + 1280,
        b',' => 3 + 16,
        _ => 3,
    };
    json.iter().map(cost).sum()
}

pub(super) fn parse(json: &[u8]) -> Result<Document, BoxError> {
    let text = decode_text(json)?;
    let document: Document =
        match json::parse(&text).or_else(|_| json::parse(&with_plain_integers(&text))) {
            Ok(document) => document,
            Err(error) => {
                // A file of another version fails to parse, and that is the better thing to say.
                if let Ok(Versioned { asset }) = json::parse(&text) {
                    check_version(&asset)?;
                }
                return Err(error.into());
            }
        };
    check_version(document.asset.as_ref().ok_or("the file has no \"asset\", so it is not glTF")?)?;
    let required = document.extensions_required.iter().map(String::as_str);
    let unsupported: Vec<_> = required.filter(|name| !SUPPORTED.contains(name)).collect();
    if !unsupported.is_empty() {
        let names = unsupported.join(", ");
        return Err(format!("the file requires {names}, which is not supported").into());
    }
    Ok(document)
}

/// The format allows an integer to be written `5.0` or `5e0`, which serde takes only as a float.
/// Spaces keep what follows each in its column.
fn with_plain_integers(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some(start) = text.find(|letter| matches!(letter, '"' | '0'..='9')) {
        let (before, rest) = text.split_at(start);
        let (mut letters, mut escaped) = (rest.bytes().skip(1), false);
        let inner = if rest.starts_with('"') {
            letters
                .position(|byte| {
                    let ends = !escaped && byte == b'"';
                    escaped = !escaped && byte == b'\\';
                    ends
                })
                .map(|at| at + 1)
        } else {
            letters.position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
        };
        let token;
        (token, text) = rest.split_at(inner.map_or(rest.len(), |inner| inner + 1));
        plain += before;
        match token.parse::<f64>() {
            Ok(number) if f64::from(number as u32) == number => {
                plain += &format!("{:<1$}", number as u32, token.len())
            }
            _ => plain += token,
        }
    }
    plain + text
}

fn check_version(About { version }: &About) -> Result<(), String> {
    match version.split('.').next() {
        Some("2") => Ok(()),
        _ => Err(format!("the file is glTF {version}; only 2 is supported")),
    }
}
