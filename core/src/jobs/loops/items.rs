//! What loops run over, in a form that any thread can take a piece of.
//!
//! Sound because a [`Raw`] holds its borrow for its whole lifetime, and its callers promise never to
//! have one index out twice.

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::ops::Range;

/// What a parallel loop runs over.
///
/// | Type | Item | Chunk |
/// |---|---|---|
/// | `Range<usize>` | `usize` | `Range<usize>` |
/// | `&[T]`, `&[T; N]`, `&Vec<T>` | `&T` | `&[T]` |
/// | `&mut [T]`, `&mut [T; N]`, `&mut Vec<T>` | `&mut T` | `&mut [T]` |
/// | [`integers`](super::integers), for a range of another type | an integer | a range |
/// | [`chunks`](super::chunks) of any of these | a chunk of that | several of them, as one |
/// | [`tiles`](super::tiles) of a picture | a [`Tile`](super::Tile) | an iterator of them |
/// | a tuple of 2 to 8 of these, all of one length | a tuple of items | a tuple of chunks |
///
/// It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "a parallel loop cannot run over `{Self}`",
    note = "pass `a..b`, a reference to a slice or vector, or a tuple of those",
    note = "wrap `a..=b`, or a range that is not of `usize`, in `integers(..)`",
    note = "for any other iterator, call `Pool::for_each_of`"
)]
pub trait Items {
    /// What a loop over items passes.
    type Item;
    /// What a loop over chunks passes.
    type Chunk;
    #[doc(hidden)]
    type Raw: Raw<Item = Self::Item, Chunk = Self::Chunk>;
    #[doc(hidden)]
    fn into_raw(self, _: Token) -> (Self::Raw, usize);
}

/// Keeps a hidden method, such as [`Items::into_raw`], from being called or implemented elsewhere.
#[derive(Debug)]
pub struct Token;

pub trait Raw: Copy + Sync {
    type Item;
    type Chunk;

    /// # Safety
    /// `index` must be below the length, and in no other live item or chunk.
    unsafe fn item(self, index: usize) -> Self::Item;

    /// # Safety
    /// As for [`item`](Self::item), for every index of `at`, whose start is not past its end.
    unsafe fn chunk(self, at: Range<usize>) -> Self::Chunk;

    /// The items of `chunk`, which begins at index `start`, numbered from zero.
    fn over(self, chunk: Self::Chunk, start: usize) -> Self;

    /// Passes a chunk to `user`.
    ///
    /// The compiler believes that a `&mut` overlaps nothing only if it is a function's parameter, and
    /// forgets that if the function is inlined early. So those that may hold one pass it through a
    /// real call, which spares a loop its checks for overlap, or lets it vectorise at all.
    ///
    /// # Safety
    /// As for [`chunk`](Self::chunk).
    #[inline(always)]
    unsafe fn lend<R>(self, at: Range<usize>, user: impl FnOnce(Self::Chunk) -> R) -> R {
        // SAFETY: the caller's promise.
        user(unsafe { self.chunk(at) })
    }

    /// A counted loop over pointers held by value, which is the form that vectorises.
    ///
    /// # Safety
    /// As for [`chunk`](Self::chunk).
    #[inline(always)]
    unsafe fn for_each(self, at: Range<usize>, mut body: impl FnMut(Self::Item)) {
        let start = at.start;
        let len = at.end - start;
        let each = move |chunk| {
            let items = self.over(chunk, start);
            for index in 0..len {
                // SAFETY: the chunk has `len` items.
                body(unsafe { items.item(index) });
            }
        };
        // SAFETY: the caller's promise.
        unsafe { self.lend(at, each) };
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Indices(usize);

impl Raw for Indices {
    type Item = usize;
    type Chunk = Range<usize>;

    #[inline(always)]
    unsafe fn item(self, index: usize) -> usize {
        self.0 + index
    }

    #[inline(always)]
    unsafe fn chunk(self, at: Range<usize>) -> Range<usize> {
        self.0 + at.start..self.0 + at.end
    }

    #[inline(always)]
    fn over(self, chunk: Range<usize>, _: usize) -> Self {
        Self(chunk.start)
    }
}

impl Items for Range<usize> {
    type Item = usize;
    type Chunk = Self;
    type Raw = Indices;

    #[inline]
    fn into_raw(self, _: Token) -> (Indices, usize) {
        (Indices(self.start), self.len())
    }
}

impl<'a, T: Sync> Raw for &'a [T] {
    type Item = &'a T;
    type Chunk = Self;

    #[inline(always)]
    unsafe fn item(self, index: usize) -> &'a T {
        // SAFETY: the index is in bounds.
        unsafe { self.get_unchecked(index) }
    }

    #[inline(always)]
    unsafe fn chunk(self, at: Range<usize>) -> Self {
        // SAFETY: the range is in bounds.
        unsafe { self.get_unchecked(at) }
    }

    #[inline(always)]
    fn over(self, chunk: Self, _: usize) -> Self {
        chunk
    }
}

#[derive(Debug)]
pub struct Exclusive<'a, T>(*mut T, PhantomData<&'a mut [T]>);

