//! Textures and how they are sampled.

use crate::image::Image;
use core::fmt;
use framemill_core::assets::AssetId;

/// The columns of a matrix for UVs.
pub(super) type UvTransform = [[f32; 2]; 3];

pub(super) const IDENTITY: UvTransform = [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]];

/// One image of the file, in each form that its materials need.
pub(super) struct ImageIds<I> {
    pub(super) color: Option<AssetId<I>>,
    pub(super) data: Option<AssetId<I>>,
}

/// An image and how to sample it.
#[non_exhaustive]
pub struct Texture<I = Image> {
    /// In memory for as long as the model is.
    pub image: AssetId<I>,
    /// The argument for [`Primitive::uvs`](super::Primitive::uvs).
    pub uv_set: usize,
    /// Along U and along V.
    pub wrap: [Wrap; 2],
    /// Whether it is magnified without filtering.
    pub is_nearest: bool,
    /// How it is minified, if the file says.
    pub min_filter: Option<MinFilter>,
    /// The columns of a matrix: sample at `u * transform[0] + v * transform[1] + transform[2]`.
    ///
    /// It is the identity unless the material's textures on this set of UVs have different
    /// transforms. One that they share has been applied to the UVs.
    pub transform: [[f32; 2]; 3],
    /// Its place in the file's `textures`, for [`Model::extras_at`](super::Model::extras_at).
    pub index: usize,
}

impl<I> Texture<I> {
    /// Whether [`transform`](Self::transform) is other than the identity.
    pub fn has_transform(&self) -> bool {
        self.transform != IDENTITY
    }

    pub(super) fn copy(&self) -> Self {
        Self { ..*self }
    }
}

impl<I> fmt::Debug for Texture<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Texture").field("image", &self.image).finish_non_exhaustive()
    }
}

/// What lies beyond the edge of a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wrap {
    /// The texture again.
    Repeat,
    /// Its mirror image.
    Mirror,
    /// Its last texel.
    Clamp,
}

/// How a texture is sampled where its texels are smaller than pixels. The first word is the filter
/// within a mip level, and the last the filter between levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MinFilter {
    /// The nearest texel, with no mipmaps.
    Nearest,
    /// A blend of texels, with no mipmaps.
    Linear,
    /// The nearest texel of the nearest level.
    NearestMipmapNearest,
    /// A blend of texels of the nearest level.
    LinearMipmapNearest,
    /// A blend of the nearest texels of two levels.
    NearestMipmapLinear,
    /// A blend of texels of two levels.
    LinearMipmapLinear,
}

impl MinFilter {
    pub(super) fn new(code: usize) -> Option<Self> {
        Some(match code {
            9728 => Self::Nearest,
            9729 => Self::Linear,
            9984 => Self::NearestMipmapNearest,
            9985 => Self::LinearMipmapNearest,
            9986 => Self::NearestMipmapLinear,
            9987 => Self::LinearMipmapLinear,
            _ => return None,
        })
    }
}
