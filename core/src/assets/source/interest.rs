//! Tells a source when nothing that was made from a read is left.

use crate::sync::Arc;
use core::fmt;
use portable_atomic_util::Weak;

/// Lasts while a manager has an asset, loaded or failed, that was made from one
/// [`Read`](super::Read). A source that watches files can forget a file once the interest of
/// every read of it is over.
#[derive(Clone)]
pub struct Interest(Weak<()>);

impl Interest {
    /// Whether the read has ended and nothing made from it is left. Once true, it stays true.
    pub fn is_over(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interest").field("is_over", &self.is_over()).finish()
    }
}

/// An [`Interest`] is over when its guard and every clone of that have been dropped. Dropping one
/// runs no user code.
#[derive(Clone, Default)]
pub(crate) struct InterestGuard(Arc<()>);

impl InterestGuard {
    pub(super) fn interest(&self) -> Interest {
        Interest(Arc::downgrade(&self.0))
    }
}
