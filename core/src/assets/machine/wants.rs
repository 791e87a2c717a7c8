//! Ranks: who wants what, and how a record's stage follows.

use super::graph::{Edge, Tie};
use super::load::Step;
use super::queue::Entry;
use super::{Machine, Notice, Stage};
use crate::assets::key::{Key, TypeInfo};
use crate::assets::node::Hold;
use crate::assets::rank::{Class, Rank};
use crate::assets::request::Spec;
use crate::assets::{AssetError, AssetPath, BoxError, ErrorKind, Size, UntypedId};
use alloc::format;
use alloc::vec::Vec;
use core::cmp::Reverse;

impl Machine {
    pub(crate) fn request(&mut self, spec: &Spec) -> Hold {
        let index = self.intern_spec(spec);
        let hold = self.hold(index, Rank::new(Class::Required, spec.priority));
        self.settle();
        hold
    }

    /// Makes a record with no file that wants `members`, and lists their ids.
    pub(crate) fn group(
        &mut self,
        name: &AssetPath,
        members: &mut dyn Iterator<Item = &Spec>,
        rank: Rank,
        ids: &mut Vec<UntypedId>,
    ) -> Hold {
        let index = self.create(&Key::new(name.clone(), TypeInfo::of::<()>()), None, None);
        self.records[index].stage = Stage::Group;
        let hold = self.hold(index, rank);
        for spec in members {
            let member = self.intern_spec(spec);
            self.link(index, member, Tie::Lists);
            ids.push(self.records[member].node().id);
        }
        self.settle();
        hold
    }

    pub(crate) fn upgrade(&mut self, id: UntypedId, ty: Option<&TypeInfo>) -> Option<Hold> {
        let record = &self.records[self.resolve(id)?];
        if record.stage == Stage::Group || ty.is_some_and(|ty| ty != record.key().ty) {
            return None;
        }
        let priority = if record.own == Rank::LOWEST { 0 } else { record.own.priority() };
        let hold = self.hold(id.index, Rank::new(Class::Required, priority));
        self.settle();
        Some(hold)
    }

    pub(crate) fn retain(&mut self, id: UntypedId) -> Result<(), AssetError> {
        let hold = self.upgrade(id, None).ok_or_else(|| stale(id))?;
        self.retained.entry(id.index).or_insert((0, hold)).0 += 1;
        Ok(())
    }

    pub(crate) fn release(&mut self, id: UntypedId) -> Result<(), AssetError> {
        let index = self.resolve(id).ok_or_else(|| stale(id))?;
        match self.retained.get_mut(&index) {
            Some((1, _)) => drop(self.retained.remove(&index)),
            Some((count, _)) => *count -= 1,
            None => {
                let message = "released more often than it was retained";
                return Err(self.error(index, ErrorKind::NotHeld, message));
            }
        }
        Ok(())
    }

    pub(super) fn hold(&mut self, index: u32, rank: Rank) -> Hold {
        let record = &mut self.records[index];
        let hold = Hold::acquire_quietly(record.node(), rank);
        record.own = hold.node().wish();
        self.mark_stale(index, true);
        hold
    }

    pub(crate) fn hear_handles(&mut self) {
        let mut heard = Vec::new();
        self.nodes.inbox.drain(|node| {
            let held = node.holders() > 0;
            let wish = node.wish();
            if !held {
                node.forget_wish();
            }
            heard.push((node, if held { wish } else { wish.with_class(Class::Unwanted) }));
        });
        // The inbox is a stack, and eviction goes by the order of release.
        for (node, own) in heard.into_iter().rev() {
            if let Some(index) = self.resolve(node.id) {
                self.records[index].own = own;
                self.mark_stale(index, true);
                self.eviction.set(index, None);
            } else {
                // It was listed while its record was being forgotten, and may hold a user's settings.
                self.trash(node, Size::ZERO);
            }
        }
    }

    /// Brings every rank up to date, and then every stage.
    pub(super) fn settle(&mut self) {
        loop {
            while let Some(index) = self.stale.pop_front() {
                self.rerank(index);
            }
            let Some(index) = self.touched.pop_front() else { return };
            self.reconcile(index);
        }
    }

