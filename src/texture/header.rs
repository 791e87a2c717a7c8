//! What a texture's header says, whichever kind of file it is in.

use super::{Shape, TextureFormat};
use alloc::format;
use framemill_core::assets::BoxError;

/// The most texels along any side, and the most layers. No GPU has as many, and with these the
/// size of any texture fits in 64 bits.
const MOST: u32 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) format: TextureFormat,
    pub(super) shape: Shape,
    /// Width, height and depth.
    pub(super) size: [u32; 3],
    /// Array layers times cube faces.
    pub(super) layers: u32,
    pub(super) levels: u32,
    pub(super) swizzle: [u8; 4],
    pub(super) is_premultiplied: bool,
    pub(super) is_bottom_up: bool,
}

impl Header {
    /// Of one layer and one level, with nothing unusual.
    pub(super) fn new(format: TextureFormat, size: [u32; 3]) -> Self {
        Self {
            format,
            shape: Shape::Flat,
            size,
            layers: 1,
            levels: 1,
            swizzle: *b"rgba",
            is_premultiplied: false,
            is_bottom_up: false,
        }
    }

    pub(super) fn check(&self) -> Result<(), BoxError> {
        let [width, height, depth] = self.size;
        let Self { layers, levels, .. } = *self;
        let described = || format!("{width} by {height} by {depth} texels in {layers} layers");
        if self.size.contains(&0) {
            return Err(format!("it is empty: {}", described()).into());
        }
        if self.size.iter().any(|&side| side > MOST) || layers > MOST {
            return Err(format!("{} is over the limit of {MOST} for each", described()).into());
        }
        if depth > 1 && layers > 1 {
            return Err(format!("no GPU has arrays or cubes of volumes: {}", described()).into());
        }
        if matches!(self.shape, Shape::Cube | Shape::CubeArray) && width != height {
            return Err(format!("a cube's faces must be square, not {width} by {height}").into());
        }
        if levels > self.most_levels() {
            return Err(format!("{} cannot have {levels} mip levels", described()).into());
        }
        Ok(())
    }

    /// Down to one texel.
    pub(super) fn most_levels(&self) -> u32 {
        self.longest_side(0).ilog2() + 1
    }

    pub(super) fn size_of(&self, level: u32) -> [u32; 3] {
        self.size.map(|side| side.unbounded_shr(level).max(1))
    }

    pub(super) fn longest_side(&self, level: u32) -> u32 {
        self.size_of(level).into_iter().fold(1, u32::max)
    }

    /// The blocks across and down.
    pub(super) fn blocks_of(&self, level: u32) -> [u32; 2] {
        let [width, height, _] = self.size_of(level);
        let [block_width, block_height] = self.format.block_size();
        [width.div_ceil(block_width), height.div_ceil(block_height)]
    }

    /// The bytes of one layer of a level.
    pub(super) fn layer_bytes(&self, level: u32) -> u64 {
        let [across, down] = self.blocks_of(level).map(u64::from);
        let depth = u64::from(self.size_of(level)[2]);
        across * down * depth * u64::from(self.format.bytes_per_block())
    }

    pub(super) fn level_bytes(&self, level: u32) -> u64 {
        self.layer_bytes(level) * u64::from(self.layers)
    }

    pub(super) fn bytes(&self) -> u64 {
        (0..self.levels).map(|level| self.level_bytes(level)).sum()
    }

    /// The finest level with no side over `texels`, or else the coarsest.
    pub(super) fn first_within(&self, texels: u32) -> u32 {
        (0..self.levels)
            .find(|&level| self.longest_side(level) <= texels)
            .unwrap_or(self.levels - 1)
    }

    /// That of the texture that is left without the levels before `first`.
    pub(super) fn starting_at(&self, first: u32) -> Self {
        Self { size: self.size_of(first), levels: self.levels - first, ..*self }
    }
}
