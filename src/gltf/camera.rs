//! Cameras.

use super::Extras;
use super::json::Json;
use super::lists::Kept;
use super::load::Load;
use super::schema::Document;
use alloc::{format, string::String};
use framemill_core::assets::BoxError;

/// A camera. It looks along the negative Z axis of its node, with Y up.
#[derive(Clone, Debug, PartialEq)]
pub struct Camera {
    name: Option<String>,
    projection: Projection,
    extras: Extras,
}

impl Camera {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What it sees.
    pub fn projection(&self) -> Projection {
        self.projection
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }
}

/// The volume that a [`Camera`] sees.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Projection {
    /// A frustum.
    Perspective {
        /// The angle from the bottom to the top, in radians.
        y_fov: f32,
        /// The width over the height. `None` means the viewport's.
        aspect_ratio: Option<f32>,
        /// The distance to the near plane.
        near: f32,
        /// The distance to the far plane, if there is one.
        far: Option<f32>,
    },
    /// A box.
    Orthographic {
        /// From the middle to a side.
        half_width: f32,
        /// From the middle to the top.
        half_height: f32,
        /// The distance to the near plane.
        near: f32,
        /// The distance to the far plane.
        far: f32,
    },
}

impl Projection {
    fn read(camera: Json<'_>) -> Result<Self, String> {
        let [kind, perspective, orthographic] =
            camera.fields(["type", "perspective", "orthographic"])?;
        if kind.is("perspective") {
            let [y_fov, aspect_ratio, near, far] =
                perspective.fields(["yfov", "aspectRatio", "znear", "zfar"])?;
            Ok(Self::Perspective {
                y_fov: y_fov.number()?,
                aspect_ratio: aspect_ratio.optional(Json::number)?,
                near: near.number()?,
                far: far.optional(Json::number)?,
            })
        } else if kind.is("orthographic") {
            let [x, y, near, far] = orthographic.fields(["xmag", "ymag", "znear", "zfar"])?;
            Ok(Self::Orthographic {
                half_width: x.number()?,
                half_height: y.number()?,
                near: near.number()?,
                far: far.number()?,
            })
        } else {
            Err(kind.is_not("perspective or orthographic"))
        }
    }
}

impl Load<'_> {
    pub(super) async fn cameras(&mut self, document: &Document) -> Result<Kept<Camera>, BoxError> {
        let list = Json::new("cameras", &document.cameras);
        let (sources, mut cameras) = self.optional_list("cameras", list).await?;
        for (index, source) in sources.into_iter().enumerate() {
            self.pace.pause().await;
            let before = self.owned;
            let result = self.camera(source).await;
            cameras.push(self.or_skip(result, before, || format!("camera {index}")).await?);
        }
        Ok(cameras)
    }

    async fn camera(&mut self, source: Json<'_>) -> Result<Camera, BoxError> {
        self.pace.add(source.text().len() as u64);
        let [name, extras, extensions] = source.fields(["name", "extras", "extensions"])?;
        Ok(Camera {
            projection: Projection::read(source)?,
            name: self.string(name).await?,
            extras: self.extras_of(extras, extensions).await?,
        })
    }
}
