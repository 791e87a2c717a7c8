//! Where values are kept, and how other threads come to share them.
//!
//! The manager's owner has the [`Values`], which frames read with no lock. Other threads reach the
//! same slots through [`Published`], under a lock, and can only make a [`Pinned`] of what they find.
//!
//! This is sound because:
//!
//! - The owner changes the slots, and the set of staged values, only under that lock, and leaves
//!   the addresses there up to date. So another thread that holds the lock sees only live values.
//! - Another thread looks at a value only if its type is `Send + Sync`, and never while the owner
//!   has a `&mut` to it.
//! - A value that has been pinned belongs to a `Version`, which its pins share with the table.
//!   Every way out of the table asks whether there is one, and only its last owner frees the value.

#![allow(unsafe_code)]

mod table;
mod version;

pub(crate) use table::{Published, Slot, Values};
pub use version::Pinned;
pub(crate) use version::Removed;
