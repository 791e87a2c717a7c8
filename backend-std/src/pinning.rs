//! Choosing a core for each worker, and reporting what the system granted.

use std::fmt;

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

/// The cores that workers may take.
#[derive(Default)]
pub(crate) struct Pins(Vec<usize>);

/// One worker's core, if it has one.
pub(crate) struct Pin(Option<usize>);

impl Pins {
    /// Lists the calling thread's cores (a pinned worker could list only its own), but for the one it
    /// is on. Linux can leave a caller on a pinned worker's core for seconds, with another core idle.
    pub(crate) fn allowed() -> Self {
        #[cfg(feature = "pin")]
        if let Some(cores) = core_affinity::get_core_ids() {
            let mut cores: Vec<usize> = cores.into_iter().map(|core| core.id).collect();
            let callers = current_core().filter(|core| cores.contains(core));
            let callers = callers.or(cores.first().copied());
            cores.retain(|&core| Some(core) != callers);
            return Self(cores);
        }
        Self::default()
    }

    pub(crate) fn for_worker(&self, index: usize) -> Pin {
        Pin(self.0.get(index).copied())
    }
}

/// The core that this thread last ran on, where Linux tells.
#[cfg(feature = "pin")]
fn current_core() -> Option<usize> {
    let stat = std::fs::read_to_string("/proc/thread-self/stat").ok()?;
    // It is field 39; the second, a name in brackets, may hold anything.
    stat.rsplit_once(')')?.1.split_whitespace().nth(39 - 3)?.parse().ok()
}

impl Pin {
    /// Pins the calling thread, and returns the core if the system agreed.
    pub(crate) fn apply(self) -> Option<usize> {
        let granted = self.0;
        #[cfg(feature = "pin")]
        let granted =
            granted.filter(|&id| core_affinity::set_for_current(core_affinity::CoreId { id }));
        granted
    }
}
