//! References to other files, and data written in place of one.

use alloc::{borrow::Cow, format, vec::Vec};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use framemill_core::assets::{BoxError, Bytes, LoadContext, Size};
use percent_encoding::percent_decode_str;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn is_data(uri: &str) -> bool {
    uri.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
}

/// The name in a URI. Exporters also write names raw, so what is not an escape is left as it is.
pub(super) fn file(uri: &str) -> Cow<'_, str> {
    percent_decode_str(uri).decode_utf8().unwrap_or(uri.into())
}

/// The bytes in the data URI of `owner`.
pub(super) async fn data(uri: &str, owner: &str, cx: &mut LoadContext) -> Result<Bytes, BoxError> {
    let invalid = |why: &dyn core::fmt::Display| format!("{owner} has an invalid data URI: {why}");
    let (kind, text) = uri.split_once(',').ok_or_else(|| invalid(&"it has no comma"))?;
    let is_plain = !text.bytes().any(|byte| byte == b'%' || byte.is_ascii_whitespace());
    cx.reserve(Size::ram(text.len() as u64 * if is_plain { 1 } else { 2 })).await?;
    let mut text: Cow<'_, [u8]> = percent_decode_str(text).into();
    if !kind.to_ascii_lowercase().ends_with(";base64") {
        return Ok(Vec::from(text).into());
    }
    if !is_plain {
        text.to_mut().retain(|byte| !byte.is_ascii_whitespace());
    }
    Ok(BASE64.decode(text).map_err(|error| invalid(&error))?.into())
}
