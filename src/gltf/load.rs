//! The stages of one load. Each makes room before it allocates, and pauses between its items.

use super::accessor::Buffers;
use super::material::{self, ImageIds};
use super::schema::{self, Document};
use super::{Mesh, Model, container, mesh, scene, uri};
use crate::image::{Image, ImageSettings, PixelFormat};
use crate::pace::Pace;
use crate::reservation::Reservation;
use alloc::{format, string::String, vec::Vec};
use framemill_core::assets::{AssetError, AssetId, BoxError, Bytes, LoadContext};
use framemill_core::assets::{Part, Request, Size};

/// What any load allocates, whatever the file: its future, labels and error messages.
const FIXED_BYTES: u64 = 32 << 10;

/// What the manager allocates to keep track of one part, dependency or further file. It also
/// stands for the work of doing so.
const RECORD_BYTES: u64 = 2 << 10;

/// The work of setting up an image decoder, as so many bytes of pixels.
const DECODER_WORK: u64 = 16 << 10;

type MeshBounds = Option<[[f32; 3]; 2]>;

pub(super) async fn model<M: 'static, I: 'static>(
    file: Bytes,
    cx: &mut LoadContext,
) -> Result<Model<M, I>, BoxError> {
    let mut load = Load { room: Reservation::new(cx), pace: Pace::default() };
    let (json, binary) = container::split(file)?;
    load.room.keep(FIXED_BYTES).await?;
    let document = container::parse(&json, &mut load.room).await?;
    load.pace.add(json.len() as u64);

    let buffers = load.buffers(&document, binary).await?;
    let image_ids = load.images(&buffers).await?;
    let (meshes, boxes) = load.meshes(&buffers).await?;

    load.pace.pause().await;
    let own_bytes = size_of::<Model<M, I>>() as u64
        + scene::kept_bytes(&document)
        + material::kept_bytes::<I>(&document)
        + array_bytes::<AssetId<I>>(image_ids.len());
    load.room.scratch(own_bytes + scene::working_bytes(&document)).await?;
    let nodes = scene::nodes(&document)?;
    let materials = material::read_all(&document, &image_ids)?;
    let mut images = Vec::with_capacity(image_ids.len());
    images.extend(image_ids.iter().filter_map(|ids| ids.color.or(ids.data)));
    load.room.cx.set_size(Size::ram(own_bytes + array_bytes::<AssetId<M>>(meshes.len())));
    Ok(Model { meshes, images, materials, bounds: scene::bounds(&nodes, &boxes), nodes })
}

struct Load<'a> {
    room: Reservation<'a>,
    pace: Pace,
}

