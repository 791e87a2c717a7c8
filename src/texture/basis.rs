//! Transcodes Basis Universal.
//!
//! The transcoder takes a whole KTX2 file, and a streamed texture has only some of its levels. So
//! this writes a small file of those, whose header has only numbers that have been checked.

use super::TextureFormat;
use super::file::{Data, File, u32_at};
use super::header::Header;
use super::ktx::{self, Ktx};
use alloc::format;
use alloc::vec::Vec;
use basisu::{DecodeFlags, TargetFormat, Transcoder};
use framemill_core::assets::{BoxError, Bytes};
use ktx2::{LevelIndex, SupercompressionScheme as Scheme};

/// ETC1S has data for the whole file: a header, an entry for each image, and then its codebooks.
const GLOBAL_HEADER: usize = 20;
const GLOBAL_ENTRY: usize = 20;
/// What the transcoder needs for its tables, for the largest codebooks, and for each block.
const FOR_TABLES: u64 = 4 << 20;
const FOR_A_BLOCK: u64 = 16;

/// The format that Basis Universal is transcoded to. Choose the first that the GPU has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BasisTarget {
    /// ASTC with blocks of 4 by 4, as phones and Apple's GPUs have.
    Astc,
    /// BC7, as desktop GPUs have.
    #[default]
    Bc7,
    /// ETC2 with alpha, as older phones have.
    Etc2,
    /// Plain RGBA, which takes four times the memory.
    Rgba8,
}

impl BasisTarget {
    fn formats(self) -> (TargetFormat, TextureFormat) {
        let (theirs, name) = match self {
            Self::Astc => (TargetFormat::Astc4x4Rgba, "astc-4x4-unorm"),
            Self::Bc7 => (TargetFormat::Bc7Rgba, "bc7-rgba-unorm"),
            Self::Etc2 => (TargetFormat::Etc2Rgba, "etc2-rgba8unorm"),
            Self::Rgba8 => (TargetFormat::Rgba32, "rgba8unorm"),
        };
        (theirs, TextureFormat::named(name))
    }
}

/// Transcodes `levels`, which are those of the file from `first` on.
pub(super) async fn transcode(
    ktx: &Ktx,
    file: &mut File<'_, '_>,
    first: u32,
    levels: Data,
    target: BasisTarget,
) -> Result<(Header, Data), BoxError> {
    let source = ktx.header.starting_at(first);
    if source.size[2] > 1 {
        return Err("volumes of Basis Universal are not supported".into());
    }
    let (target, format) = target.formats();
    let format = if source.format.is_srgb() { format.as_srgb() } else { format };
    let header = Header { format, levels: levels.levels.len() as u32, ..source };
    let small_file = write_file(ktx, file, first, &levels.levels).await?;

    let blocks: u64 = source.blocks_of(0).map(u64::from).iter().product();
    let has_codebooks = ktx.raw.supercompression_scheme == Some(Scheme::BasisLZ);
    file.room.keep(FOR_A_BLOCK * blocks + if has_codebooks { FOR_TABLES } else { 0 }).await?;
    // The transcoder gives each image in a vector of its own.
    file.room.keep(header.layer_bytes(0)).await?;
    let damaged = |error| format!("its Basis Universal data cannot be transcoded: {error:?}");
    let transcoder = Transcoder::new(&small_file).map_err(damaged)?;
    let mut data = Data::default();
    for level in 0..header.levels {
        let mut bytes = file.allocate(header.level_bytes(level)).await?;
        for image in 0..header.layers {
            let [layer, face] = [image / ktx.raw.face_count, image % ktx.raw.face_count];
            let image = transcoder.transcode_image(level, layer, face, target, DecodeFlags::NONE);
            bytes.extend_from_slice(&image.map_err(damaged)?);
        }
        debug_assert_eq!(bytes.len() as u64, header.level_bytes(level));
        data.push(bytes);
    }
    Ok((header, data))
}

