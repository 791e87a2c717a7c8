//! Progress and warnings, on standard error.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) struct Progress {
    what: &'static str,
    total: usize,
    done: AtomicUsize,
    /// How many updates to show: many in place on a terminal, a few lines in a log.
    updates: usize,
}

impl Progress {
    pub(crate) fn new(what: &'static str, total: usize, quiet: bool) -> Self {
        let updates = if std::io::stderr().is_terminal() { 100 } else { 4 };
        Self { what, total, done: AtomicUsize::new(0), updates: if quiet { 0 } else { updates } }
    }

    pub(crate) fn advance(&self) {
        let Self { what, total, updates, .. } = *self;
        let done = self.done.fetch_add(1, Relaxed) + 1;
        if done * updates / total > (done - 1) * updates / total {
            eprint!(
                "{what}: {done} of {total}{}",
                if updates == 100 && done < total { '\r' } else { '\n' }
            );
        }
    }
}

/// Prints the first warnings. A long flight laps the city, and would repeat itself for pages.
pub(crate) struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        static PRINTED: AtomicUsize = AtomicUsize::new(0);
        match PRINTED.fetch_add(1, Relaxed) {
            ..10 => eprintln!("warning: {}", record.args()),
            10 => eprintln!("warning: further warnings are not shown"),
            _ => {}
        }
    }

    fn flush(&self) {}
}
