//! The order of one load's stages. Each stage is in the file of what it makes.

use super::attach::Parts;
use super::json::Json;
use super::load::Load;
use super::schema::Document;
use super::{Ignored, Model, container, extensions};
use crate::pace::Pace;
use crate::parse::brief;
use crate::reservation::Reservation;
use alloc::{format, vec::Vec};
use framemill_core::assets::{BoxError, Bytes, LoadContext, Size};

/// What any load allocates, whatever the file: its future, labels and error messages.
const FIXED_BYTES: u64 = 32 << 10;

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
        required: extensions::required(&document.extensions_required),
        has_unread_extensions: false,
        ignored: Vec::new(),
        owned: size_of::<Model<M, I>>() as u64,
        records: 0,
    };
    load.pace.add(json.len() as u64);
    load.model(&document, binary).await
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
}
