//! What a file says to other programs, kept as text.

use super::extensions;
use super::json::{Json, Raw};
use super::load::Load;
use super::schema::Document;
use alloc::{boxed::Box, format, string::String, vec::Vec};
use framemill_core::assets::{AssetError, BoxError};

/// An object's `extras`, and its extensions that the loader does not read, as JSON text.
///
/// ```
/// # use framemill::{assets::*, gltf::*};
/// # let pool = framemill::pool();
/// # let files = Folder::new("tests/formats/fixtures/gltf");
/// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
/// # let worm = assets.load(Request::<Model>::new("worm.glb").settings(GltfSettings::everything()));
/// # assets.wait(&worm, &mut ())?;
/// # let model = assets.get(&worm).unwrap();
/// let head = &model.nodes()[1];
/// let properties: serde_json::Value = serde_json::from_str(head.extras().json().unwrap())?;
/// assert_eq!(properties["hat"], true);
/// assert!(model.materials()[0].extras().extension("KHR_materials_clearcoat").is_some());
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extras(Option<Box<Texts>>);

/// Each is empty if the object lacks it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Texts {
    extras: Box<str>,
    extensions: Box<str>,
}

impl Extras {
    pub(super) const NONE: Self = Self(None);

    /// The value of `extras`.
    pub fn json(&self) -> Option<&str> {
        self.0.as_ref().map(|texts| &*texts.extras).filter(|text| !text.is_empty())
    }

    /// The value of one extension.
    pub fn extension(&self, name: &str) -> Option<&str> {
        self.extensions().filter(|(other, _)| *other == name).last().map(|(_, json)| json)
    }

    /// The name and the value of each extension.
    pub fn extensions(&self) -> impl Iterator<Item = (&str, &str)> {
        let text = self.0.as_ref().map_or("", |texts| &texts.extensions);
        let members = Json::of_text("extensions", text).members();
        let named = members.filter_map(|(key, value)| Some((key.unquoted()?, value.text())));
        named.filter(|(name, _)| !extensions::is_read(name))
    }
}

/// The name and extras of an object that has no type of its own in a model.
pub(super) struct Note {
    pub(super) pointer: String,
    pub(super) name: Option<String>,
    pub(super) extras: Extras,
}

impl Load<'_> {
    pub(super) async fn extras(
        &mut self,
        extras: &Raw,
        extensions: &Raw,
    ) -> Result<Extras, AssetError> {
        self.extras_of(Json::new("extras", extras), Json::new("extensions", extensions)).await
    }

    /// Copies the two members, and lists the unread extensions as ignored.
    pub(super) async fn extras_of(
        &mut self,
        extras: Json<'_>,
        extensions: Json<'_>,
    ) -> Result<Extras, AssetError> {
        self.pace.add(extensions.text().len() as u64);
        let mut unread = "";
        for (name, _) in extensions.members() {
            if self.note_extension(name).await? {
                unread = extensions.text();
            }
        }
        if !extras.is_present() && unread.is_empty() {
            return Ok(Extras::NONE);
        }
        self.own(size_of::<Texts>() + extras.text().len() + unread.len()).await?;
        Ok(Extras(Some(Box::new(Texts {
            extras: extras.text().into(),
            extensions: unread.into(),
        }))))
    }

    /// Lists an extension as ignored unless the loader reads it, and says whether it is ignored.
    pub(super) async fn note_extension(&mut self, name: Json<'_>) -> Result<bool, AssetError> {
        let Some(name) = name.unquoted().filter(|name| !extensions::is_read(name)) else {
            return Ok(false);
        };
        self.has_unread_extensions = true;
        self.leave_out(name, "the extension is not read, but its JSON is kept").await?;
        Ok(true)
    }

    /// A copy of a string. A name of another type counts as none.
    pub(super) async fn string(&mut self, source: Json<'_>) -> Result<Option<String>, AssetError> {
        self.own(source.unquoted().map_or(0, str::len)).await?;
        Ok(source.string())
    }

    /// The notes of all the objects that have any, sorted by pointer.
    pub(super) async fn notes(&mut self, document: &Document) -> Result<Vec<Note>, BoxError> {
        let mut count = 0;
        for_each_noted(document, |_| count += 1);
        let mut sources = self.vector(count).await?;
        for_each_noted(document, |source| sources.push(source));

        let mut notes = self.vector(count).await?;
        for source in sources {
            self.pace.pause().await;
            let name = self.string(Json::new("name", source.name)).await?;
            let extras = self.extras(source.extras, source.extensions).await?;
            if name.is_some() || extras != Extras::NONE {
                let pointer = match source.index {
                    Some(index) => format!("/{}/{index}{}", source.list, source.member),
                    None => format!("/{}", source.list),
                };
                self.own(pointer.capacity()).await?;
                notes.push(Note { pointer, name, extras });
            }
        }
        // Most had only extensions that are read, so the list is moved to one of the right size.
        let mut kept = self.owned_vector(notes.len()).await?;
        kept.append(&mut notes);
        kept.sort_unstable_by(|a: &Note, b| a.pointer.cmp(&b.pointer));
        Ok(kept)
    }
}

/// An object that may need a [`Note`]. Its pointer is `/list/index` and then `member`.
struct Noted<'a> {
    list: &'static str,
    index: Option<usize>,
    member: &'static str,
    name: &'a Raw,
    extras: &'a Raw,
    extensions: &'a Raw,
}

fn for_each_noted<'a>(document: &'a Document, mut visit: impl FnMut(Noted<'a>)) {
    let mut add = |list, index, member, name: &'a Raw, extras: &'a Raw, extensions: &'a Raw| {
        if name.is_some() || extras.is_some() || extensions.is_some() {
            visit(Noted { list, index, member, name, extras, extensions });
        }
    };
    if let Some(asset) = &document.asset {
        add("asset", None, "", &None, &asset.extras, &asset.extensions);
    }
    for (index, it) in document.textures.iter().enumerate() {
        add("textures", Some(index), "", &it.name, &it.extras, &it.extensions);
    }
    for (index, it) in document.samplers.iter().enumerate() {
        add("samplers", Some(index), "", &it.name, &it.extras, &it.extensions);
    }
    for (index, it) in document.images.iter().enumerate() {
        add("images", Some(index), "", &it.name, &it.extras, &it.extensions);
    }
    for (index, it) in document.accessors.iter().enumerate() {
        add("accessors", Some(index), "", &None, &it.extras, &it.extensions);
    }
    for (index, it) in document.buffer_views.iter().enumerate() {
        add("bufferViews", Some(index), "", &None, &it.extras, &it.extensions);
    }
    for (index, it) in document.buffers.iter().enumerate() {
        add("buffers", Some(index), "", &None, &it.extras, &it.extensions);
    }
    for (index, material) in document.materials.iter().enumerate() {
        let it = &material.pbr_metallic_roughness;
        add("materials", Some(index), "/pbrMetallicRoughness", &None, &it.extras, &it.extensions);
        for (role, it) in super::slots::core_uses(material) {
            add("materials", Some(index), role.pointer(), &None, &it.extras, &it.extensions);
        }
    }
}
