//! Cases for the job system.

pub(crate) mod algorithms;
pub(crate) mod background;
pub(crate) mod handles;
pub(crate) mod items;
pub(crate) mod loops;
pub(crate) mod particles;
pub(crate) mod suspended;

use crate::Backend;
use framemill_core::jobs::{Config, Pool};

/// The backend's pool, and one that shuffles.
fn pools(backend: &dyn Backend) -> [Pool; 2] {
    [backend.pool(), backend.pool_with(Config::new().seed(3))]
}
