//! Runs the acceptance suite on a Cortex-M4, on the board of `examples/bare-metal`. A failure stops
//! the run.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
#[path = "../../../examples/bare-metal/src/board.rs"]
mod board;
#[cfg(target_os = "none")]
mod runner;

#[cfg(not(target_os = "none"))]
fn main() {
    eprintln!("This is firmware: `cargo xtask test bare-metal` runs it in QEMU.");
}
