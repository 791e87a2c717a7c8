//! A `bcryptprimitives.dll` for Wine 8, which has none. Rust's standard library takes its random
//! numbers from there, so without it no Rust program starts.
//!
//! Sound because the buffer is only passed on, with the caller's promise about it.

#![cfg(windows)]
#![allow(unsafe_code)]

use windows_sys::Win32::Security::Authentication::Identity::RtlGenRandom;

/// Fills a buffer with random bytes, and returns zero if it could not.
///
/// # Safety
/// `buffer` must have room for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn ProcessPrng(buffer: *mut u8, len: usize) -> i32 {
    let Ok(len) = u32::try_from(len) else { return 0 };
    // SAFETY: the caller's promise is the same.
    i32::from(unsafe { RtlGenRandom(buffer.cast(), len) })
}
