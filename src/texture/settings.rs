//! What a request may choose about a texture.

/// The settings of [`TextureLoader`](super::TextureLoader). One file under two settings is two assets.
///
/// ```
/// # use framemill::{assets::*, texture::*};
/// # let mut dds = vec![0; 128 + 56]; // A black DXT1 file, 8 texels square, with four levels.
/// # dds[..4].copy_from_slice(b"DDS ");
/// # (dds[12], dds[16], dds[28], dds[80]) = (8, 8, 4, 4);
/// # dds[84..88].copy_from_slice(b"DXT1");
/// # let pool = framemill::pool();
/// # let files = MemorySource::new().with("moss.dds", dds);
/// # let mut assets = Assets::builder(&pool).mount("", files).loader(TextureLoader::new()).build();
/// let settings = TextureSettings::new().srgb().max_size(4);
/// let moss = assets.load(Request::<Texture>::new("moss.dds").settings(settings));
/// let moss = assets.wait(&moss, &mut ())?;
/// assert_eq!((moss.width(), moss.format().is_srgb()), (4, true)); // The file is 8 texels wide.
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureSettings {
    pub(super) colours: Colours,
    pub(super) largest: u32,
    pub(super) reading: Reading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Colours {
    AsInFile,
    Srgb,
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    Whole,
    /// The request is for the file's start, and the loader reads the levels that it needs.
    Ranges,
    /// The same, and it also says which finer levels there are.
    RangesAndIndex,
}

impl TextureSettings {
    /// Loads every level, in the file's own format.
    pub const fn new() -> Self {
        Self { colours: Colours::AsInFile, largest: u32::MAX, reading: Reading::Whole }
    }

    /// Gives it the sRGB form of its format, if there is one. A legacy DDS file cannot say that it
    /// holds colours, and so needs this.
    #[must_use]
    pub const fn srgb(self) -> Self {
        Self { colours: Colours::Srgb, ..self }
    }

    /// Gives it the linear form of its format, whatever the file says.
    #[must_use]
    pub const fn linear(self) -> Self {
        Self { colours: Colours::Linear, ..self }
    }

    /// Leaves out the levels that have a side of more than `texels`, as for a setting of quality.
    /// The last level is always loaded.
    #[must_use]
    pub const fn max_size(self, texels: u32) -> Self {
        Self { largest: texels, ..self }
    }
}

impl Default for TextureSettings {
    fn default() -> Self {
        Self::new()
    }
}
