//! glTF 2.0 models: `.gltf` and `.glb`. Start from [`GltfLoader`], and from [`Pose`] to animate.

mod accessor;
mod animation;
mod attach;
mod attribute;
mod buffers;
mod camera;
mod channel;
mod container;
mod extensions;
mod extras;
mod geometry;
mod ignored;
mod images;
mod instancing;
mod json;
mod light;
mod lists;
mod load;
mod material;
mod math;
mod mesh;
#[cfg(feature = "meshopt")]
mod meshopt;
mod model;
mod node;
mod pose;
mod repair;
mod scene;
mod schema;
mod settings;
mod skin;
mod skipping;
mod slots;
mod stages;
mod texture;
mod uri;

pub use animation::Animation;
pub use attribute::{Attribute, MorphTarget};
pub use camera::{Camera, Projection};
pub use channel::{Channel, Interpolation, Property};
pub use extras::Extras;
pub use ignored::Ignored;
pub use light::{Light, LightKind};
pub use material::{Alpha, Material, SpecularGlossiness};
pub use math::{Transform, is_mirrored};
pub use mesh::{Mesh, Primitive, Topology};
pub use model::Model;
pub use node::Node;
pub use pose::Pose;
pub use scene::Scene;
pub use settings::GltfSettings;
pub use skin::Skin;
pub use texture::{MinFilter, Texture, Wrap};

use crate::image::Image;
use alloc::{format, string::String};
use core::{fmt, marker::PhantomData};
use framemill_core::assets::{BoxError, Bytes, LoadContext, Loader};

/// Loads [`Model`]s, under [`GltfSettings`]. Images in other files are shared dependencies, so add an
/// [`ImageLoader`](crate::image::ImageLoader) too.
///
/// ```
/// use framemill::assets::{Assets, Folder};
/// use framemill::gltf::{GltfLoader, Model};
/// use framemill::image::ImageLoader;
/// # let root = "tests/formats/fixtures/gltf";
///
/// let pool = framemill::pool();
/// let mut assets = Assets::builder(&pool)
///     .mount("", Folder::new(root))
///     .loader(GltfLoader::new())
///     .loader(ImageLoader::new())
///     .build();
/// let quad = assets.load::<Model>("quad.gltf");
/// let mesh = assets.wait(&quad, &mut ())?.meshes()[0];
/// assert_eq!(assets.get(mesh).unwrap().triangle_count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct GltfLoader<M = Mesh, I = Image>(PhantomData<fn() -> (M, I)>);

impl GltfLoader {
    /// A loader of models with plain meshes and images. For your own types, use
    /// `GltfLoader::<M, I>::default()`.
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

impl<M, I> Default for GltfLoader<M, I> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<M, I> fmt::Debug for GltfLoader<M, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GltfLoader")
    }
}

impl<M: 'static, I: 'static> Loader for GltfLoader<M, I> {
    type Asset = Model<M, I>;

    fn extensions(&self) -> &[&str] {
        &["gltf", "glb"]
    }

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Model<M, I>, BoxError> {
        stages::model(bytes, cx).await
    }
}

/// An item that the document refers to by index.
fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T, String> {
    items.get(index).ok_or_else(|| format!("there is no {what} {index}"))
}
