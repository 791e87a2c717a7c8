//! Opening and reading the files under a root.

use super::names::Names;
use framemill_core::assets::{AssetPath, Bytes, ErrorKind, Read, ReadAt, Reader, SourceError};
use std::fs::File;
use std::io::{self, Read as _, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// Here a file usually opens under any letter case, so only its folder's listing shows a slip.
const IGNORES_CASE: bool = cfg!(any(windows, target_vendor = "apple"));

/// A large read stops this often to report progress and to see whether it has been cancelled.
const PIECE: u64 = 8 << 20;

pub(super) struct Files {
    root: PathBuf,
    names: Names,
}

pub(super) struct Opened {
    pub(super) file: File,
    pub(super) len: u64,
    /// The real name, if it had to be looked for.
    actual: Option<String>,
}

impl Files {
    pub(super) fn new(root: &Path) -> Self {
        let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
        let root = std::path::absolute(root).unwrap_or_else(|_| root.into());
        Self { root, names: Names::default() }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        let check_case = IGNORES_CASE && (read.has_strict_names() || cfg!(debug_assertions));
        let Opened { mut file, len, actual } = self.open(read.path(), check_case)?;
        if let Some(actual) = actual {
            read.found_as(&actual)?;
        }
        let span = read.span(len)?;
        let len = span.end - span.start;
        read.reserve(len)?;
        let mut bytes = Vec::new();
        usize::try_from(len).ok().and_then(|len| bytes.try_reserve_exact(len).ok()).ok_or_else(
            || SourceError::new(ErrorKind::TooLarge, format!("could not allocate {len} bytes")),
        )?;
        if span.start > 0 {
            file.seek(SeekFrom::Start(span.start))?;
        }
        let mut left = len;
        while left > 0 {
            if left < len {
                read.progress(len - left);
                read.reserve(len)?;
            }
            // The limit saves the system call that would find the end of the file.
            let piece = left.min(PIECE);
            if ((&file).take(piece).read_to_end(&mut bytes)? as u64) < piece {
                return Err(SourceError::new(ErrorKind::Transient, "it shrank while it was read"));
            }
            left -= piece;
        }
        Ok(bytes.into())
    }

    pub(super) fn reader(&self, name: &str) -> Result<Reader, SourceError> {
        let name = AssetPath::new(name)
            .map_err(|error| SourceError::new(ErrorKind::InvalidName, error.to_string()))?;
        let Opened { file, len, .. } = self.open(&name, false)?;
        Ok(Reader::new(OpenFile { file: Mutex::new(file), len }))
    }

    /// `name` is canonical.
    pub(super) fn open(&self, name: &str, check_case: bool) -> Result<Opened, SourceError> {
        if cfg!(windows) && name.split('/').any(is_special_on_windows) {
            return Err(SourceError::new(
                ErrorKind::InvalidName,
                "Windows gives it another meaning",
            ));
        }
        let (file, actual) = match (!check_case).then(|| File::open(self.join(name))) {
            Some(Err(error)) if !is_missing(&error) => return Err(self.error(error)),
            Some(Ok(file)) => (file, None),
            _ => {
                let actual = self.names.find(&self.root, name)?.ok_or_else(|| self.missing())?;
                (File::open(self.join(&actual)).map_err(|error| self.error(error))?, Some(actual))
            }
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(SourceError::new(
                ErrorKind::NotFound,
                "it is a folder or a device, not a file",
            ));
        }
        Ok(Opened { file, len: metadata.len(), actual })
    }

    fn join(&self, name: &str) -> PathBuf {
        let mut path = PathBuf::with_capacity(self.root.as_os_str().len() + 1 + name.len());
        path.push(&self.root);
        path.push(name);
        path
    }

    fn missing(&self) -> SourceError {
        let what = if self.root.is_dir() { "no such file in" } else { "there is no folder" };
        SourceError::new(ErrorKind::NotFound, format!("{what} {}", self.root.display()))
    }

    fn error(&self, error: io::Error) -> SourceError {
        // ENFILE and EMFILE: descriptors come free again.
        if cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24)) {
            return SourceError::new(ErrorKind::Transient, error.to_string());
        }
        if is_missing(&error) { self.missing() } else { error.into() }
    }
}

pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Streams, devices, and names that lose their last dots and spaces, such as `.. `.
fn is_special_on_windows(part: &str) -> bool {
    let stem = part.split('.').next().unwrap_or(part).trim_end().to_ascii_uppercase();
    let is_port = matches!(
        stem.as_bytes(),
        [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']
    );
    let is_device = is_port || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem);
    is_device || part.contains(':') || part.ends_with(['.', ' '])
}

struct OpenFile {
    file: Mutex<File>,
    len: u64,
}

impl ReadAt for OpenFile {
    fn size(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, SourceError> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.read(buffer)?)
    }
}

#[cfg(test)]
mod tests {
    use super::is_special_on_windows;

    #[test]
    fn names_that_windows_reinterprets_are_known() {
        assert!(
            [".. ", "a.", "nul", "Com1.png", "a.png:stream"].into_iter().all(is_special_on_windows)
        );
        assert!(!["console.png", "com.png", "a b.png"].into_iter().any(is_special_on_windows));
    }
}
