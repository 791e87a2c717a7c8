//! The glTF extensions that are read, and what becomes of the others.

use crate::fixtures::{Document, Loaded, assert_near, file, is_near, worm};
use crate::{Bench, assert_says};
use framemill::assets::Request;
use framemill::gltf::{GltfSettings, Model, Pose};
use framemill::image::PixelFormat;
use serde_json::{Value, json};
use std::f32::consts::FRAC_PI_2;

fn transformed(transform: Value) -> Value {
    json!({"index": 0, "extensions": {"KHR_texture_transform": transform}})
}

const BASE_COLOR: &str = "/materials/0/pbrMetallicRoughness/baseColorTexture";

#[test]
fn a_transform_that_the_textures_share_is_folded_into_the_uvs() {
    for name in ["quad.gltf", "quad-gltfpack.glb", "skinned-gltfpack.glb"] {
        let loaded = Loaded::new(&file(name), GltfSettings::new()).unwrap();
        let largest =
            loaded.primitive(0, 0).uvs(0).as_flattened().iter().copied().fold(0.0, f32::max);
        assert_near(&[largest], &[1.0]);
        assert!(
            !loaded.model().materials()[0].base_color_texture.as_ref().unwrap().has_transform()
        );
        assert!(loaded.ignored().is_empty());
    }

    // This shows the lower left quarter of the image, turned by a right angle. It moves to set 2,
    // where a morph target changes it.
    let slot = transformed(
        json!({"offset": [0, 1], "rotation": FRAC_PI_2, "scale": [0.5, 0.25], "texCoord": 2}),
    );
    let uvs = worm().json["meshes"][0]["primitives"][0]["attributes"]["TEXCOORD_0"].clone();
    let loaded = worm()
        .with(BASE_COLOR, slot.clone())
        .with("/materials/0/normalTexture", slot)
        .with("/materials/0/emissiveTexture", json!({"index": 0}))
        .with("/meshes/0/primitives/0/attributes/TEXCOORD_2", uvs.clone())
        .with("/meshes/0/primitives/0/targets/0/TEXCOORD_2", uvs)
        .load();
    let texture = loaded.model().materials()[0].normal_texture.as_ref().unwrap();
    assert_eq!((texture.uv_set, texture.has_transform()), (2, false));
    let part = loaded.primitive(0, 0);
    assert_eq!(part.uvs(0), worm().load().primitive(0, 0).uvs(0));
    let changes =
        part.morph_targets()[0].attributes().iter().find(|array| array.name() == "TEXCOORD_2");
    for (vertex, &[u, v]) in part.uvs(0).iter().enumerate() {
        assert_near(&part.uvs(2)[vertex], &[0.25 * v, 1.0 - 0.5 * u]);
        assert_near(&changes.unwrap().values()[2 * vertex..][..2], &[0.25 * v, -0.5 * u]);
    }
}

#[test]
fn transforms_that_differ_are_reported_and_the_uvs_left_alone() {
    for other in [
        "/materials/0/normalTexture",
        "/materials/0/extensions/KHR_materials_clearcoat/clearcoatTexture",
    ] {
        let slot = transformed(json!({"scale": [2, 3], "offset": [4, 5]}));
        let loaded = worm().with(BASE_COLOR, slot).with(other, json!({"index": 0})).load();
        let texture = loaded.model().materials()[0].base_color_texture.as_ref().unwrap();
        assert_eq!(texture.transform, [[2.0, 0.0], [0.0, 3.0], [4.0, 5.0]]);
        assert_eq!(loaded.primitive(0, 0).uvs(0), worm().load().primitive(0, 0).uvs(0));
    }
}

