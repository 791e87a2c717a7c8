//! Making assets from keys.

use super::context::LoadContext;
use crate::assets::{BoxError, Request};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::type_name;
use core::fmt::Debug;
use core::hash::Hash;

/// How much of a key's text its name shows.
const LONGEST_SHOWN: usize = 64;

/// Makes an asset from a key instead of a file, in a background job. Ask for it with
/// [`request`](Self::request).
///
/// In all else it is like a [`Loader`](crate::assets::Loader).
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// struct Heights(Vec<i32>);
/// struct Hills;
///
/// impl Generator for Hills {
///     type Key = (i32, i32);
///     type Asset = Heights;
///
///     async fn generate(&self, &(x, z): &(i32, i32), cx: &mut LoadContext) -> Result<Heights, BoxError> {
///         cx.reserve(Size::ram(4 * 256)).await?;
///         Ok(Heights((0..256).map(|at| (x * 16 + at % 16) ^ (z * 16 + at / 16)).collect()))
///     }
/// }
///
/// let mut assets = Assets::builder(&pool).generator(Hills).build();
/// let hill = assets.load(Hills::request((1, -2)));
/// assert_eq!(assets.wait(&hill, &mut ())?.0.len(), 256);
/// assert!(hill.path().starts_with("Heights/1_-2~"));
/// # Ok::<(), AssetError>(())
/// ```
pub trait Generator: Send + Sync + 'static {
    /// What tells its assets apart, such as a chunk's coordinates.
    type Key: Eq + Hash + Debug + Send + Sync + 'static;
    /// What it makes.
    type Asset: Send + 'static;

    /// Makes the asset, which is charged only what it [reserves](LoadContext::reserve). It may be
    /// dropped at an `await` and run again, and should always make the same of one key.
    fn generate(
        &self,
        key: &Self::Key,
        cx: &mut LoadContext,
    ) -> impl Future<Output = Result<Self::Asset, BoxError>> + Send;

    /// The request for the asset of `key`. It is [`Request::generated`] with both types fixed, so
    /// that a literal such as `[0, 0]` cannot have another type than the generator's keys.
    fn request(key: Self::Key) -> Request<Self::Asset> {
        Request::generated(key)
    }

    /// The folder that its assets are shown in, and saved in. By default that is the name of their
    /// type, so give the old name here if you rename a type that players have saved.
    fn folder(&self) -> String {
        short_name(type_name::<Self::Asset>())
    }

    /// An asset's name in that folder. By default it is made from the key's `Debug` text, which must
    /// then differ between keys, and stay the same for as long as saves are to be found.
    fn name(&self, key: &Self::Key) -> String {
        name_of(&format!("{key:?}"))
    }
}

/// A type's name without its modules, which move more often than types are renamed.
fn short_name(full: &str) -> String {
    let paths = full.split(|letter: char| !(letter.is_alphanumeric() || "_:".contains(letter)));
    let names = paths.filter_map(|path| path.rsplit("::").next()).filter(|name| !name.is_empty());
    names.collect::<Vec<_>>().join("_")
}

/// The words and numbers of `text`, which any file system takes, and then its 64-bit FNV-1a hash,
/// which tells apart texts that differ only in the rest. Saves are found by this, so it never changes.
fn name_of(text: &str) -> String {
    let words = text.split(|letter: char| !(letter.is_ascii_alphanumeric() || letter == '-'));
    let mut shown = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    shown.truncate(LONGEST_SHOWN);
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    format!("{shown}~{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, mix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_that_saves_are_found_by_never_change() {
        // The hashes of "" and "foobar" are among FNV's published test vectors.
        assert_eq!(name_of(""), "~cbf29ce484222325");
        assert_eq!(name_of("foobar"), "foobar~85944171f73967e8");
        assert!(name_of("Cell { x: -1, name: \"../É\" }").starts_with("Cell_x_-1_name~"));
        assert_eq!(name_of(&"é9".repeat(100)).len(), LONGEST_SHOWN + 17);
        assert_eq!(short_name("alloc::vec::Vec<(game::world::Block, u8)>"), "Vec_Block_u8");
    }
}
