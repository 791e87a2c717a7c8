//! How much an asset is wanted.

/// Whether an asset must be in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    Unwanted,
    /// A streamer's finer level. It is optional, and loads strictly in order: none of them fills a
    /// gap in the budget while a nearer one waits for room.
    Detail,
    Optional,
    Required,
}

/// A class and then a priority, ordered as one word so that it can be raised atomically.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(pub(crate) u32);

const PRIORITY_BITS: u32 = 30;
const BIAS: i32 = 1 << (PRIORITY_BITS - 1);

impl Rank {
    pub(crate) const LOWEST: Self = Self(0);
    pub(crate) const LOWEST_WANTED: Self = Self((Class::Detail as u32) << PRIORITY_BITS);
    pub(crate) const LOWEST_REQUIRED: Self = Self((Class::Required as u32) << PRIORITY_BITS);
    pub(crate) const HIGHEST: Self = Self(u32::MAX);

    #[inline]
    pub(crate) fn new(class: Class, priority: i32) -> Self {
        let biased = priority.clamp(-BIAS, BIAS - 1) + BIAS;
        Self((class as u32) << PRIORITY_BITS | biased as u32)
    }

    pub(crate) fn class(self) -> Class {
        match self.0 >> PRIORITY_BITS {
            0 => Class::Unwanted,
            1 => Class::Detail,
            2 => Class::Optional,
            _ => Class::Required,
        }
    }

    pub(crate) fn priority(self) -> i32 {
        (self.0 & ((1 << PRIORITY_BITS) - 1)) as i32 - BIAS
    }

    pub(crate) fn with_class(self, class: Class) -> Self {
        Self::new(class, self.priority())
    }

    pub(crate) fn is_wanted(self) -> bool {
        self.class() != Class::Unwanted
    }

    pub(crate) fn is_required(self) -> bool {
        self.class() == Class::Required
    }
}
