//! The `browser`, `web-demo` and `web-threads` legs.

use super::{Report, Runner, city, digests, native};
use crate::process::{self, which};
use crate::setup::{self, Missing};
use crate::web::{self, Threads};
use anyhow::Result;
use std::path::{Path, PathBuf};

pub(super) const RUNNER: &str = "framemill-browser-tests";

/// The program in `CHROMIUM`, or one on `PATH`.
fn chromium() -> Result<PathBuf> {
    if cfg!(windows) {
        let what = "Linux or macOS".into();
        let mend = "run this leg under WSL".into();
        return Err(Missing { what, mend }.into());
    }
    let installed =
        || ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(which);
    let found = std::env::var_os("CHROMIUM").map(PathBuf::from).or_else(installed);
    found.map_or_else(|| setup::program("chromium", "chromium"), Ok)
}

pub(super) fn run(report: &mut Report) -> Result<()> {
    let chromium = chromium()?;
    suite(report, &chromium, Threads::One)?;
    report.tests("the server", &mut setup::cargo("test -p xtask-web"));
    Ok(())
}

pub(super) fn optimised(report: &mut Report) -> Result<()> {
    let chromium = chromium()?;
    let minimal = web::build(&format!("-p {RUNNER} --example minimal"), "small", Threads::One)?;
    let minimal = minimal.join("examples/minimal.wasm");
    let mut bind = web::tool("bind");
    report.measure("minimal module", bind.arg(&minimal).arg(folder(Threads::One).join("minimal")));
    report.check("minimal module", lacks_unicode_tables(&std::fs::read(&minimal)?));

    demo(report, &chromium, Threads::One)
}

pub(super) fn with_threads(report: &mut Report) -> Result<()> {
    let chromium = chromium()?;
    suite(report, &chromium, Threads::Many)?;
    demo(report, &chromium, Threads::Many)?;

    let sites = [Threads::One, Threads::Many].map(|threads| folder(threads).join("demo"));
    process::read(&mut web::write_site(&sites[0], Threads::One)?)?;
    report.measure("the speed-up", web::tool("speed-up").arg(&chromium).args(sites));
    Ok(())
}

/// Where the pages of a build go.
fn folder(threads: Threads) -> PathBuf {
    crate::target_dir().join(if threads == Threads::One { "web" } else { "web/threads" })
}

fn suite(report: &mut Report, chromium: &Path, threads: Threads) -> Result<()> {
    native::reference(report);
    let module = web::build(&format!("-p {RUNNER}"), "sanitize", threads)?;
    let site = folder(threads).join("suite");
    process::read(web::tool("bind").arg(module.join("framemill_browser_tests.wasm")).arg(&site))?;
    report.suite("Chromium", Runner::Portable, web::tool("suite").arg(chromium).arg(site));
    Ok(())
}

fn demo(report: &mut Report, chromium: &Path, threads: Threads) -> Result<()> {
    let site = folder(threads).join("demo");
    report.measure("demo", &mut web::write_site(&site, threads)?);
    if !report.has_run("release") {
        city::fly(report, 1);
    }
    let mut demo = web::tool("demo");
    demo.arg(chromium).arg(site).arg(city::FRAMES).arg(folder(threads).join("screenshots"));
    report.tests("the demo", &mut demo);
    report.require_digests("the demo", &[digests::OF_THE_CITY]);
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
