//! The one spelling of a file's name.

use super::node::Node;
use crate::sync::Arc;
use alloc::string::String;
use core::borrow::Borrow;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::Deref;
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::str::FromStr;
use unicode_normalization::UnicodeNormalization;

/// A file's name below the root, in canonical form: `a/b`, `./a/b`, `a//b`, `/a/b`, `x/../a/b`
/// and `a\b` are all `a/b`. Cloning copies nothing.
#[derive(Clone)]
pub struct AssetPath(Text);

#[derive(Clone)]
enum Text {
    Own(Arc<str>),
    /// The name of a node that has no settings, so that dropping a path runs no user code.
    Of(Node),
}

/// Why a name is not an [`AssetPath`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PathError {
    /// Nothing is left of it but the root.
    #[error("the path names no file")]
    Empty,
    /// It has more `..` than folders.
    #[error("the path leaves the root; mount the folder above instead")]
    LeavesRoot,
    /// It starts with a drive letter or a URL scheme.
    #[error("the path starts with a drive or a URL scheme; make it relative to the root")]
    Absolute,
    /// It contains a control character.
    #[error("the path contains a control character")]
    ControlCharacter,
}

impl AssetPath {
    /// Makes `path` canonical.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// assert_eq!(AssetPath::new(r".\maps\old\..\1.txt")?.as_str(), "maps/1.txt");
    /// assert_eq!(AssetPath::new("../1.txt"), Err(PathError::LeavesRoot));
    /// # Ok::<(), PathError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If it names no file, leaves the root, starts with a drive or a URL scheme, or has a control
    /// character.
    pub fn new(path: &str) -> Result<Self, PathError> {
        if is_plainly_canonical(path) { Ok(Self::unchecked(path)) } else { Self::join("", path) }
    }

    /// The file that `reference` names when it is written in this file. A reference that starts
    /// with a slash is relative to the root.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// let model = AssetPath::new("models/tree.gltf")?;
    /// assert_eq!(model.resolve("bark.png")?.as_str(), "models/bark.png");
    /// assert_eq!(model.resolve("/bark.png")?.as_str(), "bark.png");
    /// # Ok::<(), PathError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn resolve(&self, reference: &str) -> Result<Self, PathError> {
        let from_root = reference.starts_with(['/', '\\']);
        let folder = self.rsplit_once('/').filter(|_| !from_root).map_or("", |(folder, _)| folder);
        Self::join(folder, reference)
    }

    /// The path, with `/` between its parts.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Text::Own(text) => text,
            Text::Of(node) => node.name(),
        }
    }

    /// Whether the name ends in a dot and `extension`, in any letter case.
    pub fn has_extension(&self, extension: &str) -> bool {
        has_extension(self, extension)
    }

    /// For names that never reach a source: those of refused requests and of groups.
    pub(crate) fn unchecked(name: &str) -> Self {
        Self(Text::Own(Arc::from(name)))
    }

    pub(super) fn of_plain(node: &Node) -> Self {
        Self(Text::Of(node.clone()))
    }

    /// The canonical form of a file or folder, which is empty for the root.
    pub(crate) fn prefix(path: &str) -> Result<Self, PathError> {
        match Self::new(path) {
            Err(PathError::Empty) => Ok(Self::unchecked("")),
            other => other,
        }
    }

    /// Where the part below `folder` starts, if this is in `folder`.
    pub(crate) fn below(&self, folder: &str) -> Option<usize> {
        if folder.is_empty() {
            return Some(0);
        }
        let (head, tail) = self.split_at_checked(folder.len())?;
        (tail.starts_with('/') && head.eq_ignore_ascii_case(folder)).then_some(folder.len() + 1)
    }

    fn join(folder: &str, path: &str) -> Result<Self, PathError> {
        if path.chars().any(char::is_control) {
            return Err(PathError::ControlCharacter);
        }
        if has_drive(path) || path.contains("://") {
            return Err(PathError::Absolute);
        }
        let mut joined = String::from(folder);
        for part in path.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." if joined.is_empty() => return Err(PathError::LeavesRoot),
                ".." => joined.truncate(joined.rfind('/').unwrap_or(0)),
                name => {
                    if !joined.is_empty() {
                        joined.push('/');
                    }
                    joined.push_str(name);
                }
            }
        }
        match joined.as_str() {
            "" => Err(PathError::Empty),
            joined if has_drive(joined) => Err(PathError::Absolute),
            joined => Ok(Self::unchecked(joined)),
        }
    }
}

