//! Lets a case change limits that belong to the whole process.

use crate::options::Options;
use clap::Parser;

const MARK: &str = "FRAMEMILL_CHILD";

/// Called by the case named `case`: runs `body` in a fresh process, and fails if that does. The
/// child's pools are of the same kind as this run's.
pub(crate) fn in_child(case: &str, body: impl FnOnce()) {
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let options = Options::parse();
    let mut child = crate::emulator::this_program();
    child.env(MARK, "1").args(["--exact", case, "--workers", &options.workers.to_string()]);
    if options.stalls.is_some() {
        // The parent does the repeating, since `body` may be able to run only once in a process.
        child.args(["--stalls", "0"]);
    }
    let output = child.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "the child ended with {}:\n{printed}{errors}", output.status);
    // A filter that matches nothing is a success to the harness.
    assert!(printed.contains(" 1 passed;"), "the child found no case named `{case}`");
}
