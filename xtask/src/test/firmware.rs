//! Building firmware for a microcontroller, and running it in QEMU.

use super::Report;
use crate::setup::{self, Toolchain};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(super) struct Board {
    /// QEMU's name for it.
    pub(super) machine: &'static str,
    pub(super) target: &'static str,
    /// Where in the checkout its `memory.x` is.
    pub(super) folder: &'static str,
}

pub(super) struct Firmware {
    board: Board,
    qemu: PathBuf,
    toolchain: Toolchain,
}

impl Firmware {
    pub(super) fn set_up(board: Board) -> Result<Self> {
        let qemu = setup::program("qemu-system-arm", "qemu-system-arm")?;
        Ok(Self { board, qemu, toolchain: Toolchain::with_source()? })
    }

    /// Builds a package as one check, and returns its program if that succeeded.
    pub(super) fn build(
        &self,
        report: &mut Report,
        package: &str,
        profile: &str,
    ) -> Option<PathBuf> {
        let mut build = self.board.cargo(&self.toolchain, "build");
        build.args(["--profile", profile, "-p", package]);
        report.command(&format!("build {package}"), &mut build)?;
        Some(self.toolchain.target_dir().join(self.board.target).join(profile).join(package))
    }

    pub(super) fn emulate(&self, program: &Path) -> Command {
        let mut command = Command::new(&self.qemu);
        command.args(["-machine", self.board.machine, "-display", "none"]);
        command.args(["-semihosting-config", "enable=on,target=native", "-kernel"]).arg(program);
        command
    }
}

impl Board {
    pub(super) fn lint(&self, report: &mut Report, packages: &[&str]) -> Result<()> {
        let mut lint = self.cargo(&Toolchain::with_source()?, "clippy");
        for package in packages {
            lint.args(["-p", package]);
        }
        report.command(&format!("clippy, {}", self.target), lint.args(["--", "-D", "warnings"]));
        Ok(())
    }

    fn cargo(&self, toolchain: &Toolchain, verb: &str) -> Command {
        let Self { target, folder, .. } = self;
        let args = format!("{verb} -q -Zbuild-std=core,alloc --target {target}");
        let mut command = toolchain.unstable_cargo(&args);
        // The linker runs in the checkout, and finds `memory.x` by this path.
        command.env("RUSTFLAGS", format!("-Clink-arg=-Tlink.x -Clink-arg=-L{folder}"));
        command
    }
}
