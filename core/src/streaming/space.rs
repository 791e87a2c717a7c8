//! Points and boxes. A flat world is one whose third coordinate is always zero.

use core::array::from_fn;
use core::fmt;

/// A position or a velocity, from `[f32; 2]` or `[f32; 3]`, or with [`from_f64`](Self::from_f64)
/// in a large world. A world on a plane passes that plane's two coordinates, whichever they are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point(pub(super) [f64; 3]);

impl From<[f32; 2]> for Point {
    fn from(coordinates: [f32; 2]) -> Self {
        Self::from_f64(coordinates.map(f64::from))
    }
}

impl From<[f32; 3]> for Point {
    fn from(coordinates: [f32; 3]) -> Self {
        Self::from_f64(coordinates.map(f64::from))
    }
}

impl Point {
    /// A point of two or three coordinates that keeps its precision far from the origin, where
    /// an `f32` has steps of two metres at 20,000 km.
    ///
    /// ```
    /// # use framemill_core::streaming::*;
    /// let wall = Bounds::new(Point::from_f64([2e7, 0.0]), Point::from_f64([2e7 + 1.0, 5.0]));
    /// assert_eq!(wall.distance(Point::from_f64([2e7 + 1.25, 2.0])), 0.25);
    /// ```
    // With a `From<[f64; N]>`, the compiler could no longer tell that `[x, 0.0]` is of `f32`.
    pub fn from_f64<const N: usize>(coordinates: [f64; N]) -> Self
    where
        [f32; N]: Into<Self>,
    {
        Self(from_fn(|axis| coordinates.get(axis).copied().unwrap_or(0.0)))
    }

    /// The coordinates, rounded. The third is zero in a flat world.
    pub fn to_array(self) -> [f32; 3] {
        self.0.map(|coordinate| coordinate as f32)
    }

    /// The coordinates, exactly.
    pub fn to_f64(self) -> [f64; 3] {
        self.0
    }

    /// Whether it is finite as an `f32`, which is the type of distances.
    pub(super) fn is_finite(self) -> bool {
        self.to_array().iter().all(|value| value.is_finite())
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self(from_fn(|axis| self.0[axis] + other.0[axis]))
    }

    pub(super) fn minus(self, other: Self) -> Self {
        Self(from_fn(|axis| self.0[axis] - other.0[axis]))
    }

    pub(super) fn scaled(self, scale: f64) -> Self {
        Self(self.0.map(|coordinate| coordinate * scale))
    }

    pub(super) fn dot(self, other: Self) -> f64 {
        (0..3).map(|axis| self.0[axis] * other.0[axis]).sum()
    }

    pub(super) fn cross(self, other: Self) -> Self {
        let [ax, ay, az] = self.0;
        let [bx, by, bz] = other.0;
        Self([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])
    }

    pub(super) fn length(self) -> f64 {
        libm::sqrt(self.dot(self))
    }

    /// Prints it as the user would have written it: `0.1_f32` has seventeen digits as an `f64`.
    pub(super) fn display(self) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.to_array() {
            rounded if Self::from(rounded) == self => write!(f, "{rounded:?}"),
            _ => write!(f, "{:?}", self.0),
        })
    }
}

/// A box along the axes, or a rectangle.
///
/// ```
/// # use framemill_core::streaming::*;
/// let field = Bounds::new([200.0, 0.0], [300.0, 100.0]);
/// assert_eq!(field, Bounds::cell([2, 0], 100.0));
/// assert_eq!(field.distance([150.0, 50.0]), 50.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    min: Point,
    max: Point,
}

impl Bounds {
    /// The box between two corners.
    pub fn new(min: impl Into<Point>, max: impl Into<Point>) -> Self {
        Self { min: min.into(), max: max.into() }
    }

    /// One square or cube of a grid that has a corner at the origin. Its corners are rounded to
    /// `f32`; the cells of a [`Grid`](super::Grid) are exact.
    pub fn cell<const N: usize>(index: [i32; N], size: f32) -> Self
    where
        [f32; N]: Into<Point>,
    {
        let corner = |offset: f32| index.map(|index| (index as f32 + offset) * size);
        Self::new(corner(0.0), corner(1.0))
    }

    /// The lowest corner.
    pub fn min(&self) -> Point {
        self.min
    }

    /// The highest corner.
    pub fn max(&self) -> Point {
        self.max
    }

    /// The middle.
    pub fn center(&self) -> Point {
        Point(from_fn(|axis| self.min.0[axis].midpoint(self.max.0[axis])))
    }

    /// How far `point` is from the nearest point of the box: zero inside it.
    pub fn distance(&self, point: impl Into<Point>) -> f32 {
        let Point(point) = point.into();
        let outside =
            |axis: usize| (self.min.0[axis] - point[axis]).max(point[axis] - self.max.0[axis]);
        Point(from_fn(|axis| outside(axis).max(0.0))).length() as f32
    }

    /// All that is within `radius` of the line from `from` to `to`, and some more.
    pub(super) fn around(from: Point, to: Point, radius: f32) -> Self {
        // A distance is rounded to `f32`, so one that is a little more may still equal the radius.
        let radius = f64::from(radius.next_up());
        let min = Point(from_fn(|axis| from.0[axis].min(to.0[axis]) - radius));
        let max = Point(from_fn(|axis| from.0[axis].max(to.0[axis]) + radius));
        Self { min, max }
    }

    pub(super) fn is_valid(&self) -> bool {
        let ordered = (0..3).all(|axis| self.min.0[axis] <= self.max.0[axis]);
        ordered && self.min.is_finite() && self.max.is_finite()
    }
}
