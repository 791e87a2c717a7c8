//! glTF files damaged at random, in their JSON and in their bytes. Each must load and be usable, or
//! fail with an error that names it, within what it reserved.

use crate::Random;
use crate::capped::peak_of;
use crate::fixtures::{self, Document, bench, glb};
use crate::reserving::MANAGER_BYTES;
use framemill::assets::{Assets, ErrorKind, Limits, Memory, Request};
use framemill::gltf::{GltfSettings, Model, Pose, Primitive};
use serde_json::{Value, json};

fn seeds() -> Vec<Document> {
    let names = [
        "worm.glb",
        "worm-packed.glb",
        "worm-ext.glb",
        "worm-khr.glb",
        "worm-wide.glb",
        "worm-spare.glb",
        "skinned.gltf",
        "clearcoat.gltf",
    ];
    let mut seeds = Vec::from(names.map(Document::open));
    let sparse = json!({"count": 2, "indices": {"bufferView": 8, "componentType": 5123}, "values": {"bufferView": 1}});
    let slot = json!({"index": 0, "extensions": {"KHR_texture_transform": {"rotation": 1, "texCoord": 2}}});
    seeds.push(
        fixtures::worm()
            .with("/accessors/6/sparse", sparse)
            .with("/meshes/0/primitives/0/attributes/TEXCOORD_2", json!(2))
            .with("/meshes/0/primitives/0/attributes/_HEAT", json!(3))
            .with("/meshes/0/primitives/0/targets/1/TEXCOORD_2", json!(2))
            .with(
                "/materials/1/extensions/KHR_materials_pbrSpecularGlossiness/diffuseTexture",
                slot,
            )
            .with(
                "/animations/2/channels/0/target",
                json!({"path": "pointer", "extensions": {"A": {}}}),
            )
            .with("/images/0/name", json!("\"\u{1}\u{1f41b}"))
            .with("/accessors/0/extras", json!([{"a": "]"}])),
    );
    seeds
}

/// The pointer of every value under `value`.
fn pointers(value: &Value, at: &str, all: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        // The loader never looks at an accessor's extent, and those are a third of the values.
        Value::Object(members) => {
            let read = members.iter().filter(|(key, _)| !["min", "max"].contains(&key.as_str()));
            read.map(|(key, member)| (key.clone(), member)).collect()
        }
        _ => Vec::new(),
    };
    for (step, child) in children {
        let pointer = format!("{at}/{step}");
        pointers(child, &pointer, all);
        all.push(pointer);
    }
}

impl Random {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Replaces one value, most often with one of its own type, which gets further into the loader.
    fn change_value(&mut self, json: &mut Value, places: &[String]) {
        let donor = json.pointer(&self.pick(places)).cloned().unwrap_or_default();
        let Some(value) = json.pointer_mut(&self.pick(places)) else { return };
        let words = [
            "SCALAR",
            "VEC2",
            "VEC3",
            "VEC4",
            "MAT2",
            "MAT3",
            "MAT4",
            "STEP",
            "CUBICSPLINE",
            "weights",
            "rotation",
            "scale",
            "ATTRIBUTES",
            "TRIANGLES",
            "INDICES",
            "OCTAHEDRAL",
            "QUATERNION",
            "EXPONENTIAL",
            "COLOR",
            "",
        ];
        let extremes = [0, 255, 65_536, 1 << 18, 1 << 31, (1 << 32) - 1, 1 << 62, u64::MAX];
        *value = match (self.below(8), value.take()) {
            (0, _) => donor,
            (1, _) => self.pick(&[
                json!(null),
                json!([]),
                json!({}),
                json!(-1),
                json!(0.5),
                json!(3e38),
                json!(1e300),
                json!("a"),
            ]),
            (2, Value::Number(_)) => self.pick(&extremes).into(),
            (3 | 4, Value::Number(old)) => match old.as_u64() {
                Some(5120..=5126) => (5120 + self.below(7)).into(),
                old => old.unwrap_or(0).wrapping_add_signed(self.pick(&[-4, -1, 1, 4])).into(),
            },
            (_, Value::Number(_)) => self.below(28).into(),
            (_, Value::String(_)) => self.pick(&words).into(),
            (_, Value::Array(items)) if !items.is_empty() => {
                let length = self.pick(&[1, items.len() - 1, items.len() + 1, 100]);
                (0..length).map(|_| self.pick(&items)).collect()
            }
            (_, Value::Object(mut members)) if !members.is_empty() => {
                let key = self.pick(&Vec::from_iter(members.keys().cloned()));
                members.remove(&key);
                members.into()
            }
            _ => donor,
        };
    }

