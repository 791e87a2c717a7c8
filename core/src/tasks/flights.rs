//! Asynchronous tasks that have been started and not yet joined.
//!
//! Neighbouring tasks of one kind with the same rules start together, as one *flight*, which the
//! pool shares out like a loop. Sound because each task of a flight is claimed once; a flight starts
//! only when all that conflict with it have been joined; and the offers that wait for visitors are
//! dropped before anything that the visitors use.

#![allow(unsafe_code)]

use super::context::{Context, Mode, Runner, Scene};
use super::report::Recorder;
use super::roster::Spot;
use super::rules::{KindNumber, Rules};
use super::walk::call_stage;
use super::{Game, Stage, TaskId};
use crate::jobs::sched::{self, JobRef, Offer, Reservation, WakeHints, Work, WorkKind};
use crate::sync::{AtomicUsize, CachePadded, Ordering::Relaxed};
use core::cell::{Cell, RefCell};
use core::ops::Range;
use core::time::Duration;

/// How many flights can be outstanding: half of a thread's queue, leaving the rest for tasks' own
/// loops. The last place is for a flight that must be joined at once.
const PLACES: usize = if cfg!(loom) { 3 } else { 17 };

/// What a task is about to do.
#[derive(Clone, Copy)]
pub(super) enum Need {
    ReadTask(Spot),
    WriteTask(Spot),
    /// Run, and so write, tasks of this kind that are not in flight.
    WriteKind(KindNumber),
    ReadKind(KindNumber),
    WriteWorld,
}

pub(super) trait Join<G: Game> {
    /// Joins every flight that conflicts with what the task `by` needs.
    fn join(&self, need: Need, by: (G::Kind, TaskId));
}

/// The part of a flight that threads share. The owner sets it before it is posted.
struct Batch<'a, G: Game> {
    scene: &'a Scene<'a, G>,
    stage: Stage,
    timed: bool,
    group: AtomicUsize,
    end: AtomicUsize,
    chunk: AtomicUsize,
    next: CachePadded<AtomicUsize>,
    nanos: AtomicUsize,
}

// SAFETY: a batch holds only `Send` tasks, whose outboxes hold only `Send` things. Through the scene
// they read entries, which are unchanging, and what the top of context.rs allows.
unsafe impl<G: Game> Sync for Batch<'_, G> {}

impl<G: Game> Batch<'_, G> {
    /// Runs tasks that this thread has claimed.
    fn run_tasks(&self, indices: impl Iterator<Item = usize>) {
        let (scene, pool) = (self.scene, self.scene.pool);
        let group = &scene.roster.groups[self.group.load(Relaxed)];
        let _span = pool.trace().span_of("task", &group.label);
        let began = self.timed.then(|| pool.now());
        for index in indices {
            let entry = &group.entries[index];
            let mode = Mode::Async(entry.rules.as_deref().expect("a flight's tasks have rules"));
            // SAFETY: the outbox goes with the task.
            let outbox = unsafe { &mut *entry.outbox.get() };
            // SAFETY: this thread has claimed the task, and whatever else wants it joins first.
            let task = unsafe { &mut **group.tasks[index].get() };
            let who = (group.kind, Runner::Listed(&group.entries), index);
            let mut cx = Context::new(scene, mode, who, outbox);
            call_stage(self.stage, task, &mut cx);
            cx.report_denial();
        }
        if let Some(began) = began {
            self.nanos.fetch_add(pool.now().saturating_sub(began).as_nanos() as usize, Relaxed);
        }
    }
}

impl<G: Game> Work for Batch<'_, G> {
    fn run(&self, _seat: usize) {
        let (end, chunk) = (self.end.load(Relaxed), self.chunk.load(Relaxed));
        while self.next.load(Relaxed) < end {
            let start = self.next.fetch_add(chunk, Relaxed);
            if start < end {
                self.run_tasks(start..end.min(start + chunk));
            }
        }
    }

    fn unclaimed(&self) -> usize {
        let left = self.end.load(Relaxed).saturating_sub(self.next.load(Relaxed));
        left.div_ceil(self.chunk.load(Relaxed))
    }

    fn abandon(&self) {
        self.next.fetch_max(self.end.load(Relaxed), Relaxed);
    }
}

/// The owner's side of a flight.
struct Flight<'a, 'p, G: Game> {
    offer: Offer<'a, 'p>,
    kind: G::Kind,
    group: usize,
    indices: Range<usize>,
    rules: &'a Rules<G::Kind>,
}

impl<G: Game> Flight<'_, '_, G> {
    fn holds(&self, spot: Spot) -> bool {
        self.group == spot.group && self.indices.contains(&spot.index)
    }
}

pub(super) struct Flights<'a, 'p, G: Game> {
    scene: &'a Scene<'a, G>,
    cx: Option<&'a sched::Context<'p>>,
    batches: &'a [Batch<'a, G>; PLACES],
    postings: &'a [JobRef<'a>; PLACES],
    flights: [RefCell<Option<Flight<'a, 'p, G>>>; PLACES],
    /// A bit for each place in use.
    outstanding: Cell<u32>,
    recorder: &'a Recorder<'a, G>,
    /// False when the switch is off: each flight is then joined before anything else can take it.
    overlap: bool,
}

