//! Models with many items: they are decoded in many steps, at a cost in proportion to their size.

use crate::Bench;
use crate::capped::total_of;
use crate::images::png;
use base64::{Engine, prelude::BASE64_STANDARD};
use framemill::gltf::Model;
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

struct Cost {
    steps: u64,
    allocated: u64,
}

/// Loads a model as a browser would, with one step of decoding in each frame.
fn cost(members: &str) -> Cost {
    let mut bench = Bench::new(&[("a.gltf", gltf(members).as_bytes()), ("a.bin", b"abc")]);
    let model = bench.assets.load::<Model>("a.gltf");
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
    for members in models {
        let small = cost(&members(200));
        let large = cost(&members(2000));
        // Vectors and the parser's allowance grow by doubling, which makes either figure uneven.
        assert!(large.allocated <= 20 * small.allocated, "{}", members(1));
        assert!(large.steps <= 12 * small.steps, "{}", members(1));
    }
}
