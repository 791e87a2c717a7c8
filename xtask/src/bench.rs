//! `cargo xtask bench`: builds tests/peers and runs its driver.

use crate::process::{read, run};
use crate::setup::{self, Toolchain};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

/// One of the peers needs this release.
const PEERS_RUST: u32 = 96;
const MANIFEST: &str = "--manifest-path tests/peers/Cargo.toml";
const TASKFLOW: &str = "tests/peers/taskflow/main.cpp";
const CPP_FLAGS: [&str; 6] = ["-std=c++20", "-pthread", "-Wall", "-Wextra", "-Werror", "-isystem"];

pub(crate) fn main(args: &[String]) -> Result<bool> {
    let toolchain = toolchain()?;
    if args == ["--lint"] {
        return lint(&toolchain).map(|()| true);
    }
    // Only the programs that have the chosen rows are built.
    let rows = rows_and_tables(args);
    let wanted = |test: &dyn Fn(&str) -> bool| rows.is_empty() || rows.iter().any(|row| test(row));
    let about_assets =
        |row: &str| ["load", "lookup", "tick", "asset"].iter().any(|p| row.starts_with(p));

    let folder = toolchain.target_dir().join("release");
    let build =
        |package| run(&mut toolchain.cargo(&format!("build --release {MANIFEST} -p {package}")));
    build("harness")?;
    let mut driver = Command::new(folder.join("driver"));
    for (package, assets) in [("peers-jobs", false), ("peers-assets", true)] {
        if wanted(&|row| about_assets(row) == assets) {
            build(package)?;
            driver.arg("--program").arg(folder.join(package));
        }
    }
    if wanted(&|row| !about_assets(row)) {
        match build_taskflow(&folder) {
            Ok(program) => _ = driver.arg("--program").arg(program),
            Err(error) => eprintln!("Taskflow is left out: {error:#}"),
        }
    }
    Ok(driver.args(args).status()?.success())
}

/// The arguments that are neither an option nor its value.
fn rows_and_tables(args: &[String]) -> Vec<&str> {
    let mut names = Vec::new();
    let mut words = args.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if !word.starts_with("--") {
            names.push(word);
        } else if word != "--cases" {
            words.next();
        }
    }
    names
}

fn toolchain() -> Result<Toolchain> {
    let version = read(Command::new("rustc").arg("-V"))?;
    match version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok()) {
        Some(minor) if minor >= PEERS_RUST => Ok(Toolchain::Current),
        _ => Toolchain::release(&format!("1.{PEERS_RUST}")),
    }
}

fn taskflow_headers() -> Result<PathBuf> {
    Ok(setup::conda_package("taskflow", "4.0.0")?.join("include"))
}

fn build_taskflow(folder: &Path) -> Result<PathBuf> {
    let (mut compile, program) =
        (Command::new(setup::program("g++", "g++")?), folder.join("taskflow"));
    compile.args(CPP_FLAGS).arg(taskflow_headers()?).args(["-O3", "-DNDEBUG", TASKFLOW, "-o"]);
    run(compile.arg(&program).current_dir(crate::root()))?;
    Ok(program)
}

/// The test matrix only checks the peers' formatting, because the rest would build them.
fn lint(toolchain: &Toolchain) -> Result<()> {
    toolchain.add_clippy()?;
    run(&mut toolchain
        .cargo(&format!("clippy {MANIFEST} --workspace --all-targets -- -D warnings")))?;
    let mut tidy = Command::new(setup::program("clang-tidy-19", "clang-tidy-19")?);
    let checks = "--checks=bugprone-*,performance-*,-performance-avoid-endl,\
                  -bugprone-exception-escape,-bugprone-easily-swappable-parameters";
    tidy.args([
        "--quiet",
        "--warnings-as-errors=*",
        "--header-filter=tests/peers",
        checks,
        TASKFLOW,
        "--",
    ]);
    run(tidy.args(CPP_FLAGS).arg(taskflow_headers()?).current_dir(crate::root()))
}
