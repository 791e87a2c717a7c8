//! Loading a texture, whole or from some level down.

use super::dds::{self, Dds};
use super::file::{Data, File};
use super::header::Header;
use super::ktx::Ktx;
use super::settings::{Colours, Reading, TextureSettings};
#[cfg(feature = "basis")]
use super::{BasisTarget, basis};
use super::{Texture, mips};
#[cfg(feature = "image")]
use crate::image::{ImageSettings, PixelFormat};
use crate::reservation::Reservation;
use framemill_core::assets::{AssetError, BoxError, Bytes, LoadContext, Loader, Size};

/// Loads KTX2 and DDS files as [`Texture`]s, under [`TextureSettings`].
///
/// ```
/// use framemill::assets::{Assets, MemorySource};
/// use framemill::texture::{Texture, TextureLoader};
/// # let mut dds = vec![0; 128 + 56]; // A black DXT1 file, 8 texels square, with four levels.
/// # dds[..4].copy_from_slice(b"DDS ");
/// # (dds[12], dds[16], dds[28], dds[80]) = (8, 8, 4, 4);
/// # dds[84..88].copy_from_slice(b"DXT1");
///
/// let pool = framemill::pool();
/// let files = MemorySource::new().with("moss.dds", dds);
/// let mut assets = Assets::builder(&pool).mount("", files).loader(TextureLoader::new()).build();
/// let moss = assets.load::<Texture>("moss.dds");
/// let widths: Vec<_> = assets.wait(&moss, &mut ())?.levels().map(|level| level.size()[0]).collect();
/// assert_eq!(widths, [8, 4, 2, 1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct TextureLoader {
    adds_alpha: bool,
    #[cfg(feature = "basis")]
    basis_target: BasisTarget,
}

impl TextureLoader {
    /// A loader that leaves all data in the file's own format.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives an alpha of 1 to plain formats of three channels, which WebGPU and most GPUs lack, and
    /// to those whose fourth byte is padding.
    #[must_use]
    pub fn add_alpha(mut self) -> Self {
        self.adds_alpha = true;
        self
    }

    /// Sets what Basis Universal becomes. The default is BC7.
    #[cfg(feature = "basis")]
    #[must_use]
    pub fn basis_target(mut self, target: BasisTarget) -> Self {
        self.basis_target = target;
        self
    }

    /// Gives the file's own header, and as much of the texture as has no side over `largest`.
    async fn decode(
        &self,
        file: &mut File<'_, '_>,
        largest: u32,
    ) -> Result<(Header, Texture), BoxError> {
        if file.start().starts_with(dds::MAGIC) {
            let dds = Dds::open(file).await?;
            let first = dds.header.first_within(largest);
            let data = dds.read(file, first).await?;
            return Ok((dds.header, Texture { header: dds.header.starting_at(first), data }));
        }
        if !file.start().starts_with(&ktx2::MAGIC) {
            return Err(wrong_kind(file.start()).into());
        }
        let ktx = Ktx::open(file).await?;
        let first = ktx.header.first_within(largest);
        let data = ktx.read(file, first).await?;
        #[cfg(feature = "basis")]
        if ktx.is_basis() {
            let (header, data) =
                basis::transcode(&ktx, file, first, data, self.basis_target).await?;
            return Ok((ktx.header, Texture { header, data }));
        }
        Ok((ktx.header, Texture { header: ktx.header.starting_at(first), data }))
    }
}

impl Loader for TextureLoader {
    type Asset = Texture;

    fn extensions(&self) -> &[&str] {
        &["ktx2", "dds"]
    }

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Texture, BoxError> {
        let settings = settings_of(cx)?;
        let mut room = Reservation::new(cx);
        let mut file = match settings.reading {
            Reading::Whole => File::whole(bytes, &mut room),
            Reading::Ranges | Reading::RangesAndIndex => File::starting_with(bytes, &mut room),
        };
        let (in_file, mut texture) = self.decode(&mut file, settings.largest).await?;
        if self.adds_alpha {
            texture = add_alpha(texture, &mut file).await?;
        }
        let format = &mut texture.header.format;
        match settings.colours {
            Colours::AsInFile => {}
            Colours::Srgb => *format = format.as_srgb(),
            Colours::Linear => *format = format.as_linear(),
        }
        if settings.reading == Reading::RangesAndIndex {
            mips::emit_index(&in_file, &mut room).await?;
        }
        cx.set_size(Size::ram(texture.data.kept));
        Ok(texture)
    }
}

fn settings_of(cx: &LoadContext) -> Result<TextureSettings, AssetError> {
    let settings = cx.settings();
    // A glTF model asks for a file of data as it would for an image.
    #[cfg(feature = "image")]
    if settings.is_err()
        && cx.settings().ok() == Some(ImageSettings::new().format(PixelFormat::Rgba8Linear))
    {
        return Ok(TextureSettings::new().linear());
    }
    settings
}

fn wrong_kind(start: &[u8]) -> &'static str {
    match start {
        [0xab, b'K', b'T', b'X', b' ', b'1', ..] => {
            "it is a KTX 1 file; convert it with `ktx2ktx2`"
        }
        [0x89, b'P', b'N', b'G', ..] | [0xff, 0xd8, ..] => {
            "it is a PNG or JPEG file; load it as an `Image`"
        }
        [b's', b'B', ..] => "it is a .basis file; encode Basis Universal as KTX2 instead",
        _ => "it is neither a KTX2 nor a DDS file",
    }
}

async fn add_alpha(texture: Texture, file: &mut File<'_, '_>) -> Result<Texture, BoxError> {
    let Header { format: narrow, swizzle, .. } = texture.header;
    let is_padded =
        swizzle == dds::OPAQUE && matches!(narrow.as_linear().name(), "rgba8unorm" | "bgra8unorm");
    let (header, one) = match narrow.with_alpha() {
        Some((format, one)) => (Header { format, ..texture.header }, one),
        None if is_padded => (Header { swizzle: *b"rgba", ..texture.header }, &[0xff][..]),
        None => return Ok(texture),
    };
    let mut data = Data::default();
    for (level, old) in (0..).zip(&texture.data.levels) {
        let mut bytes = file.allocate(header.level_bytes(level)).await?;
        for texel in old.chunks_exact(narrow.bytes_per_block() as usize) {
            bytes.extend_from_slice(&texel[..3 * one.len()]);
            bytes.extend_from_slice(one);
        }
        data.push(bytes);
    }
    Ok(Texture { header, data })
}
