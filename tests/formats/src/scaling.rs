//! Models with many items: they are decoded in many steps, at a cost in proportion to their size.

use crate::Bench;
use crate::capped::total_of;
use crate::images::png;
use base64::{Engine, prelude::BASE64_STANDARD};
use framemill::assets::Request;
use framemill::gltf::{GltfSettings, Model};
use png::{BitDepth, ColorType};
use std::time::Duration;

pub(crate) fn gltf(members: &str) -> String {
    format!(r#"{{"asset":{{"version":"2.0"}},{members}}}"#)
}

pub(crate) fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..count).map(item).collect::<Vec<_>>().join(","))
}

pub(crate) fn tiny_image() -> String {
    embedded_image(1)
}

fn embedded_image(side: u32) -> String {
    let pixels = vec![0; side.pow(2) as usize];
    let file = png([side; 2], ColorType::Grayscale, BitDepth::Eight, &pixels);
    format!(r#"{{"uri":"data:image/png;base64,{}"}}"#, BASE64_STANDARD.encode(file))
}

fn images(count: usize, side: u32) -> String {
    let image = embedded_image(side);
    format!(r#""images":{}"#, list(count, |_| image.clone()))
}

fn meshes(count: usize, vertices: usize) -> String {
    let meshes = list(count, |_| r#"{"primitives":[{"attributes":{"POSITION":0}}]}"#.into());
    let accessor = format!(r#"{{"componentType":5126,"type":"VEC3","count":{vertices}}}"#);
    format!(r#""accessors":[{accessor}],"meshes":{meshes}"#)
}

fn chain_of_nodes(count: usize) -> String {
    let node = |index| match index {
        0 => "{}".into(),
        _ => format!(r#"{{"children":[{}]}}"#, index - 1),
    };
    format!(r#""nodes":{}"#, list(count, node))
}

fn buffers(count: usize, uri: &str) -> String {
    format!(r#""buffers":{}"#, list(count, |_| format!(r#"{{"uri":"{uri}","byteLength":3}}"#)))
}

/// A node whose mesh has one vertex, and a buffer of `count` zeros. Accessors 0, 1 and 2 are one
/// vector, one time and `count` vectors.
fn around(count: usize, node: &str, primitive: &str, more: &str) -> String {
    let length = 12 * count;
    let zeros = BASE64_STANDARD.encode(vec![0; length]);
    format!(
        r#""nodes":[{{"mesh":0{node}}}],"meshes":[{{"primitives":[{{{primitive}}}]}}]{more},
        "buffers":[{{"uri":"data:;base64,{zeros}","byteLength":{length}}}],
        "bufferViews":[{{"buffer":0,"byteLength":{length}}}],
        "accessors":[{{"bufferView":0,"componentType":5126,"type":"VEC3","count":1}},
            {{"bufferView":0,"componentType":5126,"type":"SCALAR","count":1}},
            {{"bufferView":0,"componentType":5126,"type":"VEC3","count":{count}}}]"#
    )
}

const POINT: &str = r#""attributes":{"POSITION":0}"#;

fn animations(count: usize, channels: usize) -> String {
    let samplers = list(channels, |_| r#"{"input":1,"output":0}"#.into());
    let channels = list(channels, |index| {
        format!(r#"{{"sampler":{index},"target":{{"node":0,"path":"scale"}}}}"#)
    });
    let all = list(count, |index| {
        format!(r#"{{"name":"{index}","samplers":{samplers},"channels":{channels}}}"#)
    });
    around(1, "", POINT, &format!(r#","animations":{all}"#))
}

fn each(name: &str, count: usize, item: &str) -> String {
    around(1, "", POINT, &format!(r#","{name}":{}"#, list(count, |_| item.into())))
}

/// Models that have many of one thing that characters and levels have.
pub(crate) const CHARACTERS: [fn(usize) -> String; 10] = [
    |count| animations(count, 1),
    |count| animations(1, count),
    |count| each("skins", count, r#"{"joints":[0]}"#),
    |count| each("skins", 1, &format!(r#"{{"joints":{}}}"#, list(count, |_| "0".into()))),
    |count| {
        each(
            "cameras",
            count,
            r#"{"type":"perspective","perspective":{"yfov":1,"znear":1},"extras":1}"#,
        )
    },
    |count| each("samplers", count, r#"{"name":"a","extensions":{"A":{}}}"#),
    |count| {
        let targets = list(count, |_| r#"{"POSITION":0}"#.into());
        around(1, "", &format!(r#"{POINT},"targets":{targets}"#), "")
    },
    |count| {
        let custom: String = (0..count).map(|index| format!(r#","_{index}":1"#)).collect();
        around(1, "", &format!(r#""attributes":{{"POSITION":0{custom}}}"#), "")
    },
    |count| {
        let node = r#","extensions":{"EXT_mesh_gpu_instancing":{"attributes":{"SCALE":2,"_A":2}}}"#;
        around(count, node, POINT, "")
    },
    |count| {
        format!(r#""nodes":{}"#, list(count, |index| format!(r#"{{"name":"n","extras":{index}}}"#)))
    },
];

struct Cost {
    steps: u64,
    allocated: u64,
}

/// Loads a model as a browser would, with one step of decoding in each frame.
fn cost(members: &str) -> Cost {
    let mut bench = Bench::new(&[("a.gltf", gltf(members).as_bytes()), ("a.bin", b"abc")]);
    let model =
        bench.assets.load(Request::<Model>::new("a.gltf").settings(GltfSettings::everything()));
    let (allocated, steps) = total_of(|| {
        let mut steps = 0;
        while !bench.assets.is_ready(&model) {
            assert!(bench.assets.error(&model).is_none(), "{:?}", bench.assets.error(&model));
            bench.assets.tick(&mut ());
            steps += bench.pool.pump(Duration::ZERO) as u64;
        }
        steps
    });
    Cost { steps, allocated }
}

#[test]
fn each_large_image_or_mesh_is_a_step_of_its_own() {
    assert!(cost(&images(20, 256)).steps >= 20);
    assert!(cost(&meshes(20, 18_000)).steps >= 20);
}

#[test]
fn long_lists_of_any_kind_take_many_steps() {
    for members in CHARACTERS {
        let steps = cost(&members(20_000)).steps;
        assert!(steps >= 4, "{steps} for {}", members(1));
    }
}

#[test]
fn tiny_images_and_meshes_share_steps() {
    for members in [images(1000, 1), meshes(1000, 3), buffers(1000, &format!("data:,{:2000}", 0))] {
        let steps = cost(&members).steps;
        assert!((5..=100).contains(&steps), "{steps} for {}", &members[..20]);
    }
}

#[test]
fn ten_times_the_items_cost_ten_times_as_much() {
    let models: [fn(usize) -> String; 5] = [
        |count| meshes(count, 3),
        |count| images(count, 1),
        chain_of_nodes,
        |count| buffers(count, "data:,abc"),
        |count| buffers(count, "a.bin"),
    ];
    for members in models.into_iter().chain(CHARACTERS) {
        let small = cost(&members(200));
        let large = cost(&members(2000));
        // Vectors and the parser's allowance grow by doubling, which makes either figure uneven.
        assert!(large.allocated <= 20 * small.allocated, "{}", members(1));
        assert!(large.steps <= 12 * small.steps, "{}", members(1));
    }
}
