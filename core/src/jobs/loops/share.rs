//! Running the chunks of a loop: alone, alone with an eye on the clock, or shared.
//!
//! Each index goes to the body at most once: by [`Cursors`] if the loop is shared, and otherwise by
//! one thread that counts.

use super::cursors::{self, Cursors, Room};
use super::grain::{Split, Tuner, WORTH_SHARING, WORTH_WAKING, nanos};
use super::timer::Timer;
use crate::jobs::Pool;
use crate::jobs::sched::{JobRef, Notifier, Reservation, Visitor, WakeHints, Work, WorkKind};
use crate::jobs::shuffle::Shuffle;
use crate::sync::{AtomicU32, AtomicUsize, Ordering};
use core::ops::Range;

/// Runs one chunk, for the participant with the given number.
type Body<'a> = dyn Fn(usize, Range<usize>) + Sync + 'a;

/// Numbers the threads that take part in a loop with scratch values. The owner is number zero.
struct Participants {
    limit: usize,
    next: AtomicUsize,
    /// A bit for each low number whose thread was called away, so that another can take its place.
    returned: AtomicU32,
}

impl Participants {
    fn new(limit: usize) -> Self {
        Self { limit, next: AtomicUsize::new(1), returned: AtomicU32::new(0) }
    }

    fn take(&self) -> Option<usize> {
        let without_lowest = |bits: u32| (bits != 0).then(|| bits & (bits - 1));
        // Acquire, paired with `give_back`: this thread sees the scratch value as the last one left it.
        match self.returned.fetch_update(Ordering::Acquire, Ordering::Relaxed, without_lowest) {
            Ok(bits) => Some(bits.trailing_zeros() as usize),
            Err(_) => Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&n| n < self.limit),
        }
    }

    fn give_back(&self, number: usize) {
        if let Some(bit) = 1_u32.checked_shl(number as u32) {
            self.returned.fetch_or(bit, Ordering::Release);
        }
    }
}

struct Loop<'a> {
    cursors: Cursors<'a>,
    body: &'a Body<'a>,
    /// `None` if the body does not use its number.
    participants: Option<Participants>,
}

impl Loop<'_> {
    /// The owner's part, from a chunk that it has claimed. `after` gets the length of each chunk.
    #[inline(always)]
    fn lead(&self, seat: usize, first: Option<Range<usize>>, mut after: impl FnMut(usize)) {
        let mut run = |chunk: Range<usize>| {
            let items = chunk.end - chunk.start;
            (self.body)(0, chunk);
            after(items);
            true
        };
        if let Some(first) = first {
            run(first);
        }
        self.cursors.claim_while(seat, run);
    }

    /// `unwoken` is set if the loop was thought too short to wake anyone for. It may prove otherwise.
    #[inline(never)]
    fn lead_timed(
        &self,
        seat: usize,
        first: Option<Range<usize>>,
        timer: &mut Timer,
        unwoken: Option<Notifier>,
    ) {
        let mut unwoken = unwoken.filter(|_| timer.scheduler.resting() > 0);
        let mut own_items = 0;
        timer.start();
        self.lead(seat, first, |items| {
            own_items += items;
            if let Some(notifier) = unwoken.take_if(|_| nanos(timer.elapsed()) > WORTH_WAKING) {
                notifier.wake(|| self.unclaimed());
            }
        });
        timer.end_own_part(own_items);
    }
}

impl Work for Loop<'_> {
    fn run(&self, visitor: &Visitor) {
        let Some(number) = self.participants.as_ref().map_or(Some(0), Participants::take) else {
            return;
        };
        let mut is_leaving = false;
        self.cursors.claim_while(visitor.seat(), |chunk| {
            (self.body)(number, chunk);
            is_leaving = visitor.should_leave();
            !is_leaving
        });
        if let Some(participants) = self.participants.as_ref().filter(|_| is_leaving) {
            participants.give_back(number);
        }
    }

    fn unclaimed(&self) -> usize {
        self.cursors.unclaimed()
    }

    fn abandon(&self) {
        self.cursors.exhaust();
    }
}

impl Pool {
    /// Passes all of `0..len` to `body`. With `scratch`, participants' numbers are below it.
    #[inline(always)]
    pub(super) fn run_split(&self, len: usize, split: &Split, scratch: Option<usize>, body: &Body) {
        match split.tuner {
            _ if len > split.chunk => self.share_loop(len, split, scratch, body),
            _ if len == 0 => {}
            Some(tuner) => self.watch_loop(len, split.unit, tuner, scratch, body),
            None => body(0, 0..len),
        }
    }