impl Load<'_> {
    async fn buffers<'d>(
        &mut self,
        document: &'d Document,
        mut binary: Option<Bytes>,
    ) -> Result<Buffers<'d>, BoxError> {
        let mut data = self.vector(document.buffers.len()).await?;
        for (index, buffer) in document.buffers.iter().enumerate() {
            self.pace.pause().await;
            let mut name = format!("buffer {index}");
            let bytes = match &buffer.uri {
                None => {
                    binary.take().ok_or_else(|| format!("{name} has no URI and no GLB chunk"))?
                }
                Some(uri) if uri::is_data(uri) => self.data_uri(uri, &name).await?,
                Some(uri) => {
                    name = self.file_name(uri).await?;
                    self.room.cx.read(&name).await?
                }
            };
            if bytes.len() < buffer.byte_length {
                let (has, needs) = (bytes.len(), buffer.byte_length);
                return Err(format!("{name} is cut short: it has {has} of {needs} bytes").into());
            }
            data.push(bytes);
        }
        Ok(Buffers { document, data })
    }

    async fn images<I: 'static>(
        &mut self,
        buffers: &Buffers<'_>,
    ) -> Result<Vec<ImageIds<I>>, BoxError> {
        let images = &buffers.document.images;
        let mut all = self.vector(images.len()).await?;
        self.room.keep(array_bytes::<material::Uses>(images.len())).await?;
        for (index, uses) in material::image_uses(buffers.document).into_iter().enumerate() {
            let mut ids = ImageIds { color: None, data: None };
            let mut label = format!("image{index}");
            if uses.color {
                ids.color = Some(self.image(buffers, index, &label, PixelFormat::Rgba8Srgb).await?);
                label += "-linear";
            }
            if uses.data {
                ids.data =
                    Some(self.image(buffers, index, &label, PixelFormat::Rgba8Linear).await?);
            }
            all.push(ids);
        }
        Ok(all)
    }

    /// Makes a dependency of an image in another file, and a part of an embedded one.
    async fn image<I: 'static>(
        &mut self,
        buffers: &Buffers<'_>,
        index: usize,
        label: &str,
        format: PixelFormat,
    ) -> Result<AssetId<I>, BoxError> {
        self.pace.pause().await;
        let name = format!("image {index}");
        let schema::Image { uri, buffer_view, .. } = &buffers.document.images[index];
        let file = match (uri, *buffer_view) {
            (Some(uri), _) if uri::is_data(uri) => self.data_uri(uri, &name).await?,
            (Some(uri), _) => {
                let path = self.file_name(uri).await?;
                let request =
                    Request::<I>::new(&path).settings(ImageSettings::new().format(format));
                return Ok(self.room.cx.load(request)?);
            }
            (None, Some(view)) => buffers.view(view).map_err(|error| format!("{name}: {error}"))?,
            (None, None) => return Err(format!("{name} has no URI and no buffer view").into()),
        };
        let image = Image::decode(&file, format, &mut self.room).await;
        let image = image.map_err(|error| within(name, error))?;
        self.pace.add(DECODER_WORK + (file.len() + image.pixels().len()) as u64);
        drop(file);
        if let Some(uri) = uri {
            self.room.release(uri::data_bytes(uri));
        }
        self.record().await?;
        let size = image.size();
        Ok(self.room.cx.emit(Part::new(label, image, size))?)
    }

    async fn meshes<M: 'static>(
        &mut self,
        buffers: &Buffers<'_>,
    ) -> Result<(Vec<AssetId<M>>, Vec<MeshBounds>), BoxError> {
        let document = buffers.document;
        let mut ids = self.vector(document.meshes.len()).await?;
        let mut boxes = self.vector(document.meshes.len()).await?;
        for (index, source) in document.meshes.iter().enumerate() {
            self.pace.pause().await;
            self.record().await?;
            let most_bytes = mesh::most_bytes(document, source);
            self.room.keep(most_bytes).await?;
            let mesh =
                Mesh::read(buffers, source).map_err(|error| format!("mesh {index}: {error}"))?;
            self.room.release(most_bytes.saturating_sub(mesh.bytes()));
            self.pace.add(most_bytes);
            boxes.push(mesh.bounds());
            let size = Size::ram(mesh.bytes());
            ids.push(self.room.cx.emit(Part::new(format!("mesh{index}"), mesh, size))?);
        }
        Ok((ids, boxes))
    }

    /// The contents of a data URI, for which [`uri::data_bytes`] are kept.
    async fn data_uri(&mut self, uri: &str, owner: &str) -> Result<Bytes, BoxError> {
        self.room.keep(uri::data_bytes(uri)).await?;
        self.pace.add(uri.len() as u64);
        uri::data(uri, owner, &mut self.room).await
    }

    /// The name of another file, with room for the manager's record of it.
    async fn file_name(&mut self, uri: &str) -> Result<String, AssetError> {
        self.record().await?;
        // The manager keeps the path, and copies it several times to resolve it or to refuse it.
        let length = uri.len() as u64;
        self.room.keep(2 * length).await?;
        self.room.scratch(8 * length).await?;
        Ok(uri::file(uri).into())
    }

    async fn record(&mut self) -> Result<(), AssetError> {
        self.pace.add(RECORD_BYTES);
        self.room.keep(RECORD_BYTES).await
    }

    async fn vector<T>(&mut self, capacity: usize) -> Result<Vec<T>, AssetError> {
        self.room.keep(array_bytes::<T>(capacity)).await?;
        Ok(Vec::with_capacity(capacity))
    }
}

fn array_bytes<T>(len: usize) -> u64 {
    len as u64 * size_of::<T>() as u64
}

/// Says where in the file an error arose, leaving the manager's own errors for it to recognise.
fn within(place: String, error: BoxError) -> BoxError {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Within(String, #[source] BoxError);
    if error.is::<AssetError>() { error } else { Within(place, error).into() }
}
