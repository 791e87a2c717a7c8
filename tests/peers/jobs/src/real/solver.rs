//! `solver`: many short loops over the same items, each of which waits for the last.

use crate::libraries::{Library, chunk_counts, each_peer, framemill, with_chunks};
use crate::loops::{Items, heavy_rounds};
use crate::work::US;
use harness::{Entries, serve_median, time};

const ROW: &str = "solver";
const LOOPS: usize = 500;
/// Of 16 ns each, which makes 8 µs.
const ITEMS: usize = 500;

fn measure(one_loop: &mut dyn FnMut()) {
    serve_median(US, || time(|| (0..LOOPS).for_each(|_| one_loop())));
}

fn peer<L: Library>(entries: &mut Entries) {
    for chunks in chunk_counts([1, 2, 4]) {
        entries.add(ROW, L::NAME, &format!("{chunks} chunks"), move || {
            with_chunks::<L>(Items::new(ITEMS, heavy_rounds).chunks(chunks), measure);
        });
    }
}

pub fn enter(entries: &mut Entries) {
    entries.add(ROW, "framemill", "", || {
        let pool = framemill();
        let mut items = Items::new(ITEMS, heavy_rounds);
        measure(&mut || items.visit_on(&pool, 64));
    });
    each_peer!(peer(entries));
    entries.add(ROW, "sequential", "", || {
        measure(&mut Items::new(ITEMS, heavy_rounds).chunks(1).remove(0));
    });
}
