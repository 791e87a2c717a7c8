//! The mount table at one moment, and which mount is asked for a path next.

use super::{Save, SaveSink, Source};
use crate::assets::{AssetPath, ErrorKind, SourceError};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::ops::Deref;

/// Added to the id of a sink, which so counts as later than every plain mount.
const SINKS: u32 = 1 << 31;

/// The table at one moment. Cloning copies nothing, and a clone never changes.
#[derive(Clone, Default)]
pub(crate) struct Route(pub(super) Arc<Table>);

#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) id: u32,
    pub(crate) prefix: AssetPath,
    pub(crate) source: Arc<Mounted>,
}

pub(crate) enum Mounted {
    Source(Box<dyn Source>),
    Sink(Box<dyn SaveSink>),
}

impl Mounted {
    pub(crate) fn save(&self, save: Save) {
        match self {
            Self::Sink(sink) => sink.save(save),
            Self::Source(_) => unreachable!("saves are routed only to sinks"),
        }
    }
}

impl Deref for Mounted {
    type Target = dyn Source;

    fn deref(&self) -> &dyn Source {
        match self {
            Self::Source(source) => &**source,
            Self::Sink(sink) => &**sink,
        }
    }
}

#[derive(Default)]
pub(super) struct Table {
    /// In the order of their ids: oldest first, and sinks last.
    mounts: Vec<Mount>,
    /// Positions in `mounts`, sorted by prefix without regard to ASCII case, and then by id.
    by_prefix: Vec<usize>,
    next_id: u32,
    removals: u32,
}

impl Route {
    /// Above the id of every mount.
    pub(crate) const TOP: u32 = u32::MAX;

    /// In the reverse of the order in which they are asked for a file.
    pub(crate) fn mounts(&self) -> &[Mount] {
        &self.0.mounts
    }

    /// The mount with this id, unless it has been removed.
    pub(crate) fn get(&self, id: u32) -> Option<&Mount> {
        self.0.position(id).map(|position| &self.0.mounts[position])
    }

    /// How many mounts have ever been removed.
    pub(crate) fn removals(&self) -> u32 {
        self.0.removals
    }

    /// The latest mount older than `below` that covers `path`, and the length of its prefix.
    pub(crate) fn next(&self, path: &AssetPath, below: u32) -> Option<(&Mount, usize)> {
        let table = &*self.0;
        let older = table.mounts.partition_point(|mount| mount.id < below);
        // Most tables have all their mounts at the root, so the latest is usually the answer.
        let latest = table.mounts[..older].last()?;
        if let Some(offset) = path.below(&latest.prefix) {
            return Some((latest, offset));
        }
        // Only a mount at the root or at one of the path's own folders can cover it.
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let covering = folders.chain([""]).filter_map(|folder| table.latest_at(folder, below));
        let mount = covering.max_by_key(|mount| mount.id)?;
        Some((mount, path.below(&mount.prefix)?))
    }

    /// The mount that a save goes to. It is the one that a read asks first.
    pub(crate) fn sink_for(&self, path: &AssetPath) -> Option<&Mount> {
        self.next(path, Self::TOP).map(|(mount, _)| mount).filter(|mount| mount.id >= SINKS)
    }

    pub(crate) fn uncovered() -> SourceError {
        SourceError::new(ErrorKind::NotFound, "no source is mounted over this path")
    }
}

impl Table {
    /// Changes with every mount and unmount.
    pub(super) fn version(&self) -> u32 {
        self.next_id.wrapping_add(self.removals)
    }

    /// Whether [`add`](Self::add) would allocate nothing.
    pub(super) fn has_room(&self) -> bool {
        self.mounts.len() < self.mounts.capacity().min(self.by_prefix.capacity())
    }

    /// The capacity doubles, so that a run of mounts copies the table only a few times.
    pub(super) fn copy_with_room(&self) -> Self {
        let capacity = 2 * self.mounts.len() + 1;
        let mut mounts = Vec::with_capacity(capacity);
        mounts.extend_from_slice(&self.mounts);
        let mut by_prefix = Vec::with_capacity(capacity);
        by_prefix.extend_from_slice(&self.by_prefix);
        Self { mounts, by_prefix, next_id: self.next_id, removals: self.removals }
    }

