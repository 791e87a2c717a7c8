//! Points and boxes. A flat world is one whose third coordinate is always zero.

use core::array::from_fn;

/// A position or a velocity, from `[f32; 2]` or `[f32; 3]`. A world on a plane passes that
/// plane's two coordinates, whichever they are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point(pub(super) [f32; 3]);

impl From<[f32; 2]> for Point {
    fn from([a, b]: [f32; 2]) -> Self {
        Self([a, b, 0.0])
    }
}

impl From<[f32; 3]> for Point {
    fn from(coordinates: [f32; 3]) -> Self {
        Self(coordinates)
    }
}

impl Point {
    /// The coordinates. The third is zero in a flat world.
    pub fn to_array(self) -> [f32; 3] {
        self.0
    }

    pub(super) fn is_finite(self) -> bool {
        self.0.iter().all(|value| value.is_finite())
    }

    /// `self + direction * scale`.
    pub(super) fn along(self, direction: Self, scale: f32) -> Self {
        Self(from_fn(|axis| self.0[axis] + direction.0[axis] * scale))
    }

    pub(super) fn dot(self, other: Self) -> f32 {
        (0..3).map(|axis| self.0[axis] * other.0[axis]).sum()
    }
}

/// A box along the axes, or a rectangle.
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

    /// One square or cube of a grid that has a corner at the origin.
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
        let gap = Point(from_fn(|axis| outside(axis).max(0.0)));
        libm::sqrtf(gap.dot(gap))
    }

    /// All that is within `radius` of the line from `from` to `to`, and some more.
    pub(super) fn around(from: Point, to: Point, radius: f32) -> Self {
        let min = from_fn::<_, 3, _>(|axis| from.0[axis].min(to.0[axis]) - radius);
        Self::new(min, from_fn::<_, 3, _>(|axis| from.0[axis].max(to.0[axis]) + radius))
    }

    pub(super) fn is_valid(&self) -> bool {
        let ordered = (0..3).all(|axis| self.min.0[axis] <= self.max.0[axis]);
        ordered && self.min.is_finite() && self.max.is_finite()
    }
}
