//! What a value allocates while it is deserialised, worked out from the sizes of its types.

use core::cell::Cell;
use serde::de::Error;

/// Counts the bytes of one parse against an allowance.
pub(super) struct Meter {
    allowance: u64,
    used: Cell<u64>,
    refused: Cell<Option<u64>>,
}

impl Meter {
    pub(super) fn new(allowance: u64) -> Self {
        Self { allowance, used: Cell::new(0), refused: Cell::new(None) }
    }

    pub(super) fn used(&self) -> u64 {
        self.used.get()
    }

    /// The total that was over the allowance, if the parse was stopped.
    pub(super) fn refused(&self) -> Option<u64> {
        self.refused.get()
    }

    /// Call it before `bytes` are allocated. The error stops the parse.
    #[inline]
    pub(super) fn charge<E: Error>(&self, bytes: u64) -> Result<(), E> {
        let total = self.used.get().saturating_add(bytes);
        if total > self.allowance {
            self.refused.set(Some(total));
            return Err(E::custom("the value needs more memory than was reserved"));
        }
        self.used.set(total);
        Ok(())
    }

    /// Call it before an item of `size` bytes is added to a collection that has `len` already.
    #[inline]
    pub(super) fn add_item<E: Error>(&self, kind: Storage, len: u64, size: u64) -> Result<(), E> {
        match kind {
            Storage::Inline => Ok(()),
            Storage::Vector => {
                let smallest = if size == 1 { 8 } else { 4 };
                if len == 0 {
                    self.charge(smallest * size)?;
                } else if len >= smallest && len.is_power_of_two() {
                    // It is full and doubles. The old buffer is held until it has been copied.
                    self.charge(2 * len * size)?;
                    self.used.set(self.used.get().saturating_sub(len * size));
                }
                Ok(())
            }
            Storage::Table => {
                // A B-tree's first node has 11 places. A hash table that is growing has 3.5 for
                // each item. The 8 bytes are for links, hashes and control bytes.
                let places = |len: u64| if len == 0 { 0 } else { (7 * len).div_ceil(2).max(12) };
                self.charge((places(len + 1) - places(len)) * (size + 8))
            }
        }
    }
}

/// Where a sequence or a map keeps its items.
#[derive(Clone, Copy)]
pub(super) enum Storage {
    /// In the value itself, as a struct, a tuple or an array does.
    Inline,
    Vector,
    /// In a hash table or a B-tree.
    Table,
}

impl Storage {
    /// For a `T` that is read from a sequence of any length.
    pub(super) fn of_sequence<T>() -> Self {
        // serde reads a set just as it reads a vector, so only the name tells them apart.
        let name = core::any::type_name::<T>();
        let outer = name.split_once('<').map_or(name, |(outer, _)| outer);
        if outer.ends_with("Set") { Self::Table } else { Self::Vector }
    }
}
