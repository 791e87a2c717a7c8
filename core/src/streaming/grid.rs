//! Endless grids, whose regions come from a function.

use super::slab::Id;
use super::{Bounds, Observer, Point, Region, StreamError};
use alloc::boxed::Box;
use core::array::from_fn;
use core::fmt;
use core::ops::RangeInclusive;

/// The most cells that one radius may take in. It is in the text of its `StreamError`.
const MOST_CELLS: f64 = (1 << 20) as f64;
/// Beyond this cell, an `f64` could not tell one corner from the next.
const LAST_CELL: i64 = 1 << 52;
/// The velocity of a teleport would take in any number of cells, so an observer looks at most this
/// many ahead along each axis.
const MOST_CELLS_AHEAD: f64 = 16.0;

pub(super) type Cell = [i64; 3];

type Contents = dyn Fn(Cell, Bounds) -> Option<Region> + Send + Sync;

/// Names a grid of one [`Streamer`](super::Streamer).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GridId(pub(super) Id);

/// A world without end, in two or three dimensions. A function gives each cell's region when an
/// observer comes in reach, and the cell is forgotten when the observer has gone.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*, streaming::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// # let assets = Assets::builder(&pool).build();
/// # struct Chunk;
/// let mut world = Streamer::new(16.0)?;
/// let chunks = Grid::new([16.0; 3], |cell, bounds| {
///     Some(Region::new(bounds).asset::<Chunk>(Request::generated(cell)))
/// });
/// world.add_grid(chunks.limit(1, 0..=19))?; // from the bedrock to the sky
/// world.add_observer(Observer::new([8.0; 3], 10.0, 12.0))?;
/// world.update(&assets);
/// assert_eq!(world.active().count(), 6); // its own cell, four beside it and one above
/// # Ok::<(), BoxError>(())
/// ```
pub struct Grid {
    dimensions: usize,
    /// Zero along the third axis of a flat grid.
    cell_size: [f64; 3],
    limits: Result<Span, StreamError>,
    contents: Box<Contents>,
}

impl Grid {
    /// A grid with a corner at the origin. `contents` is given a cell's number and bounds, and
    /// gives its region, or `None` if it is empty. The region should lie within those bounds.
    ///
    /// It is called during an update, and again whenever the cell comes back in reach. So it should
    /// only name assets, and leave making them to a [`Generator`](crate::assets::Generator).
    pub fn new<const N: usize>(
        cell_size: [f64; N],
        contents: impl Fn([i64; N], Bounds) -> Option<Region> + Send + Sync + 'static,
    ) -> Self
    where
        [f32; N]: Into<Point>,
    {
        let last = from_fn(|axis| if axis < N { LAST_CELL } else { 0 });
        Self {
            dimensions: N,
            cell_size: Point::from_f64(cell_size).0,
            limits: Ok(Span { low: last.map(|last| -last), high: last }),
            contents: Box::new(move |cell, bounds| contents(from_fn(|axis| cell[axis]), bounds)),
        }
    }

    /// Limits the grid to these `cells` along one axis, counted from 0.
    /// [`add_grid`](super::Streamer::add_grid) refuses an axis that the grid lacks, and an empty
    /// range. A landscape in three dimensions has one layer of tall cells: `limit(1, 0..=0)`, if
    /// the second axis is up.
    #[must_use]
    pub fn limit(mut self, axis: usize, cells: RangeInclusive<i64>) -> Self {
        match &mut self.limits {
            Ok(limits) if axis < self.dimensions && !cells.is_empty() => {
                limits.low[axis] = (*cells.start()).clamp(-LAST_CELL, LAST_CELL);
                limits.high[axis] = (*cells.end()).clamp(-LAST_CELL, LAST_CELL);
            }
            _ => self.limits = Err(StreamError::GridLimit),
        }
        self
    }

    pub(super) fn check(&self) -> Result<(), StreamError> {
        let is_valid = |&size: &f64| (size as f32).is_normal() && size > 0.0;
        if !self.cell_size[..self.dimensions].iter().all(is_valid) {
            return Err(StreamError::CellSize);
        }
        self.limits.map(drop)
    }

    fn limits(&self) -> Span {
        self.limits.expect("the grid has been checked")
    }

    /// Refuses a radius that could take in too many cells, wherever its centre is.
    pub(super) fn check_radius(&self, radius: f32) -> Result<(), StreamError> {
        let Span { low, high } = self.limits();
        let across = |axis: usize| {
            let in_radius = libm::floor(2.0 * f64::from(radius) / self.cell_size[axis]) + 2.0;
            in_radius.min((high[axis] - low[axis] + 1) as f64)
        };
        let cells: f64 = (0..self.dimensions).map(across).product();
        if cells <= MOST_CELLS { Ok(()) } else { Err(StreamError::TooManyCells) }
    }

    /// The cells in which an observer could want a region.
    pub(super) fn reach_of(&self, observer: &Observer) -> Span {
        let travel = observer.travel().0;
        let most = self.cell_size.map(|size| MOST_CELLS_AHEAD * size);
        let travel = Point(from_fn(|axis| travel[axis].clamp(-most[axis], most[axis])));
        let from = observer.position;
        self.touching(&Bounds::around(from, from.plus(travel), observer.unload))
    }

    /// The cells within `radius` of `place`, and some more.
    pub(super) fn around(&self, place: Point, radius: f32) -> Result<Span, StreamError> {
        self.check_radius(radius)?;
        Ok(self.touching(&Bounds::around(place, place, radius)))
    }

    pub(super) fn regions_around(
        &self,
        place: Point,
        radius: f32,
    ) -> Result<impl Iterator<Item = Region>, StreamError> {
        Ok(self.around(place, radius)?.cells().filter_map(|cell| self.region(cell)))
    }

    fn touching(&self, bounds: &Bounds) -> Span {
        let mut span = self.limits();
        for axis in 0..self.dimensions {
            let in_cells =
                |corner: Point| libm::floor(corner.0[axis] / self.cell_size[axis]) as i64;
            span.low[axis] = span.low[axis].max(in_cells(bounds.min()));
            span.high[axis] = span.high[axis].min(in_cells(bounds.max()));
        }
        span
    }

    pub(super) fn bounds(&self, cell: Cell) -> Bounds {
        let corner =
            |offset| Point(from_fn(|axis| (cell[axis] + offset) as f64 * self.cell_size[axis]));
        Bounds::new(corner(0), corner(1))
    }

    pub(super) fn region(&self, cell: Cell) -> Option<Region> {
        (self.contents)(cell, self.bounds(cell))
    }
}

impl fmt::Debug for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell_size = &self.cell_size[..self.dimensions];
        f.debug_struct("Grid").field("cell_size", &cell_size).finish_non_exhaustive()
    }
}

/// The cells from one corner to the other, inclusive. It may have none.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    low: Cell,
    high: Cell,
}

impl Span {
    pub(super) fn contains(&self, cell: Cell) -> bool {
        (0..3).all(|axis| (self.low[axis]..=self.high[axis]).contains(&cell[axis]))
    }

    pub(super) fn cells(self) -> impl Iterator<Item = Cell> {
        let along = move |axis: usize| self.low[axis]..=self.high[axis];
        along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
    }
}
