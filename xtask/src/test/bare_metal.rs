//! The `bare-metal` leg.

use super::{Report, native};
use crate::setup::{self, Toolchain};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

const TARGET: &str = "thumbv7em-none-eabihf";
const RUNNER: &str = "framemill-bare-metal-tests";

pub(super) fn run(report: &mut Report) -> Result<()> {
    let qemu = setup::program("qemu-system-arm", "qemu-system-arm")?;
    let toolchain = Toolchain::with_source()?;
    native::reference(report);
    let cargo = |verb: &str, package: &str, profile: &str| {
        let args = format!(
            "{verb} -q -Zbuild-std=core,alloc --target {TARGET} --profile {profile} -p {package}"
        );
        let mut command = toolchain.unstable_cargo(&args);
        // The linker runs in the checkout, and finds `memory.x` by this path.
        command.env("RUSTFLAGS", "-Clink-arg=-Tlink.x -Clink-arg=-Lexamples/bare-metal");
        command
    };
    let emulate = |firmware: &Path| {
        let mut command = Command::new(&qemu);
        let options =
            "-machine mps2-an386 -display none -semihosting-config enable=on,target=native";
        command.args(options.split(' ')).arg("-kernel").arg(firmware);
        command
    };
    let folder = toolchain.target_dir().join(TARGET);

    if report.command("build the suite", &mut cargo("build", RUNNER, "sanitize")).is_some() {
        report.tests("QEMU", &mut emulate(&folder.join("sanitize").join(RUNNER)));
    }
    report.command("clippy", cargo("clippy", RUNNER, "dev").args(["--", "-D", "warnings"]));
    Ok(())
}
