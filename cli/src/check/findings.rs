//! What a check has found, and how that is shown.

use crate::output::{Report, count, size};
use framemill::assets::{AssetError, AssetPath, fold_name};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// The text names only this many of the extensions that were skipped.
const MOST_EXTENSIONS: usize = 8;

#[derive(Default, Serialize)]
pub(crate) struct Findings {
    pub(super) checked: usize,
    skipped: usize,
    skipped_by_extension: BTreeMap<String, usize>,
    faults: Vec<Fault>,
    decoded_size: u64,
    largest: Vec<Decoded>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    path: String,
    kind: Kind,
    message: String,
}

#[derive(Clone, Copy, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Missing,
    Broken,
    /// A name differs from a file's only by letter case or Unicode form.
    Case,
}

#[derive(Serialize)]
struct Decoded {
    path: String,
    decoded_size: u64,
}

impl Kind {
    /// It goes by the words because a model keeps only the text of the errors that it passes over.
    pub(super) fn of_message(message: &str) -> Self {
        if message.ends_with("and names are strict") || message.ends_with("spell it exactly") {
            Self::Case
        } else if message.contains(": no such file") {
            Self::Missing
        } else {
            Self::Broken
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Broken => "broken",
            Self::Case => "case",
        }
    }
}

impl Findings {
    pub(super) fn add_unknown(&mut self, path: &str) {
        self.skipped += 1;
        *self.skipped_by_extension.entry(extension(path)).or_default() += 1;
    }

    pub(super) fn add_size(&mut self, path: &str, decoded_size: u64) {
        self.decoded_size += decoded_size;
        self.largest.push(Decoded { path: path.into(), decoded_size });
    }

    pub(super) fn add_fault(&mut self, kind: Kind, path: &str, message: String) {
        // Strict names are how the check works, and nothing that its user has chosen.
        let message = message.replace("and names are strict", "so a web host will not find it");
        self.faults.push(Fault { path: path.into(), kind, message });
    }

    pub(super) fn add_failure(&mut self, path: &str, error: &AssetError) {
        let text = error.to_string();
        let message = text.strip_prefix(path).unwrap_or(&text).trim_start_matches([':', ' ']);
        self.add_fault(Kind::of_message(&text), path, message.into());
    }

    /// Finds the files that Windows and macOS could not keep apart.
    pub(super) fn add_look_alikes(&mut self, paths: &[AssetPath]) {
        let mut first_by_fold = HashMap::new();
        for path in paths {
            let first = *first_by_fold.entry(fold_name(path)).or_insert(path);
            if first != path {
                let message =
                    format!("it differs from {first} only by letter case or Unicode form");
                self.add_fault(Kind::Case, path, message);
            }
        }
    }

    pub(super) fn fault_count(&self) -> usize {
        self.faults.len()
    }

    /// Puts the lists in order, and keeps only the `largest` sizes.
    pub(super) fn sort(&mut self, largest: usize) {
        self.faults.sort();
        self.largest.sort_by_key(|asset| Reverse(asset.decoded_size));
        self.largest.truncate(largest);
    }

    fn skipped_line(&self) -> String {
        let mut extensions = Vec::from_iter(&self.skipped_by_extension);
        extensions.sort_by_key(|&(_, files)| Reverse(files));
        let mut kinds = Vec::new();
        for (extension, files) in extensions.iter().take(MOST_EXTENSIONS) {
            let kind = if extension.is_empty() {
                "with no extension".into()
            } else {
                format!(".{extension}")
            };
            kinds.push(format!("{files} {kind}"));
        }
        if extensions.len() > MOST_EXTENSIONS {
            kinds.push("and others".into());
        }
        format!("Skipped {} of unknown format: {}.", count(self.skipped, "file"), kinds.join(", "))
    }
}

impl Report for Findings {
    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.largest.is_empty() {
            lines.push(format!("Largest when decoded, of {} in all:", size(self.decoded_size)));
            for asset in &self.largest {
                lines.push(format!("{:>12}  {}", size(asset.decoded_size), asset.path));
            }
            lines.push(String::new());
        }
        for Fault { path, kind, message } in &self.faults {
            lines.push(format!("{:<8} {path}: {message}", kind.name()));
        }
        if self.has_faults() {
            lines.push(String::new());
        }
        if self.skipped > 0 {
            lines.push(self.skipped_line());
        }
        let faults = count(self.faults.len(), "fault");
        lines.push(format!("Checked {} and found {faults}.", count(self.checked, "file")));
        lines
    }

    fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }
}

/// A file's extension in lower case, and empty if the file has none.
pub(super) fn extension(path: &str) -> String {
    let extension = std::path::Path::new(path).extension().unwrap_or_default();
    extension.to_string_lossy().to_ascii_lowercase()
}
