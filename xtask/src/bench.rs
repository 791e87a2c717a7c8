//! `cargo xtask bench`: builds tests/peers and runs its driver.

use crate::process::{read, run};
use crate::setup::{self, Toolchain};
use anyhow::Result;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// One of the peers needs this release.
const PEERS_RUST: u32 = 96;
const MANIFEST: &str = "--manifest-path tests/peers/Cargo.toml";
const CPP_FOLDER: &str = "tests/peers/cpp";
const CPP_FLAGS: [&str; 5] = ["-std=c++20", "-pthread", "-Wall", "-Wextra", "-Werror"];

/// A peer in C++. All share one `main.cpp`, and each has a folder with its own `peer.hpp`.
struct CppPeer {
    folder: &'static str,
    /// Installs the library if need be, and returns the flags that find its headers.
    set_up: fn() -> Result<Vec<OsString>>,
    link: &'static [&'static str],
}

const CPP_PEERS: [CppPeer; 2] = [
    CppPeer { folder: "taskflow", set_up: set_up_taskflow, link: &[] },
    CppPeer { folder: "onetbb", set_up: set_up_onetbb, link: &["-ltbb"] },
];

pub(crate) fn main(args: &[String]) -> Result<bool> {
    if args == ["--lint"] {
        return lint().map(|()| true);
    }
    let toolchain = toolchain()?;
    // Only the programs that have the chosen rows are built.
    let rows = rows_and_tables(args);
    let wanted = |test: &dyn Fn(&str) -> bool| rows.is_empty() || rows.iter().any(|row| test(row));
    let about_assets = |row: &str| {
        ["load", "lookup", "tick", "asset", "stream"].iter().any(|p| row.starts_with(p))
    };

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
        for peer in &CPP_PEERS {
            match build_cpp(peer, &folder) {
                Ok(program) => _ = driver.arg("--program").arg(program),
                Err(error) => eprintln!("{} is left out: {error:#}", peer.folder),
            }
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

fn set_up_taskflow() -> Result<Vec<OsString>> {
    let headers = setup::conda_package("taskflow", "4.0.0")?.join("include");
    Ok(vec!["-isystem".into(), headers.into()])
}

fn set_up_onetbb() -> Result<Vec<OsString>> {
    setup::header("oneapi/tbb.h", "libtbb-dev")?;
    Ok(Vec::new())
}

fn cpp_main() -> PathBuf {
    crate::root().join(CPP_FOLDER).join("main.cpp")
}

/// The flags that the compiler and the linter share.
fn cpp_flags(peer: &CppPeer) -> Result<Vec<OsString>> {
    let mut flags = (peer.set_up)()?;
    flags.extend(CPP_FLAGS.map(OsString::from));
    flags.push("-I".into());
    flags.push(crate::root().join(CPP_FOLDER).join(peer.folder).into());
    Ok(flags)
}

/// When a file, or anything in a folder, last changed.
fn last_change(path: &Path) -> Result<SystemTime> {
    let mut latest = path.metadata()?.modified()?;
    if path.is_dir() {
        for entry in path.read_dir()? {
            latest = latest.max(last_change(&entry?.path())?);
        }
    }
    Ok(latest)
}

fn build_cpp(peer: &CppPeer, folder: &Path) -> Result<PathBuf> {
    // Compiling takes far longer than a quick look at one row, so an unchanged program is kept.
    // This file counts as a source because it holds the flags.
    let program = folder.join(peer.folder);
    let sources = last_change(&crate::root().join(CPP_FOLDER))?;
    let sources = sources.max(last_change(&crate::root().join(file!()))?);
    if last_change(&program).is_ok_and(|built| built > sources) {
        return Ok(program);
    }
    let mut compile = Command::new(setup::program("g++", "g++")?);
    compile.args(cpp_flags(peer)?).args(["-O3", "-DNDEBUG"]);
    run(compile.arg(cpp_main()).args(peer.link).arg("-o").arg(&program))?;
    Ok(program)
}

pub(crate) fn lint() -> Result<()> {
    let toolchain = toolchain()?;
    toolchain.add_clippy()?;
    run(&mut toolchain
        .cargo(&format!("clippy {MANIFEST} --workspace --all-targets -- -D warnings")))?;
    let checks = "--checks=bugprone-*,performance-*,-performance-avoid-endl,\
                  -bugprone-exception-escape,-bugprone-easily-swappable-parameters";
    for peer in &CPP_PEERS {
        let mut tidy = Command::new(setup::program("clang-tidy-19", "clang-tidy-19")?);
        tidy.args(["--quiet", "--warnings-as-errors=*", "--header-filter=tests/peers", checks]);
        run(tidy.arg(cpp_main()).arg("--").args(cpp_flags(peer)?))?;
    }
    Ok(())
}
