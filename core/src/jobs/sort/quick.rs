//! The unstable sort: a quicksort that only ever swaps, so that nothing can lose an item.

use super::{rises, sort_few};
use crate::jobs::Pool;

/// This many items or fewer are not partitioned.
const FEW: usize = 12;

pub(super) fn sort<T: Send>(
    pool: &Pool,
    items: &mut [T],
    is_less: &(impl Fn(&T, &T) -> bool + Sync),
) {
    let depth = 2 * items.len().max(1).ilog2();
    sort_within(pool, items, depth, is_less);
}

/// After `depth` more partitions it turns to a heapsort, which bounds the time and the stack.
fn sort_within<T: Send>(
    pool: &Pool,
    items: &mut [T],
    depth: u32,
    is_less: &(impl Fn(&T, &T) -> bool + Sync),
) {
    let len = items.len();
    if len <= FEW {
        return sort_few(items, is_less);
    }
    // A run of equal items ends here. Others fail at once, which among this many costs little.
    if len >= 256 && rises(items, is_less) {
        return;
    }
    let Some(depth) = depth.checked_sub(1) else { return heapsort(items, is_less) };
    let (low, high) = split(items, is_less);
    pool.join_if_large(
        len,
        move || sort_within(pool, low, depth, is_less),
        move || sort_within(pool, high, depth, is_less),
    );
}

/// Returns the items below and above a pivot. Those between are in their final places.
fn split<'a, T>(
    items: &'a mut [T],
    is_less: &impl Fn(&T, &T) -> bool,
) -> (&'a mut [T], &'a mut [T]) {
    let len = items.len();
    items.swap(0, choose_pivot(items, is_less));
    let (pivot, rest) = items.split_at_mut(1);
    let pivot = &pivot[0];
    let below = move_to_front(rest, |item| is_less(item, pivot));
    // So few below a median suggests that many equal it. Setting those aside makes a sort of few
    // distinct values take a pass or two for each value.
    let mut equal = 0;
    if below < len / 8 {
        equal = move_to_front(&mut rest[below..], |item| !is_less(pivot, item));
    }
    items.swap(0, below);
    let (low, rest) = items.split_at_mut(below);
    (low, &mut rest[1 + equal..])
}

/// Returns how many it moved.
#[inline]
fn move_to_front<T>(items: &mut [T], belongs: impl Fn(&T) -> bool) -> usize {
    let mut front = 0;
    for at in 0..items.len() {
        // SAFETY: it has grown by one at most for each earlier item.
        unsafe { core::hint::assert_unchecked(front <= at) };
        // Swapping every item spares a branch that could not be predicted.
        let is_moved = belongs(&items[at]);
        items.swap(front, at);
        front += usize::from(is_moved);
    }
    front
}

/// The median of three items, each of which in a long slice is itself such a median.
fn choose_pivot<T>(items: &[T], is_less: &impl Fn(&T, &T) -> bool) -> usize {
    let len = items.len();
    let part = len / 7;
    let [a, b, c] = [part / 2, len / 2, len - part].map(|start| match part {
        ..8 => start,
        _ => start + choose_pivot(&items[start..start + part], is_less),
    });
    let a_is_below_b = is_less(&items[a], &items[b]);
    let b_is_below_c = is_less(&items[b], &items[c]);
    let a_is_below_c = is_less(&items[a], &items[c]);
    let a_or_c = if a_is_below_b == a_is_below_c { c } else { a };
    if a_is_below_b == b_is_below_c { b } else { a_or_c }
}

fn heapsort<T>(items: &mut [T], is_less: &impl Fn(&T, &T) -> bool) {
    let sift_down = |heap: &mut [T], mut parent: usize| {
        while parent < heap.len() / 2 {
            let mut child = 2 * parent + 1;
            if child + 1 < heap.len() && is_less(&heap[child], &heap[child + 1]) {
                child += 1;
            }
            if !is_less(&heap[parent], &heap[child]) {
                return;
            }
            heap.swap(parent, child);
            parent = child;
        }
    };
    for parent in (0..items.len() / 2).rev() {
        sift_down(items, parent);
    }
    for end in (1..items.len()).rev() {
        items.swap(0, end);
        sift_down(&mut items[..end], 0);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use alloc::vec::Vec;

    #[test]
    fn the_heapsort_sorts() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..100 {
            let mut items: Vec<u8> = (0..len).map(|_| random.u8(..50)).collect();
            let mut expected = items.clone();
            expected.sort_unstable();
            super::heapsort(&mut items, &u8::lt);
            assert_eq!(items, expected);
        }
    }
}
