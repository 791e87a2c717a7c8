//! Keeps the cells of a grid that are in reach among the streamer's regions, and no others.

use super::event::Events;
use super::grid::{Cell, Grid, Span};
use super::table::{Origin, Table};
use super::{Observer, Point, Region, RegionId, tree};
use alloc::vec::Vec;
use core::mem::swap;
use hashbrown::HashMap;

pub(super) struct Cells {
    grid: Grid,
    /// The cells that have been asked for: a span for each observer.
    known: Vec<Span>,
    /// Those that are to be known after this update. It is kept only for its memory.
    in_reach: Vec<Span>,
    /// Those of the known cells that have a region. Its order is random, so nothing iterates over it.
    regions: HashMap<Cell, RegionId>,
}

impl Cells {
    pub(super) fn new(grid: Grid) -> Self {
        Self { grid, known: Vec::new(), in_reach: Vec::new(), regions: HashMap::new() }
    }

    pub(super) fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Forgets the cells that no observer reaches any more, and asks for those that one now does.
    pub(super) fn follow<'a>(
        &mut self,
        observers: impl Iterator<Item = &'a Observer>,
        regions: &mut Table,
        events: &mut Events,
    ) {
        self.in_reach.clear();
        self.in_reach.extend(observers.map(|observer| self.grid.reach_of(observer)));
        for cell in difference(&self.known, &self.in_reach) {
            if let Some(id) = self.regions.remove(&cell) {
                tree::release(regions, events, id);
                regions.remove(id);
            }
        }
        for cell in difference(&self.in_reach, &self.known) {
            let Some(mut region) = self.grid.region(cell) else { continue };
            match region.check() {
                Ok(()) => _ = self.regions.insert(cell, regions.insert(region, Origin::Cell)),
                Err(error) => {
                    // An event needs an id, and bounds that say where to look.
                    region.bounds = self.grid.bounds(cell);
                    let id = regions.insert(Region::new(region.bounds), Origin::Cell);
                    regions.remove(id);
                    events.refuse(id, &region, error);
                }
            }
        }
        swap(&mut self.known, &mut self.in_reach);
    }

    pub(super) fn forget_all(&mut self, regions: &mut Table, events: &mut Events) {
        self.follow([].iter(), regions, events);
        debug_assert!(self.regions.is_empty());
    }

    /// Whether every cell within `radius` of `place` has been asked for.
    pub(super) fn are_known_within(&self, place: Point, radius: f32) -> bool {
        let Ok(around) = self.grid.around(place, radius) else { return false };
        difference(&[around], &self.known)
            .all(|cell| self.grid.bounds(cell).distance(place) > radius)
    }
}

/// The cells that are in one of `spans` and in none of `others`, once each.
fn difference<'a>(spans: &'a [Span], others: &'a [Span]) -> impl Iterator<Item = Cell> + 'a {
    // In most updates an observer stays in its cell, and then its span costs one comparison.
    let changed = spans.iter().enumerate().filter(move |&(at, span)| others.get(at) != Some(span));
    changed.flat_map(move |(at, span)| {
        // The same observer's other span has nearly all of these cells, so it is tried first.
        let excluded = others.get(at).into_iter().chain(others).chain(&spans[..at]);
        span.cells().filter(move |&cell| !excluded.clone().any(|other| other.contains(cell)))
    })
}
