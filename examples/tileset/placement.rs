//! Where a tile is in the world, given what it inherits from the tiles above it.

use crate::tile::{Tile, Volume};
use framemill::streaming::{Bounds, Point, Refine};
use glam::{DMat3, DMat4, DVec3};

#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// From the tile's coordinates to the world's. A renderer would draw the content with it.
    pub(crate) transform: DMat4,
    pub(crate) refine: Refine,
    pub(crate) bounds: Bounds,
    /// The geometric error, in the world's units.
    pub(crate) error: f32,
}

impl Placement {
    /// `parent` is `None` for the first root. That of a nested root is the tile that names its file.
    pub(crate) fn new(tile: &Tile, parent: Option<&Placement>) -> Self {
        let mut transform = parent.map_or(DMat4::IDENTITY, |parent| parent.transform);
        if let Some(own) = &tile.transform {
            transform *= **own;
        }
        let inherited = parent.map_or(Refine::Replace, |parent| parent.refine);
        let error = tile.error * column_lengths(DMat3::from_mat4(transform)).max_element();
        Self {
            transform,
            refine: tile.refine.unwrap_or(inherited),
            bounds: enclose(&tile.volume, transform),
            // To the streamer, an infinite error would mean that the tile is never drawn.
            error: (error as f32).min(f32::MAX),
        }
    }
}

/// The smallest box along the world's axes that holds the transformed volume.
fn enclose(volume: &Volume, transform: DMat4) -> Bounds {
    let linear = DMat3::from_mat4(transform);
    let (center, half_size) = match *volume {
        Volume::Box { center, half_axes } => {
            let axes = linear * half_axes;
            (center, axes.x_axis.abs() + axes.y_axis.abs() + axes.z_axis.abs())
        }
        // The sphere becomes an ellipsoid, whose reach along an axis is the length of that row.
        Volume::Sphere { center, radius } => (center, radius * column_lengths(linear.transpose())),
    };
    let center = transform.transform_point3(center);
    // On a globe, `f32` would round these corners to half a metre.
    let min = Point::from_f64((center - half_size).to_array());
    let max = Point::from_f64((center + half_size).to_array());
    Bounds::new(min, max)
}

fn column_lengths(matrix: DMat3) -> DVec3 {
    DVec3::new(matrix.x_axis.length(), matrix.y_axis.length(), matrix.z_axis.length())
}
