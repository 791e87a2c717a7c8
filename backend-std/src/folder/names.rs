//! Finds a file whose name differs by letter case or Unicode form.

use super::files::is_missing;
use framemill_core::assets::{SourceError, fold_name};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fs, io};

/// File times can be this coarse, so a later change may leave a younger one as it is.
const TIME_GRAIN: Duration = Duration::from_secs(2);

/// Names by their folded form.
type Listing = HashMap<String, Vec<String>>;

/// Remembers listings, because a mod over a base game misses most names it is asked for.
#[derive(Default)]
pub(super) struct Names(Mutex<HashMap<PathBuf, (SystemTime, Arc<Listing>)>>);

/// Whether any change from now on would give a later time than `modified`.
pub(super) fn is_settled(modified: SystemTime) -> bool {
    modified.elapsed().is_ok_and(|age| age > TIME_GRAIN)
}

impl Names {
    /// The one file under `root` that `name` can mean.
    pub(super) fn find(&self, root: &Path, name: &str) -> Result<Option<String>, SourceError> {
        let mut found = vec![String::new()];
        for part in name.split('/') {
            let (key, mut deeper) = (fold_name(part), Vec::new());
            for folder in found {
                let listing = match self.list(&root.join(&folder)) {
                    Err(error) if is_missing(&error) => continue,
                    listing => listing?,
                };
                let alike = listing.get(&key).into_iter().flatten();
                deeper.extend(alike.map(|entry| format!("{folder}{entry}/")));
            }
            found = deeper;
        }
        let mut found: Vec<&str> = found.iter().map(|path| path.trim_end_matches('/')).collect();
        found.sort_unstable();
        match found[..] {
            _ if found.contains(&name) => Ok(Some(name.into())),
            [first, second, ..] => Err(SourceError::ambiguous(first, second)),
            _ => Ok(found.pop().map(Into::into)),
        }
    }

    fn list(&self, folder: &Path) -> io::Result<Arc<Listing>> {
        let cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let modified = fs::metadata(folder)?.modified().ok().filter(|&time| is_settled(time));
        if let Some((_, listing)) = cache().get(folder).filter(|(then, _)| Some(*then) == modified)
        {
            return Ok(listing.clone());
        }
        let mut listing = Listing::new();
        for entry in fs::read_dir(folder)? {
            if let Ok(name) = entry?.file_name().into_string() {
                listing.entry(fold_name(&name)).or_default().push(name);
            }
        }
        let listing = Arc::new(listing);
        if let Some(modified) = modified {
            cache().insert(folder.into(), (modified, listing.clone()));
        }
        Ok(listing)
    }
}
