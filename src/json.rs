//! Parsing JSON, with errors placed as an editor would place them.

use alloc::{format, string::String, string::ToString};

pub(crate) fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    if text.trim().is_empty() {
        return Err("the file is empty".into());
    }
    serde_json::from_str(text).map_err(|error| {
        let (line, byte, message) = (error.line(), error.column(), error.to_string());
        let Some(what) = message.strip_suffix(&format!(" at line {line} column {byte}")) else {
            return message;
        };
        // The parser counts bytes, and editors count characters.
        let letters = text.lines().nth(line.saturating_sub(1)).unwrap_or_default().char_indices();
        let column = letters.take_while(|&(at, _)| at < byte).count().max(1);
        format!("line {line}, column {column}: {what}")
    })
}
