//! `framemill check`.

mod findings;
mod formats;
mod model;

use crate::{is_folder, progress};
use anyhow::Result;
use findings::Findings;
use formats::Format;
use framemill::assets::{AssetPath, Assets, ErrorKind, Folder, Memory, Pack};
use std::collections::VecDeque;
use std::path::PathBuf;

/// What loads in progress and cached assets may take. A texture that many models share is decoded
/// once for as long as it fits in this.
const BUDGET: u64 = 256 << 20;
/// Files are requested this many at a time, and let go of in turn. That bounds the memory, as
/// the budget alone would not: an asset that is held is loaded even if it does not fit.
const AT_ONCE: usize = 8;

/// Load every file of a known format, and report what is missing, broken or misspelt
///
/// The known formats are glTF, GLB, PNG, JPEG, KTX2, DDS, JSON and RON. A model is loaded with its
/// buffers, images and animations.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder or a pack
    path: PathBuf,
    /// How many of the largest assets to show
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    largest: usize,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Findings> {
    let pool = framemill::pool();
    // With strict names, each file that misspells another fails, as it would on a web host.
    let builder = Assets::builder(&pool).budget(Memory::Ram, BUDGET).strict_names(true);
    let builder = if is_folder(&arguments.path)? {
        builder.mount("", Folder::new(&arguments.path))
    } else {
        builder.mount("", Pack::open(&arguments.path)?)
    };
    let mut assets = formats::add_loaders(builder).build();
    let paths = match assets.mounts().list("") {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed?,
    };

    let mut findings = Findings::default();
    findings.add_look_alikes(&paths);
    let mut known = Vec::new();
    for path in paths {
        match Format::of(&path) {
            Some(format) => known.push((path, format)),
            None => findings.add_unknown(&path),
        }
    }
    load_all(&mut assets, known, &mut findings);
    findings.sort(arguments.largest);
    Ok(findings)
}

fn load_all(assets: &mut Assets, files: Vec<(AssetPath, Format)>, findings: &mut Findings) {
    let bar = progress::of_files(files.len());
    let mut files = files.into_iter();
    let mut loads = VecDeque::new();
    loop {
        let more = files.by_ref().take(AT_ONCE - loads.len());
        loads.extend(more.map(|(path, format)| format.load(assets, path)));
        let Some(oldest) = loads.pop_front() else { return };
        oldest.finish(assets, findings);
        bar.inc(1);
    }
}
