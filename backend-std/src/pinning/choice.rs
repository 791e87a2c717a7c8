//! Which cores a pool takes when it is given no list.

use std::collections::HashMap;

/// A core that the caller may use.
#[derive(Clone, Copy)]
pub(super) struct Core {
    pub(super) number: usize,
    /// The number of its first sibling, which may be itself. It stands for the physical core.
    pub(super) physical: usize,
}

/// The cores for workers, best first. It leaves out those that are `taken`, and one for the caller.
pub(super) fn choose(allowed: &[Core], taken: &[usize], current: Option<usize>) -> Vec<usize> {
    let (mut busy, mut free): (Vec<Core>, Vec<Core>) =
        allowed.iter().partition(|core| taken.contains(&core.number));
    if free.is_empty() {
        return Vec::new();
    }
    // The caller keeps the core that it is on, if that is free. Linux can leave a caller on a
    // pinned worker's core for seconds, with another core idle.
    let callers = free.iter().position(|core| Some(core.number) == current).unwrap_or(0);
    busy.push(free.remove(callers));

    let mut threads_on: HashMap<usize, usize> = HashMap::new();
    for core in busy {
        *threads_on.entry(core.physical).or_default() += 1;
    }
    // A core is the better, the fewer threads its physical core will have before it.
    let mut ranked = Vec::new();
    for core in free {
        let threads = threads_on.entry(core.physical).or_default();
        ranked.push((*threads, core.number));
        *threads += 1;
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, number)| number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn eight_cores(physical: fn(usize) -> usize) -> Vec<Core> {
        (0..8).map(|number| Core { number, physical: physical(number) }).collect()
    }

    #[test]
    fn siblings_come_last_however_they_are_numbered() {
        let adjacent = eight_cores(|number| number / 2 * 2);
        assert_eq!(choose(&adjacent, &[], Some(3)), [0, 4, 6, 1, 2, 5, 7]);
        let apart = eight_cores(|number| number % 4);
        assert_eq!(choose(&apart, &[], Some(5)), [0, 2, 3, 1, 4, 6, 7]);
    }

    #[test]
    fn a_second_pool_avoids_the_first_and_its_siblings() {
        let cores = eight_cores(|number| number / 2 * 2);
        assert_eq!(choose(&cores, &[2, 4], Some(0)), [6, 1, 3, 5, 7]);
    }

    #[test]
    fn the_last_free_core_is_the_callers_wherever_it_is_now() {
        let cores = &eight_cores(|number| number)[..3];
        assert_eq!(choose(cores, &[1], Some(1)), [2]);
        assert_eq!(choose(cores, &[1, 2], Some(1)), [0; 0]);
        assert_eq!(choose(cores, &[0, 1, 2], None), [0; 0]);
    }
}
