//! What the player has dug away. It is the only thing that is saved.

use crate::tiles::Square;
use framemill::assets::{BoxError, Bytes, Generator, LoadContext, Size};
use glam::{DVec2, FloatExt};

/// The width of a patch in metres. Larger tiles are too far away to show a hole.
pub const PATCH: i64 = 128;
pub const CRATER_RADIUS: f64 = 7.0;
pub const CRATER_DEPTH: f32 = 4.0;

/// A patch also knows this many metres of its neighbours, so that a tile needs only one patch for
/// the slopes at its edge.
const APRON: f64 = 2.0;
const SAMPLES_A_METRE: f64 = 2.0;
const SIDE: usize = ((PATCH as f64 + 2.0 * APRON) * SAMPLES_A_METRE) as usize + 1;
const STEPS_A_METRE: f32 = 16.0;
pub const SIZE: Size = Size::ram((SIDE * SIDE) as u64);

/// How deep one square has been dug, row by row.
#[derive(Clone)]
pub struct Patch(Vec<u8>);

impl Patch {
    pub fn load(file: Bytes) -> Result<Self, BoxError> {
        if file.len() != SIDE * SIDE {
            return Err(format!("a patch has {} bytes, not {}", SIDE * SIDE, file.len()).into());
        }
        Ok(Self(file.into_vec()))
    }

    pub fn save(&self) -> Vec<u8> {
        self.0.clone()
    }

    /// The squares of the patches that a crater changes.
    pub fn under_crater(centre: DVec2) -> impl Iterator<Item = Square> {
        let first = Square::around(centre - (CRATER_RADIUS + APRON), PATCH);
        let last = Square::around(centre + (CRATER_RADIUS + APRON), PATCH);
        let along = |first, last| (first..=last).step_by(PATCH as usize);
        along(first.z, last.z)
            .flat_map(move |z| along(first.x, last.x).map(move |x| Square { x, z, size: PATCH }))
    }

    /// `centre` is relative to the patch's corner, as is `at` below.
    pub fn dig(&mut self, centre: DVec2) {
        for (index, depth) in self.0.iter_mut().enumerate() {
            let sample = DVec2::new((index % SIDE) as f64, (index / SIDE) as f64);
            let out = (sample / SAMPLES_A_METRE - APRON).distance(centre) / CRATER_RADIUS;
            let bowl = (1.0 - out * out).max(0.0) as f32;
            *depth = depth.saturating_add((bowl * CRATER_DEPTH * STEPS_A_METRE) as u8);
        }
    }

    pub fn depth(&self, at: DVec2) -> f32 {
        let sample = (at + APRON) * SAMPLES_A_METRE;
        let share = sample.fract().as_vec2();
        let index = sample.y as usize * SIDE + sample.x as usize;
        let in_row =
            |index: usize| f32::from(self.0[index]).lerp(self.0[index + 1].into(), share.x);
        in_row(index).lerp(in_row(index + SIDE), share.y) / STEPS_A_METRE
    }
}

/// Makes the patches that have no saved file.
pub struct Untouched;

impl Generator for Untouched {
    type Key = Square;
    type Asset = Patch;

    async fn generate(&self, _: &Square, cx: &mut LoadContext) -> Result<Patch, BoxError> {
        cx.reserve(SIZE).await?;
        Ok(Patch(vec![0; SIDE * SIDE]))
    }
}
