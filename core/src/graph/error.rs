//! What can be wrong with a graph or a frame.

use alloc::{string::String, vec::Vec};
use core::fmt;

/// Everything that is wrong with a graph. It displays one fault a line.
#[derive(Clone, PartialEq, Eq)]
pub struct BuildError(pub(super) Vec<Fault>);

impl BuildError {
    /// The faults, of which there is at least one.
    pub fn faults(&self) -> &[Fault] {
        &self.0
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the frame graph cannot be built:")?;
        self.0.iter().try_for_each(|fault| write!(f, "\n- {fault}"))
    }
}

/// As `Display`, since this is what `unwrap` and `main` print.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for BuildError {}

/// One thing that is wrong with a graph.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// Several nodes have one name.
    #[error("more than one node is named {name:?}")]
    #[non_exhaustive]
    DuplicateName {
        /// The name.
        name: String,
    },
    /// A node is ordered against a name that no node has.
    #[error("{node:?} is ordered against {name:?}, but no node has that name")]
    #[non_exhaustive]
    UnknownName {
        /// The node that used the name.
        node: String,
        /// The name.
        name: String,
    },
    /// A node uses a key or node id that another builder made.
    #[error("{node:?} uses a key or node id of another graph")]
    #[non_exhaustive]
    ForeignId {
        /// The node.
        node: String,
    },
    /// Nodes wait for each other. One shortest cycle is reported for each group of them.
    #[error("these nodes wait for each other: {} -> {:?}", Chain(path), path[0])]
    #[non_exhaustive]
    Cycle {
        /// Each runs before the next, and the last before the first.
        path: Vec<String>,
    },
    /// Two nodes use a key, at least one writes it, and no path orders them.
    #[error("{first:?} and {second:?} could race on {key:?}: put one `after` the other")]
    #[non_exhaustive]
    Conflict {
        /// The node that was declared first.
        first: String,
        /// The other node.
        second: String,
        /// The key.
        key: String,
    },
    /// A node asks to write a key, and for the same key again.
    #[error("{node:?} writes {key:?} and asks for it again: ask once")]
    #[non_exhaustive]
    KeyTwice {
        /// The node.
        node: String,
        /// The key.
        key: String,
    },
    /// [`find_or_add_key`](super::GraphBuilder::find_or_add_key) was asked for a name that has another type.
    #[error("the key {key:?} is asked for as `{asked}`, but already has another type")]
    #[non_exhaustive]
    KeyType {
        /// The key.
        key: String,
        /// The name of the type that was asked for.
        asked: &'static str,
    },
}

struct Chain<'a>(&'a [String]);

impl fmt::Display for Chain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arrows = core::iter::once("").chain(core::iter::repeat(" -> "));
        arrows.zip(self.0).try_for_each(|(arrow, name)| write!(f, "{arrow}{name:?}"))
    }
}

/// Why a frame did not start. No node has run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    /// A node needs a key that was not lent.
    #[error("{node:?} needs {key:?}, which this frame was not lent")]
    #[non_exhaustive]
    NotLent {
        /// The node.
        node: String,
        /// The key.
        key: String,
    },
    /// A node writes a key that was only shared.
    #[error("{node:?} writes {key:?}, which was only shared: use `lend`")]
    #[non_exhaustive]
    OnlyShared {
        /// The node.
        node: String,
        /// The key.
        key: String,
    },
    /// The frame was given a key or node id of another graph.
    #[error("the frame was given a key or node id of another graph")]
    ForeignId,
}
