//! The traffic to one source: how many reads it has, and how quickly it answers.

use crate::assets::identity::rank::Rank;
use core::time::Duration;

/// Reads beyond this many bytes only delay an urgent one that comes later.
const BYTES_AHEAD: u64 = 16 << 20;
/// However large the files, this many reads keep a source busy between answers.
const FEWEST_READS: usize = 4;
/// A read is not late before this, however quickly its source has answered others.
const LEAST_PATIENCE: Duration = Duration::from_millis(100);

pub(crate) struct Traffic {
    reads: usize,
    optional_reads: usize,
    /// How many optional reads it may have. It is narrowed when they have held up a required one.
    optional_window: usize,
    /// The highest rank that has been read since it last had no reads.
    top_rank: Rank,
    /// A moving average of the length of its files.
    typical_len: u64,
    /// How long it takes to show life on a read that does not wait in line.
    latency: Duration,
}

impl Default for Traffic {
    fn default() -> Self {
        Self {
            reads: 0,
            optional_reads: 0,
            optional_window: usize::MAX,
            top_rank: Rank::LOWEST,
            typical_len: 0,
            latency: Duration::ZERO,
        }
    }
}

impl Traffic {
    pub(crate) fn reads(&self) -> usize {
        self.reads
    }

    pub(crate) fn typical_len(&self) -> u64 {
        self.typical_len
    }

    pub(crate) fn has_optional_reads(&self) -> bool {
        self.optional_reads > 0
    }

    /// Whether it should be given a read of this rank, when it may have `most`.
    pub(crate) fn admits(&self, rank: Rank, most: usize) -> bool {
        if !rank.is_required() && self.optional_reads >= self.optional_window {
            return false;
        }
        // Files that are stuck must not keep a more urgent one from being asked for.
        if rank.is_required() && rank > self.top_rank && self.reads < most + FEWEST_READS {
            return true;
        }
        let bytes_ahead = self.typical_len.saturating_mul(self.reads as u64);
        self.reads < most && (self.reads < FEWEST_READS || bytes_ahead < BYTES_AHEAD)
    }

    pub(crate) fn started(&mut self, rank: Rank) {
        self.top_rank = if self.reads == 0 { rank } else { self.top_rank.max(rank) };
        self.reads += 1;
        self.optional_reads += usize::from(!rank.is_required());
    }

    /// A read that was started at `rank` is over, in whatever way.
    pub(crate) fn ended(&mut self, rank: Rank) {
        self.reads -= 1;
        self.optional_reads -= usize::from(!rank.is_required());
    }

    /// A read that has ended brought `len` bytes, `age` after it was started.
    pub(crate) fn delivered(&mut self, rank: Rank, len: u64, age: Duration) {
        self.typical_len = self.typical_len - self.typical_len / 8 + len / 8;
        let was_in_the_way = self.reads > self.optional_reads && self.is_late(age);
        if !rank.is_required() && !was_in_the_way {
            self.optional_window = self.optional_window.saturating_add(1);
        }
    }

    /// A read that had the source to itself first showed life after `age`.
    pub(crate) fn measured_latency(&mut self, age: Duration) {
        self.latency = age;
    }

    /// Whether a read of this age is taking its time for more than the distance to the source.
    pub(crate) fn is_late(&self, age: Duration) -> bool {
        age > LEAST_PATIENCE.saturating_add(self.latency.saturating_mul(2))
    }

    /// Its optional reads have been cancelled for a required one. They come back a few at a time.
    pub(crate) fn narrow(&mut self) {
        self.optional_window = 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assets::identity::rank::Class;

    #[test]
    fn a_full_source_admits_only_what_outranks_all_its_reads() {
        let mut traffic = Traffic::default();
        let required = |priority| Rank::new(Class::Required, priority);
        (0..8).for_each(|_| traffic.started(required(0)));
        assert!(!traffic.admits(required(0), 8) && traffic.admits(required(1), 8));
        traffic.started(required(1));
        assert!(!traffic.admits(required(1), 8));
    }

    #[test]
    fn a_narrowed_source_widens_as_optional_reads_arrive() {
        let mut traffic = Traffic::default();
        let optional = Rank::new(Class::Optional, 0);
        traffic.narrow();
        for window in 1..5 {
            (0..window).for_each(|_| traffic.started(optional));
            assert!(
                !traffic.admits(optional, 64) && traffic.admits(Rank::new(Class::Required, 0), 64)
            );
            (0..window).for_each(|_| traffic.ended(optional));
            traffic.delivered(optional, 10, Duration::from_secs(9));
        }
    }
}