impl<'a, T> From<&'a mut [T]> for Exclusive<'a, T> {
    #[inline]
    fn from(slice: &'a mut [T]) -> Self {
        Self(slice.as_mut_ptr(), PhantomData)
    }
}

impl<T> Clone for Exclusive<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Exclusive<'_, T> {}

// SAFETY: each element goes to one thread, which is to send it.
unsafe impl<T: Send> Sync for Exclusive<'_, T> {}

impl<'a, T: Send> Raw for Exclusive<'a, T> {
    type Item = &'a mut T;
    type Chunk = &'a mut [T];

    #[inline(always)]
    unsafe fn item(self, index: usize) -> &'a mut T {
        // SAFETY: the index is in bounds.
        let element = unsafe { self.0.add(index) };
        // SAFETY: nobody else has this element.
        unsafe { &mut *element }
    }

    #[inline(always)]
    unsafe fn chunk(self, at: Range<usize>) -> &'a mut [T] {
        // SAFETY: the range is in bounds.
        let start = unsafe { self.0.add(at.start) };
        // SAFETY: nobody else has these elements.
        unsafe { core::slice::from_raw_parts_mut(start, at.end - at.start) }
    }

    #[inline(always)]
    fn over(self, chunk: &'a mut [T], _: usize) -> Self {
        chunk.into()
    }

    #[inline(always)]
    unsafe fn lend<R>(self, at: Range<usize>, user: impl FnOnce(&'a mut [T]) -> R) -> R {
        #[inline(never)]
        fn apart<C, R>(chunk: C, user: impl FnOnce(C) -> R) -> R {
            user(chunk)
        }
        // SAFETY: the caller's promise.
        apart(unsafe { self.chunk(at) }, user)
    }
}

macro_rules! slices {
    ($(<$(const $n:ident)?> $container:ty;)*) => {$(
        impl<'a, T: Sync $(, const $n: usize)?> Items for &'a $container {
            type Item = &'a T;
            type Chunk = &'a [T];
            type Raw = &'a [T];

            #[inline]
            fn into_raw(self, _: Token) -> (Self::Raw, usize) {
                (self, self.len())
            }
        }

        impl<'a, T: Send $(, const $n: usize)?> Items for &'a mut $container {
            type Item = &'a mut T;
            type Chunk = &'a mut [T];
            type Raw = Exclusive<'a, T>;

            #[inline]
            fn into_raw(self, _: Token) -> (Self::Raw, usize) {
                let len = self.len();
                (Exclusive::from(&mut self[..]), len)
            }
        }
    )*};
}

slices! { <> [T]; <const N> [T; N]; <> Vec<T>; }

macro_rules! tuples {
    ($(($($name:ident $at:tt),*))*) => {$(
        impl<$($name: Raw),*> Raw for ($($name,)*) {
            type Item = ($($name::Item,)*);
            type Chunk = ($($name::Chunk,)*);

            #[inline(always)]
            unsafe fn item(self, index: usize) -> Self::Item {
                // SAFETY: all have the length that the caller's promise is about.
                ($(unsafe { self.$at.item(index) },)*)
            }

            #[inline(always)]
            unsafe fn chunk(self, at: Range<usize>) -> Self::Chunk {
                // SAFETY: all have the length that the caller's promise is about.
                ($(unsafe { self.$at.chunk(at.clone()) },)*)
            }

            #[inline(always)]
            fn over(self, chunk: Self::Chunk, start: usize) -> Self {
                ($(self.$at.over(chunk.$at, start),)*)
            }

            #[inline(always)]
            unsafe fn lend<R>(self, at: Range<usize>, user: impl FnOnce(Self::Chunk) -> R) -> R {
                #[inline(never)]
                #[allow(non_snake_case, clippy::too_many_arguments)]
                fn apart<$($name,)* R>($($name: $name,)* user: impl FnOnce(($($name,)*)) -> R) -> R {
                    user(($($name,)*))
                }
                // SAFETY: the caller's promise.
                let chunk = unsafe { self.chunk(at) };
                apart($(chunk.$at,)* user)
            }
        }

        impl<$($name: Items),*> Items for ($($name,)*) {
            type Item = ($($name::Item,)*);
            type Chunk = ($($name::Chunk,)*);
            type Raw = ($($name::Raw,)*);

            #[inline]
            #[track_caller]
            fn into_raw(self, _: Token) -> (Self::Raw, usize) {
                let parts = ($(self.$at.into_raw(Token),)*);
                let lens = [$(parts.$at.1),*];
                assert!(
                    lens.iter().all(|&len| len == lens[0]),
                    "zipped items must have one length, but have {lens:?}"
                );
                (($(parts.$at.0,)*), lens[0])
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
