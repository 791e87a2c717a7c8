//! The order in which regions and their detail get loads and memory.

use super::observer::Reason;
use crate::assets::rank::{Class, Rank};

/// Priority changes this many times across a cell.
pub(super) const STEPS_A_CELL: f32 = 4.0;
const MOST_STEPS: f32 = (1 << 19) as f32;

/// Below the priority of every region, also once both are cached.
const DETAIL: i32 = -(1 << 20);
/// The priorities of detail within one step of distance.
const STEP: i32 = 512;

/// The priorities between an error and one that shows twice as much. That is four steps, so trees
/// and levels that share a budget give way together.
const OCTAVE_BITS: u32 = 11;
const MOST_OCTAVES: i32 = 60;
/// An error that only just shows is as urgent as a level that is four cells away.
const JUST_SHOWING: i32 = DETAIL - 16 * STEP;

pub(super) const RESIDENT: i32 = i32::MIN;

pub(super) fn steps(distance: f32, step: f32) -> i32 {
    (distance / step).min(MOST_STEPS) as i32
}

pub(super) fn of_region(reason: Reason, steps: i32) -> Rank {
    Rank::new(if reason == Reason::Near { Class::Required } else { Class::Optional }, -steps)
}

pub(super) fn of_level(steps: i32, level: usize) -> Rank {
    Rank::new(Class::Detail, DETAIL - steps * STEP - level.min(STEP as usize - 1) as i32)
}

/// For a region of a tree that mends an error of `excess` times what is tolerated.
pub(super) fn of_child(class: Class, excess: f32) -> Rank {
    // The bits of a positive float rise with its logarithm, and are the same on every machine.
    let logarithm = |value: f32| (value.abs().to_bits() >> (23 - OCTAVE_BITS)) as i32;
    let most = MOST_OCTAVES << OCTAVE_BITS;
    Rank::new(class, JUST_SHOWING + (logarithm(excess) - logarithm(1.0)).clamp(-most, most))
}

/// The rank that comes `places` after `rank`, in the same class.
pub(super) fn after(rank: Rank, places: u32) -> Rank {
    Rank::new(rank.class(), rank.priority() - places.min(STEP as u32) as i32)
}
