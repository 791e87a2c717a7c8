//! Basis Universal in glTF models.

use super::files::{ETC1S, ETC1S_ARRAY, UASTC, fixture_pixel};
use crate::{Bench, assert_says};
use base64::{Engine, prelude::BASE64_STANDARD};
use framemill::assets::{BoxError, FinishContext, Finisher, Request, Size};
use framemill::gltf::{GltfLoader, Mesh, Model};
use framemill::image::{Image, PixelFormat};
use framemill::texture::{Texture, TextureLoader};
use serde_json::json;

/// Its colours are the image at `colours`, and its normals those in `n.ktx2`.
fn model(colours: &str) -> Vec<u8> {
    let texture = |image: u32| json!({"extensions": {"KHR_texture_basisu": {"source": image}}});
    let document = json!({
        "asset": {"version": "2.0"},
        "extensionsUsed": ["KHR_texture_basisu"],
        "extensionsRequired": ["KHR_texture_basisu"],
        "images": [{"uri": colours}, {"uri": "n.ktx2"}],
        "textures": [texture(0), texture(1)],
        "materials": [{
            "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}},
            "normalTexture": {"index": 1},
        }],
    });
    document.to_string().into_bytes()
}

#[test]
fn its_images_become_pixels() {
    let embedded = format!("data:image/ktx2;base64,{}", BASE64_STANDARD.encode(UASTC));
    let mut bench = Bench::new(&[("a.gltf", &model(&embedded)), ("n.ktx2", ETC1S)]);
    let handle = bench.load(Request::<Model>::new("a.gltf")).unwrap();
    let loaded = bench.assets.get(&handle).unwrap();
    assert!(loaded.ignored().is_empty());
    let material = &loaded.materials()[0];
    let textures = [&material.base_color_texture, &material.normal_texture];
    for (texture, format) in
        textures.into_iter().zip([PixelFormat::Rgba8Srgb, PixelFormat::Rgba8Linear])
    {
        let image = bench.assets.get(texture.as_ref().unwrap().image).unwrap();
        assert_eq!((image.width(), image.height(), image.format()), (100, 72, format));
        let pixel = &image.pixels()[4 * (50 * 100 + 80)..];
        assert!(
            pixel
                .iter()
                .zip(fixture_pixel(80, 50))
                .all(|(&is, should)| should.abs_diff(is.into()) < 30)
        );
    }

    let mut bench = Bench::new(&[("a.gltf", &model("n.ktx2")), ("n.ktx2", ETC1S_ARRAY)]);
    assert_says(bench.load(Request::<Model>::new("a.gltf")), "load it as a `Texture`");
}

/// What an engine makes of either kind of picture: here, the name of its format.
struct Uploaded(String);

struct Upload<T>(fn(&T) -> String);

impl<T: Send + 'static> Finisher<()> for Upload<T> {
    type Input = T;
    type Asset = Uploaded;

    fn size(&self, _: &T) -> Size {
        Size::ZERO
    }

    fn finish(
        &mut self,
        (): &mut (),
        input: T,
        _: &FinishContext<'_>,
    ) -> Result<Uploaded, BoxError> {
        Ok(Uploaded(self.0(&input)))
    }
}

#[test]
fn files_beside_it_stay_compressed_for_an_engine_that_uploads_textures() {
    let files = [("a.gltf", &model("c.ktx2")[..]), ("c.ktx2", UASTC), ("n.ktx2", ETC1S)];
    let mut bench = Bench::with(&files, |builder| {
        builder
            .loader(GltfLoader::<Mesh, Uploaded>::default())
            .loader(TextureLoader::new())
            .finisher(Upload(|texture: &Texture| texture.format().to_string()))
            .finisher(Upload(|_: &Image| "pixels".into()))
    });
    let handle = bench.load(Request::<Model<Mesh, Uploaded>>::new("a.gltf")).unwrap();
    let images = bench.assets.get(&handle).unwrap().images().iter();
    let formats: Vec<&str> = images.map(|image| &*bench.assets.get(image).unwrap().0).collect();
    assert_eq!(formats, ["bc7-rgba-unorm-srgb", "bc7-rgba-unorm"]);
}