/// Runs `walk` with room for flights, and joins those that it leaves.
pub(super) fn with_flights<G: Game>(
    (scene, recorder): (&Scene<G>, &Recorder<G>),
    (stage, overlap): (Stage, bool),
    walk: impl FnOnce(&Flights<G>),
) {
    scene.pool.with_context(|cx| {
        let (timed, zero) = (recorder.is_on(), || AtomicUsize::new(0));
        let batches = &core::array::from_fn(|_| {
            let (group, end, chunk, next, nanos) = (zero(), zero(), zero(), zero().into(), zero());
            Batch { scene, stage, timed, group, end, chunk, next, nanos }
        });
        let postings = &core::array::from_fn(|place| JobRef::new(&batches[place], WorkKind::Fixed));
        let (flights, outstanding) = Default::default();
        let all = Flights { scene, cx, batches, postings, flights, outstanding, recorder, overlap };
        walk(&all);
        all.join_where(None, |_| true);
    });
}

impl<'a, G: Game> Flights<'a, '_, G> {
    /// Joins the flights whose join point the list has reached.
    #[inline]
    pub(super) fn reach(&self, kind: G::Kind) {
        self.join_where(None, |flight| flight.rules.join_before.is_some_and(|join| join <= kind));
    }

    /// Starts the tasks at `indices` of `group`, which all have the first one's rules.
    pub(super) fn launch(&self, group: usize, indices: Range<usize>) {
        let (pool, members) = (self.scene.pool, &self.scene.roster.groups[group]);
        let (kind, first) = (members.kind, &members.entries[indices.start]);
        let rules = first.rules.as_deref().expect("a flight's tasks have rules");
        self.join(Need::WriteKind(members.number), (kind, first.id));
        rules.reads.iter().for_each(|&read| self.join(Need::ReadKind(read), (kind, first.id)));

        let began = self.recorder.now();
        let place = self.outstanding.get().trailing_ones() as usize;
        let batch = &self.batches[place];
        batch.group.store(group, Relaxed);
        batch.end.store(indices.end, Relaxed);
        batch.chunk.store(indices.len().div_ceil((pool.workers() + 1) * 16), Relaxed);
        batch.next.store(indices.start, Relaxed);
        let offer = Reservation::new(self.cx.filter(|_| self.overlap)).offer(&self.postings[place]);
        // SAFETY: the offer is kept in `self`, which `with_flights` drops before the postings.
        unsafe { offer.post(WakeHints::unknown(indices.len())) };
        *self.flights[place].borrow_mut() = Some(Flight { offer, kind, group, indices, rules });
        self.outstanding.set(self.outstanding.get() | 1 << place);
        self.recorder.stalled(kind, began);

        let at_once = pool.shuffle().is_some_and(|shuffle| shuffle.coin());
        if !self.overlap || at_once || place == PLACES - 1 {
            self.land(place);
        }
    }

    #[inline]
    fn join_where(&self, by: Option<(G::Kind, TaskId)>, due: impl Fn(&Flight<G>) -> bool) {
        let mut places = self.outstanding.get();
        while places != 0 {
            let place = places.trailing_zeros() as usize;
            places &= places - 1;
            let kind = self.flights[place].borrow().as_ref().filter(|f| due(f)).map(|f| f.kind);
            if let Some(kind) = kind {
                by.into_iter().for_each(|by| self.recorder.joined_early(kind, by));
                self.land(place);
            }
        }
    }

    /// Runs what nobody has claimed of a flight, and waits for the rest.
    #[inline(never)]
    fn land(&self, place: usize) {
        self.outstanding.set(self.outstanding.get() & !(1 << place));
        let Some(mut flight) = self.flights[place].take() else { return };
        let (batch, began) = (&self.batches[place], self.recorder.now());
        match self.scene.pool.shuffle().filter(|_| self.overlap) {
            Some(shuffle) => {
                let order = shuffle.permutation(flight.indices.len());
                batch.run_tasks(order.map(|at| flight.indices.start + at));
            }
            None => flight.offer.inside(|| batch.run(0)),
        }
        flight.offer.finish();
        self.recorder.stalled(flight.kind, began);
        self.recorder.ran(flight.kind, Duration::from_nanos(batch.nanos.swap(0, Relaxed) as u64));
    }
}

impl<G: Game> Join<G> for Flights<'_, '_, G> {
    fn join(&self, need: Need, by: (G::Kind, TaskId)) {
        let number = |group: usize| self.scene.roster.groups[group].number;
        self.join_where(Some(by), |flight| match need {
            Need::ReadTask(spot) => flight.holds(spot),
            Need::WriteTask(spot) => {
                flight.holds(spot) || flight.rules.reads.contains(&number(spot.group))
            }
            Need::WriteKind(kind) => flight.rules.reads.contains(&kind),
            Need::ReadKind(kind) => number(flight.group) == kind,
            Need::WriteWorld => flight.rules.reads_world,
        });
    }
}
