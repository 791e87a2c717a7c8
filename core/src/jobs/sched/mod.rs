//! The scheduler under all frame work.
//!
//! Each thread in the pool sits in a *seat*, whose queue is a few *slots*. To share work, its owner
//! *offers* it in a slot and starts on it. Other threads *visit* the slot, claim what they can, and
//! leave. The owner closes the slot and waits for the visitors, so the work can live on its stack.

mod context;
#[cfg(all(test, loom))]
mod loom_models;
mod offer;
mod queue;
mod seats;
mod sleep;
mod spin;
mod steal;
mod work;

pub(crate) use context::Context;
pub(crate) use offer::{Offer, Reservation, WakeHints};
pub(crate) use queue::QUEUE_SLOTS;
pub(crate) use seats::{Role, Seats};
pub(crate) use sleep::Sleepers;
pub(crate) use spin::Spin;
pub(crate) use steal::{Search, Thief, Wanted};
pub(crate) use work::{JobRef, Notifier, Work, WorkKind};
