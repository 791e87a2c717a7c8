//! The `framemill` command: writes and lists packs, and checks a game's assets.

mod check;
mod exclude;
mod list;
mod output;
mod pack;
mod progress;
mod warnings;

use clap::{Parser, Subcommand};
use output::Format;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fmt, fs};

const FAULTS_FOUND: u8 = 1;
const BAD_ARGUMENTS: u8 = 2;

/// Writes and lists packs, and checks a game's assets.
#[derive(Parser)]
#[command(name = "framemill", version)]
#[command(after_help = "Exits with 0 if all is well, 1 for faults found, and 2 for bad arguments.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text, for errors too
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Pack(pack::Arguments),
    List(list::Arguments),
    Check(check::Arguments),
}

/// An error in what the user typed, and not in the files.
#[derive(Debug)]
struct BadArgument(String);

impl BadArgument {
    fn new(path: &Path, why: impl fmt::Display) -> Self {
        Self(format!("{}: {why}", path.display()))
    }
}

impl fmt::Display for BadArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadArgument {}

/// Whether a path that the user gave is a folder. It is an error if there is nothing there.
fn is_folder(path: &Path) -> Result<bool, BadArgument> {
    fs::metadata(path).map(|found| found.is_dir()).map_err(|error| BadArgument::new(path, error))
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // `--help` and `--version` come as errors too.
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            let format = Format::new(env::args_os().any(|argument| argument == "--json"));
            format.print_usage(&error.to_string());
            return ExitCode::from(BAD_ARGUMENTS);
        }
    };
    warnings::collect();
    let format = Format::new(arguments.json);
    let outcome = match arguments.command {
        Command::Pack(arguments) => pack::run(&arguments).and_then(|report| format.print(&report)),
        Command::List(arguments) => list::run(&arguments).and_then(|report| format.print(&report)),
        Command::Check(arguments) => {
            check::run(&arguments).and_then(|report| format.print(&report))
        }
    };
    outcome.unwrap_or_else(|error| {
        format.print_error(&format!("{error:#}"));
        ExitCode::from(if error.is::<BadArgument>() { BAD_ARGUMENTS } else { FAULTS_FOUND })
    })
}
