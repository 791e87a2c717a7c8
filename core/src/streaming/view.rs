//! What a camera sees, and how finely.

use super::{Bounds, Point, StreamError};
use core::array::from_fn;
use core::f32::consts::PI;

/// Directions that span less volume than this, as a share of a cube's, count as lying in a plane.
const FLATTEST: f64 = 1e-9;

/// A camera's frustum and resolution, for [`Importance::view`](super::Importance::view).
///
/// It has no near or far plane. An observer's radii say how far it sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    /// The planes are relative to this, which keeps their precision in a large world.
    origin: Point,
    /// The four sides and the back, with normals of unit length that point inwards.
    planes: [Plane; 5],
    lens: Lens,
}

/// A row of a matrix: the linear function `normal · point + offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Plane {
    normal: Point,
    offset: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lens {
    /// `pixel` is the height of one at a distance of 1.
    Perspective {
        eye: Point,
        pixel: f32,
    },
    Orthographic {
        half_height: f32,
        pixel: f32,
    },
}

/// How a box lies in a view, in the world's units.
pub(super) struct Placement {
    /// The height of a pixel at its nearest point.
    pub(super) pixel: f32,
    /// How far it is outside the frustum.
    pub(super) outside: f32,
    /// How far it moves across the view when that turns by a radian, or pans by half its height.
    pub(super) sweep: f32,
}

impl View {
    /// A camera at `eye` that looks along `forward`. `fov_y` is the angle from the bottom of the
    /// picture to its top in radians, and `pixels` its width and height.
    ///
    /// ```
    /// # use framemill_core::streaming::*;
    /// let view = View::perspective([0.0; 3], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0], 1.0, [1920, 1080])?;
    /// assert!(view.sees(Bounds::cell([0, 0, -5], 10.0)));
    /// assert!(!view.sees(Bounds::cell([0, 0, 5], 10.0)));
    /// # Ok::<(), StreamError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`StreamError::View`] if anything is not finite, `forward` is along `up`, the angle is not
    /// between 0 and π, or there are no pixels.
    pub fn perspective(
        eye: impl Into<Point>,
        forward: [f32; 3],
        up: [f32; 3],
        fov_y: f32,
        pixels: [u32; 2],
    ) -> Result<Self, StreamError> {
        let [width, height] = pixels;
        if !(0.0 < fov_y && fov_y < PI) {
            return Err(StreamError::View);
        }
        let forward = unit(forward.into());
        let right = unit(forward.cross(up.into()));
        let half_height = libm::tan(f64::from(fov_y) / 2.0);
        let half_width = half_height * f64::from(width) / f64::from(height);
        let through_eye = |normal| Plane { normal, offset: 0.0 };
        let rows = [
            through_eye(right.scaled(1.0 / half_width)),
            through_eye(right.cross(forward).scaled(1.0 / half_height)),
            Plane { normal: Point::default(), offset: 1.0 },
            through_eye(forward),
        ];
        Self::from_rows(rows, eye.into(), height)
    }

    /// The view of a renderer's view-projection matrix, perspective or orthographic, with any
    /// range or direction of depth. `height` is that of the picture, in pixels.
    ///
    /// The matrix is given by columns, and takes positions that are relative to `origin`. That is
    /// the camera's position if the renderer draws relative to it, and otherwise zero.
    ///
    /// ```
    /// # use framemill_core::streaming::*;
    /// // An orthographic camera that sees from -10 to 10 along x and y.
    /// let columns =
    ///     [[0.1, 0.0, 0.0, 0.0], [0.0, 0.1, 0.0, 0.0], [0.0, 0.0, 0.1, 0.0], [0.0, 0.0, 0.0, 1.0]];
    /// let view = View::from_matrix(columns, [0.0; 3], 1080)?;
    /// assert!(view.sees(Bounds::cell([5, 0, 0], 1.0)));
    /// assert!(!view.sees(Bounds::cell([15, 0, 0], 1.0)));
    /// # Ok::<(), StreamError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`StreamError::View`] if anything is not finite, the matrix cannot be inverted, or there
    /// are no pixels.
    pub fn from_matrix(
        columns: [[f32; 4]; 4],
        origin: impl Into<Point>,
        height: u32,
    ) -> Result<Self, StreamError> {
        let row = |row: usize| Plane {
            normal: Point(from_fn(|column| columns[column][row].into())),
            offset: columns[3][row].into(),
        };
        Self::from_rows(from_fn(row), origin.into(), height)
    }

