//! Notices assets that are evicted again and again, in fixed memory.

use alloc::vec::Vec;
use core::time::Duration;

const SLOTS: usize = 256;
const WINDOW: Duration = Duration::from_secs(30);
const EVICTIONS: u8 = 3;

/// A slot keeps its asset for a whole window, so a loop of any length is sampled.
#[derive(Default)]
pub(super) struct ThrashWatch(Vec<Option<(u32, Duration, u8)>>);

impl ThrashWatch {
    /// Counts an eviction of the key with this hash, and returns whether it deserves a warning.
    pub(super) fn evicted(&mut self, hash: u32, now: Duration) -> bool {
        self.0.resize(SLOTS, None);
        match &mut self.0[hash as usize % SLOTS] {
            Some((watched, since, count)) if now.saturating_sub(*since) < WINDOW => {
                *count = count.saturating_add(u8::from(*watched == hash));
                *watched == hash && *count == EVICTIONS
            }
            slot => {
                *slot = Some((hash, now, 1));
                false
            }
        }
    }
}
