//! Asynchronous tasks that have been started and not yet joined.
//!
//! Neighbouring tasks of one kind with the same rules start together, as one *batch*, which the
//! pool shares out like a loop. Sound because each task of a batch is claimed once; a batch starts
//! only when all that conflict with it have been joined; and the offers that wait for visitors are
//! dropped before anything that the visitors use.

#![allow(unsafe_code)]

use super::Game;
use super::access::{Join, Mode, Need, RunState};
use super::context::{Context, Runner, call_stage};
use super::ids::{Joiner, Stage, TaskIndex};
use super::report::Recorder;
use super::rules::Rules;
use crate::jobs::sched::{self, JobRef, Offer, Reservation, Visitor, WakeHints, Work, WorkKind};
use crate::sync::{AtomicUsize, CachePadded, Ordering::Relaxed};
use core::cell::{Cell, OnceCell, RefCell};
use core::ops::Range;
use core::time::Duration;

/// How many batches can be outstanding, which costs stack. The last place is for a batch that must be
/// joined at once.
const PLACES: usize = match (cfg!(loom), usize::BITS) {
    (true, _) => 3,
    (false, 64) => 64,
    (false, _) => 17,
};

/// The part of a batch that threads share. The owner sets it before it is posted.
struct BatchWork<'a, G: Game> {
    state: &'a RunState<'a, G>,
    stage: Stage,
    timed: bool,
    group: AtomicUsize,
    end: AtomicUsize,
    chunk: AtomicUsize,
    next: CachePadded<AtomicUsize>,
    nanos: AtomicUsize,
}

// SAFETY: a batch holds only `Send` tasks, whose outboxes hold only `Send` things. Through the run state
// they read entries, which are unchanging, and what the top of context.rs allows.
unsafe impl<G: Game> Sync for BatchWork<'_, G> {}

impl<G: Game> BatchWork<'_, G> {
    /// Runs tasks that this thread has claimed.
    fn run_tasks(&self, indices: impl Iterator<Item = usize>) {
        let state = self.state;
        let pool = state.pool;
        let group = &state.roster.groups[self.group.load(Relaxed)];
        let _span = pool.trace().span_of("task", &group.label);
        let began = self.timed.then(|| pool.now());
        for index in indices {
            let entry = &group.entries[index];
            let mode = Mode::Async(entry.rules.as_deref().expect("a batch's tasks have rules"));
            // SAFETY: the outbox goes with the task.
            let outbox = unsafe { &mut *entry.outbox.get() };
            // SAFETY: this thread has claimed the task, and whatever else wants it joins first.
            let task = unsafe { &mut **group.tasks[index].get() };
            let runner = Runner::Listed(&group.entries);
            let mut cx = Context::new(state, mode, group.kind, runner, index, outbox);
            call_stage(self.stage, task, &mut cx);
            cx.report_denial();
        }
        if let Some(began) = began {
            self.nanos.fetch_add(pool.now().saturating_sub(began).as_nanos() as usize, Relaxed);
        }
    }

    /// Claims and runs tasks until none is left, or `go_on` says not to after some.
    fn run_while(&self, go_on: impl Fn() -> bool) {
        let end = self.end.load(Relaxed);
        let chunk = self.chunk.load(Relaxed);
        while self.next.load(Relaxed) < end {
            // Each addition returns a different start, so no task is claimed twice. The last claims
            // may overshoot the end, and get nothing.
            let start = self.next.fetch_add(chunk, Relaxed);
            if start < end {
                self.run_tasks(start..end.min(start + chunk));
                if !go_on() {
                    return;
                }
            }
        }
    }
}

impl<G: Game> Work for BatchWork<'_, G> {
    fn run(&self, visitor: &Visitor) {
        self.run_while(|| !visitor.should_leave());
    }

    fn unclaimed(&self) -> usize {
        let left = self.end.load(Relaxed).saturating_sub(self.next.load(Relaxed));
        left.div_ceil(self.chunk.load(Relaxed))
    }

    fn abandon(&self) {
        self.next.fetch_max(self.end.load(Relaxed), Relaxed);
    }
}

/// The owner's side of a batch.
struct Batch<'a, 'p, G: Game> {
    offer: Offer<'a, 'p>,
    kind: G::Kind,
    group: usize,
    indices: Range<usize>,
    rules: &'a Rules<G::Kind>,
}

