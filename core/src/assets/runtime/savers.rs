//! Encoding edited assets off the frame, and handing the bytes to their sinks.

use super::driver::Driver;
use crate::assets::identity::key::TypeInfo;
use crate::assets::machine::Machine;
use crate::assets::machine::protocol::{Encode, RecordId, SaveOrder, SaveTask, Which};
use crate::assets::machine::recipes::Recipes;
use crate::assets::values::Published;
use crate::assets::{
    AssetError, AssetPath, BoxError, Bytes, ErrorKind, Save, SourceError, UntypedId,
};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::vec::Vec;

type Prepare = Box<dyn Fn(&Published, UntypedId) -> Option<Encode> + Send + Sync>;

/// In the order of the [`Recipes`] that they were added to.
#[derive(Default)]
pub(crate) struct Savers(Vec<Prepare>);

impl Savers {
    pub(crate) fn add<T: Send + Sync + 'static>(
        &mut self,
        encode: impl Fn(&T, &AssetPath) -> Result<Vec<u8>, BoxError> + Send + Sync + 'static,
        recipes: &mut Recipes,
    ) {
        recipes.add_saver(TypeInfo::of::<T>());
        let encode = Arc::new(encode);
        self.0.push(Box::new(move |published, id| {
            let version = published.pin(id.typed::<T>(), Which::Shown)?;
            let encode = encode.clone();
            Some(Box::new(move |path| encode(&version, path)))
        }));
    }
}

/// Pins the versions that are to be saved, and queues them for a decoder job. Only the owner may,
/// with its store up to date, since no edit must come between an order and its pin.
pub(crate) fn start(driver: &Arc<Driver>, orders: Vec<SaveOrder>) {
    if orders.is_empty() {
        return;
    }
    let prepare = |order: SaveOrder| {
        let encode = driver.makers.savers.0[order.saver](&driver.published, order.id);
        SaveTask { encode: encode.expect("an edited asset is ready"), order }
    };
    let tasks: Vec<SaveTask> = orders.into_iter().map(prepare).collect();
    Driver::run(driver, |machine| machine.queue_saves(tasks));
}

/// Encodes the save that has waited longest, and returns whether there was one.
pub(crate) fn encode_next(driver: &Arc<Driver>) -> bool {
    let Some(task) = driver.update(Machine::take_save) else { return false };
    encode(driver, task);
    true
}

fn encode(driver: &Arc<Driver>, task: SaveTask) {
    let SaveTask { order: SaveOrder { id, path, sink, .. }, encode } = task;
    let record = RecordId::of(id);
    let trace = driver.spawner.trace();
    let began = trace.is_on().then(|| driver.spawner.now());
    let _span = trace.span_of("encode", &path);
    // The pin goes with the closure, so that edits need no copy while the sink is at work.
    let encoded = match driver.spawner.catch(|| encode(&path)) {
        Ok(result) => result.map_err(|error| AssetError::new(&path, ErrorKind::Encode, error)),
        Err(panic) => Err(AssetError::from_panic(&path, &panic)),
    };
    let bytes = match encoded {
        Ok(bytes) => Bytes::from(bytes),
        Err(error) => return Driver::run(driver, |machine| machine.saved(record, Err(error))),
    };
    driver.update(|machine| machine.encoded(record, bytes.len() as u64));

    let offset = path.below(&sink.prefix).expect("the sink covers the path");
    let manager = Arc::downgrade(driver);
    let name = path.clone();
    let report = move |result: Result<(), SourceError>| {
        let result = result.map_err(|error| AssetError::from_source(&name, error));
        if let Some(driver) = manager.upgrade() {
            if let Some(began) = began {
                let category = if result.is_ok() { "save" } else { "failed save" };
                driver.spawner.trace().interval(category, &name, began);
            }
            Driver::run(&driver, |machine| machine.saved(record, result));
        } else if let Err(error) = result {
            log::error!("an edit is lost, since its last save failed: {error}");
        }
    };
    let save = Save::new(path.clone(), offset, bytes, Box::new(report));
    // A sink that panics drops the save, which fails it.
    if driver.spawner.catch(|| sink.source.save(save)).is_err() {
        log::error!("the sink mounted at {:?} panicked", sink.prefix);
    }
    // A flush that slept through the encoding must now wait on the sink instead.
    driver.wake_owner();
}
