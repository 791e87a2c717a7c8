//! The files in a folder, across mounts.

use super::{Mount, Mounts};
use crate::assets::{AssetError, AssetPath, ErrorKind, SourceError, fold_name};
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;

impl Mounts {
    /// The files in `folder` and in all the folders below it, from every mount, sorted by their
    /// bytes. A file that overrides another is there once. The empty path is the root. It may block.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// # let mounts = Mounts::new();
    /// mounts.mount("", MemorySource::new().with("maps/2.txt", "").with("title.txt", ""))?;
    /// mounts.mount("maps", MemorySource::new().with("1.txt", ""))?;
    /// let maps = mounts.list("maps")?;
    /// assert!(maps.iter().map(AssetPath::as_str).eq(["maps/1.txt", "maps/2.txt"]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `folder` is not a path below the root, or no mount has a file there. Or if a source that
    /// could have one cannot list, as a web server cannot: the list would have holes.
    pub fn list(&self, folder: &str) -> Result<Vec<AssetPath>, AssetError> {
        let folder = AssetPath::prefix(folder)
            .map_err(|error| AssetError::named(folder, ErrorKind::InvalidName, error))?;
        let name = if folder.is_empty() { "the root" } else { &folder };
        let mut files = Vec::new();
        // Folded, because a read takes a near name from a later mount before it asks an earlier one.
        let mut overridden = BTreeSet::new();
        for mount in self.route().mounts().iter().rev() {
            let mut found = list_mount(mount, &folder).map_err(|error| {
                let message = format!("in the mount at {:?}: {error}", mount.prefix);
                AssetError::named(name, error.kind(), message)
            })?;
            found.retain(|path| !overridden.contains(&fold_name(path)));
            overridden.extend(found.iter().map(|path| fold_name(path)));
            files.append(&mut found);
        }
        if files.is_empty() {
            return Err(AssetError::named(name, ErrorKind::NotFound, "no mount has a file there"));
        }
        files.sort_unstable();
        files.dedup();
        Ok(files)
    }
}

fn list_mount(mount: &Mount, folder: &AssetPath) -> Result<Vec<AssetPath>, SourceError> {
    let is_inside =
        mount.prefix.eq_ignore_ascii_case(folder) || mount.prefix.below(folder).is_some();
    let within_source = match folder.below(&mount.prefix) {
        _ if is_inside => "",
        Some(offset) => &folder[offset..],
        None => return Ok(Vec::new()),
    };
    let start = if within_source.is_empty() { "".into() } else { fold_name(within_source) + "/" };
    let mut files = Vec::new();
    let listed = mount.source.list(within_source, &mut |name| {
        if !fold_name(name).starts_with(&start) {
            return;
        }
        match AssetPath::new(&format!("{}/{name}", mount.prefix)) {
            Ok(path) if path.ends_with(name) => files.push(path),
            _ => log::warn!("{name:?} is left out of a list, since no request could name it"),
        }
    });
    match listed {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(files),
    }
}
