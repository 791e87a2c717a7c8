//! One animated property, and its value at any time.

use super::{Extras, math};
use alloc::{sync::Arc, vec::Vec};
use core::fmt;

/// What a [`Channel`] changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Property {
    /// A node's translation: three numbers.
    Translation,
    /// A node's rotation: a quaternion.
    Rotation,
    /// A node's scale: three numbers.
    Scale,
    /// A weight for each morph target of a node's mesh.
    MorphWeights,
    /// What an extension such as `KHR_animation_pointer` names in [`Channel::extras`]. A
    /// [`Pose`](super::Pose) leaves it alone.
    Other,
}

/// How a [`Channel`] goes from one key to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// It keeps each value until the next key.
    Step,
    /// In a straight line, or for a rotation along the shorter arc.
    Linear,
    /// Along a Hermite curve. Each key has an incoming tangent, a value and an outgoing tangent.
    CubicSpline,
}

/// The keys of one property of one node.
#[derive(Clone, PartialEq)]
pub struct Channel {
    pub(super) node: Option<usize>,
    pub(super) property: Property,
    pub(super) interpolation: Interpolation,
    pub(super) width: usize,
    /// The channels of an animation often have the same times.
    pub(super) times: Arc<Vec<f32>>,
    pub(super) values: Vec<f32>,
    pub(super) extras: Extras,
}

impl Channel {
    /// An index in [`Model::nodes`](super::Model::nodes). Only [`Property::Other`] can lack one.
    pub fn node(&self) -> Option<usize> {
        self.node
    }

    /// What it changes.
    pub fn property(&self) -> Property {
        self.property
    }

    /// How it goes from key to key.
    pub fn interpolation(&self) -> Interpolation {
        self.interpolation
    }

    /// How many numbers make one value.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The time of each key, in seconds. There is at least one, and they never fall.
    pub fn times(&self) -> &[f32] {
        &self.times
    }

    /// The numbers of all the keys, as in the file: one value for each, or three for a cubic spline.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Its `extras`, and the unread extensions of its target.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }

    /// Writes its value at `time`. Before the first key and after the last, that is the key's value.
    /// A rotation comes out of unit length.
    ///
    /// ```
    /// # use framemill::{assets::*, gltf::*};
    /// # let pool = framemill::pool();
    /// # let files = Folder::new("tests/formats/fixtures/gltf");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
    /// # let worm = assets.load(Request::<Model>::new("worm.glb").settings(GltfSettings::everything()));
    /// # assets.wait(&worm, &mut ())?;
    /// # let model = assets.get(&worm).unwrap();
    /// let hop = assets.get(model.animation("hop").unwrap()).unwrap();
    /// let channel = &hop.channels()[0];
    /// let mut translation = vec![0.0; channel.width()];
    /// channel.sample(hop.duration() + 5.0, &mut translation);
    /// assert_eq!(translation, [1.0, 0.0, 0.0]); // the last key
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `value` is not as long as the [`width`](Self::width).
    #[track_caller]
    pub fn sample(&self, time: f32, value: &mut [f32]) {
        assert_eq!(value.len(), self.width, "the slice must be as long as the channel's width");
        let moment = self.moment(time);
        if self.property == Property::Rotation {
            value.copy_from_slice(&self.rotation(moment));
        } else {
            for (lane, number) in value.iter_mut().enumerate() {
                *number = self.number(moment, lane);
            }
        }
    }

    pub(super) fn moment(&self, time: f32) -> Moment {
        // A NaN is past no key, and so counts as before the first.
        let passed = self.times.partition_point(|&key| key <= time);
        let key = passed.saturating_sub(1);
        if passed == 0 || passed == self.times.len() || self.interpolation == Interpolation::Step {
            return Moment::At(key);
        }
        // This key is at or before `time` and the next is after it, so the span is not zero.
        let span = self.times[key + 1] - self.times[key];
        let part = (time - self.times[key]) / span;
        if part > 0.0 { Moment::After { key, span, part } } else { Moment::At(key) }
    }

    /// One number of the value, interpolated by itself.
    pub(super) fn number(&self, moment: Moment, lane: usize) -> f32 {
        let (key, span, t) = match moment {
            Moment::At(key) => return self.value(key, lane),
            Moment::After { key, span, part } => (key, span, part),
        };
        let from = self.value(key, lane);
        let to = self.value(key + 1, lane);
        if self.interpolation == Interpolation::Linear {
            return math::mix(from, to, t);
        }
        // The tangents are per second, and the curve's parameter covers one span.
        let leaving = span * self.values[(3 * key + 2) * self.width + lane];
        let arriving = span * self.values[(3 * key + 3) * self.width + lane];
        let eased = t * t * (3.0 - 2.0 * t);
        math::mix(from, to, eased) + t * (1.0 - t) * ((1.0 - t) * leaving - t * arriving)
    }

    pub(super) fn rotation(&self, moment: Moment) -> [f32; 4] {
        match moment {
            Moment::After { key, part, .. } if self.interpolation == Interpolation::Linear => {
                math::slerp(
                    self.rotation(Moment::At(key)),
                    self.rotation(Moment::At(key + 1)),
                    part,
                )
            }
            _ => math::unit_quaternion(core::array::from_fn(|lane| self.number(moment, lane))),
        }
    }

    fn value(&self, key: usize, lane: usize) -> f32 {
        let is_cubic = self.interpolation == Interpolation::CubicSpline;
        let place = if is_cubic { 3 * key + 1 } else { key };
        self.values[place * self.width + lane]
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Channel({:?} of node {:?}, {} keys)", self.property, self.node, self.times.len())
    }
}

/// Where a time falls among a channel's keys.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    At(usize),
    /// `part` of the way to the next key, which is `span` seconds after this one.
    After {
        key: usize,
        span: f32,
        part: f32,
    },
}
