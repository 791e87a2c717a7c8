//! The `loom` leg.

use super::Report;
use crate::setup::cargo;
use anyhow::Result;

pub(super) fn run(report: &mut Report) -> Result<()> {
    let mut models = cargo("test --release -p framemill-core --lib loom_models");
    models.env("RUSTFLAGS", "--cfg loom").env("CARGO_TARGET_DIR", crate::target_dir().join("loom"));
    // Loom explores many runs, and would record a backtrace at each step of each.
    report.tests("loom", models.env("RUST_BACKTRACE", "0"));
    Ok(())
}
