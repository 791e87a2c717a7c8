//! Tidying the markers of a JPEG that has all its pixels but that the strict decoder refuses.
//!
//! A JPEG is a list of segments, each a marker and a length. A scan's header is followed by its
//! compressed data, which runs to the next marker (ITU-T T.81, annex B).

use super::scans::Scans;
use alloc::vec::Vec;

const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const NUMBER_OF_LINES: u8 = 0xdc;
const RESTART_INTERVAL: u8 = 0xdd;
const END_MARKER: [u8; 2] = [0xff, END_OF_IMAGE];
/// Eight ones in compressed data, where a zero keeps them from starting a marker.
const ONES: [u8; 2] = [0xff, 0];
const PADDING: usize = 64 * ONES.len();

/// A copy of a JPEG with nothing between its segments, its height in its header, and an end marker.
pub(super) struct Tidied {
    bytes: Vec<u8>,
    had_end_marker: bool,
}

impl Tidied {
    /// What the copy of `file` allocates.
    pub(super) fn capacity(file: &[u8]) -> usize {
        file.len() + PADDING + END_MARKER.len()
    }

    /// `None` if the file lacks some of its scans, or has nothing to tidy.
    pub(super) fn new(file: &[u8]) -> Option<Self> {
        let mut bytes = Vec::with_capacity(Self::capacity(file));
        let (start, mut rest) = file.split_at_checked(2)?;
        bytes.extend_from_slice(start);
        let mut scans = None;
        let mut height_at = None;
        let mut restart_interval = 0;
        let mut last_scan_end = 0;
        loop {
            rest = &rest[next_marker(rest)..];
            let Some((segment, after)) = split_segment(rest) else { break };
            rest = after;
            match segment[1] {
                // The gaps are the markers of other tables.
                0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf => {
                    scans = Some(Scans::new(segment)?);
                    height_at = Some(bytes.len() + 5);
                    bytes.extend_from_slice(segment);
                }
                START_OF_SCAN => {
                    let (data, after) = rest.split_at(next_marker(rest));
                    scans.as_mut()?.add(segment, data, restart_interval)?;
                    rest = after;
                    bytes.extend_from_slice(segment);
                    bytes.extend_from_slice(if rest.is_empty() {
                        without_fill(data)
                    } else {
                        data
                    });
                    last_scan_end = bytes.len();
                }
                // A scanner that does not know the height yet writes zero, and gives it here.
                NUMBER_OF_LINES => {
                    let height = &mut bytes[height_at?..][..2];
                    if height == [0, 0] {
                        height.copy_from_slice(segment.get(4..6)?);
                    }
                }
                RESTART_INTERVAL => {
                    restart_interval = u16::from_be_bytes(*segment.last_chunk()?);
                    bytes.extend_from_slice(segment);
                }
                _ => bytes.extend_from_slice(segment),
            }
        }
        // A scan whose marker is damaged looks like stray bytes, and one that is cut off leaves no
        // trace, so only counting shows that none is missing.
        let height = u16::from_be_bytes(*bytes[height_at?..].first_chunk()?);
        if !scans?.are_complete(height) {
            return None;
        }
        bytes.truncate(last_scan_end);
        bytes.extend_from_slice(&END_MARKER);
        let had_end_marker = rest.starts_with(&END_MARKER);
        (!file.starts_with(&bytes)).then_some(Self { bytes, had_end_marker })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn had_end_marker(&self) -> bool {
        self.had_end_marker
    }

    /// Continues the last scan's data with ones, which a whole scan never reads.
    pub(super) fn pad_with_ones(&mut self) {
        self.bytes.truncate(self.bytes.len() - END_MARKER.len());
        self.bytes.extend(ONES.iter().cycle().take(PADDING));
        self.bytes.extend_from_slice(&END_MARKER);
    }
}

/// Where the next marker starts, or else the length. Restart markers are part of a scan's data.
fn next_marker(bytes: &[u8]) -> usize {
    let is_marker = |pair: &[u8]| matches!(pair, [0xff, 0xc0..=0xcf | 0xd8..=0xfe]);
    bytes.windows(2).position(is_marker).unwrap_or(bytes.len())
}

/// The segment that `bytes` starts with, and the rest. `None` where the picture or the file ends.
fn split_segment(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let &[_, marker, high, low] = bytes.first_chunk()?;
    if marker == START_OF_IMAGE || marker == END_OF_IMAGE {
        return None;
    }
    bytes.split_at_checked(2 + usize::from(u16::from_be_bytes([high, low])))
}

/// The data that ends a file, without what may only be filling it.
fn without_fill(data: &[u8]) -> &[u8] {
    // An unfinished download may have its full length, with zeros for what is missing, and zeros
    // decode as pixels. Two of them replace no more than the end marker, so they may be real.
    let zeros = data.iter().rev().take_while(|&&byte| byte == 0).count();
    let mut end = if zeros > END_MARKER.len() { data.len() - zeros } else { data.len() };
    if end < data.len() && data[..end].ends_with(&[0xff]) {
        end += 1;
    }
    // What remains of the end marker.
    data[..end].strip_suffix(&[0xff]).unwrap_or(&data[..end])
}
