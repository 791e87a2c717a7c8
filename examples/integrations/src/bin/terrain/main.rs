//! An endless landscape to fly over and dig into, streamed by the view into a small GPU budget.
//!
//! framemill's part is in `game`, `tiles`, `digs` and `upload`. The rest is an engine's own.

mod course;
mod digs;
mod game;
mod gpu;
mod headless;
mod hud;
mod land;
mod render;
mod tiles;
mod upload;
mod window;

use lexopt::prelude::*;
use std::path::PathBuf;
use std::process::ExitCode;

const USAGE: &str = "\
usage: terrain [--saves FOLDER] [--frames N]
       terrain --headless [--frames N] [--png FILE] [--json]

In the window, WASD and the arrows fly, Shift is faster, Space digs and Escape ends.

  --saves FOLDER  where digs are kept (default: terrain-saves)
  --frames N      end after N frames (with --headless, 700 by default)
  --headless      fly a fixed course with no window: dig, leave and come back
  --png FILE      save the last frame
  --json          print the report as one JSON object";

struct Options {
    saves: PathBuf,
    frames: Option<u64>,
    headless: bool,
    png: Option<PathBuf>,
    json: bool,
}

/// `None` if help was asked for.
fn parse() -> Result<Option<Options>, lexopt::Error> {
    let mut options = Options {
        saves: "terrain-saves".into(),
        frames: None,
        headless: false,
        png: None,
        json: false,
    };
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("saves") => options.saves = parser.value()?.into(),
            Long("frames") => {
                options.frames = Some(parser.value()?.parse::<std::num::NonZeroU64>()?.get())
            }
            Long("headless") => options.headless = true,
            Long("png") => options.png = Some(parser.value()?.into()),
            Long("json") => options.json = true,
            Long("help") | Short('h') => return Ok(None),
            _ => return Err(argument.unexpected()),
        }
    }
    if !options.headless && (options.json || options.png.is_some()) {
        return Err("--png and --json need --headless".into());
    }
    Ok(Some(options))
}

fn main() -> ExitCode {
    let options = match parse() {
        Ok(Some(options)) => options,
        Ok(None) => {
            println!("{USAGE}");
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            eprintln!("terrain: {error}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let run = if options.headless { headless::run } else { window::run };
    if let Err(error) = run(&instance, &options) {
        eprintln!("terrain: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
