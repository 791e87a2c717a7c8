//! Our reading of glTF files against that of the `gltf` crate. Set `GLTF_FOLDER` to compare the
//! models in a folder of your own too.

use crate::fixtures::{self, is_near};
use framemill::assets::{Assets, Folder, Request};
use framemill::gltf::{Animation, GltfLoader, GltfSettings, Interpolation, LightKind, Model};
use framemill::gltf::{Primitive, Projection, Property, Topology};
use framemill::image::ImageLoader;
use gltf::animation::util::ReadOutputs;
use gltf::khr_lights_punctual::Kind;
use std::path::Path;

struct Theirs {
    document: gltf::Document,
    buffers: Vec<Vec<u8>>,
}

impl Theirs {
    fn open(path: &Path) -> Self {
        let gltf::Gltf { document, mut blob } = gltf::Gltf::open(path).unwrap();
        let read = |buffer: gltf::Buffer<'_>| match buffer.source() {
            gltf::buffer::Source::Bin => blob.take().unwrap(),
            gltf::buffer::Source::Uri(name) => std::fs::read(path.with_file_name(name)).unwrap(),
        };
        Self { buffers: document.buffers().map(read).collect(), document }
    }

    fn data(&self, buffer: gltf::Buffer<'_>) -> Option<&[u8]> {
        Some(&self.buffers[buffer.index()])
    }
}

fn all<T>(values: Option<impl Iterator<Item = T>>) -> Vec<T> {
    values.into_iter().flatten().collect()
}

fn compare_primitive(ours: &Primitive, theirs: &gltf::Primitive<'_>, file: &Theirs) {
    let reader = theirs.reader(|buffer| file.data(buffer));
    assert_eq!(ours.positions(), all(reader.read_positions()));
    assert_eq!(ours.normals(), all(reader.read_normals()));
    assert_eq!(ours.tangents(), all(reader.read_tangents()));
    for set in 0..3 {
        let index = set as usize;
        assert_eq!(ours.uvs(index), all(reader.read_tex_coords(set).map(|uvs| uvs.into_f32())));
        assert_eq!(
            ours.color_set(index),
            all(reader.read_colors(set).map(|all| all.into_rgba_f32()))
        );
        let weights = all(reader.read_weights(set).map(|weights| weights.into_f32()));
        assert_eq!(ours.weights(index), weights);
        let mut joints = all(reader.read_joints(set).map(|joints| joints.into_u16()));
        for (joint, _) in joints
            .as_flattened_mut()
            .iter_mut()
            .zip(weights.as_flattened())
            .filter(|(_, weight)| **weight == 0.0)
        {
            *joint = 0;
        }
        assert_eq!(ours.joints(index), joints);
    }
    if let (Some(indices), gltf::mesh::Mode::Triangles) = (reader.read_indices(), theirs.mode()) {
        assert_eq!(
            (ours.topology(), ours.indices()),
            (Topology::Triangles, &all(Some(indices.into_u32()))[..])
        );
    }
    assert_eq!(ours.morph_targets().len(), theirs.morph_targets().len());
    for (ours, (positions, normals, tangents)) in
        ours.morph_targets().iter().zip(reader.read_morph_targets())
    {
        assert_eq!(
            [ours.positions(), ours.normals(), ours.tangents()],
            [all(positions), all(normals), all(tangents)]
        );
    }
    assert_eq!(ours.material(), theirs.material().index());
}

fn compare_animation(ours: &Animation, theirs: &gltf::Animation<'_>, file: &Theirs) {
    assert_eq!((ours.name(), ours.channels().len()), (theirs.name(), theirs.channels().count()));
    for (ours, theirs) in ours.channels().iter().zip(theirs.channels()) {
        let reader = theirs.reader(|buffer| file.data(buffer));
        let (property, values): (_, Vec<f32>) = match reader.read_outputs().unwrap() {
            ReadOutputs::Translations(values) => {
                (Property::Translation, values.flatten().collect())
            }
            ReadOutputs::Rotations(values) => {
                (Property::Rotation, values.into_f32().flatten().collect())
            }
            ReadOutputs::Scales(values) => (Property::Scale, values.flatten().collect()),
            ReadOutputs::MorphTargetWeights(values) => {
                (Property::MorphWeights, values.into_f32().collect())
            }
        };
        let interpolation = match theirs.sampler().interpolation() {
            gltf::animation::Interpolation::Step => Interpolation::Step,
            gltf::animation::Interpolation::Linear => Interpolation::Linear,
            gltf::animation::Interpolation::CubicSpline => Interpolation::CubicSpline,
        };
        assert_eq!(ours.node(), Some(theirs.target().node().index()));
        assert_eq!((ours.property(), ours.interpolation()), (property, interpolation));
        assert_eq!([ours.times(), ours.values()], [all(reader.read_inputs()), values]);
    }
}

