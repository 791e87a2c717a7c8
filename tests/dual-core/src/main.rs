//! Runs the acceptance suite on two Cortex-M33 cores, with the backend of `examples/dual-core`. A
//! failure stops the run.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
extern crate alloc;

#[cfg(target_os = "none")]
#[path = "../../../examples/dual-core/src/backend.rs"]
mod backend;
#[cfg(target_os = "none")]
#[path = "../../../examples/dual-core/src/board.rs"]
mod board;
#[cfg(target_os = "none")]
mod runner;
#[cfg(target_os = "none")]
#[path = "../../../examples/dual-core/src/section.rs"]
mod section;

#[cfg(not(target_os = "none"))]
fn main() {
    eprintln!("This is firmware: `cargo xtask test dual-core` runs it in QEMU.");
}
