//! The `dual-core` leg.

use super::firmware::{Board, Firmware};
use super::{Report, Runner, native};
use anyhow::Result;

const BOARD: Board = Board {
    machine: "mps2-an521",
    target: "thumbv8m.main-none-eabi",
    folder: "examples/dual-core",
};
const EXAMPLE: &str = "dual-core";
const RUNNER: &str = "framemill-dual-core-tests";

/// What the example must print.
const ANSWER: &str = "17984 primes below 200000";

pub(super) fn run(report: &mut Report) -> Result<()> {
    let firmware = Firmware::set_up(BOARD)?;
    native::reference(report);
    if let Some(suite) = firmware.build(report, RUNNER, "sanitize") {
        report.suite("QEMU", Runner::Portable, &mut firmware.emulate(&suite));
    }
    // The suite's profile, so that the two share a build of the library.
    if let Some(example) = firmware.build(report, EXAMPLE, "sanitize") {
        let lines = report.command("the example", &mut firmware.emulate(&example));
        let is_right = lines.unwrap_or_default().iter().any(|line| line == ANSWER);
        report.check("its answer", if is_right { Ok(()) } else { Err(format!("not {ANSWER}")) });
    }
    Ok(())
}

pub(super) fn lint(report: &mut Report) -> Result<()> {
    BOARD.lint(report, &[RUNNER, EXAMPLE])
}
