//! glTF.

use crate::{Bench, Random, assert_says, capped::peak_of, data::encodings, images::png};
use base64::{Engine, prelude::BASE64_STANDARD};
use framemill::assets::{
    AssetError, BoxError, FinishContext, Finisher, Limits, Memory, Request, Size,
};
use framemill::gltf::{Alpha, GltfLoader, Mesh, Model, Primitive, Topology, Wrap};
use framemill::image::{Image, PixelFormat};
use serde_json::{Value, json};
use std::marker::PhantomData;

const CORNERS: [[f32; 3]; 4] = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, 0.0], [1.0, 2.0, 0.0]];

fn texture() -> Vec<u8> {
    png([1, 1], png::ColorType::Rgb, png::BitDepth::Eight, &[1, 2, 3])
}

/// Four vertices, each a position and four bytes; six indices; and the texture.
fn buffer() -> Vec<u8> {
    let vertex =
        |corner: [f32; 3]| [corner.map(f32::to_le_bytes).as_flattened(), &[0, 255, 51, 0]].concat();
    [CORNERS.map(vertex).concat(), vec![0, 0, 1, 0, 2, 0, 2, 0, 1, 0, 3, 0], texture()].concat()
}

/// A quad that is drawn twice, the second time turned, doubled and moved by its parent.
fn quad() -> Value {
    json!({
        "asset": {"version": "2.0"},
        "scene": 1,
        "scenes": [{}, {"nodes": [0]}],
        "nodes": [
            {"mesh": 0, "children": [1], "translation": [10, 0, 0]},
            {"mesh": 0, "name": "turned", "rotation": [0, 0, 1, 0], "scale": [2, 2, 2]},
            {"mesh": 0, "name": "in no scene"},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "indices": 2, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "alphaMode": "MASK"}],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{"wrapT": 33071}],
        "images": [{"uri": "../art/brick.png"}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": 4},
            {"bufferView": 0, "byteOffset": 12, "componentType": 5121, "normalized": true, "type": "VEC2", "count": 4},
            {"bufferView": 1, "componentType": 5123, "type": "SCALAR", "count": 6},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": 64, "byteStride": 16},
            {"buffer": 0, "byteOffset": 64, "byteLength": 12},
            {"buffer": 0, "byteOffset": 76, "byteLength": texture().len()},
        ],
        "buffers": [{"uri": "quad.bin", "byteLength": buffer().len()}],
    })
}

/// The quad with the value at each JSON pointer set.
fn edited(edits: &[(&str, Value)]) -> Vec<u8> {
    let mut document = quad();
    for (pointer, value) in edits {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        document.pointer_mut(parent).unwrap()[key] = value.clone();
    }
    serde_json::to_vec_pretty(&document).unwrap()
}

fn glb() -> Vec<u8> {
    let mut json =
        edited(&[("/buffers/0/uri", Value::Null), ("/images", json!([{"bufferView": 2}]))]);
    json.resize(json.len().next_multiple_of(4) + 4, 0);
    let word = |value: usize| (value as u32).to_le_bytes();
    let chunks =
        [&word(json.len())[..], b"JSON", &json, &word(buffer().len()), b"BIN\0", &buffer()]
            .concat();
    [b"glTF", &word(2)[..], &word(chunks.len() + 12), &chunks].concat()
}

fn bench(file: &[u8]) -> Bench {
    let (buffer, texture) = (buffer(), texture());
    let files = [
        ("models/quad.GLTF", file),
        ("models/twin.gltf", file),
        ("models/quad.bin", &buffer),
        ("art/brick.png", &texture),
        ("art/vieux pavé 100%.png", &texture),
    ];
    Bench::with(&files, |builder| builder.limits(Limits::new().with_decoded_size(16 << 20)))
}

fn primitive(file: &[u8]) -> Result<Primitive, AssetError> {
    let mut bench = bench(file);
    let mesh = bench.load(Request::<Model>::new("models/quad.GLTF").part::<Mesh>("mesh0"))?;
    Ok(bench.assets.get(&mesh).unwrap().primitives()[0].clone())
}

