//! How a GPU holds texels.

use super::formats::FORMATS;
use core::fmt;

/// The format of a [`Texture`](super::Texture), by the name or number that each graphics API has
/// for it. A plain format has blocks of one texel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextureFormat {
    pub(super) name: &'static str,
    pub(super) vulkan: u32,
    pub(super) dxgi: u8,
    pub(super) bytes: u8,
    pub(super) block: [u8; 2],
}

const SRGB: &str = "-srgb";

impl TextureFormat {
    /// Its name in WebGPU and wgpu, such as `bc7-rgba-unorm-srgb`. A format that they lack has a
    /// name of the same kind, with its channels from the lowest bits up, such as `rgb8unorm`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Its `VkFormat`.
    pub fn vulkan(self) -> u32 {
        self.vulkan
    }

    /// Its `DXGI_FORMAT`, if Direct3D has it.
    pub fn dxgi(self) -> Option<u32> {
        (self.dxgi != 0).then_some(self.dxgi.into())
    }

    /// The width and height of a block, in texels.
    pub fn block_size(self) -> [u32; 2] {
        self.block.map(u32::from)
    }

    /// The bytes of a block.
    pub fn bytes_per_block(self) -> u32 {
        self.bytes.into()
    }

    /// Whether the GPU converts its colours from sRGB as it samples them.
    pub fn is_srgb(self) -> bool {
        self.name.ends_with(SRGB)
    }

    fn find(is_it: impl Fn(&Self) -> bool) -> Option<Self> {
        FORMATS.iter().copied().find(is_it)
    }

    /// `name` is one that this crate has written.
    pub(super) fn named(name: &str) -> Self {
        Self::find(|format| format.name == name).expect("the format is in the table")
    }

    pub(super) fn from_vulkan(number: u32) -> Option<Self> {
        Self::find(|format| format.vulkan == number)
    }

    pub(super) fn from_dxgi(number: u32) -> Option<Self> {
        Self::find(|format| format.dxgi() == Some(number))
    }

    /// The format that reads the same bytes as sRGB, or else this one.
    pub(super) fn as_srgb(self) -> Self {
        Self::find(|format| format.name.strip_suffix(SRGB) == Some(self.name)).unwrap_or(self)
    }

    pub(super) fn as_linear(self) -> Self {
        self.name.strip_suffix(SRGB).map_or(self, Self::named)
    }

    /// For a plain format of three equal channels: the one that adds alpha, and the bytes of an
    /// alpha of 1.
    pub(super) fn with_alpha(self) -> Option<(Self, &'static [u8])> {
        let (channels, kind) = self.name.split_at_checked(3)?;
        let wider = Self::find(|format| {
            format.name.strip_prefix(channels).and_then(|rest| rest.strip_prefix('a')) == Some(kind)
        })?;
        let one: &[u8] = match kind.trim_end_matches(SRGB) {
            "8unorm" => &[0xff],
            "8snorm" => &[0x7f],
            "16unorm" => &[0xff, 0xff],
            "16snorm" => &[0xff, 0x7f],
            "16float" => &[0x00, 0x3c],
            "32float" => &[0x00, 0x00, 0x80, 0x3f],
            _integer => &[1, 0, 0, 0][..usize::from(self.bytes / 3)],
        };
        Some((wider, one))
    }
}

impl fmt::Display for TextureFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for TextureFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
