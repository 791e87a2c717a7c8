//! References to other files, and data written in place of one.

use crate::reservation::Reservation;
use alloc::{borrow::Cow, format, vec::Vec};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use framemill_core::assets::{BoxError, Bytes};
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

/// The most that the result of [`data`] takes.
pub(super) fn data_bytes(uri: &str) -> u64 {
    /// The counts and the vector behind a [`Bytes`].
    const OWNER_BYTES: u64 = 64;
    let (kind, text) = uri.split_once(',').unwrap_or_default();
    let length =
        if is_base64(kind) { base64::decoded_len_estimate(text.len()) } else { text.len() };
    OWNER_BYTES + length as u64
}

/// The bytes in the data URI of `owner`. The caller has made room for [`data_bytes`].
pub(super) async fn data(
    uri: &str,
    owner: &str,
    room: &mut Reservation<'_>,
) -> Result<Bytes, BoxError> {
    let invalid = |why: &dyn core::fmt::Display| format!("{owner} has an invalid data URI: {why}");
    let (kind, text) = uri.split_once(',').ok_or_else(|| invalid(&"it has no comma"))?;
    if !is_base64(kind) {
        return Ok(unescape(text).into());
    }
    let decoded = if text.bytes().any(|byte| byte == b'%' || byte.is_ascii_whitespace()) {
        room.scratch(text.len() as u64).await?;
        let mut plain = unescape(text);
        plain.retain(|byte| !byte.is_ascii_whitespace());
        BASE64.decode(plain)
    } else {
        BASE64.decode(text)
    };
    Ok(decoded.map_err(|error| invalid(&error))?.into())
}

fn is_base64(kind: &str) -> bool {
    kind.rsplit_once(';').is_some_and(|(_, last)| last.eq_ignore_ascii_case("base64"))
}

/// Allocates the length of `text`, once.
fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    bytes.extend(percent_decode_str(text));
    bytes
}
