//! glTF 2.0 models: `.gltf` and `.glb`.

mod accessor;
mod container;
mod load;
mod material;
mod mesh;
mod scene;
mod schema;
mod uri;

pub use material::{Alpha, Material, Texture, Wrap};
pub use mesh::{Mesh, Primitive, Topology};
pub use scene::Node;

use crate::image::Image;
use alloc::{format, string::String, vec::Vec};
use core::{fmt, marker::PhantomData};
use framemill_core::assets::{AssetId, BoxError, Bytes, LoadContext, Loader};

/// A glTF file. It keeps its meshes and images in memory, each as an asset of its own.
///
/// `M` and `I` are the types those become: the plain ones, or what your finishers make of them.
pub struct Model<M = Mesh, I = Image> {
    meshes: Vec<AssetId<M>>,
    images: Vec<AssetId<I>>,
    materials: Vec<Material<I>>,
    nodes: Vec<Node>,
    bounds: Option<[[f32; 3]; 2]>,
}

impl<M, I> Model<M, I> {
    /// The meshes, in the file's order. Each is also a part labelled `mesh0`, `mesh1` and so on.
    pub fn meshes(&self) -> &[AssetId<M>] {
        &self.meshes
    }

    /// The PNG and JPEG images, in the file's order. Each embedded one is also a part labelled
    /// `image` and its index in the file.
    pub fn images(&self) -> &[AssetId<I>] {
        &self.images
    }

    /// The materials, in the file's order.
    pub fn materials(&self) -> &[Material<I>] {
        &self.materials
    }

    /// The nodes of all scenes, in the file's order.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// What to draw: each mesh of the default scene, with its matrix in the model's space.
    pub fn instances(&self) -> impl Iterator<Item = (AssetId<M>, &[f32; 16])> {
        let shown = self.nodes.iter().filter(|node| node.is_in_scene);
        shown.filter_map(|node| Some((self.meshes[node.mesh()?], node.model_matrix())))
    }

    /// The low and high corners of a box around the [instances](Self::instances), if there are any.
    pub fn bounds(&self) -> Option<[[f32; 3]; 2]> {
        self.bounds
    }
}

impl<M, I> fmt::Debug for Model<M, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Model");
        debug.field("meshes", &self.meshes).field("images", &self.images).finish_non_exhaustive()
    }
}

/// Loads [`Model`]s. Images in other files are shared dependencies, so add an
/// [`ImageLoader`](crate::image::ImageLoader) too.
///
/// ```no_run
/// use framemill::assets::{Assets, Folder};
/// use framemill::gltf::{GltfLoader, Model};
/// use framemill::image::ImageLoader;
///
/// let pool = framemill::pool();
/// let mut assets = Assets::builder(&pool)
///     .mount("", Folder::new("assets"))
///     .loader(GltfLoader::new())
///     .loader(ImageLoader::new())
///     .build();
/// let house = assets.load::<Model>("house.glb");
/// assets.wait(&house, &mut ())?;
/// for (mesh, matrix) in assets.get(&house).unwrap().instances() {
///     println!("{} triangles at {matrix:?}", assets.get(mesh).unwrap().triangle_count());
/// }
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
        load::model(bytes, cx).await
    }
}

/// An item that the document refers to by index.
fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T, String> {
    items.get(index).ok_or_else(|| format!("there is no {what} {index}"))
}