    pub(super) fn mark_stale(&mut self, index: u32, may_rise: bool) {
        let stale = &mut self.records[index].stale;
        if stale.is_none() {
            self.stale.push_back(index);
        }
        *stale = Some(may_rise || *stale == Some(true));
    }

    fn rerank(&mut self, index: u32) {
        let record = &mut self.records[index];
        let (before, may_rise) = (record.rank, record.stale.take() == Some(true));
        let mut rank = record.own;
        if record.reloading {
            rank = rank.max(before.with_class(Class::Required));
        }
        for (_, edge) in self.graph.up(index).take_while(|(_, edge)| edge.rank().is_wanted()) {
            if !may_rise && rank >= before {
                break;
            }
            rank = rank.max(edge.rank());
        }
        record.rank = rank;
        self.touched.push_back(index);
        if rank == before {
            return;
        }
        let mut next = self.graph.first_down(index);
        while let Some(edge) = next {
            self.pass_rank(edge);
            next = self.graph.next_down(edge);
        }
        match self.records[index].stage {
            Stage::Queued if rank.is_wanted() => self.push_queue(index),
            _ => self.reorder(index),
        }
    }

    pub(super) fn pass_rank(&mut self, edge: u32) {
        let before = self.graph.edges[edge];
        let (parent, child) = (&self.records[before.parent], &self.records[before.child]);
        let rank = match before.tie {
            Tie::Likes => parent.rank.min(parent.rank.with_class(Class::Optional)),
            // A whole that is being reloaded needs its part; ranks must not go round.
            Tie::Follows if child.reloading => Rank::LOWEST,
            _ => parent.rank,
        };
        let raises = rank.is_wanted() && rank > child.rank;
        self.graph.set_rank(edge, rank);
        if raises {
            self.mark_stale(before.child, true);
        } else if rank < before.rank() {
            self.withdraw(&before, rank);
        }
    }

    /// An edge now passes less than it did.
    fn withdraw(&mut self, before: &Edge, now: Rank) {
        let child = &mut self.records[before.child];
        if before.rank().is_wanted() && before.rank() >= child.rank {
            if !child.own.is_wanted() {
                child.own = now.with_class(Class::Unwanted);
            }
            self.mark_stale(before.child, false);
        }
    }

    /// Starts or stops whatever the record's rank calls for.
    fn reconcile(&mut self, index: u32) {
        let record = &mut self.records[index];
        self.stirred = true;
        match (record.stage, record.rank.is_wanted()) {
            (Stage::Unloaded, true) => self.enqueue(index),
            (Stage::Ready, false) if record.hash.is_none() && self.graph.pins(index) == 0 => {
                self.evict(index)
            }
            (Stage::Ready, _) | (_, true) => {}
            (stage, false) => {
                match stage {
                    Stage::Queued => self.stats.queued -= 1,
                    Stage::Loading => self.abort(index),
                    Stage::Failed => self.unfail(index),
                    _ => {}
                }
                if stage != Stage::Group {
                    self.records[index].stage = Stage::Unloaded;
                }
                self.unlink(index, |_| true);
                if self.is_vacant(index) {
                    self.vacant.push(index);
                }
            }
        }
        self.relist(index);
    }

    pub(super) fn unfail(&mut self, index: u32) {
        if let Some(error) = self.errors.remove(&index) {
            self.notices.push(Notice::Unfailed(index));
            self.trash(error, Size::ZERO);
        }
    }

    fn enqueue(&mut self, index: u32) {
        let record = &self.records[index];
        if let Err(error) = self.config.limits.check_path(record.key().path) {
            self.fail(index, error, None);
        } else if let Some(error) = record.node().invalid() {
            self.fail(index, self.error(index, ErrorKind::InvalidName, error), None);
        } else if record.key().label().is_some() {
            self.records[index].stage = Stage::Loading;
            self.follow(index);
        } else {
            self.records[index].stage = Stage::Queued;
            self.stats.queued += 1;
            self.push_queue(index);
        }
    }

    fn push_queue(&mut self, index: u32) {
        let record = &self.records[index];
        let (path, id) =
            (Reverse(record.node().to_key().path), Reverse(record.node().id.to_bits()));
        self.queue.push(Entry { rank: record.rank, path, id });
        if self.queue.len() > 2 * self.stats.queued + 64 {
            self.queue.retain(|entry| self.records[entry.index()].is_queued_as(entry));
        }
    }

