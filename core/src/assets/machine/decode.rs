//! The second stage: lending loaders' futures to decoders, and taking in what they made.

use super::graph::Tie;
use super::load::{Attempt, Step};
use super::{Machine, Stage, Value};
use crate::assets::key::Key;
use crate::assets::registry::{DecodeFuture, Recipe};
use crate::assets::request::Spec;
use crate::assets::source::Payload;
use crate::assets::{AssetError, AssetPath, ErrorKind, Memory, Size, UntypedId};
use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;
use core::task::Poll;

pub(crate) enum Work {
    /// The asset's file, and the bytes charged for it.
    Start(Payload, u64),
    Resume(DecodeFuture),
}

/// A load on loan to a decoder, which must bring it back with `polled`.
pub(crate) struct Task {
    pub(crate) attempt: Attempt,
    pub(crate) key: Key,
    pub(crate) recipe: Recipe,
    pub(crate) work: Work,
}

pub(crate) enum Polled {
    /// The decoder ran out of time before it.
    Skipped(Work),
    Pending(Work),
    Done(Result<Decoded, AssetError>),
}

/// What a loader is awaiting from us.
pub(crate) enum Ask {
    Room(Size),
    File(AssetPath, Option<Range<u64>>),
}

pub(crate) struct Decoded {
    pub(crate) value: Value,
    pub(crate) size: Size,
    pub(crate) dependencies: Vec<(u32, Tie)>,
    pub(crate) parts: Vec<DecodedPart>,
}

impl Decoded {
    pub(crate) fn plain(value: Value, size: Size) -> Self {
        Self { value, size, dependencies: Vec::new(), parts: Vec::new() }
    }
}

pub(crate) struct DecodedPart {
    pub(crate) index: u32,
    pub(crate) recipe: Recipe,
    pub(crate) decoded: Decoded,
}

impl Machine {
    /// Lends up to `most` loads, leaving a share for the other decoders.
    pub(crate) fn take_tasks(&mut self, most: usize, tasks: &mut Vec<Task>) {
        let share = self.count(&[Step::Runnable]).div_ceil(self.decoders.max(1));
        while tasks.len() < most.min(share)
            && let Some((rank, attempt)) = self.runnable.pop()
        {
            let (attempt, index) = (attempt.0, attempt.0.index);
            if self.step_of(attempt) == Some(Step::Runnable) && self.records[index].rank == rank {
                self.set_step(index, Step::Running);
                let load = self.records[index].load_mut();
                let work = load.work.take().expect("a runnable load has work");
                load.woken = false;
                tasks.push(Task { attempt, key: load.key.clone(), recipe: load.recipe, work });
            }
        }
    }

    pub(crate) fn decoder_stopped(&mut self) {
        self.decoders -= 1;
    }

    pub(crate) fn polled(&mut self, attempt: Attempt, polled: Polled) {
        let index = attempt.index;
        if let Some(charge) = self.abandoned.remove(&attempt) {
            return self.notices.push(super::Notice::Trash(Box::new(polled), charge));
        }
        self.set_step(index, Step::Suspended);
        let load = self.records[index].load_mut();
        match polled {
            Polled::Skipped(work) => {
                load.work = Some(work);
                self.set_step(index, Step::Runnable);
            }
            Polled::Pending(work) => {
                load.work = Some(work);
                match load.ask.take().map(|ask| *ask) {
                    Some(Ask::Room(want)) => self.block(index, want, Step::Runnable),
                    Some(Ask::File(path, range)) => {
                        let inputs = self.inputs.entry(index).or_default();
                        if inputs.last() != Some(&path) {
                            inputs.push(path.clone());
                        }
                        load.input = Some(Box::new((path, range)));
                        self.set_step(index, Step::Readable);
                    }
                    None if load.woken => self.set_step(index, Step::Runnable),
                    None => {}
                }
            }
            Polled::Done(Ok(decoded)) => self.commit(index, decoded),
            Polled::Done(Err(error)) => self.fail(index, error, None),
        }
    }

