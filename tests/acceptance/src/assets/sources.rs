//! Mounts, names and text.

use super::rig::{Gpu, Kind, Rig};
use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::pin::pin;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::task::{Context, Poll, Waker};
use framemill_core::assets::sim::{SimClock, SimDisk};
use framemill_core::assets::{
    Assets, BoxError, Bytes, ErrorKind, LoadContext, Loader, MemorySource,
};
use framemill_core::assets::{Mounts, Read, ReadAt, Source, TextError};

pub(crate) const CASES: &[Case] = cases![
    later_mounts_override,
    mounts_work_without_a_manager,
    near_names_load_with_one_warning,
    text_loads_however_it_was_saved,
    extensions_choose_the_loader,
    blocking_errs_where_it_cannot,
];

fn later_mounts_override(backend: &dyn Backend) {
    let mut rig =
        Rig::new(backend, &[("ui/a", "say base"), ("ui/b", "say base"), ("uix/a", "say base")]);
    let handles = ["ui/a", "ui/b", "uix/a"].map(|path| rig.loaded(path));
    let texts_after_reload = |rig: &mut Rig| {
        rig.assets.reload("").unwrap();
        rig.settle();
        handles.each_ref().map(|handle| rig.text(handle).to_string())
    };
    let id = rig.assets.mounts().mount("./ui/", MemorySource::new().with("a", "say mod")).unwrap();
    assert_eq!(texts_after_reload(&mut rig), ["mod", "base", "base"]);
    assert!(rig.assets.mounts().unmount(id) && !rig.assets.mounts().unmount(id));
    assert_eq!(texts_after_reload(&mut rig), ["base"; 3]);
    assert!(rig.assets.mounts().mount("..", MemorySource::new()).is_err());
}

fn mounts_work_without_a_manager(_: &dyn Backend) {
    let (mounts, disk) = (Mounts::new(), SimDisk::new(&SimClock::new()));
    disk.files().insert("song", "0123456789");
    let id = mounts.mount("music", disk.clone()).unwrap();
    mounts.mount("", MemorySource::new()).unwrap();

    let mut cx = Context::from_waker(Waker::noop());
    let mut range = pin!(mounts.read_range("music/song", 7..20));
    assert!(range.as_mut().poll(&mut cx).is_pending());
    disk.wait();
    assert!(matches!(range.poll(&mut cx), Poll::Ready(Ok(bytes)) if *bytes == *b"789"));
    let missing = pin!(mounts.read("song")).poll(&mut cx);
    assert!(matches!(missing, Poll::Ready(Err(error)) if error.kind() == ErrorKind::NotFound));

    let mut reader = mounts.open(r"music\song").unwrap().window(2..8);
    mounts.unmount(id);
    let mut buffer = [0; 4];
    reader.set_position(3);
    assert_eq!((reader.size(), reader.read_some(&mut buffer).unwrap()), (6, 3));
    assert_eq!((&buffer[..3], reader.read_some(&mut [0; 4]).unwrap()), (&b"567"[..], 0));
}

fn near_names_load_with_one_warning(backend: &dyn Backend) {
    let files = [("Maps/Cafe\u{301}.TXT", "say found"), ("twin", ""), ("TWIN", "")];
    let mut rig = Rig::new(backend, &files);
    let (thing, _text) =
        (rig.load("maps/caf\u{e9}.txt"), rig.assets.load::<String>("maps/caf\u{e9}.txt"));
    drop(rig.loaded("TWIN"));
    assert_eq!(
        (rig.text(&thing).to_string(), rig.events(Kind::Misnamed)),
        ("found".into(), [files[0].0.to_string()].into())
    );
    assert!(rig.error_of("Twin").to_string().contains(r#"could mean "twin" or "TWIN""#));
    rig.write(files[0].0, "say edited");
    rig.assets.reload(files[0].0).unwrap();
    rig.settle();
    assert_eq!(rig.text(&thing), "edited");

    let mut strict = Rig::with(backend, &files, |builder| builder.strict_names(true));
    let error = strict.error_of("maps/caf\u{e9}.txt");
    assert!(error.kind() == ErrorKind::InvalidName && error.to_string().contains("Maps/Cafe"));
}

fn text_loads_however_it_was_saved(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("plain", "é\nx"), ("marked", "\u{feff}é\r\nx")]);
    let wide: Vec<u8> = "\u{feff}é\r\nx".encode_utf16().flat_map(u16::to_le_bytes).collect();
    rig.disk.files().insert("wide", wide);
    rig.disk.files().insert("legacy", b"x\r\ncaf\xE9");
    let handles = ["plain", "marked", "wide", "legacy"].map(|path| rig.assets.load::<String>(path));
    rig.settle();
    assert!(handles[..3].iter().all(|handle| rig.assets.get(handle).unwrap() == "é\nx"));
    assert_eq!(rig.ram(), 12);
    let error = rig.assets.error(&handles[3]).unwrap();
    assert!(error.to_string().starts_with("legacy: line 2, column 4: not valid UTF-8"));
    assert_eq!(error.downcast_ref().map(TextError::line), Some(2));
}

/// Gives its own number, after waking itself once as a future from another library might.
struct Numbered(u8, &'static [&'static str]);

impl Loader for Numbered {
    type Asset = u8;

    fn extensions(&self) -> &[&str] {
        self.1
    }

    async fn load(&self, _: Bytes, _: &mut LoadContext) -> Result<u8, BoxError> {
        let woken = AtomicBool::new(false);
        let yields = core::future::poll_fn(|cx| {
            cx.waker().wake_by_ref();
            if woken.swap(true, Relaxed) { Poll::Ready(self.0) } else { Poll::Pending }
        });
        Ok(yields.await)
    }
}

fn extensions_choose_the_loader(backend: &dyn Backend) {
    let names = ["a.PNG", "a.atlas.png", "a.jpg", "a"];
    let mut rig = Rig::with(backend, &names.map(|name| (name, "")), |builder| {
        let builder = builder.loader(Numbered(1, &["atlas.png"])).loader_fn(|_| Ok(2_u8));
        builder.loader(Numbered(3, &["png"])).loader(Numbered(4, &["png", "jpeg"]))
    });
    let handles = names.map(|name| rig.assets.load::<u8>(name));
    let numbers = handles.map(|handle| *rig.assets.wait(&handle, &mut Gpu(&mut rig.gpu)).unwrap());
    assert_eq!(numbers, [4, 1, 2, 2]);
}

/// Like a browser's: its reads cannot end while the thread is blocked.
struct NeedsEventLoop(SimDisk);

impl Source for NeedsEventLoop {
    fn read(&self, read: Read) {
        self.0.read(read);
    }

    fn wait(&self) -> bool {
        false
    }
}

fn blocking_errs_where_it_cannot(backend: &dyn Backend) {
    let (pool, disk) = (backend.pool(), SimDisk::new(&SimClock::new()));
    disk.files().insert("remote", "far");
    let builder = Assets::builder(&pool).mount("", NeedsEventLoop(disk.clone()));
    let mut assets = builder.mount("embedded", MemorySource::new().with("a", "near")).build();
    let near = assets.load::<String>("embedded/a");
    assert_eq!(assets.wait(&near, &mut ()).unwrap(), "near");
    let far = assets.load::<String>("remote");
    assert_eq!(assets.wait(&far, &mut ()).unwrap_err().kind(), ErrorKind::Unsupported);
    disk.wait();
    assert_eq!(assets.wait(&far, &mut ()).unwrap(), "far", "the load itself went on");
}
