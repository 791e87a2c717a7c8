//! framemill. It is judged with a loader of one's own, as games load, so every file goes through a
//! background job. Beside that stands the built-in loader of `Bytes`.

use crate::files::{ROWS, SMALL, Set};
use crate::{heap, millis, pace, serve_warm};
use framemill::assets::{Assets, Bytes, Event, Folder, Handle, Memory, Pack, Source};
use framemill::{Pool, PoolBuilder};
use harness::{Entries, serve_mean};
use std::collections::HashMap;
use std::hint::black_box;

const NAME: &str = "framemill";
/// The two threads are the caller and one worker.
const FOLDER_THREADS: &str = "2 threads and 2 readers";
/// A mapped pack needs no readers.
const PACK_THREADS: &str = "2 threads";

struct Blob(Vec<u8>);

impl AsRef<[u8]> for Blob {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn pool() -> Pool {
    PoolBuilder::new().workers(1).build().unwrap()
}

fn open(pool: &Pool, source: impl Source) -> Assets {
    Assets::builder(pool).mount("", source).loader_fn(|bytes| Ok(Blob(bytes.into_vec()))).build()
}

fn folder(set: Set) -> Folder {
    Folder::new(set.folder()).threads(2)
}

fn load<T: 'static>(assets: &mut Assets, names: &[String], paced: bool) -> Vec<Handle<T>> {
    let handles = names.iter().map(|name| assets.load(name)).collect();
    if paced {
        pace(|| {
            assets.tick(&mut ());
            assets.stats().resident == names.len()
        });
    } else {
        assets.wait_until_idle(&mut ()).unwrap();
    }
    handles
}

fn serve_loads<T: AsRef<[u8]> + 'static, S: Source>(set: Set, paced: bool, source: impl Fn() -> S) {
    let (pool, names) = (pool(), set.names());
    drop(source());
    serve_warm(|| {
        let (time, (handles, assets)) = millis(|| {
            let mut assets = open(&pool, source());
            (load::<T>(&mut assets, &names, paced), assets)
        });
        set.check(handles.iter().map(|handle| assets.get(handle).unwrap().as_ref()));
        time
    });
}

/// Requests every small file, and releases each as soon as it is ready.
fn load_and_release(assets: &mut Assets, names: &[String]) {
    let mut held: Vec<Option<Handle<Blob>>> =
        names.iter().map(|name| Some(assets.load(name))).collect();
    let ids = held.iter().flatten().map(|handle| handle.id().untyped());
    let files: HashMap<_, usize> = ids.zip(0..).collect();
    for oldest in 0..held.len() {
        let Some(handle) = &held[oldest] else { continue };
        assets.wait(handle, &mut ()).unwrap();
        for event in assets.events() {
            if let Event::Loaded { id, .. } = event {
                let file = files[&id];
                let handle = held[file].take().expect("each file is loaded once");
                assert!(SMALL.is_file(file, &assets.get(&handle).unwrap().0));
            }
        }
    }
    assert!(held.iter().all(Option::is_none));
}

fn serve_released_loads(budget: Option<u64>) {
    let pool = pool();
    let names = SMALL.names();
    serve_warm(|| {
        let (time, assets) = millis(|| {
            let mut assets = open(&pool, folder(SMALL));
            if let Some(budget) = budget {
                assets.set_budget(Memory::Ram, budget);
            }
            load_and_release(&mut assets, &names);
            assets
        });
        assert_eq!(assets.stats().evictions > 0, budget.is_some());
        time
    });
}

pub fn enter(entries: &mut Entries) {
    for (row, set) in ROWS.into_iter().chain([("load-paced", SMALL)]) {
        let paced = row == "load-paced";
        let source = move || folder(set);
        entries.add(row, NAME, FOLDER_THREADS, move || serve_loads::<Blob, _>(set, paced, source));
        entries.add(row, "framemill as Bytes", FOLDER_THREADS, move || {
            serve_loads::<Bytes, _>(set, paced, source)
        });
    }
    entries.add("load-pack", NAME, PACK_THREADS, || {
        let pack = SMALL.pack();
        // A `Blob` copies its file out of the mapping, as the other contestants do.
        // SAFETY: nothing writes to the pack once it exists.
        serve_loads::<Blob, _>(SMALL, false, || unsafe { Pack::map(&pack) }.unwrap());
    });
    let tenth = (SMALL.count * SMALL.size / 10) as u64;
    entries.add("load-budget", NAME, FOLDER_THREADS, move || serve_released_loads(Some(tenth)));
    entries
        .add("load-budget", "framemill, no budget", FOLDER_THREADS, || serve_released_loads(None));
    entries.add("lookup-path", NAME, "", || {
        let (pool, names) = (pool(), SMALL.names());
        let mut assets = open(&pool, folder(SMALL));
        let _held = load::<Blob>(&mut assets, &names, false);
        serve_mean(SMALL.count as f64, || {
            names.iter().for_each(|name| drop(black_box(assets.load::<Blob>(name))));
        });
    });
    entries.add("lookup-handle", NAME, "", || {
        let (pool, names) = (pool(), SMALL.names());
        let mut assets = open(&pool, folder(SMALL));
        let handles = load::<Blob>(&mut assets, &names, false);
        serve_mean(SMALL.count as f64, || {
            let total: usize =
                black_box(&handles).iter().map(|at| assets.get(at).unwrap().0.len()).sum();
            assert_eq!(total, SMALL.count * SMALL.size);
        });
    });
    entries.add("asset-memory", NAME, "", || {
        let (pool, names) = (pool(), SMALL.names());
        let mut assets = open(&pool, folder(SMALL));
        heap::serve_overhead(|| {
            let handles = load::<Blob>(&mut assets, &names, false);
            assert_eq!(assets.events().len(), SMALL.count);
            handles
        });
    });
}
