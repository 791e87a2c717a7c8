//! Which cases each run of the suite owes, and which it left out.
//!
//! No list of cases is kept. The native runner prints each case's kind, and a case that any of its
//! runs has printed is owed by every runner that takes cases of that kind.

use std::collections::{BTreeMap, BTreeSet};

/// A program that runs the suite.
#[derive(Clone, Copy)]
pub(super) enum Runner {
    /// The native runner, built with debug assertions.
    Debug,
    /// The native runner, built without them.
    Release,
    /// The native runner, built for Windows with debug assertions, and run on another system.
    Windows,
    /// The runner in a browser or on bare metal.
    Portable,
}

impl Runner {
    fn owes(self, kind: &str) -> bool {
        match self {
            Self::Debug => !matches!(kind, "release" | "windows"),
            Self::Release => !matches!(kind, "debug" | "windows"),
            Self::Windows => !matches!(kind, "release" | "linux"),
            Self::Portable => kind == "acceptance",
        }
    }
}

/// One run of the suite, and the cases for which it printed a result.
pub(super) struct Run {
    pub(super) name: String,
    pub(super) runner: Runner,
    pub(super) cases: BTreeSet<String>,
}

/// The kind of every case that the native runner has printed.
#[derive(Default)]
pub(super) struct RollCall(BTreeMap<String, String>);

impl RollCall {
    pub(super) fn enrol(&mut self, case: &str, kind: &str) {
        self.0.insert(case.into(), kind.into());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The cases that `run` owed and did not print.
    pub(super) fn missing_from(&self, run: &Run) -> Vec<&str> {
        let owed = self.0.iter().filter(|(_, kind)| run.runner.owes(kind));
        owed.map(|(case, _)| case.as_str()).filter(|case| !run.cases.contains(*case)).collect()
    }
}
