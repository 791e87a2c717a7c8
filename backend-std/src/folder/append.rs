//! Reads a part of a file onto the end of a vector.
//!
//! Sound because the system writes only into the vector's spare capacity, and the length grows by
//! just the bytes that it wrote.

#![cfg_attr(target_os = "linux", allow(unsafe_code))]

use std::fs::File;
use std::io;

/// Appends up to `most` bytes from `offset`, for which `bytes` must have the capacity. Returns how
/// many that was: 0 only at the end of the file.
///
/// It makes one system call, where the portable way makes one to seek, one for the first 8 KiB and
/// one for each doubling of that.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(super) fn append(
    file: &File,
    offset: u64,
    most: usize,
    bytes: &mut Vec<u8>,
) -> io::Result<usize> {
    use std::os::fd::AsRawFd;

    let offset = libc::off_t::try_from(offset).map_err(io::Error::other)?;
    loop {
        let spare = &mut bytes.spare_capacity_mut()[..most];
        // SAFETY: `spare` has room for `most` bytes, and the file is open.
        let count =
            unsafe { libc::pread(file.as_raw_fd(), spare.as_mut_ptr().cast(), most, offset) };
        if let Ok(count) = usize::try_from(count) {
            // SAFETY: the call has filled `count` bytes of `spare`, and no more than `most`.
            unsafe { bytes.set_len(bytes.len() + count) };
            return Ok(count);
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub(super) fn append(
    mut file: &File,
    offset: u64,
    most: usize,
    bytes: &mut Vec<u8>,
) -> io::Result<usize> {
    use std::io::{Read, Seek, SeekFrom};

    // A file is opened for one read, so it is still at its start when that is asked for.
    if offset > 0 {
        file.seek(SeekFrom::Start(offset))?;
    }
    // The limit saves the system call that would find the end of the file.
    file.take(most as u64).read_to_end(bytes)
}
