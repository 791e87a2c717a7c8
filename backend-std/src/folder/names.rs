//! Finds a file whose name differs by letter case or Unicode form.

use super::file_time::FileTime;
use framemill_core::assets::{SourceError, fold_name};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;
use std::{fs, io};

/// A folder with more names than this is too dear to list for every miss.
const FEW_NAMES: usize = 64;
/// While a large folder's time proves nothing, its listing is reused for this many times as long
/// as it took to make. Listing then takes a fixed share of the time, however many misses there are.
const REUSE_FACTOR: u32 = 20;

/// Names by their folded form.
type Listing = HashMap<String, Vec<String>>;

/// It includes names that the file system cannot hold: too long, or with a `?` on Windows.
pub(super) fn is_missing(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
}

/// Remembers listings, because a mod over a base game misses most names it is asked for.
#[derive(Default)]
pub(super) struct Names(Mutex<HashMap<PathBuf, Remembered>>);

#[derive(Clone)]
struct Remembered {
    listing: Arc<Listing>,
    time: FileTime,
    /// `None` if any later change is sure to show in the folder's time.
    expires: Option<Instant>,
}

impl Names {
    /// The one file under `root` that `name` can mean.
    pub(super) fn find(&self, root: &Path, name: &str) -> Result<Option<String>, SourceError> {
        let mut found = vec![String::new()];
        for part in name.split('/') {
            let key = fold_name(part);
            let mut deeper = Vec::new();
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
        let modified = fs::metadata(folder)?.modified().ok();
        let remembered = cache().get(folder).filter(|old| old.time.is(modified)).cloned();
        let time = match remembered {
            Some(old) if old.expires.is_none_or(|end| Instant::now() < end) => {
                return Ok(old.listing);
            }
            Some(old) => old.time,
            None => FileTime::new(modified),
        };

        // Asked before listing, since a change during the listing may be missing from it.
        let is_settled = time.is_settled();
        let began = Instant::now();
        let mut listing = Listing::new();
        for entry in fs::read_dir(folder)? {
            if let Ok(name) = entry?.file_name().into_string() {
                listing.entry(fold_name(&name)).or_default().push(name);
            }
        }
        let factor = if listing.len() > FEW_NAMES { REUSE_FACTOR } else { 0 };
        let expires = (!is_settled).then(|| began + began.elapsed() * factor);
        let listing = Arc::new(listing);
        let replaced =
            cache().insert(folder.into(), Remembered { listing: listing.clone(), time, expires });
        // Freeing a large listing takes a while, so it is done outside the lock.
        drop(replaced);
        Ok(listing)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::time::{Duration, SystemTime};

    #[test]
    fn misses_share_a_listing_whatever_the_folders_date() {
        let root = std::env::temp_dir().join(format!("framemill-names-{}", std::process::id()));
        fs::create_dir_all(&root).unwrap();
        (0..1_000).for_each(|file| fs::write(root.join(file.to_string()), "").unwrap());
        let now = SystemTime::now();
        let hour = Duration::from_secs(3_600);
        let names = Names::default();
        for (round, date) in [now - hour, now, now + hour].into_iter().enumerate() {
            fs::File::open(&root).unwrap().set_modified(date).unwrap();
            let mut listings: Vec<_> = (0..200).map(|_| names.list(&root).unwrap()).collect();
            listings.dedup_by(|later, earlier| Arc::ptr_eq(later, earlier));
            assert!(listings.len() < 20, "{} listings in round {round}", listings.len());

            fs::write(root.join(format!("New{round}")), "").unwrap();
            fs::File::open(&root).unwrap().set_modified(date + hour / 2).unwrap();
            assert!(names.find(&root, &format!("new{round}")).unwrap().is_some());
        }
        fs::remove_dir_all(root).unwrap();
    }
}
