//! Finishers run in the tick, with this frame's command list. What they make need not be `Send`.

use crate::wavefront::Obj;
use framemill::assets::{BoxError, FinishContext, Finisher, Host, Size};
use framemill::image::Image;
use std::rc::Rc;

pub(crate) struct Gpu<'frame> {
    pub(crate) commands: &'frame mut Vec<String>,
}

impl Host for Gpu<'static> {
    type Lent<'frame> = Gpu<'frame>;
}

pub(crate) struct Texture(Rc<str>);

pub(crate) struct TextureUpload;

impl Finisher<Gpu<'static>> for TextureUpload {
    type Input = Image;
    type Asset = Texture;

    fn size(&self, image: &Image) -> Size {
        Size::gpu(image.pixels().len() as u64)
    }

    fn finish(
        &mut self,
        gpu: &mut Gpu<'_>,
        image: Image,
        cx: &FinishContext<'_>,
    ) -> Result<Texture, BoxError> {
        gpu.commands.push(format!("create a {} x {} texture", image.width(), image.height()));
        Ok(Texture(cx.path().into()))
    }

    fn unload(&mut self, gpu: &mut Gpu<'_>, texture: Texture) {
        gpu.commands.push(format!("destroy the texture of {}", texture.0));
    }
}

pub(crate) struct Mesh {
    pub(crate) triangles: usize,
    pub(crate) textures: Vec<Rc<str>>,
}

pub(crate) struct MeshUpload;

impl Finisher<Gpu<'static>> for MeshUpload {
    type Input = Obj;
    type Asset = Mesh;

    fn size(&self, obj: &Obj) -> Size {
        Size::gpu(size_of_val(&obj.vertices[..]) as u64)
    }

    fn finish(
        &mut self,
        gpu: &mut Gpu<'_>,
        obj: Obj,
        cx: &FinishContext<'_>,
    ) -> Result<Mesh, BoxError> {
        gpu.commands.push(format!("create a buffer of {} vertices", obj.vertices.len()));
        // The materials and their textures were finished first, and outlive the mesh.
        let libraries = obj.libraries.iter().filter_map(|library| cx.get(library));
        let textures = libraries.flat_map(|library| &library.textures).filter_map(|id| cx.get(id));
        Ok(Mesh {
            triangles: obj.vertices.len() / 3,
            textures: textures.map(|at| at.0.clone()).collect(),
        })
    }

    fn unload(&mut self, gpu: &mut Gpu<'_>, mesh: Mesh) {
        gpu.commands.push(format!("destroy the buffer of {} triangles", mesh.triangles));
    }
}
