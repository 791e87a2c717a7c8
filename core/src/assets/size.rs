//! Amounts of memory, by kind.

use core::fmt;
use core::ops::{Add, AddAssign, BitOr, Not, Sub, SubAssign};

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

/// A set of kinds of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Kinds([bool; 2]);

impl Kinds {
    pub(crate) const NONE: Self = Self([false; 2]);
    pub(crate) const RAM: Self = Self([true, false]);
    pub(crate) const ALL: Self = Self([true; 2]);

    pub(crate) fn has(self, memory: Memory) -> bool {
        self.0[memory as usize]
    }

    pub(crate) fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.iter().any(|memory| other.has(memory))
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self | other == self
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Memory> {
        Memory::ALL.into_iter().filter(move |&memory| self.has(memory))
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(Memory::ALL.map(|memory| self.has(memory) || other.has(memory)))
    }
}

impl Not for Kinds {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(|has| !has))
    }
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

    pub(crate) fn min(self, other: Self) -> Self {
        self.zip(other, u64::min)
    }

    /// Whether it is at least `other` in every kind.
    pub(crate) fn covers(self, other: Self) -> bool {
        (other - self).is_zero()
    }

    pub(crate) fn scaled(self, times: u64, divisor: u64) -> Self {
        Self(self.0.map(|bytes| (bytes / divisor).saturating_mul(times)))
    }

    /// The kinds of memory that it has any of.
    pub(crate) fn kinds(self) -> Kinds {
        Kinds(self.0.map(|bytes| bytes > 0))
    }

    /// This size in `kinds`, and nothing in the rest.
    pub(crate) fn only(self, kinds: Kinds) -> Self {
        Self(Memory::ALL.map(|memory| if kinds.has(memory) { self.get(memory) } else { 0 }))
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
