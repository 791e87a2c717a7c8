//! Streams an explicit 3D Tiles tileset as a tree of detail, and visits each of its leaves.
//! `cargo run --release --all-features --example tileset -- FILE --budget-mib N`
//!
//! An engine would need `tile`, `placement`, `content` and `regions`. The other modules fly the
//! camera and check what the streamer draws.

mod content;
mod holes;
mod placement;
mod regions;
mod survey;
#[cfg(test)]
mod tests;
mod tile;
mod tour;

use lexopt::prelude::*;
use std::path::PathBuf;
use std::process::ExitCode;

const USAGE: &str = "usage: tileset FILE --budget-mib N";
const HELP: &str = "
Streams the explicit 3D Tiles tileset FILE within N MiB of memory. N may be a fraction.
The camera starts far away, then waits at the centre of each leaf until loading settles.

It prints one JSON object:
  leaves_drawn  distinct leaves that were drawn
  holes         frames in which something was missing, or was drawn twice
  evictions     assets taken out of memory; a model and each of its meshes count apart
  peak_bytes    the most that was charged to the budget at once

The exit status is 1 if a file is missing, broken or not supported, and 2 for bad arguments.";

#[derive(Debug, PartialEq)]
enum Command {
    Help,
    Tour { file: PathBuf, budget: u64 },
}

fn main() -> ExitCode {
    let (file, budget) = match parse_arguments(lexopt::Parser::from_env()) {
        Ok(Command::Tour { file, budget }) => (file, budget),
        Ok(Command::Help) => {
            println!("{USAGE}\n{HELP}");
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            eprintln!("error: {error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let report = match tour::run(&framemill::pool(), &file, budget) {
        Ok(report) => report,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    };

    for warning in &report.warnings {
        eprintln!("warning: {warning}");
    }
    for error in &report.errors {
        eprintln!("error: {error}");
    }
    let figures = serde_json::json!({
        "leaves_drawn": report.leaves_drawn,
        "holes": report.holes,
        "evictions": report.evictions,
        "peak_bytes": report.peak_bytes,
    });
    println!("{figures}");
    if report.errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn parse_arguments(mut parser: lexopt::Parser) -> Result<Command, lexopt::Error> {
    let mut file = None;
    let mut budget = None;
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok(Command::Help),
            Long("budget-mib") => budget = Some(parser.value()?.parse_with(mebibytes)?),
            Value(path) if file.is_none() => file = Some(path.into()),
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(Command::Tour {
        file: file.ok_or("FILE is missing")?,
        budget: budget.ok_or("--budget-mib is missing")?,
    })
}

fn mebibytes(text: &str) -> Result<u64, &'static str> {
    match text.parse::<f64>() {
        Ok(count) if count.is_finite() && count > 0.0 => Ok((count * 1024.0 * 1024.0) as u64),
        _ => Err("--budget-mib takes a number above zero, such as 64 or 0.5"),
    }
}
