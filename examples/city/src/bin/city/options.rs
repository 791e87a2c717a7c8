//! The command line.

use lexopt::{
    Arg::{Long, Short},
    Parser, ValueExt,
};
use std::ops::RangeInclusive;
use std::path::PathBuf;

pub(crate) const USAGE: &str = "\
usage: city [OPTIONS]

Flies over a streamed city, prints a summary and saves a picture of the last view.

  --assets PATH    use the .gltf and .glb files in a folder or ZIP pack as the buildings
  --frames N       how long to fly (default 900)
  --workers N      threads beside the main one (default: one for each other core)
  --budget-mib N   the memory for assets (default 32)
  --png FILE       where to save the picture (default city.png; with --json, nowhere)
  --width N        the width of each frame drawn in flight (default 640)
  --json           print the summary as one JSON object
  --list           do not fly: print a JSON line for each model under --assets
  --pose NAME      do not fly: draw a model under --assets halfway through this animation
  --watch          keep running, and redraw the picture when a file changes
  --trace FILE     write a trace of the flight, for ui.perfetto.dev
  --generate DIR   do not fly: write the city's own files into DIR

Exits with 0, with 1 if an asset failed, or with 2 for bad arguments.";

#[derive(Debug, Default)]
pub(crate) struct Options {
    pub(crate) assets: Option<PathBuf>,
    pub(crate) frames: u64,
    pub(crate) workers: Option<u64>,
    pub(crate) budget_mib: u64,
    pub(crate) width: u64,
    pub(crate) png: Option<PathBuf>,
    pub(crate) trace: Option<PathBuf>,
    pub(crate) generate: Option<PathBuf>,
    pub(crate) pose: Option<String>,
    pub(crate) json: bool,
    pub(crate) list: bool,
    pub(crate) watch: bool,
    pub(crate) help: bool,
}

impl Options {
    pub(crate) fn parse() -> Result<Self, lexopt::Error> {
        let mut options = Self {
            frames: 900,
            width: 640,
            budget_mib: city::DEFAULT_BUDGET_MIB,
            ..Self::default()
        };
        let parser = &mut Parser::from_env();
        while let Some(arg) = parser.next()? {
            match arg {
                Long("assets") => options.assets = Some(parser.value()?.into()),
                Long("frames") => options.frames = number(parser, "frames", 0..=100_000_000)?,
                Long("workers") => options.workers = Some(number(parser, "workers", 0..=512)?),
                Long("budget-mib") => {
                    options.budget_mib = number(parser, "budget-mib", 1..=1 << 30)?
                }
                Long("width") => options.width = number(parser, "width", 16..=7680)?,
                Long("png") => options.png = Some(output(parser, "png")?),
                Long("trace") => options.trace = Some(output(parser, "trace")?),
                Long("generate") => options.generate = Some(parser.value()?.into()),
                Long("json") => options.json = true,
                Long("list") => options.list = true,
                Long("pose") => options.pose = Some(parser.value()?.string()?),
                Long("watch") => options.watch = true,
                Long("help") | Short('h') => options.help = true,
                _ => return Err(arg.unexpected()),
            }
        }
        if options.list && options.assets.is_none() {
            return Err("--list needs --assets".into());
        }
        if options.pose.is_some()
            && (options.assets.is_none() || options.list || options.watch || options.json)
        {
            return Err(
                "--pose needs --assets, and does not go with --list, --watch or --json".into()
            );
        }
        if options.watch
            && (options.list || options.assets.as_ref().is_some_and(|path| path.is_file()))
        {
            return Err("--watch follows a flight over a folder, not --list or a pack".into());
        }
        if options.watch && !cfg!(debug_assertions) {
            return Err(
                "a release build has no hot reload; run `cargo run -p city -- --watch`".into()
            );
        }
        if !options.json || options.watch {
            options.png.get_or_insert("city.png".into());
        }
        Ok(options)
    }
}

fn number(
    parser: &mut Parser,
    flag: &str,
    range: RangeInclusive<u64>,
) -> Result<u64, lexopt::Error> {
    let text = parser.value()?.string()?;
    let least = range.start();
    let most = range.end();
    let refusal = || format!("--{flag} takes a whole number from {least} to {most}, not {text:?}");
    Ok(text.parse().ok().filter(|number| range.contains(number)).ok_or_else(refusal)?)
}

/// A file to write, checked now so that a typing mistake does not cost a flight.
fn output(parser: &mut Parser, flag: &str) -> Result<PathBuf, lexopt::Error> {
    let file = PathBuf::from(parser.value()?);
    let has_folder =
        std::path::absolute(&file).is_ok_and(|file| file.parent().is_some_and(|dir| dir.is_dir()));
    if !has_folder || file.is_dir() {
        return Err(format!("--{flag}: {file:?} is not a file in a folder that exists").into());
    }
    Ok(file)
}
