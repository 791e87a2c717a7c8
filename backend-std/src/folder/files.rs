//! Opening, reading, listing and saving the files under a root.

use super::append::append;
use super::names::{Names, is_missing};
use super::replace::{UNFINISHED, replace};
use framemill_core::assets::{AssetPath, Bytes, ErrorKind, Read, ReadAt, Reader, SourceError};
use std::fs::{self, File, FileType, Metadata};
use std::io::{self, Read as _, Seek, SeekFrom};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use walkdir::WalkDir;

/// Here a file usually opens under any letter case, so only its folder's listing shows a slip.
const IGNORES_CASE: bool = cfg!(any(windows, target_vendor = "apple"));

/// A large read stops this often to report progress and to see whether it has been cancelled.
const PIECE: u64 = 8 << 20;

pub(super) struct Files {
    root: PathBuf,
    names: Names,
    /// Whether a save has been written here, or that of a generated asset read.
    has_saves: AtomicBool,
}

pub(super) struct Opened {
    pub(super) file: File,
    pub(super) metadata: Metadata,
    /// The real name, if it had to be looked for.
    pub(super) actual: Option<String>,
}

impl Files {
    pub(super) fn new(root: &Path) -> Self {
        let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
        let root = std::path::absolute(root).unwrap_or_else(|_| root.into());
        Self { root, names: Names::default(), has_saves: AtomicBool::new(false) }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        let check_case = IGNORES_CASE && (read.has_strict_names() || cfg!(debug_assertions));
        // Looking for a near name lists the folder again after every save, however large it is.
        let Opened { file, metadata, actual } = if read.needs_exact_name() {
            check_name(read.path(), ErrorKind::NotFound)?;
            let opened = self.open_exactly(read.path())?.ok_or_else(|| self.missing())?;
            self.has_saves.store(true, Relaxed);
            opened
        } else {
            self.open(read.path(), check_case)?
        };
        if let Some(actual) = actual {
            read.found_as(&actual)?;
        }
        let span = read.span(metadata.len())?;
        let len = span.end - span.start;
        read.reserve(len)?;
        let mut bytes = Vec::new();
        usize::try_from(len).ok().and_then(|len| bytes.try_reserve_exact(len).ok()).ok_or_else(
            || SourceError::new(ErrorKind::TooLarge, format!("could not allocate {len} bytes")),
        )?;
        let mut done = 0;
        while done < len {
            if done > 0 {
                read.progress(done);
                read.reserve(len)?;
            }
            let piece = (len - done).min(PIECE) as usize;
            match append(&file, span.start + done, piece, &mut bytes)? {
                0 => {
                    return Err(SourceError::new(
                        ErrorKind::Transient,
                        "it shrank while it was read",
                    ));
                }
                count => done += count as u64,
            }
        }
        Ok(bytes.into())
    }

    pub(super) fn reader(&self, name: &str) -> Result<Reader, SourceError> {
        let name = canonical(name)?;
        let Opened { file, metadata, .. } = self.open(&name, false)?;
        Ok(Reader::new(OpenFile { file: Mutex::new(file), len: metadata.len() }))
    }

    /// `name` is canonical.
    pub(super) fn save(&self, name: &str, bytes: &[u8]) -> Result<(), SourceError> {
        check_name(name, ErrorKind::InvalidName)?;
        if let Some(error) = self.lost_saves() {
            return Err(error);
        }
        let saved = replace(&self.join(name), bytes);
        self.has_saves.fetch_or(saved.is_ok(), Relaxed);
        saved.map_err(|error| {
            let message = format!("cannot save in {}: {error}", self.root.display());
            // A folder that is missing here is no reason to ask another mount.
            let kind =
                if is_missing(&error) { ErrorKind::Io } else { failed_to_open(error).kind() };
            SourceError::new(kind, message)
        })
    }

    pub(super) fn list(
        &self,
        folder: &str,
        found: &mut dyn FnMut(&str),
    ) -> Result<(), SourceError> {
        let top = if folder.is_empty() {
            self.root.clone()
        } else {
            let folder = canonical(folder)?;
            check_name(&folder, ErrorKind::NotFound)?;
            let actual = self.names.find(&self.root, &folder)?;
            self.join(actual.as_deref().unwrap_or(&folder))
        };
        if fs::metadata(&top).is_err_and(|error| is_missing(&error)) {
            return Err(self.missing());
        }
        for entry in WalkDir::new(top).follow_links(true).min_depth(1) {
            let entry = match entry {
                Ok(entry) => entry,
                // A link that leads in a circle or nowhere, or a file that has just been renamed.
                Err(error) if error.io_error().is_none_or(is_missing) => {
                    log::warn!("left out of a list: {error}");
                    continue;
                }
                Err(error) => return Err(SourceError::new(ErrorKind::Io, error.to_string())),
            };
            let is_unfinished = entry.file_name().to_string_lossy().starts_with(UNFINISHED);
            if !entry.file_type().is_file() || is_unfinished {
                continue;
            }
            match entry.path().strip_prefix(&self.root).ok().and_then(Path::to_str) {
                Some(name) => found(&name.replace(MAIN_SEPARATOR, "/")),
                None => {
                    log::warn!("{:?} is left out of a list: its name is not Unicode", entry.path())
                }
            }
        }
        Ok(())
    }

