//! Which images to load, in which form, and loading them.

use super::accessor::Buffers;
use super::load::{Load, within};
use super::schema::{self, Document};
use super::slots::{Role, Slots};
use super::texture::ImageIds;
use super::uri;
use crate::image::{Image, ImageSettings, PixelFormat};
use alloc::{format, vec::Vec};
use framemill_core::assets::{AssetId, BoxError, Part, Request};

/// The work of setting up an image decoder, as so many bytes of pixels.
const DECODER_WORK: u64 = 16 << 10;

/// The forms in which an image is wanted.
#[derive(Clone, Copy, Default, PartialEq)]
struct Forms {
    color: bool,
    data: bool,
}

impl Forms {
    const NONE: Self = Self { color: false, data: false };
    const COLOR: Self = Self { color: true, data: false };
}

/// What the materials ask of an image.
#[derive(Clone, Copy, Default)]
struct Uses {
    by_core: Forms,
    by_extensions: Forms,
}

/// What a fault in an image means for the model.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Required,
    Optional,
}

impl Load<'_> {
    pub(super) async fn images<I: 'static>(
        &mut self,
        buffers: &Buffers<'_>,
        slots: &[Slots<'_>],
    ) -> Result<Vec<ImageIds<I>>, BoxError> {
        let images = &buffers.document.images;
        let mut all = self.vector(images.len()).await?;
        let mut uses = self.vector(images.len()).await?;
        uses.resize(images.len(), Uses::default());
        find_uses(buffers.document, slots, &mut uses);
        for (index, uses) in uses.into_iter().enumerate() {
            let (forms, need) = self.plan(&images[index], uses);
            let name = format!("image {index}");
            let mut ids = ImageIds { color: None, data: None };
            // An image that an unread extension may account for is covered by that one's entry.
            if forms == Forms::NONE && !self.has_unread_extensions {
                self.leave_out(&name, "nothing uses it").await?;
            }
            match self.image_forms(buffers, index, forms, need, &mut ids).await {
                Ok(()) => {}
                Err(error) if need == Need::Optional => self.skip(&name, error).await?,
                Err(error) => return Err(within(name, error)),
            }
            all.push(ids);
        }
        Ok(all)
    }

    fn plan(&self, image: &schema::Image, uses: Uses) -> (Forms, Need) {
        let need =
            if self.settings.has_optional_textures { Need::Optional } else { Need::Required };
        if uses.by_core != Forms::NONE {
            return (uses.by_core, need);
        }
        let is_plain = is_png_or_jpeg(image);
        if uses.by_extensions != Forms::NONE {
            let forms = if uses.by_extensions.color { Forms::COLOR } else { uses.by_extensions };
            return (forms, if is_plain { need } else { Need::Optional });
        }
        // No material uses it. But an embedded image can be requested by its label, and an
        // extension that is not read may refer to any image.
        let is_embedded = image.uri.as_deref().is_none_or(uri::is_data);
        let may_be_used = is_plain && (is_embedded || self.has_unread_extensions);
        (if may_be_used { Forms::COLOR } else { Forms::NONE }, Need::Optional)
    }

    async fn image_forms<I: 'static>(
        &mut self,
        buffers: &Buffers<'_>,
        index: usize,
        forms: Forms,
        need: Need,
        ids: &mut ImageIds<I>,
    ) -> Result<(), BoxError> {
        let mut label = format!("image{index}");
        if forms.color {
            ids.color =
                Some(self.image(buffers, index, &label, PixelFormat::Rgba8Srgb, need).await?);
            label += "-linear";
        }
        if forms.data {
            ids.data =
                Some(self.image(buffers, index, &label, PixelFormat::Rgba8Linear, need).await?);
        }
        Ok(())
    }

    /// Makes a dependency of an image in another file, and a part of an embedded one.
    async fn image<I: 'static>(
        &mut self,
        buffers: &Buffers<'_>,
        index: usize,
        label: &str,
        format: PixelFormat,
        need: Need,
    ) -> Result<AssetId<I>, BoxError> {
        self.pace.pause().await;
        let schema::Image { uri, buffer_view, .. } = &buffers.document.images[index];
        let file = match (uri, *buffer_view) {
            (Some(uri), _) if uri::is_data(uri) => self.data_uri(uri, "it").await?,
            (Some(uri), _) => return self.outside_image(uri, format, need).await,
            (None, Some(view)) => buffers.view(view)?,
            (None, None) => return Err("it has no URI and no buffer view".into()),
        };
        let image = self.decode_image(&file, format).await?;
        drop(file);
        if let Some(uri) = uri {
            self.room.release(uri::data_bytes(uri));
        }
        self.record().await?;
        let size = image.size();
        Ok(self.room.cx.emit(Part::new(label, image, size))?)
    }

    async fn outside_image<I: 'static>(
        &mut self,
        uri: &str,
        format: PixelFormat,
        need: Need,
    ) -> Result<AssetId<I>, BoxError> {
        let path = self.file_name(uri).await?;
        if need == Need::Optional {
            // A required dependency would fail the model, and an optional one is neither waited for
            // nor kept. So the image is tried here first. The read also has the file watched, so
            // that mending it reloads the model.
            self.record().await?;
            let file = self.room.cx.read(&path).await?;
            let image = self.decode_image(&file, format).await?;
            self.room.release(image.pixels().len() as u64);
        }
        let request = Request::<I>::new(&path).settings(ImageSettings::new().format(format));
        Ok(self.room.cx.load(request)?)
    }

    /// The one place where this loader turns a file's bytes into an image.
    async fn decode_image(&mut self, file: &[u8], format: PixelFormat) -> Result<Image, BoxError> {
        self.pace.add(DECODER_WORK + file.len() as u64);
        let image = Image::decode(file, format, &mut self.room).await?;
        self.pace.add(image.pixels().len() as u64);
        Ok(image)
    }
}

fn find_uses(document: &Document, materials: &[Slots<'_>], images: &mut [Uses]) {
    for slot in materials.iter().flat_map(Slots::all) {
        let image = document.textures.get(slot.texture).and_then(schema::Texture::image);
        let Some(uses) = image.and_then(|image| images.get_mut(image)) else { continue };
        let forms = match slot.role {
            Role::Extension(_) => &mut uses.by_extensions,
            _ => &mut uses.by_core,
        };
        if slot.role.is_color() {
            forms.color = true;
        } else {
            forms.data = true;
        }
    }
}

/// Goes by the media type or the name, since the bytes have not been read.
fn is_png_or_jpeg(image: &schema::Image) -> bool {
    let uri = image.uri.as_deref().unwrap_or_default();
    let kind = match uri.split_once([';', ',']).filter(|_| uri::is_data(uri)) {
        Some((kind, _)) => kind,
        None => uri,
    };
    let kind = image.mime_type.as_deref().unwrap_or(kind).rsplit(['.', '/']).next();
    kind.is_some_and(|kind| {
        ["png", "jpg", "jpeg"].iter().any(|name| kind.eq_ignore_ascii_case(name))
    })
}
