//! The check for holes, given covers that are wrong on purpose.

use super::fixtures::{Site, Square, with};
use crate::holes::Fault::{Gap, Overlap};
use crate::holes::HoleCheck;
use crate::survey::SurveyedTile;
use serde_json::Value;

/// Tile 0 has the children 1 and 4, which have the leaves 2 and 3, and 5 and 6. Each of the three
/// parents is "REPLACE", "ADD" or "empty".
fn tree(root: &str, first: &str, second: &str) -> Vec<SurveyedTile> {
    let site = Site::new(1);
    let square = Square(0.0, 0.0, 1.0);
    let parent = |kind: &str, children: Vec<Value>| match kind {
        "empty" => with(square.empty(), "children", children),
        _ => with(with(site.model(square), "children", children), "refine", kind),
    };
    let leaves = vec![site.model(square); 2];
    site.survey(parent(root, vec![parent(first, leaves.clone()), parent(second, leaves)])).tiles
}

#[test]
fn children_that_replace_must_all_be_there_without_their_parent() {
    let tiles = tree("REPLACE", "REPLACE", "empty");
    let mut check = HoleCheck::new(&tiles);
    for good in [&[][..], &[0], &[1, 5, 6], &[2, 3, 5, 6]] {
        assert_eq!(check.frame(good), None, "{good:?}");
    }
    assert_eq!(check.frame(&[]), Some(Gap(0)));
    assert_eq!(check.frame(&[1]), Some(Gap(0)));
    assert_eq!(check.frame(&[2, 5, 6]), Some(Gap(1)));
    assert_eq!(check.frame(&[1, 5]), Some(Gap(4)));
    assert_eq!(check.frame(&[0, 6]), Some(Overlap(0)));
    assert_eq!(check.frame(&[1, 2, 3, 5, 6]), Some(Overlap(1)));
    assert_eq!(check.frame(&[0, 0]), Some(Overlap(0)));
}

#[test]
fn children_that_add_may_be_absent_but_their_parent_may_not() {
    let tiles = tree("ADD", "REPLACE", "empty");
    let mut check = HoleCheck::new(&tiles);
    for good in [&[0][..], &[0, 1], &[0, 2, 3], &[0, 6]] {
        assert_eq!(check.frame(good), None, "{good:?}");
    }
    assert_eq!(check.frame(&[1, 5, 6]), Some(Gap(0)));
    assert_eq!(check.frame(&[0, 2]), Some(Gap(1)));
}

#[test]
fn under_an_empty_root_the_cameras_leaf_must_become_covered_and_stay_so() {
    let tiles = tree("empty", "REPLACE", "empty");
    let mut check = HoleCheck::new(&tiles);
    for good in [&[1][..], &[], &[5]] {
        assert_eq!(check.frame(good), None, "{good:?}");
    }
    assert_eq!(check.frame(&[2]), Some(Gap(1)));

    check.visit(6);
    assert_eq!(check.frame(&[1]), None, "it is still loading");
    assert_eq!(check.settled(), Some(Gap(6)));
    assert_eq!(check.frame(&[6]).or(check.settled()), None);
    assert_eq!(check.frame(&[1]), Some(Gap(6)));

    check.visit(3);
    assert_eq!(check.frame(&[6]), Some(Gap(3)), "it was covered when the camera came");
}
