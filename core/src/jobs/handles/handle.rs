//! A frame job's handle, and the forms in which one job can wait for others.
//!
//! Sound because a handle's lifetime is that of one call of `frame_jobs` and fits no other, and a
//! result is fetched only by the owner after a wait, or by a job that has it as a prerequisite.

use super::owner::Owner;
use super::stored::ResultCell;
use crate::jobs::loops::Token;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

/// Stands for a frame job and its result; see [`Pool::frame_jobs`](crate::jobs::Pool::frame_jobs).
///
/// Dropping it lets the job run on. It stays on the thread that started the job.
pub struct JobHandle<'scope, T> {
    pub(super) owner: &'scope Owner<'scope>,
    pub(super) id: JobId<'scope>,
    pub(super) result: NonNull<ResultCell<T>>,
}

/// Names a frame job, as a prerequisite that only gives an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobId<'scope> {
    pub(super) number: u32,
    /// Invariant, so that it cannot pass for the id of another call's job.
    pub(super) scope: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

impl<'scope, T> JobHandle<'scope, T> {
    /// A name for the job that can be copied, and kept in a list with those of other types.
    pub fn id(&self) -> JobId<'scope> {
        self.id
    }

    /// Whether the job has ended, so that [`wait`](Self::wait) returns at once.
    ///
    /// It runs nothing. With no free worker a job runs only in a wait, so never loop until it is done.
    pub fn is_done(&self) -> bool {
        self.owner.schedule().node(self.id.number).is_done()
    }

    /// Returns the job's result. Meanwhile this thread runs the job, its prerequisites and what they
    /// fork, and nothing else.
    ///
    /// # Panics
    /// If the job did, or one of its prerequisites.
    pub fn wait(self) -> T {
        self.owner.wait(self.id.number);
        // SAFETY: the job has returned, and this is its only handle.
        unsafe { Moved(self.result).fetch() }
    }
}

impl<T> fmt::Debug for JobHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobHandle").field("done", &self.is_done()).finish_non_exhaustive()
    }
}

/// The jobs that a frame job starts after, and what it gets from them.
///
/// | Type | The job gets |
/// |---|---|
/// | `()` | `()`; it can start at once |
/// | `JobHandle<T>` | the result, `T` |
/// | `&JobHandle<T>`, where `T` is `Copy` | a copy of the result, so several jobs can have it |
/// | `JobId`, or a slice, array or `&Vec` of them | `()` |
/// | a tuple of 2 to 8 of these | a tuple |
///
/// It cannot be implemented outside this crate.
pub trait Prerequisites<'scope> {
    /// What the job gets.
    type Results;
    #[doc(hidden)]
    type Fetch: Fetch<Results = Self::Results> + 'scope;
    #[doc(hidden)]
    fn describe(&self, _: Token, each_job: &mut impl FnMut(u32)) -> Self::Fetch;
}

/// Where the results of some jobs will be.
pub trait Fetch: Send {
    type Results;

    /// # Safety
    /// The jobs must have returned, and the prerequisites that this describes must have been used up.
    unsafe fn fetch(self) -> Self::Results;
}

impl Fetch for () {
    type Results = ();

    unsafe fn fetch(self) {}
}

#[derive(Debug)]
pub struct Moved<T>(NonNull<ResultCell<T>>);

// SAFETY: it stands for a `T`. Every job's result is `Send`.
unsafe impl<T> Send for Moved<T> {}

impl<T> Fetch for Moved<T> {
    type Results = T;

    unsafe fn fetch(self) -> T {
        // SAFETY: the cell lasts for the whole call of `frame_jobs`.
        let result = unsafe { self.0.as_ref() };
        // SAFETY: the caller's promise.
        unsafe { result.take() }
    }
}

#[derive(Debug)]
pub struct Copied<T>(NonNull<ResultCell<T>>);

// SAFETY: it stands for a copy of a `T`. Every job's result is `Send`.
unsafe impl<T> Send for Copied<T> {}

impl<T: Copy> Fetch for Copied<T> {
    type Results = T;

    unsafe fn fetch(self) -> T {
        // SAFETY: the cell lasts for the whole call of `frame_jobs`.
        let result = unsafe { self.0.as_ref() };
        // SAFETY: the caller's promise.
        unsafe { result.copy() }
    }
}

impl<'scope, T: 'scope> Prerequisites<'scope> for JobHandle<'scope, T> {
    type Results = T;
    type Fetch = Moved<T>;

    fn describe(&self, _: Token, each_job: &mut impl FnMut(u32)) -> Moved<T> {
        each_job(self.id.number);
        Moved(self.result)
    }
}

impl<'scope, T: Copy + 'scope> Prerequisites<'scope> for &JobHandle<'scope, T> {
    type Results = T;
    type Fetch = Copied<T>;

    fn describe(&self, _: Token, each_job: &mut impl FnMut(u32)) -> Copied<T> {
        each_job(self.id.number);
        Copied(self.result)
    }
}

impl Prerequisites<'_> for () {
    type Results = ();
    type Fetch = ();

    fn describe(&self, _: Token, _: &mut impl FnMut(u32)) {}
}

impl<'scope> Prerequisites<'scope> for JobId<'scope> {
    type Results = ();
    type Fetch = ();

    fn describe(&self, _: Token, each_job: &mut impl FnMut(u32)) {
        each_job(self.number);
    }
}

macro_rules! lists {
    ($(<$(const $n:ident)?> $list:ty;)*) => {$(
        impl<'scope $(, const $n: usize)?> Prerequisites<'scope> for $list {
            type Results = ();
            type Fetch = ();

            fn describe(&self, _: Token, each_job: &mut impl FnMut(u32)) {
                self.iter().for_each(|id| each_job(id.number));
            }
        }
    )*};
}

lists! {
    <> &[JobId<'scope>];
    <> &Vec<JobId<'scope>>;
    <const N> [JobId<'scope>; N];
    <const N> &[JobId<'scope>; N];
}

macro_rules! tuples {
    ($(($($name:ident $at:tt),*))*) => {$(
        impl<$($name: Fetch),*> Fetch for ($($name,)*) {
            type Results = ($($name::Results,)*);

            unsafe fn fetch(self) -> Self::Results {
                // SAFETY: the caller's promise covers each.
                ($(unsafe { self.$at.fetch() },)*)
            }
        }

        impl<'scope, $($name: Prerequisites<'scope>),*> Prerequisites<'scope> for ($($name,)*) {
            type Results = ($($name::Results,)*);
            type Fetch = ($($name::Fetch,)*);

            fn describe(&self, _: Token, each_job: &mut impl FnMut(u32)) -> Self::Fetch {
                ($(self.$at.describe(Token, each_job),)*)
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
