//! What a frame can read, and the checks that it is whole and never torn.

use super::loaders::{Data, Origin, Upload, shown};
use super::world::{FILES, OVERLAY, World};
use crate::assets::{Assets, UntypedId};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

/// A copy of every value that is ready.
#[derive(Default)]
pub(super) struct Frame(BTreeMap<UntypedId, Data>);

impl Frame {
    /// Checks what the manager shows now against this frame, which then becomes that.
    /// `arrivals` are the assets that have been loaded or inserted meanwhile.
    pub(super) fn advance(&mut self, assets: &Assets, arrivals: &[UntypedId], world: &World) {
        let mut changed = Vec::new();
        for &id in self.0.keys().chain(arrivals) {
            let old = self.0.get(&id);
            let Some(new) = shown(assets, id) else {
                changed.push(id);
                continue;
            };
            check_needs(assets, id, new);
            match old {
                Some(old) if old.decode == new.decode => self.check_needs_stayed(assets, new),
                // One that was evicted and loaded again, within a wait, has not been swapped.
                Some(old) if !arrivals.contains(&id) => {
                    check_saved_together(assets, old, new, world);
                    changed.push(id);
                }
                _ => changed.push(id),
            }
        }
        for id in changed {
            match shown(assets, id) {
                Some(data) => self.0.insert(id, data.clone()),
                None => self.0.remove(&id),
            };
        }
    }

    /// All that depends on a changed file reloads with it, so under an old value nothing is new.
    fn check_needs_stayed(&self, assets: &Assets, data: &Data) {
        for need in data.needs.iter().filter(|_| data.origin != Origin::Inserted) {
            let old = self.0.get(need).expect("an asset became ready with no event");
            let new = shown(assets, *need).unwrap();
            assert!(agree(old.origin, new.origin), "torn: {new:?} came in under {data:?}");
        }
    }

    /// Panics unless every value, held or not, is of the files as they are now.
    pub(super) fn assert_current(&self, world: &World) {
        self.0.values().for_each(|data| assert_current(data, world));
    }
}

/// An insert replaces a value without reloading what depends on it.
fn agree(first: Origin, second: Origin) -> bool {
    first == second || first == Origin::Inserted || second == Origin::Inserted
}

fn check_needs(assets: &Assets, id: UntypedId, data: &Data) {
    let saw = assets.get::<Upload>(id.typed()).map(|upload| &upload.saw);
    for (position, &need) in data.needs.iter().enumerate() {
        let Some(need) = shown(assets, need) else {
            panic!("a ready asset lacks its dependency {need:?}: {data:?}");
        };
        // An edited value stays, whatever becomes of its dependencies.
        let seen = saw.map(|saw| &saw[position]).into_iter().chain(data.awaited.get(position));
        for &saw in seen.filter(|_| data.origin != Origin::Inserted) {
            assert!(agree(saw, need.origin), "torn: {data:?} was made with {saw:?}, not {need:?}");
        }
    }
}

/// If two files were saved together, a dependent cannot swap ahead of its dependency.
fn check_saved_together(assets: &Assets, old: &Data, new: &Data, world: &World) {
    let version_of = |data: &Data| match data.origin {
        Origin::Read { version, .. } => Some(version),
        Origin::Inserted => None,
    };
    let Some(version) = version_of(new) else { return };
    let Some([own, other]) = world.file(version).replaced_together else { return };
    if version_of(old) != Some(own) {
        return;
    }
    for &need in new.needs.iter().filter(|need| old.needs.contains(need)) {
        let need = shown(assets, need).unwrap();
        assert_ne!(version_of(need), Some(other), "torn: {new:?} came in over {need:?}");
    }
}

pub(super) fn assert_current(data: &Data, world: &World) {
    let Origin::Read { version, further } = data.origin else { return };
    assert_eq!(Some(version), world.current(data.name.file), "stale: {data:?}");
    let current_further = world.file(version).further.and_then(|file| world.current(file));
    assert_eq!(further, current_further, "stale further file: {data:?}");
}

/// Panics if `data` or anything it needs was made from the overlay, apart from the `kept` files.
pub(super) fn assert_not_from_overlay(
    assets: &Assets,
    data: &Data,
    world: &World,
    kept: &[bool; FILES],
) {
    let Origin::Read { version, further } = data.origin else { return };
    if kept[data.name.file] {
        return;
    }
    for version in further.into_iter().chain([version]) {
        assert_ne!(world.file(version).disk, OVERLAY, "served from a removed mount: {data:?}");
    }
    for need in data.needs.iter().filter_map(|&need| shown(assets, need)) {
        assert_not_from_overlay(assets, need, world, kept);
    }
}
