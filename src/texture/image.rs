//! Basis Universal as plain pixels, which is how a glTF model has its images.

use super::file::File;
use super::ktx::Ktx;
use super::{BasisTarget, Shape, basis};
use crate::image::{Image, PixelFormat};
use crate::reservation::Reservation;
use framemill_core::assets::BoxError;

/// The first level of a KTX2 file. Only the pixels' room stays in use.
pub(crate) async fn basis_as_image(
    bytes: &[u8],
    format: PixelFormat,
    room: &mut Reservation<'_>,
) -> Result<Image, BoxError> {
    let used_before = room.used();
    room.keep(bytes.len() as u64).await?;
    let mut file = File::whole(bytes.to_vec().into(), room);
    let mut ktx = Ktx::open(&mut file).await?;
    if !ktx.is_basis() || ktx.header.shape != Shape::Flat {
        return Err(
            "the file is a KTX2, but not one picture in Basis Universal; load it as a `Texture`"
                .into(),
        );
    }
    ktx.keep_only_first_level();
    let levels = ktx.read(&mut file, 0).await?;
    let (header, mut data) =
        basis::transcode(&ktx, &mut file, 0, levels, BasisTarget::Rgba8).await?;
    let mut pixels = data.levels.remove(0).into_vec();
    if format == PixelFormat::Rgba16Linear {
        let mut wide = file.allocate(2 * pixels.len() as u64).await?;
        wide.extend(pixels.iter().flat_map(|&channel| [channel; 2]));
        pixels = wide;
    }
    room.release(room.used() - used_before - pixels.len() as u64);
    let [width, height, _] = header.size;
    Ok(Image::new(width, height, format, pixels))
}
