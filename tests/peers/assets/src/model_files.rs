//! The characters of `load-models`. They are made once, beside the program, and kept.

use serde_json::{Value, json};
use std::f32::consts::TAU;
use std::fs;
use std::path::PathBuf;

pub const COUNT: usize = 100;
/// Each is a tube of this many vertices round, and as many high.
const SIDE: usize = 64;
pub const VERTICES: usize = SIDE * SIDE;
pub const JOINTS: usize = 32;
pub const ANIMATIONS: usize = 8;
/// Every joint has a translation, a rotation and a scale, as Blender exports them.
pub const CHANNELS: usize = 3 * JOINTS;
const KEYS: usize = 30;
/// A base colour and a normal map.
pub const TEXTURE_SIDES: [u32; 2] = [512, 256];

pub fn names() -> Vec<String> {
    (0..COUNT).map(|file| format!("m{file:03}.glb")).collect()
}

pub fn folder() -> PathBuf {
    let folder = std::env::current_exe().unwrap().with_file_name("asset-files").join("models");
    let complete = folder.with_extension("complete");
    if !complete.exists() {
        fs::create_dir_all(&folder).unwrap();
        for (seed, name) in names().iter().enumerate() {
            fs::write(folder.join(name), character(seed)).unwrap();
        }
        fs::write(complete, "").unwrap();
    }
    folder
}

#[derive(Default)]
struct Binary {
    bytes: Vec<u8>,
    views: Vec<Value>,
    accessors: Vec<Value>,
}

impl Binary {
    fn view(&mut self, bytes: &[u8]) -> usize {
        self.views
            .push(json!({"buffer": 0, "byteOffset": self.bytes.len(), "byteLength": bytes.len()}));
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.views.len() - 1
    }

    fn accessor(&mut self, shape: &str, component: u32, count: usize, bytes: &[u8]) -> usize {
        let view = self.view(bytes);
        self.accessors.push(
            json!({"bufferView": view, "type": shape, "componentType": component, "count": count}),
        );
        self.accessors.len() - 1
    }

    fn floats<const N: usize>(&mut self, count: usize, value: impl Fn(usize) -> [f32; N]) -> usize {
        let shape = match N {
            1 => "SCALAR".into(),
            16 => "MAT4".into(),
            _ => format!("VEC{N}"),
        };
        let bytes: Vec<u8> = (0..count).flat_map(value).flat_map(f32::to_le_bytes).collect();
        self.accessor(&shape, 5126, count, &bytes)
    }

    /// The format requires the extent of positions and of times.
    fn with_extent(&mut self, accessor: usize, low: &[f32], high: &[f32]) {
        self.accessors[accessor]["min"] = json!(low);
        self.accessors[accessor]["max"] = json!(high);
    }
}

fn character(seed: usize) -> Vec<u8> {
    let mut binary = Binary::default();
    let primitive = tube(&mut binary);
    let bind = binary.floats(JOINTS, |joint| {
        let down = -(joint as f32) / JOINTS as f32;
        [1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1., 0., 0., down, 0., 1.]
    });
    let mut nodes: Vec<_> = (0..JOINTS)
        .map(|joint| json!({"name": format!("joint {joint}"), "translation": [0, 1.0 / JOINTS as f32, 0]}))
        .collect();
    (1..JOINTS).for_each(|joint| nodes[joint - 1]["children"] = json!([joint]));
    nodes.push(json!({"mesh": 0, "skin": 0}));
    let animations: Vec<_> =
        (0..ANIMATIONS).map(|index| animation(&mut binary, seed + index)).collect();
    let images = TEXTURE_SIDES.map(
        |side| json!({"bufferView": binary.view(&texture(side, seed)), "mimeType": "image/png"}),
    );
    let document = json!({
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0, JOINTS]}],
        "nodes": nodes,
        "meshes": [{"primitives": [primitive]}],
        "skins": [{"joints": Vec::from_iter(0..JOINTS), "inverseBindMatrices": bind}],
        "animations": animations,
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "normalTexture": {"index": 1}}],
        "textures": [{"source": 0}, {"source": 1}],
        "images": images,
        "accessors": binary.accessors,
        "bufferViews": binary.views,
        "buffers": [{"byteLength": binary.bytes.len()}],
    });
    let mut text = document.to_string().into_bytes();
    text.resize(text.len().next_multiple_of(4), b' ');
    let word = |value: usize| (value as u32).to_le_bytes();
    let chunks =
        [&word(text.len())[..], b"JSON", &text, &word(binary.bytes.len()), b"BIN\0", &binary.bytes]
            .concat();
    [b"glTF", &word(2)[..], &word(chunks.len() + 12), &chunks].concat()
}

