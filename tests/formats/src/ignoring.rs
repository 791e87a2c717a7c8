//! Faults that cost a model one item, and files that are untidy but usable.

use crate::assert_says;
use crate::fixtures::{Document, Loaded, bench, file, glb, worm};
use framemill::assets::{
    Assets, BoxError, Bytes, Limits, LoadContext, Loader, MemorySource, Request,
};
use framemill::gltf::{GltfLoader, GltfSettings, MinFilter, Model, Pose};
use framemill::image::{Image, ImageLoader};
use serde_json::json;
use std::cell::{Cell, RefCell};

thread_local! {
    static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    /// Other tests count what their threads allocate, so only one that asks is recorded.
    static IS_LISTENING: Cell<bool> = const { Cell::new(false) };
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        if record.target().contains("gltf") && IS_LISTENING.get() {
            WARNINGS.with_borrow_mut(|all| all.push(record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

/// The warnings that the glTF loader logs on this thread during `work`.
fn warnings_of<R>(work: impl FnOnce() -> R) -> (Vec<String>, R) {
    // It fails if another test has set it already.
    _ = log::set_logger(&Logger);
    log::set_max_level(log::LevelFilter::Warn);
    IS_LISTENING.set(true);
    let result = work();
    IS_LISTENING.set(false);
    (WARNINGS.take(), result)
}

#[test]
fn a_fault_in_what_is_not_essential_is_listed_with_a_warning() {
    let attribute = |name| format!("/meshes/0/primitives/0/attributes/{name}");
    let instancing = "/nodes/3/extensions/EXT_mesh_gpu_instancing/attributes";
    let cases = [
        ("/skins", json!(7), "skins", "is not an array"),
        ("/skins/0/joints", json!([0, 99]), "skin 0", "there is no node 99"),
        ("/skins/0/joints", json!([]), "skin 0", "no joints"),
        ("/skins/0/joints", json!([0]), "node 2: skin", "uses joint 1 of a skin that has 1"),
        ("/skins/0/inverseBindMatrices", json!(0), "skin 0", "not a MAT4"),
        ("/nodes/2/skin", json!("spine"), "node 2: skin", "not a whole number"),
        ("/nodes/3/skin", json!(0), "node 3: skin", "no joints and weights"),
        ("/nodes/2/weights", json!(["a"]), "node 2: weights", "not a number"),
        ("/nodes/4/camera", json!(1), "node 4: camera", "there is no camera 1"),
        ("/cameras/0/perspective/yfov", json!(null), "camera 0", "\"yfov\" is missing"),
        ("/animations", json!({}), "animations", "is not an array"),
        ("/animations/1", json!(null), "animation 1", "\"channels\" is missing"),
        ("/animations/0/channels/0/sampler", json!(1), "animation 0: channel 0", "no sampler 1"),
        (
            "/animations/0/channels/0/target/path",
            json!("scale"),
            "animation 0: channel 0",
            "8 numbers",
        ),
        (
            "/animations/1/channels/0/target/node",
            json!(0),
            "animation 1: channel 0",
            "no morph targets",
        ),
        ("/animations/0/samplers/0/interpolation", json!(1), "animation 0: channel 0", "not STEP"),
        ("/animations/0/samplers/0/input", json!(0), "animation 0: channel 0", "list of times"),
        (&attribute("JOINTS_0"), json!(3), "mesh 0: primitive 0: JOINTS_0", "unsigned"),
        (&attribute("JOINTS_2"), json!(4), "mesh 0: primitive 0: JOINTS_2", "an earlier one"),
        (&attribute("TEXCOORD_2"), json!(0), "mesh 0: primitive 0: TEXCOORD_2", "3 components"),
        (&attribute("_HEAT"), json!(99), "mesh 0: primitive 0: _HEAT", "no accessor 99"),
        (
            "/meshes/0/primitives/0/targets/0/POSITION",
            json!(9),
            "mesh 0: primitive 0: morph target 0",
            "3 values",
        ),
        (
            "/extensions/KHR_lights_punctual/lights/0/type",
            json!("area"),
            "KHR_lights_punctual",
            "light 0",
        ),
        (instancing, json!({}), "EXT_mesh_gpu_instancing", "node 3"),
        (
            "/materials/0/extensions/KHR_materials_emissive_strength",
            json!(2),
            "KHR_materials_emissive_strength",
            "object",
        ),
        (
            "/materials/0/extensions/KHR_materials_clearcoat/clearcoatTexture/index",
            json!(9),
            "material 0: clearcoatTexture",
            "no texture 9",
        ),
        ("/asset/minVersion", json!("2.1"), "minVersion", "glTF 2.1"),
        ("/extensionsUsed", json!("all"), "extensionsUsed", "not an array"),
    ];
    for (pointer, value, name, words) in cases {
        let (warnings, loaded) = warnings_of(|| worm().with(pointer, value).load());
        let ignored = loaded.model().ignored();
        let item = ignored.iter().find(|item| item.name() == name);
        let item = item.unwrap_or_else(|| panic!("{pointer}: {ignored:?}"));
        assert!(item.reason().contains(words), "{pointer}: {item}");
        assert!(warnings.contains(&format!("a.glb: ignored {item}")), "{warnings:?}");
        assert_eq!(loaded.primitive(0, 0).positions().len(), 56);
    }
    assert_eq!(warnings_of(|| worm().load()).0, [""; 0]);
}

#[test]
fn what_follows_a_broken_item_keeps_its_meaning() {
    let skin = worm().json["skins"][0].clone();
    let loaded = worm()
        .with("/skins", json!([{}, skin]))
        .with("/nodes/2/skin", json!(1))
        .with("/animations/0", json!(0))
        .with("/meshes/0/primitives/0/targets/0", json!(0))
        .load();
    assert_eq!(loaded.model().nodes()[2].skin(), Some(0));
    assert_eq!(loaded.animation("hop").name(), Some("hop"));
    assert_eq!(loaded.skinned(&Pose::new(loaded.model()))[48], [0.25, 2.125, 0.0]);
}

#[test]
fn skins_that_pass_a_limit_are_left_out() {
    let many = worm().with("/skins/0", json!({"joints": vec![0; 100_000]})).glb();
    for (file, limits) in [
        (worm().glb(), Limits::new().with_dependencies(3)),
        (many, Limits::new().with_decoded_size(4 << 20)),
    ] {
        let mut bench = bench(&file, |builder| builder.limits(limits));
        let handle = bench.load(Request::<Model>::new("a.glb")).unwrap();
        assert!(Loaded { bench, handle }.ignored().contains(&"skin 0"));
    }
}

#[test]
fn the_list_has_an_end() {
    let loaded = worm().with("/cameras", vec![0; 5000].into()).load();
    assert_eq!((loaded.ignored().len(), loaded.ignored()[256]), (257, "more"));
}

#[test]
fn textures_can_be_optional() {
    let optional = GltfSettings::new().optional_textures(true);
    let cut = format!(
        "data:,{}",
        file("t.png")[..50].iter().map(|byte| format!("%{byte:02x}")).collect::<String>()
    );
    for (image, words) in [
        (json!({"uri": "gone.png"}), "no such file"),
        (json!({"uri": "quad.bin"}), "neither"),
        (json!({"uri": "C:\\art\\t.png"}), "drive"),
        (json!({"uri": cut}), "cut short"),
        (json!({"bufferView": 99}), "no buffer view 99"),
    ] {
        let file = Document::open("quad.gltf")
            .with("/images", json!([image, {"uri": "n.png"}]))
            .with("/textures", json!([{"source": 0}, {"source": 1}]))
            .with("/materials/0/emissiveTexture/index", json!(1))
            .glb();
        assert_says(Loaded::new(&file, GltfSettings::new()), words);
        let (warnings, mut loaded) = warnings_of(|| Loaded::new(&file, optional).unwrap());
        assert!(warnings.len() == 1 && warnings[0].contains(words), "{warnings:?}");
        assert_eq!(loaded.ignored(), ["image 0"]);
        let shared = loaded.bench.load(Request::<Image>::new("n.png")).unwrap();
        let material = &loaded.model().materials()[0];
        assert!(material.base_color_texture.is_none());
        assert_eq!(material.emissive_texture.as_ref().unwrap().image, shared.id());
    }
}

#[test]
fn a_missing_texture_appears_when_its_file_does() {
    let pool = framemill::PoolBuilder::new().workers(0).build().unwrap();
    let source =
        MemorySource::new().with("quad.gltf", file("quad.gltf")).with("quad.bin", file("quad.bin"));
    let builder = Assets::builder(&pool).mount("", source.clone());
    let mut assets = builder.loader(GltfLoader::new()).loader(ImageLoader::new()).build();
    let settings = GltfSettings::new().optional_textures(true);
    let quad = assets.load(Request::<Model>::new("quad.gltf").settings(settings));
    assert!(assets.wait(&quad, &mut ()).unwrap().images().is_empty());
    source.insert("t.png", file("t.png"));
    assets.reload("t.png").unwrap();
    assets.wait_until_idle(&mut ()).unwrap();
    assert_eq!(assets.get(&quad).unwrap().images().len(), 1);
}

#[test]
fn an_image_that_nothing_uses_never_fails_a_model() {
    let loaded = Loaded::open("unused-missing-image.gltf");
    assert_eq!((loaded.ignored(), loaded.model().images().len()), (vec!["image 1"], 1));
    let with = |uri| Document::open("unused-missing-image.gltf").with("/images/1/uri", json!(uri));
    assert_eq!(with("n.png").load().model().images().len(), 1);
    assert_eq!(with("data:image/png,oops").load().ignored(), ["image 1"]);
    // An extension may refer to it.
    let extended = |uri| with(uri).with("/extensions/ACME_sky/image", json!(1)).load();
    assert_eq!(extended("n.png").model().images().len(), 2);
    assert_eq!(extended("gone.png").ignored(), ["ACME_sky", "image 1"]);
}

#[test]
fn a_primitive_may_lack_positions_or_normals() {
    let loaded = Loaded::open("no-position.gltf");
    assert_eq!(loaded.ignored(), ["mesh 0: primitive 1"]);
    let empty = loaded.primitive(0, 1);
    assert!(
        empty.positions().is_empty() && empty.normals().is_empty() && empty.indices().is_empty()
    );

    let loaded = Loaded::open("no-normals.gltf");
    assert!(loaded.primitive(0, 0).normals().is_empty());
    assert!(loaded.primitive(0, 0).flat_normals().eq([[0.0, 0.0, 1.0]; 2]));
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    assert_eq!(Loaded::open("duplicate-key.gltf").model().instances().count(), 1);
    let worm = worm();
    let mut text = worm.json.to_string();
    for (member, earlier) in [
        (r#""scenes":"#, r#""scenes":"none","#),
        (r#""mesh":0"#, r#""m\u0065sh":1,"mesh":{"mesh":1,"mesh":"é"} ,"#),
        (r#""baseColorTexture":{"#, r#""baseColorTexture":{"index":5},"#),
        (r#""index":0"#, r#""index":7,"#),
        (r#""minFilter":"#, r#""minFilter":9728,"#),
        (r#""joints":"#, r#""joints":[4],"j\u006fints":[3],"#),
    ] {
        assert!(text.contains(member));
        text = text.replacen(member, &format!("{earlier}{member}"), 1);
    }
    let text = text.replace(r#""joints":[0,1]"#, r#""j\u006Fints":[0.0,1e0]"#);
    let loaded =
        Loaded::new(&glb(text.as_bytes(), &worm.binary), GltfSettings::everything()).unwrap();
    assert_eq!(loaded.model().nodes(), worm.load().model().nodes());
    let texture = loaded.model().materials()[0].base_color_texture.as_ref().unwrap();
    assert_eq!(texture.min_filter, Some(MinFilter::LinearMipmapNearest));
}

#[test]
fn a_loader_with_settings_of_its_own_can_wrap_this_one() {
    struct Wrapper;
    impl Loader for Wrapper {
        type Asset = (u8, Model);

        async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<(u8, Model), BoxError> {
            Ok((cx.settings()?, GltfLoader::new().load(bytes, cx).await?))
        }
    }
    let mut bench = bench(&worm().glb(), |builder| builder.loader(Wrapper));
    let handle = bench.load(Request::<(u8, Model)>::new("a.glb").settings(7_u8)).unwrap();
    assert_eq!(bench.assets.get(&handle).unwrap().0, 7);
}
