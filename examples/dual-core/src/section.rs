//! The critical section that guards the heap and the console. Masking interrupts, which is enough on
//! one core, would not keep the other out, so it also takes a spin lock.
//!
//! Sound because only the core that has swapped its number into `OWNER` is inside, with its
//! interrupts masked.

#![allow(unsafe_code)]

use crate::board;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use cortex_m::{interrupt, register::primask};

const NOBODY: usize = usize::MAX;
static OWNER: AtomicUsize = AtomicUsize::new(NOBODY);

/// What `acquire` found, and so what `release` has to undo.
const NESTED: u32 = 0;
const INTERRUPTS_WERE_ON: u32 = 1;
const INTERRUPTS_WERE_OFF: u32 = 2;

struct BothCores;
critical_section::set_impl!(BothCores);

// SAFETY: see the top of this file. The lock's acquire and release order the sections.
unsafe impl critical_section::Impl for BothCores {
    unsafe fn acquire() -> u32 {
        let core = board::core();
        // Only this core stores its own number, so it cannot see that by mistake.
        if OWNER.load(Relaxed) == core {
            return NESTED;
        }
        let were_on = primask::read().is_active();
        interrupt::disable();
        while OWNER.compare_exchange_weak(NOBODY, core, Acquire, Relaxed).is_err() {
            core::hint::spin_loop();
        }
        if were_on { INTERRUPTS_WERE_ON } else { INTERRUPTS_WERE_OFF }
    }

    unsafe fn release(found: u32) {
        if found != NESTED {
            OWNER.store(NOBODY, Release);
        }
        if found == INTERRUPTS_WERE_ON {
            // SAFETY: the outermost section has ended.
            unsafe { interrupt::enable() };
        }
    }
}
