//! Panics and log messages on the browser's console.

use log::{Level, LevelFilter, Log, Metadata, Record};
use web_sys::console;

struct Console;

impl Log for Console {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let write = match record.level() {
            Level::Error => console::error_1,
            Level::Warn => console::warn_1,
            Level::Info => console::info_1,
            Level::Debug | Level::Trace => console::debug_1,
        };
        write(&record.args().to_string().into());
    }

    fn flush(&self) {}
}

/// Shows panics on the console, and `log` messages from `info` up unless a logger is already set.
/// Without this a panic shows only as `RuntimeError: unreachable`.
pub fn log_to_console() {
    std::panic::set_hook(Box::new(|panic| console::error_1(&panic.to_string().into())));
    if log::set_logger(&Console).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}
