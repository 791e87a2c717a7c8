//! assets_manager, whose loads block and whose handles are not counted.

use crate::files::{ROWS, SMALL, Set};
use crate::{heap, millis, on_two_threads, serve_warm};
use assets_manager::source::Zip;
use assets_manager::{AssetCache, BoxedError, FileAsset, Handle};
use harness::{Entries, serve_mean};
use std::borrow::Cow;
use std::hint::black_box;

const NAME: &str = "assets_manager";
const THREADS: &str = "2 threads";

struct Blob(Vec<u8>);

impl FileAsset for Blob {
    const EXTENSION: &'static str = "bin";

    fn from_bytes(bytes: Cow<[u8]>) -> Result<Self, BoxedError> {
        Ok(Self(bytes.into_owned()))
    }
}

fn ids(set: Set) -> Vec<String> {
    set.names().iter().map(|name| name.trim_end_matches(".bin").replace('/', ".")).collect()
}

fn open(set: Set) -> (AssetCache, Vec<String>) {
    (AssetCache::new(set.folder()).unwrap(), ids(set))
}

fn load<'a>(cache: &'a AssetCache, ids: &[String]) -> Vec<&'a Handle<Blob>> {
    on_two_threads(ids, |id| cache.load(id).unwrap())
}

fn serve_loads(set: Set, open: impl Fn() -> AssetCache) {
    let ids = ids(set);
    serve_warm(|| {
        let (opening, cache) = millis(&open);
        let (loading, handles) = millis(|| load(&cache, &ids));
        let guards: Vec<_> = handles.iter().map(|handle| handle.read()).collect();
        set.check(guards.iter().map(|blob| blob.0.as_slice()));
        opening + loading
    });
}

pub fn enter(entries: &mut Entries) {
    for (row, set) in ROWS {
        entries.add(row, NAME, THREADS, move || {
            let folder = set.folder();
            serve_loads(set, || AssetCache::new(&folder).unwrap());
        });
    }
    entries.add("load-pack", NAME, THREADS, || {
        let pack = SMALL.pack();
        // SAFETY: nothing writes to the pack once it exists.
        serve_loads(SMALL, || AssetCache::with_source(unsafe { Zip::mmap(&pack) }.unwrap()));
    });
    entries.add("lookup-path", NAME, "", || {
        let (cache, ids) = open(SMALL);
        load(&cache, &ids);
        serve_mean(ids.len() as f64, || {
            ids.iter().for_each(|id| _ = black_box(cache.load::<Blob>(id).unwrap()));
        });
    });
    entries.add("lookup-handle", NAME, "", || {
        let (cache, ids) = open(SMALL);
        let handles = load(&cache, &ids);
        serve_mean(ids.len() as f64, || {
            let total: usize = black_box(&handles).iter().map(|at| at.read().0.len()).sum();
            assert_eq!(total, SMALL.count * SMALL.size);
        });
    });
    entries.add("asset-memory", NAME, "", || {
        let (cache, ids) = open(SMALL);
        heap::serve_overhead(|| drop(load(&cache, &ids)));
    });
}
