//! DDS, with the legacy header or the DX10 one. Each layer has all its levels together.

use super::file::{Data, File, u32_at};
use super::header::Header;
use super::{Shape, TextureFormat};
use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;
use framemill_core::assets::BoxError;

pub(super) const MAGIC: &[u8] = b"DDS ";
const LEGACY_END: u64 = 128;
const DX10_END: u64 = 148;

/// Where the header's numbers are in the file.
mod at {
    pub(super) const HEIGHT: usize = 12;
    pub(super) const WIDTH: usize = 16;
    pub(super) const DEPTH: usize = 24;
    pub(super) const LEVELS: usize = 28;
    pub(super) const PIXEL_FLAGS: usize = 80;
    pub(super) const FOUR_CC: usize = 84;
    pub(super) const BITS: usize = 88;
    pub(super) const MASKS: [usize; 4] = [92, 96, 100, 104];
    pub(super) const CAPS_2: usize = 112;
    pub(super) const DXGI_FORMAT: usize = 128;
    pub(super) const DIMENSION: usize = 132;
    pub(super) const MISC: usize = 136;
    pub(super) const ARRAY_SIZE: usize = 140;
    pub(super) const ALPHA_MODE: usize = 144;
}

const PIXELS_HAVE_ALPHA: u32 = 0x3;
const PIXELS_HAVE_FOUR_CC: u32 = 0x4;
const PIXELS_ARE_YUV: u32 = 0x200;
const PIXELS_ARE_LUMINANCE: u32 = 0x2_0000;
const PIXELS_ARE_SIGNED: u32 = 0x8_0000;
const CAPS_CUBE: u32 = 0x200;
const CAPS_ALL_FACES: u32 = 0xfc00;
const CAPS_VOLUME: u32 = 0x20_0000;
const MISC_CUBE: u32 = 0x4;
const DIMENSION_VOLUME: u32 = 4;
const ALPHA_PREMULTIPLIED: u32 = 2;

/// The swizzle of a format whose alpha bits are padding.
pub(super) const OPAQUE: [u8; 4] = *b"rgb1";

pub(super) struct Dds {
    pub(super) header: Header,
    data_start: u64,
    /// Some writers go on past one texel. Those levels take room, and no GPU would accept them.
    stored_levels: u32,
}

impl Dds {
    pub(super) async fn open(file: &mut File<'_, '_>) -> Result<Self, BoxError> {
        let legacy = file.read(0..LEGACY_END, "header").await?;
        let has_four_cc = u32_at(&legacy, at::PIXEL_FLAGS) & PIXELS_HAVE_FOUR_CC != 0;
        let (mut header, data_start) = if has_four_cc && legacy[at::FOUR_CC..].starts_with(b"DX10")
        {
            (dx10_header(&file.read(0..DX10_END, "header").await?)?, DX10_END)
        } else {
            (legacy_header(&legacy)?, LEGACY_END)
        };
        let stored_levels = u32_at(&legacy, at::LEVELS).max(1);
        header.levels = if stored_levels <= u32::BITS {
            stored_levels.min(header.most_levels())
        } else {
            stored_levels
        };
        header.check()?;
        Ok(Self { header, data_start, stored_levels })
    }

    /// Where the levels from `first` on are, for one layer.
    fn ranges(&self, layer: u32, first: u32) -> Vec<Range<u64>> {
        let before =
            |level: u32| (0..level).map(|level| self.header.layer_bytes(level)).sum::<u64>();
        let start = self.data_start + u64::from(layer) * before(self.stored_levels);
        (first..self.header.levels)
            .map(|level| start + before(level)..start + before(level + 1))
            .collect()
    }

