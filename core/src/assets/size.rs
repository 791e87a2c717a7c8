//! Amounts of memory, by kind.

use core::fmt;
use core::ops::{Add, AddAssign, Sub, SubAssign};

/// A kind of memory with a budget of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// Main memory. Files are read into it.
    Ram,
    /// Graphics memory.
    Gpu,
}

impl Memory {
    pub(crate) const ALL: [Self; 2] = [Self::Ram, Self::Gpu];
}

/// Bytes of each kind of [`Memory`], such as `Size::ram(64) + Size::gpu(4096)`. Its arithmetic
/// saturates.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Size([u64; 2]);

impl Size {
    /// No memory at all.
    pub const ZERO: Self = Self([0; 2]);
    pub(crate) const MAX: Self = Self([u64::MAX; 2]);

    /// Bytes of main memory.
    pub const fn ram(bytes: u64) -> Self {
        Self([bytes, 0])
    }

    /// Bytes of graphics memory.
    pub const fn gpu(bytes: u64) -> Self {
        Self([0, bytes])
    }

    /// The bytes of one kind.
    pub const fn get(self, memory: Memory) -> u64 {
        self.0[memory as usize]
    }

    pub(crate) fn set(&mut self, memory: Memory, bytes: u64) {
        self.0[memory as usize] = bytes;
    }

    pub(crate) fn is_zero(self) -> bool {
        self == Self::ZERO
    }

    pub(crate) fn total(self) -> u64 {
        self.0[0].saturating_add(self.0[1])
    }

    pub(crate) fn max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    /// This size in the kinds that `other` has any of, and nothing in the rest.
    pub(crate) fn in_kinds_of(self, other: Self) -> Self {
        self.zip(other, |bytes, other| if other == 0 { 0 } else { bytes })
    }

    pub(crate) fn zip(self, other: Self, merge: impl Fn(u64, u64) -> u64) -> Self {
        Self([merge(self.0[0], other.0[0]), merge(self.0[1], other.0[1])])
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Size {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Size").field("ram", &self.0[0]).field("gpu", &self.0[1]).finish()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [ram, 0] => write!(f, "{ram} bytes of RAM"),
            [0, gpu] => write!(f, "{gpu} bytes of GPU memory"),
            [ram, gpu] => write!(f, "{ram} bytes of RAM and {gpu} of GPU memory"),
        }
    }
}
