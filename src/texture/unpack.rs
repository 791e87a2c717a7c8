//! Undoes the compression of one KTX2 level.

use super::file::File;
use alloc::format;
use alloc::vec::Vec;
use framemill_core::assets::BoxError;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use ruzstd::io::Read;

/// The most that one block of zstd decodes to.
const BLOCK: u64 = 128 << 10;
/// The most that the decoder needs for one block: its bytes, literals, sequences and tables.
const FOR_A_BLOCK: u64 = 2 << 20;
const FOR_ZLIB: u64 = 64 << 10;

fn wrong_length(bytes: u64) -> BoxError {
    format!("a compressed level does not hold the {bytes} bytes that it should").into()
}

pub(super) async fn zlib(
    packed: &[u8],
    bytes: u64,
    file: &mut File<'_, '_>,
) -> Result<Vec<u8>, BoxError> {
    let mut level = file.allocate(bytes).await?;
    file.room.scratch(FOR_ZLIB).await?;
    level.resize(bytes as usize, 0);
    let [has_header, skips_checksum] = [true, false];
    let input = [packed].into_iter();
    match miniz_oxide::inflate::decompress_slice_iter_to_slice(
        &mut level,
        input,
        has_header,
        skips_checksum,
    ) {
        Ok(written) if written == level.len() => Ok(level),
        Ok(_) => Err(wrong_length(bytes)),
        Err(status) => Err(format!("its zlib data is damaged: {status:?}").into()),
    }
}

pub(super) async fn zstd(
    mut packed: &[u8],
    bytes: u64,
    file: &mut File<'_, '_>,
) -> Result<Vec<u8>, BoxError> {
    let damaged = |error: &dyn core::fmt::Display| format!("its zstd data is damaged: {error}");
    // A block takes at least four bytes, so a false size is refused before anything is allocated.
    if bytes > packed.len() as u64 / 4 * BLOCK {
        return Err(wrong_length(bytes));
    }
    let mut level = file.allocate(bytes).await?;
    level.resize(bytes as usize, 0);
    let mut written = 0;
    while !packed.is_empty() {
        // The decoder keeps a window of its output in a buffer that doubles as it grows.
        let window = window_of(packed, bytes).ok_or_else(|| damaged(&"a frame is cut short"))?;
        let buffer = window.next_power_of_two() + 2 * BLOCK;
        file.room.scratch(buffer + buffer / 2 + FOR_A_BLOCK).await?;
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(window);
        decoder.init(&mut packed).map_err(|error| damaged(&error))?;
        while !decoder.is_finished() {
            file.pace.pause().await;
            file.pace.add(BLOCK.min(bytes));
            let one_block = BlockDecodingStrategy::UptoBlocks(1);
            decoder.decode_blocks(&mut packed, one_block).map_err(|error| damaged(&error))?;
            written += decoder.read(&mut level[written..]).map_err(|error| damaged(&error))?;
            if decoder.can_collect() > 0 {
                return Err(wrong_length(bytes));
            }
        }
        let stored = decoder.get_checksum_from_data();
        if stored.is_some() && stored != decoder.get_calculated_checksum() {
            return Err(damaged(&"its checksum is wrong").into());
        }
    }
    if written == level.len() { Ok(level) } else { Err(wrong_length(bytes)) }
}

/// How far back a frame may refer, which the decoder does not tell before it allocates. A frame of
/// one segment may refer to all of its content, which is at most `bytes`.
fn window_of(frame: &[u8], bytes: u64) -> Option<u64> {
    const ONE_SEGMENT: u8 = 0x20;
    const SMALLEST: u64 = 1 << 10;
    let &[_, _, _, _, flags, window] = frame.first_chunk()?;
    if flags & ONE_SEGMENT != 0 {
        return Some(bytes.max(SMALLEST));
    }
    let base = SMALLEST << (window >> 3);
    Some(base + base / 8 * u64::from(window & 7))
}