    /// `name` is canonical.
    pub(super) fn open(&self, name: &str, check_case: bool) -> Result<Opened, SourceError> {
        check_name(name, ErrorKind::NotFound)?;
        if !check_case && let Some(opened) = self.open_exactly(name)? {
            return Ok(opened);
        }
        let opened = match self.names.find(&self.root, name)? {
            Some(actual) => {
                let opened = self.open_exactly(&actual)?;
                opened.map(|opened| Opened { actual: Some(actual), ..opened })
            }
            // The listing may be a moment old, so it cannot prove that the file is missing.
            None if check_case => self.open_exactly(name)?,
            None => None,
        };
        opened.ok_or_else(|| self.missing())
    }

    /// `None` if nothing has this name.
    fn open_exactly(&self, name: &str) -> Result<Option<Opened>, SourceError> {
        let path = self.join(name);
        let file = match open_without_waiting(&path) {
            Ok(file) => file,
            Err(error) if is_missing(&error) => return Ok(None),
            // A socket does not open at all, and the system's error does not say why.
            Err(error) => {
                return Err(match fs::metadata(&path) {
                    Ok(metadata) if !metadata.is_file() => not_a_file(metadata.file_type()),
                    _ => failed_to_open(error),
                });
            }
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(not_a_file(metadata.file_type()));
        }
        Ok(Some(Opened { file, metadata, actual: None }))
    }

    fn join(&self, name: &str) -> PathBuf {
        let mut path = PathBuf::with_capacity(self.root.as_os_str().len() + 1 + name.len());
        path.push(&self.root);
        path.push(name);
        path
    }

    /// If a drive with saves is pulled out, its files must not count as missing. Their assets would
    /// be made anew, and later be saved over the real ones.
    fn lost_saves(&self) -> Option<SourceError> {
        (self.has_saves.load(Relaxed) && !self.root.is_dir()).then(|| {
            let message = format!("the folder {}, which has saves, is gone", self.root.display());
            SourceError::new(ErrorKind::Transient, message)
        })
    }

    fn missing(&self) -> SourceError {
        if let Some(error) = self.lost_saves() {
            return error;
        }
        let what = if self.root.is_dir() { "no such file in" } else { "there is no folder" };
        SourceError::new(ErrorKind::NotFound, format!("{what} {}", self.root.display()))
    }
}

fn canonical(name: &str) -> Result<AssetPath, SourceError> {
    AssetPath::new(name)
        .map_err(|error| SourceError::new(ErrorKind::InvalidName, error.to_string()))
}

/// A name that no file here can have is an error of this `kind`. To a read it is just not found,
/// since a pack that is mounted below may well have it.
fn check_name(name: &str, kind: ErrorKind) -> Result<(), SourceError> {
    if cfg!(windows) && name.split('/').any(is_special_on_windows) {
        return Err(SourceError::new(kind, "Windows gives this name another meaning"));
    }
    Ok(())
}

/// A plain open of a FIFO waits for a writer. The flag that prevents this has no effect on the reads
/// of a regular file, and it saves asking for the file's type first.
fn open_without_waiting(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(
        &mut options,
        libc::O_NONBLOCK | libc::O_NOCTTY,
    );
    options.read(true).open(path)
}

fn not_a_file(kind: FileType) -> SourceError {
    if kind.is_dir() {
        // A lower mount may have a file of this name.
        return SourceError::new(ErrorKind::NotFound, "it is a folder, not a file");
    }
    let message = "it is a FIFO, a device or a socket; only regular files can be loaded";
    SourceError::new(ErrorKind::Unsupported, message)
}

fn failed_to_open(error: io::Error) -> SourceError {
    // ENFILE and EMFILE: descriptors come free again.
    if cfg!(unix) && matches!(error.raw_os_error(), Some(23 | 24)) {
        return SourceError::new(ErrorKind::Transient, error.to_string());
    }
    error.into()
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
