//! The patterns of `--exclude`, which work much as those of `.gitignore` do.

use crate::warnings;
use globset::{GlobBuilder, GlobMatcher};

#[derive(Clone)]
pub(crate) struct Pattern {
    text: String,
    matcher: GlobMatcher,
    has_matched: bool,
}

impl Pattern {
    /// One with no slash, except at its end, matches a name in any folder. Others start at the root.
    pub(crate) fn parse(text: &str) -> Result<Self, globset::Error> {
        let trimmed = text.trim_end_matches('/');
        let glob = if trimmed.contains('/') {
            trimmed.trim_start_matches("./").trim_start_matches('/').into()
        } else {
            format!("**/{trimmed}")
        };
        let matcher = GlobBuilder::new(&glob).literal_separator(true).build()?.compile_matcher();
        Ok(Self { text: text.into(), matcher, has_matched: false })
    }
}

/// Whether any pattern matches the file or folder at `path`. Those that do remember it.
pub(crate) fn matches(patterns: &mut [Pattern], path: &str) -> bool {
    let mut is_match = false;
    for pattern in patterns.iter_mut().filter(|pattern| pattern.matcher.is_match(path)) {
        pattern.has_matched = true;
        is_match = true;
    }
    is_match
}

/// A mistyped pattern would ship the very files that it was to keep back.
pub(crate) fn warn_of_unused(patterns: &[Pattern]) {
    for pattern in patterns.iter().filter(|pattern| !pattern.has_matched) {
        warnings::add(format!("--exclude '{}' matches nothing", pattern.text));
    }
}
