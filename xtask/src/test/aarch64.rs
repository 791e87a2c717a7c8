//! The `aarch64` leg: the native runner for Linux on 64-bit Arm, in QEMU's user mode.

use super::native::{self, RUNNER};
use super::{Report, Runner};
use crate::setup::{self, Toolchain};
use anyhow::Result;
use std::process::Command;

const TARGET: &str = "aarch64-unknown-linux-gnu";
const QEMU: &str = "qemu-aarch64";
/// Where Debian puts the target's C library.
const LIBRARIES: &str = "/usr/aarch64-linux-gnu";

pub(super) fn run(report: &mut Report) -> Result<()> {
    let qemu = setup::program(QEMU, "qemu-user")?;
    let linker = setup::program("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu")?;
    setup::file(&format!("{LIBRARIES}/lib/libc.so"), "libc6-dev-arm64-cross")?;
    let toolchain = Toolchain::with_source()?;
    native::reference(report);

    let args = format!("build -q -Zbuild-std --target {TARGET} --profile sanitize -p {RUNNER}");
    let mut build = toolchain.unstable_cargo(&args);
    build.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", linker);
    if report.command("build", &mut build).is_none() {
        return Ok(());
    }
    let program = toolchain.target_dir().join(TARGET).join("sanitize").join(RUNNER);
    for workers in ["1", "3"] {
        let mut suite = Command::new(&qemu);
        suite.arg(&program).args(["--workers", workers]).current_dir(crate::root());
        // In the environment, so that they also reach the cases' children.
        suite.env("QEMU_LD_PREFIX", LIBRARIES).env("FRAMEMILL_EMULATOR", QEMU);
        report.suite(&format!("{workers} workers"), Runner::Debug, &mut suite);
    }
    Ok(())
}
