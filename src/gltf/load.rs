//! The order of one load's stages, and what they share. Each stage is in the file of what it makes.
//! It makes room before it allocates, and pauses between its items.

use super::accessor::{Array, Buffers};
use super::attach::Parts;
use super::json::Json;
use super::schema::Document;
use super::{GltfSettings, Ignored, Model, container, extensions, uri};
use crate::pace::Pace;
use crate::parse::brief;
use crate::reservation::Reservation;
use alloc::{format, string::String, vec::Vec};
use framemill_core::assets::{AssetError, AssetId, BoxError, Bytes, LoadContext, Part, Size};

/// What any load allocates, whatever the file: its future, labels and error messages.
const FIXED_BYTES: u64 = 32 << 10;

/// What the manager allocates to keep track of one part, dependency or further file. It also
/// stands for the work of doing so.
const RECORD_BYTES: u64 = 2 << 10;

/// The work of checking and allocating one array, however short, as so many bytes.
const ARRAY_WORK: u64 = 128;

pub(super) async fn model<M: 'static, I: 'static>(
    file: Bytes,
    cx: &mut LoadContext,
) -> Result<Model<M, I>, BoxError> {
    let (json, binary) = container::split(file)?;
    // Settings of another type are those of a loader that wraps this one.
    let settings = cx.settings().unwrap_or_default();
    let mut room = Reservation::new(cx);
    room.keep(FIXED_BYTES).await?;
    let document = container::parse(&json, &mut room).await?;
    let mut load = Load {
        room,
        pace: Pace::default(),
        settings,
        required: extensions::required(&document),
        has_unread_extensions: false,
        ignored: Vec::new(),
        owned: size_of::<Model<M, I>>() as u64,
        records: 0,
    };
    load.pace.add(json.len() as u64);
    load.model(&document, binary).await
}

pub(super) struct Load<'a> {
    pub(super) room: Reservation<'a>,
    pub(super) pace: Pace,
    pub(super) settings: GltfSettings,
    /// The extensions that the file cannot do without.
    pub(super) required: Vec<&'static str>,
    pub(super) has_unread_extensions: bool,
    pub(super) ignored: Vec<Ignored>,
    /// The bytes that the model keeps so far. A stage that makes a part, or gives up an item, takes
    /// those out again with [`disown`](Self::disown).
    pub(super) owned: u64,
    /// How many parts, dependencies and further files there are so far.
    records: usize,
}