    /// Keeps the record in the eviction order for just as long as it could give way.
    pub(super) fn relist(&mut self, index: u32) {
        let record = &self.records[index];
        let gives_way = !record.rank.is_required()
            && self.graph.pins(index) == 0
            && match &record.load {
                Some(load) => !load.charge.is_zero() || load.step == Step::Waiting,
                None => record.stage == Stage::Ready,
            };
        self.eviction.set(index, gives_way.then_some(record.rank));
    }

    /// Adds an edge. The caller has ruled out a cycle.
    pub(super) fn link(&mut self, parent: u32, child: u32, tie: Tie) -> u32 {
        let edge = self.graph.add(parent, child, tie);
        if tie == Tie::Needs {
            self.eviction.set(child, None);
        }
        self.pass_rank(edge);
        edge
    }

    /// Adds a declared dependency, and returns whether it is new.
    pub(super) fn declare(&mut self, parent: u32, child: u32) -> bool {
        if self.graph.down(parent).any(|edge| edge.child == child && edge.tie == Tie::Declares) {
            return false;
        }
        let linked = self.break_cycle(parent, child, Tie::Declares);
        match linked {
            Ok(_) => drop(self.link(parent, child, Tie::Declares)),
            Err(ref error) => self.fail(parent, error.clone(), None),
        }
        self.touched.push_back(child);
        linked.is_ok()
    }

    /// Returns whether an edge may be added. A cycle through an optional dependency is opened
    /// there; any other is an error that names the loop.
    pub(super) fn break_cycle(
        &mut self,
        parent: u32,
        child: u32,
        tie: Tie,
    ) -> Result<bool, AssetError> {
        while let Some(path) = self.graph.path(child, parent) {
            if tie == Tie::Likes {
                return Ok(false);
            }
            if let Some(weak) = path.iter().find(|edge| edge.tie == Tie::Likes) {
                // The id in that parent's value stays good while the child is held for other reasons.
                self.unlink(weak.parent, |edge| edge.child == weak.child && edge.tie == Tie::Likes);
                continue;
            }
            let mut message = format!("dependency cycle: {}", self.records[parent].node().title());
            for member in [child].into_iter().chain(path.iter().map(|edge| edge.child)) {
                let node = self.records[member].node();
                message += " -> ";
                message += &node.title();
                // Mending any file of the loop mends this asset.
                self.inputs.entry(parent).or_default().push(node.to_key().path);
            }
            return Err(self.error(parent, ErrorKind::Cycle, message));
        }
        Ok(true)
    }

    /// Removes the edges of `parent` that `doomed` picks.
    pub(super) fn unlink(&mut self, parent: u32, doomed: impl FnMut(&mut Edge) -> bool) {
        let mut removed = Vec::new();
        self.graph.remove(parent, doomed, &mut removed);
        for edge in removed {
            self.withdraw(&edge, edge.rank());
            if edge.tie == Tie::Needs {
                self.unpin(edge.child);
            } else {
                self.touched.push_back(edge.child);
            }
        }
    }

    pub(super) fn unpin(&mut self, index: u32) {
        self.graph.unpin(index);
        self.touched.push_back(index);
        if self.graph.pins(index) == 0 && !self.records[index].rank.is_wanted() {
            // It was released no later than the cached parent that has just gone.
            self.relist(index);
            self.eviction.age(index);
        }
    }

    pub(super) fn error(
        &self,
        index: u32,
        kind: ErrorKind,
        error: impl Into<BoxError>,
    ) -> AssetError {
        AssetError::new(&self.records[index].node().title(), kind, error)
    }
}

impl super::Record {
    pub(super) fn is_queued_as(&self, entry: &Entry) -> bool {
        self.stage == Stage::Queued
            && self.rank == entry.rank
            && self.node().id.to_bits() == entry.id.0
    }
}

fn stale(id: UntypedId) -> AssetError {
    let name = AssetPath::unchecked(&format!("asset {:#x}", id.to_bits()));
    AssetError::new(&name, ErrorKind::NotHeld, "the id is stale: its asset was released")
}
