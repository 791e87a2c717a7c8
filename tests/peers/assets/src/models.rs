//! `load-models`: framemill against the `gltf` crate.
//!
//! `gltf::import` parses the JSON and decodes the images, and leaves vertices and keys as bytes.
//! framemill also checks those and makes arrays of them, so a second entry has the crate do that too.

use crate::model_files::{self, ANIMATIONS, CHANNELS, COUNT, JOINTS, TEXTURE_SIDES, VERTICES};
use crate::{millis, on_two_threads, serve_warm};
use framemill::PoolBuilder;
use framemill::assets::{Assets, Folder, Request};
use framemill::gltf::{GltfLoader, GltfSettings, Model};
use gltf::animation::util::ReadOutputs;
use harness::Entries;

const ROW: &str = "load-models";

pub fn enter(entries: &mut Entries) {
    entries.add(ROW, "framemill", "2 threads and 2 readers", serve_ours);
    entries.add(ROW, "gltf", "2 threads", || serve_imports(|_, _| ()));
    entries.add(ROW, "gltf, read into arrays", "2 threads", || serve_imports(read_arrays));
}

fn serve_ours() {
    let pool = PoolBuilder::new().workers(1).build().unwrap();
    let folder = model_files::folder();
    let names = model_files::names();
    serve_warm(|| {
        let (time, (handles, assets)) = millis(|| {
            let source = Folder::new(&folder).threads(2);
            let mut assets =
                Assets::builder(&pool).mount("", source).loader(GltfLoader::new()).build();
            let request = |name| Request::<Model>::new(name).settings(GltfSettings::everything());
            let handles: Vec<_> = names.iter().map(|name| assets.load(request(name))).collect();
            assets.wait_until_idle(&mut ()).unwrap();
            (handles, assets)
        });
        for handle in &handles {
            check(&assets, assets.get(handle).unwrap());
        }
        time
    });
}

fn check(assets: &Assets, model: &Model) {
    assert_eq!(model.ignored(), []);
    assert_eq!(assets.get(model.meshes()[0]).unwrap().primitives()[0].joints(0).len(), VERTICES);
    assert_eq!(assets.get(model.skins()[0]).unwrap().joints().len(), JOINTS);
    let channels = model.animations().iter().map(|&id| assets.get(id).unwrap().channels().len());
    assert!(channels.eq([CHANNELS; ANIMATIONS]));
    assert!(model.images().iter().map(|&id| assets.get(id).unwrap().width()).eq(TEXTURE_SIDES));
}

fn serve_imports<R: Send>(then: fn(&gltf::Document, &[gltf::buffer::Data]) -> R) {
    let folder = model_files::folder();
    let paths: Vec<_> = model_files::names().iter().map(|name| folder.join(name)).collect();
    serve_warm(|| {
        let (time, models) = millis(|| {
            on_two_threads(&paths, |path| {
                let (document, buffers, images) = gltf::import(path).unwrap();
                (then(&document, &buffers), document, buffers, images)
            })
        });
        assert_eq!(models.len(), COUNT);
        for (_, document, _, images) in &models {
            assert_eq!(document.animations().len(), ANIMATIONS);
            assert!(images.iter().map(|image| image.width).eq(TEXTURE_SIDES));
        }
        time
    });
}

fn read_arrays(document: &gltf::Document, buffers: &[gltf::buffer::Data]) -> Vec<Box<dyn Send>> {
    fn array(values: impl Iterator<Item: Send + 'static>) -> Box<dyn Send> {
        Box::new(values.collect::<Vec<_>>())
    }
    let data = |buffer: gltf::Buffer<'_>| Some(&buffers[buffer.index()][..]);
    let mut arrays = Vec::new();
    for primitive in document.meshes().flat_map(|mesh| mesh.primitives()) {
        let reader = primitive.reader(data);
        arrays.push(array(reader.read_positions().unwrap()));
        arrays.push(array(reader.read_normals().unwrap()));
        arrays.push(array(reader.read_tex_coords(0).unwrap().into_f32()));
        arrays.push(array(reader.read_joints(0).unwrap().into_u16()));
        arrays.push(array(reader.read_weights(0).unwrap().into_f32()));
        arrays.push(array(reader.read_indices().unwrap().into_u32()));
    }
    for skin in document.skins() {
        arrays.push(array(skin.reader(data).read_inverse_bind_matrices().unwrap()));
    }
    for channel in document.animations().flat_map(|animation| animation.channels()) {
        let reader = channel.reader(data);
        arrays.push(array(reader.read_inputs().unwrap()));
        arrays.push(match reader.read_outputs().unwrap() {
            ReadOutputs::Translations(values) | ReadOutputs::Scales(values) => array(values),
            ReadOutputs::Rotations(values) => array(values.into_f32()),
            ReadOutputs::MorphTargetWeights(values) => array(values.into_f32()),
        });
    }
    arrays
}
