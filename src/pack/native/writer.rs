//! Making packs.

use crate::pack::entry::LOCAL_HEADER;
use alloc::{boxed::Box, collections::BTreeMap, format, string::String, vec, vec::Vec};
use core::fmt;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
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

/// Writes a [`Pack`](crate::assets::Pack), from a tool or a build script.
///
/// The same files always give the same bytes, whatever their dates, permissions or order.
///
/// ```no_run
/// framemill::assets::PackWriter::new()
///     .folder("", "assets")?
///     .retain(|path| !path.ends_with(".blend"))
///     .deflate(|path| path.ends_with(".gltf"))
///     .write("game.pak")?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use]
pub struct PackWriter {
    files: BTreeMap<AssetPath, Content>,
    deflate: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl PackWriter {
    /// A pack with no files, which stores what it is given.
    pub fn new() -> Self {
        Self { files: BTreeMap::new(), deflate: Box::new(|_| false) }
    }

    /// Adds every file under `folder`, following links, below `prefix`, which is empty for the
    /// root. A file replaces one added earlier under the same path.
    ///
    /// # Errors
    ///
    /// If the folder cannot be listed, a link leads in a circle, or a name is not a valid path.
    pub fn folder(mut self, prefix: &str, folder: impl AsRef<Path>) -> io::Result<Self> {
        let mut pending = vec![(String::from(prefix), PathBuf::from(folder.as_ref()), Vec::new())];
        while let Some((prefix, folder, mut ancestors)) = pending.pop() {
            let real = fs::canonicalize(&folder).map_err(at(&folder))?;
            if ancestors.contains(&real) {
                return Err(at(&folder)(invalid("it links to a folder that contains it")));
            }
            ancestors.push(real);
            for child in fs::read_dir(&folder).map_err(at(&folder))? {
                let file = child.map_err(at(&folder))?.path();
                let name = file
                    .file_name()
                    .and_then(|name| name.to_str())
                    .filter(|name| !name.contains('\\'));
                let name = name.ok_or_else(|| {
                    at(&file)(invalid("names must be Unicode, with no backslash"))
                })?;
                let path = format!("{prefix}/{name}");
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

    /// Writes the pack beside `target` and then renames it, so a reader sees the old pack or the
    /// new one, and a failure leaves the old one. An old pack is not packed into the new one.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or the pack cannot be written. The error names the file.
    pub fn write(&self, target: impl AsRef<Path>) -> io::Result<()> {
        static WRITES: AtomicUsize = AtomicUsize::new(0);
        let target = target.as_ref();
        let mut draft = target.as_os_str().to_os_string();
        draft.push(format!(".{}-{}.tmp", std::process::id(), WRITES.fetch_add(1, Relaxed)));
        let file = File::create_new(&draft).map_err(at(target))?;
        let result = self.write_entries(BufWriter::new(&file), fs::canonicalize(target).ok());
        let result = result.and_then(|()| file.sync_all());
        drop(file);
        result.and_then(|()| fs::rename(&draft, target)).map_err(at(target)).inspect_err(|_| {
            // The first error is the one worth reporting.
            let _ = fs::remove_file(&draft);
        })
    }

    /// Writes the pack to a stream.
    ///
    /// # Errors
    ///
    /// As [`write`](Self::write).
    pub fn write_to(&self, output: impl Write) -> io::Result<()> {
        self.write_entries(output, None)
    }

    fn write_entries(&self, output: impl Write, old_pack: Option<PathBuf>) -> io::Result<()> {
        let mut archive = ZipArchiveWriter::new(output);
        archive.set_comment(COMMENT);
        let mut buffer = vec![0; 64 << 10];
        for (path, content) in &self.files {
            let mut add = |input: &mut dyn Read| {
                add_entry(&mut archive, path, input, (self.deflate)(path), &mut buffer)
            };
            match content {
                Content::Bytes(bytes) => {
                    add(&mut &bytes[..]).map_err(at(path.as_str().as_ref()))?
                }
                Content::File(file)
                    if old_pack.is_some() && fs::canonicalize(file).ok() == old_pack => {}
                Content::File(file) => {
                    File::open(file).and_then(|mut input| add(&mut input)).map_err(at(file))?
                }
            }
        }
        archive.finish().map_err(Error::other)?.flush()
    }
}

fn add_entry(
    archive: &mut ZipArchiveWriter<impl Write>,
    path: &str,
    input: &mut dyn Read,
    deflate: bool,
    buffer: &mut [u8],
) -> io::Result<()> {
    if path.contains(':') {
        return Err(invalid("a name in a ZIP archive cannot contain a colon"));
    }
    // After the header and name come the field's id and length, and the alignment.
    let unpadded = archive.stream_offset() + (LOCAL_HEADER + path.len() + 6) as u64;
    let mut padding = ALIGNMENT.to_le_bytes().to_vec();
    padding.resize(2 + (unpadded.next_multiple_of(ALIGNMENT.into()) - unpadded) as usize, 0);
    let entry = archive.new_file(EntryPath::conformant(path));
    let entry = entry.unix_permissions(0o100_644).last_modified(UtcDateTime::from_unix(DATE));
    let entry = if deflate {
        entry.compression_method(CompressionMethod::DEFLATE)
    } else {
        entry.extra_field(PADDING, &padding, Header::LOCAL).map_err(Error::other)?
    };
    let (mut entry, _) = entry.start().map_err(Error::other)?;

    let mut compressor = deflate.then(Box::<CompressorOxide>::default);
    if let Some(compressor) = &mut compressor {
        compressor.set_format_and_level(miniz_oxide::DataFormat::Raw, 6);
    }
    let (mut crc, mut size) = (crc32fast::Hasher::new(), 0);
    loop {
        // Full chunks, so that the compressed bytes do not depend on how the reads fell.
        let limit = buffer.len() as u64;
        let count = io::copy(&mut input.take(limit), &mut &mut *buffer)?;
        let (chunk, is_last) = (&buffer[..count as usize], count < limit);
        crc.update(chunk);
        size += count;
        match &mut compressor {
            Some(compressor) => compress(compressor, chunk, is_last, &mut entry)?,
            None => entry.write_all(chunk)?,
        }
        if is_last {
            let descriptor = DataDescriptorOutput::new(crc.finalize(), size);
            return entry.finish(descriptor).map(drop).map_err(Error::other);
        }
    }
}

fn compress(
    compressor: &mut CompressorOxide,
    chunk: &[u8],
    is_last: bool,
    output: &mut impl Write,
) -> io::Result<()> {
    let flush = if is_last { TDEFLFlush::Finish } else { TDEFLFlush::None };
    let mut written = Ok(());
    let (status, used) = compress_to_output(compressor, chunk, flush, |bytes| {
        written = output.write_all(bytes);
        written.is_ok()
    });
    written?;
    match status {
        TDEFLStatus::Okay | TDEFLStatus::Done if used == chunk.len() => Ok(()),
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
