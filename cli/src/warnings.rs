//! Keeps the library's warnings for the report, where they are escaped like all else.

use log::{Level, LevelFilter, Log, Metadata, Record};
use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

/// Sorted and without repeats, since loads end in any order and a file may be loaded twice.
static WARNINGS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

struct Collector;

impl Log for Collector {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // The manager also logs its events. `check` reports failed loads itself, and its budget is
        // not the game's.
        metadata.level() <= Level::Warn && !metadata.target().ends_with("::events")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            add(record.args().to_string());
        }
    }

    fn flush(&self) {}
}

pub(crate) fn collect() {
    log::set_logger(&Collector).expect("nothing else sets a logger");
    log::set_max_level(LevelFilter::Warn);
}

pub(crate) fn add(warning: String) {
    warnings().insert(warning);
}

/// Takes one warning out, to be reported in another way. Returns whether it was there.
pub(crate) fn remove(warning: &str) -> bool {
    warnings().remove(warning)
}

pub(crate) fn take() -> Vec<String> {
    std::mem::take(&mut *warnings()).into_iter().collect()
}

fn warnings() -> MutexGuard<'static, BTreeSet<String>> {
    WARNINGS.lock().expect("nothing panics under this lock")
}
