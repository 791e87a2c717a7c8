//! How a loop is cut into chunks, and whether sharing them pays.

use crate::jobs::Pool;
use crate::sync::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;

// Times in nanoseconds.
/// Below this a loop is over before an awake worker has made up for the cache lines it moved.
pub(super) const WORTH_SHARING: f32 = 6_000.0;
/// A wake from deep sleep breaks even at the waker's cost plus the worker's delay: 30 to 70 µs on the
/// machines measured.
pub(super) const WORTH_WAKING: f32 = 80_000.0;
/// Claiming a chunk costs about a hundredth of this.
const SHORTEST_CHUNK: f32 = 1_000.0;
/// No thread is kept from other work, or keeps the frame waiting, for longer.
const LONGEST_CHUNK: f32 = 500_000.0;
/// Threads finish within a chunk of each other, so this bounds the imbalance.
const CHUNKS_A_THREAD: usize = 16;
/// With a count as the grain the cost is unknown, but this many items are worth a steal.
const MANY_ITEMS: usize = 16_384;

#[inline]
pub(super) fn nanos(time: Duration) -> f32 {
    time.as_secs() as f32 * 1e9 + time.subsec_nanos() as f32
}

/// How many items make one job of a loop.
///
/// | Type | Meaning |
/// |---|---|
/// | `usize` | Exactly this many items. |
/// | [`Duration`] | What one item costs. Chunks last at most 500 µs, and a loop too small to repay sharing runs inline. |
/// | [`&Tuner`](Tuner) | The same, with the cost measured. |
pub trait Grain: Sealed {}

/// A grain that cuts the same way on every run and machine, as a reduction needs: a count or a cost.
pub trait FixedGrain: Grain + SealedFixed {}

pub trait Sealed {
    fn split(&self, pool: &Pool, len: usize) -> Split<'_>;
}

pub trait SealedFixed {
    /// The items in each leaf of a reduction. Users' results depend on it, so it can never change.
    fn leaf(&self, len: usize) -> usize;
}

/// The plan for one call of a loop.
#[derive(Debug)]
pub struct Split<'t> {
    /// With the whole length or more, the loop runs inline.
    pub(super) chunk: usize,
    /// A loop that starts inline may still be cut, if it has a tuner, but only at multiples of this.
    pub(super) unit: usize,
    pub(super) wake: bool,
    pub(super) large: bool,
    /// Set if this call is to be timed.
    pub(super) tuner: Option<&'t Tuner>,
}

impl Split<'_> {
    const INLINE: Self =
        Self { chunk: usize::MAX, unit: 1, wake: false, large: false, tuner: None };

    /// Makes every chunk start at a multiple of `unit`.
    pub(super) fn cut_at_multiples_of(&mut self, unit: usize) {
        self.chunk = self.chunk.checked_next_multiple_of(unit).unwrap_or(usize::MAX);
        self.unit = unit;
    }

    /// For `len` items of `item` nanoseconds each.
    pub(super) fn by_cost(pool: &Pool, len: usize, item: f32) -> Self {
        let total = item * len as f32;
        if pool.workers() == 0 {
            return Self::alone(pool, len);
        }
        if total < WORTH_SHARING {
            return Self::INLINE;
        }
        let all_resting = pool.scheduler().resting() >= pool.workers();
        let is_in_long_run =
            || pool.shared.burst.add(pool.scheduler(), total as u32, WORTH_WAKING as u32);
        let wake = total >= WORTH_WAKING || all_resting && is_in_long_run();
        if all_resting && !wake {
            return Self::INLINE;
        }
        let threads = pool.workers() + 1;
        let time = total / (threads * CHUNKS_A_THREAD) as f32;
        let most = (time.clamp(SHORTEST_CHUNK, LONGEST_CHUNK) / item) as usize;
        Self { chunk: even_chunk(len, most.max(1), threads), wake, large: true, ..Self::INLINE }
    }

    /// With no workers there is one chunk, except that the seeded scheduler may cut anywhere.
    fn alone(pool: &Pool, len: usize) -> Self {
        let chunk = pool.shuffle().map_or(usize::MAX, |shuffle| 1 + len / (1 + shuffle.below(64)));
        Self { chunk, ..Self::INLINE }
    }
}

/// A chunk of at most `most` items that gives each thread the same share, so that none need take
/// items that are in another's cache. Where it is a small change, it is whole vectors and lines.
fn even_chunk(len: usize, most: usize, threads: usize) -> usize {
    let unit = if most >= 256 { 16 } else { 1 };
    let chunks = len.div_ceil(most & !(unit - 1));
    let even = chunks.checked_next_multiple_of(threads).filter(|_| chunks > threads);
    (len.div_ceil(even.unwrap_or(chunks)) + unit - 1) & !(unit - 1)
}

