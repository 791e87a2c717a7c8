//! `frame-paced`: a frame that starts after a sleep, and has serial work between its loops.

use crate::frames::cold;
use crate::libraries::{Job, Library, chunk_counts, each_peer, framemill};
use crate::loops::{Items, heavy_rounds};
use crate::work::compute;
use framemill::jobs::Tuner;
use harness::Entries;

const COUNT: &str = "frame-paced/count";
const TUNED: &str = "frame-paced/tuned";
const LOOPS: usize = 12;
/// Of 16 ns each, which makes 50 µs.
const ITEMS: usize = 3125;
const SERIAL_MICROS: u32 = 20;

/// Each loop has items of its own, as a game's systems have.
fn systems() -> [Items<impl Fn(usize) -> u32 + Copy + Send + Sync>; LOOPS] {
    std::array::from_fn(|_| Items::new(ITEMS, heavy_rounds))
}

fn measure(mut run_loop: impl FnMut(usize)) {
    cold(&mut || {
        run_loop(0);
        for system in 1..LOOPS {
            compute(SERIAL_MICROS);
            run_loop(system);
        }
    });
}

fn peer<L: Library>(entries: &mut Entries, case: &str) {
    for chunks in chunk_counts([1, 4]) {
        entries.add(case, L::NAME, &format!("{chunks} chunks"), move || {
            let mut systems = systems();
            let mut parts = systems.each_mut().map(|items| items.chunks(chunks));
            let mut jobs: [Vec<Job>; LOOPS] =
                parts.each_mut().map(|parts| parts.iter_mut().map(|part| part as Job).collect());
            L::with(|library| measure(|system| library.each(&mut jobs[system])));
        });
    }
}

pub fn enter(entries: &mut Entries) {
    entries.add(COUNT, "framemill", "", || {
        let pool = framemill();
        let mut systems = systems();
        measure(|system| systems[system].visit_on(&pool, 256));
    });
    entries.add(TUNED, "framemill", "", || {
        let pool = framemill();
        let mut systems = systems();
        let tuners: [Tuner; LOOPS] = Default::default();
        measure(|system| systems[system].visit_on(&pool, &tuners[system]));
    });
    for case in [COUNT, TUNED] {
        each_peer!(peer(entries, case));
        entries.add(case, "sequential", "", || {
            let mut systems = systems();
            let mut loops = systems.each_mut().map(|items| items.chunks(1).remove(0));
            measure(|system| loops[system]());
        });
    }
}
