//! One pool on two Cortex-M33 cores, with no operating system. `backend.rs` is the part that is
//! about framemill; `board.rs` and `section.rs` are what a chip's support crate would supply.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
extern crate alloc;

#[cfg(target_os = "none")]
mod backend;
#[cfg(target_os = "none")]
mod board;
#[cfg(target_os = "none")]
mod firmware;
#[cfg(target_os = "none")]
mod section;

#[cfg(not(target_os = "none"))]
fn main() {
    eprintln!("This is firmware: `cargo xtask test dual-core` runs it in QEMU.");
}
