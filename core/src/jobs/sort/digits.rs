//! Sorts keys by dealing them into buckets by their highest digit, and each large bucket by its own.
//!
//! Sound because the keys do not change between being counted and being dealt, so the places that the
//! counts give do not overlap.

use crate::jobs::loops::{Exclusive, Raw};
use crate::jobs::{Pool, chunks};

const DIGIT_BITS: u32 = 9;
/// This many keys or fewer are left to the insertion sort.
const FEW: usize = 16;
/// A pass over fewer keys than this is not worth sharing.
const FEWEST_IN_A_SHARED_PASS: usize = 16_384;
/// How many threads can share one pass. The counts of each live on the stack.
const PARTS: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Keyed {
    pub(super) key: u64,
    pub(super) position: usize,
}

/// For each value of a digit: how many keys have it, or the next place for such a key.
type Counts = [u32; 1 << DIGIT_BITS];

/// Some bits of a key that lie side by side.
#[derive(Clone, Copy, Default)]
struct Field {
    shift: u32,
    bits: u32,
}

impl Field {
    #[inline]
    fn value(self, key: u64) -> usize {
        (key >> self.shift) as usize & ((1 << self.bits) - 1)
    }
}

/// The highest bits in which some keys differ. It has two fields, so that it can skip the unused bits
/// between two parts of a packed key.
#[derive(Clone, Copy)]
struct Digit {
    high: Field,
    low: Field,
}

impl Digit {
    /// `None` if the keys are equal. A few keys get a short digit, so that there are few counts to sum.
    fn of(differing_bits: u64, keys: usize) -> Option<Self> {
        let bits = (keys.ilog2() + 2).min(DIGIT_BITS);
        let high_end = differing_bits.checked_ilog2()? + 1;
        let high_bits = (differing_bits << (64 - high_end)).leading_ones().min(bits);
        let high = Field { shift: high_end - high_bits, bits: high_bits };

        let low_end = 64 - (differing_bits & ((1 << high.shift) - 1)).leading_zeros();
        let low_bits = (bits - high_bits).min(low_end);
        Some(Self { high, low: Field { shift: low_end - low_bits, bits: low_bits } })
    }

    fn values(self) -> usize {
        1 << (self.high.bits + self.low.bits)
    }

    #[inline]
    fn value(self, keyed: &Keyed) -> usize {
        self.high.value(keyed.key) << self.low.bits | self.low.value(keyed.key)
    }

    fn count(self, keys: &[Keyed], counts: &mut Counts) {
        keys.iter().for_each(|keyed| counts[self.value(keyed)] += 1);
    }

    /// Passes each key to `put` with its place, and leaves in `places` where each value's keys end.
    #[inline]
    fn deal(self, keys: &[Keyed], places: &mut Counts, mut put: impl FnMut(usize, Keyed)) {
        for keyed in keys {
            let place = &mut places[self.value(keyed)];
            put(*place as usize, *keyed);
            *place += 1;
        }
    }
}

fn differing_bits(keys: &[Keyed], first: u64) -> u64 {
    keys.iter().fold(0, |bits, keyed| bits | keyed.key ^ first)
}

/// Replaces a count by `next`, which moves past it.
fn claim_places(count: &mut u32, next: &mut u32) {
    *next += core::mem::replace(count, *next);
}

pub(super) trait OnDeal: Fn(usize, Keyed) -> Keyed + Sync {}

impl<F: Fn(usize, Keyed) -> Keyed + Sync> OnDeal for F {}

/// Receives keys that are in their final order, and the place of the first.
type Sorted<'a> = dyn Fn(usize, &[Keyed]) + Sync + 'a;

/// A stable sort of fewer than 2^32 keys.
///
/// First every key goes to `on_deal`, with a place of its own near its final one, and is replaced by
/// what that returns, which must have the same key. Then each goes to `sorted`, while it is in the cache.
pub(super) fn sort(
    pool: &Pool,
    keys: &mut [Keyed],
    spare: &mut [Keyed],
    on_deal: impl OnDeal,
    sorted: &Sorted,
) {
    assert_eq!(keys.len(), spare.len());
    Keys { keys, spare, first_place: 0, sorted }.sort(pool, on_deal);
}

/// Keys, and as much spare room. Each pass deals them from one to the other.
struct Keys<'a> {
    keys: &'a mut [Keyed],
    spare: &'a mut [Keyed],
    /// How many of the whole sort's keys go before these.
    first_place: usize,
    sorted: &'a Sorted<'a>,
}

