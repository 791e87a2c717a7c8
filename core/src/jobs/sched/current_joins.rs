//! Where a thread keeps the address of the stack that its joins go on: null if its job is in no join.
//!
//! Every join reads it. Asking the platform for the thread word is a call through a pointer, around
//! which registers must be saved, so with the standard library it is a thread-local instead.
//!
//! Sound because the only pointer that is followed here is the thread word, which the platform
//! promises is live and this thread's alone. The stack's address is only stored.

#![allow(unsafe_code)]

use crate::platform::ThreadWord;
use core::cell::Cell;

pub(crate) type ThreadWordFn = fn() -> *const ThreadWord;

#[cfg(all(feature = "std", not(loom)))]
#[inline(always)]
fn with_cell<R>(_: Option<ThreadWordFn>, access: impl FnOnce(&Cell<*const ()>) -> R) -> Option<R> {
    std::thread_local!(static JOINS: Cell<*const ()> = const { Cell::new(core::ptr::null()) });
    Some(JOINS.with(access))
}

#[cfg(not(all(feature = "std", not(loom))))]
#[inline(always)]
fn with_cell<R>(
    thread_word: Option<ThreadWordFn>,
    access: impl FnOnce(&Cell<*const ()>) -> R,
) -> Option<R> {
    // SAFETY: `Platform::thread_word` promises a live word that is this thread's alone.
    Some(access(&unsafe { &*thread_word?() }.0.joins))
}

/// The stack may be another pool's.
#[inline(always)]
pub(crate) fn current_joins(thread_word: Option<ThreadWordFn>) -> *const () {
    with_cell(thread_word, Cell::get).unwrap_or(core::ptr::null())
}

/// A number that no other living thread has, or `None` if threads cannot be told apart.
pub(super) fn thread_tag(thread_word: Option<ThreadWordFn>) -> Option<usize> {
    with_cell(thread_word, |cell| core::ptr::from_ref(cell).addr())
}

/// Sets the stack until it is dropped, which must be on the same thread and in the reverse order.
pub(crate) struct JoinsGuard {
    thread_word: Option<ThreadWordFn>,
    outer: *const (),
}

impl JoinsGuard {
    #[inline]
    pub(super) fn set(thread_word: Option<ThreadWordFn>, joins: *const ()) -> Self {
        let outer = with_cell(thread_word, |cell| cell.replace(joins));
        Self { thread_word, outer: outer.unwrap_or(core::ptr::null()) }
    }
}

impl Drop for JoinsGuard {
    #[inline]
    fn drop(&mut self) {
        with_cell(self.thread_word, |cell| cell.set(self.outer));
    }
}
