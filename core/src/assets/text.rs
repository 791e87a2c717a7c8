//! Text as editors really save it.

use alloc::borrow::Cow;
use alloc::string::String;

/// Where a file stops being text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: not valid {encoding}; save the file as UTF-8")]
pub struct TextError {
    line: usize,
    column: usize,
    encoding: &'static str,
}

impl TextError {
    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The character in that line, counted from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    fn after(valid: &str, encoding: &'static str) -> Self {
        let (mut line, mut column) = (1, 1);
        for character in with_line_feeds(valid.chars()) {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        Self { line, column, encoding }
    }
}

/// Decodes UTF-8, UTF-16 or UTF-32, drops a byte-order mark, and turns CRLF and CR into LF.
///
/// Without a mark, UTF-16 is recognised when the first character is ASCII. Legacy code pages are
/// not guessed: they give an error. Clean UTF-8 is borrowed; otherwise the result takes at most
/// one and a half times the bytes of the input.
///
/// ```
/// # use framemill_core::assets::*;
/// assert_eq!(decode_text(b"\xEF\xBB\xBFone\r\ntwo")?, "one\ntwo");
/// assert_eq!(decode_text(b"caf\xE9").unwrap_err().column(), 4);
/// # Ok::<(), TextError>(())
/// ```
///
/// # Errors
///
/// If the bytes are not valid in their encoding. The error has the line and column.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, TextError> {
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => utf8(rest),
        [0xFF, 0xFE, 0, 0, rest @ ..] => utf32(rest, u32::from_le_bytes),
        [0, 0, 0xFE, 0xFF, rest @ ..] => utf32(rest, u32::from_be_bytes),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

/// Whether [`decode_text`] would return exactly these bytes, if they are valid at all.
pub(crate) fn is_plain(bytes: &[u8]) -> bool {
    let marked = matches!(bytes, [0xEF, 0xBB, 0xBF, ..] | [0 | 0xFE | 0xFF, ..] | [_, 0, ..]);
    !marked && !bytes.contains(&b'\r')
}

fn utf8(bytes: &[u8]) -> Result<Cow<'_, str>, TextError> {
    let text = str::from_utf8(bytes).map_err(|_| {
        TextError::after(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()), "UTF-8")
    })?;
    if !bytes.contains(&b'\r') {
        return Ok(Cow::Borrowed(text));
    }
    collect(text.chars().map(Some), true, "UTF-8")
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Cow<'static, str>, TextError> {
    let (units, rest) = bytes.as_chunks();
    let characters = char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok);
    collect(characters, rest.is_empty(), "UTF-16")
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<Cow<'static, str>, TextError> {
    let (units, rest) = bytes.as_chunks();
    collect(units.iter().copied().map(unit).map(char::from_u32), rest.is_empty(), "UTF-32")
}

fn collect(
    characters: impl Iterator<Item = Option<char>> + Clone,
    whole: bool,
    encoding: &'static str,
) -> Result<Cow<'static, str>, TextError> {
    let valid = || with_line_feeds(characters.clone().map_while(|character| character));
    let mut text = String::with_capacity(valid().map(char::len_utf8).sum());
    text.extend(valid());
    if whole && characters.clone().all(|character| character.is_some()) {
        Ok(Cow::Owned(text))
    } else {
        Err(TextError::after(&text, encoding))
    }
}

fn with_line_feeds(characters: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    let mut last = '\0';
    characters.filter_map(move |character| {
        match (core::mem::replace(&mut last, character), character) {
            ('\r', '\n') => None,
            (_, '\r') => Some('\n'),
            _ => Some(character),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::format;
    use alloc::vec::Vec;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let clean = "a = \"é 漢 🎮\"\n\nb = 2\n";
        for ending in ["\n", "\r\n", "\r"] {
            let bare = clean.replace('\n', ending);
            let marked = format!("\u{feff}{bare}");
            let mut files: Vec<Vec<u8>> = Vec::new();
            for text in [&bare, &marked] {
                files.push(text.as_bytes().into());
                files.push(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
                files.push(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
            }
            files.push(marked.chars().map(u32::from).flat_map(u32::to_le_bytes).collect());
            files.push(marked.chars().map(u32::from).flat_map(u32::to_be_bytes).collect());
            for file in files {
                assert_eq!(decode_text(&file).unwrap(), clean);
                assert_eq!(is_plain(&file), file == clean.as_bytes());
            }
        }
    }

    #[test]
    fn errors_give_line_and_column() {
        let place = |bytes| decode_text(bytes).map_err(|error| (error.line(), error.column()));
        assert_eq!(place(b"one\r\ncaf\xE9 au lait"), Err((2, 4)));
        assert_eq!(place(b"\xFF\xFEa\0\n\0\x00\xD8b\0"), Err((2, 1)));
        assert_eq!(place(b"\xFF\xFEa\0b"), Err((1, 2)));
    }
}