#[test]
fn gpu_instances_are_among_the_instances() {
    let extension = "/nodes/3/extensions/EXT_mesh_gpu_instancing/attributes";
    let places = worm().json.pointer(extension).unwrap()["TRANSLATION"].clone();
    let loaded = worm()
        .with("/nodes/3/scale", json!([2, 2, 2]))
        .with(&format!("{extension}/_TINT"), places)
        .load();
    let model = loaded.model();
    let leaves: Vec<_> = model.instances().filter(|(mesh, _)| *mesh == model.meshes()[1]).collect();
    let places: Vec<_> = leaves.iter().map(|(_, matrix)| &matrix[12..15]).collect();
    assert_eq!(places, [[2.0, 0.0, 0.0], [-2.0, 0.0, 0.0], [0.0, 0.0, 2.0]]);
    assert_near(&leaves[1].1[..2], &[2.0 * 1.0_f32.cos(), 2.0 * 1.0_f32.sin()]);
    assert_near(&model.bounds().unwrap()[1], &[2.4, 2.0, 2.6]);
    let node = &model.nodes()[3];
    assert_eq!(node.instance_matrices()[1][12], -1.0);
    let [tint] = node.instance_attributes() else { panic!("{node:?}") };
    assert_eq!((tint.name(), tint.values()[3]), ("_TINT", -1.0));
}

#[test]
fn specular_glossiness_is_kept_and_stands_in_for_a_missing_surface() {
    let extension = json!({"diffuseFactor": [1, 0.5, 0, 1], "glossinessFactor": 0.75, "diffuseTexture": {"index": 0}});
    let document = worm()
        .with("/extensionsRequired", json!(["KHR_materials_pbrSpecularGlossiness"]))
        .with("/materials/0/pbrMetallicRoughness", json!({"roughnessFactor": 0.5}))
        .with("/materials/0/extensions/KHR_materials_pbrSpecularGlossiness", extension.clone())
        .with("/materials/1/extensions/KHR_materials_pbrSpecularGlossiness", extension);
    let loaded = document.load();
    let [both, alone] = loaded.model().materials() else { panic!() };
    assert_eq!(
        (both.base_color, both.roughness, both.base_color_texture.is_some()),
        ([1.0; 4], 0.5, false)
    );
    assert_eq!(both.specular_glossiness(), alone.specular_glossiness());
    assert_eq!(both.specular_glossiness().unwrap().specular, [1.0; 3]);
    assert_eq!(
        (alone.base_color, alone.metallic, alone.roughness),
        ([1.0, 0.5, 0.0, 1.0], 0.0, 0.25)
    );
    let image = loaded.bench.assets.get(alone.base_color_texture.as_ref().unwrap().image);
    assert_eq!(image.unwrap().format(), PixelFormat::Rgba8Srgb);
}

