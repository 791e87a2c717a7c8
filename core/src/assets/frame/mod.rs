//! What frames see, and the tick that alone changes it.

pub(super) mod allowance;
mod events;
pub(super) mod finisher;
mod finishing;
pub(super) mod store;
pub(super) mod tick;
mod unloading;
pub(super) mod wait;
