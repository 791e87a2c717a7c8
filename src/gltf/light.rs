//! Punctual lights.

use super::Extras;
use super::extensions::LIGHTS;
use super::json::Json;
use super::lists::Kept;
use super::load::{Load, at};
use super::schema::Document;
use alloc::{format, string::String};
use core::f32::consts::FRAC_PI_4;
use framemill_core::assets::BoxError;

/// A light at its node. One that has a direction shines along the node's negative Z axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Light {
    name: Option<String>,
    kind: LightKind,
    color: [f32; 3],
    intensity: f32,
    range: Option<f32>,
    extras: Extras,
}

impl Light {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Where it shines.
    pub fn kind(&self) -> LightKind {
        self.kind
    }

    /// Linear red, green and blue.
    pub fn color(&self) -> [f32; 3] {
        self.color
    }

    /// In lux for a directional light, and in candela for the others.
    pub fn intensity(&self) -> f32 {
        self.intensity
    }

    /// The distance beyond which it lights nothing, if there is one.
    pub fn range(&self) -> Option<f32> {
        self.range
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }
}

/// Where a [`Light`] shines.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum LightKind {
    /// In one direction, from far away.
    Directional,
    /// In all directions.
    Point,
    /// In a cone. Both angles are from its axis, in radians.
    Spot {
        /// Where it starts to fade.
        inner_angle: f32,
        /// Where it has faded out.
        outer_angle: f32,
    },
}

impl LightKind {
    fn read(kind: Json<'_>, spot: Json<'_>) -> Result<Self, String> {
        if kind.is("directional") {
            Ok(Self::Directional)
        } else if kind.is("point") {
            Ok(Self::Point)
        } else if kind.is("spot") {
            let [inner, outer] = spot.fields(["innerConeAngle", "outerConeAngle"])?;
            Ok(Self::Spot {
                inner_angle: inner.optional(Json::number)?.unwrap_or(0.0),
                outer_angle: outer.optional(Json::number)?.unwrap_or(FRAC_PI_4),
            })
        } else {
            Err(kind.is_not("directional, point or spot"))
        }
    }
}

impl Load<'_> {
    pub(super) async fn lights(&mut self, document: &Document) -> Result<Kept<Light>, BoxError> {
        let list = Json::new("extensions", &document.extensions).get(LIGHTS).get("lights");
        let (sources, mut lights) = self.optional_list(LIGHTS, list).await?;
        for (index, source) in sources.into_iter().enumerate() {
            self.pace.pause().await;
            let before = self.owned;
            let result =
                self.light(source).await.map_err(|error| at(&format!("light {index}"), error));
            lights.push(self.or_skip(result, before, || LIGHTS.into()).await?);
        }
        Ok(lights)
    }

    async fn light(&mut self, source: Json<'_>) -> Result<Light, BoxError> {
        self.pace.add(source.text().len() as u64);
        let [name, kind, spot, color, intensity, range, extras, extensions] = source.fields([
            "name",
            "type",
            "spot",
            "color",
            "intensity",
            "range",
            "extras",
            "extensions",
        ])?;
        Ok(Light {
            kind: LightKind::read(kind, spot)?,
            color: color.optional(Json::numbers)?.unwrap_or([1.0; 3]),
            intensity: intensity.optional(Json::number)?.unwrap_or(1.0),
            range: range.optional(Json::number)?,
            name: self.string(name).await?,
            extras: self.extras_of(extras, extensions).await?,
        })
    }
}
