//! bevy_asset, in an app that has nothing else, with no meta files.

use crate::files::{ROWS, SMALL, Set};
use crate::{heap, millis, pace, serve_warm};
use bevy_app::{App, TaskPoolPlugin};
use bevy_asset::io::Reader;
use bevy_asset::{Asset, AssetApp, AssetLoader, AssetMetaCheck, AssetPlugin, AssetServer, Assets};
use bevy_asset::{AsyncReadExt, Handle, LoadContext};
use bevy_reflect::TypePath;
use bevy_tasks::{IoTaskPool, TaskPoolBuilder};
use harness::{Entries, serve_mean};
use std::hint::black_box;
use std::time::Duration;

const NAME: &str = "bevy_asset";
/// bevy hands each file operation to the `blocking` crate, which starts threads as it sees fit.
const THREADS: &str = "3 threads and up to 500 readers";

#[derive(Asset, TypePath)]
struct Blob(Vec<u8>);

#[derive(TypePath)]
struct BlobLoader {
    file_size: usize,
}

impl AssetLoader for BlobLoader {
    type Asset = Blob;
    type Settings = ();
    type Error = std::io::Error;

    async fn load(
        &self,
        reader: &mut dyn Reader,
        (): &(),
        _: &mut LoadContext<'_>,
    ) -> std::io::Result<Blob> {
        // `read_to_end` would leave the buffer twice as large as the file, and copy as it grew.
        let mut bytes = vec![0; self.file_size];
        reader.read_exact(&mut bytes).await?;
        Ok(Blob(bytes))
    }

    fn extensions(&self) -> &[&str] {
        &["bin"]
    }
}

struct Bevy {
    app: App,
    server: AssetServer,
    /// Static, which spares bevy a copy of each.
    names: &'static [String],
}

impl Bevy {
    fn new(set: Set, names: &'static [String]) -> Self {
        IoTaskPool::get_or_init(|| TaskPoolBuilder::new().num_threads(2).build());
        let file_path = set.folder().to_str().unwrap().into();
        let plugin =
            AssetPlugin { file_path, meta_check: AssetMetaCheck::Never, ..Default::default() };
        let mut app = App::new();
        app.add_plugins((TaskPoolPlugin::default(), plugin));
        app.init_asset::<Blob>().register_asset_loader(BlobLoader { file_size: set.size }).update();
        Self { server: app.world().resource::<AssetServer>().clone(), app, names }
    }

    fn blobs(&self) -> &Assets<Blob> {
        self.app.world().resource()
    }

    fn load(&mut self, paced: bool) -> Vec<Handle<Blob>> {
        let handles = self.names.iter().map(|name| self.server.load(name.as_str())).collect();
        let mut frame = || {
            self.app.update();
            self.blobs().len() == self.names.len()
        };
        if paced {
            pace(frame);
        } else {
            while !frame() {
                std::thread::sleep(Duration::from_micros(300));
            }
        }
        handles
    }
}

pub fn enter(entries: &mut Entries) {
    for (row, set) in ROWS.into_iter().chain([("load-paced", SMALL)]) {
        entries.add(row, NAME, THREADS, move || {
            let (_, names) = (set.folder(), &*set.names().leak());
            serve_warm(|| {
                let mut bevy = Bevy::new(set, names);
                let (time, handles) = millis(|| bevy.load(row == "load-paced"));
                set.check(handles.iter().map(|at| bevy.blobs().get(at).unwrap().0.as_slice()));
                time
            });
        });
    }
    let small = || Bevy::new(SMALL, SMALL.names().leak());
    entries.add("lookup-path", NAME, "", move || {
        let mut bevy = small();
        let _held = bevy.load(false);
        serve_mean(SMALL.count as f64, || {
            bevy.names
                .iter()
                .for_each(|name| drop(black_box(bevy.server.load::<Blob>(name.as_str()))));
        });
    });
    entries.add("lookup-handle", NAME, "", move || {
        let mut bevy = small();
        let (handles, blobs) = (bevy.load(false), bevy.blobs());
        serve_mean(SMALL.count as f64, || {
            let total: usize =
                black_box(&handles).iter().map(|at| blobs.get(at).unwrap().0.len()).sum();
            assert_eq!(total, SMALL.count * SMALL.size);
        });
    });
    entries.add("asset-memory", NAME, "", move || {
        let mut bevy = small();
        heap::serve_overhead(|| {
            let handles = bevy.load(false);
            (0..3).for_each(|_| bevy.app.update());
            handles
        });
    });
}
