//! The `bare-metal` leg.

use super::firmware::{Board, Firmware};
use super::{Report, Runner, native};
use anyhow::{Context, Result};

const BOARD: Board =
    Board { machine: "mps2-an386", target: "thumbv7em-none-eabihf", folder: "examples/bare-metal" };
const EXAMPLE: &str = "bare-metal-game";
const RUNNER: &str = "framemill-bare-metal-tests";

pub(super) fn run(report: &mut Report) -> Result<()> {
    let firmware = Firmware::set_up(BOARD)?;
    native::reference(report);
    if let Some(suite) = firmware.build(report, RUNNER, "sanitize") {
        report.suite("QEMU", Runner::Portable, &mut firmware.emulate(&suite));
    }
    if let Some(example) = firmware.build(report, EXAMPLE, "small") {
        let lines = report.command("the example", &mut firmware.emulate(&example));
        let lines = lines.unwrap_or_default();
        let cleared = lines.iter().filter(|line| line.contains(" cleared in ")).count();
        report.check(
            "its levels",
            if cleared == 2 { Ok(()) } else { Err(format!("{cleared} of 2 cleared")) },
        );
        let (flash, statics) =
            sizes(&std::fs::read(example)?).context("the firmware is not an ELF file")?;
        let heap = lines.iter().rfind(|line| line.starts_with("heap")).map_or("", String::as_str);
        report.note(format!(
            "bare-metal example: flash: {flash} bytes, static RAM: {statics} bytes, {heap}"
        ));
    }
    Ok(())
}

pub(super) fn lint(report: &mut Report) -> Result<()> {
    BOARD.lint(report, &[RUNNER, EXAMPLE])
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
