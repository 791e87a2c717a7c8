//! Cases for the frame graph.

pub(crate) mod building;
pub(crate) mod extending;
pub(crate) mod running;

use crate::tools::Dice;
use alloc::vec::Vec;

/// Edges that all lead from a lower node to a higher one.
pub(crate) fn random_edges(dice: &mut Dice, nodes: usize) -> Vec<(usize, usize)> {
    let edges = (0..dice.below(nodes * 3)).map(|_| (dice.below(nodes), dice.below(nodes)));
    edges.filter(|(a, b)| a != b).map(|(a, b)| (a.min(b), a.max(b))).collect()
}
