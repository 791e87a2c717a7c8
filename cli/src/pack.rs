//! `framemill pack`.

use crate::exclude::{self, Pattern};
use crate::output::{Report, count, size};
use crate::{BadArgument, is_folder, progress};
use anyhow::{Result, bail};
use framemill::assets::{Pack, PackWriter};
use serde::Serialize;
use std::fs;
use std::path::{Path, PathBuf};

/// Formats that are compressed already, or that are read in pieces and so must be stored.
const STORED: &[&str] = &[
    "dds", "flac", "jpeg", "jpg", "ktx2", "mp3", "mp4", "ogg", "opus", "png", "wav", "webm", "webp",
];

/// Write the files of a folder into a pack
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder to pack, with all the folders in it
    folder: PathBuf,
    /// The pack to write, or to replace
    file: PathBuf,
    /// Compress all files but images, textures, audio and video
    #[arg(long)]
    deflate: bool,
    /// Leave out the files and folders that match, such as '*.blend' or 'levels/test-*'; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = Pattern::parse)]
    exclude: Vec<Pattern>,
}

#[derive(Serialize)]
pub(crate) struct Written {
    pack: String,
    files: usize,
    /// A folder counts once, whatever it holds.
    excluded: usize,
    size: u64,
    pack_size: u64,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Written> {
    let Arguments { folder, file, deflate, exclude } = arguments;
    check_paths(folder, file)?;
    let mut patterns = exclude.clone();
    let mut excluded = 0;
    let mut writer = PackWriter::new().folder_where("", folder, |path| {
        let is_excluded = exclude::matches(&mut patterns, path);
        excluded += usize::from(is_excluded);
        !is_excluded
    })?;
    exclude::warn_of_unused(&patterns);
    if *deflate {
        writer = writer.deflate(is_worth_deflating);
    }
    let bar = progress::of_bytes();
    let writer = writer.on_progress(move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    writer.write(file)?;

    let pack = Pack::open(file)?;
    Ok(Written {
        pack: file.display().to_string(),
        files: pack.entries().len(),
        excluded,
        size: pack.entries().map(|entry| entry.size()).sum(),
        pack_size: fs::metadata(file)?.len(),
    })
}

fn check_paths(folder: &Path, file: &Path) -> Result<()> {
    if !is_folder(folder)? {
        bail!(BadArgument::new(folder, "it is not a folder; give the folder first, then the pack"));
    }
    // The new pack is renamed over the old, which would replace a device as readily as a file.
    if fs::metadata(file).is_ok_and(|found| !found.is_file()) {
        bail!(BadArgument::new(
            file,
            "it is not a regular file; give the name of the pack to write"
        ));
    }
    let parent = file.parent().filter(|parent| !parent.as_os_str().is_empty());
    if parent.is_some_and(|parent| !parent.is_dir()) {
        bail!(BadArgument::new(file, "the folder to write it in does not exist"));
    }
    Ok(())
}

fn is_worth_deflating(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    !STORED.iter().any(|stored| extension.eq_ignore_ascii_case(stored))
}

impl Report for Written {
    fn lines(&self) -> Vec<String> {
        let files = count(self.files, "file");
        let mut line = format!(
            "{}: {files} of {}, packed in {}",
            self.pack,
            size(self.size),
            size(self.pack_size)
        );
        if self.excluded > 0 {
            line += &format!("; {} excluded", self.excluded);
        }
        vec![line]
    }
}
