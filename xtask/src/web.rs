//! `cargo xtask web`: builds the demo, and serves it or writes it as a static site.

use crate::process::run;
use crate::setup::{Toolchain, WASM, cargo};
use crate::{Usage, root, target_dir};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) fn main(args: &[String]) -> Result<bool> {
    let words: Vec<_> = args.iter().map(String::as_str).collect();
    let port = match words[..] {
        [] => "8000",
        ["--port", port] if port.parse::<u16>().is_ok() => port,
        ["--out", folder] => {
            run(&mut write_site(&std::path::absolute(folder)?, best_threads())?)?;
            println!("The site is in {folder}; any static host can serve it, under any path.");
            return Ok(true);
        }
        _ => return Err(Usage("web takes --port NUMBER or --out DIR".into()).into()),
    };
    let site = target_dir().join("web/demo");
    run(&mut write_site(&site, best_threads())?)?;
    run(tool("serve").arg(site).arg(port)).map(|()| true)
}

fn best_threads() -> Threads {
    match Toolchain::with_source() {
        Ok(_) => Threads::Many,
        Err(error) => {
            println!("The demo will have one thread, since a build for more {error}");
            Threads::One
        }
    }
}

/// A subcommand of `xtask-web`.
pub(crate) fn tool(subcommand: &str) -> Command {
    cargo(&format!("run -q -p xtask-web -- {subcommand}"))
}

/// Whether a module is built for threads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Threads {
    /// On stable Rust, with the default features.
    One,
    /// With the package's feature `threads`, and the standard library rebuilt for shared memory.
    Many,
}

/// What docs/web.md tells a user to build with.
const THREAD_FLAGS: &str = "-Ctarget-feature=+atomics,+bulk-memory,+simd128 \
    -Clink-arg=--shared-memory -Clink-arg=--import-memory -Clink-arg=--max-memory=2147483648 \
    -Clink-arg=--export=__wasm_init_tls -Clink-arg=--export=__tls_size \
    -Clink-arg=--export=__tls_align -Clink-arg=--export=__tls_base";

/// Builds the targets that `selection` names for the browser, and returns the folder they are in.
pub(crate) fn build(selection: &str, profile: &str, threads: Threads) -> Result<PathBuf> {
    let args = format!("build -q --profile {profile} --target {WASM} {selection}");
    let folder = match threads {
        Threads::One => {
            let toolchain = Toolchain::with_target(WASM)?;
            run(toolchain.cargo(&args).env("RUSTFLAGS", "-Ctarget-feature=+simd128"))?;
            toolchain.target_dir()
        }
        Threads::Many => {
            let toolchain = Toolchain::with_source()?;
            let folder = toolchain.target_dir().join("web-threads");
            let mut build = toolchain.unstable_cargo(&args);
            build.args(["-Zbuild-std=std,panic_abort", "--features", "threads"]);
            run(build.env("RUSTFLAGS", THREAD_FLAGS).env("CARGO_TARGET_DIR", &folder))?;
            folder
        }
    };
    Ok(folder.join(WASM).join(profile))
}

/// Writes the page and the city's pack into `site`, removing nothing from it. The command that it
/// returns adds the module, and prints its size.
pub(crate) fn write_site(site: &Path, threads: Threads) -> Result<Command> {
    println!("building the demo");
    let module = build("-p web", "web", threads)?.join("web.wasm");
    fs::create_dir_all(site).with_context(|| format!("creating {}", site.display()))?;
    for file in ["index.html", "style.css"] {
        fs::copy(root().join("examples/web").join(file), site.join(file))?;
    }
    let city = target_dir().join("web/city");
    run(cargo("run -q --release -p city -- --generate").arg(&city))?;
    run(tool("pack").arg(city).arg(site.join("city.pak")))?;
    let mut bind = tool("bind");
    bind.arg(module).arg(site);
    Ok(bind)
}