    /// A future that is not ours wants the loader polled again.
    pub(crate) fn wake(&mut self, attempt: Attempt) {
        match self.step_of(attempt) {
            Some(Step::Suspended) => self.set_step(attempt.index, Step::Runnable),
            Some(Step::Running) => self.records[attempt.index].load_mut().woken = true,
            _ => {}
        }
    }

    /// For a running loader. `None` means that its attempt has been given up.
    pub(crate) fn poll_reserve(&mut self, attempt: Attempt, size: Size) -> Option<Poll<()>> {
        self.step_of(attempt)?;
        let want = self.records[attempt.index].load().used + size;
        let granted = self.try_charge(attempt.index, want);
        let load = self.records[attempt.index].load_mut();
        if granted {
            load.used = want;
            return Some(Poll::Ready(()));
        }
        load.ask = Some(Box::new(Ask::Room(want)));
        Some(Poll::Pending)
    }

    /// For a running loader: asks for a file if `ask` is given, and else takes the answer.
    pub(crate) fn poll_file(
        &mut self,
        attempt: Attempt,
        ask: Option<Ask>,
    ) -> Option<Poll<Result<Payload, AssetError>>> {
        self.step_of(attempt)?;
        let load = self.records[attempt.index].load_mut();
        let delivery = load.delivery.take();
        match ask {
            Some(ask) => {
                load.ask = Some(Box::new(ask));
                if let Some(unclaimed) = delivery {
                    self.trash(unclaimed, Size::ZERO);
                }
                Some(Poll::Pending)
            }
            None => Some(delivery.map_or(Poll::Pending, |delivery| Poll::Ready(*delivery))),
        }
    }

    /// For a running loader: names another asset, whose id stays good until decoding ends.
    pub(crate) fn claim(&mut self, attempt: Attempt, spec: &Spec) -> Option<UntypedId> {
        self.step_of(attempt)?;
        let index = self.intern_spec(spec);
        *self.claimed.entry(index).or_default() += 1;
        // Declaring a cycle may have failed the very load that asks.
        match self.step_of(attempt) {
            Some(_) => self.records[attempt.index].load_mut().claims.push(index),
            None => self.unclaim(index),
        }
        Some(self.records[index].node().id)
    }

    pub(super) fn unclaim(&mut self, index: u32) {
        match self.claimed.get_mut(&index) {
            Some(count) if *count > 1 => *count -= 1,
            _ => {
                self.claimed.remove(&index);
                self.touched.push_back(index);
            }
        }
    }

    /// Begins the load of a part, which is to wait for its whole to be decoded.
    pub(super) fn follow(&mut self, part: u32) {
        let Some(key) = self.records[part].node().to_key().whole() else { return };
        let whole = self.intern(&key, self.records[part].node().invalid());
        self.begin_load(part, Recipe::default());
        self.set_step(part, Step::Following);
        self.touched.push_back(whole);
        let record = &self.records[whole];
        let will_decode = match &record.load {
            Some(load) => load.value.is_none() && load.step.is_before_decoded(),
            None => matches!(record.stage, Stage::Unloaded | Stage::Queued),
        };
        if will_decode {
            self.unlink(whole, |edge| edge.child == part && edge.tie == Tie::Keeps);
            if self.records[whole].step() == Some(Step::Parked) {
                self.restart(whole, false);
            }
            self.link(part, whole, Tie::Follows);
        } else if let Some(error) = self.errors.get(&whole) {
            self.fail(part, error.clone(), Some(whole));
        } else {
            self.fail_missing_part(part);
        }
    }

    fn fail_missing_part(&mut self, part: u32) {
        let message =
            format!("the file has no such part of type {}", self.records[part].key().ty.name());
        self.fail(part, self.error(part, ErrorKind::NotFound, message), None);
    }

