//! What one load has reserved, and how much of that it is using.

use framemill_core::assets::{AssetError, LoadContext, Size};

/// A load cannot hand a reservation back before it ends. So this remembers what the loader has
/// freed, and asks the manager for more only when that does not suffice.
pub(crate) struct Reservation<'a> {
    pub(crate) cx: &'a mut LoadContext,
    reserved: u64,
    used: u64,
}

impl<'a> Reservation<'a> {
    pub(crate) fn new(cx: &'a mut LoadContext) -> Self {
        Self { cx, reserved: 0, used: 0 }
    }

    /// Makes room for `bytes` that stay allocated until they are released, or the load ends.
    pub(crate) async fn keep(&mut self, bytes: u64) -> Result<(), AssetError> {
        self.scratch(bytes).await?;
        self.used += bytes;
        Ok(())
    }

    /// Makes room for `bytes` that are freed before anything else asks for room.
    pub(crate) async fn scratch(&mut self, bytes: u64) -> Result<(), AssetError> {
        let needed = self.used.saturating_add(bytes);
        if needed > self.reserved {
            self.cx.reserve(Size::ram(needed - self.reserved)).await?;
            self.reserved = needed;
        }
        Ok(())
    }

    /// What has been kept and not released.
    #[cfg(all(feature = "basis", feature = "image"))]
    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    /// Notes that `bytes` which were kept have been freed.
    #[cfg(feature = "image")]
    pub(crate) fn release(&mut self, bytes: u64) {
        self.used -= bytes;
    }

    /// The most that could still be kept within the decoded size limit.
    #[cfg(any(feature = "gltf", feature = "serde"))]
    pub(crate) fn below_limit(&self) -> u64 {
        self.cx.limits().decoded_size().saturating_sub(self.used)
    }
}
