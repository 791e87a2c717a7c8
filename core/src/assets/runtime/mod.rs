//! What the machine asks for, done outside its lock: reads, decoding, saving, and all other user
//! code that runs off the frame.

pub(super) mod context;
pub(super) mod decoder;
pub(super) mod driver;
pub(super) mod generator;
pub(super) mod generators;
pub(super) mod loader;
pub(super) mod loaders;
pub(super) mod savers;
pub(super) mod waiters;
