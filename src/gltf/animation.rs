//! Animations, and the stage that loads them.

use super::accessor::Buffers;
use super::geometry::Outline;
use super::json::Json;
use super::load::Load;
use super::{Channel, Extras, Interpolation, Property, item};
use alloc::collections::BTreeMap;
use alloc::{format, string::String, sync::Arc, vec::Vec};
use core::fmt;
use framemill_core::assets::{AssetId, BoxError};

/// The most that a B-tree of times takes for one entry, and for its first node.
const ENTRY_BYTES: u64 = 64;
const FIRST_NODE_BYTES: u64 = 512;

/// Channels that play together. [`Pose::sample`](super::Pose::sample) applies them.
#[derive(Clone, PartialEq)]
pub struct Animation {
    name: Option<String>,
    channels: Vec<Channel>,
    duration: f32,
    extras: Extras,
}

impl Animation {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The time of its last key, in seconds.
    pub fn duration(&self) -> f32 {
        self.duration
    }

    /// Its channels, in the file's order.
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }
}

impl fmt::Debug for Animation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Animation({:?}, {} s, {} channels)",
            self.name,
            self.duration,
            self.channels.len()
        )
    }
}

/// What a model keeps of its animations, so that one can be found without the manager.
#[derive(Default)]
pub(super) struct Animations {
    pub(super) ids: Vec<AssetId<Animation>>,
    pub(super) names: Vec<Option<String>>,
}

struct Sampler {
    input: usize,
    output: usize,
    interpolation: Interpolation,
}

impl Sampler {
    fn read(source: Json<'_>) -> Result<Self, String> {
        let [input, output, kind] = source.fields(["input", "output", "interpolation"])?;
        let interpolation = if !kind.is_present() || kind.is("LINEAR") {
            Interpolation::Linear
        } else if kind.is("STEP") {
            Interpolation::Step
        } else if kind.is("CUBICSPLINE") {
            Interpolation::CubicSpline
        } else {
            return Err(kind.is_not("STEP, LINEAR or CUBICSPLINE"));
        };
        Ok(Self { input: input.index()?, output: output.index()?, interpolation })
    }
}

/// What the channels of one animation share.
struct Shared<'a> {
    buffers: &'a Buffers<'a>,
    meshes: &'a [Outline],
    samplers: Vec<Json<'a>>,
    /// The times that have been read, by accessor.
    times: BTreeMap<usize, Arc<Vec<f32>>>,
}

impl Shared<'_> {
    /// The property at `path` of a node, and its width unless any will do.
    fn property(
        &self,
        node: Option<usize>,
        path: Json<'_>,
    ) -> Result<(Property, Option<usize>), String> {
        let Some(node) = node else { return Ok((Property::Other, None)) };
        let mesh = item(&self.buffers.document.nodes, node, "node")?.mesh;
        if path.is("translation") {
            Ok((Property::Translation, Some(3)))
        } else if path.is("rotation") {
            Ok((Property::Rotation, Some(4)))
        } else if path.is("scale") {
            Ok((Property::Scale, Some(3)))
        } else if path.is("weights") {
            match mesh.map_or(0, |mesh| self.meshes[mesh].morph_targets) {
                0 => Err(format!("node {node} has no morph targets")),
                count => Ok((Property::MorphWeights, Some(count))),
            }
        } else if path.is("pointer") {
            Ok((Property::Other, None))
        } else {
            Err(path.is_not("translation, rotation, scale or weights"))
        }
    }
}

