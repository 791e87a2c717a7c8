//! JSON and RON.

use crate::{Bench, Random, assert_says};
use framemill::assets::{AssetError, Memory, Request, Size};
use framemill::data::DataLoader;
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
struct Monster {
    name: String,
    health: u32,
}

/// A text as editors on Windows and elsewhere save it.
pub(crate) fn encodings(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    [
        text.into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(text, u16::to_le_bytes),
        windows.into(),
    ]
}

fn load(path: &str, file: &[u8]) -> Result<Monster, AssetError> {
    let mut bench = Bench::with(&[(path, file)], |builder| {
        let json = DataLoader::<Monster>::json().extension("monster");
        builder.loader(json).loader(DataLoader::<Monster>::ron())
    });
    let handle = bench.load(Request::<Monster>::new(path))?;
    Ok(bench.assets.get(&handle).unwrap().clone())
}

#[test]
fn every_encoding_gives_the_same_value() {
    let (json, ron) = (
        "{\n\"name\": \"Örk 🗡\",\n\"health\": 7}\n",
        "// An orc\n(name: \"Örk 🗡\",\nhealth: 7,)\n",
    );
    for (path, text) in [("a.JSON", json), ("a.monster", json), ("a.ron", ron)] {
        for file in encodings(text) {
            assert_eq!(load(path, &file).unwrap(), Monster { name: "Örk 🗡".into(), health: 7 });
        }
    }
}

#[test]
fn errors_give_file_line_and_column() {
    for file in encodings("{\n\"name\": \"ééé\", ?}") {
        assert_says(load("a.json", &file), "a.json: line 2, column 16: key must be a string");
    }
    for file in encodings("(\nname: \"ééé\", health: ?)") {
        assert_says(load("a.ron", &file), "a.ron: line 2, column 2");
    }
    assert_says(load("a.json", b"{\"name\": \"x\"}"), "line 1, column 13: missing field `health`");
    assert_says(load("a.json", b"{\"name\": \"caf\xe9\"}"), "line 1");
    assert_says(load("a.json", b""), "a.json: the file is empty");
    assert_says(load("a.ron", b""), "the file is empty");
    for (text, words) in [
        ("// An orc\n{}", "no comments"),
        ("{\"name\": \"é\", /* old */}", "no comments"),
        ("{\"health\": NaN}", "no NaN or Infinity"),
        ("{\"health\": -Infinity}", "no NaN or Infinity"),
        ("```json\n{}\n```", "Markdown fence"),
    ] {
        assert_says(load("a.json", text.as_bytes()), words);
    }
}

#[test]
fn deep_nesting_is_an_error() {
    let file = "[".repeat(100_000);
    let mut bench =
        Bench::with(&[("a.json", file.as_bytes()), ("a.ron", file.as_bytes())], |builder| {
            builder
                .loader(DataLoader::<serde_json::Value>::json())
                .loader(DataLoader::<serde_json::Value>::ron())
        });
    for path in ["a.json", "a.ron"] {
        assert_says(bench.load(Request::<serde_json::Value>::new(path)), "recursion limit");
    }
}

#[test]
fn a_value_is_charged_as_measured() {
    let loader = DataLoader::<Vec<u64>>::json().measure(|list| Size::ram(8 * list.len() as u64));
    let mut bench = Bench::with(&[("a.json", b"[1, 2, 3]")], |builder| builder.loader(loader));
    let _list = bench.load(Request::<Vec<u64>>::new("a.json")).unwrap();
    assert_eq!(bench.assets.stats().charged.get(Memory::Ram), 24);
}

