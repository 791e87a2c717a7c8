//! A texture as the levels of a region, each of them read by its byte range.

use super::TextureSettings;
use super::header::Header;
use super::settings::Reading;
use crate::reservation::Reservation;
use alloc::string::String;
use alloc::vec::Vec;
use framemill_core::assets::{BoxError, Part, Request, Size};
use framemill_core::streaming::Levels;

/// The mip levels with no longer side than this are required, and load together.
const ALWAYS_LOADED: u32 = 64;
/// One read of this many bytes has the header, and in a block-compressed KTX2 file those levels too.
const START_BYTES: u64 = 8 << 10;
/// The camera for which [`Levels::by_screen_size`] takes its distances.
const PIXELS_A_RADIAN: f32 = 1024.0;

const INDEX: &str = "mip index";

/// The longest side of each level of a file, coarsest first.
struct Index(Vec<u32>);

pub(super) async fn emit_index(
    header: &Header,
    room: &mut Reservation<'_>,
) -> Result<(), BoxError> {
    let bytes = 4 * u64::from(header.levels);
    room.keep(bytes).await?;
    let sides = (0..header.levels).rev().map(|level| header.longest_side(level)).collect();
    room.cx.emit::<Index, _>(Part::new(INDEX, Index(sides), Size::ram(bytes)))?;
    Ok(())
}

impl TextureSettings {
    /// Streams the mip levels of the file at `path`, whose longest side spans `extent` in the world.
    /// `T` is [`Texture`](super::Texture), or what your finisher makes of one.
    ///
    /// The levels up to 64 texels are required. A finer one is read when a texel of the one before
    /// would be larger than a pixel, and goes again when memory is short. Each is a whole texture, with
    /// all the mip levels below it.
    ///
    /// ```
    /// # use framemill::{assets::*, streaming::*, texture::*};
    /// # let mut dds = vec![0; 128 + 10_936]; // A DXT1 file, 128 texels square, of eight levels.
    /// # dds[..4].copy_from_slice(b"DDS ");
    /// # (dds[12], dds[16], dds[28], dds[80]) = (128, 128, 8, 4);
    /// # dds[84..88].copy_from_slice(b"DXT1");
    /// # let pool = framemill::pool();
    /// # let files = MemorySource::new().with("brick.dds", dds);
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(TextureLoader::new()).build();
    /// # let mut world = Streamer::new(4.0)?;
    /// # world.add_observer(Observer::new([2.0, 2.0, 1.0], 100.0, 100.0))?;
    /// let bricks = TextureSettings::new().mips::<Texture>("brick.dds", 4.0);
    /// let wall = world.add_region(Region::new(Bounds::cell([0, 0], 4.0)).progressive(bricks))?;
    /// for width in [64, 128] {
    ///     world.update(&assets); // An observer stands at the wall.
    ///     assets.wait_until_idle(&mut ())?;
    ///     let (_, texture) = world.region(wall).unwrap().best::<Texture>(&assets, 0).unwrap();
    ///     assert_eq!(texture.width(), width);
    /// }
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn mips<T: 'static>(self, path: &str, extent: f32) -> Levels<T> {
        let path = String::from(path);
        let request = move |largest, reading| {
            Request::<T>::new(&path).range(0..START_BYTES).settings(Self {
                largest,
                reading,
                ..self
            })
        };
        let always_loaded = ALWAYS_LOADED.min(self.largest);
        let coarsest = request(always_loaded, Reading::RangesAndIndex);
        let index = coarsest.clone().part::<Index>(INDEX);
        let finer = move |Index(sides): &Index| {
            let is_optional =
                |&&[_, side]: &&[u32; 2]| always_loaded < side && side <= self.largest;
            let level = |&[coarser, side]: &[u32; 2]| {
                (request(side, Reading::Ranges), extent / coarser as f32 * PIXELS_A_RADIAN)
            };
            sides.array_windows().filter(is_optional).map(level).collect()
        };
        Levels::new(coarsest).listed_in(index, finer).by_screen_size()
    }
}
