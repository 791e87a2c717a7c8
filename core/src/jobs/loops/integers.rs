//! Loops over ranges of any integer type.

use super::items::{Items, Raw, Token};
use core::marker::PhantomData;
use core::ops::{Range, RangeInclusive};

/// Lets a loop run over `a..b` or `a..=b` of any integer type.
///
/// A bare range is always one of `usize`, so that `0..100` needs no suffix to index a slice.
///
/// ```
/// # use framemill_core::jobs::{Config, Pool, integers};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let mut columns = vec![0; 17];
/// pool.for_each((integers(-8..=8), &mut columns), 4, |(x, column)| *column = x * 16);
/// assert_eq!(columns[0], -128);
/// ```
///
/// The loop panics if the range has more than `isize::MAX` integers.
pub fn integers<R>(range: R) -> Integers<R>
where
    Integers<R>: Items,
{
    Integers(range)
}

/// What [`integers`] returns.
#[derive(Clone, Debug)]
#[must_use = "it does nothing until it is given to a loop"]
pub struct Integers<R>(R);

/// A primitive integer type.
pub trait Integer: Copy + Ord + Sync {
    const ZERO: Self;
    const ONE: Self;

    /// It wraps, which is right for a signed type's steps that do not fit the type itself.
    fn plus(self, steps: usize) -> Self;

    fn distance(self, other: Self) -> u128;
}

macro_rules! integer_types {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            const ZERO: Self = 0;
            const ONE: Self = 1;

            #[inline(always)]
            fn plus(self, steps: usize) -> Self {
                self.wrapping_add(steps as Self)
            }

            #[inline]
            fn distance(self, other: Self) -> u128 {
                self.abs_diff(other) as u128
            }
        }
    )*};
}

integer_types!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// The two kinds of range.
pub trait IntegerRange {
    type Integer: Integer;

    fn first(&self) -> Self::Integer;
    /// It saturates, far beyond what a loop takes.
    fn count(&self) -> u128;
    fn starting_at(first: Self::Integer, count: usize) -> Self;
}

impl<T: Integer> IntegerRange for Range<T> {
    type Integer = T;

    fn first(&self) -> T {
        self.start
    }

    fn count(&self) -> u128 {
        if self.is_empty() { 0 } else { self.start.distance(self.end) }
    }

    fn starting_at(first: T, count: usize) -> Self {
        first..first.plus(count)
    }
}

impl<T: Integer> IntegerRange for RangeInclusive<T> {
    type Integer = T;

    fn first(&self) -> T {
        *self.start()
    }

    fn count(&self) -> u128 {
        if self.is_empty() { 0 } else { self.start().distance(*self.end()).saturating_add(1) }
    }

    fn starting_at(first: T, count: usize) -> Self {
        match count.checked_sub(1) {
            Some(last) => first..=first.plus(last),
            None => T::ONE..=T::ZERO,
        }
    }
}

impl<R: IntegerRange> Items for Integers<R> {
    type Item = R::Integer;
    type Chunk = R;
    type Raw = RawIntegers<R>;

    #[inline]
    #[track_caller]
    fn into_raw(self, _: Token) -> (Self::Raw, usize) {
        let count = self.0.count();
        assert!(
            count <= isize::MAX as u128,
            "a loop takes at most `isize::MAX` items, not {count}"
        );
        (RawIntegers(self.0.first(), PhantomData), count as usize)
    }
}

pub struct RawIntegers<R: IntegerRange>(R::Integer, PhantomData<fn() -> R>);

impl<R: IntegerRange> Clone for RawIntegers<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R: IntegerRange> Copy for RawIntegers<R> {}

impl<R: IntegerRange> Raw for RawIntegers<R> {
    type Item = R::Integer;
    type Chunk = R;

    #[inline(always)]
    unsafe fn item(self, index: usize) -> R::Integer {
        self.0.plus(index)
    }

    #[inline(always)]
    unsafe fn chunk(self, at: Range<usize>) -> R {
        R::starting_at(self.0.plus(at.start), at.len())
    }

    #[inline(always)]
    fn over(self, chunk: R, _: usize) -> Self {
        Self(chunk.first(), PhantomData)
    }
}
