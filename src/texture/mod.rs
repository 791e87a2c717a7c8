//! KTX2 and DDS textures, which stay in the format that a GPU samples, and can be streamed by their
//! mip levels.

#[cfg(feature = "basis")]
mod basis;
mod dds;
mod file;
mod format;
mod formats;
mod header;
#[cfg(all(feature = "basis", feature = "image"))]
mod image;
mod ktx;
mod loader;
mod mips;
mod settings;
mod unpack;

#[cfg(feature = "basis")]
pub use basis::BasisTarget;
pub use format::TextureFormat;
#[cfg(all(feature = "basis", feature = "image"))]
pub(crate) use image::basis_as_image;
pub use loader::TextureLoader;
pub use settings::TextureSettings;

use core::fmt;
use header::Header;

/// How a [`Texture`] is sampled. One of a single row is flat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// One picture.
    Flat,
    /// Layers of equal size.
    Array,
    /// Six layers, which face +x, -x, +y, -y, +z and -z.
    Cube,
    /// Six layers for each cube.
    CubeArray,
    /// Slices, which unlike layers are halved in number at each mip level.
    Volume,
}

/// Texels in a GPU's format, with their mip levels. See [`TextureLoader`].
pub struct Texture {
    header: Header,
    data: file::Data,
}

impl Texture {
    /// How the texels are held.
    pub fn format(&self) -> TextureFormat {
        self.header.format
    }

    /// Whether it is an array, a cube or a volume.
    pub fn shape(&self) -> Shape {
        self.header.shape
    }

    /// The width of its first level, in texels.
    pub fn width(&self) -> u32 {
        self.header.size[0]
    }

    /// The height of its first level.
    pub fn height(&self) -> u32 {
        self.header.size[1]
    }

    /// The slices of a volume's first level, and otherwise 1.
    pub fn depth(&self) -> u32 {
        self.header.size[2]
    }

    /// Its array layers times its cube faces.
    pub fn layers(&self) -> u32 {
        self.header.layers
    }

    /// Its mip levels, finest first. There is at least one, and they may stop before one texel.
    pub fn levels(&self) -> impl ExactSizeIterator<Item = MipLevel<'_>> {
        let levels = self.data.levels.iter().enumerate();
        levels.map(|(level, bytes)| MipLevel { header: &self.header, level: level as u32, bytes })
    }

    /// The bytes of all its levels.
    pub fn byte_length(&self) -> u64 {
        self.header.bytes()
    }

    /// Where red, green, blue and alpha come from: `rgba` unless the file says otherwise, as with
    /// `rrr1` for grey.
    pub fn swizzle(&self) -> &str {
        core::str::from_utf8(&self.header.swizzle).expect("a swizzle is ASCII")
    }

    /// Whether the file says that its colours have been multiplied by alpha.
    pub fn is_premultiplied(&self) -> bool {
        self.header.is_premultiplied
    }

    /// Whether the file says that its first row is the bottom one.
    pub fn is_bottom_up(&self) -> bool {
        self.header.is_bottom_up
    }
}

impl fmt::Debug for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Texture").field(&self.header).finish()
    }
}

/// One mip level of a [`Texture`], with what a copy to the GPU needs.
#[derive(Clone, Copy)]
pub struct MipLevel<'a> {
    header: &'a Header,
    level: u32,
    bytes: &'a [u8],
}

impl<'a> MipLevel<'a> {
    /// Its layers or slices one after another, each in rows of blocks with no padding.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Its width and height in texels, and its layers or slices.
    pub fn size(&self) -> [u32; 3] {
        let [width, height, depth] = self.header.size_of(self.level);
        [width, height, depth * self.header.layers]
    }

    /// The same, rounded up to whole blocks, which is the size to copy.
    pub fn padded_size(&self) -> [u32; 3] {
        let [across, down] = self.header.blocks_of(self.level);
        let [block_width, block_height] = self.header.format.block_size();
        [across * block_width, down * block_height, self.size()[2]]
    }

    /// The bytes of one row of blocks.
    pub fn bytes_per_row(&self) -> u32 {
        self.header.blocks_of(self.level)[0] * self.header.format.bytes_per_block()
    }

    /// The rows of blocks in one layer or slice.
    pub fn rows_per_image(&self) -> u32 {
        self.header.blocks_of(self.level)[1]
    }
}

impl fmt::Debug for MipLevel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MipLevel").field("size", &self.size()).finish_non_exhaustive()
    }
}