/// The loader stands between the parser and the type, and must change nothing that they say.
#[test]
fn every_way_that_serde_reads_a_type_works() {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
    struct Id(u8);
    #[derive(Debug, PartialEq, serde::Deserialize)]
    enum Plain {
        Unit,
        Pair(char, i8),
    }
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Door { width: f32 },
    }
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(u8),
        Plain(Plain),
    }
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Flat {
        #[serde(flatten)]
        monster: Monster,
    }
    type All = (BTreeMap<Id, Option<bool>>, [Plain; 2], Tagged, Vec<Untagged>, Flat);

    let json = r#"[{"1": true, "2": null}, ["Unit", {"Pair": ["a", -1]}], {"kind": "Door", "width": 2},
        [3, {"Pair": ["b", 0]}], {"name": "orc", "health": 7}]"#;
    let ron = r#"({Id(1): Some(true), Id(2): None}, (Unit, Pair('a', -1)), (kind: "Door", width: 2.0),
        [3, Pair('b', 0)], {"name": "orc", "health": 7})"#;
    let expected: All = (
        [(Id(1), Some(true)), (Id(2), None)].into(),
        [Plain::Unit, Plain::Pair('a', -1)],
        Tagged::Door { width: 2.0 },
        vec![Untagged::Number(3), Untagged::Plain(Plain::Pair('b', 0))],
        Flat { monster: Monster { name: "orc".into(), health: 7 } },
    );
    for (path, text) in [("a.json", json), ("a.ron", ron)] {
        let mut bench = Bench::with(&[(path, text.as_bytes())], |builder| {
            builder.loader(DataLoader::<All>::json()).loader(DataLoader::<All>::ron())
        });
        let handle = bench.load(Request::<All>::new(path)).unwrap();
        assert_eq!(bench.assets.get(&handle), Some(&expected));
    }
}

fn parse<T>(path: &str, text: &str) -> Result<T, AssetError>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    let mut bench = Bench::with(&[(path, text.as_bytes())], |builder| {
        builder.loader(DataLoader::<T>::json()).loader(DataLoader::<T>::ron())
    });
    let handle = bench.load(Request::<T>::new(path))?;
    Ok(bench.assets.get(&handle).unwrap().clone())
}

#[test]
fn floats_keep_every_bit() {
    let random = &mut Random(0);
    let mut any_bits = || (0..4).fold(0, |high, _| high << 16 | random.below(1 << 16) as u64);
    let bits: Vec<u64> = (0..2000).map(|_| any_bits()).collect();
    let doubles: Vec<_> =
        bits.iter().map(|&b| f64::from_bits(b)).filter(|x| x.is_finite()).collect();
    let singles: Vec<_> =
        bits.iter().map(|&b| f32::from_bits(b as u32)).filter(|x| x.is_finite()).collect();
    for path in ["a.json", "a.ron"] {
        assert!(parse::<Vec<f64>>(path, &format!("{doubles:?}")).unwrap() == doubles, "{path}");
        assert!(parse::<Vec<f32>>(path, &format!("{singles:?}")).unwrap() == singles, "{path}");
    }
}

#[test]
fn values_nest_128_deep() {
    #[derive(Clone, serde::Deserialize)]
    enum Tree {
        Leaf,
        Node { _child: Box<Tree> },
        Pair(#[allow(dead_code)] u8, #[allow(dead_code)] Box<Tree>),
    }
    let nested = |depth: usize, open: &str, leaf: &str, close: &str| {
        [&open.repeat(depth), leaf, &close.repeat(depth)].concat()
    };
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        for path in ["a.json", "a.ron"] {
            parse::<serde_json::Value>(path, &nested(128, open, "0", close)).unwrap();
        }
        let too_deep = nested(129, open, "0", close);
        assert_says(parse::<serde_json::Value>("a.json", &too_deep), "recursion limit exceeded");
    }
    for open in ["Node(_child:", "Pair(0,"] {
        parse::<Tree>("a.ron", &nested(128, open, "Leaf", ")")).unwrap();
        let too_deep = nested(129, open, "Leaf", ")");
        assert_says(parse::<Tree>("a.ron", &too_deep), "recursion limit exceeded");
    }
    // The limit must come before the end of the stack, whatever nests and even if it is skipped.
    for (open, close) in [("Some(", ")"), ("(", ",)"), ("(a:", ")"), ("A(", ")"), ("{0:", "}")] {
        let text = nested(1000, open, "0", close);
        assert!(parse::<serde_json::Value>("a.ron", &text).is_err());
        assert_says(parse::<Monster>("a.ron", &format!("(other: {text})")), "recursion limit");
    }
}
