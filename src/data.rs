//! JSON and RON files, as any type that serde can deserialise.

use crate::parse::{self, Parser};
use crate::reservation::Reservation;
use alloc::vec::Vec;
use core::fmt;
use framemill_core::assets::{BoxError, Bytes, LoadContext, Loader, Size};
use serde::de::DeserializeOwned;

/// Loads a `T` from JSON or RON, in any encoding that
/// [`decode_text`](crate::assets::decode_text) reads.
///
/// ```
/// use framemill::assets::{Assets, MemorySource};
/// use framemill::data::DataLoader;
///
/// #[derive(serde::Deserialize)]
/// struct Monster {
///     health: u32,
/// }
///
/// let pool = framemill::pool();
/// let mut assets = Assets::builder(&pool)
///     .mount("", MemorySource::new().with("troll.ron", "(health: 40)"))
///     .loader(DataLoader::<Monster>::json())
///     .loader(DataLoader::<Monster>::ron())
///     .build();
/// let troll = assets.load::<Monster>("troll.ron");
/// assets.wait(&troll, &mut ())?;
/// assert_eq!(assets.get(&troll).unwrap().health, 40);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct DataLoader<T> {
    parser: Parser<T>,
    extensions: Vec<&'static str>,
    measure: Option<fn(&T) -> Size>,
}

impl<T: DeserializeOwned> DataLoader<T> {
    /// Loads `.json` files.
    ///
    /// ```
    /// # use framemill::{assets::*, data::DataLoader};
    /// # let pool = framemill::pool();
    /// let mut assets = Assets::builder(&pool)
    ///     .mount("", MemorySource::new().with("waves.json", "[3, 5, 8]"))
    ///     .loader(DataLoader::<Vec<u32>>::json())
    ///     .build();
    /// let waves = assets.load::<Vec<u32>>("waves.json");
    /// assert_eq!(assets.wait(&waves, &mut ())?, &[3, 5, 8]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn json() -> Self {
        Self { parser: parse::json::parser(), extensions: ["json"].into(), measure: None }
    }

    /// Loads `.ron` files.
    pub fn ron() -> Self {
        Self { parser: parse::ron::parser(), extensions: ["ron"].into(), measure: None }
    }

    /// Also loads files with this extension, given without its dot.
    #[must_use]
    pub fn extension(mut self, extension: &'static str) -> Self {
        self.extensions.push(extension);
        self
    }

    /// Sets how a value is measured for the budget. Without it a value counts as its file's length.
    #[must_use]
    pub fn measure(self, measure: fn(&T) -> Size) -> Self {
        Self { measure: Some(measure), ..self }
    }
}

impl<T: Send + Sync + 'static> Loader for DataLoader<T> {
    type Asset = T;

    fn extensions(&self) -> &[&str] {
        &self.extensions
    }

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<T, BoxError> {
        let length = bytes.len() as u64;
        let mut room = Reservation::new(cx);
        let text = parse::text(&bytes, &mut room).await?;
        let value = self.parser.parse(&text, &mut room).await??;
        cx.set_size(self.measure.map_or(Size::ram(length), |measure| measure(&value)));
        Ok(value)
    }
}

impl<T> fmt::Debug for DataLoader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataLoader").field("extensions", &self.extensions).finish_non_exhaustive()
    }
}
