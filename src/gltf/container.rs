//! From a file to its document and, in a GLB, its binary chunk.

use super::schema::{About, Document, Versioned};
use crate::parse::{self, brief, json};
use crate::reservation::Reservation;
use alloc::{format, string::String, vec::Vec};
use core::fmt::{self, Write};
use framemill_core::assets::{AssetError, BoxError, Bytes};

/// The extensions that a file may require.
const SUPPORTED: &[&str] = &["KHR_mesh_quantization"];

/// How many unsupported extensions an error names.
const MOST_NAMED: usize = 16;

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

/// Parses and checks the document, and keeps room for it.
pub(super) async fn parse(json: &[u8], room: &mut Reservation<'_>) -> Result<Document, BoxError> {
    let text = parse::text(json, room).await?;
    let mut parsed = json::parser::<Document>().parse(&text, room).await?;
    if parsed.is_err() {
        parsed = parse_with_plain_integers(&text, room).await?;
    }
    let document = match parsed {
        Ok(document) => document,
        Err(error) => {
            // A file of another version fails to parse, and that is the better thing to say.
            if let Ok(Versioned { asset }) = json::parser().parse(&text, room).await? {
                check_version(&asset)?;
            }
            return Err(error.into());
        }
    };
    check_version(document.asset.as_ref().ok_or("the file has no \"asset\", so it is not glTF")?)?;
    let required = document.extensions_required.iter().map(String::as_str);
    let unsupported = required.filter(|name| !SUPPORTED.contains(name));
    let named: Vec<_> = unsupported.take(MOST_NAMED).map(brief).collect();
    if !named.is_empty() {
        let names = named.join(", ");
        return Err(format!("the file requires {names}, which is not supported").into());
    }
    Ok(document)
}

/// The format allows an integer to be written `5.0` or `5e0`, which serde takes only as a float.
async fn parse_with_plain_integers(
    text: &str,
    room: &mut Reservation<'_>,
) -> Result<Result<Document, String>, AssetError> {
    struct Length(usize);
    impl Write for Length {
        fn write_str(&mut self, more: &str) -> fmt::Result {
            self.0 += more.len();
            Ok(())
        }
    }
    // `1e9` grows when it is written out, so the copy is measured before it is made.
    let mut length = Length(0);
    write_plain_integers(text, &mut length).expect("counting cannot fail");
    room.keep(length.0 as u64).await?;
    let mut plain = String::with_capacity(length.0);
    write_plain_integers(text, &mut plain).expect("a string takes any text");
    let parsed = json::parser().parse(&plain, room).await;
    room.release(length.0 as u64);
    parsed
}

fn write_plain_integers(mut text: &str, plain: &mut impl Write) -> fmt::Result {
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
        plain.write_str(before)?;
        match token.parse::<f64>() {
            Ok(number) if f64::from(number as u32) == number => {
                let integer = number as u32;
                write!(plain, "{integer}")?;
                // Spaces keep what follows in its column.
                let digits = integer.checked_ilog10().unwrap_or(0) as usize + 1;
                (digits..token.len()).try_for_each(|_| plain.write_char(' '))?;
            }
            _ => plain.write_str(token)?,
        }
    }
    plain.write_str(text)
}

fn check_version(About { version }: &About) -> Result<(), String> {
    match version.split('.').next() {
        Some("2") => Ok(()),
        _ => Err(format!("the file is glTF {}; only 2 is supported", brief(version))),
    }
}
