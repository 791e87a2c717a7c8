//! Rectangular tiles of a buffer that is stored row by row.
//!
//! Sound because each tile is handed out once, tiles do not overlap, and a tile reaches only the cells
//! of its own rectangle.

use super::items::{Exclusive, Items, Raw, Token};
use core::fmt;
use core::ops::Range;

/// Cuts `cells`, which has rows of `width`, into tiles of `[columns, rows]`. They are numbered row by
/// row, and those at the right and bottom edges may be smaller.
///
/// ```
/// # use framemill_core::jobs::{Config, Pool, tiles};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let mut pixels = vec![0; 640 * 480];
/// pool.for_each(tiles(&mut pixels, 640, [64, 64]), 1, |mut tile| {
///     for y in tile.rows() {
///         for (x, pixel) in tile.columns().zip(tile.row(y)) {
///             *pixel = x ^ y;
///         }
///     }
/// });
/// assert_eq!(pixels[479 * 640 + 100], 100 ^ 479);
/// ```
///
/// # Panics
/// If a side of the tile is zero, or `cells` is not a whole number of rows.
#[track_caller]
pub fn tiles<T>(cells: &mut [T], width: usize, [columns, rows]: [usize; 2]) -> Tiles<'_, T> {
    assert!(columns > 0 && rows > 0, "a tile of {columns} by {rows} has no cells");
    let len = cells.len();
    assert!(len.is_multiple_of(width), "{len} cells are not a whole number of rows of {width}");
    let height = len.checked_div(width).unwrap_or(0);
    let across = width.div_ceil(columns);
    let grid = Grid { cells: cells.into(), width, height, columns, rows, across, first: 0 };
    Tiles { grid, left: 0..across * height.div_ceil(rows) }
}

/// What [`tiles`] returns. It is also an iterator.
#[must_use = "it does nothing until it is given to a loop"]
pub struct Tiles<'a, T> {
    grid: Grid<'a, T>,
    /// The numbers, from `grid.first`, of the tiles that it has yet to hand out.
    left: Range<usize>,
}

/// One rectangle of a buffer; see [`tiles`].
pub struct Tile<'a, T> {
    cells: Exclusive<'a, T>,
    width: usize,
    columns: Range<usize>,
    rows: Range<usize>,
}

// SAFETY: it is the only way to its cells, as a `&mut [T]` is.
unsafe impl<T: Send> Send for Tile<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send> Send for Tiles<'_, T> {}

impl<T: Send> Tile<'_, T> {
    /// The columns of the buffer that it covers.
    #[inline]
    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    /// The rows of the buffer that it covers.
    #[inline]
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// Its part of row `y` of the buffer.
    ///
    /// # Panics
    /// If `y` is not one of its [`rows`](Self::rows).
    #[inline]
    #[track_caller]
    pub fn row(&mut self, y: usize) -> &mut [T] {
        assert!(self.rows.contains(&y), "row {y} is not in a tile of rows {:?}", self.rows);
        let start = y * self.width;
        // SAFETY: the cells are this tile's, which stays borrowed for as long as they are.
        unsafe { self.cells.chunk(start + self.columns.start..start + self.columns.end) }
    }
}

pub struct Grid<'a, T> {
    cells: Exclusive<'a, T>,
    width: usize,
    height: usize,
    /// The size of a whole tile.
    columns: usize,
    rows: usize,
    /// How many tiles there are in a row.
    across: usize,
    /// The number of the tile that has index zero.
    first: usize,
}

impl<T> Clone for Grid<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Grid<'_, T> {}

impl<'a, T: Send> Raw for Grid<'a, T> {
    type Item = Tile<'a, T>;
    type Chunk = Tiles<'a, T>;

    #[inline]
    unsafe fn item(self, index: usize) -> Tile<'a, T> {
        let number = self.first + index;
        let left = number % self.across * self.columns;
        let top = number / self.across * self.rows;
        Tile {
            cells: self.cells,
            width: self.width,
            columns: left..left + self.columns.min(self.width - left),
            rows: top..top + self.rows.min(self.height - top),
        }
    }

    #[inline]
    unsafe fn chunk(self, at: Range<usize>) -> Tiles<'a, T> {
        Tiles { grid: self, left: at }
    }

    #[inline]
    fn over(self, chunk: Tiles<'a, T>, _: usize) -> Self {
        chunk.into_raw(Token).0
    }
}

impl<'a, T: Send> Items for Tiles<'a, T> {
    type Item = Tile<'a, T>;
    type Chunk = Self;
    type Raw = Grid<'a, T>;

    #[inline]
    fn into_raw(self, _: Token) -> (Grid<'a, T>, usize) {
        (Grid { first: self.grid.first + self.left.start, ..self.grid }, self.left.len())
    }
}

impl<'a, T: Send> Iterator for Tiles<'a, T> {
    type Item = Tile<'a, T>;

    fn next(&mut self) -> Option<Tile<'a, T>> {
        // SAFETY: the tile was this value's to hand out, and no longer is.
        self.left.next().map(|index| unsafe { self.grid.item(index) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<T: Send> ExactSizeIterator for Tiles<'_, T> {}

impl<T> fmt::Debug for Tiles<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tiles").field("len", &self.left.len()).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Tile<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tile")
            .field("columns", &self.columns)
            .field("rows", &self.rows)
            .finish_non_exhaustive()
    }
}
