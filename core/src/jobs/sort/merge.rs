//! The stable sort: a merge sort that moves the items back and forth between their slice and spare room.
//!
//! Sound because every item is, at every moment, in the care of exactly one [`Sort`] or [`Merge`], and
//! each of those leaves its items where they are due when it is dropped: in order if it has run, and
//! otherwise as they are. So a panic, which only drops them early, brings every item home.

use super::{FEWEST_TO_SHARE, sort_few};
use crate::jobs::Pool;
use core::hint::select_unpredictable;
use core::mem::MaybeUninit;
use core::ptr;

/// This many items or fewer are sorted with no merge.
const FEW: usize = 8;

pub(super) fn sort<T: Send>(
    pool: &Pool,
    items: &mut [T],
    spare: &mut [MaybeUninit<T>],
    is_less: &(impl Fn(&T, &T) -> bool + Sync),
) {
    assert_eq!(items.len(), spare.len());
    let len = items.len();
    let sort = Sort {
        home: items.as_mut_ptr(),
        spare: spare.as_mut_ptr().cast(),
        len,
        ends_in_spare: false,
    };
    sort.run(pool, is_less);
}

/// Items that are at `home`, and are due either there or at `spare`.
struct Sort<T> {
    home: *mut T,
    spare: *mut T,
    len: usize,
    ends_in_spare: bool,
}

// SAFETY: it has its items and its room to itself.
unsafe impl<T: Send> Send for Sort<T> {}

impl<T: Send> Sort<T> {
    fn run(self, pool: &Pool, is_less: &(impl Fn(&T, &T) -> bool + Sync)) {
        let Self { home, spare, len, ends_in_spare } = self;
        if len <= FEW {
            // SAFETY: the items are at home, and are this sort's.
            return sort_few(unsafe { core::slice::from_raw_parts_mut(home, len) }, is_less);
        }
        // The halves take the items over, and pass them to the merge.
        core::mem::forget(self);
        let middle = len / 2;
        let (from, to) = if ends_in_spare { (home, spare) } else { (spare, home) };
        // Made before the halves, so that a panic drops it after them.
        let merge = Merge {
            left: Run { start: from, len: middle },
            right: Run { start: from.wrapping_add(middle), len: len - middle },
            to,
        };
        let half = |start: usize, len: usize| Self {
            home: home.wrapping_add(start),
            spare: spare.wrapping_add(start),
            len,
            ends_in_spare: !ends_in_spare,
        };
        let left = half(0, middle);
        let right = half(middle, len - middle);
        pool.join_if_large(len, move || left.run(pool, is_less), move || right.run(pool, is_less));
        merge.run(pool, is_less);
    }
}

impl<T> Drop for Sort<T> {
    fn drop(&mut self) {
        if self.ends_in_spare {
            // SAFETY: the items are at home, and the room is this sort's.
            unsafe { ptr::copy_nonoverlapping(self.home, self.spare, self.len) };
        }
    }
}

/// Items in order.
struct Run<T> {
    start: *mut T,
    len: usize,
}

impl<T> Run<T> {
    #[inline]
    fn items(&self) -> &[T] {
        // SAFETY: a run's items are there until the merge moves them, and shortens the run.
        unsafe { core::slice::from_raw_parts(self.start, self.len) }
    }

    /// Removes the first `len`, and returns them.
    #[inline]
    fn take_front(&mut self, len: usize) -> Self {
        let front = Self { start: self.start, len };
        self.start = self.start.wrapping_add(len);
        self.len -= len;
        front
    }
}

/// Two runs whose items are due at `to`, which overlaps neither.
struct Merge<T> {
    left: Run<T>,
    right: Run<T>,
    to: *mut T,
}

// SAFETY: it has its items and its room to itself.
unsafe impl<T: Send> Send for Merge<T> {}

impl<T: Send> Merge<T> {
    fn run(mut self, pool: &Pool, is_less: &(impl Fn(&T, &T) -> bool + Sync)) {
        let (Some(last_left), Some(first_right)) =
            (self.left.items().last(), self.right.items().first())
        else {
            return;
        };
        if !is_less(first_right, last_left) {
            return;
        }
        let len = self.left.len + self.right.len;
        if len >= FEWEST_TO_SHARE {
            let front = self.split_off_front(is_less);
            pool.join(move || front.run(pool, is_less), move || self.run(pool, is_less));
            return;
        }
        // Each step waits for the one before it at the same end, so the processor overlaps the two ends.
        while self.left.len >= 2 && self.right.len >= 2 {
            self.move_least(is_less);
            self.move_greatest(is_less);
        }
        while self.left.len > 0 && self.right.len > 0 {
            self.move_least(is_less);
        }
    }

    /// Halves the longer run, and the other where that item would go. So each part has at least a
    /// quarter of the items, whatever the comparisons answer.
    fn split_off_front(&mut self, is_less: &impl Fn(&T, &T) -> bool) -> Self {
        let left = self.left.items();
        let right = self.right.items();
        let (from_left, from_right) = if left.len() >= right.len() {
            let middle = left.len() / 2;
            (middle, right.partition_point(|item| is_less(item, &left[middle])))
        } else {
            let middle = right.len() / 2;
            (left.partition_point(|item| !is_less(&right[middle], item)), middle)
        };
        let to = self.to;
        self.to = to.wrapping_add(from_left + from_right);
        Self { left: self.left.take_front(from_left), right: self.right.take_front(from_right), to }
    }

    #[inline(always)]
    fn move_least(&mut self, is_less: &impl Fn(&T, &T) -> bool) {
        let left = &self.left.items()[0];
        let right = &self.right.items()[0];
        let takes_right = is_less(right, left);
        let from = select_unpredictable(takes_right, right, left);
        // SAFETY: it is the first free place, and the item leaves its run below.
        unsafe { ptr::copy_nonoverlapping(from, self.to, 1) };
        self.to = self.to.wrapping_add(1);
        self.left.take_front(usize::from(!takes_right));
        self.right.take_front(usize::from(takes_right));
    }

    #[inline(always)]
    fn move_greatest(&mut self, is_less: &impl Fn(&T, &T) -> bool) {
        let left = &self.left.items()[self.left.len - 1];
        let right = &self.right.items()[self.right.len - 1];
        let takes_left = is_less(right, left);
        let from = select_unpredictable(takes_left, left, right);
        let to = self.to.wrapping_add(self.left.len + self.right.len - 1);
        // SAFETY: it is the last free place, and the item leaves its run below.
        unsafe { ptr::copy_nonoverlapping(from, to, 1) };
        self.left.len -= usize::from(takes_left);
        self.right.len -= usize::from(!takes_left);
    }
}

impl<T> Drop for Merge<T> {
    #[inline]
    fn drop(&mut self) {
        let after_left = self.to.wrapping_add(self.left.len);
        // SAFETY: there is a free place for each item that is left.
        unsafe { ptr::copy_nonoverlapping(self.left.start, self.to, self.left.len) };
        // SAFETY: as above.
        unsafe { ptr::copy_nonoverlapping(self.right.start, after_left, self.right.len) };
    }
}
