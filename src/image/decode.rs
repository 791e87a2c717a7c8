//! PNG and JPEG, in two steps: the header says what is needed before anything large is allocated.

use super::{Image, PixelFormat, metadata};
use alloc::vec;
use png::{BitDepth, ColorType, Transformations};
use std::io::Cursor;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

const PNG_SIGNATURE: &[u8] = b"\x89PNG";
const JPEG_SIGNATURE: &[u8] = b"\xff\xd8";

/// The decoders' tables and windows, whatever the image's size.
const FIXED_WORKING_BYTES: u64 = 160 << 10;

#[derive(Debug, thiserror::Error)]
pub(super) enum ImageError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is {0}, but only PNG and JPEG are supported")]
    OtherFormat(&'static str),
    #[error("the file is neither a PNG nor a JPEG")]
    Unknown,
    #[error("the PNG is damaged or cut short")]
    Png(#[from] png::DecodingError),
    #[error(
        "the PNG is damaged: its palette has {0} bytes, which is not 1 to 256 colours of 3 bytes"
    )]
    Palette(usize),
    #[error("the JPEG is damaged or cut short: it does not give its height")]
    NoHeight,
    #[error("the JPEG is cut short: it ends before its last pixels")]
    MissingPixels,
    #[error("the JPEG is damaged, cut short or of an unsupported kind")]
    Jpeg(#[from] DecodeErrors),
}

pub(super) struct Header {
    pub(super) width: u32,
    pub(super) height: u32,
    /// What decoding needs beside the pixels.
    pub(super) working_bytes: u64,
    is_png: bool,
}

impl Header {
    /// What reading the header, and later the pixels, allocates for the file's metadata.
    pub(super) fn metadata_bytes(file: &[u8]) -> u64 {
        if file.starts_with(PNG_SIGNATURE) {
            metadata::png_bytes(file)
        } else if file.starts_with(JPEG_SIGNATURE) {
            metadata::jpeg_bytes(file)
        } else {
            0
        }
    }

    /// What reading the header allocates beside that. zune-jpeg builds its tables as it meets them.
    pub(super) fn table_bytes(file: &[u8]) -> u64 {
        if file.starts_with(JPEG_SIGNATURE) { FIXED_WORKING_BYTES } else { 0 }
    }

    pub(super) fn read(file: &[u8]) -> Result<Self, ImageError> {
        if file.starts_with(PNG_SIGNATURE) {
            let (width, height) = png(file).read_header_info()?.size();
            // Rows at the greatest depth, in a buffer that grows to a few hundred KiB or a few rows.
            let row = u64::from(width) * 8;
            let buffer = row.saturating_mul(height.into()).min(384 << 10);
            let working_bytes = FIXED_WORKING_BYTES + buffer + 16 * row;
            return Ok(Self { width, height, working_bytes, is_png: true });
        }
        if !file.starts_with(JPEG_SIGNATURE) {
            return Err(identify(file));
        }
        let mut decoder = jpeg(file);
        decoder.decode_headers()?;
        let info = decoder.info().ok_or(ImageError::Unknown)?;
        if info.height == 0 {
            return Err(ImageError::NoHeight);
        }
        // A progressive file keeps every row's coefficients; any other, a band of blocks.
        let kept = decoder.buffers_all_coefficients().unwrap_or(true);
        let rows = if kept { u64::from(info.height) } else { 0 } + 128;
        let coefficients = (u64::from(info.width) + 32) * rows * u64::from(info.components) * 2;
        Ok(Self {
            width: info.width.into(),
            height: info.height.into(),
            working_bytes: FIXED_WORKING_BYTES + coefficients,
            is_png: false,
        })
    }

    pub(super) fn pixel_bytes(&self, format: PixelFormat) -> u64 {
        let pixels = u64::from(self.width) * u64::from(self.height);
        pixels.saturating_mul(format.bytes_per_pixel() as u64)
    }

    /// Call only once [`pixel_bytes`](Self::pixel_bytes) has passed the limits.
    pub(super) fn decode(&self, file: &[u8], format: PixelFormat) -> Result<Image, ImageError> {
        let mut pixels = vec![0; self.pixel_bytes(format) as usize];
        let is_deep = format == PixelFormat::Rgba16Linear;
        let (channels, was_deep) = if self.is_png {
            let mut decoder = png(file);
            let strip = if is_deep { Transformations::IDENTITY } else { Transformations::STRIP_16 };
            decoder.set_transformations(Transformations::EXPAND | strip);
            let mut reader = decoder.read_info()?;
            check_palette(reader.info())?;
            let frame = reader.next_frame(&mut pixels)?;
            (frame.color_type.samples(), frame.bit_depth == BitDepth::Sixteen)
        } else {
            let mut decoder = jpeg(file);
            decoder.decode_headers()?;
            let channels = decoder.output_colorspace().ok_or(ImageError::Unknown)?.num_components();
            decoder.decode_into(&mut pixels)?;
            (channels, false)
        };
        match (channels, is_deep) {
            (4, false) => {}
            (3, false) => add_alpha(&mut pixels),
            (_, false) => widen(&mut pixels, channels, |pixel| rgba(channels, |i| pixel[i], 255)),
            (_, true) => widen::<8>(&mut pixels, channels << u8::from(was_deep), |pixel| {
                // PNG is big-endian, and a byte repeated is that fraction of the full range.
                let sample = |i: usize| {
                    if was_deep { [pixel[2 * i + 1], pixel[2 * i]] } else { [pixel[i]; 2] }
                };
                let samples = rgba(channels, sample, [255; 2]);
                core::array::from_fn(|i| samples[i / 2][i % 2])
            }),
        }
        Ok(Image { width: self.width, height: self.height, format, pixels })
    }
}

