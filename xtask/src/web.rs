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
            run(&mut write_site(&std::path::absolute(folder)?)?)?;
            println!("The site is in {folder}; any static host can serve it, under any path.");
            return Ok(true);
        }
        _ => return Err(Usage("web takes --port NUMBER or --out DIR".into()).into()),
    };
    let site = target_dir().join("web/demo");
    run(&mut write_site(&site)?)?;
    run(tool("serve").arg(site).arg(port)).map(|()| true)
}

/// A subcommand of `xtask-web`.
pub(crate) fn tool(subcommand: &str) -> Command {
    cargo(&format!("run -q -p xtask-web -- {subcommand}"))
}

/// Builds the targets that `selection` names for the browser, and returns the folder they are in.
pub(crate) fn build(selection: &str, profile: &str) -> Result<PathBuf> {
    let toolchain = Toolchain::with_target(WASM)?;
    let mut build =
        toolchain.cargo(&format!("build -q --profile {profile} --target {WASM} {selection}"));
    run(build.env("RUSTFLAGS", "-Ctarget-feature=+simd128"))?;
    Ok(toolchain.target_dir().join(WASM).join(profile))
}

/// Writes the page and the city's files into `site`, removing nothing from it. The command that it
/// returns adds the module, and prints its size.
pub(crate) fn write_site(site: &Path) -> Result<Command> {
    println!("building the demo");
    let module = build("-p web", "web")?.join("web.wasm");
    fs::create_dir_all(site).with_context(|| format!("creating {}", site.display()))?;
    for file in ["index.html", "style.css"] {
        fs::copy(root().join("examples/web").join(file), site.join(file))?;
    }
    run(cargo("run -q --release -p city -- --generate").arg(site.join("city")))?;
    let mut bind = tool("bind");
    bind.arg(module).arg(site);
    Ok(bind)
}