    /// Takes in a decoded value, with its parts and dependencies.
    pub(super) fn commit(&mut self, index: u32, mut decoded: Decoded) {
        let parts = core::mem::take(&mut decoded.parts);
        let load = self.records[index].load_mut();
        let (attempt, claims) = (load.attempt, core::mem::take(&mut load.claims));
        // The files and the loader's scratch are gone; a finisher may still need its credit.
        let credit = if load.recipe.finisher.is_some() { load.charge } else { Size::ZERO };
        load.expected = Size::gpu(credit.get(Memory::Gpu).min(load.expected.get(Memory::Gpu)));
        load.used = decoded.size;
        self.trim(index);

        let follows = self.graph.up(index).filter(|(_, edge)| edge.tie == Tie::Follows);
        let followers: Vec<u32> = follows.map(|(_, edge)| edge.parent).collect();
        for &part in &followers {
            self.unlink(part, |edge| edge.tie == Tie::Follows);
        }
        let inputs = if parts.is_empty() { None } else { self.inputs.get(&index).cloned() };
        for part in parts {
            decoded.dependencies.push((part.index, Tie::Needs));
            self.adopt(part, inputs.as_ref());
        }
        for part in followers {
            if self.records[part].step() == Some(Step::Following) {
                self.fail_missing_part(part);
            }
        }
        if self.step_of(attempt).is_some() {
            self.await_dependencies(index, decoded);
        } else {
            self.trash(decoded, Size::ZERO);
        }
        claims.into_iter().for_each(|claim| self.unclaim(claim));
    }

    /// Gives a part its value, unless it has one.
    fn adopt(&mut self, part: DecodedPart, inputs: Option<&Vec<AssetPath>>) {
        let DecodedPart { index, recipe, decoded } = part;
        let record = &mut self.records[index];
        if record.stage == Stage::Unloaded {
            record.stage = Stage::Loading;
            self.begin_load(index, recipe);
        } else if record.step() != Some(Step::Following) {
            let mut charge = Size::ZERO;
            self.ledger.adjust(&mut charge, decoded.size);
            return self.trash(decoded, charge);
        }
        let load = self.records[index].load_mut();
        (load.recipe, load.used, load.expected) = (recipe, decoded.size, Size::ZERO);
        self.trim(index);
        if let Some(inputs) = inputs {
            self.inputs.insert(index, inputs.clone());
        }
        self.touched.push_back(index);
        self.await_dependencies(index, decoded);
    }

    fn await_dependencies(&mut self, index: u32, decoded: Decoded) {
        let Decoded { value, mut dependencies, .. } = decoded;
        self.records[index].load_mut().value = Some(value);
        let declared = self.graph.down(index).filter(|edge| edge.tie == Tie::Declares);
        dependencies.extend(declared.map(|edge| (edge.child, Tie::Needs)));
        dependencies.sort_unstable_by_key(|&(child, tie)| (child, tie != Tie::Needs));
        dependencies.dedup_by_key(|&mut (child, _)| child);
        self.unlink(index, |edge| edge.tie == Tie::Keeps);

        let mut pending = 0;
        for (child, tie) in dependencies {
            match self.break_cycle(index, child, tie) {
                Ok(true) => {}
                Ok(false) => continue,
                Err(error) => return self.fail(index, error, None),
            }
            if let Some(error) = self.errors.get(&child).filter(|_| tie == Tie::Needs) {
                let error = AssetError::needs(&self.records[index].node().title(), error);
                return self.fail(index, error, Some(child));
            }
            let record = &self.records[child];
            let is_ready = record.stage == Stage::Ready
                && record.step().is_none_or(|step| step == Step::Staged);
            let edge = self.link(index, child, tie);
            let edge = &mut self.graph.edges[edge];
            (edge.fresh, edge.awaited) = (true, tie == Tie::Needs && !is_ready);
            pending += u32::from(edge.awaited);
        }
        self.records[index].load_mut().pending = pending;
        if pending == 0 {
            self.dependencies_ready(index)
        } else {
            self.set_step(index, Step::Waiting)
        }
    }

    pub(super) fn dependencies_ready(&mut self, index: u32) {
        let load = self.records[index].load();
        match (load.step, load.recipe.finisher) {
            (Step::Parked, _) => self.block(index, load.expected, Step::Readable),
            (_, Some(_)) => self.set_step(index, Step::Finishable),
            (_, None) => self.set_step(index, Step::Publishable),
        }
    }
}
