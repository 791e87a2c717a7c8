//! Finds the regions near a place, at a cost that does not grow with the world.

use super::Bounds;
use alloc::vec::Vec;
use hashbrown::HashMap;

/// A region over more cells than this is checked in every query instead.
const MOST_CELLS: u64 = 256;

pub(super) struct Grid {
    cell_size: f32,
    cells: HashMap<[i32; 3], Vec<u32>>,
    large: Vec<u32>,
    /// Covers every cell that has been used, so a query of a flat world stays flat.
    extent: Span,
}

/// The cells from one corner to the other, inclusive.
#[derive(Clone, Copy)]
struct Span([(i32, i32); 3]);

impl Span {
    fn len(self) -> u64 {
        let sides = self.0.map(|(low, high)| (i64::from(high) - i64::from(low) + 1).max(0) as u64);
        sides.into_iter().fold(1, u64::saturating_mul)
    }

    fn cells(self) -> impl Iterator<Item = [i32; 3]> {
        let [x, y, z] = self.0;
        let rows = (z.0..=z.1).flat_map(move |z| (y.0..=y.1).map(move |y| (y, z)));
        rows.flat_map(move |(y, z)| (x.0..=x.1).map(move |x| [x, y, z]))
    }

    fn merge(self, other: Self, low: fn(i32, i32) -> i32, high: fn(i32, i32) -> i32) -> Self {
        let axis = |axis: usize| (self.0[axis], other.0[axis]);
        Self([0, 1, 2].map(axis).map(|(a, b)| (low(a.0, b.0), high(a.1, b.1))))
    }
}

impl Grid {
    pub(super) fn new(cell_size: f32) -> Self {
        let extent = Span([(i32::MAX, i32::MIN); 3]);
        Self { cell_size, cells: HashMap::new(), large: Vec::new(), extent }
    }

    pub(super) fn cell_size(&self) -> f32 {
        self.cell_size
    }

    pub(super) fn insert(&mut self, region: u32, bounds: &Bounds) {
        let span = self.filed_under(bounds);
        if span.len() > MOST_CELLS {
            return self.large.push(region);
        }
        self.extent = self.extent.merge(span, i32::min, i32::max);
        span.cells().for_each(|cell| self.cells.entry(cell).or_default().push(region));
    }

    pub(super) fn remove(&mut self, region: u32, bounds: &Bounds) {
        let span = self.filed_under(bounds);
        if span.len() > MOST_CELLS {
            return self.large.retain(|&other| other != region);
        }
        for cell in span.cells() {
            let regions = self.cells.entry(cell).or_default();
            regions.retain(|&other| other != region);
            if regions.is_empty() {
                self.cells.remove(&cell);
            }
        }
    }

    /// Visits every region that touches `bounds`, and some that do not, in no order and perhaps
    /// more than once.
    pub(super) fn near(&self, bounds: &Bounds, visit: impl FnMut(u32)) {
        let side =
            |axis: usize| (self.before(bounds.min().0[axis]), self.after(bounds.max().0[axis]));
        let span = Span([0, 1, 2].map(side)).merge(self.extent, i32::max, i32::min);
        let large = self.large.iter();
        match span.len() {
            0 => large.copied().for_each(visit),
            len if len > self.cells.len() as u64 => {
                large.chain(self.cells.values().flatten()).copied().for_each(visit);
            }
            _ => {
                let cells = span.cells().filter_map(|cell| self.cells.get(&cell));
                large.chain(cells.flatten()).copied().for_each(visit);
            }
        }
    }

    /// A region that only touches a cell is not filed there; queries reach over instead.
    fn filed_under(&self, bounds: &Bounds) -> Span {
        Span([0, 1, 2].map(|axis| {
            let low = self.after(bounds.min().0[axis]);
            (low, self.before(bounds.max().0[axis]).max(low))
        }))
    }

    /// The cell of `coordinate`; on a border, the lower one.
    fn before(&self, coordinate: f32) -> i32 {
        (libm::ceilf(coordinate / self.cell_size) as i32).saturating_sub(1)
    }

    /// The cell of `coordinate`; on a border, the higher one.
    fn after(&self, coordinate: f32) -> i32 {
        libm::floorf(coordinate / self.cell_size) as i32
    }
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
        let mut grid = Grid::new(10.0);
        let mut regions = Vec::new();
        for region in 0..300 {
            let min = [random(80) - 100.0, random(80) - 100.0];
            let longest = if region % 50 == 0 { 200 } else { 8 };
            regions.push(Bounds::new(min, [min[0] + random(longest), min[1] + random(longest)]));
            grid.insert(region, &regions[region as usize]);
        }
        (0..20).for_each(|region| grid.remove(region, &regions[region as usize]));
        for _ in 0..500 {
            let (at, radius) =
                (Point::from([random(100) - 125.0, random(100) - 125.0]), random(12));
            let mut found = [false; 300];
            grid.near(&Bounds::around(at, at, radius), |region| found[region as usize] = true);
            assert!(!found[..20].contains(&true));
            assert!((20..300).all(|region| found[region] || regions[region].distance(at) > radius));
        }
    }
}
