//! Giving each worker a core, and reporting what the system granted.
//!
//! A *core* is what the system numbers and runs one thread on. With simultaneous multithreading,
//! several are *siblings* on one *physical core*, and slow each other down.

mod choice;
#[cfg_attr(all(feature = "pin", windows), path = "windows.rs")]
#[cfg_attr(all(feature = "pin", unix, not(target_vendor = "apple")), path = "unix.rs")]
#[cfg_attr(
    any(not(feature = "pin"), target_vendor = "apple", not(any(unix, windows))),
    path = "unsupported.rs"
)]
mod system;

use crate::platform::lock;
use std::fmt;
use std::sync::Mutex;

/// The core of every pinned worker of the process, so that two pools do not choose the same.
static TAKEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Where a pool's workers were pinned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pinning {
    cores: Vec<Option<usize>>,
}

impl Pinning {
    pub(crate) fn new(cores: Vec<Option<usize>>) -> Self {
        Self { cores }
    }

    /// Each worker's core, by the system's number; `None` if it is not pinned.
    pub fn cores(&self) -> &[Option<usize>] {
        &self.cores
    }
}

impl fmt::Display for Pinning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pinned = self.cores.iter().flatten().count();
        write!(f, "{pinned} of {} workers pinned", self.cores.len())
    }
}

/// What the builder was asked for.
#[derive(Clone, Debug, Default)]
#[cfg_attr(not(feature = "pin"), allow(dead_code, reason = "only that feature can ask"))]
pub(crate) enum Wanted {
    #[default]
    Unpinned,
    FreeCores,
    Listed(Vec<usize>),
}

impl Wanted {
    /// Takes a core for each of the first workers, as far as the cores go.
    pub(crate) fn take(&self, workers: usize) -> Vec<Pin> {
        // One lock covers the choice and the taking, as another pool may be starting too.
        let mut taken = lock(&TAKEN);
        let cores = match self {
            Self::Unpinned => Vec::new(),
            Self::FreeCores => choice::choose(&system::allowed(), &taken, system::current()),
            Self::Listed(cores) => cores.clone(),
        };
        let cores = &cores[..workers.min(cores.len())];
        taken.extend(cores);
        cores.iter().map(|&core| Pin { core }).collect()
    }
}

/// One worker's hold on a core. Dropping it lets later pools choose that core.
pub(crate) struct Pin {
    core: usize,
}

impl Pin {
    /// Pins the calling thread. It gives the core up if the system refuses.
    pub(crate) fn apply(self) -> Option<Self> {
        system::pin_this_thread(self.core).then_some(self)
    }

    pub(crate) fn core(&self) -> usize {
        self.core
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        // Lists may name a core twice, so only one of its entries is this pin's.
        let mut taken = lock(&TAKEN);
        let entry = taken.iter().position(|&core| core == self.core);
        taken.swap_remove(entry.expect("a pin's core is listed until the pin drops"));
    }
}
