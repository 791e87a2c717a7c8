//! What a request asks of the loader.

/// The settings of [`GltfLoader`](super::GltfLoader). One file under two settings is two assets,
/// each with its own parts.
///
/// Animations and morph targets can be far larger than the rest of a model, so they load only when
/// asked for.
///
/// ```
/// # use framemill::{assets::*, gltf::*};
/// # let pool = framemill::pool();
/// # let files = Folder::new("tests/formats/fixtures/gltf");
/// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
/// let still = assets.load::<Model>("worm.glb");
/// assert!(assets.wait(&still, &mut ())?.animation("bend").is_none());
///
/// let settings = GltfSettings::new().animations(true);
/// let animated = assets.load(Request::<Model>::new("worm.glb").settings(settings));
/// assert!(assets.wait(&animated, &mut ())?.animation("bend").is_some());
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GltfSettings {
    pub(super) has_animations: bool,
    pub(super) has_morph_targets: bool,
    pub(super) has_optional_textures: bool,
}

impl GltfSettings {
    /// Loads no animations or morph targets, and fails a model whose texture fails.
    pub const fn new() -> Self {
        Self { has_animations: false, has_morph_targets: false, has_optional_textures: false }
    }

    /// Loads animations and morph targets.
    pub const fn everything() -> Self {
        Self::new().animations(true).morph_targets(true)
    }

    /// Sets whether to load the animations, each as a part.
    #[must_use]
    pub const fn animations(self, load: bool) -> Self {
        Self { has_animations: load, ..self }
    }

    /// Sets whether to load the morph targets and their weights.
    #[must_use]
    pub const fn morph_targets(self, load: bool) -> Self {
        Self { has_morph_targets: load, ..self }
    }

    /// Sets whether a model loads without a texture that is missing or broken. The material then
    /// lacks it, a warning is logged, and the image is [listed](super::Model::ignored).
    ///
    /// An image in another file is still shared, but each model decodes it once more to check it.
    #[must_use]
    pub const fn optional_textures(self, are_optional: bool) -> Self {
        Self { has_optional_textures: are_optional, ..self }
    }
}
