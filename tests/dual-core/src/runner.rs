//! The runner itself.

use crate::{backend, board};
use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use cortex_m_semihosting::hprintln;
use embedded_alloc::TlsfHeap;
use framemill::{Pool, jobs::Config};
use framemill_acceptance::{Backend, Case, Counting, HeapStats, cases};
use spin::mutex::SpinMutex;

#[global_allocator]
static HEAP: Counting<TlsfHeap> = Counting::new(TlsfHeap::empty());
static RUNNING: SpinMutex<&str> = SpinMutex::new("");

const OWN_CASES: &[Case] = cases![both_cores_run_jobs];

#[derive(Default)]
struct DualCore {
    /// Whether the running case has had a pool with the second core.
    has_shared: Cell<bool>,
}

impl Backend for DualCore {
    fn pool_with(&self, config: Config) -> Pool {
        let pool = backend::pool(config);
        if pool.workers() > 0 {
            self.has_shared.set(true);
        }
        pool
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

/// Each of two jobs waits for the hardware to have named both cores.
fn both_cores_run_jobs(backend: &dyn Backend) {
    let pool = backend.pool();
    assert_eq!(pool.workers(), 1, "an earlier pool has kept the second core");
    let has_run = [AtomicBool::new(false), AtomicBool::new(false)];
    pool.for_each(0..2, 1, |_| {
        has_run[board::core()].store(true, Relaxed);
        while !has_run.iter().all(|core| core.load(Relaxed)) {
            core::hint::spin_loop();
        }
    });
    assert_eq!(has_run.map(AtomicBool::into_inner), [true, true]);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    board::start(&HEAP.inner, backend::serve_pools);
    let mut on_both_cores = 0;
    // Ours come last, to show that every pool before them gave the second core back.
    for case in framemill_acceptance::cases().chain(OWN_CASES.iter().copied()) {
        *RUNNING.lock() = case.name;
        let backend = DualCore::default();
        (case.run)(&backend);
        on_both_cores += usize::from(backend.has_shared.get());
        hprintln!("case {} ... ok", case.name);
    }
    hprintln!("measured dual-core: {} cases had a pool on both cores", on_both_cores);
    board::exit(true)
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    hprintln!("core {}: {}", board::core(), panic);
    hprintln!("case {} ... FAILED", *RUNNING.lock());
    board::exit(false)
}