    pub(super) async fn read(&self, file: &mut File<'_, '_>, first: u32) -> Result<Data, BoxError> {
        let Header { layers, levels, .. } = self.header;
        if layers == 1 {
            return file.read_levels(&self.ranges(0, first)).await;
        }
        // The last layer shows whether the file is as long as it says, before anything is allocated.
        let last = file.read_all(&self.ranges(layers - 1, first)).await?;
        let mut gathered = Vec::new();
        for level in first..levels {
            gathered.push(file.allocate(self.header.level_bytes(level)).await?);
        }
        let mut gather = |layer: Data| {
            gathered
                .iter_mut()
                .zip(layer.levels)
                .for_each(|(all, one)| all.extend_from_slice(&one));
        };
        for layer in 0..layers - 1 {
            gather(file.read_all(&self.ranges(layer, first)).await?);
        }
        gather(last);
        let mut data = Data::default();
        gathered.into_iter().for_each(|level| data.push(level));
        Ok(data)
    }
}

fn flat_size(bytes: &[u8]) -> [u32; 3] {
    [u32_at(bytes, at::WIDTH), u32_at(bytes, at::HEIGHT), 1]
}

fn dx10_header(bytes: &[u8]) -> Result<Header, BoxError> {
    let number = u32_at(bytes, at::DXGI_FORMAT);
    let (typed, swizzle) = match number {
        // Typeless formats, which some tools write for the first typed one that follows.
        1 | 9 | 27 | 70 | 73 | 76 | 79 | 82 | 94 | 97 => (number + 1, *b"rgba"),
        90 => (87, *b"rgba"),
        // BGRX, which is BGRA with padding for alpha.
        88 | 92 => (87, OPAQUE),
        93 => (91, OPAQUE),
        _ => (number, *b"rgba"),
    };
    let format = TextureFormat::from_dxgi(typed)
        .ok_or_else(|| format!("DXGI format {number} is not supported; convert it with texconv"))?;
    let mut header = Header::new(format, flat_size(bytes));
    header.swizzle = swizzle;
    header.is_premultiplied = u32_at(bytes, at::ALPHA_MODE) & 7 == ALPHA_PREMULTIPLIED;
    let count = u32_at(bytes, at::ARRAY_SIZE).max(1);
    header.layers = count;
    if u32_at(bytes, at::DIMENSION) == DIMENSION_VOLUME {
        header.shape = Shape::Volume;
        header.size[2] = u32_at(bytes, at::DEPTH).max(1);
    } else if u32_at(bytes, at::MISC) & MISC_CUBE != 0 {
        header.shape = if count > 1 { Shape::CubeArray } else { Shape::Cube };
        header.layers = count.saturating_mul(6);
    } else if count > 1 {
        header.shape = Shape::Array;
    }
    Ok(header)
}

fn legacy_header(bytes: &[u8]) -> Result<Header, BoxError> {
    let four_cc = u32_at(bytes, at::FOUR_CC).to_le_bytes();
    let has_four_cc = u32_at(bytes, at::PIXEL_FLAGS) & PIXELS_HAVE_FOUR_CC != 0;
    let (name, swizzle) =
        if has_four_cc { (by_four_cc(four_cc)?, *b"rgba") } else { by_masks(bytes)? };
    let mut header = Header::new(TextureFormat::named(name), flat_size(bytes));
    header.swizzle = swizzle;
    header.is_premultiplied = has_four_cc && matches!(&four_cc, b"DXT2" | b"DXT4");
    let caps = u32_at(bytes, at::CAPS_2);
    if caps & CAPS_CUBE != 0 {
        if caps & CAPS_ALL_FACES != CAPS_ALL_FACES {
            return Err("it is a cube that lacks some of its six faces".into());
        }
        header.shape = Shape::Cube;
        header.layers = 6;
    } else if caps & CAPS_VOLUME != 0 {
        header.shape = Shape::Volume;
        header.size[2] = u32_at(bytes, at::DEPTH).max(1);
    }
    Ok(header)
}

