//! The `browser` leg.

use super::{Report, Runner, city, digests, native};
use crate::process::{self, which};
use crate::setup::{self, Missing, Toolchain, WASM};
use crate::web;
use anyhow::Result;
use std::path::PathBuf;

const RUNNER: &str = "framemill-browser-tests";

/// The program in `CHROMIUM`, or one on `PATH`.
fn chromium() -> Result<PathBuf> {
    if cfg!(windows) {
        let (what, mend) = ("Linux or macOS".into(), "run this leg under WSL".into());
        return Err(Missing { what, mend }.into());
    }
    let installed =
        || ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(which);
    let found = std::env::var_os("CHROMIUM").map(PathBuf::from).or_else(installed);
    found.map_or_else(|| setup::program("chromium", "chromium"), Ok)
}

pub(super) fn run(report: &mut Report) -> Result<()> {
    let (chromium, toolchain) = (chromium()?, Toolchain::with_target(WASM)?);
    native::reference(report);
    let folder = crate::target_dir().join("web");

    let module =
        web::build(&format!("-p {RUNNER}"), "sanitize")?.join("framemill_browser_tests.wasm");
    process::read(web::tool("bind").arg(module).arg(folder.join("suite")))?;
    let mut suite = web::tool("suite");
    report.suite("Chromium", Runner::Portable, suite.arg(&chromium).arg(folder.join("suite")));

    report.tests("the server", &mut setup::cargo("test -p xtask-web"));

    let minimal = web::build(&format!("-p {RUNNER} --example minimal"), "small")?;
    let minimal = minimal.join("examples/minimal.wasm");
    report.measure("minimal module", web::tool("bind").arg(&minimal).arg(folder.join("minimal")));
    report.check("minimal module", lacks_unicode_tables(&std::fs::read(&minimal)?));

    let site = folder.join("demo");
    report.measure("demo", &mut web::write_site(&site)?);
    if !report.has_run("release") {
        city::fly(report, 1);
    }
    let mut demo = web::tool("demo");
    demo.arg(&chromium).arg(site).arg(city::FRAMES).arg(folder.join("screenshots"));
    report.tests("the demo", &mut demo);
    report.require_digests("the demo", &[digests::OF_THE_CITY]);

    let packages = format!("-p framemill-wasm -p web -p {RUNNER}");
    let lint = format!("clippy -q --target {WASM} {packages} --lib --examples -- -D warnings");
    report.command("clippy", &mut toolchain.cargo(&lint));
    Ok(())
}

/// One call of `fold_name` in the manager would add 60 KB, gzipped, to every user's page.
fn lacks_unicode_tables(module: &[u8]) -> Result<(), String> {
    let names = String::from_utf8_lossy(module);
    if !names.contains("framemill_core") {
        return Err("it has no function names to look through".into());
    }
    if names.contains("fold_name") {
        return Err("it links `fold_name`, and so Unicode's tables".into());
    }
    Ok(())
}