#[track_caller]
fn assert_is_the_quad(file: &[u8]) {
    let mut bench = bench(file);
    let handle = bench.load(Request::<Model>::new("models/quad.GLTF")).unwrap();
    let (assets, model) = (&bench.assets, bench.assets.get(&handle).unwrap());
    assert_eq!(model.instances().count(), 2);
    assert_eq!(model.bounds(), Some([[8.0, -4.0, 0.0], [11.0, 2.0, 0.0]]));
    assert_eq!((model.nodes()[1].name(), model.nodes()[1].parent()), (Some("turned"), Some(0)));
    let part = &assets.get(model.meshes()[0]).unwrap().primitives()[0];
    assert_eq!((part.positions(), part.indices()), (&CORNERS[..], &[0, 1, 2, 2, 1, 3][..]));
    assert_eq!(part.uvs(0), [[0.0, 1.0]; 4]);
    let material = &model.materials()[0];
    let slot = material.base_color_texture.as_ref().unwrap();
    assert_eq!((material.alpha, slot.wrap), (Alpha::Mask(0.5), [Wrap::Repeat, Wrap::Clamp]));
    assert_eq!(assets.get(slot.image).unwrap().pixels(), [1, 2, 3, 255]);
    assert_eq!(model.images(), [slot.image]);
}

#[test]
fn every_container_and_encoding_gives_the_same_model() {
    encodings(str::from_utf8(&edited(&[])).unwrap())
        .iter()
        .for_each(|file| assert_is_the_quad(file));
    assert_is_the_quad(&glb());
    let uri = |bytes| {
        json!(format!("data:application/octet-stream;base64,{}", BASE64_STANDARD.encode(bytes)))
    };
    assert_is_the_quad(&edited(&[
        ("/buffers/0/uri", uri(buffer())),
        ("/images/0/uri", uri(texture())),
    ]));
    let escaped: String = texture().iter().map(|byte| format!("%{byte:02x}")).collect();
    assert_is_the_quad(&edited(&[("/images/0/uri", json!(format!("DATA:image/png,{escaped}")))]));
    // The format lets an integer have a point or an exponent, and names must keep theirs.
    let decimals = edited(&[("/scene", json!(1.0)), ("/asset/generator", json!("\\\" \\"))]);
    let decimals = String::from_utf8(decimals).unwrap().replace("5126", "5.126E+3");
    assert_is_the_quad(decimals.as_bytes());
    // An optional extension's image is left alone.
    assert_is_the_quad(&edited(&[("/images", json!([{"bufferView": 2}, {"uri": "brick.webp"}]))]));
}

#[test]
fn references_as_exporters_write_them() {
    for uri in [
        "../art/vieux%20pav%C3%A9%20100%25.png",
        "../art/vieux pavé 100%.png",
        "..\\art\\vieux pave\u{301} 100%.png",
        "./../ART//Brick.PNG",
        "/art/brick.png",
    ] {
        assert_is_the_quad(&edited(&[("/images/0/uri", json!(uri))]));
    }
}

#[test]
fn outside_images_are_shared_and_data_is_linear() {
    let mut bench = bench(&edited(&[("/materials/0/normalTexture", json!({"index": 0}))]));
    let handles = ["models/quad.GLTF", "models/twin.gltf"]
        .map(|path| bench.load(Request::<Model>::new(path)).unwrap());
    let plain = bench.load(Request::<Image>::new("art/brick.png")).unwrap();
    for handle in &handles {
        let model = bench.assets.get(handle).unwrap();
        assert_eq!(model.images(), [plain.id()]);
        let normals = model.materials()[0].normal_texture.as_ref().unwrap().image;
        assert_eq!(bench.assets.get(normals).unwrap().format(), PixelFormat::Rgba8Linear);
    }
}

/// Stands for a GPU resource: it is not `Send`, and knows only a size.
struct Uploaded<T>(usize, PhantomData<*const T>);

