//! What the decoders allocate for metadata. We read none of it, but they cannot be told to skip it
//! all.

/// png collects an eXIf chunk in a buffer that doubles, and then keeps a copy.
pub(super) fn png_bytes(file: &[u8]) -> u64 {
    const SIGNATURE: usize = 8;
    const CHECKSUM: usize = 4;
    let mut largest = 0;
    let mut chunks = file.get(SIGNATURE..).unwrap_or_default();
    while let Some((length, rest)) = chunks.split_first_chunk()
        && let Some((name, rest)) = rest.split_first_chunk()
    {
        // Only what is really there is collected, whatever length the chunk claims.
        let length = rest.len().min(u32::from_be_bytes(*length) as usize);
        if name == b"eXIf" {
            largest = largest.max(length);
        }
        chunks = rest.get(length + CHECKSUM..).unwrap_or_default();
    }
    4 * largest as u64
}

/// zune-jpeg reads each segment into a buffer, keeps the last of each kind, and copies them all
/// when it is asked for the image's size.
pub(super) fn jpeg_bytes(file: &[u8]) -> u64 {
    /// A segment has at most 64 KiB, and five kinds are kept.
    const MOST: u64 = 1 << 20;
    // Segments may also lie between scans. Compressed data never looks like a marker, so a search
    // finds them all without following the file's structure.
    let mut segments = 0;
    for window in file.windows(4) {
        if let [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low] = *window {
            segments += u64::from(u16::from_be_bytes([high, low]));
        }
    }
    MOST.min(4 * segments.min(file.len() as u64))
}