impl Grain for usize {}
impl FixedGrain for usize {}

impl Sealed for usize {
    #[inline]
    #[track_caller]
    fn split(&self, _pool: &Pool, len: usize) -> Split<'_> {
        Split { chunk: self.leaf(len), wake: true, large: len >= MANY_ITEMS, ..Split::INLINE }
    }
}

impl SealedFixed for usize {
    #[inline]
    #[track_caller]
    fn leaf(&self, _len: usize) -> usize {
        assert!(*self > 0, "the grain of a loop must be at least one item");
        *self
    }
}

impl Grain for Duration {}
impl FixedGrain for Duration {}

#[track_caller]
fn item_nanos(cost: Duration) -> u64 {
    assert!(!cost.is_zero(), "the cost of an item must be above zero; a `Tuner` can measure it");
    cost.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Sealed for Duration {
    #[track_caller]
    fn split(&self, pool: &Pool, len: usize) -> Split<'_> {
        Split::by_cost(pool, len, item_nanos(*self) as f32)
    }
}

impl SealedFixed for Duration {
    #[track_caller]
    fn leaf(&self, len: usize) -> usize {
        // Literals, not the constants above, which may be tuned.
        let item = item_nanos(*self);
        let leaf = (item.saturating_mul(len as u64) / 256).clamp(4_000, 500_000);
        (leaf / item).max(1) as usize
    }
}

/// Measures what a loop's items cost, and picks its grain. Keep one for each loop, between frames.
///
/// In a pool with workers, it times every call. A loop that was too short to share, and turns
/// heavy, is shared within that very call: it looks at the clock after its first item, its first
/// eighth and its first half.
///
/// ```
/// # use framemill_core::jobs::*;
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let tuner = Tuner::new();
/// let mut ages = vec![0; 10_000];
/// for _frame in 0..3 {
///     pool.for_each(&mut ages, &tuner, |age| *age += 1);
/// }
/// assert_eq!(ages[9_999], 3);
/// ```
#[derive(Debug, Default)]
pub struct Tuner {
    /// The bits of an `f32` in nanoseconds; zero until measured.
    item: AtomicU32,
}

impl Tuner {
    /// A tuner that has measured nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub(super) fn item_nanos(&self) -> f32 {
        f32::from_bits(self.item.load(Relaxed))
    }

    /// Takes in what an item cost in one call.
    pub(super) fn record(&self, sample: f32) {
        // A coarse clock can read zero, which would mean that nothing has been measured.
        let sample = sample.max(0.001);
        let old = self.item_nanos();
        // A surprise is believed at once. If it was only preemption, the next call corrects it.
        let is_expected = sample < old * 2.0 && old < sample * 2.0;
        let new = if is_expected { (old + sample) / 2.0 } else { sample };
        self.item.store(new.to_bits(), Relaxed);
    }
}

impl Grain for &Tuner {}

impl Sealed for &Tuner {
    #[inline]
    fn split(&self, pool: &Pool, len: usize) -> Split<'_> {
        if pool.workers() == 0 {
            return Split::alone(pool, len);
        }
        let item = self.item_nanos();
        let split = if item == 0.0 {
            let chunk = len.div_ceil((pool.workers() + 1) * CHUNKS_A_THREAD).max(1);
            Split { chunk, wake: true, ..Split::INLINE }
        } else if item * (len as f32) < WORTH_SHARING {
            // Settled here, as a call to code that has left the cache can cost more than the loop.
            Split::INLINE
        } else {
            Split::by_cost(pool, len, item)
        };
        Split { tuner: Some(self), ..split }
    }
}

#[cfg(test)]
mod tests {
    use super::even_chunk;

    #[test]
    fn threads_get_even_shares_of_whole_lines() {
        assert_eq!(even_chunk(100_000, 3_703, 2), 3_584);
        assert_eq!(even_chunk(10, 3, 8), 3);
        assert_eq!(even_chunk(usize::MAX, 1, 2), 1, "too many chunks to round up");
        for (len, most, threads) in [(100_000, 3_125, 2), (1_000_001, 9_000, 16), (999, 7, 4)] {
            let chunk = even_chunk(len, most, threads);
            assert!(chunk <= most && (chunk < 256 || chunk.is_multiple_of(16)));
            let largest_share = len.div_ceil(chunk).div_ceil(threads) * chunk;
            assert!(largest_share * threads < len + len / 100 + threads, "{len} by {chunk}");
        }
    }
}
