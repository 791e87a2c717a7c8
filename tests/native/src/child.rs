//! Lets a case change limits that belong to the whole process.

use std::process::Command;

const MARK: &str = "FRAMEMILL_CHILD";

/// Called by the case named `case`: runs `body` in a fresh process, and fails if that does.
pub(crate) fn in_child(case: &str, body: impl FnOnce()) {
    if std::env::var_os(MARK).is_some() {
        return body();
    }
    let runner = std::env::current_exe().unwrap();
    let output = Command::new(runner).arg(case).env(MARK, "1").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "the child ended with {}:\n{errors}", output.status);
}
