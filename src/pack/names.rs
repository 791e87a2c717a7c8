//! Entries' names, which archivers encode in three ways.

use alloc::borrow::Cow;
use framemill_core::assets::AssetPath;
use rawzip::ZipFileHeaderRecord;
use rawzip::extra_fields::ExtraFieldId;

/// Info-ZIP's field for a UTF-8 name beside a legacy one, which WinZip and 7-Zip also write.
const UNICODE_PATH: ExtraFieldId = ExtraFieldId::new(0x7075);

/// The upper half of code page 437, which the ZIP format makes the default.
const CODE_PAGE_437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
    └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

/// The path of an entry, or `None` if it is not a file to serve.
pub(super) fn path_of(record: &ZipFileHeaderRecord<'_>) -> Option<AssetPath> {
    let name = decode(record);
    // The Finder keeps each file's metadata in a twin under this folder.
    if name.ends_with(['/', '\\']) || name.starts_with("__MACOSX/") {
        return None;
    }
    AssetPath::new(&name)
        .inspect_err(|error| log::warn!("skipping {name:?} in a pack: {error}"))
        .ok()
}

fn decode<'a>(record: &'a ZipFileHeaderRecord<'_>) -> Cow<'a, str> {
    let raw = record.file_path().as_bytes();
    let unicode = record.extra_fields().find_map(|(id, field)| match field {
        // The checksum tells whether a tool that ignores the field has renamed the entry since.
        [1, a, b, c, d, name @ ..] if id == UNICODE_PATH && !name.is_empty() => {
            (u32::from_le_bytes([*a, *b, *c, *d]) == crc32fast::hash(raw)).then_some(name)
        }
        _ => None,
    });
    // macOS and Info-ZIP write UTF-8 without setting the flag that says so.
    if let Ok(name) = str::from_utf8(unicode.unwrap_or(raw)) {
        return name.into();
    }
    let letter = |&byte: &u8| match byte.checked_sub(128) {
        Some(upper) => CODE_PAGE_437.chars().nth(upper.into()).unwrap_or_default(),
        None => byte.into(),
    };
    let name: Cow<'_, str> = raw.iter().map(letter).collect();
    log::warn!("a name in a pack is not UTF-8; reading it in code page 437, as {name:?}");
    name
}
