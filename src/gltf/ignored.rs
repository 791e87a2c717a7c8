//! What a model lacks.

use alloc::string::String;
use core::fmt;

/// Something in a file that its [`Model`](super::Model) lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignored {
    pub(super) name: String,
    pub(super) reason: String,
}

impl Ignored {
    /// The name of an extension, or a place in the file such as `animations`, `skin 0` or `image 2`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why it was left out.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.name.capacity() + self.reason.capacity()
    }
}

impl fmt::Display for Ignored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.reason)
    }
}
