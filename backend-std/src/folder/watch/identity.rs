//! Which folder a path leads to. Windows sends no event when a watched folder is renamed, and goes on
//! watching it in its new place, so a checkout that replaces the root has to be noticed this way.

use std::path::Path;

/// It is `None` for a missing folder, and always on other systems, which do send an event.
#[derive(Default, PartialEq)]
pub(super) struct Identity(Option<u64>);

impl Identity {
    #[cfg(windows)]
    pub(super) fn of(folder: &Path) -> Self {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

        // Only a hash is kept, because an open handle would keep the folder from being deleted.
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        Self(same_file::Handle::from_path(folder).ok().map(|handle| hasher.hash_one(handle)))
    }

    #[cfg(not(windows))]
    pub(super) fn of(_folder: &Path) -> Self {
        Self(None)
    }
}
