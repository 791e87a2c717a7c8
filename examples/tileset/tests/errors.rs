//! What is refused, and that the message names the file, the tile and the cause.

use super::fixtures::{MIB, Site, Square, b3dm, glb, tileset, with};
use serde_json::json;

const ALL: Square = Square(0.0, 0.0, 64.0);

#[track_caller]
fn assert_names(message: &str, parts: &[&str]) {
    println!("{message}");
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

#[test]
fn bad_tiles() {
    let huge = json!([1e308, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]);
    let by_rows = json!([1, 0, 0, 5, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]);
    let cases = [
        ("boundingVolume", json!({ "region": [0, 0, 1, 1, 0, 9] }), "`region`"),
        ("boundingVolume", json!({ "box": [0, 0, 0] }), "`box` has 3 numbers"),
        ("boundingVolume", json!({ "sphere": [0, 0, 0, 1, 1] }), "`sphere` has 5 numbers"),
        ("boundingVolume", json!({ "sphere": [0, 0, 0, -1] }), "negative radius"),
        ("boundingVolume", json!({ "sphere": [0, 0, null, 1] }), "sphere[2]"),
        ("boundingVolume", json!({ "sphere": [0, 0, 0, "TOO LARGE"] }), "out of range"),
        ("boundingVolume", json!({}), "no `box` or `sphere`"),
        ("transform", json!([1, 0, 0]), "`transform` has 3 numbers"),
        ("transform", huge, "not finite"),
        ("transform", by_rows, "not affine"),
        ("geometricError", json!(-1), "negative"),
        ("refine", json!("MERGE"), "MERGE"),
        ("implicitTiling", json!({}), "implicit tiling"),
        ("extensions", json!({ "3DTILES_implicit_tiling": {} }), "implicit tiling"),
        ("viewerRequestVolume", json!({}), "viewerRequestVolume"),
        ("content", json!({}), "no `uri`"),
        ("content", json!({ "uri": "data:model/gltf-binary;base64,AAAA" }), "`data:`"),
        ("content", json!({ "uri": "https://example.invalid/a.glb" }), "URL scheme"),
        ("contents", json!([]), "both"),
    ];
    let site = Site::new(1);
    for (key, value, cause) in cases {
        let mut root = site.quadtree(ALL, 1);
        root["children"][2][key] = value;
        site.write("bad.json", tileset(root).to_string().replace("\"TOO LARGE\"", "1e999"));
        let error = site.run("bad.json", MIB).unwrap_err();
        assert_names(&error, &["bad.json", "root.children[2]", cause]);
    }
}

#[test]
fn bad_first_files() {
    let site = Site::new(1);
    let good = tileset(site.model(ALL));
    let deep = format!(r#"{{"root":{}"#, r#"{"children":["#.repeat(100_000));
    let cases = [
        (with(good.clone(), "extensionsRequired", vec!["EXT_x"]).to_string(), "EXT_x"),
        (with(good.clone(), "asset", json!({ "version": "7" })).to_string(), "version 7"),
        (with(good.clone(), "root", site.model(ALL)).to_string(), "`refine` is missing"),
        (format!("{good}}}"), "trailing"),
        (deep, "recursion limit"),
        ("glTF".into(), "it is a model"),
        (String::new(), "empty"),
    ];
    for (text, cause) in cases {
        site.write("bad.json", text);
        assert_names(&site.run("bad.json", MIB).unwrap_err(), &["bad.json", cause]);
    }
    assert_names(&site.run("absent.json", MIB).unwrap_err(), &["absent.json"]);
    assert_names(&site.run("", MIB).unwrap_err(), &["it is a folder"]);
}

#[test]
fn bad_content_leaves_its_parent_in_place() {
    let model = glb(1);
    let mut old_model = model.clone();
    old_model[4] = 1;
    let mut long_tables = b3dm(&model);
    long_tables[12..28].fill(0xff);
    let region = with(ALL.empty(), "boundingVolume", json!({ "region": [0, 0, 1, 1, 0, 9] }));
    let cases = [
        (None, "no such file"),
        (Some(b"pnts....".to_vec()), "pnts"),
        (Some(b"i3dm....".to_vec()), "i3dm"),
        (Some(b"cmpt....".to_vec()), "cmpt"),
        (Some(b"<html>".to_vec()), "not GLB, b3dm"),
        (Some(br#"{"asset":{"version":"2.0"}}"#.to_vec()), "convert it to GLB"),
        (Some(b3dm(&old_model)), "glTF 1.0"),
        (Some(old_model), "glTF 1.0"),
        (Some(model[..model.len() - 9].to_vec()), "cut short"),
        (Some(b3dm(&model)[..90].to_vec()), "cut short"),
        (Some(b"b3dm".to_vec()), "cut short"),
        (Some(long_tables), "wrong lengths"),
        (Some(tileset(region).to_string().into_bytes()), "`region`"),
    ];
    for (bytes, cause) in cases {
        let site = Site::new(1);
        if let Some(bytes) = bytes {
            site.write("bad.bin", bytes);
        }
        let mut root = site.quadtree(ALL, 2);
        root["children"][1]["children"][3]["content"]["uri"] = "bad.bin".into();
        let report = site.tour(root, MIB);
        assert_eq!((report.leaves_drawn, report.holes, report.errors.len()), (12, 0, 1), "{cause}");
        let tile = "tileset.json: root.children[1].children[3]";
        assert_names(&report.errors[0], &[tile, "bad.bin", cause]);
    }
}

#[test]
fn tilesets_that_contain_themselves() {
    let site = Site::new(1);
    let moved = json!([1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 1]);
    site.write_tileset("self.json", ALL.naming("./self.json?again"));
    site.write_tileset("a.json", with(ALL.naming("b/b.json"), "transform", moved));
    site.write_tileset("b/b.json", with(ALL.empty(), "children", vec![ALL.naming("../a.json")]));
    assert_names(&site.run("self.json", MIB).unwrap_err(), &["self.json contains itself"]);
    let error = site.run("a.json", MIB).unwrap_err();
    assert_names(&error, &["b.json: root.children[0]", "a.json contains itself"]);
}

#[test]
fn nesting_that_is_too_deep_or_has_children_beside_it() {
    let site = Site::new(1);
    for level in 0..200 {
        site.write_tileset(&format!("{level}.json"), ALL.naming(&format!("{}.json", level + 1)));
    }
    site.write_tileset("200.json", site.model(ALL));
    assert_names(&site.run("0.json", MIB).unwrap_err(), &["levels deep"]);
    let deepest = site.run("75.json", MIB).unwrap();
    assert_eq!((deepest.leaves_drawn, deepest.errors.len()), (1, 0), "{deepest:?}");

    site.write_tileset("both.json", with(ALL.naming("200.json"), "children", vec![ALL.empty()]));
    assert_names(&site.run("both.json", MIB).unwrap_err(), &["both.json: root", "`children`"]);
}