impl Load<'_> {
    async fn model<M: 'static, I: 'static>(
        &mut self,
        document: &Document,
        binary: Option<Bytes>,
    ) -> Result<Model<M, I>, BoxError> {
        self.declarations(document).await?;
        let extras = self.extras(&document.extras, &document.extensions).await?;
        let notes = self.notes(document).await?;
        let asset = document.asset.as_ref().expect("the container has checked it");
        let copyright = self.string(Json::new("copyright", &asset.copyright)).await?;
        let generator = self.string(Json::new("generator", &asset.generator)).await?;

        let buffers = self.buffers(document, binary).await?;
        let slots = self.slots(document).await?;
        let image_ids = self.images(&buffers, &slots).await?;
        let mut images = self.owned_vector(image_ids.len()).await?;
        images.extend(image_ids.iter().filter_map(|ids| ids.color.or(ids.data)));
        let (meshes, outlines) = self.meshes(&buffers, &slots).await?;
        let mut nodes = self.tree(document).await?;
        let materials = self.materials(document, &slots, &image_ids).await?;
        let scenes = self.scenes(document).await?;

        // From here on a fault, or an item too large for the limits, costs only that item.
        let cameras = self.cameras(document).await?;
        let lights = self.lights(document).await?;
        let skins = self.skins(&buffers).await?;
        let parts = Parts { meshes: &outlines, skins: &skins, cameras: &cameras, lights: &lights };
        self.attach(&buffers, &parts, &mut nodes).await?;
        let bounds = self.bounds(&nodes, &outlines).await;
        let skins = self.emit_skins(skins).await?;
        let animations = self.animations(&buffers, &outlines).await?;

        let ignored = core::mem::take(&mut self.ignored);
        let ignored_bytes = ignored.capacity() * size_of::<Ignored>()
            + ignored.iter().map(Ignored::text_bytes).sum::<usize>();
        self.room.cx.set_size(Size::ram(self.owned + ignored_bytes as u64));
        Ok(Model {
            meshes,
            images,
            materials,
            nodes,
            bounds,
            scenes,
            default_scene: super::scene::default_scene(document),
            skins,
            animations,
            cameras: cameras.items,
            lights: lights.items,
            ignored,
            extras,
            notes,
            copyright,
            generator,
        })
    }

    /// Lists what the file says that it uses, and the loader does not know.
    async fn declarations(&mut self, document: &Document) -> Result<(), BoxError> {
        if let Some(asset) = &document.asset
            && let Some(version) = Json::new("minVersion", &asset.min_version).unquoted()
            && version != "2.0"
        {
            let reason = format!("the file asks for glTF {}, but is read as 2.0", brief(version));
            self.skip("minVersion", reason.into()).await?;
        }
        match Json::new("extensionsUsed", &document.extensions_used).items() {
            Ok(names) => {
                for name in names {
                    self.note_extension(name).await?;
                }
            }
            Err(error) => self.skip("extensionsUsed", error.into()).await?,
        }
        Ok(())
    }

    /// Makes room for bytes that the model, or the part that is being made, keeps.
    pub(super) async fn own(&mut self, bytes: usize) -> Result<(), AssetError> {
        self.room.keep(bytes as u64).await?;
        self.pace.add(bytes as u64);
        self.owned += bytes as u64;
        Ok(())
    }

    /// Takes what has been owned since `owned` was `before` out of the model's size, and returns it.
    /// Its room is not used again, so the size limit also bounds the work that broken items cause.
    pub(super) fn disown(&mut self, before: u64) -> u64 {
        core::mem::replace(&mut self.owned, before) - before
    }

    /// An empty vector for use during the load.
    pub(super) async fn vector<T>(&mut self, capacity: usize) -> Result<Vec<T>, AssetError> {
        self.room.keep((capacity as u64).saturating_mul(size_of::<T>() as u64)).await?;
        Ok(Vec::with_capacity(capacity))
    }

    /// An empty vector that is kept.
    pub(super) async fn owned_vector<T>(&mut self, capacity: usize) -> Result<Vec<T>, AssetError> {
        self.own(capacity.saturating_mul(size_of::<T>())).await?;
        Ok(Vec::with_capacity(capacity))
    }

    /// As [`Buffers::floats`], for numbers that are kept.
    pub(super) async fn floats(
        &mut self,
        buffers: &Buffers<'_>,
        array: Array,
        width: usize,
    ) -> Result<Vec<f32>, BoxError> {
        self.pace.pause().await;
        self.pace.add(ARRAY_WORK);
        self.own(array.count.saturating_mul(width * size_of::<f32>())).await?;
        Ok(buffers.floats(array, width)?)
    }

    /// The same, where an infinity or a NaN would spread through every pose.
    pub(super) async fn finite_floats(
        &mut self,
        buffers: &Buffers<'_>,
        array: Array,
    ) -> Result<Vec<f32>, BoxError> {
        let numbers = self.floats(buffers, array, array.width).await?;
        // With no early exit, the loop takes several numbers at a time.
        let are_finite = numbers.iter().fold(true, |all, number| all & number.is_finite());
        if are_finite { Ok(numbers) } else { Err("a number is not finite".into()) }
    }

    /// The contents of a data URI, for which [`uri::data_bytes`] are kept.
    pub(super) async fn data_uri(&mut self, uri: &str, owner: &str) -> Result<Bytes, BoxError> {
        self.room.keep(uri::data_bytes(uri)).await?;
        self.pace.add(uri.len() as u64);
        uri::data(uri, owner, &mut self.room).await
    }

    /// The name of another file, with room for the manager's record of it.
    pub(super) async fn file_name(&mut self, uri: &str) -> Result<String, AssetError> {
        self.record().await?;
        // The manager keeps the path, and copies it several times to resolve it or to refuse it.
        let length = uri.len() as u64;
        self.room.keep(2 * length).await?;
        self.room.scratch(8 * length).await?;
        Ok(uri::file(uri).into())
    }

    pub(super) async fn record(&mut self) -> Result<(), AssetError> {
        self.pace.add(RECORD_BYTES);
        self.room.keep(RECORD_BYTES).await?;
        self.records += 1;
        Ok(())
    }

    /// As [`record`](Self::record), for a part that the model can do without. Passing the limit in
    /// `emit` would fail the whole load.
    pub(super) async fn optional_record(&mut self) -> Result<(), BoxError> {
        let limit = self.room.cx.limits().dependencies();
        if self.records >= limit {
            return Err(format!("it is over the limit of {limit} dependencies").into());
        }
        Ok(self.record().await?)
    }

    /// Adds a part that no finisher changes. It has had its [`record`](Self::record).
    pub(super) fn emit<T: Send + 'static>(
        &mut self,
        label: String,
        part: T,
        bytes: u64,
    ) -> Result<AssetId<T>, AssetError> {
        self.room.cx.emit(Part::new(label, part, Size::ram(size_of::<T>() as u64 + bytes)))
    }
}

/// Says where in the file an error arose, leaving the manager's own errors for it to recognise.
pub(super) fn within(place: String, error: BoxError) -> BoxError {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Within(String, #[source] BoxError);
    if error.is::<AssetError>() { error } else { Within(place, error).into() }
}

/// As [`within`], but in one message, which is all that the list of ignored items shows.
pub(super) fn at(place: &str, error: BoxError) -> BoxError {
    if error.is::<AssetError>() { error } else { format!("{place}: {error}").into() }
}
