//! The progress bar. It is drawn on the standard error stream, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(crate) fn of_bytes() -> ProgressBar {
    bar("packing {wide_bar} {binary_bytes} of {binary_total_bytes}, {eta} left")
}

pub(crate) fn of_files(files: usize) -> ProgressBar {
    let bar = bar("checking {wide_bar} {pos} of {len} files, {eta} left");
    bar.set_length(files as u64);
    bar
}

/// It clears its line when it is dropped, so that short work leaves no trace.
fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}