fn tube(binary: &mut Binary) -> Value {
    let uv = |vertex: usize| [vertex % SIDE, vertex / SIDE].map(|step| step as f32 / SIDE as f32);
    let around = |vertex, y| [(uv(vertex)[0] * TAU).cos(), y, (uv(vertex)[0] * TAU).sin()];
    let positions = binary.floats(VERTICES, |vertex| around(vertex, uv(vertex)[1]));
    binary.with_extent(positions, &[-1.0, 0.0, -1.0], &[1.0, uv(VERTICES - 1)[1], 1.0]);
    let joints = (0..VERTICES).map(|vertex| (vertex * (JOINTS - 1) / VERTICES) as u8);
    let joints: Vec<u8> = joints.flat_map(|joint| [joint, joint + 1, 0, 0]).collect();
    let quads = (0..VERTICES - SIDE - 1)
        .flat_map(|at| [0, SIDE, 1, 1, SIDE, SIDE + 1].map(|step| at + step));
    let indices: Vec<u8> = quads.flat_map(|index| (index as u16).to_le_bytes()).collect();
    json!({
        "attributes": {
            "POSITION": positions,
            "NORMAL": binary.floats(VERTICES, |vertex| around(vertex, 0.0)),
            "TEXCOORD_0": binary.floats(VERTICES, uv),
            "JOINTS_0": binary.accessor("VEC4", 5121, VERTICES, &joints),
            "WEIGHTS_0": binary.floats(VERTICES, |_| [0.75, 0.25, 0.0, 0.0]),
        },
        "indices": binary.accessor("SCALAR", 5123, indices.len() / 2, &indices),
        "material": 0,
    })
}

fn animation(binary: &mut Binary, seed: usize) -> Value {
    let time = |key: usize| key as f32 / 30.0;
    let times = binary.floats(KEYS, |key| [time(key)]);
    binary.with_extent(times, &[0.0], &[time(KEYS - 1)]);
    let mut samplers = Vec::new();
    let mut channels = Vec::new();
    for joint in 0..JOINTS {
        let wave = |key: usize| 0.1 * ((seed + joint + key) as f32 * 0.2).sin();
        for (path, output) in [
            ("translation", binary.floats(KEYS, |key| [wave(key), 0.03, 0.0])),
            ("rotation", binary.floats(KEYS, |key| [wave(key).sin(), 0.0, 0.0, wave(key).cos()])),
            ("scale", binary.floats(KEYS, |key| [1.0 + wave(key); 3])),
        ] {
            channels
                .push(json!({"sampler": samplers.len(), "target": {"node": joint, "path": path}}));
            samplers.push(json!({"input": times, "output": output, "interpolation": "LINEAR"}));
        }
    }
    json!({"name": format!("move {seed}"), "samplers": samplers, "channels": channels})
}

/// Gradients with a little grain, which compress about as well as a painted texture.
fn texture(side: u32, seed: usize) -> Vec<u8> {
    let mut state = seed as u32;
    let texel = |at: u32| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        [at % side, at / side, (at % side) ^ (at / side / 16)]
            .map(|level| (level / 3 + (state >> 30)) as u8)
    };
    let pixels: Vec<u8> = (0..side * side).flat_map(texel).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, side, side);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
    file
}
