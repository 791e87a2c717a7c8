//! Buffer views under meshopt compression. `optimesh` decodes them, once their layout is checked.

use super::accessor::Buffers;
use super::extensions::MESHOPT;
use super::json::Json;
use super::load::Load;
use alloc::{vec, vec::Vec};
use framemill_core::assets::{AssetError, Bytes};
use optimesh::{indexcodec, vertexcodec, vertexfilter};

/// The most that a compressed byte can become: one byte can say that four bytes stay the same in
/// each of a block's 256 vertices.
const HIGHEST_RATIO: usize = 1024;

/// The counts and the vector behind a [`Bytes`].
const OWNER_BYTES: u64 = 64;

const DAMAGED: &str = "its meshopt data is damaged";

#[derive(Clone, Copy)]
enum Mode {
    Attributes(Filter),
    Triangles,
    Indices,
}

#[derive(Clone, Copy)]
enum Filter {
    None,
    Octahedral,
    Quaternion,
    Exponential,
    Color,
}

struct Compressed {
    bytes: Bytes,
    count: usize,
    stride: usize,
    mode: Mode,
}

impl Load<'_> {
    /// Decodes the views whose own buffer has no data. A fault is kept for whatever reads the view,
    /// so that a damaged animation does not fail the model.
    pub(super) async fn decompress<'d>(
        &mut self,
        mut buffers: Buffers<'d>,
    ) -> Result<Buffers<'d>, AssetError> {
        if buffers.data.iter().all(Option::is_some) {
            return Ok(buffers);
        }
        let views = &buffers.document.buffer_views;
        buffers.decompressed = self.vector(views.len()).await?;
        for view in views {
            self.pace.pause().await;
            let extensions = Json::new("extensions", &view.extensions);
            let [older, newer] = MESHOPT.map(|name| extensions.get(name));
            let source = if newer.is_present() { newer } else { older };
            if !source.is_present() || matches!(buffers.data.get(view.buffer), Some(Some(_))) {
                buffers.decompressed.push(None);
                continue;
            }
            let result = match Compressed::new(source, &buffers.data, view.byte_length) {
                Ok(compressed) => {
                    self.room.keep(OWNER_BYTES + view.byte_length as u64).await?;
                    self.room.scratch(compressed.working_bytes()).await?;
                    self.pace.add(view.byte_length as u64);
                    compressed.decode().map(Bytes::from)
                }
                Err(error) => Err(error),
            };
            buffers.decompressed.push(Some(result));
        }
        Ok(buffers)
    }
}

impl Compressed {
    fn new(
        source: Json<'_>,
        buffers: &[Option<Bytes>],
        view_length: usize,
    ) -> Result<Self, &'static str> {
        const MALFORMED: &str =
            "its meshopt extension lacks a member, or has one of the wrong type";
        let names = ["buffer", "byteOffset", "byteLength", "byteStride", "count", "mode", "filter"];
        let [buffer, offset, length, stride, count, mode, filter] =
            source.fields(names).or(Err(MALFORMED))?;
        let number = |source: Json<'_>| source.index().or(Err(MALFORMED));
        let offset = if offset.is_present() { number(offset)? } else { 0 };
        let length = number(length)?;
        let stride = number(stride)?;
        let count = number(count)?;

        let Some(Some(buffer)) = buffers.get(number(buffer)?) else {
            return Err("its meshopt data is in a buffer that has no data");
        };
        let end = offset.checked_add(length).filter(|&end| end <= buffer.len());
        let end = end.ok_or("its meshopt data runs past the end of its buffer")?;
        if count.checked_mul(stride) != Some(view_length) {
            return Err("its length is not its meshopt count times the stride");
        }
        if view_length / HIGHEST_RATIO > length {
            return Err("its meshopt data is too short for its count");
        }
        let mode = Mode::new(mode, filter).ok_or("its meshopt mode or filter is unknown")?;
        if !mode.allows(stride, count) {
            return Err("its meshopt stride or count does not suit its mode and filter");
        }
        Ok(Self { bytes: buffer.slice(offset..end), count, stride, mode })
    }

    /// Indices are decoded as `u32`, and then written out at their stride.
    fn working_bytes(&self) -> u64 {
        if matches!(self.mode, Mode::Attributes(_)) { 0 } else { 4 * self.count as u64 }
    }

    fn decode(&self) -> Result<Vec<u8>, &'static str> {
        let mut decoded = vec![0; self.count * self.stride];
        if let Mode::Attributes(filter) = self.mode {
            vertexcodec::decode_vertex_buffer(&mut decoded, self.count, self.stride, &self.bytes)
                .or(Err(DAMAGED))?;
            filter.undo(&mut decoded, self.stride);
            return Ok(decoded);
        }
        let mut indices = vec![0_u32; self.count];
        let result = match self.mode {
            Mode::Triangles => indexcodec::decode_index_buffer(&mut indices, &self.bytes),
            _ => indexcodec::decode_index_sequence(&mut indices, &self.bytes),
        };
        result.or(Err(DAMAGED))?;
        for (bytes, index) in decoded.chunks_exact_mut(self.stride).zip(indices) {
            bytes.copy_from_slice(&index.to_le_bytes()[..self.stride]);
        }
        Ok(decoded)
    }
}