    fn from_rows(rows: [Plane; 4], origin: Point, height: u32) -> Result<Self, StreamError> {
        let is_finite = |row: &Plane| row.normal.is_finite() && row.offset.is_finite();
        if !(rows.iter().all(is_finite) && origin.is_finite() && height > 0) {
            return Err(StreamError::View);
        }
        let [x, y, _, w] = rows;
        let lens = if w.normal == Point::default() {
            Lens::orthographic(rows, height)
        } else {
            Lens::perspective(rows, origin, height)
        };
        // A point is in the picture where x and y are between -w and w.
        let side = |row: Plane, sign: f64| Plane {
            normal: w.normal.plus(row.normal.scaled(sign)),
            offset: w.offset + row.offset * sign,
        };
        let planes = [side(x, 1.0), side(x, -1.0), side(y, 1.0), side(y, -1.0), w];
        let planes = planes.map(Plane::normalised);
        Ok(Self { origin, planes, lens: lens.ok_or(StreamError::View)? })
    }

    /// Whether any of `bounds` may be in the picture. It errs towards yes, so it is safe for
    /// culling the [cover](super::Streamer::cover).
    pub fn sees(&self, bounds: Bounds) -> bool {
        self.outside(&bounds) <= 0.0
    }

    fn outside(&self, bounds: &Bounds) -> f64 {
        let min = bounds.min().minus(self.origin).0;
        let max = bounds.max().minus(self.origin).0;
        let beyond = |plane: &Plane| {
            let innermost = |axis: usize| if plane.normal.0[axis] > 0.0 { max } else { min }[axis];
            -plane.at(Point(from_fn(innermost)))
        };
        self.planes.iter().map(beyond).fold(0.0, f64::max)
    }

    pub(super) fn place(&self, bounds: &Bounds) -> Placement {
        let outside = self.outside(bounds) as f32;
        match self.lens {
            Lens::Perspective { eye, pixel } => {
                // By distance and not by depth, so that what stays in view keeps its detail as
                // the camera turns.
                let distance = bounds.distance(eye);
                Placement { pixel: pixel * distance, outside, sweep: distance }
            }
            Lens::Orthographic { half_height, pixel } => {
                Placement { pixel, outside, sweep: half_height }
            }
        }
    }
}

impl Lens {
    /// `None` if the matrix with these rows has no inverse.
    fn perspective([x, y, z, w]: [Plane; 4], origin: Point, height: u32) -> Option<Self> {
        // The eye is the one point at which x, y and w are all zero.
        let volume = volume([x.normal, y.normal, w.normal])?;
        let sum = (y.normal.cross(w.normal).scaled(x.offset))
            .plus(w.normal.cross(x.normal).scaled(y.offset))
            .plus(x.normal.cross(y.normal).scaled(w.offset));
        let eye = sum.scaled(-1.0 / volume);
        // In an off-centre view, as of a headset, y has a part along w that magnifies nothing.
        let zoom = y.normal.cross(w.normal).length() / w.normal.dot(w.normal);
        let pixel = (2.0 / (zoom * f64::from(height))) as f32;
        let is_sound = z.at(eye) != 0.0 && eye.is_finite() && pixel.is_normal();
        is_sound.then_some(Self::Perspective { eye: origin.plus(eye), pixel })
    }

    fn orthographic([x, y, z, w]: [Plane; 4], height: u32) -> Option<Self> {
        volume([x.normal, y.normal, z.normal])?;
        let half_height = (w.offset / y.normal.length()) as f32;
        let pixel = 2.0 * half_height / height as f32;
        (pixel.is_normal() && pixel > 0.0).then_some(Self::Orthographic { half_height, pixel })
    }
}

impl Plane {
    fn at(&self, point: Point) -> f64 {
        self.normal.dot(point) + self.offset
    }

    /// An orthographic view has no back. That plane stays zero, and so excludes nothing.
    fn normalised(self) -> Self {
        match self.normal.length() {
            0.0 => Self::default(),
            length => {
                Self { normal: self.normal.scaled(1.0 / length), offset: self.offset / length }
            }
        }
    }
}

/// Not a number if `direction` is zero.
fn unit(direction: Point) -> Point {
    direction.scaled(1.0 / direction.length())
}

/// The signed volume that three directions span, unless they lie in a plane.
fn volume([a, b, c]: [Point; 3]) -> Option<f64> {
    let volume = a.dot(b.cross(c));
    (volume.abs() > FLATTEST * a.length() * b.length() * c.length()).then_some(volume)
}
