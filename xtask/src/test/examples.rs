//! The `examples` leg: the last release's examples, unchanged, on today's code, and the render thread.

use super::Report;
use crate::setup::cargo;
use anyhow::Result;
use std::process::Command;

pub(super) const PACKAGE: &str = "framemill-released-examples";

/// The examples that need no arguments.
const EXAMPLES: [&str; 6] =
    ["big-world", "frame-graph", "loading-screen", "obj-loader", "particles", "tasks"];

pub(super) fn run(report: &mut Report) -> Result<()> {
    // Naming the city gives framemill the features with which the `release` leg has built it.
    let mut build = cargo(&format!("build -q --release -p city -p {PACKAGE}"));
    if report.command("build", &mut build).is_none() {
        return Ok(());
    }
    let example = |name: &str| {
        Command::new(crate::target_dir().join("release").join(format!("released-{name}")))
    };
    for name in EXAMPLES {
        report.command(name, &mut example(name));
    }
    let scratch = tempfile::tempdir()?;
    let mut pack = example("pack");
    pack.arg("--deflate").arg(crate::root().join("tests/released/examples/obj_loader/assets"));
    report.command("pack", pack.arg(scratch.path().join("assets.pak")));
    let mut render_thread = cargo("run -q --all-features --example render_thread");
    report.command("render_thread", &mut render_thread);
    Ok(())
}
