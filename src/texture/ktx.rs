//! KTX2. Each level has all its layers together, and may be compressed as a whole.

use super::file::{Data, File};
use super::header::Header;
use super::{Shape, TextureFormat, unpack};
use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;
use framemill_core::assets::{BoxError, Bytes};
use ktx2::TransferFunction;
use ktx2::{ColorModel, KeyValueDataIterator, LevelIndex, SupercompressionScheme as Scheme};

/// Where these are in a data format descriptor, counting the length that comes before it.
const COLOUR_MODEL_AT: usize = 12;
const TRANSFER_FUNCTION_AT: usize = 14;
const FLAGS_AT: usize = 15;
const FLAG_PREMULTIPLIED: u8 = 1;

pub(super) struct Ktx {
    /// For Basis Universal, its format only stands in for the blocks of that, and its colour space.
    pub(super) header: Header,
    pub(super) raw: ktx2::Header,
    #[cfg(feature = "basis")]
    pub(super) descriptor: Bytes,
    levels: Vec<Range<u64>>,
}

pub(super) fn range(offset: u64, length: u64) -> Result<Range<u64>, BoxError> {
    Ok(offset..offset.checked_add(length).ok_or("an offset in its header is out of range")?)
}

impl Ktx {
    pub(super) async fn open(file: &mut File<'_, '_>) -> Result<Self, BoxError> {
        const FIXED: u64 = ktx2::Header::LENGTH as u64;
        let fixed = file.read(0..FIXED, "header").await?;
        let raw = ktx2::Header::from_bytes(fixed.first_chunk().expect("it has been read"))
            .map_err(|error| format!("its header is damaged: {error}"))?;
        let index = raw.index;
        let descriptor = range(index.dfd_byte_offset.into(), index.dfd_byte_length.into())?;
        let descriptor = file.read(descriptor, "format descriptor").await?;

        let mut header = shape_of(&raw, format_of(&raw, &descriptor)?)?;
        header.check()?;
        header.is_premultiplied =
            descriptor.get(FLAGS_AT).is_some_and(|flags| flags & FLAG_PREMULTIPLIED != 0);
        let pairs = range(index.kvd_byte_offset.into(), index.kvd_byte_length.into())?;
        read_pairs(&file.read(pairs, "key and value data").await?, &mut header);

        let level_index = range(FIXED, u64::from(header.levels) * LevelIndex::LENGTH as u64)?;
        let level_index = file.read(level_index, "index of levels").await?;
        let entries = level_index.as_chunks().0.iter().map(LevelIndex::from_bytes);
        let levels = entries.map(|level| range(level.byte_offset, level.byte_length));
        Ok(Self {
            header,
            raw,
            levels: levels.collect::<Result<_, _>>()?,
            #[cfg(feature = "basis")]
            descriptor,
        })
    }

    pub(super) fn is_basis(&self) -> bool {
        self.raw.format.is_none()
    }

    #[cfg(all(feature = "basis", feature = "image"))]
    pub(super) fn keep_only_first_level(&mut self) {
        self.levels.truncate(1);
    }

    /// The levels from `first` on. Those of Basis Universal are yet to be transcoded.
    pub(super) async fn read(&self, file: &mut File<'_, '_>, first: u32) -> Result<Data, BoxError> {
        let ranges = &self.levels[first as usize..];
        let Some(scheme) = self.raw.supercompression_scheme else {
            for (level, range) in (first..).zip(ranges) {
                let has = range.end - range.start;
                let needs = self.header.level_bytes(level);
                if has != needs {
                    return Err(
                        format!("level {level} has {has} bytes, and should have {needs}").into()
                    );
                }
            }
            return file.read_levels(ranges).await;
        };
        let packed = file.read_all(ranges).await?;
        if scheme == Scheme::BasisLZ && self.is_basis() {
            return Ok(packed);
        }
        let mut data = Data::default();
        for (level, packed) in (first..).zip(packed.levels) {
            let bytes = self.header.level_bytes(level);
            let unpacked = match scheme {
                Scheme::Zstandard => unpack::zstd(&packed, bytes, file).await,
                Scheme::ZLIB => unpack::zlib(&packed, bytes, file).await,
                _ => {
                    Err(format!("its supercompression, {scheme:?}, is not supported; use zstd")
                        .into())
                }
            };
            data.push(unpacked?);
        }
        Ok(data)
    }
}

fn format_of(raw: &ktx2::Header, descriptor: &Bytes) -> Result<TextureFormat, BoxError> {
    if let Some(format) = raw.format {
        let unknown =
            || format!("its format, {format:?}, is not supported; convert it with `ktx create`");
        return Ok(TextureFormat::from_vulkan(format.value()).ok_or_else(unknown)?);
    }
    let model = descriptor.get(COLOUR_MODEL_AT).copied().and_then(ColorModel::new);
    let is_lz = raw.supercompression_scheme == Some(Scheme::BasisLZ);
    match model {
        Some(ColorModel::ETC1S) if is_lz => {}
        Some(ColorModel::UASTC) if !is_lz => {}
        _ => {
            return Err(
                "it has no format, and is neither the ETC1S nor the UASTC of Basis Universal"
                    .into(),
            );
        }
    }
    if !cfg!(feature = "basis") {
        return Err(
            "it is Basis Universal: turn on the feature `basis`, or run `ktx transcode` on it"
                .into(),
        );
    }
    let blocks = TextureFormat::named("astc-4x4-unorm");
    let is_srgb = descriptor.get(TRANSFER_FUNCTION_AT) == Some(&TransferFunction::SRGB.value());
    Ok(if is_srgb { blocks.as_srgb() } else { blocks })
}

/// A count of zero means that the texture has no such dimension.
fn shape_of(raw: &ktx2::Header, format: TextureFormat) -> Result<Header, BoxError> {
    let size = [raw.pixel_width, raw.pixel_height.max(1), raw.pixel_depth.max(1)];
    let is_array = raw.layer_count > 0;
    let shape = match raw.face_count {
        6 if is_array => Shape::CubeArray,
        6 => Shape::Cube,
        1 if raw.pixel_depth > 1 || (raw.pixel_depth == 1 && !is_array) => Shape::Volume,
        1 if is_array => Shape::Array,
        1 => Shape::Flat,
        faces => return Err(format!("it has {faces} faces, and should have 1 or 6").into()),
    };
    let layers = raw.layer_count.max(1).saturating_mul(raw.face_count);
    Ok(Header { shape, layers, levels: raw.level_count.max(1), ..Header::new(format, size) })
}

fn read_pairs(pairs: &[u8], header: &mut Header) {
    for (key, value) in KeyValueDataIterator::new(pairs) {
        match (key, value.first_chunk()) {
            ("KTXswizzle", Some(swizzle)) if swizzle.iter().all(|at| b"rgba01".contains(at)) => {
                header.swizzle = *swizzle;
            }
            ("KTXorientation", _) => header.is_bottom_up = value.get(1) == Some(&b'u'),
            _ => {}
        }
    }
}
