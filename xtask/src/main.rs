//! The project's automation. It depends on nothing in the workspace, so it runs when that is broken.

mod api;
mod bench;
mod pack;
mod process;
mod setup;
mod test;
mod web;

use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// A subcommand. It returns whether it succeeded, or an error if it could not get that far.
struct Task {
    name: &'static str,
    arguments: &'static str,
    summary: &'static str,
    run: fn(&[String]) -> Result<bool>,
}

const TASKS: &[Task] = &[
    Task {
        name: "test",
        arguments: "[--all | LEG...]",
        summary: "run the test matrix, with its heavy legs too, or only the named legs",
        run: test::main,
    },
    Task {
        name: "bench",
        arguments: "[TABLE | ROW...]",
        summary: "measure beside the peers; --threads N, --seconds S, --cases, --json FILE, --chart FILE, --lint",
        run: bench::main,
    },
    Task {
        name: "api",
        arguments: "",
        summary: "write the listings of the public API in api/",
        run: api::main,
    },
    Task {
        name: "soak",
        arguments: "--seconds N [--seed N]",
        summary: "run random nestings of jobs against a sequential model",
        run: soak,
    },
    Task {
        name: "web",
        arguments: "[--port N | --out DIR]",
        summary: "serve the browser demo, or write it as a static site",
        run: web::main,
    },
    Task {
        name: "pack",
        arguments: "[--deflate] DIR FILE",
        summary: "write a folder as a pack",
        run: pack::main,
    },
];

/// A mistake on the command line.
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// The root of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the checkout")
}

/// Where cargo builds.
fn target_dir() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR")
        .and_then(|dir| std::path::absolute(dir).ok())
        .unwrap_or_else(|| root().join("target"))
}

fn soak(args: &[String]) -> Result<bool> {
    Ok(setup::cargo("run -q --profile soak -p framemill-soak --").args(args).status()?.success())
}

fn help() -> String {
    let mut text = String::from("usage: cargo xtask TASK\n\n");
    for task in TASKS {
        text += &format!("  {:<34}{}\n", format!("{} {}", task.name, task.arguments), task.summary);
    }
    text + "\nlegs:\n" + &test::legs_help()
}

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let wants_help = args.iter().any(|arg| arg == "--help" || arg == "-h");
    if wants_help || args.first().is_none_or(|task| task == "help") {
        print!("{}", help());
        return ExitCode::SUCCESS;
    }
    let result = match TASKS.iter().find(|task| task.name == args[0]) {
        Some(task) => (task.run)(&args[1..]),
        None => Err(Usage(format!("there is no task `{}`", args[0])).into()),
    };
    match result {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) if error.is::<Usage>() => {
            eprint!("error: {error}\n\n{}", help());
            ExitCode::from(2)
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
