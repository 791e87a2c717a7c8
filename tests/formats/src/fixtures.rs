//! The glTF files under `fixtures/gltf`, and ways to change them. `make_worm.py` there describes the
//! worm: a tube of two joints, with two morph targets and three animations.

use crate::Bench;
use framemill::assets::{AssetError, AssetsBuilder, Handle, Request};
use framemill::gltf::{Animation, GltfSettings, Model, Pose, Primitive};
use serde_json::Value;
use std::path::PathBuf;

pub(crate) fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures/gltf")
}

pub(crate) fn file(name: &str) -> Vec<u8> {
    std::fs::read(folder().join(name)).unwrap()
}

/// The files that the fixtures refer to.
pub(crate) const OTHER_FILES: [&str; 4] = ["quad.bin", "t.png", "n.png", "worm-spare.fallback.bin"];

/// A file taken apart. The binary chunk of a `.gltf` is empty.
#[derive(Clone)]
pub(crate) struct Document {
    pub(crate) json: Value,
    pub(crate) binary: Vec<u8>,
}

impl Document {
    pub(crate) fn open(name: &str) -> Self {
        let file = file(name);
        if !file.starts_with(b"glTF") {
            return Self { json: serde_json::from_slice(&file).unwrap(), binary: Vec::new() };
        }
        let end = 20 + u32::from_le_bytes(file[12..16].try_into().unwrap()) as usize;
        Self {
            json: serde_json::from_slice(&file[20..end]).unwrap(),
            binary: file[end + 8..].to_vec(),
        }
    }

    /// Sets the value at a JSON pointer, and makes any objects on the way to it.
    pub(crate) fn with(mut self, pointer: &str, value: Value) -> Self {
        let mut place = &mut self.json;
        for step in pointer.split('/').skip(1) {
            place = match step.parse::<usize>() {
                Ok(index) => &mut place[index],
                Err(_) => &mut place[step],
            };
        }
        *place = value;
        self
    }

    /// Adds bytes to the binary chunk, and `accessor` over them. It returns the accessor's index.
    pub(crate) fn add(&mut self, mut accessor: Value, bytes: &[u8]) -> Value {
        let view = serde_json::json!({"buffer": 0, "byteOffset": self.binary.len(), "byteLength": bytes.len()});
        self.binary.extend(bytes);
        let mut push = |list: &str, item| {
            let list = self.json[list].as_array_mut().unwrap();
            list.push(item);
            Value::from(list.len() - 1)
        };
        accessor["bufferView"] = push("bufferViews", view);
        push("accessors", accessor)
    }

    pub(crate) fn glb(&self) -> Vec<u8> {
        glb(self.json.to_string().as_bytes(), &self.binary)
    }

    #[track_caller]
    pub(crate) fn load(&self) -> Loaded {
        Loaded::new(&self.glb(), GltfSettings::everything()).unwrap()
    }
}

pub(crate) fn glb(json: &[u8], binary: &[u8]) -> Vec<u8> {
    let word = |value: usize| (value as u32).to_le_bytes();
    let chunks =
        [&word(json.len())[..], b"JSON", json, &word(binary.len()), b"BIN\0", binary].concat();
    [b"glTF", &word(2)[..], &word(chunks.len() + 12), &chunks].concat()
}

pub(crate) fn worm() -> Document {
    Document::open("worm.glb")
}

/// A manager that has `model` as `a.glb`, beside the [`OTHER_FILES`].
pub(crate) fn bench(model: &[u8], more: impl FnOnce(AssetsBuilder) -> AssetsBuilder) -> Bench {
    let others = OTHER_FILES.map(file);
    let mut files = vec![("a.glb", model)];
    files.extend(OTHER_FILES.into_iter().zip(others.iter().map(Vec::as_slice)));
    Bench::with(&files, more)
}

pub(crate) struct Loaded {
    pub(crate) bench: Bench,
    pub(crate) handle: Handle<Model>,
}

impl Loaded {
    pub(crate) fn new(model: &[u8], settings: GltfSettings) -> Result<Self, AssetError> {
        let mut bench = bench(model, |builder| builder);
        let handle = bench.load(Request::new("a.glb").settings(settings))?;
        Ok(Self { bench, handle })
    }

    #[track_caller]
    pub(crate) fn open(name: &str) -> Self {
        Self::new(&file(name), GltfSettings::everything()).unwrap()
    }

    pub(crate) fn model(&self) -> &Model {
        self.bench.assets.get(&self.handle).unwrap()
    }

    pub(crate) fn primitive(&self, mesh: usize, index: usize) -> &Primitive {
        &self.bench.assets.get(self.model().meshes()[mesh]).unwrap().primitives()[index]
    }

    pub(crate) fn animation(&self, name: &str) -> &Animation {
        self.bench.assets.get(self.model().animation(name).unwrap()).unwrap()
    }

    pub(crate) fn pose(&self, animation: &str, time: f32) -> Pose {
        let mut pose = Pose::new(self.model());
        pose.sample(self.animation(animation), time);
        pose
    }

    /// The first primitive of the first skinned node, in the model's space.
    pub(crate) fn skinned(&self, pose: &Pose) -> Vec<[f32; 3]> {
        let nodes = self.model().nodes();
        let index = nodes.iter().position(|node| node.skin().is_some()).unwrap();
        let skin = self.bench.assets.get(self.model().skins()[nodes[index].skin().unwrap()]);
        let joints: Vec<_> = pose.joint_matrices(skin.unwrap()).collect();
        self.primitive(nodes[index].mesh().unwrap(), 0)
            .posed_positions(pose.morph_weights(index), &joints)
    }

    pub(crate) fn ignored(&self) -> Vec<&str> {
        self.model().ignored().iter().map(|item| item.name()).collect()
    }
}

pub(crate) fn is_near(found: &[f32], expected: &[f32], tolerance: f32) -> bool {
    found.len() == expected.len()
        && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance)
}

#[track_caller]
pub(crate) fn assert_near(found: &[f32], expected: &[f32]) {
    assert!(is_near(found, expected, 1e-3), "{found:?} is not {expected:?}");
}
