//! Running under an emulator, which the test matrix names in `FRAMEMILL_EMULATOR`.

use std::env;
use std::process::Command;

const QEMU: &str = "qemu-aarch64";

/// The cases that an emulator cannot run: its name, the case, and what the emulator lacks.
const SKIPPED: &[(&str, &str, &str)] = &[
    (QEMU, "refused_pinning_is_reported", "QEMU lets no program install a seccomp filter"),
    (QEMU, "a_failed_allocation_is_an_error", "QEMU ignores a program's limit on its own memory"),
];

fn name() -> Option<String> {
    env::var("FRAMEMILL_EMULATOR").ok()
}

/// Why this run cannot have `case`, under its emulator or its sanitizer.
pub(crate) fn reason_to_skip(case: &str) -> Option<&'static str> {
    if case == "a_failed_allocation_is_an_error" && env::var_os("FRAMEMILL_SANITIZER").is_some() {
        return Some("a sanitizer maps terabytes for itself, so memory cannot be limited");
    }
    let emulator = name()?;
    let entry = SKIPPED.iter().find(|&&(under, skipped, _)| under == emulator && skipped == case);
    entry.map(|&(_, _, reason)| reason)
}

/// A command that starts this program again.
pub(crate) fn this_program() -> Command {
    let program = env::current_exe().unwrap();
    // QEMU hands a child to the host's kernel, which cannot run it. Wine starts its own children.
    if name().is_some_and(|name| name == QEMU) {
        let mut command = Command::new(QEMU);
        command.arg(program);
        return command;
    }
    Command::new(program)
}
