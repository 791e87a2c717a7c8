//! What names an asset, and what holds it.

pub(crate) mod handle;
pub(crate) mod index;
pub(crate) mod key;
pub(crate) mod node;
pub(crate) mod path;
pub(crate) mod rank;
pub(crate) mod request;
mod thin_arc;