impl<G: Game> Batch<'_, '_, G> {
    fn holds(&self, at: TaskIndex) -> bool {
        self.group == at.group && self.indices.contains(&at.index)
    }
}

pub(super) struct Batches<'a, 'p, G: Game> {
    state: &'a RunState<'a, G>,
    cx: Option<&'a sched::Context<'p>>,
    work: &'a [BatchWork<'a, G>; PLACES],
    jobs: &'a [JobRef<'a>; PLACES],
    /// The slot of each place that has been used. They are first used in order, and never inside
    /// another offer, so they lie on the thread's queue in this order.
    slots: [OnceCell<Reservation<'a, 'p>>; PLACES],
    batches: [RefCell<Option<Batch<'a, 'p, G>>>; PLACES],
    /// A bit for each place in use.
    outstanding: Cell<u64>,
    recorder: &'a Recorder<'a, G>,
    /// False when the switch is off: each batch is then joined before anything else can take it.
    overlap: bool,
}

/// Runs `walk` with room for batches, and joins those that it leaves.
pub(super) fn with_batches<G: Game>(
    state: &RunState<G>,
    recorder: &Recorder<G>,
    stage: Stage,
    overlap: bool,
    walk: impl FnOnce(&Batches<G>),
) {
    state.pool.scheduler().with_context(|cx| {
        let work = &core::array::from_fn(|_| BatchWork {
            state,
            stage,
            timed: recorder.is_on(),
            group: AtomicUsize::new(0),
            end: AtomicUsize::new(0),
            chunk: AtomicUsize::new(0),
            next: CachePadded::default(),
            nanos: AtomicUsize::new(0),
        });
        let jobs = &core::array::from_fn(|place| JobRef::new(&work[place], WorkKind::Fixed));
        let all = Batches {
            state,
            cx,
            work,
            jobs,
            slots: core::array::from_fn(|_| OnceCell::new()),
            batches: core::array::from_fn(|_| RefCell::new(None)),
            outstanding: Cell::new(0),
            recorder,
            overlap,
        };
        walk(&all);
        all.join_where(None, |_| true);
    });
}

impl<G: Game> Drop for Batches<'_, '_, G> {
    fn drop(&mut self) {
        // After a panic some offers are still out, and each must end before its slot is given back.
        for place in places_in(self.outstanding.get()) {
            self.batches[place].take();
        }
        for slot in self.slots.iter_mut().rev() {
            slot.take();
        }
    }
}

/// The places whose bits are set, lowest first.
fn places_in(mut bits: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(place)
    })
}

impl<'a, 'p, G: Game> Batches<'a, 'p, G> {
    /// Joins the batches whose join point the list has reached.
    #[inline]
    pub(super) fn reach(&self, kind: G::Kind) {
        self.join_where(None, |batch| batch.rules.join_before.is_some_and(|join| join <= kind));
    }

    /// Starts the tasks at `indices` of `group`, which all have the first one's rules.
    pub(super) fn start(&self, group: usize, indices: Range<usize>) {
        let pool = self.state.pool;
        let members = &self.state.roster.groups[group];
        let kind = members.kind;
        let first = &members.entries[indices.start];
        let rules = first.rules.as_deref().expect("a batch's tasks have rules");

        // The new batch writes its own tasks and reads the kinds that it declared. So the batches that
        // read the former, or write the latter, must end before it starts.
        let by = Joiner { kind, task: first.id };
        self.join(Need::WriteKind(&members.kind_id), by);
        for read in &rules.reads {
            self.join(Need::ReadKind(read), by);
        }

        let began = self.recorder.now();
        // A batch in the last place is joined before this call returns, so a place is always free.
        let place = self.outstanding.get().trailing_ones() as usize;
        debug_assert!(place < PLACES);
        // No other thread can see a free place's work, and the offer below publishes these stores.
        let work = &self.work[place];
        work.group.store(group, Relaxed);
        work.end.store(indices.end, Relaxed);
        work.chunk.store(indices.len().div_ceil((pool.workers() + 1) * 16), Relaxed);
        work.next.store(indices.start, Relaxed);
        // Half of the thread's queue is left for tasks' own loops. A batch with no slot is not shared.
        let is_shared = self.overlap && place < pool.scheduler().queue_capacity().div_ceil(2);
        let slot =
            self.slots[place].get_or_init(|| Reservation::new(self.cx.filter(|_| is_shared)));
        // SAFETY: the place is free, so its last offer has been dropped. This one is kept in `self`,
        // which drops it before the slot.
        let offer = unsafe { slot.offer(&self.jobs[place], WakeHints::unknown(indices.len())) };
        *self.batches[place].borrow_mut() = Some(Batch { offer, kind, group, indices, rules });
        self.outstanding.set(self.outstanding.get() | 1 << place);
        self.recorder.stalled(kind, began);

        // Join at once if the switch is off, if a seeded pool chooses to run the batch early, or if
        // the next batch would otherwise find no place.
        if pool.is_reordered() || !self.overlap || place == PLACES - 1 {
            self.join_places(1 << place);
        }
    }

