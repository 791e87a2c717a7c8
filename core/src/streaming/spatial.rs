//! Finds the regions near a place, at a cost that does not grow with the world.
//!
//! Regions of about the same width, height and depth share a [`Layer`], whose cells are at least as
//! large as they are. Each region is filed once, under the cell of its lowest corner, so its size
//! costs nothing. Over its cells a layer has a tree of the blocks that are in use, so a query that
//! covers many cells passes over empty space in large strides.

use super::Bounds;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::array::from_fn;
use hashbrown::HashMap;

/// A block is `1 << BLOCK_BITS` children wide. That makes 64 children, one for each bit of a mask.
const BLOCK_BITS: u32 = 2;
/// The height of the highest blocks. Four of them side by side cover every `i32`.
const TOP: u32 = 15;

type Cell = [i32; 3];

/// For each axis, a layer's cells are `1 << scale` of the index's own wide.
type Scale = [u32; 3];

pub(super) struct SpatialIndex {
    cell_size: f32,
    /// No layer is empty.
    layers: BTreeMap<Scale, Layer>,
}

/// The cells from one corner to the other, inclusive.
#[derive(Clone, Copy)]
struct Span {
    low: Cell,
    high: Cell,
}

impl SpatialIndex {
    pub(super) fn new(cell_size: f32) -> Self {
        Self { cell_size, layers: BTreeMap::new() }
    }

    pub(super) fn cell_size(&self) -> f32 {
        self.cell_size
    }

    pub(super) fn insert(&mut self, region: u32, bounds: &Bounds) {
        let (scale, cell) = self.filed_under(bounds);
        self.layers.entry(scale).or_default().insert(cell, region);
    }

    /// `bounds` must be those with which the region was inserted.
    pub(super) fn remove(&mut self, region: u32, bounds: &Bounds) {
        let (scale, cell) = self.filed_under(bounds);
        let layer = self.layers.get_mut(&scale).expect("the region was inserted");
        layer.remove(cell, region);
        if layer.cells.is_empty() {
            debug_assert!(layer.blocks.is_empty());
            self.layers.remove(&scale);
        }
    }

    /// Visits every region that touches `bounds`, and some that do not, once each and in no order.
    /// It returns how many cells and blocks it looked up, which is the rest of its cost.
    pub(super) fn near(&self, bounds: &Bounds, mut visit: impl FnMut(u32)) -> usize {
        let low = bounds.min().0.map(|coordinate| self.before(coordinate));
        let high = bounds.max().0.map(|coordinate| self.after(coordinate));
        let mut lookups = 0;
        for (scale, layer) in &self.layers {
            // A region that starts in one of the layer's cells may reach into the next.
            let start = |axis: usize| i64::from(low[axis]) - ((1 << scale[axis]) - 1);
            let span = Span {
                low: from_fn(|axis| coarsen(start(axis), scale[axis])),
                high: from_fn(|axis| coarsen(high[axis].into(), scale[axis])),
            };
            lookups += layer.search(span, &mut visit);
        }
        lookups
    }

    /// The layer of a region, and its cell there.
    fn filed_under(&self, bounds: &Bounds) -> (Scale, Cell) {
        // A region that only touches a cell does not count as being in it; queries reach over
        // instead. So a region that is exactly one cell goes in the finest layer.
        let low = bounds.min().0.map(|coordinate| self.after(coordinate));
        let scale: Scale = from_fn(|axis| {
            let high = self.before(bounds.max().0[axis]).max(low[axis]);
            u32::BITS - high.abs_diff(low[axis]).leading_zeros()
        });
        (scale, from_fn(|axis| coarsen(low[axis].into(), scale[axis])))
    }

    /// The cell of `coordinate`; on a border, the lower one.
    fn before(&self, coordinate: f64) -> i32 {
        (libm::ceil(coordinate / f64::from(self.cell_size)) as i32).saturating_sub(1)
    }

    /// The cell of `coordinate`; on a border, the higher one.
    fn after(&self, coordinate: f64) -> i32 {
        libm::floor(coordinate / f64::from(self.cell_size)) as i32
    }
}

/// From one of the index's own cells to a layer's. It takes an `i64` because `scale` may be 32.
fn coarsen(cell: i64, scale: u32) -> i32 {
    (cell >> scale) as i32
}

/// The regions of one size. A cell counts as a block of height zero.
#[derive(Default)]
struct Layer {
    /// No list is empty.
    cells: HashMap<Cell, Vec<u32>>,
    /// By height and place, a mask of the children that are in use. No mask is zero.
    blocks: HashMap<(u32, Cell), u64>,
}

