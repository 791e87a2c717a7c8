//! When the budget is promised to hold, and the check that it does.

use super::world::{FILES, Name, Variant, World};
use crate::assets::{Memory, Size, Stats};
use alloc::collections::BTreeSet;

pub(super) const MEMORIES: [Memory; 2] = [Memory::Ram, Memory::Gpu];

pub(super) fn fits(size: Size, budget: Size) -> bool {
    size - budget == Size::ZERO
}

fn larger(first: Size, second: Size) -> Size {
    first + (second - first)
}

/// The most that `roots` and all they need can take, with one load's working bytes.
///
/// The model does not know which version of a file is in memory, so it takes the largest, and the
/// dependencies of them all. `copies` is 2 while old and new values may be in memory together.
pub(super) fn requirement(world: &World, roots: &[Name], copies: u32) -> Size {
    let needs = roots.iter().flat_map(|root| world.history(root.file)).flat_map(|file| &file.needs);
    let needed = world.reach(needs.copied(), |file, next| next.extend(&file.needs));
    let needed = (0..FILES).filter(|&file| needed[file]);
    let mut wholes: BTreeSet<Name> = roots.iter().map(|root| root.whole()).collect();
    wholes.extend(needed.map(|file| Name { file, variant: Variant::Default, part: None }));

    let mut resident = Size::ZERO;
    let mut working = 0;
    for whole in wholes {
        let mut largest = Size::ZERO;
        for file in world.history(whole.file) {
            let mut kept = kept_by(whole, file.size);
            let mut reserved = file.scratch + file.size;
            for (index, part) in file.parts.iter().enumerate() {
                let size = part.map_or(0, |part| part.size);
                kept += kept_by(Name { part: Some(index), ..whole }, size);
                reserved += size;
            }
            let further = file.further.into_iter().flat_map(|further| world.history(further));
            let further_len = further.map(|further| further.len).max().unwrap_or(0);
            largest = larger(largest, kept);
            working = working.max(file.len + further_len + reserved);
        }
        resident += largest;
    }
    (0..copies).fold(Size::ram(working), |sum, _| sum + resident)
}

fn kept_by(name: Name, bytes: u64) -> Size {
    if name.is_finished() { Size::gpu(bytes) } else { Size::ram(bytes) }
}

/// Panics if a step took the charge higher while over the budget. To stay over it is no fault,
/// because an insert or a lowered budget may have put it there.
pub(super) fn assert_no_overrun(before: &Stats, after: &Stats) {
    for memory in MEMORIES {
        for (old, new) in [(before.charged, after.charged), (before.peak, after.peak)] {
            let allowed = old.get(memory).max(after.budget.get(memory));
            assert!(new.get(memory) <= allowed, "the budget was passed: {before:?} to {after:?}");
        }
    }
}
