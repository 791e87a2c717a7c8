//! Skins, animations, morph targets and poses.

use crate::capped::total_of;
use crate::fixtures::{self, Document, Loaded, assert_near, bench, file, worm};
use framemill::assets::{Assets, ErrorKind, Folder, Memory, Pack, PackWriter, Request, Source};
use framemill::gltf::{
    Animation, GltfLoader, GltfSettings, Model, Pose, Skin, Transform, is_mirrored,
};
use framemill::image::ImageLoader;
use serde_json::json;
use std::f32::consts::{FRAC_1_SQRT_2, PI};

/// The worm's nodes.
const TAIL: usize = 0;
const HEAD: usize = 1;
const BODY: usize = 2;

/// The first vertex of the worm's top ring, which is at 0.25, 2, 0 and follows only the head.
const TOP: usize = 48;

fn turn(angle: f32) -> [f32; 4] {
    [0.0, 0.0, (angle / 2.0).sin(), (angle / 2.0).cos()]
}

fn bytes(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

/// The worm, with other keys for the head's rotation.
fn bent(interpolation: &str, times: &[f32], rotations: &[[f32; 4]]) -> Loaded {
    let mut worm = worm();
    let input = worm
        .add(json!({"type": "SCALAR", "componentType": 5126, "count": times.len()}), &bytes(times));
    let accessor = json!({"type": "VEC4", "componentType": 5126, "count": rotations.len()});
    let output = worm.add(accessor, &bytes(rotations.as_flattened()));
    worm.with(
        "/animations/0/samplers/0",
        json!({"input": input, "output": output, "interpolation": interpolation}),
    )
    .load()
}

#[test]
fn linear_rotations_turn_evenly_the_shorter_way_and_hold_at_the_ends() {
    let opposite = turn(PI / 2.0).map(|number| -number);
    for end in [turn(PI / 2.0), opposite] {
        let worm = bent("LINEAR", &[1.0, 3.0], &[turn(0.0), end]);
        let at = |time| worm.pose("bend", time).transforms()[HEAD].rotation;
        assert_near(&at(1.5), &turn(PI / 8.0));
        assert_near(&at(99.0), &end);
        for time in [0.0, 1.0, f32::NEG_INFINITY, f32::NAN] {
            assert_eq!(at(time), turn(0.0));
        }
        assert_eq!(worm.animation("bend").duration(), 3.0);
    }
    let jump = bent("LINEAR", &[0.0, 1.0, 1.0], &[turn(0.0), turn(0.0), turn(2.0)]);
    assert_near(&jump.pose("bend", 0.999).transforms()[HEAD].rotation, &turn(0.0));
    assert_near(&jump.pose("bend", 1.0).transforms()[HEAD].rotation, &turn(2.0));
}

#[test]
fn steps_change_at_their_keys() {
    let worm = worm().load();
    assert_eq!(Pose::new(worm.model()).morph_weights(BODY), [0.0, 0.25]);
    for (time, weights) in
        [(0.24, [0.0, 0.0]), (0.25, [1.0, 0.5]), (0.99, [1.0, 0.5]), (1.0, [0.0, 1.0])]
    {
        assert_eq!(worm.pose("swell", time).morph_weights(BODY), weights);
    }
}

#[test]
fn cubic_splines_follow_their_tangents() {
    // It leaves the ground at 4 a second and lands as fast 2 seconds later, which is a parabola.
    let worm = worm().load();
    for (time, place) in [
        (0.0, [0.0; 3]),
        (0.5, [0.15625, 1.5, 0.0]),
        (1.0, [0.5, 2.0, 0.0]),
        (2.0, [1.0, 0.0, 0.0]),
    ] {
        let mut value = [0.0; 3];
        worm.animation("hop").channels()[0].sample(time, &mut value);
        assert_eq!(value, place);
        assert_eq!(worm.pose("hop", time).transforms()[TAIL].translation, place);
    }
    let flat = [0.0; 4];
    let eased = bent("CUBICSPLINE", &[0.0, 1.0], &[flat, turn(0.0), flat, flat, turn(2.0), flat]);
    assert_near(&eased.pose("bend", 0.5).transforms()[HEAD].rotation, &turn(1.0));
}

#[test]
fn vertices_are_morphed_and_then_skinned() {
    let worm = worm().load();
    // At rest the second target lifts the top by 0.125. The head then turns it about 0, 1, 0.
    let mut pose = worm.pose("bend", 1.0);
    assert_near(&worm.skinned(&pose)[TOP], &[-1.125, 1.25, 0.0]);
    assert_near(&worm.skinned(&pose)[0], &[0.25, 0.0, 0.0]);
    pose.blend(worm.animation("swell"), 0.5, 1.0);
    assert_near(&worm.skinned(&pose)[TOP], &[-1.25, 1.5, 0.0]);
    pose.blend(worm.animation("bend"), 0.0, 0.5);
    assert_near(&pose.transforms()[HEAD].rotation, &turn(PI / 4.0));

    // Another animation starts from rest, and posing allocates nothing.
    let (allocated, ()) = total_of(|| pose.sample(worm.animation("hop"), 1.0));
    assert_eq!(allocated, 0);
    assert_near(&worm.skinned(&pose)[TOP], &[0.75, 4.125, 0.0]);
    pose.edit(|transforms| transforms[TAIL].scale = [2.0; 3]);
    assert_near(&worm.skinned(&pose)[TOP], &[1.0, 6.25, 0.0]);
}

#[test]
fn a_pose_is_the_same_bits_everywhere() {
    let worm = worm().load();
    let mut pose = worm.pose("bend", 0.3);
    pose.blend(worm.animation("hop"), 0.7, 0.4);
    let bits: Vec<u8> = bytes(worm.skinned(&pose).as_flattened());
    assert_eq!(crc32fast::hash(&bits), 3_947_927_195);
}

#[test]
fn a_skinned_mesh_ignores_its_node_and_is_placed_by_its_joints() {
    for name in ["skinned.gltf", "skinned-gltfpack.glb"] {
        let loaded = Loaded::new(&file(name), GltfSettings::new()).unwrap();
        let model = loaded.model();
        assert_near(model.bounds().unwrap().as_flattened(), &[0.0, 0.0, 0.0, 1.0, 1.8, 0.0]);
        let heights = loaded.skinned(&Pose::new(model)).into_iter().map(|position| position[1]);
        assert_near(&[heights.fold(0.0, f32::max)], &[1.8]);
    }
    let moved = worm().with("/nodes/2/translation", json!([5, 5, 5])).load();
    assert_eq!(*moved.model().instances().next().unwrap().1, Transform::IDENTITY.matrix());
    assert_eq!(moved.model().nodes()[BODY].model_matrix()[12], 5.0);
}

#[test]
fn a_pose_at_rest_has_the_models_matrices_whatever_the_order_of_nodes() {
    let loaded = Loaded::open("skinned-gltfpack.glb");
    let mut pose = Pose::new(loaded.model());
    pose.edit(|_| {});
    assert!(loaded.model().nodes().iter().map(|node| node.model_matrix()).eq(pose.node_matrices()));
}

#[test]
fn a_nodes_matrix_is_taken_apart() {
    let half = FRAC_1_SQRT_2;
    let rotations = [
        [1.0, 0.0, 0.0, 0.0],
        [0.0, 1.0, 0.0, 0.0],
        [0.0, half, half, 0.0],
        [0.1, -0.5, 0.7, 0.5],
        [0.5, 0.1, 0.5, -0.7],
    ];
    for rotation in rotations {
        for scale in [[1.0, 2.0, 3.0], [2.0, -1.0, 0.5]] {
            let matrix = Transform { translation: [1.0, 2.0, 3.0], rotation, scale }.matrix();
            let loaded = worm().with("/nodes/4/matrix", json!(matrix)).load();
            assert_near(&loaded.model().nodes()[4].transform().matrix(), &matrix);
            assert_eq!(is_mirrored(&matrix), scale[1] < 0.0);
        }
    }
}

#[test]
fn further_sets_and_custom_attributes_are_read() {
    let mut worm = worm();
    let first = worm.json["meshes"][0]["primitives"][0]["attributes"].clone();
    let colors = worm.add(
        json!({"type": "VEC3", "componentType": 5121, "normalized": true, "count": 56}),
        &[51; 168],
    );
    // Each column of a matrix of bytes is padded to four.
    let frames = worm.add(
        json!({"type": "MAT2", "componentType": 5120, "count": 56}),
        &[1, 2, 9, 9, 3, 255, 9, 9].repeat(56),
    );
    let joints = worm.add(
        json!({"type": "VEC4", "componentType": 5123, "count": 56}),
        &[1, 0, 0, 0, 7, 7, 7, 7].repeat(56),
    );
    let further = [
        ("TEXCOORD_3", &first["TEXCOORD_0"]),
        ("COLOR_1", &colors),
        ("_FRAME", &frames),
        ("JOINTS_1", &joints),
        ("WEIGHTS_1", &first["WEIGHTS_0"]),
    ];
    for (name, accessor) in further {
        worm = worm.with(&format!("/meshes/0/primitives/0/attributes/{name}"), accessor.clone());
    }
    let loaded = worm.load();
    let part = loaded.primitive(0, 0);
    assert_eq!((part.uvs(3), part.uvs(2)), (part.uvs(0), &[][..]));
    assert_eq!(
        (part.color_set(0), part.color_set(1)),
        (part.colors(), &[[0.2, 0.2, 0.2, 1.0]; 56][..])
    );
    let frames = part.attributes().iter().find(|attribute| attribute.name() == "_FRAME").unwrap();
    assert_eq!((frames.width(), frames.values()), (4, &[1.0, 2.0, 3.0, -1.0].repeat(56)[..]));
    // Joints that have no weight are out of range in the file.
    assert_eq!(part.joints(1)[8], [1, 0, 0, 0]);
    assert_near(&loaded.skinned(&Pose::new(loaded.model()))[TOP], &[0.5, 4.25, 0.0]);
}

#[test]
fn a_sparse_morph_target_is_filled_out() {
    let mut worm = worm();
    worm.add(
        json!({"type": "VEC3", "componentType": 5126, "count": 1}),
        &[bytes(&[1.0, 2.0, 3.0]), vec![5]].concat(),
    );
    let view = worm.json["bufferViews"].as_array().unwrap().len() - 1;
    let sparse = json!({
        "count": 1,
        "indices": {"bufferView": view, "byteOffset": 12, "componentType": 5121},
        "values": {"bufferView": view},
    });
    let accessor = worm.json["meshes"][0]["primitives"][0]["targets"][0]["POSITION"].clone();
    let target = json!({"type": "VEC3", "componentType": 5126, "count": 56, "sparse": sparse});
    let loaded = worm.with(&format!("/accessors/{accessor}"), target).load();
    let mut expected = [[0.0; 3]; 56];
    expected[5] = [1.0, 2.0, 3.0];
    assert_eq!(loaded.primitive(0, 0).morph_targets()[0].positions(), expected);
}

/// The worm, with `count` animations of 100 keys.
pub(crate) fn busy_worm(count: usize) -> Document {
    let mut worm = worm();
    let times: Vec<f32> = (0..100_u8).map(f32::from).collect();
    let input =
        worm.add(json!({"type": "SCALAR", "componentType": 5126, "count": 100}), &bytes(&times));
    let output = worm.add(json!({"type": "VEC3", "componentType": 5126, "count": 100}), &[0; 1200]);
    let animation = json!({
        "samplers": [{"input": input, "output": output}],
        "channels": [{"sampler": 0, "target": {"node": 0, "path": "scale"}}],
    });
    worm.with("/animations", vec![animation; count].into())
}

#[test]
fn animations_and_morph_targets_cost_nothing_unless_asked_for() {
    let charge = |loaded: &Loaded| loaded.bench.assets.stats().charged.get(Memory::Ram);
    let plain = |count| Loaded::new(&busy_worm(count).glb(), GltfSettings::new()).unwrap();
    let still = plain(500);
    assert_eq!(charge(&still), charge(&plain(1)));
    assert!(
        still.model().animations().is_empty() && still.primitive(0, 0).morph_targets().is_empty()
    );
    assert_eq!(still.ignored(), ["KHR_materials_clearcoat", "morph targets", "animations"]);
    let more = charge(&busy_worm(500).load()) - charge(&still);
    assert!((500 * 1600..500 * 2000).contains(&more), "{more}");
}

#[test]
fn skins_and_animations_are_parts_from_one_decoding() {
    let file = busy_worm(76).glb();
    let whole = || Request::<Model>::new("a.glb").settings(GltfSettings::everything());
    let (for_whole, _) = total_of(|| bench(&file, |builder| builder).load(whole()).unwrap());

    let mut bench = bench(&file, |builder| builder);
    let (for_parts, mut parts) = total_of(|| {
        let request = |index| whole().part::<Animation>(&format!("animation{index}"));
        let parts: Vec<_> = (0..76).map(|index| bench.assets.load(request(index))).collect();
        bench.assets.wait_until_idle(&mut ()).unwrap();
        parts
    });
    assert!(for_parts < 2 * for_whole, "{for_parts} against {for_whole}");
    assert!(parts.iter().all(|part| bench.assets.get(part).unwrap().duration() == 99.0));

    parts.truncate(1);
    let skin = bench.load(whole().part::<Skin>("skin0")).unwrap();
    bench.assets.evict_unused();
    bench.assets.wait_until_idle(&mut ()).unwrap();
    assert_eq!(bench.assets.get(&skin).unwrap().joints(), [TAIL, HEAD]);
    let charge = bench.assets.stats().charged.get(Memory::Ram);
    assert!((1600 + 144..2400).contains(&charge), "{charge}");

    let unasked = bench.load(Request::<Model>::new("a.glb").part::<Animation>("animation0"));
    assert_eq!(unasked.unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_folder_and_a_pack_give_the_same_characters() {
    fn check(source: impl Source) {
        let pool = framemill::PoolBuilder::new().workers(1).build().unwrap();
        let builder = Assets::builder(&pool).mount("", source);
        let mut assets = builder.loader(GltfLoader::new()).loader(ImageLoader::new()).build();
        for name in ["worm.glb", "worm-khr.glb", "worm-spare.glb", "skinned.gltf", "clearcoat.gltf"]
        {
            let settings = GltfSettings::everything().optional_textures(true);
            let handle = assets.load(Request::<Model>::new(name).settings(settings));
            assets.wait(&handle, &mut ()).unwrap();
            let model = assets.get(&handle).unwrap();
            let expected = Loaded::open(name);
            assert_eq!(model.nodes(), expected.model().nodes());
            assert_eq!(model.ignored(), expected.model().ignored());
            assert_eq!(
                &assets.get(model.meshes()[0]).unwrap().primitives()[0],
                expected.primitive(0, 0)
            );
            if name.starts_with("worm") {
                assert_eq!(assets.get(model.animations()[0]).unwrap(), expected.animation("bend"));
            }
        }
    }
    check(Folder::new(fixtures::folder()));
    let scratch = tempfile::tempdir().unwrap();
    let pack = scratch.path().join("models.pak");
    PackWriter::new()
        .folder("", fixtures::folder())
        .unwrap()
        .deflate(|_| true)
        .write(&pack)
        .unwrap();
    check(Pack::open(&pack).unwrap());
}