impl Keys<'_> {
    /// Removes the first `len` keys, and returns them.
    fn take_front(&mut self, len: usize) -> Self {
        let keys = self.keys.split_off_mut(..len).expect("a bucket is within its keys");
        let spare = self.spare.split_off_mut(..len).expect("there is as much room");
        let front = Self { keys, spare, ..*self };
        self.first_place += len;
        front
    }

    fn sort(self, pool: &Pool, on_deal: impl OnDeal) {
        let mut ends: Counts = [0; _];
        let digit = match self.keys.len() {
            ..=FEW => None,
            len if len < FEWEST_IN_A_SHARED_PASS => {
                deal_alone(self.keys, self.spare, &mut ends, &on_deal)
            }
            _ => deal_shared(pool, self.keys, self.spare, &mut ends, &on_deal),
        };
        let Some(digit) = digit else {
            for (place, keyed) in self.keys.iter_mut().enumerate() {
                *keyed = on_deal(place, *keyed);
            }
            return self.finish();
        };
        let dealt = Self { keys: self.spare, spare: self.keys, ..self };
        dealt.sort_buckets(pool, 0, &ends[..digit.values()]);
    }

    /// The keys are in the buckets that end at `ends`, the first of which begins at `start`.
    fn sort_buckets(mut self, pool: &Pool, start: u32, ends: &[u32]) {
        if ends.len() > 1 && self.keys.len() >= super::FEWEST_TO_SHARE {
            let (low_ends, high_ends) = ends.split_at(ends.len() / 2);
            let middle = low_ends[low_ends.len() - 1];
            let low = self.take_front((middle - start) as usize);
            pool.join(
                || low.sort_buckets(pool, start, low_ends),
                || self.sort_buckets(pool, middle, high_ends),
            );
            return;
        }
        // Small buckets that lie side by side are finished together.
        let mut in_small_buckets = 0;
        let mut bucket_start = start;
        for &end in ends {
            let len = (end - bucket_start) as usize;
            bucket_start = end;
            if len <= FEW {
                in_small_buckets += len;
            } else {
                self.take_front(core::mem::take(&mut in_small_buckets)).finish();
                self.take_front(len).sort(pool, |_, keyed| keyed);
            }
        }
        self.finish();
    }

    /// An insertion sort, for keys that are each near their place.
    fn finish(self) {
        let keys = self.keys;
        let Some(&(mut greatest)) = keys.first() else { return };
        for at in 1..keys.len() {
            // Most keys that move go back by one place, and that needs no branch.
            let next = keys[at];
            let falls = next.key < greatest.key;
            let lesser = core::hint::select_unpredictable(falls, next, greatest);
            greatest = core::hint::select_unpredictable(falls, greatest, next);
            keys[at] = greatest;
            let mut place = at - 1;
            while place > 0 && lesser.key < keys[place - 1].key {
                keys[place] = keys[place - 1];
                place -= 1;
            }
            keys[place] = lesser;
        }
        (self.sorted)(self.first_place, keys);
    }
}

/// Copies `keys` to `buckets` in the order of their digit, unless they are all equal.
fn deal_alone(
    keys: &[Keyed],
    buckets: &mut [Keyed],
    ends: &mut Counts,
    on_deal: &impl OnDeal,
) -> Option<Digit> {
    let digit = Digit::of(differing_bits(keys, keys[0].key), keys.len())?;
    digit.count(keys, ends);
    let mut next = 0;
    ends[..digit.values()].iter_mut().for_each(|count| claim_places(count, &mut next));
    digit.deal(keys, ends, |place, keyed| buckets[place] = on_deal(place, keyed));
    Some(digit)
}

/// As [`deal_alone`]. It is never inlined, or its counts would be on the stack throughout the recursion.
#[inline(never)]
fn deal_shared(
    pool: &Pool,
    keys: &[Keyed],
    buckets: &mut [Keyed],
    ends: &mut Counts,
    on_deal: &impl OnDeal,
) -> Option<Digit> {
    let part_len = keys.len().div_ceil(PARTS);
    let in_part = |part| differing_bits(part, keys[0].key);
    let digit = Digit::of(pool.reduce(keys, part_len, in_part, |a, b| a | b), keys.len())?;
    let mut counts: [Counts; PARTS] = [[0; _]; _];
    pool.for_each((chunks(keys, part_len), &mut counts), 1, |(part, counts)| {
        digit.count(part, counts)
    });
    // Within a bucket the parts are in order, which keeps the sort stable.
    let mut next = 0;
    for (value, end) in ends.iter_mut().enumerate() {
        counts.iter_mut().for_each(|counts| claim_places(&mut counts[value], &mut next));
        *end = next;
    }
    let buckets = Exclusive::from(buckets);
    pool.for_each((chunks(keys, part_len), &mut counts), 1, |(part, places)| {
        digit.deal(part, places, |place, keyed| {
            // SAFETY: the part has claimed as many places for each value as it has keys with it.
            *unsafe { buckets.item(place) } = on_deal(place, keyed);
        });
    });
    Some(digit)
}
