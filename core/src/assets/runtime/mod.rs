//! What the machine asks for, done outside its lock: reads, decoding, and all other user code that
//! runs off the frame.

pub(super) mod context;
pub(super) mod decoder;
pub(super) mod driver;
pub(super) mod loader;
pub(super) mod loaders;
