//! `framemill list`.

use crate::output::{Report, count, size};
use crate::{BadArgument, is_folder};
use anyhow::{Result, bail};
use framemill::assets::Pack;
use serde::Serialize;
use std::path::PathBuf;

/// Show the entries of a pack, and their sizes in bytes
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A pack, or any ZIP archive
    file: PathBuf,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    entries: Vec<Entry>,
    size: u64,
    packed_size: u64,
}

#[derive(Serialize)]
struct Entry {
    path: String,
    size: u64,
    packed_size: u64,
    stored: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Listing> {
    if is_folder(&arguments.file)? {
        bail!(BadArgument::new(&arguments.file, "it is a folder, not a pack"));
    }
    let mut listing = Listing { entries: Vec::new(), size: 0, packed_size: 0 };
    for entry in Pack::open(&arguments.file)?.entries() {
        // A damaged directory may state any size.
        listing.size = listing.size.saturating_add(entry.size());
        listing.packed_size = listing.packed_size.saturating_add(entry.packed_size());
        listing.entries.push(Entry {
            path: entry.path().into(),
            size: entry.size(),
            packed_size: entry.packed_size(),
            stored: entry.is_stored(),
        });
    }
    Ok(listing)
}

impl Report for Listing {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("{:>12} {:>12}  path", "size", "packed")];
        for Entry { path, size, packed_size, stored } in &self.entries {
            let packed = if *stored { "stored".into() } else { packed_size.to_string() };
            lines.push(format!("{size:>12} {packed:>12}  {path}"));
        }
        let files = count(self.entries.len(), "file");
        lines.push(format!("{files} of {}, packed in {}", size(self.size), size(self.packed_size)));
        lines
    }
}
