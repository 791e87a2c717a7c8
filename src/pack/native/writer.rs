//! Making packs.

use super::{draft, zip64};
use crate::pack::raw::LOCAL_HEADER;
use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec, vec::Vec};
use core::{cell::Cell, fmt};
use framemill_core::assets::{AssetPath, Bytes};
use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, TDEFLStatus, compress_to_output};
use rawzip::{CompressionMethod, DataDescriptorOutput, Header, ZipArchiveWriter, path::EntryPath};
use rawzip::{extra_fields::ExtraFieldId, time::UtcDateTime};
use std::fs::{self, File};
use std::io::{self, BufWriter, Error, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

/// Stored data starts at a multiple of this: a cache line, and enough for any vector type.
const ALIGNMENT: u16 = 64;
/// The field that Android's zipalign pads with: the alignment, then zeros.
const PADDING: ExtraFieldId = ExtraFieldId::new(0xd935);
/// Noon on the first day that ZIP can express, so that it is valid in any time zone.
const DATE: i64 = 315_576_000;
const COMMENT: &str = "framemill pack 1";

enum Content {
    File(PathBuf),
    Bytes(Bytes),
}

impl Content {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::File(file) => Box::new(File::open(file)?),
            Self::Bytes(bytes) => Box::new(&bytes[..]),
        })
    }

    fn size(&self) -> io::Result<u64> {
        match self {
            Self::File(file) => Ok(fs::metadata(file)?.len()),
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
        }
    }

    /// Whether its entry needs Zip64 sizes, which the header must say before the data is written.
    fn is_large(&self, deflate: bool, buffer: &mut [u8]) -> io::Result<bool> {
        let size = self.size()?;
        // Deflate makes some data a little longer, so just under the limit only a trial can tell.
        if deflate && size < zip64::LARGE && size + size / 8 >= zip64::LARGE {
            let copied = copy(&mut self.open()?, &mut io::sink(), deflate, buffer, &mut |_| {})?;
            return Ok(copied.is_large());
        }
        Ok(size >= zip64::LARGE)
    }
}

/// Writes a [`Pack`](crate::assets::Pack), from a tool or a build script.
///
/// The same files always give the same bytes, whatever their dates, permissions or order.
///
/// ```
/// use framemill::assets::{Pack, PackWriter};
/// # let temporary = tempfile::tempdir()?;
/// # let root = temporary.path();
///
/// PackWriter::new()
///     .file("map.txt", "~".repeat(1000))?
///     .deflate(|path| path.ends_with(".txt"))
///     .write(root.join("game.pak"))?;
///
/// let pack = Pack::open(root.join("game.pak"))?;
/// assert!(pack.entries().all(|entry| entry.packed_size() < entry.size()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct PackWriter {
    files: BTreeMap<AssetPath, Content>,
    deflate: Box<dyn Fn(&str) -> bool + Send + Sync>,
    progress: Box<dyn Fn(u64, u64) + Send + Sync>,
}

impl PackWriter {
    /// A pack with no files, which stores what it is given.
    pub fn new() -> Self {
        Self { files: BTreeMap::new(), deflate: Box::new(|_| false), progress: Box::new(|_, _| {}) }
    }

    /// Adds every file under `folder`, following links, below `prefix`, which is empty for the
    /// root. A file replaces one added earlier under the same path. The drafts that interrupted
    /// writes leave, named `*.framemill-draft`, are left out.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// std::fs::write(root.join("1.txt"), "Harbour")?;
    /// let mut bytes = Vec::new();
    /// PackWriter::new().folder("maps", root)?.write_to(&mut bytes)?;
    /// assert!(Pack::new(bytes)?.paths().eq(["maps/1.txt"]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the folder cannot be listed, a link is broken or leads in a circle, something in it is
    /// neither a file nor a folder, or a name is not a valid path.
    pub fn folder(self, prefix: &str, folder: impl AsRef<Path>) -> io::Result<Self> {
        self.folder_where(prefix, folder, |_| true)
    }