    #[inline]
    fn join_where(&self, by: Option<Joiner<G::Kind>>, is_due: impl Fn(&Batch<G>) -> bool) {
        let mut due = 0;
        for place in places_in(self.outstanding.get()) {
            if let Some(batch) = self.batches[place].borrow().as_ref().filter(|f| is_due(f)) {
                due |= 1 << place;
                if let Some(by) = by {
                    self.recorder.joined_early(batch.kind, by);
                }
            }
        }
        if due != 0 {
            self.join_places(due);
        }
    }

    /// Returns when the batches at `places` have ended.
    #[inline(never)]
    fn join_places(&self, places: u64) {
        // Waiting for one batch can put this thread to sleep while another has tasks that nobody has
        // claimed. So it first runs what is unclaimed in all of them, and only then waits.
        for place in places_in(places) {
            self.advance(place, |batch| {
                self.run_unclaimed(&self.work[place], &batch.indices);
                Some(batch)
            });
        }
        for place in places_in(places) {
            self.advance(place, |mut batch| {
                batch.offer.finish();
                let nanos = self.work[place].nanos.swap(0, Relaxed);
                self.recorder.ran(batch.kind, Duration::from_nanos(nanos as u64));
                None
            });
        }
    }

    /// Passes a batch to `step`, which returns it unless it is over. The place is free meanwhile, so
    /// that a panic ends the batch and leaves the list fit to go on with, should a task catch it.
    fn advance(
        &self,
        place: usize,
        step: impl FnOnce(Batch<'a, 'p, G>) -> Option<Batch<'a, 'p, G>>,
    ) {
        let Some(batch) = self.batches[place].take() else { return };
        self.outstanding.set(self.outstanding.get() & !(1 << place));
        let kind = batch.kind;
        let began = self.recorder.now();
        if let Some(batch) = step(batch) {
            *self.batches[place].borrow_mut() = Some(batch);
            self.outstanding.set(self.outstanding.get() | 1 << place);
        }
        self.recorder.stalled(kind, began);
    }

    fn run_unclaimed(&self, work: &BatchWork<G>, indices: &Range<usize>) {
        match self.state.pool.shuffle().filter(|_| self.overlap) {
            // No other thread takes any in a seeded pool. They are claimed all the same, as a batch
            // is joined again if a task catches the panic of one that was joined with it.
            Some(shuffle) if work.next.swap(indices.end, Relaxed) < indices.end => {
                work.run_tasks(shuffle.permutation(indices.len()).map(|at| indices.start + at));
            }
            _ => work.run_while(|| true),
        }
    }
}

impl<G: Game> Join<G> for Batches<'_, '_, G> {
    fn join(&self, need: Need, by: Joiner<G::Kind>) {
        let kind_id = |group: usize| &self.state.roster.groups[group].kind_id;
        self.join_where(Some(by), |batch| match need {
            Need::ReadTask(at) => batch.holds(at),
            Need::WriteTask(at) => batch.holds(at) || batch.rules.reads.contains(kind_id(at.group)),
            Need::WriteKind(kind) => batch.rules.reads.contains(kind),
            Need::ReadKind(kind) => kind_id(batch.group) == kind,
            Need::WriteWorld => batch.rules.reads_world,
        });
    }
}