fn compare_nodes(model: &Model, file: &Theirs) {
    assert_eq!(model.nodes().len(), file.document.nodes().len());
    for (ours, theirs) in model.nodes().iter().zip(file.document.nodes()) {
        assert_eq!(ours.name(), theirs.name());
        assert_eq!(ours.extras().json(), theirs.extras().as_ref().map(|raw| raw.get()));
        assert_eq!(ours.mesh(), theirs.mesh().map(|mesh| mesh.index()));
        assert_eq!(ours.skin(), theirs.skin().map(|skin| skin.index()));
        assert_eq!(ours.camera(), theirs.camera().map(|camera| camera.index()));
        assert_eq!(ours.light(), theirs.light().map(|light| light.index()));
        assert!(is_near(ours.local_matrix(), theirs.transform().matrix().as_flattened(), 1e-5));
        assert!(
            theirs
                .children()
                .all(|child| model.nodes()[child.index()].parent() == Some(theirs.index()))
        );
        if let Some(weights) = theirs.weights().or(theirs.mesh().and_then(|mesh| mesh.weights())) {
            assert_eq!(ours.morph_weights(), weights);
        }
    }
    let ours = model.scenes().iter().map(|scene| (scene.name(), scene.roots().to_vec()));
    let roots = |scene: &gltf::Scene<'_>| scene.nodes().map(|node| node.index()).collect();
    assert!(ours.eq(file.document.scenes().map(|scene| (scene.name(), roots(&scene)))));
}

fn compare_cameras_and_lights(model: &Model, file: &Theirs) {
    let projection = |camera: gltf::Camera<'_>| match camera.projection() {
        gltf::camera::Projection::Perspective(it) => Projection::Perspective {
            y_fov: it.yfov(),
            aspect_ratio: it.aspect_ratio(),
            near: it.znear(),
            far: it.zfar(),
        },
        gltf::camera::Projection::Orthographic(it) => Projection::Orthographic {
            half_width: it.xmag(),
            half_height: it.ymag(),
            near: it.znear(),
            far: it.zfar(),
        },
    };
    assert!(
        model
            .cameras()
            .iter()
            .map(|camera| camera.projection())
            .eq(file.document.cameras().map(projection))
    );
    let lights = all(file.document.lights());
    assert_eq!(model.lights().len(), lights.len());
    for (ours, theirs) in model.lights().iter().zip(lights) {
        let kind = match theirs.kind() {
            Kind::Directional => LightKind::Directional,
            Kind::Point => LightKind::Point,
            Kind::Spot { inner_cone_angle, outer_cone_angle } => {
                LightKind::Spot { inner_angle: inner_cone_angle, outer_angle: outer_cone_angle }
            }
        };
        assert_eq!((ours.kind(), ours.color()), (kind, theirs.color()));
        assert_eq!((ours.intensity(), ours.range()), (theirs.intensity(), theirs.range()));
    }
}

fn compare(path: &Path) {
    let file = Theirs::open(path);
    let pool = framemill::PoolBuilder::new().workers(0).build().unwrap();
    let builder = Assets::builder(&pool).mount("", Folder::new(path.parent().unwrap()));
    let mut assets = builder.loader(GltfLoader::new()).loader(ImageLoader::new()).build();
    let name = path.file_name().unwrap().to_str().unwrap();
    let handle = assets.load(Request::<Model>::new(name).settings(GltfSettings::everything()));
    assets.wait(&handle, &mut ()).unwrap();
    let model = assets.get(&handle).unwrap();

    compare_nodes(model, &file);
    compare_cameras_and_lights(model, &file);
    for theirs in file.document.meshes() {
        let ours = assets.get(model.meshes()[theirs.index()]).unwrap();
        for theirs in theirs.primitives() {
            compare_primitive(&ours.primitives()[theirs.index()], &theirs, &file);
        }
    }
    for theirs in file.document.skins() {
        let ours = assets.get(model.skins()[theirs.index()]).unwrap();
        assert_eq!(
            (ours.name(), ours.skeleton()),
            (theirs.name(), theirs.skeleton().map(|node| node.index()))
        );
        assert_eq!(ours.joints(), all(Some(theirs.joints().map(|node| node.index()))));
        let matrices = all(theirs.reader(|buffer| file.data(buffer)).read_inverse_bind_matrices());
        assert_eq!(
            ours.inverse_bind_matrices().as_flattened(),
            matrices.as_flattened().as_flattened()
        );
    }
    for theirs in file.document.animations() {
        compare_animation(assets.get(model.animations()[theirs.index()]).unwrap(), &theirs, &file);
    }
    for (index, theirs) in file.document.materials().enumerate() {
        let ours = &model.materials()[index];
        assert_eq!(ours.base_color, theirs.pbr_metallic_roughness().base_color_factor());
        assert_eq!((ours.emissive, ours.is_unlit), (theirs.emissive_factor(), theirs.unlit()));
        assert_eq!(ours.emissive_strength, theirs.emissive_strength().unwrap_or(1.0));
    }
}

#[test]
fn the_gltf_crate_reads_the_same() {
    for name in ["worm.glb", "quad.gltf", "skinned.gltf", "clearcoat.gltf", "no-normals.gltf"] {
        compare(&fixtures::folder().join(name));
    }
    let scratch = tempfile::tempdir().unwrap();
    let camera = serde_json::json!({"type": "orthographic", "orthographic": {"xmag": 1, "ymag": 2, "znear": 3, "zfar": 4}});
    let other = fixtures::worm()
        .with("/cameras/0", camera)
        .with("/extensions/KHR_lights_punctual/lights/0", serde_json::json!({"type": "point"}))
        .with("/nodes/2/weights", serde_json::json!([0.5, 1]));
    std::fs::write(scratch.path().join("a.glb"), other.glb()).unwrap();
    compare(&scratch.path().join("a.glb"));

    let Some(folder) = std::env::var_os("GLTF_FOLDER") else { return };
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "glb" || extension == "gltf") {
            println!("comparing {}", path.display());
            compare(&path);
        }
    }
}