fn png(file: &[u8]) -> png::Decoder<Cursor<&[u8]>> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    // Both are compressed, so they could grow far past what was reserved.
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder
}

/// png panics when it expands a palette of any other length.
fn check_palette(info: &png::Info<'_>) -> Result<(), ImageError> {
    let length = info.palette.as_deref().map_or(0, <[u8]>::len);
    let is_valid = length.is_multiple_of(3) && length <= 3 * 256;
    if info.color_type == ColorType::Indexed && !is_valid {
        return Err(ImageError::Palette(length));
    }
    Ok(())
}

fn jpeg(file: &[u8]) -> JpegDecoder<ZCursor<&[u8]>> {
    let options = DecoderOptions::default()
        .jpeg_set_out_colorspace(ColorSpace::RGB)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        // Colour profiles and extended XMP can span many segments, and we read neither.
        .jpeg_set_max_metadata_size(0)
        // Otherwise the missing part of a cut file comes out grey.
        .set_strict_mode(true);
    JpegDecoder::new_with_options(ZCursor::new(file), options)
}

fn rgba<T: Copy>(channels: usize, sample: impl Fn(usize) -> T, opaque: T) -> [T; 4] {
    let alpha = if channels.is_multiple_of(2) { sample(channels - 1) } else { opaque };
    let [red, green, blue] = if channels < 3 { [0; 3] } else { [0, 1, 2] }.map(sample);
    [red, green, blue, alpha]
}

/// Spreads pixels of `size` bytes, packed at the front of `buffer`, over the whole of it. Going
/// backwards overwrites only what has been read.
fn widen<const N: usize>(buffer: &mut [u8], size: usize, convert: impl Fn(&[u8]) -> [u8; N]) {
    for index in (0..buffer.len() / N).rev() {
        let pixel = convert(&buffer[index * size..][..size]);
        buffer[index * N..][..N].copy_from_slice(&pixel);
    }
}

/// As [`widen`] for RGB, the usual case, but four pixels at a time in a register.
fn add_alpha(buffer: &mut [u8]) {
    let count = buffer.len() / 4;
    for index in (count - count % 4..count).rev() {
        buffer.copy_within(3 * index..3 * index + 3, 4 * index);
        buffer[4 * index + 3] = 255;
    }
    for block in (0..count / 4).rev() {
        // The last four of these bytes are not the block's, and are shifted out or covered by alpha.
        let packed = u128::from_le_bytes(buffer[12 * block..][..16].try_into().expect("16 bytes"));
        let pixels = buffer[16 * block..][..16].as_chunks_mut::<4>().0;
        for (index, pixel) in pixels.iter_mut().enumerate() {
            *pixel = ((packed >> (24 * index)) as u32 | 0xff00_0000).to_le_bytes();
        }
    }
}

/// Names what a file really is, since renaming one does not convert it.
fn identify(file: &[u8]) -> ImageError {
    const SIGNATURES: &[(usize, &[u8], &str)] = &[
        (0, b"GIF8", "a GIF"),
        (0, b"BM", "a BMP"),
        (8, b"WEBP", "a WebP"),
        (0, b"DDS ", "a DDS"),
        (0, b"\xabKTX", "a KTX"),
        (0, b"8BPS", "a Photoshop document"),
        (0, b"II*\0", "a TIFF"),
        (0, b"MM\0*", "a TIFF"),
        (4, b"ftyp", "an AVIF or HEIF"),
        (0, b"version https://git-lfs", "a Git LFS pointer (run `git lfs pull`)"),
        (0, b"<", "HTML or XML"),
    ];
    let matches = |at: usize, bytes| file.get(at..).is_some_and(|rest| rest.starts_with(bytes));
    match SIGNATURES.iter().find(|&&(at, bytes, _)| matches(at, bytes)) {
        Some(&(_, _, name)) => ImageError::OtherFormat(name),
        None if file.is_empty() => ImageError::Empty,
        None => ImageError::Unknown,
    }
}
