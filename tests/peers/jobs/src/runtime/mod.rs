//! The libraries' joins, scopes and loops behind common traits, so that a row's work is written once
//! and is the same for all. Every call is static and inlined, so the traits cost nothing.

mod each;
mod join;
mod scope;

pub use each::ForEach;
pub use join::Join;
pub(crate) use join::each_join;
pub use scope::Scope;
pub(crate) use scope::each_scope;

use crate::libraries;
use harness::Entries;

pub trait Runtime: 'static {
    const NAME: &str;
    const SETTING: &str = "";

    /// What a job needs in order to fork.
    type Context<'a>;

    /// Starts the threads. It calls `body` on the main thread for framemill, and for a peer wherever
    /// that is fastest.
    fn start(body: impl FnOnce(&mut Self::Context<'_>) + Send);

    fn enter(entries: &mut Entries, row: &str, run: impl FnOnce() + 'static) {
        entries.add(row, Self::NAME, Self::SETTING, run);
    }
}

pub struct Sequential;

impl Runtime for Sequential {
    const NAME: &str = "sequential";
    type Context<'a> = ();

    fn start(body: impl FnOnce(&mut ()) + Send) {
        body(&mut ());
    }
}

pub struct Framemill;

impl Runtime for Framemill {
    const NAME: &str = "framemill";
    type Context<'a> = &'a framemill::Pool;

    fn start(body: impl FnOnce(&mut &framemill::Pool) + Send) {
        body(&mut &libraries::framemill());
    }
}

pub struct Rayon;

impl Runtime for Rayon {
    const NAME: &str = "rayon";
    type Context<'a> = ();

    fn start(body: impl FnOnce(&mut ()) + Send) {
        libraries::in_rayon(|| body(&mut ()));
    }
}

/// rayon with its loops split down to single items, where it would otherwise choose.
pub struct RayonByItem;

impl Runtime for RayonByItem {
    const NAME: &str = "rayon";
    const SETTING: &str = "by item";
    type Context<'a> = ();

    fn start(body: impl FnOnce(&mut ()) + Send) {
        Rayon::start(body);
    }
}

pub struct Micropool;

impl Runtime for Micropool {
    const NAME: &str = "micropool";
    type Context<'a> = &'a micropool::ThreadPool;

    fn start(body: impl FnOnce(&mut &micropool::ThreadPool) + Send) {
        body(&mut &libraries::micropool());
    }
}

/// chili, looking for its heartbeat at one join in `EVERY`. Its default is 64.
pub struct Chili<const EVERY: u8>;

impl<const EVERY: u8> Runtime for Chili<EVERY> {
    const NAME: &str = "chili";
    const SETTING: &str = if EVERY == 1 { "every join" } else { "" };
    type Context<'a> = chili::Scope<'a>;

    fn start(body: impl FnOnce(&mut chili::Scope<'_>) + Send) {
        body(&mut libraries::chili().scope());
    }
}

pub struct Forte;

impl Runtime for Forte {
    const NAME: &str = "forte";
    type Context<'a> = &'a forte::Worker;

    fn start(body: impl FnOnce(&mut &forte::Worker) + Send) {
        libraries::in_forte(|mut worker| body(&mut worker));
    }
}

pub struct Lace;

impl Runtime for Lace {
    const NAME: &str = "Lace";
    type Context<'a> = lace_ws::Worker;

    fn start(body: impl FnOnce(&mut lace_ws::Worker) + Send) {
        libraries::in_lace(body);
    }
}

pub struct Bevy;

impl Runtime for Bevy {
    const NAME: &str = "bevy_tasks";
    type Context<'a> = &'a bevy_tasks::TaskPool;

    fn start(body: impl FnOnce(&mut &bevy_tasks::TaskPool) + Send) {
        body(&mut &libraries::bevy());
    }
}
