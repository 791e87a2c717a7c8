//! glTF 2.0 models: `.gltf` and `.glb`.

mod accessor;
mod container;
mod material;
mod mesh;
mod scene;
mod schema;
mod uri;

pub use material::{Alpha, Material, Texture, Wrap};
pub use mesh::{Mesh, Primitive, Topology};
pub use scene::Node;

use crate::image::{Image, ImageSettings, PixelFormat};
use accessor::Buffers;
use alloc::{format, string::String, vec::Vec};
use core::{fmt, marker::PhantomData};
use framemill_core::assets::{AssetId, BoxError, Bytes, LoadContext, Loader, Part, Request, Size};
use material::ImageIds;
use schema::Document;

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
        let (json, binary) = container::split(bytes)?;
        cx.reserve(Size::ram(container::parsing_bytes(&json))).await?;
        let document = container::parse(&json)?;
        let buffers = read_buffers(&document, binary, cx).await?;
        let images = load_images(&document, &buffers, cx).await?;

        let (mut meshes, mut boxes) = (Vec::new(), Vec::new());
        for (index, source) in document.meshes.iter().enumerate() {
            let within = |error| format!("mesh {index}: {error}");
            cx.reserve(Size::ram(mesh::most_bytes(&document, source))).await?;
            let mesh = Mesh::read(&buffers, source).map_err(within)?;
            boxes.push(mesh.bounds());
            let size = Size::ram(mesh.bytes());
            meshes.push(cx.emit(Part::new(format!("mesh{index}"), mesh, size))?);
        }

        let nodes = scene::nodes(&document)?;
        let materials = material::read_all(&document, &images)?;
        let kept = size_of_val(&*nodes) + size_of_val(&*materials) + size_of::<Model<M, I>>();
        cx.set_size(Size::ram((kept + nodes.iter().map(Node::heap_bytes).sum::<usize>()) as u64));
        let images = images.iter().filter_map(|ids| ids.color.or(ids.data)).collect();
        Ok(Model { meshes, images, materials, bounds: scene::bounds(&nodes, &boxes), nodes })
    }
}

async fn read_buffers<'a>(
    document: &'a Document,
    mut binary: Option<Bytes>,
    cx: &mut LoadContext,
) -> Result<Buffers<'a>, BoxError> {
    let mut data = Vec::new();
    for (index, buffer) in document.buffers.iter().enumerate() {
        let mut name = format!("buffer {index}");
        let bytes = match &buffer.uri {
            None => binary.take().ok_or_else(|| format!("{name} has no URI and no GLB chunk"))?,
            Some(uri) if uri::is_data(uri) => uri::data(uri, &name, cx).await?,
            Some(uri) => {
                name = uri::file(uri).into();
                cx.read(&name).await?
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

async fn load_images<I: 'static>(
    document: &Document,
    buffers: &Buffers<'_>,
    cx: &mut LoadContext,
) -> Result<Vec<ImageIds<I>>, BoxError> {
    let mut all = Vec::new();
    for (index, (image, uses)) in
        document.images.iter().zip(material::image_uses(document)).enumerate()
    {
        let mut ids = ImageIds { color: None, data: None };
        let slots = [
            (uses.color, PixelFormat::Rgba8Srgb, &mut ids.color),
            (uses.data, PixelFormat::Rgba8Linear, &mut ids.data),
        ];
        let mut label = format!("image{index}");
        for (_, format, id) in slots.into_iter().filter(|(is_used, ..)| *is_used) {
            let name = format!("image {index}");
            let file = match (&image.uri, image.buffer_view) {
                (Some(uri), _) if uri::is_data(uri) => uri::data(uri, &name, cx).await?,
                (Some(uri), _) => {
                    let settings = ImageSettings::new().format(format);
                    *id = Some(cx.load(Request::<I>::new(&*uri::file(uri)).settings(settings))?);
                    continue;
                }
                (None, Some(view)) => {
                    buffers.view(view).map_err(|error| format!("{name}: {error}"))?
                }
                (None, None) => return Err(format!("{name} has no URI and no buffer view").into()),
            };
            let image =
                Image::decode(&file, format, cx).await.map_err(|error| within(name, error))?;
            let size = image.size();
            *id = Some(cx.emit(Part::new(&label, image, size))?);
            label += "-linear";
        }
        all.push(ids);
    }
    Ok(all)
}

/// Says where in the file an error arose, leaving the manager's own errors for it to recognise.
fn within(place: String, error: BoxError) -> BoxError {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Within(String, #[source] BoxError);
    if error.is::<framemill_core::assets::AssetError>() {
        error
    } else {
        Within(place, error).into()
    }
}

/// An item that the document refers to by index.
fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T, String> {
    items.get(index).ok_or_else(|| format!("there is no {what} {index}"))
}
