//! The `lint` leg.

use super::Report;
use crate::setup::{self, cargo};
use anyhow::Result;

pub(super) fn run(report: &mut Report) -> Result<()> {
    setup::component("fmt", "rustfmt")?;
    setup::component("clippy", "clippy")?;
    report.command("rustfmt", &mut cargo("fmt --all --check"));
    report.command("rustfmt, peers", &mut cargo("fmt --check --manifest-path tests/peers/Cargo.toml -p harness -p peers-jobs -p peers-assets"));
    let integrations = "--manifest-path examples/integrations/Cargo.toml";
    report.command("rustfmt, integrations", &mut cargo(&format!("fmt --check {integrations}")));
    report.command(
        "clippy, integrations",
        &mut cargo(&format!("clippy -q {integrations} --all-features -- -D warnings")),
    );
    let shaders = "examples/integrations/src/bin/terrain/terrain.wgsl";
    report.command("shaders", &mut cargo(&format!("run -q -p xtask-wgsl -- {shaders}")));
    report.command(
        "clippy",
        &mut cargo("clippy -q --workspace --all-targets --all-features -- -D warnings"),
    );
    let published = "-p framemill -p framemill-core -p framemill-std";
    report.command(
        "rustdoc",
        cargo(&format!("doc -q --no-deps --all-features {published}"))
            .env("RUSTDOCFLAGS", "-D warnings"),
    );
    Ok(())
}
