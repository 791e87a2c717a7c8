//! The `windows` leg: the native runner and the native backend's unit tests, under Wine.

use super::native::{self, RUNNER};
use super::{Report, Runner};
use crate::setup::{self, Toolchain};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

const TARGET: &str = "x86_64-pc-windows-gnu";
const SHIM: &str = "framemill-wine-shim";

pub(super) fn packages() -> String {
    format!("-p {RUNNER} -p {SHIM}")
}

pub(super) fn run(report: &mut Report) -> Result<()> {
    let wine = setup::program("wine", "wine")?;
    setup::program("x86_64-w64-mingw32-gcc", "gcc-mingw-w64-x86-64-win32")?;
    let toolchain = Toolchain::with_source()?;
    native::reference(report);

    let folder = toolchain.target_dir().join(TARGET).join("sanitize");
    let cargo = |verb: &str, rest: &str| {
        let options = format!("-Zbuild-std --target {TARGET} --profile sanitize");
        toolchain.unstable_cargo(&format!("{verb} {options} {rest}"))
    };
    if report.command("build", &mut cargo("build -q", &packages())).is_none() {
        return Ok(());
    }
    for workers in ["1", "3"] {
        let mut suite = Command::new(&wine);
        suite.arg(folder.join(format!("{RUNNER}.exe"))).args(["--workers", workers]);
        set_up_wine(suite.current_dir(crate::root()), &folder);
        report.suite(&format!("{workers} workers"), Runner::Windows, &mut suite);
    }

    // With the runner among the packages, the backend has hot reload and pinning.
    let mut test = cargo("test", &format!("-p framemill-std -p {RUNNER} --lib"));
    set_up_wine(test.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", &wine), &folder);
    report.tests("unit tests", &mut test);
    Ok(())
}

/// `folder` has the shim.
fn set_up_wine(command: &mut Command, folder: &Path) {
    // A Windows installation of its own, so that the user's is left alone.
    command.env("WINEPREFIX", crate::target_dir().join("wine"));
    command.env("WINEPATH", folder).env("WINEDEBUG", "-all");
    // Otherwise Wine offers to download .NET and a browser, and adds to the desktop's menus.
    command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
    command.env("FRAMEMILL_EMULATOR", "wine");
}
