//! The `lint` and `peers` legs.

use super::{Report, bare_metal, browser, dual_core, windows};
use crate::setup::{self, Toolchain, WASM, cargo};
use anyhow::Result;

const INTEGRATIONS: &str = "--manifest-path examples/integrations/Cargo.toml";

pub(super) fn run(report: &mut Report) -> Result<()> {
    setup::component("fmt", "rustfmt")?;
    setup::component("clippy", "clippy")?;
    report.command("rustfmt", &mut cargo("fmt --all --check"));
    report.command("rustfmt, peers", &mut cargo("fmt --check --manifest-path tests/peers/Cargo.toml -p harness -p peers-jobs -p peers-assets"));
    report.command("rustfmt, integrations", &mut cargo(&format!("fmt --check {INTEGRATIONS}")));

    let host = &Toolchain::Current;
    clippy(report, "this machine", host, "--workspace --all-targets --all-features");
    clippy(report, "integrations", host, &format!("{INTEGRATIONS} --all-features"));
    other_systems(report)?;

    let shaders = "examples/integrations/src/bin/terrain/terrain.wgsl";
    report.command("shaders", &mut cargo(&format!("run -q -p xtask-wgsl -- {shaders}")));
    let published = "-p framemill -p framemill-core -p framemill-std";
    report.command(
        "rustdoc",
        cargo(&format!("doc -q --no-deps --all-features {published}"))
            .env("RUSTDOCFLAGS", "-D warnings"),
    );
    Ok(())
}

/// The code that this machine's build leaves out. Most of it runs only in heavy legs.
fn other_systems(report: &mut Report) -> Result<()> {
    // The code for threads compiles on stable Rust too, where it finds that it cannot have any.
    let web =
        format!("--target {WASM} -p framemill-wasm -p web -p {} --lib --examples", browser::RUNNER);
    let toolchain = Toolchain::with_target(WASM)?;
    clippy(report, "a browser", &toolchain, &web);
    clippy(report, "a browser with threads", &toolchain, &format!("{web} --all-features"));

    let target = "x86_64-pc-windows-msvc";
    let args = format!("--target {target} {} -p framemill-std --all-targets", windows::packages());
    clippy(report, "Windows", &Toolchain::with_target(target)?, &args);

    bare_metal::lint(report)?;
    dual_core::lint(report)
}

pub(super) fn clippy(report: &mut Report, name: &str, toolchain: &Toolchain, args: &str) {
    let mut clippy = toolchain.cargo(&format!("clippy -q {args} -- -D warnings"));
    report.command(&format!("clippy, {name}"), &mut clippy);
}

/// The benchmarks depend on every peer, which takes too long to check in each run.
pub(super) fn peers(report: &mut Report) -> Result<()> {
    let result = crate::bench::lint().map_err(|error| format!("{error:#}"));
    report.check("clippy and clang-tidy", result);
    Ok(())
}
