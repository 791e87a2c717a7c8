//! Parsing RON.

use super::metered::Metered;
use super::{Meter, Parser, brief};
use alloc::{format, string::String};
use core::marker::PhantomData;
use serde::de::DeserializeOwned;

pub(crate) fn parser<T: DeserializeOwned>() -> Parser<T> {
    // ron builds a string with escapes in a buffer that doubles, before the meter hears of it.
    Parser { parse, working_bytes: |text| 3 * text.len() as u64 }
}

fn parse<T: DeserializeOwned>(text: &str, meter: &Meter) -> Result<T, String> {
    let seed = Metered::new(PhantomData::<T>, meter);
    ron::Options::default().from_str_seed(text, seed).map_err(|error| {
        let at = error.span.start;
        format!("line {}, column {}: {}", at.line, at.col, brief(error.code))
    })
}
