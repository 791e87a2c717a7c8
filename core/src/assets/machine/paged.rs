//! A growing array that never moves, so that a million records cause no hitch and little slack.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

/// Stands for no index.
pub(super) const NONE: u32 = u32::MAX;

/// Small enough for a microcontroller, large enough that the table of pages stays in cache.
const PAGE: usize = 64;

#[derive(Default)]
pub(super) struct Paged<T>(Vec<Box<[T; PAGE]>>);

impl<T: Default> Paged<T> {
    /// Makes `index` valid. New items have their default value.
    pub(super) fn grow_to(&mut self, index: u32) {
        while self.0.len() <= index as usize / PAGE {
            self.0.push(Box::new(core::array::from_fn(|_| T::default())));
        }
    }

    pub(super) fn get(&self, index: u32) -> Option<&T> {
        Some(&self.0.get(index as usize / PAGE)?[index as usize % PAGE])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(self.0.iter().flat_map(|page| page.iter()))
    }
}

impl<T> Index<u32> for Paged<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        &self.0[index as usize / PAGE][index as usize % PAGE]
    }
}

impl<T> IndexMut<u32> for Paged<T> {
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.0[index as usize / PAGE][index as usize % PAGE]
    }
}