impl Load<'_> {
    pub(super) async fn animations(
        &mut self,
        buffers: &Buffers<'_>,
        meshes: &[Outline],
    ) -> Result<Animations, BoxError> {
        let list = Json::new("animations", &buffers.document.animations);
        if !self.settings.has_animations {
            if list.items().is_ok_and(|mut items| items.next().is_some()) {
                self.leave_out("animations", "they were not asked for: see `GltfSettings`").await?;
            }
            return Ok(Animations::default());
        }
        let (sources, mut ids) = self.optional_list("animations", list).await?;
        let mut names = self.owned_vector(sources.len()).await?;
        self.room.keep(FIRST_NODE_BYTES).await?;
        for (index, source) in sources.into_iter().enumerate() {
            self.pace.pause().await;
            let before = self.owned;
            let result = self.animation(buffers, meshes, index, source).await;
            let Some(animation) =
                self.or_skip(result, before, || format!("animation {index}")).await?
            else {
                continue;
            };
            let bytes = self.disown(before);
            self.own(animation.name().map_or(0, str::len)).await?;
            names.push(animation.name.clone());
            ids.items.push(self.emit(format!("animation{index}"), animation, bytes)?);
        }
        Ok(Animations { ids: ids.items, names })
    }

    async fn animation(
        &mut self,
        buffers: &Buffers<'_>,
        meshes: &[Outline],
        index: usize,
        source: Json<'_>,
    ) -> Result<Animation, BoxError> {
        let [name, list, samplers, extras, extensions] =
            source.fields(["name", "channels", "samplers", "extras", "extensions"])?;
        if !list.is_present() {
            return Err(list.is_not("an array").into());
        }
        let samplers = self.items(samplers).await?;
        let mut shared = Shared { buffers, meshes, samplers, times: BTreeMap::new() };
        let sources = self.items(list).await?;
        let mut channels = self.owned_vector(sources.len()).await?;
        for (number, &source) in sources.iter().enumerate() {
            let before = self.owned;
            let result = self.channel(&mut shared, source).await;
            channels.extend(
                self.or_skip(result, before, || format!("animation {index}: channel {number}"))
                    .await?,
            );
        }
        self.room.release(ENTRY_BYTES * shared.times.len() as u64);
        self.release_vector(shared.samplers);
        self.release_vector(sources);

        let ends = channels.iter().filter_map(|channel: &Channel| channel.times.last().copied());
        let duration = ends.fold(0.0, f32::max);
        let name = self.string(name).await?;
        let extras = self.extras_of(extras, extensions).await?;
        self.optional_record().await?;
        Ok(Animation { name, channels, duration, extras })
    }

    async fn channel(
        &mut self,
        shared: &mut Shared<'_>,
        source: Json<'_>,
    ) -> Result<Channel, BoxError> {
        self.pace.pause().await;
        let buffers = shared.buffers;
        let [sampler, target, extras] = source.fields(["sampler", "target", "extras"])?;
        let [node, path, extensions] = target.fields(["node", "path", "extensions"])?;
        let sampler = *item(&shared.samplers, sampler.index()?, "sampler")?;
        self.pace.add((source.text().len() + sampler.text().len()) as u64);
        let Sampler { input, output, interpolation } = Sampler::read(sampler)?;
        let node = node.optional(Json::index)?;
        let (property, width) = shared.property(node, path)?;

        let keys = buffers.array(input)?;
        if keys.width != 1 || keys.count == 0 || !keys.is_stored {
            return Err(format!("accessor {input} is not a list of times").into());
        }
        let array = buffers.array(output)?;
        let count = keys.count * if interpolation == Interpolation::CubicSpline { 3 } else { 1 };
        let numbers = array.count.saturating_mul(array.width);
        let width =
            width.unwrap_or(if array.is_stored { 1.max(numbers / count) } else { array.width });
        if count.checked_mul(width) != Some(numbers) {
            return Err(format!(
                "accessor {output} has {numbers} numbers, not {count} times {width}"
            )
            .into());
        }
        let values = self.finite_floats(buffers, array).await?;
        let extras = self.extras_of(extras, extensions).await?;
        // The times come last: once they are shared, this channel must not fail and disown them.
        let times = self.times(shared, input).await?;
        Ok(Channel { node, property, interpolation, width, times, values, extras })
    }

    async fn times(
        &mut self,
        shared: &mut Shared<'_>,
        accessor: usize,
    ) -> Result<Arc<Vec<f32>>, BoxError> {
        if let Some(times) = shared.times.get(&accessor) {
            return Ok(times.clone());
        }
        let times = self.finite_floats(shared.buffers, shared.buffers.array(accessor)?).await?;
        // Equal times are against the format, but exporters write them for a jump.
        if !times.is_sorted() {
            return Err(format!("the times in accessor {accessor} go backwards").into());
        }
        self.own(2 * size_of::<usize>() + size_of::<Vec<f32>>()).await?;
        self.room.keep(ENTRY_BYTES).await?;
        Ok(shared.times.entry(accessor).or_insert(Arc::new(times)).clone())
    }
}
