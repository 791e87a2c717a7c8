//! How long each case is sampled.

use crate::rows::{Row, TICK_WORST, Table};
use std::time::Duration;

/// Which samples count.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    /// Those taken in the machine's usual state; see [`crate::probe`].
    Steady,
    All,
}

pub struct Plan {
    /// Sampling ends after this many rounds,
    pub enough: usize,
    /// or after this many once `time` is spent.
    pub fewest: usize,
    pub time: Duration,
    pub keep: Keep,
}

impl Plan {
    /// For one of a row's `cases`, in a full run.
    pub fn full(table: Table, row: &Row, cases: usize) -> Self {
        // A sample is already the worst of hundreds of ticks, all on one thread.
        if row.name == TICK_WORST {
            return Self { enough: 3, fewest: 1, time: Duration::from_secs(3), keep: Keep::All };
        }
        let seconds = match table {
            // Sleeps take much the same time in every round, and in every state of the machine.
            Table::Wide => {
                let time = Duration::from_secs(2);
                return Self { enough: 4, fewest: 2, time, keep: Keep::All };
            }
            Table::RealWork | Table::Algorithms => 14,
            Table::Overheads => 7,
            Table::Assets => 14,
        };
        // However many cases there are, each needs a quarter of a row's time to mean anything.
        let time = Duration::from_secs(seconds) / cases.min(4) as u32;
        Self { enough: 120, fewest: 8, time, keep: Keep::Steady }
    }

    /// For one of a row's `cases`, which share `time`. It never waits for a steady machine.
    pub fn quick(time: Duration, cases: usize) -> Self {
        Self { enough: 120, fewest: 1, time: time / cases as u32, keep: Keep::All }
    }
}