    /// Like [`folder`](Self::folder), but asks `keep` about each file and folder, by its path in the
    /// pack. What it refuses is not looked at, so it may be something that could not be packed.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// std::fs::write(root.join("map.txt"), "Harbour")?;
    /// std::fs::write(root.join(".gitignore"), "*.pak")?;
    /// let writer = PackWriter::new().folder_where("", root, |path| !path.starts_with('.'))?;
    /// # let mut bytes = Vec::new();
    /// writer.write_to(&mut bytes)?;
    /// assert!(Pack::new(bytes)?.paths().eq(["map.txt"]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`folder`](Self::folder).
    pub fn folder_where(
        mut self,
        prefix: &str,
        folder: impl AsRef<Path>,
        mut keep: impl FnMut(&str) -> bool,
    ) -> io::Result<Self> {
        let mut pending = vec![(String::from(prefix), PathBuf::from(folder.as_ref()), Vec::new())];
        while let Some((prefix, folder, mut ancestors)) = pending.pop() {
            let real = fs::canonicalize(&folder).map_err(at(&folder))?;
            if ancestors.contains(&real) {
                return Err(at(&folder)(invalid("it links to a folder that contains it")));
            }
            ancestors.push(real);
            for child in fs::read_dir(&folder).map_err(at(&folder))? {
                let file = child.map_err(at(&folder))?.path();
                let name = file.file_name().unwrap_or_default();
                let path = format!("{prefix}/{}", name.display());
                if !keep(path.trim_start_matches('/')) {
                    continue;
                }
                let name = name.to_str().filter(|name| !name.contains('\\'));
                let name = name.ok_or_else(|| {
                    at(&file)(invalid("names must be Unicode, with no backslash"))
                })?;
                if draft::is_draft(name) {
                    continue;
                }
                let kind = fs::metadata(&file).map_err(at(&file))?.file_type();
                if kind.is_dir() {
                    pending.push((path, file, ancestors.clone()));
                } else if kind.is_file() {
                    let path = AssetPath::new(&path).map_err(|error| at(&file)(invalid(error)))?;
                    self.files.insert(path, Content::File(file));
                } else {
                    return Err(at(&file)(invalid("it is neither a file nor a folder")));
                }
            }
        }
        Ok(self)
    }

    /// Adds a file made by code.
    ///
    /// # Errors
    ///
    /// If `path` is not an [`AssetPath`].
    pub fn file(mut self, path: &str, bytes: impl Into<Bytes>) -> io::Result<Self> {
        let name = AssetPath::new(path).map_err(|error| at(path.as_ref())(invalid(error)))?;
        self.files.insert(name, Content::Bytes(bytes.into()));
        Ok(self)
    }

    /// Of the files added so far, keeps those whose paths `keep` accepts.
    pub fn retain(mut self, mut keep: impl FnMut(&str) -> bool) -> Self {
        self.files.retain(|path, _| keep(path));
        self
    }

    /// Chooses by path the files to deflate. The rest are stored, so they can be read in pieces and
    /// without a copy.
    pub fn deflate(self, choose: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { deflate: Box::new(choose), ..self }
    }

    /// Has `report` called during a write, with the bytes of the files that have been read so far,
    /// and the bytes of them all.
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(report), ..self }
    }

    /// Writes the pack beside `target` and then renames it, so a reader sees the old pack or the
    /// new one, and a failure leaves the old one. An old pack is not packed into the new one.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// let target = root.join("game.pak");
    /// PackWriter::new().file("old.txt", "")?.write(&target)?;
    /// assert!(PackWriter::new().file("bad:name", "")?.write(&target).is_err());
    /// assert!(Pack::open(&target)?.paths().eq(["old.txt"]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a file cannot be read, a name contains a colon, or the pack cannot be written. The error
    /// names the file.
    pub fn write(&self, target: impl AsRef<Path>) -> io::Result<()> {
        let target = target.as_ref();
        let (draft, file) = draft::create(target).map_err(at(target))?;
        let old_pack = fs::canonicalize(target).ok();
        let is_own_output = |file: &Path| {
            draft::is_older_draft(file, target)
                || (old_pack.is_some() && fs::canonicalize(file).ok() == old_pack)
        };
        let result = self.write_entries(BufWriter::new(&file), is_own_output);
        let result = result.and_then(|()| file.sync_all());
        drop(file);
        result.and_then(|()| fs::rename(&draft, target)).map_err(at(target)).inspect_err(|_| {
            // The first error is the one worth reporting.
            let _ = fs::remove_file(&draft);
        })
    }

    /// Writes the pack to a stream.
    ///
    /// ```
    /// # use framemill::assets::*;
    /// let mut bytes = Vec::new();
    /// PackWriter::new().file("b.txt", "")?.file("a.txt", "")?.write_to(&mut bytes)?;
    /// assert!(Pack::new(bytes)?.paths().eq(["a.txt", "b.txt"]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`write`](Self::write).
    pub fn write_to(&self, output: impl Write) -> io::Result<()> {
        self.write_entries(output, |_| false)
    }

    fn write_entries(&self, output: impl Write, skip: impl Fn(&Path) -> bool) -> io::Result<()> {
        let large_header = &Cell::new(None);
        let mut archive = ZipArchiveWriter::new(zip64::Output { inner: output, large_header });
        archive.set_comment(COMMENT);
        let mut entries = Vec::new();
        let mut total = 0;
        for (path, content) in &self.files {
            let origin = match content {
                Content::File(file) if skip(file) => continue,
                Content::File(file) => file,
                Content::Bytes(_) => Path::new(path.as_str()),
            };
            total += content.size().map_err(at(origin))?;
            entries.push((path, content, origin));
        }
        let mut done = 0;
        let mut advance = |bytes| {
            done += bytes;
            (self.progress)(done, total);
        };
        let mut buffer = vec![0; 64 << 10];
        for (path, content, origin) in entries {
            let deflate = (self.deflate)(path);
            add_entry(
                &mut archive,
                large_header,
                path,
                content,
                deflate,
                &mut buffer,
                &mut advance,
            )
            .map_err(at(origin))?;
        }
        archive.finish().map_err(Error::other)?.flush()
    }
}

