//! The files that went into a load, beyond the name in its key.

use crate::assets::AssetPath;
use crate::assets::machine::protocol::SourceId;
use crate::assets::source::InterestGuard;
use crate::sync::Arc;
use alloc::vec::Vec;

#[derive(Clone)]
pub(crate) struct Input {
    /// A change to this file reloads the asset.
    pub(crate) path: AssetPath,
    pub(crate) supply: Supply,
    /// While it is kept, the source goes on watching the file.
    pub(crate) interest: Option<InterestGuard>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Supply {
    /// None of its bytes are in the value.
    Unread,
    ReadFrom(SourceId),
    /// The retries were spent on this mount.
    Unreachable(SourceId),
}

impl Input {
    pub(crate) fn new(path: AssetPath, supply: Supply) -> Self {
        Self { path, supply, interest: None }
    }
}

/// A list that a whole shares with its parts. A copy for each part would be quadratic in a model
/// that has a file for each mesh. Most assets have an empty one, which allocates nothing.
#[derive(Clone, Default)]
pub(crate) struct Inputs(Option<Arc<Vec<Input>>>);

impl Inputs {
    pub(crate) fn as_slice(&self) -> &[Input] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn push(&mut self, input: Input) {
        let list = Arc::make_mut(self.0.get_or_insert_default());
        // A loader may read one file in thousands of ranges.
        match list.last_mut() {
            Some(last) if last.path == input.path && last.supply == input.supply => {
                last.interest = input.interest.or(last.interest.take());
            }
            _ => list.push(input),
        }
    }

    /// The file whose source could not be reached, if any.
    pub(crate) fn unreachable(&self) -> Option<(&AssetPath, SourceId)> {
        // A loader returns the error of the last file that it asked for.
        let last = self.as_slice().last()?;
        match last.supply {
            Supply::Unreachable(mount) => Some((&last.path, mount)),
            _ => None,
        }
    }

    /// The same for all that share the list, while any of them keeps it.
    pub(crate) fn address(&self) -> usize {
        self.as_slice().as_ptr().addr()
    }
}
