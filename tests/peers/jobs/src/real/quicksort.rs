//! `quicksort`. It uses no library's sort, so that Rust and C++ do the same work.

use crate::runtime::{Join, Sequential, each_join};
use crate::work::{Random, US};
use harness::{Entries, serve_median, time};

const KEYS: usize = 300_000;
/// This many keys or fewer are sorted with no more joins,
const NO_JOIN: usize = 512;
/// and this many by insertion.
const NO_PARTITION: usize = 16;

/// Returns the keys below and above a pivot, which is the median of three.
#[inline(never)]
fn partition(keys: &mut [u32]) -> (&mut [u32], &mut [u32]) {
    let last = keys.len() - 1;
    let middle = last / 2;
    for (low, high) in [(0, middle), (0, last), (last, middle)] {
        if keys[high] < keys[low] {
            keys.swap(low, high);
        }
    }
    let pivot = keys[last];
    let mut below = 0;
    for at in 0..last {
        // Swapping every key spares a branch that could not be predicted.
        let key = keys[at];
        keys.swap(at, below);
        below += usize::from(key < pivot);
    }
    keys.swap(below, last);
    let (low, rest) = keys.split_at_mut(below);
    (low, &mut rest[1..])
}

fn sort_in_order(keys: &mut [u32]) {
    if keys.len() > NO_PARTITION {
        let (low, high) = partition(keys);
        sort_in_order(low);
        sort_in_order(high);
        return;
    }
    for next in 1..keys.len() {
        let key = keys[next];
        let mut at = next;
        while at > 0 && key < keys[at - 1] {
            keys[at] = keys[at - 1];
            at -= 1;
        }
        keys[at] = key;
    }
}

fn sort<R: Join>(cx: &mut R::Context<'_>, keys: &mut [u32]) {
    if keys.len() <= NO_JOIN {
        return sort_in_order(keys);
    }
    let (low, high) = partition(keys);
    R::join(cx, move |cx| sort::<R>(cx, low), move |cx| sort::<R>(cx, high));
}

fn measure<R: Join>(cx: &mut R::Context<'_>) {
    let mut random = Random(1);
    let shuffled: Vec<u32> = (0..KEYS).map(|_| random.below(1 << 31) as u32).collect();
    let mut sorted = shuffled.clone();
    sorted.sort_unstable();
    let mut keys = shuffled.clone();
    serve_median(US, || {
        keys.copy_from_slice(&shuffled);
        let nanos = time(|| sort::<R>(cx, &mut keys));
        assert!(keys == sorted);
        nanos
    });
}

fn enter_library<R: Join>(entries: &mut Entries) {
    R::enter(entries, "quicksort", || R::start(measure::<R>));
}

pub fn enter(entries: &mut Entries) {
    each_join!(enter_library(entries));
    enter_library::<Sequential>(entries);
}
