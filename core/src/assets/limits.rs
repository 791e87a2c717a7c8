//! Bounds on what one file may ask for.

use super::{AssetError, AssetPath, ErrorKind};
use alloc::format;
use alloc::string::String;

/// Bounds that turn a corrupt or absurd file into a quick error, before any large allocation.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let files = MemorySource::new().with("huge", vec![0; 2000]);
/// let limits = Limits::new().with_file_size(1000);
/// let mut assets = Assets::builder(&pool).mount("", files).limits(limits).build();
/// let huge = assets.load::<Bytes>("huge");
/// assert_eq!(assets.wait(&huge, &mut ()).unwrap_err().kind(), ErrorKind::TooLarge);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    path_length: usize,
    file_size: u64,
    decoded_size: u64,
    dependencies: usize,
}

impl Limits {
    /// Paths of 1,024 bytes, files of 2 GiB, 2 GiB decoded, and 65,536 dependencies an asset.
    pub const fn new() -> Self {
        Self { path_length: 1024, file_size: 2 << 30, decoded_size: 2 << 30, dependencies: 1 << 16 }
    }

    /// Sets the longest path, in bytes.
    #[must_use]
    pub const fn with_path_length(self, path_length: usize) -> Self {
        Self { path_length, ..self }
    }

    /// Sets the most bytes of one read. A range of a larger file may still be read.
    #[must_use]
    pub const fn with_file_size(self, file_size: u64) -> Self {
        Self { file_size, ..self }
    }

    /// Sets the most bytes that one load may reserve.
    #[must_use]
    pub const fn with_decoded_size(self, decoded_size: u64) -> Self {
        Self { decoded_size, ..self }
    }

    /// Sets the most dependencies, parts and further files of one asset, taken together.
    #[must_use]
    pub const fn with_dependencies(self, dependencies: usize) -> Self {
        Self { dependencies, ..self }
    }

    /// The longest path, in bytes.
    pub const fn path_length(&self) -> usize {
        self.path_length
    }

    /// The most bytes of one read.
    pub const fn file_size(&self) -> u64 {
        self.file_size
    }

    /// The most bytes that one load may reserve.
    pub const fn decoded_size(&self) -> u64 {
        self.decoded_size
    }

    /// The most dependencies, parts and further files of one asset.
    pub const fn dependencies(&self) -> usize {
        self.dependencies
    }

    pub(crate) fn check_path(&self, path: &str) -> Result<(), AssetError> {
        let length = path.len();
        let limit = self.path_length;
        if length <= limit {
            return Ok(());
        }
        let start: String = path.chars().take(64).chain("...".chars()).collect();
        let message = format!("{length} bytes is over the path length limit of {limit}");
        Err(AssetError::new(&AssetPath::unchecked(&start), ErrorKind::TooLarge, message))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new()
    }
}
