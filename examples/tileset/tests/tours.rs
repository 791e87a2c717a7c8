//! Whole tours of good tilesets.

use super::fixtures::{MIB, Site, Square, b3dm, tileset, with};
use crate::tour::Report;
use framemill::streaming::Refine;
use serde_json::{Value, json};

const ALL: Square = Square(0.0, 0.0, 1024.0);

#[track_caller]
fn assert_complete(report: &Report, leaves: usize, budget: u64) {
    println!("{report:?}");
    assert!(report.errors.is_empty() && report.warnings.is_empty());
    assert_eq!((report.leaves_drawn, report.leaves_missed, report.holes), (leaves, 0, 0));
    assert!(report.peak_bytes <= budget);
}

/// Scales, turns a quarter about z, and then moves.
fn turned(scale: f64, [x, y, z]: [f64; 3]) -> Value {
    json!([0, scale, 0, 0, -scale, 0, 0, 0, 0, 0, scale, 0, x, y, z, 1])
}

#[test]
fn a_quadtree_of_several_times_the_budget() {
    // 85 models of 48 kB are four times this.
    let budget = MIB;
    for refine in ["REPLACE", "ADD"] {
        let site = Site::new(1000);
        let report = site.tour(with(site.quadtree(ALL, 3), "refine", refine), budget);
        assert_complete(&report, 64, budget);
        assert!(report.evictions > 0 && report.peak_bytes > budget / 2);
    }
}

#[test]
fn a_budget_with_room_for_little_more_than_the_way_to_one_leaf() {
    // That way takes the root and four tiles at each level: 13 models of 48 kB.
    let budget = 800_000;
    let site = Site::new(1000);
    assert_complete(&site.tour(site.quadtree(ALL, 3), budget), 64, budget);
}

#[test]
fn nothing_is_evicted_from_an_ample_budget() {
    let site = Site::new(1000);
    let report = site.tour(site.quadtree(ALL, 2), 64 * MIB);
    assert_complete(&report, 16, 64 * MIB);
    assert_eq!(report.evictions, 0);
    assert!(report.peak_bytes >= 21 * 48_000, "the decoded meshes are charged");
}

#[test]
fn the_root_stays_when_nothing_else_fits() {
    let site = Site::new(1000);
    let report = site.tour(site.quadtree(ALL, 2), 140_000);
    assert_eq!((report.leaves_drawn, report.leaves_missed, report.holes), (0, 16, 0));
    assert!(report.peak_bytes <= 140_000 && report.errors.is_empty(), "{report:?}");
}

#[test]
fn a_root_that_does_not_fit_is_reported() {
    let site = Site::new(1000);
    let report = site.tour(site.quadtree(ALL, 1), 1000);
    assert_eq!(report.holes, 0);
    assert!(report.warnings[0].contains("within the budget"), "{report:?}");
}

#[test]
fn an_empty_root_over_more_leaves_than_fit() {
    // Six leaves of 480 kB, and the file that one of them is decoded from.
    let budget = 3_300_000;
    for refine in ["REPLACE", "ADD"] {
        let site = Site::new(10_000);
        let leaves: Vec<_> = ALL.split(8).map(|square| site.model(square)).collect();
        let root = with(with(ALL.empty(), "children", leaves), "refine", refine);
        let report = site.tour(root, budget);
        assert_complete(&report, 64, budget);
        assert!(report.evictions > 0);
    }
}

#[test]
fn a_leaf_that_cannot_fit_under_an_empty_root_is_a_hole() {
    let site = Site::new(10_000);
    let report = site.tour(with(ALL.empty(), "children", vec![site.model(ALL)]), 100_000);
    assert_eq!((report.leaves_drawn, report.holes), (0, 1));
}

#[test]
fn empty_tiles_in_the_middle_and_at_the_bottom() {
    for refine in ["REPLACE", "ADD"] {
        for error in [0, 16] {
            let site = Site::new(1000);
            let group = |square: Square| {
                let mut children: Vec<_> = square.split(2).map(|s| site.quadtree(s, 1)).collect();
                children[3] = square.empty();
                with(with(square.empty(), "children", children), "geometricError", error)
            };
            let root = with(site.model(ALL), "children", Value::from_iter(ALL.split(2).map(group)));
            assert_complete(&site.tour(with(root, "refine", refine), 3 * MIB / 2), 48, 3 * MIB / 2);
        }
    }
}

#[test]
fn refine_is_inherited_until_a_tile_gives_its_own() {
    let site = Site::new(1000);
    let mut root = with(site.quadtree(ALL, 3), "refine", "ADD");
    root["children"][1]["refine"] = "REPLACE".into();
    root["children"][1]["children"][2]["refine"] = "ADD".into();

    let tiles = site.survey(root.clone()).tiles;
    let replacing = tiles.iter().filter(|tile| tile.refine == Refine::Replace);
    assert_eq!(replacing.count(), 21 - 5);
    assert_complete(&site.tour(root, MIB), 64, MIB);
}

