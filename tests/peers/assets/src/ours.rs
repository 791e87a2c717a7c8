//! framemill. Against `fs::read` it loads plain bytes; beside that stands a loader of one's own,
//! whose every file goes through a background job.

use crate::files::{ROWS, SMALL, Set};
use crate::{heap, millis, pace, serve_warm};
use framemill::assets::{Assets, Bytes, Folder, Handle, Pack, Source};
use framemill::{Pool, PoolBuilder};
use harness::{Entries, serve_mean};
use std::hint::black_box;

const NAME: &str = "framemill";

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

pub fn enter(entries: &mut Entries) {
    for (row, set) in ROWS.into_iter().chain([("load-paced", SMALL)]) {
        let (paced, source) = (row == "load-paced", move || folder(set));
        entries.add(row, NAME, "", move || serve_loads::<Bytes, _>(set, paced, source));
        entries.add(row, "framemill, own loader", "", move || {
            serve_loads::<Blob, _>(set, paced, source)
        });
    }
    entries.add("load-pack", NAME, "", || {
        let pack = SMALL.pack();
        // SAFETY: nothing writes to the pack once it exists.
        serve_loads::<Bytes, _>(SMALL, false, || unsafe { Pack::map(&pack) }.unwrap());
    });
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