#[test]
fn an_unread_extension_is_listed_and_kept_with_its_textures() {
    let loaded = Loaded::open("clearcoat.gltf");
    assert_eq!(loaded.ignored(), ["KHR_materials_clearcoat"]);
    let material = &loaded.model().materials()[0];
    let json = material.extras().extension("KHR_materials_clearcoat");
    assert_eq!(json, Some(r#"{"clearcoatNormalTexture": {"index": 1}}"#));
    let normals = material.extension_texture("clearcoatNormalTexture").unwrap();
    assert_eq!(loaded.bench.assets.get(normals.image).unwrap().format(), PixelFormat::Rgba8Linear);
}

#[test]
fn extras_and_unread_extensions_are_kept_wherever_they_are() {
    let others = [
        "/asset",
        "/textures/0",
        "/samplers/0",
        "/images/0",
        "/accessors/1",
        "/bufferViews/2",
        "/buffers/0",
        "/materials/0/pbrMetallicRoughness",
        BASE_COLOR,
    ];
    let typed = [
        "",
        "/scenes/0",
        "/nodes/1",
        "/meshes/0",
        "/meshes/0/primitives/0",
        "/materials/1",
        "/skins/0",
        "/animations/0",
        "/cameras/0",
        "/extensions/KHR_lights_punctual/lights/0",
    ];
    let mut document = worm().with("/images/0/name", json!("sk\u{1}in \"\u{1f41b}\""));
    for (index, pointer) in others.iter().chain(&typed).enumerate() {
        document = document
            .with(&format!("{pointer}/extras"), json!({"at": pointer}))
            .with(&format!("{pointer}/extensions/ACME_{index}"), json!([index]));
    }
    let loaded = document.load();
    let assets = &loaded.bench.assets;
    let model = loaded.model();
    let found = others.map(|pointer| model.extras_at(pointer)).into_iter().chain([
        model.extras(),
        model.scenes()[0].extras(),
        model.nodes()[1].extras(),
        assets.get(model.meshes()[0]).unwrap().extras(),
        loaded.primitive(0, 0).extras(),
        model.materials()[1].extras(),
        assets.get(model.skins()[0]).unwrap().extras(),
        loaded.animation("bend").extras(),
        model.cameras()[0].extras(),
        model.lights()[0].extras(),
    ]);
    for (index, (extras, pointer)) in found.zip(others.iter().chain(&typed)).enumerate() {
        let name = format!("ACME_{index}");
        assert_eq!(extras.json(), Some(&*json!({"at": pointer}).to_string()));
        assert_eq!(extras.extensions().collect::<Vec<_>>(), [(&*name, &*format!("[{index}]"))]);
        assert!(loaded.ignored().contains(&&*name), "{pointer}");
    }
    assert_eq!(model.name_at("/images/0"), Some("sk\u{1}in \"\u{1f41b}\""));
    assert_eq!(model.extras_at("/images/1").json(), None);
}

#[test]
fn a_channel_for_an_extension_can_be_sampled() {
    let pointer = json!({"pointer": "/materials/0/emissiveFactor"});
    let target = json!({"path": "pointer", "extensions": {"KHR_animation_pointer": pointer}});
    let loaded = worm().with("/animations/2/channels/0/target", target).load();
    let channel = &loaded.animation("hop").channels()[0];
    assert_eq!(channel.extras().extension("KHR_animation_pointer"), Some(&*pointer.to_string()));
    let mut value = [0.0; 3];
    channel.sample(1.0, &mut value);
    assert_eq!(value, [0.5, 2.0, 0.0]);
    assert_eq!(loaded.pose("hop", 1.0), Pose::new(loaded.model()));
    assert!(loaded.ignored().contains(&"KHR_animation_pointer"));
}

#[test]
fn a_texture_in_an_unread_format_uses_its_fallback() {
    let loaded = Document::open("quad.gltf")
        .with("/images", json!([{"uri": "t.png"}, {"uri": "t.webp"}]))
        .with("/textures/0/extensions/EXT_texture_webp/source", json!(1))
        .load();
    assert_eq!(loaded.ignored(), ["EXT_texture_webp"]);
    assert_eq!(
        loaded.model().images(),
        [loaded.model().materials()[0].base_color_texture.as_ref().unwrap().image]
    );
}

#[test]
fn a_required_extension_that_is_unread_or_broken_is_an_error() {
    for (name, advice) in [
        ("KHR_draco_mesh_compression", "gltf-transform copy"),
        ("EXT_texture_webp", "gltf-transform png"),
        ("ACME_magic", "export the file again without it"),
    ] {
        let file = worm().with("/extensionsRequired", json!(["KHR_materials_unlit", name])).glb();
        assert_says(
            Loaded::new(&file, GltfSettings::new()),
            &format!("a.glb: the file requires {name}, "),
        );
        assert_says(Loaded::new(&file, GltfSettings::new()), advice);
    }
    let broken = worm()
        .with("/extensionsRequired", json!(["KHR_texture_transform"]))
        .with(BASE_COLOR, transformed(json!({"scale": 2})));
    let words = r#"requires KHR_texture_transform: material 0: "scale" is not an array"#;
    assert_says(Loaded::new(&broken.glb(), GltfSettings::new()), words);
}

/// gltfpack reorders vertices, so each is matched with one of the original's.
#[track_caller]
fn assert_is_the_worm(packed: &Loaded) {
    let original = worm().load();
    let vertices = |loaded: &Loaded, animation| -> Vec<Vec<f32>> {
        let part = loaded.primitive(0, 0);
        let positions = loaded.skinned(&loaded.pose(animation, 0.5));
        let vertex = |at: usize| {
            [&positions[at][..], &part.normals()[at], &part.uvs(0)[at], &part.colors()[at]].concat()
        };
        (0..positions.len()).map(vertex).collect()
    };
    for animation in ["bend", "swell", "hop"] {
        let expected = vertices(&original, animation);
        let matched =
            |vertex: &Vec<f32>| expected.iter().position(|other| is_near(vertex, other, 0.02));
        let places: Vec<_> =
            vertices(packed, animation).iter().map(|vertex| matched(vertex).unwrap()).collect();
        let triangles = |loaded: &Loaded, place: &dyn Fn(usize) -> usize| {
            let corners = loaded.primitive(0, 0).indices().as_chunks::<3>().0.iter();
            let mut all: Vec<_> =
                corners.map(|corners| corners.map(|index| place(index as usize))).collect();
            for corners in &mut all {
                let lowest = (0..3).min_by_key(|&corner| corners[corner]).unwrap();
                corners.rotate_left(lowest);
            }
            all.sort_unstable();
            all
        };
        assert_eq!(triangles(packed, &|index| places[index]), triangles(&original, &|index| index));
    }
    let [found, expected] = [packed, &original].map(|loaded| loaded.model().bounds().unwrap());
    assert!(is_near(found.as_flattened(), expected.as_flattened(), 0.01), "{found:?}");
    assert_eq!(packed.primitive(2, 0).indices(), [0, 1, 1, 2]);
    assert_eq!(packed.ignored(), ["KHR_materials_clearcoat"]);
}

#[test]
fn what_gltfpack_writes_is_the_same_character() {
    for name in ["packed", "ext", "khr", "wide", "spare"] {
        assert_is_the_worm(&Loaded::open(&format!("worm-{name}.glb")));
    }
}

#[test]
fn either_form_of_a_view_with_a_fallback_will_do() {
    let mut bench = Bench::new(&[("a.glb", &file("worm-spare.glb"))]);
    let handle =
        bench.load(Request::<Model>::new("a.glb").settings(GltfSettings::everything())).unwrap();
    assert_is_the_worm(&Loaded { bench, handle });
    let mode = "/bufferViews/1/extensions/EXT_meshopt_compression/mode";
    assert_is_the_worm(&Document::open("worm-spare.glb").with(mode, json!("BROKEN")).load());
}

#[test]
fn a_damaged_compressed_view_fails_only_what_reads_it() {
    let document = Document::open("worm-ext.glb");
    let view_of = |pointer: &str| {
        let accessor = document.json.pointer(pointer).unwrap().as_u64().unwrap() as usize;
        format!("/bufferViews/{}", document.json["accessors"][accessor]["bufferView"])
    };
    let view = view_of("/meshes/0/primitives/0/attributes/POSITION");
    let damaged = |view: &str, key: &str, value| {
        document.clone().with(&format!("{view}/extensions/EXT_meshopt_compression/{key}"), value)
    };
    let huge =
        damaged(&view, "count", json!(1 << 27)).with(&format!("{view}/byteLength"), json!(1 << 30));
    for (document, words) in [
        (damaged(&view, "byteLength", json!(40)), "meshopt data is damaged"),
        (damaged(&view, "byteOffset", json!(u64::MAX)), "runs past the end"),
        (damaged(&view, "count", json!(1)), "count times the stride"),
        (damaged(&view, "mode", json!("TRIANGLES")), "does not suit its mode"),
        (damaged(&view, "filter", json!("SEPIA")), "is unknown"),
        (damaged(&view, "buffer", json!(1)), "has no data"),
        (huge, "too short for its count"),
    ] {
        assert_says(Loaded::new(&document.glb(), GltfSettings::new()), words);
    }
    let loaded =
        damaged(&view_of("/animations/0/samplers/0/output"), "byteLength", json!(9)).load();
    assert_eq!(loaded.ignored(), ["KHR_materials_clearcoat", "animation 0: channel 0"]);
}
