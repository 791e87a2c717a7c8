//! The side of the thread that starts the jobs and waits for them.
//!
//! A wait first marks its job and all unfinished prerequisites as *wanted*, and then runs only such
//! jobs. They are all done when it returns, so each job is marked once at most, and never unmarked.
//!
//! Sound because each job gets bytes of its own, and they are dropped only by [`Owner::clear`], once
//! no other thread can reach them.

use super::buffer::BufferFull;
use super::schedule::{Released, Runner, Schedule};
use super::stored::{ResultCell, Runnable, Stored};
use crate::jobs::sched::OwnSlot;
use crate::sync::{CachePadded, Ordering::Relaxed};
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::mem::MaybeUninit;
use core::ptr::NonNull;

/// An amount of each thing that a buffer holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    jobs: usize,
    edges: usize,
    bytes: usize,
}

impl Room {
    /// What a job takes. It allows for the worst padding and for prerequisites that are already done,
    /// so that whether a job is refused depends on neither addresses nor timing.
    pub(super) fn for_job<F, T>(prerequisites: usize) -> Self {
        let bytes = size_of::<Stored<F, T>>() + align_of::<Stored<F, T>>() - 1;
        Self { jobs: 1, edges: prerequisites, bytes }
    }
}

pub(super) struct Owner<'a> {
    schedule: &'a Schedule<'a>,
    /// `None` if the owner works alone.
    own_slot: Option<OwnSlot<'a, 'a>>,
    bytes: NonNull<[MaybeUninit<u8>]>,
    /// It is written for every job, so it must not share a line with what visitors read.
    used: CachePadded<Cell<Room>>,
    /// All jobs below this number have been waited for.
    settled: Cell<u32>,
    /// Set when the results begin to be dropped. A wrapper that makes a handle `Send` on its own
    /// thread can carry it into a result, whose destructor must not reach the jobs.
    is_over: Cell<bool>,
    to_mark: RefCell<&'a mut Vec<u32>>,
}

impl<'a> Owner<'a> {
    pub(super) fn new(
        schedule: &'a Schedule<'a>,
        own_slot: Option<OwnSlot<'a, 'a>>,
        bytes: &'a mut [MaybeUninit<u8>],
        to_mark: &'a mut Vec<u32>,
    ) -> Self {
        let bytes = NonNull::from(bytes);
        let to_mark = RefCell::new(to_mark);
        Self {
            schedule,
            own_slot,
            bytes,
            used: Default::default(),
            settled: Cell::new(0),
            is_over: Cell::new(false),
            to_mark,
        }
    }

    pub(super) fn schedule(&self) -> &'a Schedule<'a> {
        self.schedule
    }

    fn assert_not_over(&self) {
        assert!(!self.is_over.get(), "a destructor used frame jobs that have ended");
    }

    pub(super) fn check_room(&self, needed: Room) -> Result<(), BufferFull> {
        self.assert_not_over();
        let used = self.used.get();
        let check = |used: usize, needed: usize, capacity: usize, of| {
            if needed <= capacity - used { Ok(()) } else { Err(BufferFull { capacity, of }) }
        };
        let tables = self.schedule.tables;
        check(used.jobs, needed.jobs, tables.nodes.len(), "jobs")?;
        check(used.edges, needed.edges, tables.edges.len(), "prerequisites")?;
        check(used.bytes, needed.bytes, self.bytes.len(), "bytes of closures and results")
    }

    /// Notes a prerequisite of the next job. `number` counts them from zero.
    pub(super) fn set_prerequisite(&self, number: usize, job: u32) {
        let used = self.used.get();
        // An edge beyond the end is left out here, and the job is then refused by `check_room`.
        if let Some(edge) = self.schedule.tables.edges.get(used.edges + number) {
            edge.prerequisite.store(job, Relaxed);
            edge.dependent.store(used.jobs as u32, Relaxed);
        }
    }

    /// Adds a job after the first `prerequisites` that have been set. Returns its number and result.
    ///
    /// # Safety
    /// [`check_room`](Self::check_room) must have found room for this job. What the closure and its
    /// result borrow must outlive [`clear`](Self::clear).
    pub(super) unsafe fn add<F: FnOnce() -> T + Send, T: Send>(
        &self,
        prerequisites: usize,
        closure: F,
    ) -> (u32, NonNull<ResultCell<T>>) {
        // SAFETY: no more bytes are used than there are.
        let free = unsafe { self.bytes.cast::<u8>().add(self.used.get().bytes) };
        let padding = free.addr().get().wrapping_neg() % align_of::<Stored<F, T>>();
        // SAFETY: there is room for the padding.
        let stored = unsafe { free.add(padding) }.cast::<Stored<F, T>>();
        // SAFETY: the place is aligned, within the buffer, and no other job's.
        unsafe { stored.write(Stored::new(closure)) };
        // SAFETY: it has just been written.
        let result = NonNull::from(&unsafe { stored.as_ref() }.result);
        let stored: NonNull<dyn Runnable + '_> = stored;
        // SAFETY: only the lifetime changes, which the caller answers for.
        let stored: NonNull<dyn Runnable + 'static> = unsafe { core::mem::transmute(stored) };
        (self.link(stored, Room::for_job::<F, T>(prerequisites)), result)
    }

