//! Cores on Linux, Android and the BSDs. Only the first two tell of siblings and of the current core.

use super::choice::Core;
use core_affinity::CoreId;
use std::fs;

/// The cores that the calling thread may use.
pub(super) fn allowed() -> Vec<Core> {
    let ids = core_affinity::get_core_ids().unwrap_or_default();
    let describe = |CoreId { id }| Core { number: id, physical: first_sibling(id).unwrap_or(id) };
    ids.into_iter().map(describe).collect()
}

fn first_sibling(core: usize) -> Option<usize> {
    let path = format!("/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list");
    first_of_list(&fs::read_to_string(path).ok()?)
}

/// The kernel writes a list in rising order, as `0,4` or `0-1`.
fn first_of_list(list: &str) -> Option<usize> {
    list.trim_end().split([',', '-']).next()?.parse().ok()
}

/// The core that this thread last ran on.
pub(super) fn current() -> Option<usize> {
    let stat = fs::read_to_string("/proc/thread-self/stat").ok()?;
    // It is field 39; the second, a name in brackets, may hold anything.
    stat.rsplit_once(')')?.1.split_whitespace().nth(39 - 3)?.parse().ok()
}

/// Returns whether the system agreed.
pub(super) fn pin_this_thread(core: usize) -> bool {
    // A number that the system's set of cores has no bit for would panic in the call.
    fits_in_a_set(core) && core_affinity::set_for_current(CoreId { id: core })
}

#[cfg(any(target_os = "linux", target_os = "android"))]
fn fits_in_a_set(core: usize) -> bool {
    core < 8 * size_of::<libc::cpu_set_t>()
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
fn fits_in_a_set(core: usize) -> bool {
    allowed().iter().any(|allowed| allowed.number == core)
}

#[cfg(test)]
mod tests {
    use super::first_of_list;

    #[test]
    fn every_form_of_sibling_list_is_read() {
        let lists = ["12\n", "2,66\n", "10-11\n", ""];
        assert_eq!(lists.map(first_of_list), [Some(12), Some(2), Some(10), None]);
    }
}
