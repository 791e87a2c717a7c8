//! A random nesting of work, and what it must come to when done one thing at a time.

use framemill_acceptance::tools::{Dice, stir};
use std::sync::Arc;

/// How a node has its children run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Way {
    Join,
    Loop { grain: usize },
    TunedLoop,
    Scratch { values: usize },
    Reduce,
    Collect,
    Scope,
    Graph { seed: u64 },
    Tasks { seed: u64 },
    Background { in_steps: bool },
}

#[derive(Debug)]
pub(crate) enum Plan {
    /// Stirs `value` for some rounds.
    Leaf {
        value: u64,
        rounds: usize,
    },
    Panic,
    /// Its value stirs its children's, in order; if one of them panics, so does it.
    Fork(Way, Arc<[Plan]>),
    /// Turns a panic into zero.
    Catch(Box<Plan>),
    /// Spawns the plan in the background and cancels it; its value is 1.
    Cancel(Arc<Plan>),
}

impl Plan {
    /// A plan of about `size` leaves.
    pub(crate) fn random(dice: &mut Dice, size: usize) -> Self {
        if size <= 1 {
            // From far less than a steal costs to more than a worker spins.
            let rounds = [0, 0, 30, 300, 10_000][dice.below(5)];
            let leaf = Self::Leaf { value: dice.roll(), rounds };
            return if dice.below(300) == 0 { Self::Panic } else { leaf };
        }
        let way = match dice.below(14) {
            0 => Way::Loop { grain: 1 + dice.below(3) },
            1 => Way::TunedLoop,
            2 => Way::Scratch { values: 1 + dice.below(3) },
            3 => Way::Reduce,
            4 => Way::Collect,
            5 => Way::Scope,
            6 => Way::Graph { seed: dice.roll() },
            7 => Way::Tasks { seed: dice.roll() },
            8 => Way::Background { in_steps: dice.below(2) == 0 },
            9 | 10 => return Self::Catch(Box::new(Self::random(dice, size - 1))),
            11 if size < 20 => return Self::Cancel(Arc::new(Self::random(dice, size - 1))),
            _ => Way::Join,
        };
        let widest = if dice.below(8) == 0 { 50 } else { 4 };
        let children = 2 + dice.below(widest.min(size));
        let child = |_| {
            let size = dice.below(2 * size / children + 1).min(size - 1);
            Self::random(dice, size)
        };
        Self::Fork(way, (0..children).map(child).collect())
    }

    /// Whether nothing else holds any part of the plan.
    pub(crate) fn is_unshared(&self) -> bool {
        match self {
            Self::Leaf { .. } | Self::Panic => true,
            Self::Fork(_, all) => Arc::strong_count(all) == 1 && all.iter().all(Self::is_unshared),
            Self::Catch(plan) => plan.is_unshared(),
            Self::Cancel(plan) => Arc::strong_count(plan) == 1 && plan.is_unshared(),
        }
    }

    /// The model: `None` for a panic.
    pub(crate) fn expected(&self) -> Option<u64> {
        match self {
            &Self::Leaf { value, rounds } => Some(leaf(value, rounds)),
            Self::Panic => None,
            Self::Fork(_, children) => {
                children.iter().try_fold(0, |hash, child| Some(stir(hash, child.expected()?)))
            }
            Self::Catch(plan) => plan.expected().or(Some(0)),
            Self::Cancel(_) => Some(1),
        }
    }
}

pub(crate) fn leaf(value: u64, rounds: usize) -> u64 {
    (0..rounds as u64).fold(value, stir)
}