impl Layer {
    fn insert(&mut self, cell: Cell, region: u32) {
        self.cells.entry(cell).or_default().push(region);
        let mut child = cell;
        for height in 1..=TOP {
            let mask = self.blocks.entry((height, parent(child))).or_default();
            let was_in_use = *mask != 0;
            *mask |= bit_in_parent(child);
            if was_in_use {
                return;
            }
            child = parent(child);
        }
    }

    fn remove(&mut self, cell: Cell, region: u32) {
        let regions = self.cells.get_mut(&cell).expect("the region was inserted");
        regions.retain(|&other| other != region);
        if !regions.is_empty() {
            return;
        }
        self.cells.remove(&cell);
        let mut child = cell;
        for height in 1..=TOP {
            let block = (height, parent(child));
            let mask = self.blocks.get_mut(&block).expect("its child was in use");
            *mask &= !bit_in_parent(child);
            if *mask != 0 {
                return;
            }
            self.blocks.remove(&block);
            child = parent(child);
        }
    }

    /// Visits the regions that are filed in `span`, and returns the number of lookups.
    fn search(&self, span: Span, visit: &mut impl FnMut(u32)) -> usize {
        // Starting from the lowest blocks that cover the span spares a small query the whole tree.
        let height = (0..TOP).find(|&height| span.blocks(height).is_small()).unwrap_or(TOP);
        let Span { low, high } = span.blocks(height);
        let mut lookups = 0;
        for z in low[2]..=high[2] {
            for y in low[1]..=high[1] {
                for x in low[0]..=high[0] {
                    lookups += self.descend(height, [x, y, z], span, visit);
                }
            }
        }
        lookups
    }

    fn descend(&self, height: u32, block: Cell, span: Span, visit: &mut impl FnMut(u32)) -> usize {
        if height == 0 {
            self.cells.get(&block).into_iter().flatten().copied().for_each(visit);
            return 1;
        }
        let wanted = span.blocks(height - 1);
        let mut mask = self.blocks.get(&(height, block)).copied().unwrap_or(0);
        let mut lookups = 1;
        while mask != 0 {
            let child = child_at(block, mask.trailing_zeros());
            mask &= mask - 1;
            if wanted.contains(child) {
                lookups += self.descend(height - 1, child, span, visit);
            }
        }
        lookups
    }
}

impl Span {
    /// The blocks of this height that it touches.
    fn blocks(self, height: u32) -> Self {
        let block = |cell: Cell| cell.map(|at| at >> (BLOCK_BITS * height));
        Self { low: block(self.low), high: block(self.high) }
    }

    /// Whether it is at most two wide along every axis.
    fn is_small(self) -> bool {
        (0..3).all(|axis| self.high[axis].abs_diff(self.low[axis]) < 2)
    }

    fn contains(self, cell: Cell) -> bool {
        (0..3).all(|axis| (self.low[axis]..=self.high[axis]).contains(&cell[axis]))
    }
}

/// The bits of a coordinate that give a child's place within its block.
const WITHIN_BLOCK: i32 = (1 << BLOCK_BITS) - 1;

fn parent(child: Cell) -> Cell {
    child.map(|at| at >> BLOCK_BITS)
}

fn bit_in_parent(child: Cell) -> u64 {
    let [x, y, z] = child.map(|at| at & WITHIN_BLOCK);
    1 << (x | (y << BLOCK_BITS) | (z << (2 * BLOCK_BITS)))
}