#[test]
fn transforms_compose_through_nested_tilesets() {
    let site = Site::new(1);
    let ball = json!({ "boundingVolume": { "sphere": [1, 0, 0, 0.5] }, "geometricError": 1 });
    let mut inner = tileset(with(ball, "transform", turned(3.0, [10.0, 0.0, 0.0])));
    inner["root"].as_object_mut().unwrap().remove("refine");
    site.write("inner.json", inner.to_string());
    let link = with(ALL.naming("inner.json"), "transform", turned(2.0, [0.0, 0.0, 7.0]));
    let root = with(with(ALL.empty(), "children", vec![link]), "refine", "ADD");
    let tiles = site.survey(with(root, "transform", turned(1.0, [6_378_137.125, 0.0, 0.0]))).tiles;

    // The centre goes from (1, 0, 0) to (10, 3, 0), to (-6, 20, 7), and then to (-20, -6, 7).
    assert_eq!(tiles[2].bounds.min().to_f64(), [6_378_114.125, -9.0, 4.0]);
    assert_eq!(tiles[2].bounds.max().to_f64(), [6_378_120.125, -3.0, 10.0]);
    assert_eq!((tiles[2].error, tiles[2].refine), (6.0, Refine::Add));
    assert_eq!(tiles[0].bounds.min().to_f64(), [6_377_113.125, 0.0, -1.0]);
}

#[test]
fn nested_tilesets_of_small_tiles_on_a_globe() {
    // The leaves are 25 cm wide, where one `f32` is 50 cm from the next.
    let mut site = Site::new(1000);
    site.content = b3dm(&site.content);
    let unit = Square(0.0, 0.0, 1.0);
    let mut links = Vec::new();
    for (index, Square(x, y, _)) in Square(0.0, 0.0, 2.0).split(2).enumerate() {
        // Each has its own files, which it is turned and scaled to fit into the unit square.
        let own = Square(0.0, -8.0 * index as f64 - 8.0, 8.0);
        let transform = turned(0.125, [-(index as f64), 0.0, 0.0]);
        let name = format!("part{index}");
        site.write_tileset(&name, with(site.quadtree(own, 2), "transform", transform));
        let moved = json!([1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, x, y, 0, 1]);
        links.push(with(unit.naming(&name), "transform", moved));
    }
    let root = with(site.model(Square(0.0, 0.0, 2.0)), "children", links);
    let root = with(root, "transform", turned(1.0, [6_378_137.0, 0.0, 0.0]));
    let report = site.tour(root, MIB);
    assert_complete(&report, 64, MIB);
    assert!(report.evictions > 0);
}

#[test]
fn one_tileset_nested_in_several_places() {
    let site = Site::new(1);
    site.write_tileset("house.json", site.quadtree(Square(0.0, 0.0, 8.0), 1));
    let link = |x| {
        let transform = turned(1.0, [x, 0.0, 0.0]);
        with(Square(0.0, 0.0, 8.0).naming("house.json"), "transform", transform)
    };
    site.write_tileset("street.json", with(ALL.empty(), "children", vec![link(8.0), link(900.0)]));
    assert_complete(&site.tour(ALL.naming("street.json"), MIB), 8, MIB);
}

#[test]
fn uris_and_contents_in_every_form() {
    let site = Site::new(1);
    for name in ["a/b/café 1.glb", "a/b/bare", "a/b/model.json", "up.glb"] {
        site.write(name, &site.content);
    }
    site.write("a/b/wrapped.glb", b3dm(&site.content));
    site.write_tileset("a/b/c/tileset.b3dm", ALL.naming("../bare"));
    let uris = ["caf%C3%A9%201.glb?v=2#x", "café 1.glb", "bare", "./model.json", "wrapped.glb"];
    let mut children = uris.map(|uri| ALL.naming(uri)).to_vec();
    children.push(ALL.naming("../../up.glb"));
    children.push(ALL.naming("c/tileset.b3dm"));
    children.push(with(ALL.empty(), "content", json!({ "url": "bare" })));
    children.push(with(
        ALL.empty(),
        "contents",
        json!([{ "uri": "bare" }, { "uri": "model.json" }]),
    ));
    let text = format!("\u{feff}{:#}", tileset(with(ALL.naming("bare"), "children", children)));

    site.write("a/b/utf8.json", text.replace('\n', "\r\n"));
    site.write("a/b/utf16.json", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    for name in ["a/b/utf8.json", "a/b/c/../utf16.json"] {
        assert_complete(&site.run(name, MIB).unwrap(), 9, MIB);
    }
}

#[test]
#[ignore = "slow without --release; `cargo xtask test big-world` runs it"]
fn sixteen_thousand_leaves() {
    let site = Site::new(100);
    assert_complete(&site.tour(site.quadtree(ALL, 7), 16 * MIB), 16_384, 16 * MIB);
}
