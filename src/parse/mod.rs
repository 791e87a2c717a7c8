//! Parsing text through serde, within what the load has reserved.
//!
//! Text has no header to say how large its value is, and two bytes of it can become a struct of
//! hundreds. So a parse runs against a [`Meter`], and one that outgrows its allowance is stopped
//! and run again with twice as much.

pub(crate) mod json;
mod meter;
mod metered;
#[cfg(feature = "serde")]
pub(crate) mod ron;

use crate::reservation::Reservation;
use alloc::{borrow::Cow, string::String};
use core::fmt::{self, Write};
use framemill_core::assets::{AssetError, BoxError, decode_text};
use meter::Meter;

/// How many brackets a value may lie within. The parsers recurse, so this bounds their stack.
const MOST_LEVELS: usize = 128;

/// A text format, for values of type `T`.
pub(crate) struct Parser<T> {
    parse: fn(&str, &Meter) -> Result<T, String>,
    /// What the parser allocates for itself, which the meter cannot see.
    working_bytes: fn(&str) -> u64,
}

impl<T> Parser<T> {
    /// Parses `text`, and keeps room for the value. The inner error is a fault in the text.
    pub(crate) async fn parse(
        &self,
        text: &str,
        room: &mut Reservation<'_>,
    ) -> Result<Result<T, String>, AssetError>
    where
        T: Send,
    {
        let working_bytes = (self.working_bytes)(text);
        let most = room.below_limit().saturating_sub(working_bytes);
        // Four times the text's length in all is enough for most files at the first try. When the
        // parser may need most of that, the value still gets room for a copy of every string.
        let length = text.len() as u64;
        let guess = (4 * length).saturating_sub(working_bytes).max(length + length / 8);
        let mut allowance = most.min(guess + 1024);
        loop {
            room.scratch(working_bytes.saturating_add(allowance)).await?;
            match self.parse_within(text, allowance) {
                Attempt::Parsed { value, bytes } => {
                    room.keep(bytes).await?;
                    return Ok(Ok(value));
                }
                Attempt::Faulty(error) => return Ok(Err(error)),
                // Doubling alone could pass the limit, and so refuse a value that is under it.
                Attempt::Stopped { needed } => allowance = needed.max(most.min(2 * allowance)),
            }
        }
    }

    fn parse_within(&self, text: &str, allowance: u64) -> Attempt<T> {
        let meter = Meter::new(allowance);
        let result = (self.parse)(text, &meter);
        // A type may swallow the error that stops the parse, so the meter decides, not the result.
        match (meter.refused(), result) {
            (Some(needed), _) => Attempt::Stopped { needed },
            (None, Ok(value)) => Attempt::Parsed { value, bytes: meter.used() },
            (None, Err(error)) => Attempt::Faulty(error),
        }
    }
}

enum Attempt<T> {
    Parsed { value: T, bytes: u64 },
    Faulty(String),
    Stopped { needed: u64 },
}

/// As [`decode_text`], keeping room for the copy if the file needs one.
pub(crate) async fn text<'a>(
    file: &'a [u8],
    room: &mut Reservation<'_>,
) -> Result<Cow<'a, str>, BoxError> {
    let is_wide = file.iter().take(2).any(|byte| matches!(byte, 0 | 0xfe | 0xff));
    let length = file.len() as u64;
    if is_wide {
        room.keep(length + length / 2).await?;
    } else if file.contains(&b'\r') {
        room.keep(length).await?;
    }
    Ok(decode_text(file)?)
}

/// The start of `text`, for an error message. An error outlives its load's reservation, so it must
/// not quote megabytes of a file.
pub(crate) fn brief(text: impl fmt::Display) -> String {
    const MOST_BYTES: usize = 2048;
    struct Start(String);
    impl Write for Start {
        fn write_str(&mut self, more: &str) -> fmt::Result {
            let fits = more.floor_char_boundary(MOST_BYTES - self.0.len());
            self.0.push_str(&more[..fits]);
            if fits == more.len() { Ok(()) } else { Err(fmt::Error) }
        }
    }
    let mut start = Start(String::new());
    if write!(start, "{text}").is_err() {
        start.0.push_str("...");
    }
    start.0
}
