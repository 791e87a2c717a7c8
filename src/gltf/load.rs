//! What the stages of one load share. Each makes room before it allocates, and pauses between its items.

use super::accessor::{Array, Buffers};
use super::{GltfSettings, Ignored, uri};
use crate::pace::Pace;
use crate::reservation::Reservation;
use alloc::{format, string::String, vec::Vec};
use framemill_core::assets::{AssetError, AssetId, BoxError, Bytes, Part, Size};

/// What the manager allocates to keep track of one part, dependency or further file. It also
/// stands for the work of doing so.
const RECORD_BYTES: u64 = 2 << 10;

/// The work of checking and allocating one array, however short, as so many bytes.
const ARRAY_WORK: u64 = 128;

pub(super) struct Load<'a> {
    pub(super) room: Reservation<'a>,
    pub(super) pace: Pace,
    pub(super) settings: GltfSettings,
    /// The extensions that the file cannot do without.
    pub(super) required: Vec<&'static str>,
    pub(super) has_unread_extensions: bool,
    pub(super) ignored: Vec<Ignored>,
    /// The bytes that the model keeps so far. A stage that makes a part, or gives up an item, takes
    /// those out again with [`disown`](Self::disown).
    pub(super) owned: u64,
    /// How many parts, dependencies and further files there are so far.
    pub(super) records: usize,
}

impl Load<'_> {
    /// Makes room for bytes that the model, or the part that is being made, keeps.
    pub(super) async fn own(&mut self, bytes: usize) -> Result<(), AssetError> {
        self.room.keep(bytes as u64).await?;
        self.pace.add(bytes as u64);
        self.owned += bytes as u64;
        Ok(())
    }

    /// Takes what has been owned since `owned` was `before` out of the model's size, and returns it.
    /// Its room is not used again, so the size limit also bounds the work that broken items cause.
    pub(super) fn disown(&mut self, before: u64) -> u64 {
        core::mem::replace(&mut self.owned, before) - before
    }

    /// An empty vector for use during the load.
    pub(super) async fn vector<T>(&mut self, capacity: usize) -> Result<Vec<T>, AssetError> {
        self.room.keep((capacity as u64).saturating_mul(size_of::<T>() as u64)).await?;
        Ok(Vec::with_capacity(capacity))
    }

    /// An empty vector that is kept.
    pub(super) async fn owned_vector<T>(&mut self, capacity: usize) -> Result<Vec<T>, AssetError> {
        self.own(capacity.saturating_mul(size_of::<T>())).await?;
        Ok(Vec::with_capacity(capacity))
    }

    /// As [`Buffers::floats`], for numbers that are kept.
    pub(super) async fn floats(
        &mut self,
        buffers: &Buffers<'_>,
        array: Array,
        width: usize,
    ) -> Result<Vec<f32>, BoxError> {
        self.pace.pause().await;
        self.pace.add(ARRAY_WORK);
        self.own(array.count.saturating_mul(width * size_of::<f32>())).await?;
        Ok(buffers.floats(array, width)?)
    }

    /// The same, where an infinity or a NaN would spread through every pose.
    pub(super) async fn finite_floats(
        &mut self,
        buffers: &Buffers<'_>,
        array: Array,
    ) -> Result<Vec<f32>, BoxError> {
        let numbers = self.floats(buffers, array, array.width).await?;
        // With no early exit, the loop takes several numbers at a time.
        let are_finite = numbers.iter().fold(true, |all, number| all & number.is_finite());
        if are_finite { Ok(numbers) } else { Err("a number is not finite".into()) }
    }

    /// The contents of a data URI, for which [`uri::data_bytes`] are kept.
    pub(super) async fn data_uri(&mut self, uri: &str, owner: &str) -> Result<Bytes, BoxError> {
        self.room.keep(uri::data_bytes(uri)).await?;
        self.pace.add(uri.len() as u64);
        uri::data(uri, owner, &mut self.room).await
    }

    /// The name of another file, with room for the manager's record of it.
    pub(super) async fn file_name(&mut self, uri: &str) -> Result<String, AssetError> {
        self.record().await?;
        // The manager keeps the path, and copies it several times to resolve it or to refuse it.
        let length = uri.len() as u64;
        self.room.keep(2 * length).await?;
        self.room.scratch(8 * length).await?;
        Ok(uri::file(uri).into())
    }

    pub(super) async fn record(&mut self) -> Result<(), AssetError> {
        self.pace.add(RECORD_BYTES);
        self.room.keep(RECORD_BYTES).await?;
        self.records += 1;
        Ok(())
    }

    /// As [`record`](Self::record), for a part that the model can do without. Passing the limit in
    /// `emit` would fail the whole load.
    pub(super) async fn optional_record(&mut self) -> Result<(), BoxError> {
        let limit = self.room.cx.limits().dependencies();
        if self.records >= limit {
            return Err(format!("it is over the limit of {limit} dependencies").into());
        }
        Ok(self.record().await?)
    }

    /// Adds a part that no finisher changes. It has had its [`record`](Self::record).
    pub(super) fn emit<T: Send + 'static>(
        &mut self,
        label: String,
        part: T,
        bytes: u64,
    ) -> Result<AssetId<T>, AssetError> {
        self.room.cx.emit(Part::new(label, part, Size::ram(size_of::<T>() as u64 + bytes)))
    }
}

/// Says where in the file an error arose, leaving the manager's own errors for it to recognise.
pub(super) fn within(place: String, error: BoxError) -> BoxError {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Within(String, #[source] BoxError);
    if error.is::<AssetError>() { error } else { Within(place, error).into() }
}

/// As [`within`], but in one message, which is all that the list of ignored items shows.
pub(super) fn at(place: &str, error: BoxError) -> BoxError {
    if error.is::<AssetError>() { error } else { format!("{place}: {error}").into() }
}
