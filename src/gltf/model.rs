//! What a glTF file becomes.

use super::animation::Animations;
use super::extras::Note;
use super::math::Bounds;
use super::{Animation, Camera, Extras, Ignored, Light, Material, Mesh, Node, Scene, Skin};
use crate::image::Image;
use alloc::{string::String, vec::Vec};
use core::fmt;
use framemill_core::assets::AssetId;

/// A glTF file. It keeps its meshes, images, skins and animations in memory, each as an asset of
/// its own.
///
/// `M` and `I` are the types that meshes and images become: the plain ones, or what your finishers
/// make of them.
pub struct Model<M = Mesh, I = Image> {
    pub(super) meshes: Vec<AssetId<M>>,
    pub(super) images: Vec<AssetId<I>>,
    pub(super) materials: Vec<Material<I>>,
    pub(super) nodes: Vec<Node>,
    pub(super) bounds: Option<Bounds>,
    pub(super) scenes: Vec<Scene>,
    pub(super) default_scene: Option<usize>,
    pub(super) skins: Vec<AssetId<Skin>>,
    pub(super) animations: Animations,
    pub(super) cameras: Vec<Camera>,
    pub(super) lights: Vec<Light>,
    pub(super) ignored: Vec<Ignored>,
    pub(super) extras: Extras,
    /// Sorted by pointer.
    pub(super) notes: Vec<Note>,
    pub(super) copyright: Option<String>,
    pub(super) generator: Option<String>,
}

impl<M, I> Model<M, I> {
    /// The meshes, in the file's order. Each is also a part labelled `mesh0`, `mesh1` and so on.
    pub fn meshes(&self) -> &[AssetId<M>] {
        &self.meshes
    }

    /// The images that were loaded, in the file's order. Each embedded one is also a part labelled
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

    /// The scenes, in the file's order.
    pub fn scenes(&self) -> &[Scene] {
        &self.scenes
    }

    /// The index of the scene to show. With no scenes, all the nodes are shown.
    pub fn default_scene(&self) -> Option<usize> {
        self.default_scene
    }

    /// The skins, in the file's order. Each is also a part labelled `skin` and its index in the file.
    pub fn skins(&self) -> &[AssetId<Skin>] {
        &self.skins
    }

    /// The animations in the file's order, if they were [asked for](super::GltfSettings::animations).
    /// Each is also a part labelled `animation` and its index in the file.
    pub fn animations(&self) -> &[AssetId<Animation>] {
        &self.animations.ids
    }

    /// The first of the [`animations`](Self::animations) that has this name.
    pub fn animation(&self, name: &str) -> Option<AssetId<Animation>> {
        let place =
            self.animations.names.iter().position(|other| other.as_deref() == Some(name))?;
        Some(self.animations.ids[place])
    }

    /// The cameras, in the file's order. [Nodes](Node::camera) place them.
    pub fn cameras(&self) -> &[Camera] {
        &self.cameras
    }

    /// The lights, in the file's order. [Nodes](Node::light) place them.
    pub fn lights(&self) -> &[Light] {
        &self.lights
    }

    /// What to draw at rest: each mesh of the default scene with its matrix in the model's space,
    /// once for each GPU instance. A matrix may be [mirrored](super::is_mirrored).
    ///
    /// A skinned mesh comes with the matrix of its first joint instead of its node's, which draws it
    /// in the shape in which it was bound. To move it, see [`Pose`](super::Pose).
    ///
    /// ```
    /// # use framemill::{assets::*, gltf::*};
    /// # let pool = framemill::pool();
    /// # let files = Folder::new("tests/formats/fixtures/gltf");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
    /// # let worm = assets.load(Request::<Model>::new("worm.glb").settings(GltfSettings::everything()));
    /// # assets.wait(&worm, &mut ())?;
    /// # let model = assets.get(&worm).unwrap();
    /// let mut triangles = 0;
    /// for (mesh, _matrix) in model.instances() {
    ///     triangles += assets.get(mesh).unwrap().triangle_count(); // Draw it with the matrix.
    /// }
    /// assert!(triangles > 0);
    /// assert_eq!((model.meshes().len(), model.instances().count()), (2, 4)); // A mesh may repeat.
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn instances(&self) -> impl Iterator<Item = (AssetId<M>, &[f32; 16])> {
        let shown = self.nodes.iter().filter(|node| node.is_in_scene);
        let meshes = shown.filter_map(|node| Some((self.meshes[node.mesh()?], node.placements())));
        meshes.flat_map(|(mesh, matrices)| matrices.iter().map(move |matrix| (mesh, matrix)))
    }

    /// The low and high corners of a box around the [instances](Self::instances), if there are any.
    pub fn bounds(&self) -> Option<[[f32; 3]; 2]> {
        self.bounds
    }

    /// What the file has and this model lacks: extensions that are not read, whatever was not asked
    /// for, and whatever is broken but not essential. Each name comes once.
    ///
    /// ```
    /// # use framemill::{assets::*, gltf::*};
    /// # let pool = framemill::pool();
    /// # let files = Folder::new("tests/formats/fixtures/gltf");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
    /// let worm = assets.load::<Model>("worm.glb"); // The default settings ask for no animations.
    /// let ignored = assets.wait(&worm, &mut ())?.ignored();
    /// assert!(ignored.iter().any(|item| item.name() == "animations"));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn ignored(&self) -> &[Ignored] {
        &self.ignored
    }

    /// The `extras` and the unread extensions at the top of the file.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }

    /// The extras of an object that has no `extras` method, by its JSON pointer: `/asset`; a texture,
    /// sampler, image, accessor, buffer view or buffer; or a member of a material.
    ///
    /// ```
    /// # use framemill::{assets::*, gltf::*};
    /// # let pool = framemill::pool();
    /// let file = r#"{"asset": {"version": "2.0", "extras": {"licence":"CC0"}}}"#;
    /// # let files = MemorySource::new().with("empty.gltf", file);
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(GltfLoader::new()).build();
    /// # let model = assets.load::<Model>("empty.gltf");
    /// # let model = assets.wait(&model, &mut ())?;
    /// assert_eq!(model.extras_at("/asset").json(), Some(r#"{"licence":"CC0"}"#));
    /// assert_eq!(model.extras_at("/textures/0").json(), None);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn extras_at(&self, pointer: &str) -> &Extras {
        self.note(pointer).map_or(&Extras::NONE, |note| &note.extras)
    }

    /// The name of a texture, sampler or image, by a JSON pointer such as `/images/0`.
    pub fn name_at(&self, pointer: &str) -> Option<&str> {
        self.note(pointer)?.name.as_deref()
    }

    /// The file's copyright notice.
    pub fn copyright(&self) -> Option<&str> {
        self.copyright.as_deref()
    }

    /// The tool that wrote the file.
    pub fn generator(&self) -> Option<&str> {
        self.generator.as_deref()
    }

    fn note(&self, pointer: &str) -> Option<&Note> {
        let place = self.notes.binary_search_by(|note| note.pointer.as_str().cmp(pointer));
        Some(&self.notes[place.ok()?])
    }
}

impl<M, I> fmt::Debug for Model<M, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Model");
        debug.field("meshes", &self.meshes).field("images", &self.images).finish_non_exhaustive()
    }
}
