//! The runner itself.

use crate::board;
use core::cell::Cell;
use cortex_m::interrupt::{self, Mutex};
use cortex_m_semihosting::hprintln;
use embedded_alloc::TlsfHeap;
use framemill::{Pool, jobs::Config};
use framemill_acceptance::{Backend, Counting, HeapStats};

#[global_allocator]
static HEAP: Counting<TlsfHeap> = Counting::new(TlsfHeap::empty());
static RUNNING: Mutex<Cell<&str>> = Mutex::new(Cell::new(""));

struct BareMetal;

impl Backend for BareMetal {
    fn pool_with(&self, config: Config) -> Pool {
        Pool::single_threaded(board::now, config)
    }

    fn is_small(&self) -> bool {
        true
    }

    fn heap(&self) -> &HeapStats {
        &HEAP.stats
    }

    fn digest(&self, name: &str, value: u64) {
        hprintln!("digest {} {:016x}", name, value);
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    board::start(&HEAP.inner);
    for case in framemill_acceptance::cases() {
        interrupt::free(|section| RUNNING.borrow(section).set(case.name));
        (case.run)(&BareMetal);
        hprintln!("case {} ... ok", case.name);
    }
    board::exit(true)
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    hprintln!("{}", panic);
    hprintln!("case {} ... FAILED", interrupt::free(|section| RUNNING.borrow(section).get()));
    board::exit(false)
}
