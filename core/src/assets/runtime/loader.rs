//! Turning bytes into assets.

use super::context::LoadContext;
use crate::assets::{BoxError, Bytes, Size, decode_text, text};
use alloc::string::String;

/// Decodes a file into an asset, in a background job.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// struct Heights(Vec<f32>);
/// struct HeightLoader;
///
/// impl Loader for HeightLoader {
///     type Asset = Heights;
///
///     async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Heights, BoxError> {
///         cx.reserve(Size::ram(4 * bytes.len() as u64)).await?;
///         Ok(Heights(bytes.iter().map(|&height| f32::from(height) / 255.0).collect()))
///     }
/// }
///
/// let files = MemorySource::new().with("hill.raw", &[0, 255]);
/// let mut assets = Assets::builder(&pool).mount("", files).loader(HeightLoader).build();
/// let hill = assets.load::<Heights>("hill.raw");
/// assert_eq!(assets.wait(&hill, &mut ())?.0, [0.0, 1.0]);
/// # Ok::<(), BoxError>(())
/// ```
pub trait Loader: Send + Sync + 'static {
    /// What it makes. For an asset that is not `Send`, make its data and add a
    /// [`Finisher`](crate::assets::Finisher).
    type Asset: Send + 'static;

    /// The extensions, without the dot, by which to choose among loaders of one type. A file that
    /// matches none goes to the loader that lists none, or else to the one added last.
    fn extensions(&self) -> &[&str] {
        &[]
    }

    /// Decodes `bytes`. It holds no thread while it awaits, and may be dropped there and run again
    /// later, so it should have no side effects.
    fn load(
        &self,
        bytes: Bytes,
        cx: &mut LoadContext,
    ) -> impl Future<Output = Result<Self::Asset, BoxError>> + Send;
}

pub(crate) struct BytesLoader;

impl Loader for BytesLoader {
    type Asset = Bytes;

    async fn load(&self, bytes: Bytes, _: &mut LoadContext) -> Result<Bytes, BoxError> {
        Ok(bytes)
    }
}

pub(crate) struct TextLoader;

impl Loader for TextLoader {
    type Asset = String;

    async fn load(&self, mut bytes: Bytes, cx: &mut LoadContext) -> Result<String, BoxError> {
        let len = bytes.len() as u64;
        let plain = text::is_plain(&bytes);
        if plain {
            // The usual file becomes a string where it lies.
            bytes = match bytes.try_into_vec().map(String::from_utf8) {
                Ok(Ok(text)) => return Ok(text),
                Ok(Err(error)) => error.into_bytes().into(),
                Err(shared) => shared,
            };
        }
        cx.reserve(Size::ram(if plain { len } else { len + len / 2 })).await?;
        let text = decode_text(&bytes)?.into_owned();
        cx.set_size(Size::ram(text.len() as u64));
        Ok(text)
    }
}

pub(crate) struct FnLoader<F>(pub(crate) F);

impl<T, F> Loader for FnLoader<F>
where
    T: Send + 'static,
    F: Fn(Bytes) -> Result<T, BoxError> + Send + Sync + 'static,
{
    type Asset = T;

    async fn load(&self, bytes: Bytes, _: &mut LoadContext) -> Result<T, BoxError> {
        self.0(bytes)
    }
}

/// A function, and another that tells from the file how much memory the first will allocate.
pub(crate) struct SizedFnLoader<S, F> {
    pub(crate) size: S,
    pub(crate) decode: F,
}

impl<T, S, F> Loader for SizedFnLoader<S, F>
where
    T: Send + 'static,
    S: Fn(&[u8]) -> Size + Send + Sync + 'static,
    F: Fn(Bytes) -> Result<T, BoxError> + Send + Sync + 'static,
{
    type Asset = T;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<T, BoxError> {
        let size = (self.size)(&bytes);
        cx.reserve(size).await?;
        cx.set_size(size);
        (self.decode)(bytes)
    }
}
