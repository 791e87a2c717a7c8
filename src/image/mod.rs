//! PNG and JPEG.

mod decode;
mod framing;
mod metadata;
mod scans;

use crate::reservation::Reservation;
use alloc::vec::Vec;
use core::fmt;
use core::hash::BuildHasher;
use decode::{Header, ImageError};
use framemill_core::assets::{AssetError, BoxError, Bytes, LoadContext, Loader, Size};
use framing::Tidied;
use std::hash::{BuildHasherDefault, DefaultHasher};

/// How an [`Image`] holds its pixels. Alpha is straight, not premultiplied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PixelFormat {
    /// A byte a channel, for colours: upload it as an sRGB texture.
    #[default]
    Rgba8Srgb,
    /// The same bytes, for data such as normals and roughness: upload it as a linear texture.
    Rgba8Linear,
    /// Two little-endian bytes a channel, for data such as heights.
    Rgba16Linear,
}

impl PixelFormat {
    /// The size of one pixel.
    pub const fn bytes_per_pixel(self) -> usize {
        match self {
            Self::Rgba8Srgb | Self::Rgba8Linear => 4,
            Self::Rgba16Linear => 8,
        }
    }
}

/// The settings of [`ImageLoader`]. One file under two settings is two assets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ImageSettings {
    format: PixelFormat,
}

impl ImageSettings {
    /// Loads as [`PixelFormat::Rgba8Srgb`].
    pub const fn new() -> Self {
        Self { format: PixelFormat::Rgba8Srgb }
    }

    /// Sets the format to load as, whatever the file's colour type and depth.
    #[must_use]
    pub const fn format(self, format: PixelFormat) -> Self {
        Self { format }
    }
}

/// Decoded pixels, in rows from the top with no padding.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    width: u32,
    height: u32,
    format: PixelFormat,
    pixels: Vec<u8>,
}

impl Image {
    /// An image made by code, such as a placeholder.
    ///
    /// ```
    /// # use framemill::image::{Image, PixelFormat};
    /// let magenta = Image::new(2, 2, PixelFormat::Rgba8Srgb, [255, 0, 255, 255].repeat(4));
    /// assert_eq!((magenta.width(), magenta.pixels().len()), (2, 16));
    /// ```
    ///
    /// # Panics
    ///
    /// If a side is zero, or `pixels` is not exactly as long as the other arguments say.
    #[track_caller]
    pub fn new(width: u32, height: u32, format: PixelFormat, pixels: Vec<u8>) -> Self {
        let needed = u128::from(width) * u128::from(height) * format.bytes_per_pixel() as u128;
        assert!(
            needed > 0 && needed == pixels.len() as u128,
            "{} bytes are not a {width} by {height} image in {format:?}",
            pixels.len()
        );
        Self { width, height, format, pixels }
    }

    /// The pixels in a row.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The number of rows.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// How each pixel is held.
    pub fn format(&self) -> PixelFormat {
        self.format
    }

    /// The bytes of every pixel.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// As [`pixels`](Self::pixels), but owned.
    pub fn into_pixels(self) -> Vec<u8> {
        self.pixels
    }

    /// Makes room for what the header says, then decodes. Only the pixels' room stays in use.
    pub(crate) async fn decode(
        file: &[u8],
        format: PixelFormat,
        room: &mut Reservation<'_>,
    ) -> Result<Self, BoxError> {
        #[cfg(feature = "basis")]
        if file.starts_with(&ktx2::MAGIC) {
            return crate::texture::basis_as_image(file, format, room).await;
        }
        let error = match Self::decode_strictly(file, format, room).await? {
            Ok(image) => return Ok(image),
            Err(error @ (ImageError::Jpeg(_) | ImageError::NoHeight)) => error,
            Err(error) => return Err(error.into()),
        };
        // The decoder's lenient mode would also make up missing pixels, so it gets a tidy copy instead.
        let copy_bytes = Tidied::capacity(file) as u64;
        room.keep(copy_bytes).await?;
        let image = Self::decode_tidied(Tidied::new(file).ok_or(error)?, format, room).await?;
        room.release(copy_bytes);
        Ok(image)
    }

    /// The inner error is a fault in the file, and leaves no room in use.
    async fn decode_strictly(
        file: &[u8],
        format: PixelFormat,
        room: &mut Reservation<'_>,
    ) -> Result<Result<Self, ImageError>, AssetError> {
        let metadata_bytes = Header::metadata_bytes(file);
        room.scratch(metadata_bytes + Header::table_bytes(file)).await?;
        let header = match Header::read(file) {
            Ok(header) => header,
            Err(error) => return Ok(Err(error)),
        };
        let pixel_bytes = header.pixel_bytes(format);
        room.scratch(pixel_bytes.saturating_add(metadata_bytes + header.working_bytes)).await?;
        let image = header.decode(file, format);
        if image.is_ok() {
            room.keep(pixel_bytes).await?;
        }
        Ok(image)
    }

    async fn decode_tidied(
        mut copy: Tidied,
        format: PixelFormat,
        room: &mut Reservation<'_>,
    ) -> Result<Self, BoxError> {
        let image = Self::decode_strictly(copy.bytes(), format, room).await??;
        if copy.had_end_marker() {
            return Ok(image);
        }
        // The file may have been cut inside its last scan, and the decoder does not always notice:
        // it reads zeros past the end. The pixels are all there only if ones give the same.
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let with_zeros = hasher.hash_one(&image.pixels);
        room.release(image.pixels.len() as u64);
        drop(image);
        copy.pad_with_ones();
        match Self::decode_strictly(copy.bytes(), format, room).await? {
            Ok(image) if hasher.hash_one(&image.pixels) == with_zeros => Ok(image),
            _ => Err(ImageError::MissingPixels.into()),
        }
    }

    pub(crate) fn size(&self) -> Size {
        Size::ram(self.pixels.len() as u64)
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({} by {}, {:?})", self.width, self.height, self.format)
    }
}

/// Loads PNG and JPEG files as [`Image`]s, under [`ImageSettings`].
///
/// ```
/// use framemill::assets::{Assets, Folder, Request};
/// use framemill::image::{Image, ImageLoader, ImageSettings, PixelFormat};
///
/// let pool = framemill::pool();
/// let files = Folder::new("examples/obj_loader/assets");
/// let mut assets = Assets::builder(&pool).mount("", files).loader(ImageLoader::new()).build();
/// let colours = assets.load::<Image>("checks.png");
/// assert_eq!(assets.wait(&colours, &mut ())?.format(), PixelFormat::Rgba8Srgb);
///
/// let deep = ImageSettings::new().format(PixelFormat::Rgba16Linear);
/// let heights = assets.load(Request::<Image>::new("checks.png").settings(deep));
/// assert_eq!(assets.wait(&heights, &mut ())?.format(), PixelFormat::Rgba16Linear);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct ImageLoader(());

impl ImageLoader {
    /// The loader.
    pub const fn new() -> Self {
        Self(())
    }
}

impl Loader for ImageLoader {
    type Asset = Image;

    fn extensions(&self) -> &[&str] {
        &["png", "jpg", "jpeg"]
    }

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Image, BoxError> {
        let format = cx.settings::<ImageSettings>()?.format;
        let image = Image::decode(&bytes, format, &mut Reservation::new(cx)).await?;
        cx.set_size(image.size());
        Ok(image)
    }
}