    /// Runs a tuned loop that is expected to be too short to share. It reads the clock after a few
    /// stretches of items, and shares the rest if one of them took far longer than expected.
    fn watch_loop(
        &self,
        len: usize,
        unit: usize,
        tuner: &Tuner,
        scratch: Option<usize>,
        body: &Body,
    ) {
        let expected = tuner.item_nanos();
        let began = self.now();
        let mut stretch_began = began;
        let mut done = 0;
        for end in stretch_ends(len, unit) {
            if end <= done {
                continue;
            }
            body(0, done..end);
            let items = (end - done) as f32;
            done = end;
            let now = self.now();
            let time = nanos(now.saturating_sub(stretch_began));
            stretch_began = now;
            if done < len && time > 2.0 * expected * items + WORTH_SHARING {
                let mut split = Split::by_cost(self, len - done, time / items);
                split.cut_at_multiples_of(unit);
                if split.chunk < len - done {
                    split.tuner = Some(tuner);
                    let rest =
                        |number, at: Range<usize>| body(number, done + at.start..done + at.end);
                    return self.share_loop(len - done, &split, scratch, &rest);
                }
            }
        }
        tuner.record(nanos(stretch_began.saturating_sub(began)) / len as f32);
    }

    fn share_loop(&self, len: usize, split: &Split, scratch: Option<usize>, body: &Body) {
        assert!(len <= isize::MAX as usize, "a loop takes at most `isize::MAX` items");
        if let Some(shuffle) = self.shuffle() {
            return shuffle_loop(shuffle, len, split.chunk, scratch, body);
        }
        let scheduler = self.scheduler();
        scheduler.with_context(|cx| {
            let mut timer = Timer::new(scheduler, cx, split.tuner);
            let reservation = Reservation::new(cx.filter(|_| self.workers() > 0));
            if reservation.notifier().is_none() && timer.is_none() {
                return loop_alone(len, split.chunk, body);
            }
            let seat = reservation.seat();
            let mut room = Room::new();
            let cursors = Cursors::new(&mut room, len, split.chunk, scheduler.thread_bits);
            let first = cursors.claim_first(seat);
            let takers = cursors.chunks().min(scratch.unwrap_or(usize::MAX)) - 1;
            let hints = WakeHints { takers, wake: split.wake, large: split.large };
            let work = Loop { cursors, body, participants: scratch.map(Participants::new) };
            let unwoken = if split.wake { None } else { reservation.notifier() };
            reservation.share(&JobRef::new(&work, WorkKind::Fixed), hints, || match &mut timer {
                Some(timer) => work.lead_timed(seat, first, timer, unwoken),
                None => work.lead(seat, first, |_| {}),
            });
            if let Some(timer) = timer {
                timer.record(len, work.cursors.chunks());
            }
        });
    }
}

/// Where a watched loop reads the clock. One item shows a loop that has turned heavy throughout, and
/// the later readings one that has turned heavy in part. Each costs as much as a hundred light items.
fn stretch_ends(len: usize, unit: usize) -> [usize; 4] {
    // Whole vectors and cache lines, where that is a small change.
    let align = |end: usize| if end >= 32 { end & !15 } else { end };
    let ends = [1, align(len / 8), align(len / 2), len];
    if unit == 1 { ends } else { ends.map(|end| end.next_multiple_of(unit).min(len)) }
}

/// With nobody to share with, the chunks need not be claimed.
fn loop_alone(len: usize, chunk: usize, body: &Body) {
    (0..len.div_ceil(chunk)).for_each(|index| body(0, cursors::chunk(index, chunk, len)));
}

#[cold]
fn shuffle_loop(shuffle: &Shuffle, len: usize, chunk: usize, scratch: Option<usize>, body: &Body) {
    for index in shuffle.permutation(len.div_ceil(chunk)) {
        let participant = scratch.map_or(0, |count| shuffle.below(count));
        body(participant, cursors::chunk(index, chunk, len));
    }
}

#[cfg(all(test, loom))]
mod loom_models {
    use super::Participants;
    use crate::jobs::loom_support::{Watched, model, spawn};
    use alloc::sync::Arc;

    #[test]
    fn a_scratch_value_passes_between_visitors() {
        model(2, || {
            let shared = Arc::new((Participants::new(2), Watched::default()));
            let visit = move || {
                let (participants, scratch) = &*shared;
                if let Some(number) = participants.take() {
                    scratch.add();
                    participants.give_back(number);
                }
            };
            let other = spawn(visit.clone());
            visit();
            other.join().unwrap();
        });
    }
}
