//! The job system: one [`Pool`] for work that must finish this frame and work that may take many.
//!
//! Frame work ([`join`](Pool::join), [`scope`](Pool::scope), [`for_each`](Pool::for_each),
//! [`reduce`](Pool::reduce), [`frame_jobs`](Pool::frame_jobs), and algorithms such as
//! [`sort_by`](Pool::sort_by)) borrows from the stack and keeps the **frame contract**:
//!
//! 1. The caller works, and can finish any call alone.
//! 2. A wait runs only descendants of what it waits for. In return, a job must never wait for a
//!    sibling, which may not have started.
//! 3. Nothing allocates, locks or waits for room. When a queue is full, work runs inline. The one
//!    exception is a scope whose jobs would then recurse without bound, which spills to the heap.
//! 4. Deterministic closures give the same bits on any number of workers.
//! 5. Idle workers spin briefly, then sleep with no timer.
//! 6. A panic reaches the call that owns the job, after its running siblings end.
//!
//! Background work ([`spawn`](Pool::spawn)) is `'static`, has a priority, and is capped so that it
//! leaves workers for the frame.

mod background;
mod config;
mod handles;
mod join;
#[cfg(all(test, loom))]
mod loom_models;
#[cfg(all(test, loom))]
pub(crate) mod loom_support;
mod loops;
mod pool;
pub(crate) mod sched;
mod scope;
mod shuffle;
mod sort;
mod worker;

pub use background::{Cancelled, Job, JobBuilder, JobContext, Refused, Spawner};
pub use config::Config;
pub use handles::{BufferFull, FrameJobs, JobBuffer, JobHandle, JobId, NotStarted, Prerequisites};
pub use loops::{Appender, ExtendBuffer, FixedGrain, Grain, Items, Tuner};
pub use loops::{Chunks, Integers, Tile, Tiles, chunks, integers, tiles};
pub use pool::{Pool, TooManyWorkers};
pub(crate) use sched::Cost;
pub use scope::Scope;
pub use sort::{SortBuffer, SortKey};
pub use worker::{Helper, Worker};