struct Upload<T>(fn(&T) -> usize);

impl<T: Send + 'static> Finisher<()> for Upload<T> {
    type Input = T;
    type Asset = Uploaded<T>;

    fn size(&self, input: &T) -> Size {
        Size::gpu(self.0(input) as u64)
    }

    fn finish(
        &mut self,
        _: &mut (),
        input: T,
        _: &FinishContext<'_>,
    ) -> Result<Uploaded<T>, BoxError> {
        Ok(Uploaded(self.0(&input), PhantomData))
    }
}

#[test]
fn meshes_and_images_can_be_finished_as_other_types() {
    type GpuModel = Model<Uploaded<Mesh>, Uploaded<Image>>;
    let files = [
        ("a.glb", &glb()[..]),
        ("m/b.gltf", &edited(&[])),
        ("m/quad.bin", &buffer()),
        ("art/brick.png", &texture()),
    ];
    for path in ["a.glb", "m/b.gltf"] {
        let mut bench = Bench::with(&files, |builder| {
            builder
                .loader(GltfLoader::<Uploaded<Mesh>, Uploaded<Image>>::default())
                .finisher(Upload(Mesh::triangle_count))
                .finisher(Upload(|image: &Image| image.pixels().len()))
        });
        let handle = bench.load(Request::<GpuModel>::new(path)).unwrap();
        let (assets, model) = (&bench.assets, bench.assets.get(&handle).unwrap());
        assert_eq!(assets.get(model.meshes()[0]).unwrap().0, 2);
        assert_eq!(assets.get(model.images()[0]).unwrap().0, 4);
        assert_eq!(assets.stats().charged.get(Memory::Gpu), 6);
    }
}

#[test]
fn strips_fans_and_loops_become_lists() {
    let cases: [(u32, Topology, &[u32]); 7] = [
        (0, Topology::Points, &[0, 1, 2, 3]),
        (1, Topology::Lines, &[0, 1, 2, 3]),
        (2, Topology::Lines, &[0, 1, 1, 2, 2, 3, 3, 0]),
        (3, Topology::Lines, &[0, 1, 1, 2, 2, 3]),
        (4, Topology::Triangles, &[0, 1, 2]),
        (5, Topology::Triangles, &[0, 1, 2, 1, 3, 2]),
        (6, Topology::Triangles, &[1, 2, 0, 2, 3, 0]),
    ];
    for (mode, topology, indices) in cases {
        let part = json!([{"attributes": {"POSITION": 0}, "mode": mode}]);
        let part = primitive(&edited(&[("/meshes/0/primitives", part)])).unwrap();
        assert_eq!((part.topology(), part.indices()), (topology, indices));
    }
}

#[test]
fn sparse_and_quantised_accessors() {
    let sparse = json!({
        "count": 1,
        "indices": {"bufferView": 1, "byteOffset": 4, "componentType": 5123},
        "values": {"bufferView": 0, "byteOffset": 48},
    });
    let part = primitive(&edited(&[
        ("/accessors/0/bufferView", Value::Null),
        ("/accessors/0/sparse", sparse),
    ]));
    assert_eq!(part.unwrap().positions(), [[0.0; 3], [0.0; 3], CORNERS[3], [0.0; 3]]);

    let part = primitive(&edited(&[
        ("/extensionsRequired", json!(["KHR_mesh_quantization"])),
        ("/accessors/1/type", json!("VEC3")),
        ("/meshes/0/primitives/0/attributes", json!({"POSITION": 1, "COLOR_0": 1})),
    ]));
    assert_eq!(part.unwrap().colors(), [[0.0, 1.0, 0.2, 1.0]; 4]);
}

