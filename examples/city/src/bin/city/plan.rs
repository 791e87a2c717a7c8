//! Choosing what stands on each lot.

use city::layout::{self, LOT, random, unit};
use city::{BlockFile, Lot};
use glam::Vec3;

/// The number of generated trees.
pub(crate) const TREES: u32 = 4;

/// Models to choose from, each as its reference from a region's file and its width.
#[derive(Debug, Default)]
pub(crate) struct Catalogue {
    /// From low to high.
    pub(crate) buildings: Vec<(String, f32)>,
    /// What is too flat to be a building, for courtyards.
    pub(crate) slabs: Vec<(String, f32)>,
    /// What is too small, for pavements.
    pub(crate) props: Vec<(String, f32)>,
}

impl Catalogue {
    /// Sorts anyone's models by their shapes, keeping their sizes in proportion where that is sane.
    pub(crate) fn of(mut models: Vec<(String, Vec3)>) -> Self {
        let width = |size: Vec3| size.x.max(size.z);
        let mut widths: Vec<_> = models.iter().map(|&(_, size)| width(size)).collect();
        widths.sort_by(f32::total_cmp);
        let typical = widths.get(widths.len() * 3 / 4).map_or(1.0, |width| width.max(1e-9));
        models.sort_by(|(_, a), (_, b)| a.y.total_cmp(&b.y));

        let mut catalogue = Self::default();
        for (path, size) in models {
            let part = width(size) / typical;
            let list = match (part >= 0.55, size.y >= 0.2 * width(size)) {
                (true, true) => &mut catalogue.buildings,
                (true, false) => &mut catalogue.slabs,
                (false, _) => &mut catalogue.props,
            };
            list.push((format!("/{path}"), part.clamp(0.05, 1.0) * LOT));
        }
        if catalogue.buildings.is_empty() {
            catalogue.buildings = std::mem::take(&mut catalogue.slabs);
        }
        catalogue
    }

    pub(crate) fn region_file(&self, cell: [u32; 2]) -> Vec<u8> {
        let seed = random(cell[0], cell[1]);
        let tree = |salt: u32| {
            let path = layout::model_path("tree", random(seed, salt) % (2 * TREES - 1) / 2);
            (format!("../{path}"), 0.55 + 0.35 * unit(salt, seed))
        };
        let any = |list: &[(String, f32)], salt| {
            list.get(random(seed, salt) as usize % list.len().max(1)).cloned()
        };
        // Towers gather in a few districts.
        let [x, z] = cell.map(|index| index as f32);
        let height = 0.42 + 0.42 * libm::sinf(x * 0.8 + 0.3) * libm::sinf(z * 0.7 + 2.2);
        let building = |salt| {
            let rank =
                (height + 0.6 * (unit(seed, salt) - 0.5)).abs() * self.buildings.len() as f32;
            self.buildings.get(rank as usize).cloned().or_else(|| any(&self.buildings, salt))
        };

        let mut lots = Vec::new();
        let mut add = |model: Option<(String, f32)>, at: [f32; 2], turns: u32| {
            lots.extend(model.map(|(path, width)| (path, Lot { at, turns, width })));
        };
        // Each side in turn; a model faces +Z, which is the street on side 0.
        for side in 0..4 {
            let at = |x: f32, z: f32| [[x, z], [z, -x], [-x, -z], [-z, x]][side as usize];
            let salt = side * 16;
            if layout::is_park(cell) {
                for (index, [x, z]) in
                    (0..).zip([[-2.5, 2.5], [-1.6, 2.3], [-0.8, 2.6], [0.9, 2.5], [1.8, 2.2]])
                {
                    let (path, width) = tree(salt + index);
                    add(Some((path, width)), at(x, z), index);
                }
            } else {
                add(building(salt), at(0.0, LOT), side);
                add(building(salt + 1), at(LOT, LOT), side);
            }
            for (index, x) in (8..).zip([-2.0, 0.0, 2.0]) {
                let prop = any(&self.props, salt + index).filter(|_| x != 0.0);
                let (path, width) = tree(salt + index);
                let sapling = (random(salt + index, seed) % 5 < 2).then_some((path, width * 0.6));
                add(prop.or(sapling), at(x, 3.3), side + 1);
            }
        }
        let middle = match layout::is_park(cell) {
            true => (format!("../{}", layout::model_path("fountain", 0)), 2.6),
            false => any(&self.slabs, 100).unwrap_or_else(|| (tree(100).0, 1.2)),
        };
        add(Some(middle), [0.0; 2], 0);
        let file = BlockFile { ground: format!("../{}", layout::ground_path(cell, 0)), lots };
        serde_json::to_vec(&file).expect("a region is plain data")
    }
}
