//! The little linear algebra that models need. It uses only operations that IEEE 754 fixes, and
//! `libm`, so that every machine gets the same bits.

use core::array::from_fn;

/// Column-major, as in the file.
pub(super) type Matrix = [f32; 16];

/// The low and high corners of a box.
pub(super) type Bounds = [[f32; 3]; 2];

/// A scale, then a rotation, then a translation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transform {
    /// X, Y and Z.
    pub translation: [f32; 3],
    /// A unit quaternion: X, Y, Z and W.
    pub rotation: [f32; 4],
    /// X, Y and Z.
    pub scale: [f32; 3],
}

impl Default for Transform {
    fn default() -> Self {
        Self::IDENTITY
    }
}

impl Transform {
    /// The transform that changes nothing.
    pub const IDENTITY: Self =
        Self { translation: [0.0; 3], rotation: [0.0, 0.0, 0.0, 1.0], scale: [1.0; 3] };

    /// As a column-major matrix.
    #[rustfmt::skip]
    pub fn matrix(&self) -> [f32; 16] {
        let [x, y, z, w] = self.rotation;
        let [a, b, c] = self.scale;
        let at = self.translation;
        [
            a * (1.0 - 2.0 * (y * y + z * z)), a * 2.0 * (x * y + z * w), a * 2.0 * (x * z - y * w), 0.0,
            b * 2.0 * (x * y - z * w), b * (1.0 - 2.0 * (x * x + z * z)), b * 2.0 * (y * z + x * w), 0.0,
            c * 2.0 * (x * z + y * w), c * 2.0 * (y * z - x * w), c * (1.0 - 2.0 * (x * x + y * y)), 0.0,
            at[0], at[1], at[2], 1.0,
        ]
    }

    /// Takes apart a matrix that has no shear, as glTF requires of a node's.
    pub(super) fn of_matrix(matrix: &Matrix) -> Self {
        let mut scale: [f32; 3] = from_fn(|axis| length(column(matrix, axis)));
        if is_mirrored(matrix) {
            scale[0] = -scale[0];
        }
        let translation = column(matrix, 3);
        if !scale.iter().all(|factor| factor.is_normal()) {
            return Self { translation, scale, ..Self::IDENTITY };
        }
        let [x, y, z]: [[f32; 3]; 3] =
            from_fn(|axis| column(matrix, axis).map(|number| number / scale[axis]));
        // Row `i` is the quaternion times four times its own component `i`. The row with the largest
        // diagonal loses the least to rounding.
        let rows = [
            [1.0 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2], y[2] - z[1]],
            [x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]],
            [z[0] + x[2], y[2] + z[1], 1.0 - x[0] - y[1] + z[2], x[1] - y[0]],
            [y[2] - z[1], z[0] - x[2], x[1] - y[0], 1.0 + x[0] + y[1] + z[2]],
        ];
        let best = (0..4).fold(0, |best, i| if rows[i][i] > rows[best][best] { i } else { best });
        Self { translation, rotation: unit_quaternion(rows[best]), scale }
    }
}

/// Whether a column-major matrix turns a mesh inside out, so that its front faces are the clockwise
/// ones.
///
/// ```
/// use framemill::gltf::{Transform, is_mirrored};
///
/// let left_boot = Transform { scale: [-1.0, 1.0, 1.0], ..Transform::IDENTITY };
/// assert!(is_mirrored(&left_boot.matrix()));
/// ```
pub fn is_mirrored(matrix: &[f32; 16]) -> bool {
    // In `f64`, since the cube of a quantised mesh's scale can be too small for an `f32`.
    let [x, y, z]: [[f64; 3]; 3] = from_fn(|axis| column(matrix, axis).map(f64::from));
    let term =
        |i: usize| x[i] * (y[(i + 1) % 3] * z[(i + 2) % 3] - y[(i + 2) % 3] * z[(i + 1) % 3]);
    term(0) + term(1) + term(2) < 0.0
}

fn column(matrix: &Matrix, index: usize) -> [f32; 3] {
    from_fn(|row| matrix[4 * index + row])
}

fn dot<const N: usize>(a: [f32; N], b: [f32; N]) -> f32 {
    (0..N).map(|index| a[index] * b[index]).sum()
}

fn length<const N: usize>(vector: [f32; N]) -> f32 {
    libm::sqrtf(dot(vector, vector))
}

fn unit<const N: usize>(vector: [f32; N]) -> Option<[f32; N]> {
    let length = length(vector);
    length.is_normal().then(|| vector.map(|number| number / length))
}

pub(super) fn unit_quaternion(quaternion: [f32; 4]) -> [f32; 4] {
    unit(quaternion).unwrap_or(Transform::IDENTITY.rotation)
}

/// The unit normal of an anticlockwise triangle, or zero.
pub(super) fn normal([a, b, c]: [[f32; 3]; 3]) -> [f32; 3] {
    let u: [f32; 3] = from_fn(|axis| b[axis] - a[axis]);
    let v: [f32; 3] = from_fn(|axis| c[axis] - a[axis]);
    let cross = from_fn(|i| u[(i + 1) % 3] * v[(i + 2) % 3] - u[(i + 2) % 3] * v[(i + 1) % 3]);
    unit(cross).unwrap_or_default()
}

pub(super) fn mix(from: f32, to: f32, part: f32) -> f32 {
    (1.0 - part) * from + part * to
}

/// Turns from one rotation to another at an even speed, the shorter way round.
pub(super) fn slerp(from: [f32; 4], to: [f32; 4], part: f32) -> [f32; 4] {
    let cosine = dot(from, to);
    let sign = if cosine < 0.0 { -1.0 } else { 1.0 };
    // For a small angle the sines are too near zero to divide, and a straight line is as good.
    let [of_from, of_to] = if cosine * sign > 0.9995 {
        [1.0 - part, part]
    } else {
        let angle = libm::acosf(cosine * sign);
        [1.0 - part, part].map(|share| libm::sinf(share * angle) / libm::sinf(angle))
    };
    unit_quaternion(from_fn(|index| of_from * from[index] + sign * of_to * to[index]))
}

pub(super) fn multiply(left: &Matrix, right: &Matrix) -> Matrix {
    from_fn(|at| (0..4).map(|k| left[k * 4 + at % 4] * right[at / 4 * 4 + k]).sum())
}

pub(super) fn transform_point(matrix: &Matrix, [x, y, z]: [f32; 3]) -> [f32; 3] {
    from_fn(|row| matrix[row] * x + matrix[4 + row] * y + matrix[8 + row] * z + matrix[12 + row])
}

pub(super) fn enclose(mut points: impl Iterator<Item = [f32; 3]>) -> Option<Bounds> {
    let first = points.next()?;
    Some(points.fold([first; 2], |[low, high], point| {
        [from_fn(|i| low[i].min(point[i])), from_fn(|i| high[i].max(point[i]))]
    }))
}

/// The corners of a box, moved by a matrix.
pub(super) fn corners(matrix: &Matrix, sides: &Bounds) -> [[f32; 3]; 8] {
    from_fn(|corner| transform_point(matrix, from_fn(|axis| sides[corner >> axis & 1][axis])))
}