    /// Returns the new mount's id.
    pub(super) fn add(&mut self, prefix: AssetPath, source: Arc<Mounted>) -> u32 {
        debug_assert!(self.has_room());
        let id = self.next_id + if let Mounted::Sink(_) = *source { SINKS } else { 0 };
        self.next_id += 1;
        let added = self.mounts.partition_point(|mount| mount.id < id);
        let place = self.count_before(&prefix, id);
        // Only a plain mount that comes after a sink moves any others.
        if added < self.mounts.len() {
            self.by_prefix.iter_mut().filter(|at| **at >= added).for_each(|at| *at += 1);
        }
        self.by_prefix.insert(place, added);
        self.mounts.insert(added, Mount { id, prefix, source });
        id
    }

    pub(super) fn remove(&mut self, id: u32) -> Option<Mount> {
        let removed = self.position(id)?;
        self.removals += 1;
        self.by_prefix.retain(|&position| position != removed);
        for position in &mut self.by_prefix {
            if *position > removed {
                *position -= 1;
            }
        }
        Some(self.mounts.remove(removed))
    }

    fn position(&self, id: u32) -> Option<usize> {
        self.mounts.binary_search_by_key(&id, |mount| mount.id).ok()
    }

    /// The latest mount older than `below` whose prefix is `folder`.
    fn latest_at(&self, folder: &str, below: u32) -> Option<&Mount> {
        let position = *self.by_prefix[..self.count_before(folder, below)].last()?;
        Some(&self.mounts[position]).filter(|mount| mount.prefix.eq_ignore_ascii_case(folder))
    }

    /// Where a mount with this prefix and id belongs in `by_prefix`.
    fn count_before(&self, prefix: &str, id: u32) -> usize {
        self.by_prefix.partition_point(|&position| {
            let mount = &self.mounts[position];
            compare_ignoring_case(&mount.prefix, prefix).then(mount.id.cmp(&id)).is_lt()
        })
    }
}

fn compare_ignoring_case(left: &str, right: &str) -> Ordering {
    let lower = |byte: u8| byte.to_ascii_lowercase();
    left.bytes().map(lower).cmp(right.bytes().map(lower))
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::assets::{MemorySource, Mounts};

    #[test]
    fn the_search_agrees_with_a_walk_through_every_mount() {
        let prefixes = ["", "a", "A", "a/b", "A/B", "a/b/c", "ab", "a.b", "b", "é", "É"];
        let paths = ["a", "x", "a/x", "a/B/x", "A/b/c/x", "a/b/c", "ab/x", "é/x", "c/a/x"];
        let mounts = Mounts::new();
        let mut ids = Vec::new();
        for step in 0..60 {
            let prefix = prefixes[step * 7 % prefixes.len()];
            let mount = if step % 4 == 1 { Mounts::mount_sink } else { Mounts::mount };
            ids.push(mount(&mounts, prefix, MemorySource::new()).unwrap());
            if step % 3 == 2 {
                assert!(mounts.unmount(ids.remove(step * 5 % ids.len())));
            }
            let route = mounts.route();
            for path in paths.map(|path| AssetPath::new(path).unwrap()) {
                for below in (0..=step as u32).flat_map(|id| [id, id + SINKS]).chain([Route::TOP]) {
                    let mut older = route.mounts().iter().rev().filter(|mount| mount.id < below);
                    let walked = older.find_map(|at| Some((at.id, path.below(&at.prefix)?)));
                    let found = route.next(&path, below).map(|(at, offset)| (at.id, offset));
                    assert_eq!(found, walked, "{path} below {below}");
                }
            }
        }
    }

    #[test]
    fn a_route_stays_as_it_was_and_the_version_moves_on() {
        let mounts = Mounts::new();
        let empty = mounts.version();
        let id = mounts.mount("a", MemorySource::new()).unwrap();
        let mounted = mounts.version();
        let before = mounts.route();
        assert!(mounted != empty && !mounts.has_unmounted());

        assert!(mounts.unmount(id) && !mounts.unmount(id));
        assert!(![empty, mounted].contains(&mounts.version()) && mounts.has_unmounted());
        assert!(before.get(0).is_some() && before.removals() == 0);
        assert!(mounts.route().get(0).is_none() && mounts.route().removals() == 1);
    }
}
