//! Notices assets that are evicted again and again, in fixed memory.

use alloc::vec::Vec;
use core::time::Duration;

const SETS: usize = 32;
const WAYS: usize = 8;
const WINDOW: Duration = Duration::from_secs(30);
const EVICTIONS: u8 = 3;

#[derive(Clone, Copy)]
struct Watched {
    hash: u32,
    since: Duration,
    evictions: u8,
}

/// An asset keeps its place for a whole window, so a loop of any length is sampled.
#[derive(Default)]
pub(crate) struct ThrashWatch(Vec<[Option<Watched>; WAYS]>);

impl ThrashWatch {
    /// Counts an eviction of the key with this hash, and returns whether it deserves a warning.
    pub(crate) fn evicted(&mut self, hash: u32, now: Duration) -> bool {
        self.0.resize(SETS, [None; WAYS]);
        let set = &mut self.0[hash as usize % SETS];
        for way in set.iter_mut() {
            way.take_if(|watched| now.saturating_sub(watched.since) >= WINDOW);
        }
        if let Some(watched) = set.iter_mut().flatten().find(|watched| watched.hash == hash) {
            watched.evictions = watched.evictions.saturating_add(1);
            return watched.evictions == EVICTIONS;
        }
        if let Some(free) = set.iter_mut().find(|way| way.is_none()) {
            *free = Some(Watched { hash, since: now, evictions: 1 });
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_one_set_do_not_hide_each_other() {
        let mut watch = ThrashWatch::default();
        let mut round = |now| [0, SETS as u32].map(|hash| watch.evicted(hash, now));
        let warnings = [0, 1, 2, 3, 40, 41].map(|second| round(Duration::from_secs(second)));
        assert_eq!(warnings, [false, false, true, false, false, false].map(|warns| [warns; 2]));
    }
}
