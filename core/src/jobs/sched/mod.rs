//! The scheduler under all frame work. docs/scheduler.md explains its protocols.
//!
//! Each thread in the pool sits in a *seat*, whose queue is a stack of *slots*. To share work, its
//! owner *offers* it in a slot and starts on it. Other threads *visit* the slot, claim what they can,
//! and leave. The owner closes the slot and waits for the visitors, so the work can live on its stack.
//!
//! Each file imports only from those before it: `queue`, `sleep`, `permits`, `meter`, `seats`,
//! `scheduler`, `spin`, `wake`, `current_joins`, `context`, `work`, `steal`, `offer`.

mod context;
mod current_joins;
mod meter;
mod offer;
mod permits;
mod queue;
mod scheduler;
mod seats;
mod sleep;
mod spin;
mod steal;
mod wake;
mod work;

pub(crate) use context::Context;
pub(crate) use current_joins::{ThreadWordFn, current_joins};
pub(crate) use meter::{Cost, Meter};
pub(crate) use offer::{Meanwhile, Offer, OwnSlot, Reservation, WakeHints};
pub(crate) use queue::{MAX_PIECES, MAX_SLOTS, Urgency};
pub(crate) use scheduler::{Scheduler, Settings};
pub(crate) use seats::{Role, SeatCounts};
pub(crate) use spin::{LearnedSpin, Spin};
pub(crate) use steal::{Search, Thief, Wanted};
pub(crate) use work::{AbortOnUnwind, JobRef, Notifier, Visitor, Work, WorkKind};
