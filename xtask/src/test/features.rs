//! The `features` leg: what is compiled but not run.

use super::{Report, lint};
use crate::process::read;
use crate::setup::{Toolchain, WASM, cargo};
use anyhow::{Context, Result};
use serde_json::Value;

pub(super) fn run(report: &mut Report) -> Result<()> {
    let metadata: Value =
        serde_json::from_str(&read(&mut cargo("metadata --no-deps --format-version 1"))?)?;
    let package = metadata["packages"]
        .as_array()
        .and_then(|packages| packages.iter().find(|package| package["name"] == "framemill"))
        .context("the workspace has no framemill package")?;
    let features = package["features"].as_object().context("framemill has no features")?;

    for feature in features.keys().map(String::as_str).chain([""]) {
        let mut lint = cargo("clippy -q -p framemill --no-default-features --features");
        let name = if feature.is_empty() { "no feature".into() } else { format!("`{feature}`") };
        report.command(&name, lint.arg(feature).args(["--", "-D", "warnings"]));
    }

    let minimum = env!("CARGO_PKG_RUST_VERSION");
    let mut check = Toolchain::release(minimum)?.cargo("check -q -p framemill --all-features");
    report.command(&format!("Rust {minimum}"), &mut check);

    for target in [WASM, "x86_64-pc-windows-msvc", "aarch64-apple-darwin"] {
        let args = format!("-p framemill --all-features --target {target}");
        lint::clippy(report, target, &Toolchain::with_target(target)?, &args);
    }

    // WASI gets the native backend. It has no watcher, pinning or mapping.
    let target = "wasm32-wasip1";
    let args = format!("-p framemill --features pack --target {target}");
    lint::clippy(report, target, &Toolchain::with_target(target)?, &args);

    // A Cortex-M0 has no compare-and-swap, so its program must tell portable-atomic what to do.
    let target = "thumbv6m-none-eabi";
    let args = "check -q -Zbuild-std=core,alloc -p framemill --no-default-features";
    let mut check = Toolchain::with_source()?.unstable_cargo(args);
    check.args(["--features", "pack,basis", "--target", target]);
    report
        .command(target, check.env("RUSTFLAGS", "--cfg portable_atomic_unsafe_assume_single_core"));
    Ok(())
}
