//! The files and folders that have ever been reloaded, whose cached copies cannot be trusted.

use crate::assets::AssetPath;
use alloc::collections::BTreeSet;

/// With more names than this, every file counts as reloaded. That bounds the memory, and costs a
/// caching source only a question to its server for each read.
const MOST_NAMES: usize = 256;

/// A name is never forgotten, because a reload only evicts what is not in use. Those files, and
/// their other ranges, may be read at any later time.
pub(crate) enum Reloaded {
    Only(BTreeSet<AssetPath>),
    Everything,
}

impl Default for Reloaded {
    fn default() -> Self {
        Self::Only(BTreeSet::new())
    }
}

impl Reloaded {
    pub(crate) fn add(&mut self, changed: &BTreeSet<AssetPath>) {
        let Self::Only(names) = self else { return };
        for name in changed {
            names.insert(name.clone());
            if names.len() > MOST_NAMES {
                *self = Self::Everything;
                return;
            }
        }
    }

    pub(crate) fn covers(&self, path: &str) -> bool {
        match self {
            Self::Only(names) => !names.is_empty() && super::scan::is_among(path, names),
            Self::Everything => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::format;

    #[test]
    fn a_folder_covers_its_files_and_too_many_names_cover_all() {
        let mut reloaded = Reloaded::default();
        reloaded.add(&[AssetPath::unchecked("a")].into());
        assert!(reloaded.covers("a") && reloaded.covers("a/b/c") && !reloaded.covers("ab"));
        reloaded.add(&(0..MOST_NAMES).map(|at| AssetPath::unchecked(&format!("{at}"))).collect());
        assert!(reloaded.covers("ab"));
    }
}