async fn write_file(
    ktx: &Ktx,
    file: &mut File<'_, '_>,
    first: u32,
    levels: &[Bytes],
) -> Result<Vec<u8>, BoxError> {
    let scheme = ktx.raw.supercompression_scheme.filter(|&scheme| scheme == Scheme::BasisLZ);
    let global = match scheme {
        Some(_) => global_data(ktx, file, first, levels).await?,
        None => Vec::new(),
    };
    let length = |parts: &[Bytes]| parts.iter().map(|part| part.len() as u64).sum::<u64>();
    let descriptor_at = (ktx2::Header::LENGTH + levels.len() * LevelIndex::LENGTH) as u32;
    let global_at = u64::from(descriptor_at) + ktx.descriptor.len() as u64;
    let mut level_at = global_at + length(&global);

    let [pixel_width, pixel_height, _] = ktx.header.size_of(first);
    let index = ktx2::Index {
        dfd_byte_offset: descriptor_at,
        kvd_byte_offset: 0,
        kvd_byte_length: 0,
        sgd_byte_offset: if global.is_empty() { 0 } else { global_at },
        sgd_byte_length: length(&global),
        ..ktx.raw.index
    };
    let header = ktx2::Header {
        pixel_width,
        pixel_height,
        pixel_depth: 0,
        level_count: levels.len() as u32,
        supercompression_scheme: scheme,
        index,
        ..ktx.raw
    };
    let mut bytes = file.allocate(level_at + length(levels)).await?;
    bytes.extend(header.as_bytes());
    for level in levels {
        let byte_length = level.len() as u64;
        let uncompressed_byte_length = if scheme.is_some() { 0 } else { byte_length };
        bytes.extend(
            LevelIndex { byte_offset: level_at, byte_length, uncompressed_byte_length }.as_bytes(),
        );
        level_at += byte_length;
    }
    [&ktx.descriptor]
        .into_iter()
        .chain(&global)
        .chain(levels)
        .for_each(|part| bytes.extend_from_slice(part));
    Ok(bytes)
}

/// The parts of the data for the whole file that `levels` need.
async fn global_data(
    ktx: &Ktx,
    file: &mut File<'_, '_>,
    first: u32,
    levels: &[Bytes],
) -> Result<Vec<Bytes>, BoxError> {
    let index = ktx.raw.index;
    let global = ktx::range(index.sgd_byte_offset, index.sgd_byte_length)?;
    let global = file.read(global, "codebooks").await?;
    let for_a_level = ktx.header.layers as usize * GLOBAL_ENTRY;
    let entries_of = |level: usize| GLOBAL_HEADER + level * for_a_level;
    let codebooks_at = entries_of(ktx.header.levels as usize);
    if global.len() < codebooks_at {
        return Err("its codebooks are cut short".into());
    }
    let entries =
        global.slice(entries_of(first as usize)..entries_of(first as usize + levels.len()));

    // The transcoder adds these up unchecked, which could overflow on a 32-bit target.
    let sum =
        |bytes: &[u8], at: &[usize]| at.iter().map(|&at| u64::from(u32_at(bytes, at))).sum::<u64>();
    let codebooks_fit = sum(&global, &[4, 8, 12]) <= (global.len() - codebooks_at) as u64;
    let slices_fit = entries.chunks(for_a_level).zip(levels).all(|(entries, level)| {
        let fits = |entry| sum(entry, &[4, 8]).max(sum(entry, &[12, 16])) <= level.len() as u64;
        entries.chunks(GLOBAL_ENTRY).all(fits)
    });
    if !(codebooks_fit && slices_fit) {
        return Err("its codebooks name bytes that it does not have".into());
    }
    file.room.keep(2 * entries.len() as u64).await?;
    Ok([global.slice(..GLOBAL_HEADER), entries, global.slice(codebooks_at..)].into())
}