impl Mode {
    fn new(mode: Json<'_>, filter: Json<'_>) -> Option<Self> {
        let filter = match filter.unquoted() {
            None | Some("NONE") => Filter::None,
            Some("OCTAHEDRAL") => Filter::Octahedral,
            Some("QUATERNION") => Filter::Quaternion,
            Some("EXPONENTIAL") => Filter::Exponential,
            Some("COLOR") => Filter::Color,
            Some(_) => return None,
        };
        match (mode.unquoted()?, filter) {
            ("ATTRIBUTES", _) => Some(Self::Attributes(filter)),
            ("TRIANGLES", Filter::None) => Some(Self::Triangles),
            ("INDICES", Filter::None) => Some(Self::Indices),
            _ => None,
        }
    }

    /// The decoders take these conditions on trust.
    fn allows(self, stride: usize, count: usize) -> bool {
        match self {
            Self::Attributes(Filter::None | Filter::Exponential) => {
                (4..=256).contains(&stride) && stride.is_multiple_of(4)
            }
            Self::Attributes(Filter::Octahedral | Filter::Color) => matches!(stride, 4 | 8),
            Self::Attributes(Filter::Quaternion) => stride == 8,
            Self::Triangles => matches!(stride, 2 | 4) && count.is_multiple_of(3),
            Self::Indices => matches!(stride, 2 | 4),
        }
    }
}

impl Filter {
    fn undo(self, bytes: &mut [u8], stride: usize) {
        use vertexfilter::{decode_filter_color8, decode_filter_color16, decode_filter_exp};
        use vertexfilter::{decode_filter_oct8, decode_filter_oct16, decode_filter_quat};
        match (self, stride) {
            (Self::None, _) => {}
            (Self::Octahedral, 4) => {
                as_numbers(bytes, i8::from_le_bytes, decode_filter_oct8, i8::to_le_bytes)
            }
            (Self::Octahedral, _) => {
                as_numbers(bytes, i16::from_le_bytes, decode_filter_oct16, i16::to_le_bytes)
            }
            (Self::Quaternion, _) => {
                as_numbers(bytes, i16::from_le_bytes, decode_filter_quat, i16::to_le_bytes)
            }
            (Self::Exponential, _) => {
                as_numbers(bytes, u32::from_le_bytes, decode_filter_exp, u32::to_le_bytes)
            }
            (Self::Color, 4) => decode_filter_color8(bytes),
            (Self::Color, _) => {
                as_numbers(bytes, u16::from_le_bytes, decode_filter_color16, u16::to_le_bytes)
            }
        }
    }
}

/// Runs a filter over little-endian numbers. They go through the stack a batch at a time, since the
/// bytes may not be aligned.
fn as_numbers<T: Copy + Default, const N: usize>(
    bytes: &mut [u8],
    from_bytes: impl Fn([u8; N]) -> T,
    filter: fn(&mut [T]),
    to_bytes: impl Fn(T) -> [u8; N],
) {
    /// A multiple of four, so that no element is split.
    const BATCH: usize = 256;
    for batch in bytes.as_chunks_mut::<N>().0.chunks_mut(BATCH) {
        let numbers = &mut [T::default(); BATCH][..batch.len()];
        for (number, bytes) in numbers.iter_mut().zip(&*batch) {
            *number = from_bytes(*bytes);
        }
        filter(numbers);
        for (bytes, number) in batch.iter_mut().zip(numbers) {
            *bytes = to_bytes(*number);
        }
    }
}