#[test]
fn faults_name_the_model_and_the_cause() {
    let cases = [
        ("/images/0/uri", json!("gone.png"), "quad.GLTF needs models/gone.png: no such file"),
        ("/images/0/uri", json!("quad.bin"), "quad.GLTF needs models/quad.bin"),
        ("/images/0/uri", json!("../../up.png"), "leaves the root"),
        ("/images/0/uri", json!("C:\\Users\\brick.png"), "drive"),
        ("/images/0/uri", json!("data:image/png;base64,AAAA"), "image 0: the file is neither"),
        ("/buffers/0/uri", json!("gone.bin"), "quad.GLTF needs models/gone.bin: no such file"),
        ("/buffers/0/uri", json!("data:;base64,!"), "buffer 0 has an invalid data URI"),
        ("/buffers/0/byteLength", json!(9999), "quad.bin is cut short"),
        (
            "/extensionsRequired",
            json!(["KHR_draco_mesh_compression"]),
            "requires KHR_draco_mesh_compression",
        ),
        ("/asset/version", json!("1.0"), "glTF 1.0"),
        (
            "/accessors/0/count",
            json!(5),
            "mesh 0: primitive 0: POSITION: accessor 0: its 5 elements run past",
        ),
        ("/accessors/0/count", json!(3), "index 3 is past its 3 vertices"),
        ("/accessors/1/count", json!(3), "TEXCOORD_0 has 3 values for 4 vertices"),
        ("/accessors/0/count", json!(u64::MAX), "limit"),
        ("/accessors/0/byteOffset", json!(u64::MAX), "run past"),
        ("/accessors/0/type", json!("MAT4"), "it is MAT4, not VEC3"),
        ("/bufferViews/0/byteStride", json!(4), "overlap"),
        ("/meshes/0/primitives/0/material", json!(1), "there is no material 1"),
        ("/textures/0/source", json!(4), "material 0: there is no image 4"),
        ("/nodes/1/children", json!([0]), "their own ancestors"),
        ("/nodes/2/children", json!([1]), "node 1 is listed as a child more than once"),
        ("/scene", json!("first"), ", column "),
    ];
    for (pointer, value, words) in cases {
        let result =
            bench(&edited(&[(pointer, value)])).load(Request::<Model>::new("models/quad.GLTF"));
        assert_says(result.as_ref(), "models/quad.GLTF");
        assert_says(result, words);
    }
    assert_says(primitive(&glb()[..100]), "the GLB is cut short");
    assert_says(primitive(b"{}"), "not glTF");
    assert_says(primitive(br#"{"meshes": {}, "asset": {"version": "1.0"}}"#), "glTF 1.0");
}

#[test]
fn decoding_stays_within_what_it_reserved() {
    let zeros = json!([{"componentType": 5126, "type": "VEC3", "count": 90_000}]);
    let strip = json!([{"attributes": {"POSITION": 0}, "mode": 5}]);
    let files = [
        edited(&[("/accessors", zeros), ("/meshes/0/primitives", strip)]),
        edited(&[("/materials", vec![json!({}); 4097].into())]),
        edited(&[("/nodes", vec![json!({}); 4097].into())]),
    ];
    for file in files {
        let mut bench = bench(&file);
        let (peak, _model) =
            peak_of(|| bench.load(Request::<Model>::new("models/quad.GLTF")).unwrap());
        let reserved = bench.assets.stats().peak.get(Memory::Ram);
        assert!(1 << 19 < peak && peak <= reserved, "{peak} of {reserved}");
    }
}

#[test]
fn damage_never_panics() {
    let (file, mut failures) = (glb(), 0);
    for seed in 0..1500 {
        // Changing a digit keeps the JSON valid, so the fault reaches the checks behind the parser.
        let (random, mut changed) = (&mut Random(seed), file.clone());
        let digits: Vec<_> = (0..file.len()).filter(|&at| file[at].is_ascii_digit()).collect();
        (0..2).for_each(|_| {
            changed[digits[random.below(digits.len())]] = b'0' + random.below(10) as u8
        });
        let changed = if seed % 4 == 0 { random.damage(&file) } else { changed };
        if let Err(error) = primitive(&changed) {
            assert!(!error.to_string().contains("panicked"), "seed {seed}: {error}");
            failures += 1;
        }
    }
    assert!((500..1450).contains(&failures), "{failures}");
}