pub(crate) fn has_extension(path: &str, extension: &str) -> bool {
    let Some(dot) = path.len().checked_sub(extension.len() + 1) else { return false };
    let tail = &path.as_bytes()[dot..];
    tail[0] == b'.' && tail[1..].eq_ignore_ascii_case(extension.as_bytes())
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

/// One pass that accepts the usual name and leaves every doubt to `join`.
fn is_plainly_canonical(path: &str) -> bool {
    let mut last = b'/';
    for &byte in path.as_bytes() {
        let odd_start = last == b'/' && matches!(byte, b'/' | b'.');
        if odd_start || !(b' '..=b'~').contains(&byte) || matches!(byte, b'\\' | b':') {
            return false;
        }
        last = byte;
    }
    last != b'/'
}

/// A key that is equal for names that differ only by letter case or Unicode form.
///
/// A [`Source`](crate::assets::Source) that misses a name looks for exactly one file with the same key,
/// and reports it with [`Read::found_as`](crate::assets::Read::found_as).
pub fn fold_name(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // Going through upper case unites the letters that have two lower forms, such as sigma.
    name.nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

impl Deref for AssetPath {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq for AssetPath {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for AssetPath {}

impl PartialOrd for AssetPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for AssetPath {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl Hash for AssetPath {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.as_str().hash(hasher);
    }
}

// Only its text can be reached, which never changes.
impl UnwindSafe for AssetPath {}
impl RefUnwindSafe for AssetPath {}

impl AsRef<str> for AssetPath {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for AssetPath {
    fn borrow(&self) -> &str {
        self
    }
}

impl FromStr for AssetPath {
    type Err = PathError;

    fn from_str(path: &str) -> Result<Self, PathError> {
        Self::new(path)
    }
}

impl fmt::Display for AssetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Debug for AssetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec::Vec;

    #[test]
    fn references_resolve_beside_their_file() {
        let model = AssetPath::new("city/models/a.gltf").unwrap();
        assert_eq!(&*model.resolve("a.bin").unwrap(), "city/models/a.bin");
        assert_eq!(&*model.resolve(r"..\maps\é 1.png").unwrap(), "city/maps/é 1.png");
        assert_eq!(&*model.resolve("/sky.png").unwrap(), "sky.png");
        assert_eq!(model.resolve("../../../x"), Err(PathError::LeavesRoot));
        assert_eq!(model.resolve(r"C:\Users\x.png"), Err(PathError::Absolute));
        assert_eq!(model.resolve("https://example.com/x.png"), Err(PathError::Absolute));
    }

    #[test]
    fn extensions_ignore_case() {
        let path = AssetPath::new("é/Level.Scene.RON").unwrap();
        assert!(path.has_extension("ron") && path.has_extension("scene.ron"));
        assert!(!path.has_extension("on") && !path.has_extension("a much longer extension"));
    }

    #[test]
    fn folding_unites_case_and_form() {
        assert_eq!(fold_name("CAF\u{c9}.PNG"), fold_name("cafe\u{301}.png"));
        assert_eq!(fold_name("ΟΔΟΣ"), fold_name("οδος"));
        assert_ne!(fold_name("cafe.png"), fold_name("café.png"));
    }

    #[test]
    fn seeded_paths_match_a_stack_of_folders() {
        let parts = ["a", "Bc", "..", "..", ".", "", "...", ".x", "é ü", "%2e%2e", "c:", "\0"];
        let mut seed = 1_u32;
        let mut random = |below: usize| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 16) as usize % below
        };
        let mut accepted = 0;
        let mut escapes = 0;
        for _ in 0..20_000 {
            let mut text = String::new();
            let mut stack = Vec::new();
            let mut escaped = false;
            for position in 0..=random(6) {
                let part = parts[random(parts.len())];
                text.extend((position > 0).then(|| ['/', '\\'][random(2)]));
                text.push_str(part);
                match part {
                    "" | "." => {}
                    ".." => escaped |= stack.pop().is_none(),
                    name => stack.push(name),
                }
            }
            match AssetPath::new(&text) {
                Ok(path) => {
                    accepted += 1;
                    assert!(!escaped && stack[0] != "c:" && !text.contains('\0'), "{text:?}");
                    assert_eq!(*path, stack.join("/"));
                    assert_eq!(AssetPath::new(&path), Ok(path));
                }
                Err(PathError::LeavesRoot) => {
                    escapes += 1;
                    assert!(escaped, "{text:?}");
                }
                Err(PathError::Empty) => assert!(stack.is_empty(), "{text:?}"),
                Err(PathError::Absolute) => assert!(text.contains("c:"), "{text:?}"),
                Err(PathError::ControlCharacter) => assert!(text.contains('\0'), "{text:?}"),
            }
        }
        assert!(accepted > 5_000 && escapes > 1_000);
    }
}
