//! The `big-world` leg: today's `big_world` example, which checks its own claims, and a large tileset.

use super::Report;
use crate::setup::cargo;
use anyhow::Result;

pub(super) fn run(report: &mut Report) -> Result<()> {
    // Building first keeps the compiler's time out of the flight's time limit.
    let example = "-q --release -p framemill --example big_world";
    if report.command("build", &mut cargo(&format!("build {example}"))).is_some() {
        report.command("big_world", &mut cargo(&format!("run {example}")));
    }
    let tileset = "test --release -p framemill --features gltf --example tileset -- --ignored";
    report.tests("a large tileset", &mut cargo(tileset));
    Ok(())
}
