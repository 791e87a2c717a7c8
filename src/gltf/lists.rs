//! Going through the lists that a model can do without, item by item.

use super::json::Json;
use super::load::Load;
use alloc::{string::String, vec::Vec};
use framemill_core::assets::BoxError;

/// The work of wording an error, as so many bytes.
const ERROR_WORK: u64 = 1 << 10;

/// The items of one of the file's lists, less those that are broken.
pub(super) struct Kept<T> {
    pub(super) items: Vec<T>,
    /// For each item of the file, its place in `items`.
    pub(super) places: Vec<Option<usize>>,
}

impl<T> Kept<T> {
    pub(super) fn push(&mut self, item: Option<T>) {
        self.places.push(item.is_some().then_some(self.items.len()));
        self.items.extend(item);
    }

    /// The place of the item that `index` refers to. `None` if it is absent, or the item is broken.
    pub(super) fn place(&self, index: Json<'_>, what: &str) -> Result<Option<usize>, String> {
        let Some(index) = index.optional(Json::index)? else { return Ok(None) };
        super::item(&self.places, index, what).copied()
    }
}

impl Load<'_> {
    /// The items of a list that the model can do without, and room for what they become. If it is
    /// not a list, or there is no room, it is skipped as `name` and has no items.
    pub(super) async fn optional_list<'j, T>(
        &mut self,
        name: &str,
        list: Json<'j>,
    ) -> Result<(Vec<Json<'j>>, Kept<T>), BoxError> {
        let before = self.owned;
        match self.try_list(list).await {
            Ok(lists) => Ok(lists),
            Err(error) => {
                self.disown(before);
                self.skip(name, error).await?;
                Ok((Vec::new(), Kept { items: Vec::new(), places: Vec::new() }))
            }
        }
    }

    async fn try_list<'j, T>(
        &mut self,
        list: Json<'j>,
    ) -> Result<(Vec<Json<'j>>, Kept<T>), BoxError> {
        let sources = self.items(list).await?;
        let items = self.owned_vector(sources.len()).await?;
        let places = self.vector(sources.len()).await?;
        Ok((sources, Kept { items, places }))
    }

    /// The items of an array, found in one pass over its text.
    pub(super) async fn items<'j>(&mut self, list: Json<'j>) -> Result<Vec<Json<'j>>, BoxError> {
        let mut items = Vec::new();
        for item in list.items()? {
            if items.len() == items.capacity() {
                let mut larger = self.vector(4.max(2 * items.len())).await?;
                larger.append(&mut items);
                self.release_vector(core::mem::replace(&mut items, larger));
            }
            items.push(item);
            self.pace.add(item.text().len() as u64);
            self.pace.pause().await;
        }
        Ok(items)
    }

    /// Frees a vector from [`vector`](Self::vector) or [`items`](Self::items), for its room to be
    /// used again.
    pub(super) fn release_vector<T>(&mut self, vector: Vec<T>) {
        self.room.release((vector.capacity() * size_of::<T>()) as u64);
    }

    /// The item, or `None` if it is broken and has been skipped. `before` is what `owned` was when
    /// the item was begun.
    pub(super) async fn or_skip<T>(
        &mut self,
        result: Result<T, BoxError>,
        before: u64,
        name: impl FnOnce() -> String,
    ) -> Result<Option<T>, BoxError> {
        match result {
            Ok(item) => Ok(Some(item)),
            Err(error) => {
                self.disown(before);
                self.pace.add(ERROR_WORK);
                self.skip(&name(), error).await?;
                Ok(None)
            }
        }
    }
}
