//! Checks each frame's drawn tiles against the tileset, with no help from the streamer.
//!
//! A tile is *reached* in a frame if it or a tile below it is drawn. Only those are looked at, so a
//! frame costs what it draws, however many leaves the tileset has.

use crate::survey::SurveyedTile;
use framemill::streaming::Refine;

/// What is wrong with a frame, and at which tile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The tile's place should have something drawn in all of it, and has not.
    Gap(usize),
    /// The tile is drawn twice, or together with tiles that replace it.
    Overlap(usize),
}

#[derive(Clone, Copy, Default)]
struct Mark {
    is_drawn: bool,
    is_reached: bool,
    has_reached_child: bool,
    /// How many of its branches are reached.
    reached_branches: usize,
}

/// What follows for a tile from the tileset alone.
#[derive(Clone, Copy, Default)]
struct Shape {
    has_leaves: bool,
    /// How many of its children have leaves.
    branches: usize,
    /// Whether its children come all together: to replace it, or what is drawn above an empty tile.
    is_replaced_whole: bool,
}

pub(crate) struct HoleCheck<'a> {
    tiles: &'a [SurveyedTile],
    shapes: Vec<Shape>,
    marks: Vec<Mark>,
    reached: Vec<usize>,
    root_has_loaded: bool,
    /// The leaf that the camera is at, and whether that has been covered since it came.
    visit: Option<(usize, bool)>,
}

impl<'a> HoleCheck<'a> {
    pub(crate) fn new(tiles: &'a [SurveyedTile]) -> Self {
        let mut shapes = vec![Shape::default(); tiles.len()];
        for (index, tile) in tiles.iter().enumerate() {
            shapes[index].is_replaced_whole = if tile.is_drawable {
                tile.refine == Refine::Replace
            } else {
                tile.parent.is_some_and(|parent| shapes[parent].is_replaced_whole)
            };
        }
        // Backwards, so that children are done before their parents.
        for (index, tile) in tiles.iter().enumerate().rev() {
            shapes[index].has_leaves = tile.is_leaf() || shapes[index].branches > 0;
            if let Some(parent) = tile.parent {
                shapes[parent].branches += usize::from(shapes[index].has_leaves);
            }
        }
        let marks = vec![Mark::default(); tiles.len()];
        Self { tiles, shapes, marks, reached: Vec::new(), root_has_loaded: false, visit: None }
    }

    /// The camera has come to `leaf`. If the last frame covered it, it must stay covered.
    pub(crate) fn visit(&mut self, leaf: usize) {
        self.visit = Some((leaf, self.is_covered(leaf)));
    }

    /// The first fault of a frame that draws the tiles `drawn`.
    pub(crate) fn frame(&mut self, drawn: &[usize]) -> Option<Fault> {
        let drawn_twice = self.mark(drawn);
        let mut fault = drawn_twice.or_else(|| self.reached.iter().find_map(|&i| self.fault_at(i)));

        // Below an empty root, tiles may come and go. A root with content has to stay.
        if self.tiles[0].is_drawable && self.marks[0].is_reached {
            self.root_has_loaded = true;
        } else if self.root_has_loaded && self.shapes[0].has_leaves {
            fault = Some(Fault::Gap(0));
        }
        if let Some((leaf, was_covered)) = self.visit {
            if self.is_covered(leaf) {
                self.visit = Some((leaf, true));
            } else if was_covered {
                fault = fault.or(Some(Fault::Gap(leaf)));
            }
        }
        fault
    }

    /// The further fault of a frame after which nothing more will load: the camera's leaf is bare.
    pub(crate) fn settled(&self) -> Option<Fault> {
        let (leaf, _) = self.visit?;
        if self.is_covered(leaf) { None } else { Some(Fault::Gap(leaf)) }
    }

    /// Replaces the last frame's marks. It gives a fault if a tile is drawn twice.
    fn mark(&mut self, drawn: &[usize]) -> Option<Fault> {
        for index in self.reached.drain(..) {
            self.marks[index] = Mark::default();
        }
        let mut fault = None;
        for &start in drawn {
            if self.marks[start].is_drawn {
                fault = Some(Fault::Overlap(start));
            }
            self.marks[start].is_drawn = true;
            // Above a reached tile, all are reached already.
            let mut index = start;
            while !self.marks[index].is_reached {
                self.marks[index].is_reached = true;
                self.reached.push(index);
                let Some(parent) = self.tiles[index].parent else { break };
                self.marks[parent].has_reached_child = true;
                self.marks[parent].reached_branches += usize::from(self.shapes[index].has_leaves);
                index = parent;
            }
        }
        fault
    }

    fn fault_at(&self, index: usize) -> Option<Fault> {
        let mark = self.marks[index];
        let shape = self.shapes[index];
        if mark.is_drawn {
            let overlaps = shape.is_replaced_whole && mark.has_reached_child;
            return overlaps.then_some(Fault::Overlap(index));
        }
        // It is reached and not drawn, so something below it is drawn.
        let has_gap = if shape.is_replaced_whole {
            mark.reached_branches < shape.branches
        } else {
            // Children that only add to a tile cannot stand in for its content.
            self.tiles[index].is_drawable
        };
        has_gap.then_some(Fault::Gap(index))
    }

    /// Whether anything is drawn on the path from the root to `leaf`.
    fn is_covered(&self, leaf: usize) -> bool {
        let mut path = std::iter::successors(Some(leaf), |&index| self.tiles[index].parent);
        path.any(|index| self.marks[index].is_drawn)
    }
}
