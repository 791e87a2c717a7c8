//! All that framemill needs of a board: a heap and a clock. This one is QEMU's mps2-an386.
//!
//! Sound because the linker script places nothing in the PSRAM, and taking the peripherals lets
//! `start` give it to a heap only once.

#![allow(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::exception;
use cortex_m_semihosting::{debug, hprintln};
use embedded_alloc::TlsfHeap;

const PSRAM: usize = 0x2100_0000;
const PSRAM_BYTES: usize = 16 << 20;
const CYCLES_A_MILLISECOND: u32 = 25_000;

static MILLISECONDS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn start(heap: &TlsfHeap) {
    let mut timer = cortex_m::Peripherals::take().expect("the board starts once").SYST;
    // SAFETY: see the top of this file.
    unsafe { heap.init(PSRAM, PSRAM_BYTES) };
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CYCLES_A_MILLISECOND - 1);
    timer.enable_interrupt();
    timer.enable_counter();
}

pub(crate) fn now() -> Duration {
    Duration::from_millis(MILLISECONDS.load(Relaxed).into())
}

/// Ends QEMU with an exit status.
pub(crate) fn exit(succeeded: bool) -> ! {
    loop {
        debug::exit(if succeeded { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}

#[exception]
fn SysTick() {
    MILLISECONDS.fetch_add(1, Relaxed);
}

#[exception]
unsafe fn HardFault(frame: &cortex_m_rt::ExceptionFrame) -> ! {
    hprintln!("hard fault: {:?}", frame);
    exit(false)
}
