//! The `bare-metal` leg.

use super::{Report, Runner, native};
use crate::setup::{self, Toolchain};
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

const TARGET: &str = "thumbv7em-none-eabihf";
const EXAMPLE: &str = "bare-metal-game";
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
        report.suite("QEMU", Runner::Portable, &mut emulate(&folder.join("sanitize").join(RUNNER)));
    }
    if report.command("build the example", &mut cargo("build", EXAMPLE, "small")).is_some() {
        let firmware = folder.join("small").join(EXAMPLE);
        let lines = report.command("the example", &mut emulate(&firmware)).unwrap_or_default();
        let cleared = lines.iter().filter(|line| line.contains(" cleared in ")).count();
        report.check(
            "its levels",
            if cleared == 2 { Ok(()) } else { Err(format!("{cleared} of 2 cleared")) },
        );
        let (flash, statics) =
            sizes(&std::fs::read(firmware)?).context("the firmware is not an ELF file")?;
        let heap = lines.iter().rfind(|line| line.starts_with("heap")).map_or("", String::as_str);
        report.note(format!(
            "bare-metal example: flash: {flash} bytes, static RAM: {statics} bytes, {heap}"
        ));
    }
    let mut lint = cargo("clippy", RUNNER, "dev");
    report.command("clippy", lint.args(["-p", EXAMPLE, "--", "-D", "warnings"]));
    Ok(())
}

/// The bytes that a 32-bit ELF file puts in flash, and those that it takes of RAM.
fn sizes(elf: &[u8]) -> Option<(usize, usize)> {
    const LOAD: usize = 1;
    const WRITABLE: usize = 2;
    let word = |at: usize| Some(u32::from_le_bytes(*elf.get(at..)?.first_chunk()?) as usize);
    let segments = (word(28)?..).step_by(32).take(word(44)? & 0xffff);
    segments.filter(|&at| word(at) == Some(LOAD)).try_fold((0, 0), |(flash, ram), at| {
        let in_ram = if word(at + 24)? & WRITABLE == 0 { 0 } else { word(at + 20)? };
        Some((flash + word(at + 16)?, ram + in_ram))
    })
}
