//! Counts primes on both cores.

use crate::{backend, board};
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use cortex_m_semihosting::hprintln;
use embedded_alloc::TlsfHeap;
use framemill::jobs::Config;

const LIMIT: usize = 200_000;

#[global_allocator]
static HEAP: TlsfHeap = TlsfHeap::empty();

#[cortex_m_rt::entry]
fn main() -> ! {
    board::start(&HEAP, backend::serve_pools);
    let pool = backend::pool(Config::new());

    let chunks = [AtomicU32::new(0), AtomicU32::new(0)];
    let count = |numbers: Range<usize>| {
        chunks[board::core()].fetch_add(1, Relaxed);
        numbers.filter(|&number| is_prime(number)).count()
    };
    let primes = pool.reduce(0..LIMIT, 1000, count, |a, b| a + b);

    hprintln!("{} primes below {}", primes, LIMIT);
    for (core, chunks) in chunks.into_iter().enumerate() {
        hprintln!("core {} took {} chunks", core, chunks.into_inner());
    }
    board::exit(true)
}

fn is_prime(number: usize) -> bool {
    number >= 2 && !(2..=number.isqrt()).any(|divisor| number.is_multiple_of(divisor))
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    hprintln!("core {}: {}", board::core(), panic);
    board::exit(false)
}