    fn link(&self, stored: NonNull<dyn Runnable>, room: Room) -> u32 {
        let used = self.used.get();
        let job = used.jobs as u32;
        let own_edges = used.edges..used.edges + room.edges;
        let bytes = used.bytes + room.bytes;
        self.used.set(Room { jobs: used.jobs + 1, edges: own_edges.end, bytes });

        let node = self.schedule.node(job);
        node.begin(own_edges.clone());
        // SAFETY: no other thread knows of this job yet.
        node.stored.with_mut(|place| unsafe { *place = Some(stored) });
        let edges = &self.schedule.tables.edges;
        let mut finished = 0;
        for index in own_edges {
            let prerequisite = self.schedule.node(edges[index].prerequisite.load(Relaxed));
            finished += u32::from(!prerequisite.link(edges, index));
        }
        // The extra one is what `begin` added.
        if !node.count_finished(finished + 1).has_unfinished_prerequisites() {
            self.schedule.share(Released { job, is_wanted: false });
        }
        job
    }

    /// Returns when `job` has returned, and continues the panic that kept it from that.
    pub(super) fn wait(&self, job: u32) {
        self.assert_not_over();
        let _span = self.schedule.pool.trace().numbered_span("job", "wait for a frame job", job);
        let mut kept = None;
        self.want(job, &mut kept);
        self.work_until_done(job, kept);
        let schedule = self.schedule;
        if schedule.node(job).state().has_failed() {
            let before = |&job: &u32| schedule.failed_prerequisite(schedule.node(job));
            let origin = core::iter::successors(Some(job), before).last().unwrap_or(job);
            self.continue_panic(origin);
            panic!("the job that was waited for, or one of its prerequisites, has panicked");
        }
    }

    /// Returns when every job is done, and continues the panic of the first that has one.
    pub(super) fn wait_for_all(&self) {
        self.assert_not_over();
        let _span = self.schedule.pool.trace().span_of("job", "wait for all frame jobs");
        let jobs = self.settled.get()..self.used.get().jobs as u32;
        let mut kept = None;
        jobs.clone().for_each(|job| self.want(job, &mut kept));
        // The newest tend to finish last, so this order needs the fewest wakes.
        jobs.clone().rev().for_each(|job| self.work_until_done(job, kept.take()));
        self.schedule.empty_the_queues();
        if self.schedule.has_failures.load(Relaxed) {
            jobs.clone().for_each(|job| self.continue_panic(job));
        }
        self.settled.set(jobs.end);
    }

    /// Marks `job` and its prerequisites. The first that is ready is `kept`, and the others queued.
    fn want(&self, job: u32, kept: &mut Option<Released>) {
        let schedule = self.schedule;
        let mut mark = |job: u32, to_mark: &mut Vec<u32>| {
            let node = schedule.node(job);
            if node.is_done() {
                return;
            }
            let before = node.want();
            if before.is_wanted() || before.is_claimed() {
                return;
            }
            if before.has_unfinished_prerequisites() {
                to_mark.push(job);
            } else {
                schedule.keep_or_share(Released { job, is_wanted: true }, Runner::Owner, kept);
            }
        };
        let to_mark = &mut **self.to_mark.borrow_mut();
        mark(job, to_mark);
        while let Some(job) = to_mark.pop() {
            for prerequisite in schedule.node(job).prerequisites(&schedule.tables.edges) {
                mark(prerequisite, to_mark);
            }
        }
    }

    fn work_until_done(&self, job: u32, mut kept: Option<Released>) {
        let schedule = self.schedule;
        let tables = schedule.tables;
        let pop = || match schedule.pool.shuffle() {
            Some(shuffle) => tables.wanted.pop_any(shuffle),
            None => tables.wanted.pop(),
        };
        let node = schedule.node(job);
        loop {
            while let Some(next) = kept.map(|kept| kept.job).or_else(pop) {
                kept = schedule.run_job(next, Runner::Owner);
            }
            if node.is_done() {
                return;
            }
            node.set_awaited();
            self.own_slot.expect("a job has waited for itself").wait_for_pieces(
                &|seat| schedule.node(tables.running[seat].load(Relaxed)).state().is_wanted(),
                &|| node.is_done() || tables.wanted.len() > 0,
            );
        }
    }

    /// Does nothing if `job`, which is done, did not panic, or its panic has already been continued.
    fn continue_panic(&self, job: u32) {
        // SAFETY: the job is done, so its cells are the owner's.
        let panic = self.schedule.node(job).panic.with_mut(|panic| unsafe { (*panic).take() });
        if let Some(panic) = panic {
            self.schedule.pool.scheduler().services.resume(panic);
        }
    }

    /// Drops the closures, results and panics that are left. If one of them panics as it drops, a
    /// second call goes on with the rest.
    ///
    /// # Safety
    /// The offer must be over.
    pub(super) unsafe fn clear(&self) {
        self.is_over.set(true);
        while let Some(job) = self.used.get().jobs.checked_sub(1) {
            self.used.set(Room { jobs: job, ..self.used.get() });
            let node = self.schedule.node(job as u32);
            // SAFETY: no other thread has the node any more.
            let _panic = node.panic.with_mut(|panic| unsafe { (*panic).take() });
            // SAFETY: as above.
            if let Some(stored) = node.stored.with(|stored| unsafe { *stored }) {
                // SAFETY: the count has gone down, so it is dropped only this once.
                unsafe { stored.drop_in_place() };
            }
        }
    }

    pub(super) fn is_clear(&self) -> bool {
        self.used.get().jobs == 0
    }
}
