//! The answer to "why is this in memory?" and "why is this not?".

use super::{AssetPath, Size};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

/// See [`SharedAssets::explain`](super::SharedAssets::explain). It displays as one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The asset's path, with `#label` for a part.
    pub path: AssetPath,
    /// The memory charged to it.
    pub size: Size,
    /// Its priority, counting what it inherits.
    pub priority: i32,
    /// Whether it may not be evicted.
    pub required: bool,
    /// Its handles.
    pub handles: usize,
    /// Its manual retains.
    pub retains: u64,
    /// The [pins](super::Pinned) of its present version.
    pub pins: usize,
    /// The shortest chain of dependents, nearest first, up to one that is held or cached.
    pub kept_by: Vec<AssetPath>,
    /// Its dependencies that are not ready, or the rest of its batch of reloads.
    pub waiting_for: Vec<AssetPath>,
    pub(crate) is_generated: bool,
    pub(crate) doing: String,
}

const NAMED: usize = 8;

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, doing, size, priority, handles, retains, .. } = self;
        let origin = if self.is_generated { " (generated)" } else { "" };
        write!(f, "{path}{origin}: {doing}")?;
        list(f, ": ", ", ", &self.waiting_for)?;
        let class = if self.required { "required" } else { "not required" };
        write!(
            f,
            "; {size}; {class}, priority {priority}; handles: {handles}, retains: {retains}"
        )?;
        if self.pins > 0 {
            write!(f, ", pins: {}", self.pins)?;
        }
        list(f, "; kept by ", " <- ", &self.kept_by)
    }
}

fn list(f: &mut fmt::Formatter<'_>, lead: &str, between: &str, names: &[AssetPath]) -> fmt::Result {
    for (position, name) in names.iter().take(NAMED).enumerate() {
        write!(f, "{}{name}", if position == 0 { lead } else { between })?;
    }
    if names.len() > NAMED { write!(f, " and {} more", names.len() - NAMED) } else { Ok(()) }
}
