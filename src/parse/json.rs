//! Parsing JSON, with errors placed as an editor would place them.

use super::metered::Metered;
use super::{MOST_LEVELS, Meter, Parser, brief};
use alloc::{format, string::String};
use core::marker::PhantomData;
use serde::de::{DeserializeOwned, DeserializeSeed};

pub(crate) fn parser<T: DeserializeOwned>() -> Parser<T> {
    Parser { parse, working_bytes }
}

fn parse<T: DeserializeOwned>(text: &str, meter: &Meter) -> Result<T, String> {
    if text.trim().is_empty() {
        return Err("the file is empty".into());
    }
    let read = |parser: &mut serde_json::Deserializer<_>| {
        let value = Metered::new(PhantomData::<T>, meter).deserialize(&mut *parser)?;
        parser.end().map(|()| value)
    };
    let mut result = read(&mut serde_json::Deserializer::from_str(text));
    // serde_json's limit cannot be set, and is one level short of ours.
    if result.is_err() && survey(text).depth == MOST_LEVELS as u64 {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        result = read(&mut parser);
    }
    result.map_err(|error| describe(&error, text))
}

fn describe(error: &serde_json::Error, text: &str) -> String {
    let message = brief(error);
    let (line, byte) = (error.line(), error.column());
    if line == 0 {
        return message;
    }
    let what = message.strip_suffix(&format!(" at line {line} column {byte}")).unwrap_or(&message);
    let row = text.lines().nth(line - 1).unwrap_or_default();
    // The parser counts bytes, and editors count characters.
    let column = row.char_indices().take_while(|&(at, _)| at < byte).count().max(1);
    let rest = row.get(byte.saturating_sub(1)..).filter(|_| error.is_syntax());
    format!("line {line}, column {column}: {what}{}", rest.map_or("", hint))
}

/// Names what other tools write and JSON forbids, given the text from where the parser stopped.
fn hint(rest: &str) -> &'static str {
    if rest.starts_with("//") || rest.starts_with("/*") {
        "; JSON has no comments"
    } else if rest.starts_with("NaN") || rest.starts_with("Infinity") {
        "; JSON has no NaN or Infinity"
    } else if rest.starts_with("```") {
        "; remove the Markdown fence around the JSON"
    } else {
        ""
    }
}

/// serde_json has one buffer, for a string with escapes, the digits of a long number or the open
/// brackets of a value that it skips. It also quotes a string of the wrong type, whole, in its error.
fn working_bytes(text: &str) -> u64 {
    let most = survey(text);
    let buffer = most.escaped_string.max(most.digits).max(most.depth);
    // Each doubles as it grows, and the old allocation is held until it has been copied.
    3 * (buffer + most.string)
}

/// The greatest of each measure in a text. Strings are measured as an error quotes them.
#[derive(Default)]
struct Greatest {
    depth: u64,
    digits: u64,
    string: u64,
    escaped_string: u64,
}

fn survey(text: &str) -> Greatest {
    let mut most = Greatest::default();
    let mut depth = 0_u64;
    let mut digits = 0;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        digits = if matches!(byte, b'0'..=b'9' | b'.') { digits + 1 } else { 0 };
        most.digits = most.digits.max(digits);
        match byte {
            b'[' | b'{' => {
                depth += 1;
                most.depth = most.depth.max(depth);
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => {
                let string = skip_string(&mut bytes);
                most.string = most.string.max(string.quoted_length);
                if string.has_escapes {
                    most.escaped_string = most.escaped_string.max(string.quoted_length);
                }
            }
            _ => {}
        }
    }
    most
}

struct Skipped {
    quoted_length: u64,
    has_escapes: bool,
}

/// Passes over a string whose opening quotation mark has been read.
fn skip_string(bytes: &mut impl Iterator<Item = u8>) -> Skipped {
    /// A byte that is not printable is quoted like `\u{7f}`.
    const UNPRINTABLE: u64 = 6;
    let mut string = Skipped { quoted_length: 0, has_escapes: false };
    while let Some(byte) = bytes.next() {
        string.quoted_length += match byte {
            b'"' => break,
            b'\\' => {
                bytes.next();
                string.has_escapes = true;
                UNPRINTABLE
            }
            0x7f.. => UNPRINTABLE,
            _ => 1,
        };
    }
    string
}