fn by_four_cc(four_cc: [u8; 4]) -> Result<&'static str, BoxError> {
    Ok(match &four_cc {
        b"DXT1" => "bc1-rgba-unorm",
        b"DXT2" | b"DXT3" => "bc2-rgba-unorm",
        b"DXT4" | b"DXT5" => "bc3-rgba-unorm",
        b"ATI1" | b"BC4U" => "bc4-r-unorm",
        b"BC4S" => "bc4-r-snorm",
        b"ATI2" | b"BC5U" => "bc5-rg-unorm",
        b"BC5S" => "bc5-rg-snorm",
        // These are the numbers of Direct3D 9's formats.
        [36, 0, 0, 0] => "rgba16unorm",
        [110, 0, 0, 0] => "rgba16snorm",
        [111, 0, 0, 0] => "r16float",
        [112, 0, 0, 0] => "rg16float",
        [113, 0, 0, 0] => "rgba16float",
        [114, 0, 0, 0] => "r32float",
        [115, 0, 0, 0] => "rg32float",
        [116, 0, 0, 0] => "rgba32float",
        _ => {
            let code = four_cc.escape_ascii();
            return Err(
                format!("the FourCC \"{code}\" is not supported; convert it with texconv").into()
            );
        }
    })
}

/// The format's name, and its swizzle.
fn by_masks(bytes: &[u8]) -> Result<(&'static str, [u8; 4]), BoxError> {
    let flags = u32_at(bytes, at::PIXEL_FLAGS);
    let bits = u32_at(bytes, at::BITS);
    let [red, green, blue, alpha] = at::MASKS.map(|at| u32_at(bytes, at));
    let is_signed = flags & PIXELS_ARE_SIGNED != 0;
    let is_grey = flags & PIXELS_ARE_LUMINANCE != 0;
    let has_alpha = flags & PIXELS_HAVE_ALPHA != 0 && alpha != 0;
    let or_opaque = if has_alpha { *b"rgba" } else { OPAQUE };
    let found = match (bits, [red, green, blue]) {
        _ if flags & PIXELS_ARE_YUV != 0 => None,
        (16, [0xff, 0xff00, 0]) if is_signed => Some(("rg8snorm", *b"rgba")),
        (32, [0xffff, 0xffff_0000, 0]) if is_signed => Some(("rg16snorm", *b"rgba")),
        (32, [0xff, 0xff00, 0xff_0000]) if is_signed => Some(("rgba8snorm", *b"rgba")),
        _ if is_signed => None,
        (8, [0xff, ..]) if is_grey && !has_alpha => Some(("r8unorm", *b"rrr1")),
        (16, [0xff, ..]) if is_grey => Some(("rg8unorm", *b"rrrg")),
        (16, [0xffff, ..]) if is_grey => Some(("r16unorm", *b"rrr1")),
        (8, [0xff, 0, 0]) if !is_grey => Some(("r8unorm", *b"rgba")),
        (8, [0, 0, 0]) if alpha == 0xff => Some(("a8unorm", *b"rgba")),
        (16, [0xffff, 0, 0]) => Some(("r16unorm", *b"rgba")),
        (16, [0xff, 0xff00, 0]) => Some(("rg8unorm", *b"rgba")),
        (16, [0xf800, 0x7e0, 0x1f]) => Some(("b5g6r5unorm", *b"rgba")),
        (16, [0x7c00, 0x3e0, 0x1f]) => Some(("b5g5r5a1unorm", or_opaque)),
        (16, [0xf00, 0xf0, 0xf]) => Some(("b4g4r4a4unorm", or_opaque)),
        (24, [0xff, 0xff00, 0xff_0000]) => Some(("rgb8unorm", *b"rgba")),
        (24, [0xff_0000, 0xff00, 0xff]) => Some(("bgr8unorm", *b"rgba")),
        (32, [0xff, 0xff00, 0xff_0000]) => Some(("rgba8unorm", or_opaque)),
        (32, [0xff_0000, 0xff00, 0xff]) => Some(("bgra8unorm", or_opaque)),
        (32, [0xffff, 0xffff_0000, 0]) => Some(("rg16unorm", *b"rgba")),
        (32, [0x3ff, 0xf_fc00, 0x3ff0_0000]) => Some(("rgb10a2unorm", or_opaque)),
        (32, [0x3ff0_0000, 0xf_fc00, 0x3ff]) => Some(("bgr10a2unorm", or_opaque)),
        _ => None,
    };
    let masks = [red, green, blue, alpha];
    let unknown = || {
        format!(
            "{bits}-bit pixels with masks {masks:x?} and flags {flags:#x} are not supported; convert it with texconv"
        )
    };
    Ok(found.ok_or_else(unknown)?)
}
