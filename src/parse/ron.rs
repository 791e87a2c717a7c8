//! Parsing RON.

use super::metered::Metered;
use super::{MOST_LEVELS, Meter, Parser, brief};
use alloc::{format, string::String};
use core::marker::PhantomData;
use serde::de::DeserializeOwned;

/// ron counts its own calls rather than brackets. A level takes up to three, for an enum, its
/// variant and the field, and a unit variant at the bottom takes two.
const MOST_CALLS: usize = 3 * MOST_LEVELS + 2;

pub(crate) fn parser<T: DeserializeOwned>() -> Parser<T> {
    // ron builds a string with escapes in a buffer that doubles, before the meter hears of it.
    Parser { parse, working_bytes: |text| 3 * text.len() as u64 }
}

fn parse<T: DeserializeOwned>(text: &str, meter: &Meter) -> Result<T, String> {
    let seed = Metered::new(PhantomData::<T>, meter);
    let options = ron::Options::default().with_recursion_limit(MOST_CALLS);
    options.from_str_seed(text, seed).map_err(|error| {
        let what = match error.code {
            // ron's own message advises an option that our caller cannot reach.
            ron::Error::ExceededRecursionLimit => "recursion limit exceeded".into(),
            _ if text.trim().is_empty() => "the file is empty".into(),
            code => brief(code),
        };
        let at = error.span.start;
        format!("line {}, column {}: {what}", at.line, at.col)
    })
}
