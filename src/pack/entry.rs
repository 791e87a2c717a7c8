//! One file of an archive: where its data is, and how to turn that back into the file.

use super::damaged;
use super::raw::{LOCAL_HEADER, LOCAL_SIGNATURE, local_length, read_array, zeroed};
use alloc::{boxed::Box, format, vec};
use core::ops::Range;
use framemill_core::assets::{Bytes, ErrorKind, ReadAt, Reader, SourceError};
use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};
use rawzip::{CompressionMethod, ZipFileHeaderRecord};

/// Deflate can make no more than this many bytes from one.
const GREATEST_RATIO: u64 = 1032;
/// How far back deflate can refer.
const WINDOW: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) header: u64,
    pub(super) packed_size: u64,
    pub(super) size: u64,
    pub(super) crc: u32,
    pub(super) method: CompressionMethod,
    pub(super) is_encrypted: bool,
    pub(super) is_link: bool,
}

impl Entry {
    /// `prefix` is the bytes before the archive that the record's offset does not count.
    pub(super) fn new(record: &ZipFileHeaderRecord<'_>, prefix: u64) -> Self {
        Self {
            header: record.local_header_offset().saturating_add(prefix),
            packed_size: record.compressed_size_hint(),
            size: record.uncompressed_size_hint(),
            crc: record.crc32(),
            method: record.compression_method(),
            is_encrypted: record.flags().is_encrypted(),
            is_link: record.mode().is_symlink(),
        }
    }

    pub(super) fn is_stored(&self) -> bool {
        self.method == CompressionMethod::STORE
    }

    /// Refuses what cannot be read, before anything is reserved for it.
    pub(super) fn check(&self) -> Result<(), SourceError> {
        let is_possible = if self.is_stored() {
            self.size == self.packed_size
        } else {
            self.size / GREATEST_RATIO <= self.packed_size
        };
        let unsupported = if self.is_encrypted {
            "the entry is encrypted; make the pack without a password".into()
        } else if self.is_link {
            "the entry is a symbolic link; pack the file it points to".into()
        } else if !self.is_stored() && self.method != CompressionMethod::DEFLATE {
            let (name, id) =
                (self.method.name().unwrap_or("an unknown method"), self.method.as_u16());
            format!("the entry is compressed with {name} (method {id}); store or deflate it")
        } else if !is_possible {
            let Self { size, packed_size, .. } = self;
            return Err(damaged(format_args!(
                "{packed_size} bytes cannot hold the entry's {size}"
            )));
        } else {
            return Ok(());
        };
        Err(SourceError::new(ErrorKind::Unsupported, unsupported))
    }

    /// The bytes of `archive` that [`unpack`](Self::unpack) needs in order to make `span`.
    pub(super) fn locate(
        &self,
        archive: &impl ReadAt,
        span: &Range<u64>,
    ) -> Result<Range<u64>, SourceError> {
        let header = read_array::<LOCAL_HEADER>(archive, self.header)?;
        if !header.starts_with(LOCAL_SIGNATURE) {
            return Err(damaged("the entry is not where the directory says"));
        }
        let start = self.header + local_length(&header);
        match start.checked_add(self.packed_size).filter(|&end| end <= archive.size()) {
            Some(_) if self.is_stored() => Ok(start + span.start..start + span.end),
            Some(end) => Ok(start..end),
            None => Err(damaged("the entry runs past the end")),
        }
    }

    /// Makes `span` of the file. The checksum covers the whole file, so it is verified unless only
    /// a part of a stored entry was read.
    pub(super) fn unpack(&self, data: Bytes, span: Range<u64>) -> Result<Bytes, SourceError> {
        let is_whole = span == (0..self.size);
        let (bytes, crc) = match (self.is_stored(), is_whole) {
            (true, false) => return Ok(data),
            (true, true) => (data.clone(), crc32fast::hash(&data)),
            (false, _) => self.inflate(&data, span, is_whole)?,
        };
        if crc == self.crc { Ok(bytes) } else { Err(damaged("the entry fails its checksum")) }
    }

    fn inflate(
        &self,
        mut data: &[u8],
        span: Range<u64>,
        is_whole: bool,
    ) -> Result<(Bytes, u32), SourceError> {
        let mut wanted = zeroed(span.end - span.start)?;
        let mut inflater = Box::<DecompressorOxide>::default();
        let broken = || damaged("the entry's compressed data is invalid");
        if is_whole {
            let flags = inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
            let (status, _, made) = decompress(&mut inflater, data, &mut wanted, 0, flags);
            let crc = crc32fast::hash(&wanted);
            let is_done = status == TINFLStatus::Done && made == wanted.len();
            return if is_done { Ok((wanted.into(), crc)) } else { Err(broken()) };
        }
        // The file passes through a window, and only the span is kept.
        let mut window = vec![0; WINDOW];
        let mut crc = crc32fast::Hasher::new();
        let mut position = 0;
        loop {
            let (status, used, made) = decompress(&mut inflater, data, &mut window, 0, 0);
            data = &data[used..];
            crc.update(&window[..made]);
            let (from, to) = (span.start.max(position), span.end.min(position + made as u64));
            if from < to {
                wanted[(from - span.start) as usize..(to - span.start) as usize]
                    .copy_from_slice(&window[(from - position) as usize..(to - position) as usize]);
            }
            position += made as u64;
            match status {
                TINFLStatus::Done if position == self.size => {
                    return Ok((wanted.into(), crc.finalize()));
                }
                TINFLStatus::HasMoreOutput if made == WINDOW && position <= self.size => {}
                _ => return Err(broken()),
            }
        }
    }

    /// A reader of this entry alone.
    pub(super) fn open(&self, archive: &Reader) -> Result<Reader, SourceError> {
        self.check()?;
        if !self.is_stored() {
            let message = "a deflated entry cannot be read in pieces; store it in the pack instead";
            return Err(SourceError::new(ErrorKind::Unsupported, message));
        }
        Ok(archive.window(self.locate(archive, &(0..self.size))?))
    }
}
