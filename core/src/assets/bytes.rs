//! A shared, immutable buffer.

use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::ops::{Bound, Deref, Range, RangeBounds};

/// An immutable `'static` buffer. Cloning and slicing copy nothing.
#[derive(Clone)]
pub struct Bytes {
    owner: Owner,
    range: Range<usize>,
}

#[derive(Clone)]
enum Owner {
    Static(&'static [u8]),
    Vec(Arc<Vec<u8>>),
    Other(Arc<dyn AsRef<[u8]> + Send + Sync>),
}

impl Bytes {
    /// Borrows bytes that live for ever, such as those of `include_bytes!`.
    pub const fn from_static(bytes: &'static [u8]) -> Self {
        Self { owner: Owner::Static(bytes), range: 0..bytes.len() }
    }

    /// Shares the bytes of `owner`, such as a mapped file. It drops with the last slice.
    pub fn from_owner(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        let range = 0..owner.as_ref().len();
        let owner: Box<dyn AsRef<[u8]> + Send + Sync> = Box::new(owner);
        Self { owner: Owner::Other(Arc::from(owner)), range }
    }

    /// A part of this buffer, which keeps all of it in memory.
    ///
    /// # Panics
    ///
    /// If `range` is out of bounds.
    #[must_use]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Self {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        let len = self[bounds].len();
        let start = self.range.start
            + match bounds.0 {
                Bound::Included(start) => start,
                Bound::Excluded(start) => start + 1,
                Bound::Unbounded => 0,
            };
        Self { owner: self.owner.clone(), range: start..start + len }
    }

    /// The bytes as a vector: without a copy if they came from one that nothing else shares.
    pub fn into_vec(self) -> Vec<u8> {
        self.try_into_vec().unwrap_or_else(|bytes| bytes.to_vec())
    }

    pub(crate) fn try_into_vec(self) -> Result<Vec<u8>, Self> {
        let Self { owner, range } = self;
        match owner {
            Owner::Vec(vec) if range == (0..vec.len()) => {
                Arc::try_unwrap(vec).map_err(|vec| Self { owner: Owner::Vec(vec), range })
            }
            owner => Err(Self { owner, range }),
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let whole = match &self.owner {
            Owner::Static(bytes) => bytes,
            Owner::Vec(vec) => vec.as_slice(),
            Owner::Other(owner) => (**owner).as_ref(),
        };
        &whole[self.range.clone()]
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::from_static(&[])
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(vec: Vec<u8>) -> Self {
        Self { range: 0..vec.len(), owner: Owner::Vec(Arc::new(vec)) }
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&'static [u8]> for Bytes {
    fn from(bytes: &'static [u8]) -> Self {
        Self::from_static(bytes)
    }
}

impl<const N: usize> From<&'static [u8; N]> for Bytes {
    fn from(bytes: &'static [u8; N]) -> Self {
        Self::from_static(bytes)
    }
}

impl From<&'static str> for Bytes {
    fn from(text: &'static str) -> Self {
        Self::from_static(text.as_bytes())
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bytes").field("len", &self.range.len()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec;

    #[test]
    fn slices_of_slices_share_the_owner() {
        let bytes = Bytes::from_owner([0, 1, 2, 3, 4, 5]);
        let inner = bytes.slice(1..).slice(1..=2);
        assert_eq!(*inner, [2, 3]);
        assert_eq!(inner.as_ptr(), bytes[2..].as_ptr());
    }

    #[test]
    fn a_sole_owner_gets_its_vector_back() {
        let bytes = Bytes::from(vec![1, 2, 3]);
        let address = bytes.as_ptr();
        assert_eq!(bytes.slice(1..).into_vec(), [2, 3]);
        let vec = bytes.into_vec();
        assert_eq!(vec.as_ptr(), address);
    }
}
