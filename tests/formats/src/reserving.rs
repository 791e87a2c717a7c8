//! What the loaders reserve, against what they take from the allocator.

use crate::capped::{kept_by, peak_of};
use crate::data::encodings;
use crate::images::{jpeg, png};
use crate::scaling::{CHARACTERS, gltf, list, tiny_image};
use crate::{Bench, assert_says};
use base64::{Engine, prelude::BASE64_STANDARD};
use framemill::assets::{AssetError, AssetsBuilder, ErrorKind, Limits, Memory, Request};
use framemill::data::DataLoader;
use framemill::gltf::{GltfSettings, Model};
use framemill::image::Image;
use jpeg_encoder::SamplingFactor;
use png::{BitDepth, ColorType};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// What a new manager allocates for its first load, whatever the file.
pub(crate) const MANAGER_BYTES: u64 = 64 << 10;

struct Measured {
    allocated: u64,
    reserved: u64,
    result: Result<(), AssetError>,
}

/// Loads a file, and panics if that allocates more than it reserves.
#[track_caller]
fn measure<T: 'static>(
    path: &str,
    file: &[u8],
    set_up: impl FnOnce(AssetsBuilder) -> AssetsBuilder,
) -> Measured {
    measure_request(path, Request::<T>::new(path), file, set_up)
}

#[track_caller]
fn measure_request<T: 'static>(
    path: &str,
    request: Request<T>,
    file: &[u8],
    set_up: impl FnOnce(AssetsBuilder) -> AssetsBuilder,
) -> Measured {
    let mut bench = Bench::with(&[(path, file)], set_up);
    let (allocated, result) = peak_of(|| bench.load(request));
    // The file is charged too, but it was allocated before the load.
    let reserved = bench.assets.stats().peak.get(Memory::Ram) - file.len() as u64;
    let start = String::from_utf8_lossy(&file[..file.len().min(80)]);
    assert!(allocated <= reserved + MANAGER_BYTES, "{allocated} of {reserved} for {start}");
    Measured { allocated, reserved, result: result.map(drop) }
}

#[track_caller]
fn model(members: &str) -> Measured {
    let request = Request::<Model>::new("a.gltf").settings(GltfSettings::everything());
    measure_request("a.gltf", request, gltf(members).as_bytes(), |builder| builder)
}

#[track_caller]
fn image(file: &[u8]) -> Measured {
    measure::<Image>("a.png", file, |builder| builder)
}

#[track_caller]
fn data<T: DeserializeOwned + Send + Sync + 'static>(path: &str, file: &[u8]) -> Measured {
    measure::<T>(path, file, |builder| {
        builder.loader(DataLoader::<T>::json()).loader(DataLoader::<T>::ron())
    })
}

fn repeated(item: &str, count: usize) -> String {
    list(count, |_| item.into())
}

