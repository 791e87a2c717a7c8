//! Keys, and the data lent under them.
//!
//! A reference from [`Loans`] is sound when three things hold. The pointer has the key's type:
//! both lending and declaring check it against the key's [`TypeId`]. The borrow is live and strong
//! enough: a frame holds it, and checks before any node starts. No conflicting node runs meanwhile:
//! the build checks that a path orders every such pair.

#![allow(unsafe_code)]

use alloc::{string::String, vec::Vec};
use core::any::TypeId;
use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// Stands for data of type `T` that each frame will lend; see [`GraphBuilder::key`](super::GraphBuilder::key).
pub struct Key<T: ?Sized + 'static = ()> {
    graph: u32,
    index: u32,
    data: PhantomData<fn(&T) -> &T>,
}

/// Asks for `&T`; see [`Key::read`].
pub struct Read<T: ?Sized + 'static>(Key<T>);

/// Asks for `&mut T`; see [`Key::write`].
pub struct Write<T: ?Sized + 'static>(Key<T>);

impl<T: ?Sized> Key<T> {
    pub(super) fn new(graph: u32, index: usize) -> Self {
        Self { graph, index: index as u32, data: PhantomData }
    }

    /// Shared access: nodes that only read a key may run together.
    pub fn read(self) -> Read<T> {
        Read(self)
    }

    /// Exclusive access: a path must order this node against every other that uses the key.
    pub fn write(self) -> Write<T> {
        Write(self)
    }

    #[inline]
    pub(super) fn used(self, level: Level) -> Use {
        Use { graph: self.graph, key: self.index, data: TypeId::of::<T>(), level }
    }
}

macro_rules! plain_values {
    ($($name:ident),*) => {$(
        impl<T: ?Sized> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T: ?Sized> Copy for $name<T> {}

        impl<T: ?Sized> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($name), core::any::type_name::<T>())
            }
        }
    )*};
}

plain_values!(Key, Read, Write);

/// How strong an access or a loan is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    None,
    Shared,
    Exclusive,
}

/// A key without its type parameter, and how it is used.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    graph: u32,
    pub(super) key: u32,
    data: TypeId,
    pub(super) level: Level,
}

impl Use {
    /// Graph numbers could wrap, so the type is checked too.
    #[inline]
    pub(super) fn is_of(&self, graph: u32, keys: &[KeyInfo]) -> bool {
        self.graph == graph && keys.get(self.key as usize).is_some_and(|key| key.data == self.data)
    }
}

#[derive(Clone)]
pub(super) struct KeyInfo {
    pub(super) name: String,
    pub(super) data: TypeId,
    /// The nodes that receive the data, and the strongest way in which any does.
    pub(super) receivers: Vec<(u32, Level)>,
    pub(super) needed: Level,
}

/// The current frame's pointers, each with room for a wide one.
#[derive(Debug)]
pub struct Loans(Vec<(MaybeUninit<[*mut (); 2]>, Level)>);

impl Loans {
    pub(super) fn new(keys: usize) -> Self {
        Self(alloc::vec![(MaybeUninit::uninit(), Level::None); keys])
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.0.iter_mut().for_each(|(_, level)| *level = Level::None);
    }

    #[inline]
    pub(super) fn level(&self, key: usize) -> Level {
        self.0[key].1
    }

    #[inline]
    pub(super) fn set<T: ?Sized>(&mut self, key: Key<T>, data: *mut T, level: Level) {
        const { assert!(size_of::<*mut T>() <= size_of::<[*mut (); 2]>()) };
        let loan = &mut self.0[key.index as usize];
        // SAFETY: the pointer fits, and is aligned as a thin one is.
        unsafe { loan.0.as_mut_ptr().cast::<*mut T>().write(data) };
        loan.1 = level;
    }

    /// # Safety
    /// `key` must have been [`set`](Self::set), with this type.
    #[inline]
    unsafe fn get<T: ?Sized>(&self, key: Key<T>) -> *mut T {
        // SAFETY: the caller's promise.
        unsafe { self.0[key.index as usize].0.as_ptr().cast::<*mut T>().read() }
    }
}

/// What a node asks for: a [`Read`], a [`Write`], a tuple of up to twelve, or `()`.
///
/// It cannot be implemented outside this crate.
pub trait Access: Copy + Send + 'static {
    /// What the node receives: `&T`, `&mut T` or a tuple of them.
    type Data<'a>;

    #[doc(hidden)]
    fn declare(self, uses: &mut Vec<Use>);

    /// # Safety
    /// The three conditions at the top of this file must hold for `'a`.
    #[doc(hidden)]
    unsafe fn fetch<'a>(self, loans: &Loans) -> Self::Data<'a>;
}

/// An [`Access`] that any thread may have: it reads only `Sync` data and writes only `Send` data.
#[diagnostic::on_unimplemented(note = "`run_on_caller` takes data that must stay on its thread")]
pub trait SendAccess: Access {}

impl<T: ?Sized + Sync> SendAccess for Read<T> {}
impl<T: ?Sized + Send> SendAccess for Write<T> {}

impl<T: ?Sized> Access for Read<T> {
    type Data<'a> = &'a T;

    fn declare(self, uses: &mut Vec<Use>) {
        uses.push(self.0.used(Level::Shared));
    }

    #[inline]
    unsafe fn fetch<'a>(self, loans: &Loans) -> &'a T {
        // SAFETY: the key is lent, with its type.
        let data = unsafe { loans.get(self.0) };
        // SAFETY: the borrow is live, and no writer runs.
        unsafe { &*data }
    }
}

impl<T: ?Sized> Access for Write<T> {
    type Data<'a> = &'a mut T;

    fn declare(self, uses: &mut Vec<Use>) {
        uses.push(self.0.used(Level::Exclusive));
    }

    #[inline]
    unsafe fn fetch<'a>(self, loans: &Loans) -> &'a mut T {
        // SAFETY: the key is lent, with its type.
        let data = unsafe { loans.get(self.0) };
        // SAFETY: the borrow is live and exclusive, and no other user of the key runs.
        unsafe { &mut *data }
    }
}

impl SendAccess for () {}

impl Access for () {
    type Data<'a> = ();

    fn declare(self, _: &mut Vec<Use>) {}

    #[inline]
    unsafe fn fetch<'a>(self, _: &Loans) -> Self::Data<'a> {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        tuples!(@impl $first $($rest)*);
        tuples!($($rest)*);
    };
    (@impl $($name:ident)*) => {
        impl<$($name: SendAccess),*> SendAccess for ($($name,)*) {}

        #[allow(non_snake_case)]
        impl<$($name: Access),*> Access for ($($name,)*) {
            type Data<'a> = ($($name::Data<'a>,)*);

            fn declare(self, uses: &mut Vec<Use>) {
                let ($($name,)*) = self;
                $($name.declare(uses);)*
            }

            #[inline]
            unsafe fn fetch<'a>(self, loans: &Loans) -> Self::Data<'a> {
                let ($($name,)*) = self;
                // SAFETY: the caller's promise covers each; the build refuses a key asked for twice.
                ($(unsafe { $name.fetch(loans) },)*)
            }
        }
    };
}

tuples!(A B C D E F G H I J K L);
