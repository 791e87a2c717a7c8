//! QEMU's mps2-an521: a heap, a clock, and the start of the second core.
//!
//! Sound because the linker script places nothing in the heap's RAM or the second core's stack, and
//! taking the peripherals lets `start` give them out only once. The registers are the board's own.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::exception;
use cortex_m_semihosting::{debug, hprintln};
use embedded_alloc::TlsfHeap;

const HEAP_START: usize = 0x8000_0000;
const HEAP_BYTES: usize = 16 << 20;
const CYCLES_A_MILLISECOND: u32 = 20_000;

/// Each core reads its own number here.
const CPU_IDENTITY: *const usize = 0x5001_F000 as _;
/// Where the second core looks for its vector table as it starts.
const INITSVTOR1: *mut *const Vectors = 0x5002_1114 as _;
/// A core is held for as long as its bit here is set.
const CPUWAIT: *mut u32 = 0x5002_1118 as _;

/// The first core's timer counts for both.
static MILLISECONDS: AtomicU32 = AtomicU32::new(0);

/// The start of a vector table, which is all that a core with no interrupts reads.
#[repr(C, align(512))]
struct Vectors {
    stack: *const u8,
    reset: extern "C" fn() -> !,
    non_maskable_interrupt: extern "C" fn() -> !,
    hard_fault: extern "C" fn() -> !,
}

/// Called on the first core. The second then runs `second_main`.
pub(crate) fn start(heap: &TlsfHeap, second_main: extern "C" fn() -> !) {
    unsafe extern "C" {
        /// From `memory.x`.
        static _second_stack_start: u8;
    }

    let mut timer = cortex_m::Peripherals::take().expect("the board starts once").SYST;
    // SAFETY: see the top of this file.
    unsafe { heap.init(HEAP_START, HEAP_BYTES) };
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CYCLES_A_MILLISECOND - 1);
    timer.enable_interrupt();
    timer.enable_counter();

    let vectors = Box::leak(Box::new(Vectors {
        stack: &raw const _second_stack_start,
        reset: second_main,
        non_maskable_interrupt: second_core_fault,
        hard_fault: second_core_fault,
    }));
    // SAFETY: the table is never freed.
    unsafe { INITSVTOR1.write_volatile(vectors) };
    // The second core must see all of the above.
    cortex_m::asm::dsb();
    // SAFETY: that core has a stack of its own, and shares only what is `Sync`.
    unsafe { CPUWAIT.write_volatile(0) };
}

/// 0 or 1.
pub(crate) fn core() -> usize {
    // SAFETY: reading it has no effect.
    unsafe { CPU_IDENTITY.read_volatile() }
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
    hprintln!("hard fault on the first core: {:?}", frame);
    exit(false)
}

extern "C" fn second_core_fault() -> ! {
    hprintln!("hard fault on the second core");
    exit(false)
}
