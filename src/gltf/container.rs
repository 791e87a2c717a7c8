//! From a file to its document and, in a GLB, its binary chunk.

use super::schema::{About, Document, Versioned};
use super::{extensions, repair};
use crate::parse::{self, brief, json};
use crate::reservation::Reservation;
use alloc::{format, string::String};
use framemill_core::assets::{BoxError, Bytes};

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
    let version = word(4)?;
    let length = word(8)?;
    if version != 2 {
        return Err(format!("the file is a GLB of version {version}; only 2 is supported"));
    }
    if length > file.len() {
        return Err(cut(length));
    }
    let mut at = 12;
    let mut json = None;
    let mut binary = None;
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
        parsed = repair::parse(&text, room).await?;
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
    extensions::check_required(&document.extensions_required)?;
    Ok(document)
}

fn check_version(About { version, .. }: &About) -> Result<(), String> {
    match version.split('.').next() {
        Some("2") => Ok(()),
        _ => Err(format!("the file is glTF {}; only 2 is supported", brief(version))),
    }
}
