//! The `tsan` and `asan` legs. Nothing is suppressed.

use super::{Report, Runner, native};
use crate::setup::{self, Missing, Toolchain};
use anyhow::Result;

pub(super) fn thread(report: &mut Report) -> Result<()> {
    // Without an instrumented standard library, its locks look like races.
    let options = ("TSAN_OPTIONS", "halt_on_error=1");
    run(report, &Toolchain::with_source()?, "thread", "-Zbuild-std", options)
}

pub(super) fn address(report: &mut Report) -> Result<()> {
    // Jobs live in their owners' stack frames, so a late access is a use after return.
    let options = ("ASAN_OPTIONS", "detect_stack_use_after_return=1");
    run(report, &Toolchain::Current, "address", "", options)
}

fn run(
    report: &mut Report,
    toolchain: &Toolchain,
    sanitizer: &str,
    flags: &str,
    options: (&str, &str),
) -> Result<()> {
    if cfg!(windows) {
        let what = "Linux or macOS".into();
        let mend = "run this leg under WSL".into();
        return Err(Missing { what, mend }.into());
    }
    let host = setup::host()?;
    let runner = native::RUNNER;
    let mut build = toolchain.unstable_cargo(&format!(
        "build -q {flags} --profile sanitize --target {host} -p {runner}"
    ));
    build.env("RUSTFLAGS", format!("-Zsanitizer={sanitizer}"));
    if report.command("build", &mut build).is_some() {
        let folder = toolchain.target_dir().join(host).join("sanitize");
        let env = [options, ("FRAMEMILL_SANITIZER", sanitizer)];
        native::suite(report, Runner::Debug, &folder, &[1, 3], &env);
    }
    Ok(())
}
