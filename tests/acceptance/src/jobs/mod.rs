//! Cases for the job system.

pub(crate) mod background;
pub(crate) mod loops;
pub(crate) mod particles;
