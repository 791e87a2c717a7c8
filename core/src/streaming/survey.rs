//! Finds the places of a world that cannot be played within the budget.

use super::table::Origin;
use super::{Point, Region, Streamer};
use crate::assets::rank::{Class, Rank};
use crate::assets::{AssetError, AssetPath, Assets, ErrorKind, Host, Size};
use alloc::string::ToString;
use alloc::vec::Vec;
use core::fmt;

/// A place whose required assets exceed the budget. See [`Streamer::find_overruns`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Overrun {
    /// Where.
    pub place: Point,
    /// What is required there; under a strict budget, as much of it as could be loaded.
    pub required: Size,
    /// By how much that is over the budget, which is zero under a strict one.
    pub excess: Size,
}

impl fmt::Display for Overrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, required, excess } = self;
        let place = place.display();
        if *excess == Size::ZERO {
            return write!(f, "at {place} the strict budget refuses some of the required assets");
        }
        write!(f, "at {place} the required assets take {required}, which is {excess} too many")
    }
}

impl Streamer {
    /// Loads what is required within `radius` of each of `places` in turn, with all that its
    /// loaders find it to need, and returns the places where that exceeds the manager's budget.
    ///
    /// It blocks, so it is for tools and tests. Pass the unload radius, and
    /// [`centers`](Self::centers) or the path that players can take.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let files = MemorySource::new().with("town", vec![0; 1500]);
    /// let mut assets = Assets::builder(&pool).mount("", files).budget(Memory::Ram, 1000).build();
    /// let mut world = Streamer::new(100.0)?;
    /// world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).asset::<Bytes>("town"))?;
    ///
    /// let overruns = world.find_overruns(&mut assets, &mut (), world.centers(), 40.0)?;
    /// assert_eq!(overruns[0].excess, Size::ram(500));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a required asset fails for any reason but a strict budget, or the radius takes in more
    /// cells of a [`Grid`](super::Grid) than an observer may.
    pub fn find_overruns<H: Host>(
        &self,
        assets: &mut Assets<H>,
        host: &mut H::Lent<'_>,
        places: impl IntoIterator<Item = impl Into<Point>>,
        radius: f32,
    ) -> Result<Vec<Overrun>, AssetError> {
        let name = AssetPath::unchecked("a survey");
        let mut overruns = Vec::new();
        let mut held = None;
        for place in places.into_iter().map(Into::into) {
            let cells = self.cells_within(place, radius)?;
            let listed = self.regions.within(place, radius).into_iter().map(|id| &self.regions[id]);
            let listed = listed.filter(|entry| entry.origin == Origin::Listed);
            let near = listed.map(|entry| &entry.region).chain(&cells);
            let near = near.flat_map(Region::specs);
            let far = self.residents.keys().flat_map(|&id| self.regions[id].region.residents());
            // The last place's group goes only now, so what the two share is not loaded again.
            let group = held.insert(assets.group(
                &name,
                &mut near.chain(far),
                Rank::new(Class::Required, 0),
            ));
            let is_refusal = |error: &AssetError| error.root().kind() == ErrorKind::OverBudget;
            let refused = match assets.wait_for_group(group, host) {
                Err(error) if !is_refusal(&error) => return Err(error),
                result => result.is_err(),
            };
            // The wait reports only the first failure, and a refusal must not hide a missing file.
            if let Some(error) = group.errors(assets).find(|error| !is_refusal(error)) {
                return Err(error.clone());
            }
            let required = group.size(assets);
            let excess = required - assets.stats().budget;
            if refused || excess != Size::ZERO {
                overruns.push(Overrun { place, required, excess });
            }
            if refused {
                // A failure lasts while it is held, and would be blamed on the next place too.
                held = None;
                assets.tick(host);
            }
        }
        Ok(overruns)
    }

    /// Asks the grids afresh, since no observer need be near.
    fn cells_within(&self, place: Point, radius: f32) -> Result<Vec<Region>, AssetError> {
        let mut regions = Vec::new();
        for cells in self.grids.iter() {
            let around = cells.grid().regions_around(place, radius);
            regions.extend(around.map_err(|error| {
                AssetError::named("a survey", ErrorKind::TooLarge, error.to_string())
            })?);
        }
        regions.retain(|region| region.bounds.distance(place) <= radius);
        Ok(regions)
    }
}