    /// Copies a stretch of text elsewhere. From comma to comma that often repeats a key.
    fn splice(&mut self, text: &mut Vec<u8>) {
        let commas: Vec<_> = (0..text.len()).filter(|&at| text[at] == b',').collect();
        let first = self.below(commas.len() - 1);
        let piece = text[commas[first]..commas[first + 1]].to_vec();
        let anywhere = self.below(text.len());
        let other_comma = self.pick(&commas);
        let at = self.pick(&[commas[first], commas[first], other_comma, anywhere]);
        text.splice(at..at, piece);
    }

    fn mutate(&mut self, seed: &Document, places: &[String]) -> Vec<u8> {
        let mut document = seed.clone();
        let kind = self.below(8);
        if kind < 5 {
            (0..=self.below(4)).for_each(|_| self.change_value(&mut document.json, places));
        }
        if matches!(kind, 4 | 5) && !document.binary.is_empty() {
            for _ in 0..=self.below(24) {
                let at = self.below(document.binary.len());
                let any = self.below(256) as u8;
                document.binary[at] = self.pick(&[0, 0x7f, 0x80, 0xff, any, any]);
            }
        }
        let mut text = document.json.to_string().into_bytes();
        if kind == 6 {
            (0..=self.below(2)).for_each(|_| self.splice(&mut text));
        }
        let file = glb(&text, &document.binary);
        if kind == 7 { self.damage(&file) } else { file }
    }
}

fn check_primitive(part: &Primitive) {
    let count = part.positions().len();
    assert!(part.indices().iter().all(|&index| (index as usize) < count));
    assert_eq!(part.joints(0).len(), part.weights(0).len());
    let mut lengths = vec![
        part.normals().len(),
        part.joints(0).len(),
        part.uvs(2).len(),
        part.color_set(1).len(),
    ];
    lengths.extend(part.attributes().iter().map(|array| array.values().len() / array.width()));
    lengths.extend(part.morph_targets().iter().map(|target| target.positions().len()));
    assert!(lengths.iter().all(|&length| length == 0 || length == count));
}

/// Does what a game would, trusting every index that the model gives.
fn use_model(assets: &Assets, model: &Model) {
    let mut pose = Pose::new(model);
    for &animation in model.animations() {
        let animation = assets.get(animation).unwrap();
        pose.blend(animation, animation.duration() / 3.0, 0.5);
        for channel in animation.channels() {
            channel.sample(0.1, &mut vec![0.0; channel.width()]);
        }
    }
    for (index, node) in model.nodes().iter().enumerate() {
        assert!(node.camera().is_none_or(|camera| camera < model.cameras().len()));
        assert!(node.light().is_none_or(|light| light < model.lights().len()));
        assert!(node.extras().extensions().all(|(name, _)| name != "KHR_lights_punctual"));
        let skin = node.skin().map(|skin| assets.get(model.skins()[skin]).unwrap());
        let joints: Vec<_> = skin.into_iter().flat_map(|skin| pose.joint_matrices(skin)).collect();
        let Some(mesh) = node.mesh() else { continue };
        for part in assets.get(model.meshes()[mesh]).unwrap().primitives() {
            check_primitive(part);
            part.posed_positions(pose.morph_weights(index), &joints);
        }
    }
    assert!(model.instances().all(|(mesh, _)| assets.get(mesh).is_some()));
}

/// Whether the file loads.
fn try_file(file: &[u8], settings: GltfSettings) -> bool {
    let limits = Limits::new().with_decoded_size(16 << 20);
    let mut bench = bench(file, |builder| builder.limits(limits));
    let (allocated, result) =
        peak_of(|| bench.load(Request::<Model>::new("a.glb").settings(settings)));
    // The file is charged too, but it was allocated before the load.
    let reserved = bench.assets.stats().peak.get(Memory::Ram).saturating_sub(file.len() as u64);
    assert!(allocated <= reserved + MANAGER_BYTES, "it allocated {allocated} of {reserved}");
    match &result {
        Ok(handle) => use_model(&bench.assets, bench.assets.get(handle).unwrap()),
        Err(error) => {
            assert_ne!(error.root().kind(), ErrorKind::Panicked, "{error}");
            assert!(error.to_string().starts_with("a.glb"), "{error}");
        }
    }
    result.is_ok()
}

#[test]
fn a_damaged_model_loads_or_is_refused_by_name() {
    let seeds = seeds();
    let mut places = vec![Vec::new(); seeds.len()];
    seeds.iter().zip(&mut places).for_each(|(seed, places)| pointers(&seed.json, "", places));

    crate::fuzz::run(1500, |random| {
        let which = random.below(seeds.len());
        let file = random.mutate(&seeds[which], &places[which]);
        try_file(&file, GltfSettings::everything().optional_textures(random.below(2) == 0))
    });
}