fn add_entry(
    archive: &mut ZipArchiveWriter<impl Write>,
    large_header: &Cell<Option<usize>>,
    path: &str,
    content: &Content,
    deflate: bool,
    buffer: &mut [u8],
    advance: &mut dyn FnMut(u64),
) -> io::Result<()> {
    if path.contains(':') {
        return Err(invalid("a name in a ZIP archive cannot contain a colon"));
    }
    let is_large = content.is_large(deflate, buffer)?;
    // After the header and name come the extra fields, each with four bytes of id and length. The
    // padding field starts with two more, for the alignment.
    let fields = if is_large { 4 + zip64::FIELD.len() } else { 0 } + 4 + 2;
    let unpadded = archive.stream_offset() + (LOCAL_HEADER + path.len() + fields) as u64;
    let mut padding = ALIGNMENT.to_le_bytes().to_vec();
    padding.resize(2 + (unpadded.next_multiple_of(ALIGNMENT.into()) - unpadded) as usize, 0);
    let entry = archive.new_file(EntryPath::conformant(path));
    let mut entry = entry.unix_permissions(0o100_644).last_modified(UtcDateTime::from_unix(DATE));
    if is_large {
        large_header.set(Some(0));
        entry = entry
            .extra_field(ExtraFieldId::ZIP64, &zip64::FIELD, Header::LOCAL)
            .map_err(Error::other)?;
    }
    let entry = if deflate {
        entry.compression_method(CompressionMethod::DEFLATE)
    } else {
        entry.extra_field(PADDING, &padding, Header::LOCAL).map_err(Error::other)?
    };
    let (mut entry, _) = entry.start().map_err(Error::other)?;
    let copied = copy(&mut content.open()?, &mut entry, deflate, buffer, advance)?;
    if copied.is_large() != is_large {
        return Err(Error::other("its size changed while it was being packed"));
    }
    entry.finish(DataDescriptorOutput::new(copied.crc, copied.size)).map(drop).map_err(Error::other)
}

struct Copied {
    crc: u32,
    size: u64,
    packed_size: u64,
}

impl Copied {
    fn is_large(&self) -> bool {
        self.size.max(self.packed_size) >= zip64::LARGE
    }
}

fn copy(
    input: &mut impl Read,
    output: &mut impl Write,
    deflate: bool,
    buffer: &mut [u8],
    advance: &mut dyn FnMut(u64),
) -> io::Result<Copied> {
    let mut compressor = deflate.then(Box::<CompressorOxide>::default);
    if let Some(compressor) = &mut compressor {
        compressor.set_format_and_level(miniz_oxide::DataFormat::Raw, 6);
    }
    let mut crc = crc32fast::Hasher::new();
    let mut size = 0;
    let mut packed_size = 0;
    loop {
        // Full chunks, so that the compressed bytes do not depend on how the reads fell.
        let limit = buffer.len() as u64;
        let count = io::copy(&mut input.by_ref().take(limit), &mut &mut *buffer)?;
        let chunk = &buffer[..count as usize];
        let is_last = count < limit;
        crc.update(chunk);
        size += count;
        packed_size += match &mut compressor {
            Some(compressor) => compress(compressor, chunk, is_last, output)?,
            None => output.write_all(chunk).map(|()| count)?,
        };
        advance(count);
        if is_last {
            return Ok(Copied { crc: crc.finalize(), size, packed_size });
        }
    }
}

/// Returns how many bytes it wrote.
fn compress(
    compressor: &mut CompressorOxide,
    chunk: &[u8],
    is_last: bool,
    output: &mut impl Write,
) -> io::Result<u64> {
    let flush = if is_last { TDEFLFlush::Finish } else { TDEFLFlush::None };
    let mut written = Ok(());
    let mut count = 0;
    let (status, used) = compress_to_output(compressor, chunk, flush, |bytes| {
        count += bytes.len() as u64;
        written = output.write_all(bytes);
        written.is_ok()
    });
    written?;
    match status {
        TDEFLStatus::Okay | TDEFLStatus::Done if used == chunk.len() => Ok(count),
        _ => Err(Error::other("the compressor failed")),
    }
}

fn invalid(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("{why}"))
}

/// Adds a file's name to an error.
fn at(file: &Path) -> impl Fn(Error) -> Error {
    move |error| Error::new(error.kind(), format!("{}: {error}", file.display()))
}

impl Default for PackWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for PackWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PackWriter").field("files", &self.files.len()).finish_non_exhaustive()
    }
}
