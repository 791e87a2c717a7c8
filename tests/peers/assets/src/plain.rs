//! `fs::read` on two threads, with no manager at all.

use crate::files::{ROWS, SMALL};
use crate::{millis, on_two_threads, serve_warm};
use harness::Entries;

pub fn enter(entries: &mut Entries) {
    for (row, set) in ROWS.into_iter().chain([("load-pack", SMALL)]) {
        entries.add(row, "fs::read", "2 threads", move || {
            let folder = set.folder();
            let paths: Vec<_> = set.names().iter().map(|name| folder.join(name)).collect();
            serve_warm(|| {
                let (time, files) =
                    millis(|| on_two_threads(&paths, |at| std::fs::read(at).unwrap()));
                set.check(files.iter().map(Vec::as_slice));
                time
            });
        });
    }
}