#[test]
fn every_list_of_a_model_is_reserved_however_it_is_written() {
    // serde also reads a struct from an array, which makes the shortest items.
    let lists = [
        ("materials", "[]"),
        ("materials", "{}"),
        ("m\\u0061terials", "[]"),
        ("nodes", "{}"),
        ("nodes", r#"{"name":"a","children":[0]}"#),
        ("scenes", "[]"),
        ("images", "{}"),
        ("textures", "{}"),
        ("samplers", "{}"),
        ("extensionsRequired", r#""a""#),
        ("meshes", r#"{"primitives":[]}"#),
        ("meshes", r#"[null,[[{"a":0},null,null,null]]]"#),
        ("buffers", r#"["data:,",0]"#),
        ("bufferViews", "[0,0,0,0]"),
        ("skins", "0"),
        ("cameras", "0"),
        ("animations", "0"),
        ("animations", r#"{"channels":[0]}"#),
        ("nodes", r#"{"extras":0}"#),
        ("samplers", r#"{"name":""}"#),
        ("materials", r#"{"extensions":{"a":{"Texture":{"index":0}}}}"#),
        ("scenes", r#"{"nodes":[],"nodes":[]}"#),
        ("accessors", r#"[0,0,0,true,0,"",null]"#),
    ];
    for (name, item) in lists {
        // One more than a power of two leaves a vector at its emptiest.
        model(&format!(r#""{name}":{}"#, repeated(item, 4097)));
    }
    let images = list(2000, |index| format!(r#"{{"uri":"{index}.png"}}"#));
    let textures = list(2000, |index| format!(r#"{{"source":{index}}}"#));
    let materials = list(2000, |index| format!(r#"{{"normalTexture":{{"index":{index}}}}}"#));
    let members = format!(r#""images":{images},"textures":{textures},"materials":{materials}"#);
    assert_says(model(&members).result, "no such file");
}

#[test]
fn long_strings_in_a_model_are_reserved_and_not_quoted_whole() {
    let places = [
        r#""scene":"@""#,
        r#""extensionsRequired":["@"]"#,
        r#""nodes":[{"name":"@"}]"#,
        r#""materials":[{"name":"@"}]"#,
        r#""materials":[{"alphaMode":"@"}]"#,
        r#""meshes":[{"name":"@","primitives":[]}]"#,
        r#""meshes":[{"primitives":[{"attributes":{"POSITION":0}}]}],
           "accessors":[{"componentType":5126,"count":1,"type":"@"}]"#,
        r#""images":[{"uri":"@.png"}]"#,
        r#""buffers":[{"uri":"@","byteLength":1}]"#,
        r#""buffers":[{"uri":"data:@,","byteLength":0}]"#,
        r#""buffers":[{"uri":"data:,%20@","byteLength":1}]"#,
        r#""buffers":[{"uri":"data:;base64,@","byteLength":1}]"#,
        r#""buffers":[{"uri":"data:;base64,%20@","byteLength":1}]"#,
        r#""@":0"#,
        r#""@":0,"@":0,"scenes":0,"scenes":[]"#,
        r#""extras":"@""#,
        r#""extensionsUsed":["@"]"#,
        r#""nodes":[{"extensions":{"@":"@"}}]"#,
        r#""scenes":[{"name":"@"}]"#,
        r#""animations":[{"name":"@","channels":[]}]"#,
        r#""materials":[{"extensions":{"a":{"@Texture":{}}}}]"#,
        r#""meshes":[{"primitives":[{"attributes":{"POSITION":0,"@":0},"targets":[{"@":1}]}]}],
           "accessors":[{"componentType":5126,"count":1,"type":"VEC3"}]"#,
    ];
    for place in places {
        for letter in ["A", "\u{7f}", "\\b"] {
            let result = model(&place.replace('@', &letter.repeat(1 << 16))).result;
            // The manager's own error for an invalid name carries that name as its path.
            let error = result.err().filter(|error| error.root().kind() != ErrorKind::InvalidName);
            assert!(error.is_none_or(|error| error.to_string().len() < 20_000), "{place}");
        }
    }
}

#[test]
fn copies_of_a_models_text_are_reserved() {
    let extras = repeated("1e9\n", 50_000);
    for file in
        encodings(&gltf(&format!(r#""extras":{extras},"nodes":[{{"children":[1.0]}},{{}}]"#)))
    {
        measure::<Model>("a.gltf", &file, |builder| builder).result.unwrap();
    }
    let zero = format!("0.{}", "0".repeat(100_000));
    model(&format!(r#""scene":{zero},"scenes":[{{}}]"#)).result.unwrap();
    model(&format!(r#""extras":{}"#, "[".repeat(300_000))).result.unwrap_err();
}

#[test]
fn accessors_with_little_or_no_data_are_reserved() {
    let part = r#"{"attributes":{"POSITION":0,"NORMAL":0,"COLOR_0":0},"mode":6}"#;
    let members = format!(
        r#""buffers":[{{"uri":"data:,{}","byteLength":12}}],
        "bufferViews":[{{"buffer":0,"byteLength":12}}],
        "accessors":[{{"componentType":5126,"type":"VEC3","count":9000,"sparse":{{"count":1,
            "indices":{{"bufferView":0,"componentType":5121}},"values":{{"bufferView":0}}}}}}],
        "meshes":{}"#,
        "%00".repeat(12),
        repeated(&format!(r#"{{"primitives":[{part},{part}]}}"#), 3),
    );
    let Measured { allocated, reserved, result } = model(&members);
    result.unwrap();
    assert!(reserved < allocated + allocated / 4, "{allocated} of {reserved}");
}

#[test]
fn all_that_a_character_has_is_reserved_and_then_charged() {
    for members in CHARACTERS {
        let members = members(3000);
        model(&members).result.unwrap();

        let mut bench = Bench::new(&[("a.gltf", gltf(&members).as_bytes())]);
        let request = Request::<Model>::new("a.gltf").settings(GltfSettings::everything());
        let (kept, _model) = kept_by(|| bench.load(request).unwrap());
        let stats = bench.assets.stats();
        let charged = stats.charged.get(Memory::Ram);
        // The manager's records of the parts are not charged.
        let records = MANAGER_BYTES + 2048 * stats.resident as u64;
        assert!(
            charged <= kept && kept <= charged + records,
            "{charged} for {kept}: {}",
            &members[..80]
        );
    }
}

#[test]
fn working_memory_is_reserved_once_for_all_images() {
    let tiny = model(&format!(r#""images":{}"#, repeated(&tiny_image(), 500)));
    tiny.result.unwrap();
    assert!(tiny.reserved < 2 << 20, "{}", tiny.reserved);

    // These files are as large as their pixels, and each is freed once it has been decoded.
    let noise = crate::Random(0).bytes(64 * 64 * 4);
    let file = BASE64_STANDARD.encode(png([64, 64], ColorType::Rgba, BitDepth::Eight, &noise));
    let item = format!(r#"{{"uri":"data:image/png;base64,{file}"}}"#);
    let Measured { allocated, reserved, result } =
        model(&format!(r#""images":{}"#, repeated(&item, 50)));
    result.unwrap();
    assert!(reserved < 2 * allocated, "{allocated} of {reserved}");
}

#[test]
fn a_strict_budget_stops_a_parse_before_it_is_passed() {
    const BUDGET: u64 = 4 << 20;
    let strict = |builder: AssetsBuilder| builder.budget(Memory::Ram, BUDGET).strict_budget(true);
    let arrays = repeated("[]", 200_000);
    let materials = gltf(&format!(r#""materials":{arrays}"#));
    let with_json = |builder| strict(builder).loader(DataLoader::<Value>::json());
    let with_ron = |builder| strict(builder).loader(DataLoader::<Value>::ron());
    for Measured { allocated, result, .. } in [
        measure::<Model>("a.gltf", materials.as_bytes(), strict),
        measure::<Value>("a.json", arrays.as_bytes(), with_json),
        measure::<Value>("a.ron", arrays.as_bytes(), with_ron),
    ] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::OverBudget);
        assert!(allocated <= BUDGET, "{allocated}");
    }
}

#[test]
fn a_value_just_under_the_decoded_size_limit_loads() {
    // The vector's last growth holds 256 KiB beside 512.
    let file = repeated("0", 40_000);
    let load = |limit| {
        let limits = Limits::new().with_decoded_size(limit);
        let set_up =
            |builder: AssetsBuilder| builder.limits(limits).loader(DataLoader::<Vec<u64>>::json());
        measure::<Vec<u64>>("a.json", file.as_bytes(), set_up).result
    };
    load(770 << 10).unwrap();
    assert_eq!(load(760 << 10).unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn a_pngs_metadata_is_reserved() {
    let plain = png([1, 1], ColorType::Rgb, BitDepth::Eight, &[1, 2, 3]);
    let (header, rest) = plain.split_at(33);
    for name in [b"eXIf", b"tEXt", b"iCCP", b"prVt"] {
        let length = (1_u32 << 20) + 1;
        let body = [&name[..], &vec![b'a'; length as usize]].concat();
        let chunk = [&length.to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()];
        let file = [header, &chunk.concat(), &chunk.concat(), rest].concat();
        image(&file).result.unwrap();
        assert_says(image(&file[..600_000]).result, "cut short");
    }
}

#[test]
fn a_jpegs_metadata_is_reserved() {
    let plain = jpeg(8, jpeg_encoder::ColorType::Luma, &[0; 64], true, SamplingFactor::F_1_1);
    let extended_xmp = [&b"http://ns.adobe.com/xmp/extension/\0"[..], &[0; 32], &[0, 99, 0, 0]];
    let kinds: [(u8, &[u8]); 8] = [
        (0xe1, b"Exif\0\0"),
        (0xe1, b"http://ns.adobe.com/xap/1.0/\0"),
        (0xe1, &extended_xmp.concat()),
        (0xe2, b"ICC_PROFILE\0"),
        (0xe2, b"MPF\0"),
        (0xe2, b"urn:iso:std:iso:ts:21496:-1\0"),
        (0xed, b"Photoshop 3.0\0"),
        (0xfe, b""),
    ];
    let mut segments = Vec::new();
    for (marker, name) in kinds {
        let mut segment = [&[0xff, marker, 0xff, 0xf0], name].concat();
        segment.resize(2 + 0xfff0, 1);
        segments.extend(segment.repeat(30));
    }
    let last_scan = plain.windows(2).rposition(|marker| marker == [0xff, 0xda]).unwrap();
    for at in [2, last_scan] {
        let measured = image(&[&plain[..at], &segments, &plain[at..]].concat());
        measured.result.unwrap();
        assert!(measured.reserved < 2 << 20, "{}", measured.reserved);
    }
}

#[test]
fn images_of_extreme_shapes_are_reserved() {
    for size in [[40_000, 1], [20_000, 9], [1, 40_000]] {
        let samples = vec![7; size[0] as usize * size[1] as usize * 8];
        image(&png(size, ColorType::Rgba, BitDepth::Sixteen, &samples)).result.unwrap();
    }
    for [width, height] in [[4000, 1], [1, 4000]] {
        for sampling in [SamplingFactor::F_1_1, SamplingFactor::F_2_2, SamplingFactor::F_2_4] {
            for is_progressive in [false, true] {
                let mut file = Vec::new();
                let mut encoder = jpeg_encoder::Encoder::new(&mut file, 50);
                encoder.set_progressive(is_progressive);
                encoder.set_sampling_factor(sampling);
                encoder.encode(&[7; 12_000], width, height, jpeg_encoder::ColorType::Rgb).unwrap();
                image(&file);
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wide {
    _matrices: [[f64; 16]; 4],
}

#[derive(Deserialize)]
enum Command {
    Wait,
    Walk(#[allow(dead_code)] Vec<u64>),
    Place { _at: Box<Wide> },
}

#[test]
fn values_far_larger_than_their_text_are_reserved() {
    fn both<T: DeserializeOwned + Send + Sync + 'static>(json: &str, ron: &str) {
        for (path, file) in [("a.json", json), ("a.ron", ron)] {
            let Measured { allocated, reserved, result } = data::<T>(path, file.as_bytes());
            result.unwrap();
            assert!(reserved < 8 * allocated, "{allocated} of {reserved} for {}", &file[..40]);
        }
    }
    const COUNT: usize = 8193;
    let of = |item: &str| repeated(item, COUNT);
    both::<Vec<u64>>(&of("0"), &of("0"));
    both::<Vec<Vec<u64>>>(&of("[0]"), &of("[0]"));
    both::<Vec<Wide>>(&of("{}"), &of("()"));
    both::<Vec<Option<Box<Wide>>>>(&of("{}"), &of("Some(())"));
    both::<Vec<Command>>(&of(r#"{"Walk":[0]}"#), &of("Walk([0])"));
    both::<Vec<Command>>(&of(r#"{"Place":{"_at":{}}}"#), &of("Place(_at:())"));
    both::<Value>(&of(r#"{"a":0}"#), &of(r#"{"a":0}"#));
    both::<Vec<BTreeSet<u64>>>(&of("[0]"), &of("[0]"));

    // A hash table has just doubled at this many items.
    let numbers = list(7169, |index| index.to_string());
    both::<HashSet<u64>>(&numbers, &numbers);
    let entries = list(7169, |index| format!(r#""{index}":[]"#));
    let entries = format!("{{{}}}", &entries[1..entries.len() - 1]);
    both::<HashMap<String, Vec<u8>>>(&entries, &entries);
    both::<BTreeMap<String, Vec<u8>>>(&entries, &entries);
}

#[test]
fn long_strings_in_data_are_reserved_and_not_quoted_whole() {
    for path in ["a.json", "a.ron"] {
        for letter in ["a", "\u{7f}", "\\n", "a\\n"] {
            let text = format!("\"{}\"\n", letter.repeat(1 << 17));
            for file in &encodings(&text)[..2] {
                data::<String>(path, file).result.unwrap();
                let error = data::<u32>(path, file).result.unwrap_err().to_string();
                assert!(error.len() < 4096 && error.contains("line 1, column"));
                let error = data::<Command>(path, file).result.unwrap_err().to_string();
                assert!(error.len() < 4096);
            }
        }
    }
}

#[test]
fn an_ordinary_data_file_reserves_a_few_times_its_length() {
    #[derive(Deserialize)]
    struct Monster {
        _name: String,
        _health: u32,
    }
    let json = repeated(r#"{"_name": "a cave troll", "_health": 40}"#, 1000);
    let ron = repeated(r#"(_name: "a cave troll", _health: 40)"#, 1000);
    for (path, file) in [("a.json", json), ("a.ron", ron)] {
        let measured = data::<Vec<Monster>>(path, file.as_bytes());
        measured.result.unwrap();
        assert!(measured.reserved < 6 * file.len() as u64, "{path}: {}", measured.reserved);
    }
}

#[test]
fn the_digits_of_a_long_number_are_reserved() {
    // Just over a power of two, the parser's buffer has doubled for the last few digits.
    let text = format!("0.{}", "1".repeat((1 << 18) + 100));
    let Measured { allocated, result, .. } = data::<f64>("a.json", text.as_bytes());
    result.unwrap();
    let limits = Limits::new().with_decoded_size(allocated / 2);
    let set_up = |builder: AssetsBuilder| builder.limits(limits).loader(DataLoader::<f64>::json());
    let result = measure::<f64>("a.json", text.as_bytes(), set_up).result;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn the_copy_of_an_untidy_jpeg_is_reserved() {
    let plain = jpeg(8, jpeg_encoder::ColorType::Luma, &[0; 64], true, SamplingFactor::F_1_1);
    let file = [&plain[..2], &vec![0; 2 << 20], &plain[2..plain.len() - 2]].concat();
    image(&file).result.unwrap();
}
