//! Loading again what a changed file went into, and swapping it all at once.

use super::graph::Tie;
use super::load::Step;
use super::{Machine, Stage};
use crate::assets::{AssetPath, ErrorKind};
use alloc::collections::BTreeSet;
use alloc::vec::Vec;

impl Machine {
    /// Reloads whatever read a file at or below one of `changed`, and all that depends on that.
    ///
    /// What is required keeps its value until the whole batch is ready. The rest is dropped, and
    /// loads afresh if it is still wanted, so that a reload never doubles the cache.
    pub(crate) fn reload(&mut self, changed: &BTreeSet<AssetPath>) {
        let affected = self.affected_by(changed);
        for &index in &affected {
            let record = &mut self.records[index];
            match record.stage {
                Stage::Ready if record.rank.is_required() => {
                    if !core::mem::replace(&mut record.reloading, true) {
                        self.reloading.push(index);
                    }
                    self.abort(index);
                    self.unlink(index, |edge| {
                        edge.awaited = false;
                        edge.fresh || edge.tie == Tie::Follows
                    });
                }
                Stage::Ready => self.evict(index),
                Stage::Loading => self.unload(index),
                Stage::Failed => {
                    record.stage = Stage::Unloaded;
                    self.unfail(index);
                    self.unlink(index, |edge| edge.tie == Tie::Keeps);
                    self.touched.push_back(index);
                }
                _ => {}
            }
        }
        // A part follows its whole, which must have started by then.
        for parts in [false, true] {
            for &index in &affected {
                let record = &self.records[index];
                if record.stage == Stage::Ready && record.key().label().is_some() == parts {
                    if parts { self.follow(index) } else { self.start(index) }
                }
            }
        }
        self.settle();
    }

    fn affected_by(&self, changed: &BTreeSet<AssetPath>) -> Vec<u32> {
        let has_changed = |path: &str| {
            let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            ["", path].into_iter().chain(folders).any(|name| changed.contains(name))
        };
        let readers = self.records.iter().filter(|(index, record)| {
            record.hash.is_some()
                && !record.inserted
                && (has_changed(record.key().path)
                    || self
                        .inputs
                        .get(index)
                        .is_some_and(|inputs| inputs.iter().any(|input| has_changed(input))))
        });
        let mut affected: Vec<u32> = readers.map(|(index, _)| index).collect();
        let mut seen: BTreeSet<u32> = affected.iter().copied().collect();
        let mut next = 0;
        while let Some(&index) = affected.get(next) {
            next += 1;
            for (_, edge) in self.graph.up(index) {
                if matches!(edge.tie, Tie::Needs | Tie::Keeps) && seen.insert(edge.parent) {
                    affected.push(edge.parent);
                }
            }
        }
        affected
    }

    /// Publishes the batch once each of its loads is staged or has failed.
    pub(super) fn swap_reloaded(&mut self) {
        let is_done = |&index: &u32| self.records[index].step().is_none_or(|at| at == Step::Staged);
        if self.reloading.is_empty() || !self.reloading.iter().rev().all(is_done) {
            return;
        }
        // Dependents first, which is the order in which the old values are unloaded.
        for index in core::mem::take(&mut self.reloading).into_iter().rev() {
            self.publish(index, None);
            self.records[index].reloading = false;
            self.mark_stale(index, false);
        }
    }

    /// Fails the parts that wait for `whole`, which has got its value without being decoded.
    pub(super) fn dismiss_followers(&mut self, whole: u32) {
        let follows = self.graph.up(whole).filter(|(_, edge)| edge.tie == Tie::Follows);
        for part in follows.map(|(_, edge)| edge.parent).collect::<Vec<_>>() {
            let message = "its whole was inserted from code, and has no parts";
            self.fail(part, self.error(part, ErrorKind::NotFound, message), None);
        }
    }
}