/// The child that bit number `bit` of a block's mask stands for.
fn child_at(block: Cell, bit: u32) -> Cell {
    let within = |axis: usize| (bit >> (BLOCK_BITS * axis as u32)) as i32 & WITHIN_BLOCK;
    from_fn(|axis| (block[axis] << BLOCK_BITS) | within(axis))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::streaming::Point;

    #[test]
    fn a_query_misses_no_region_in_reach() {
        let mut seed = 7_u32;
        let mut random = |below: u32| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            ((seed >> 16) % below) as f32 * 2.5
        };
        let mut index = SpatialIndex::new(10.0);
        let mut regions = Vec::new();
        for region in 0..300 {
            let min = [random(80) - 100.0, random(80) - 100.0];
            let longest = if region % 50 == 0 { 200 } else { 8 };
            regions.push(Bounds::new(min, [min[0] + random(longest), min[1] + random(longest)]));
            index.insert(region, &regions[region as usize]);
        }
        (0..20).for_each(|region| index.remove(region, &regions[region as usize]));
        for _ in 0..500 {
            let (at, radius) =
                (Point::from([random(100) - 125.0, random(100) - 125.0]), random(12));
            let mut found = [false; 300];
            index.near(&Bounds::around(at, at, radius), |region| found[region as usize] = true);
            assert!(!found[..20].contains(&true));
            assert!((20..300).all(|region| found[region] || regions[region].distance(at) > radius));
        }
    }

    #[test]
    fn boxes_of_every_size_are_found_once_and_leave_nothing_behind() {
        let mut seed = 7_u32;
        let mut random = |below: u32| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 16) % below
        };
        // The last is far beyond the cells that an `i32` can number.
        let mut length =
            || random(9) as f32 * [0.5, 1.0, 7.0, 300.0, 1e6, 1e12][random(6) as usize];
        let mut random_box = || {
            let min: [f32; 3] = from_fn(|_| length() - length());
            Bounds::new(min, min.map(|at| at + length()))
        };
        let regions: Vec<Bounds> = (0..300).map(|_| random_box()).collect();
        let mut index = SpatialIndex::new(1.0);
        (0..).zip(&regions).for_each(|(region, bounds)| index.insert(region, bounds));
        for _ in 0..100 {
            let query = random_box();
            let mut visits = [0; 300];
            index.near(&query, |region| visits[region as usize] += 1);
            for (bounds, visits) in regions.iter().zip(visits) {
                let touches = (0..3).all(|axis| {
                    bounds.min().0[axis] <= query.max().0[axis]
                        && query.min().0[axis] <= bounds.max().0[axis]
                });
                assert!(visits == 1 || (visits == 0 && !touches), "{bounds:?} in {query:?}");
            }
        }
        (0..).zip(&regions).for_each(|(region, bounds)| index.remove(region, bounds));
        assert!(index.layers.is_empty());
    }

    /// A square of `side` by `side` regions around the origin, each `size` cells large, whose
    /// corners are `spacing` cells apart.
    fn world(side: i32, size: [f32; 2], spacing: [f32; 2]) -> SpatialIndex {
        let mut index = SpatialIndex::new(1.0);
        for region in 0..side * side {
            let x = (region % side - side / 2) as f32 * spacing[0];
            let y = (region / side - side / 2) as f32 * spacing[1];
            index.insert(region as u32, &Bounds::new([x, y], [x + size[0], y + size[1]]));
        }
        index
    }

    /// The lookups and visits of one query.
    fn cost(index: &SpatialIndex, radius: f32) -> usize {
        let at = Point::from([0.5, 0.5]);
        let mut visits = 0;
        let lookups = index.near(&Bounds::around(at, at, radius), |_| visits += 1);
        lookups + visits
    }

    #[test]
    fn a_query_costs_the_same_in_a_world_ten_times_as_large() {
        let cases = [
            ("cells", [1.0, 1.0], [1.0, 1.0], 3.0),
            ("large regions", [1000.0, 1000.0], [1000.0, 1000.0], 3.0),
            ("large regions and radius", [1000.0, 1000.0], [1000.0, 1000.0], 3000.0),
            ("roads", [5000.0, 1.0], [5000.0, 1.0], 3.0),
            ("scattered cells and a large radius", [1.0, 1.0], [1000.0, 1000.0], 3000.0),
        ];
        for (name, size, spacing, radius) in cases {
            let small = cost(&world(20, size, spacing), radius);
            let large = cost(&world(64, size, spacing), radius);
            assert!(small == large && large < 400, "{name}: {small} and {large}");
        }
    }

    #[test]
    fn regions_and_a_radius_ten_times_as_wide_cost_no_more() {
        for width in [10.0, 100.0, 1000.0, 10_000.0] {
            let index = world(20, [width; 2], [width; 2]);
            let filed: usize = index.layers.values().map(|layer| layer.cells.len()).sum();
            assert!(filed <= 400, "{width}: {filed}");
            assert!(cost(&index, 3.0 * width) < 200, "{width}");
        }
    }

    #[test]
    fn a_radius_beyond_the_world_costs_what_the_world_holds() {
        let index = world(20, [1.0; 2], [1.0; 2]);
        for radius in [100.0, 1000.0, 1e9, f32::INFINITY] {
            assert!((800..1000).contains(&cost(&index, radius)), "{radius}");
        }
    }
}
